"""ONNX Runtime. Each step copies its input and output, except on the CPU's provider."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
import onnxruntime as ort

import pumice.onnx
from pumice.bench.runners.exporting import Engine, exported
from pumice.devices import in_use

__all__ = ["CpuProvider", "Provider", "WebGpu", "exported"]


class OnnxRuntime(Engine):
    @abstractmethod
    def load(self, model: bytes) -> ort.InferenceSession: ...

    def loaded(self, model: bytes, array: np.ndarray) -> Callable[[], np.ndarray]:
        session = self.load(model)
        feed = {session.get_inputs()[0].name: array}
        return lambda: session.run(None, feed)[0]


class CpuProvider(OnnxRuntime):
    def open(self) -> str:
        return self.cores_name()

    def load(self, model: bytes) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class Provider(OnnxRuntime):
    def open(self) -> str:
        return str(pumice.onnx.ep_devices()[0].ep_metadata["name"])

    def load(self, model: bytes) -> ort.InferenceSession:
        return pumice.onnx.session(model)


class WebGpu(OnnxRuntime):
    @cached_property
    def devices(self) -> list[ort.OrtEpDevice]:
        import onnxruntime_ep_webgpu as webgpu

        # Listing the devices opens the Vulkan loader, which WebGPU may not find by itself.
        in_use()
        ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
        return [device for device in ort.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]

    def open(self) -> str:
        if not self.devices:
            raise RuntimeError("it finds no device")
        return "WebGPU's default adapter"

    def load(self, model: bytes) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.add_provider_for_devices(self.devices[:1], {"validationMode": "disabled"})
        return ort.InferenceSession(model, options, enable_fallback=False)
