"""OpenVINO on the CPU. It reads its input in place, and its output is not copied."""

import sys
from collections.abc import Callable

import numpy as np

from pumice.bench.runners.exporting import Engine

# Importing OpenVINO sends a usage event if this package can be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


class OpenVino(Engine):
    def open(self) -> str:
        return self.cores_name()

    def loaded(self, model: bytes, array: np.ndarray) -> Callable[[], np.ndarray]:
        settings = {
            # Otherwise it takes bfloat16 wherever the CPU has it.
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": self.threads,
            # Latency mode would stop at one thread a core, and so could have fewer than the other sides.
            "ENABLE_HYPER_THREADING": self.request.threads is not None,
        }
        core = openvino.Core()
        request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
        return lambda: request.infer([array], share_inputs=True, share_outputs=True)[0]
