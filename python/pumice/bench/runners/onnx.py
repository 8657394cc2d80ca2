"""ONNX Runtime, with Pumice's provider or WebGPU's. Like ncnn's, each step copies its input and output."""

import io
import warnings
from abc import abstractmethod

import onnxruntime as ort
import torch

import pumice.onnx
from pumice.bench.jobs.job import Call, Job, Step
from pumice.bench.runners.runner import Runner
from pumice.devices import in_use


def exported(model: torch.nn.Module, *inputs: torch.Tensor) -> bytes:
    file = io.BytesIO()
    # The tracing exporter is deprecated, but it is several times quicker and needs no other package.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, inputs, file, dynamo=False)  # type: ignore[arg-type]
    return file.getvalue()


class OnnxRuntime(Runner):
    @abstractmethod
    def load(self, model: bytes) -> ort.InferenceSession: ...

    def convert(self, job: Job) -> None:
        assert isinstance(job, Call)
        assert isinstance(job.function, torch.nn.Module)
        self.model = exported(job.function, *job.inputs)
        self.arrays = [tensor.numpy() for tensor in job.inputs]

    def place(self, job: Job) -> Step:
        session = self.load(self.model)
        feed = {each.name: array for each, array in zip(session.get_inputs(), self.arrays, strict=True)}
        return lambda: torch.from_numpy(session.run(None, feed)[0])

    def synchronize(self) -> None:
        """A step has already waited for its output."""

    def precision(self) -> str:
        return "fp32"


class Provider(OnnxRuntime):
    def open(self) -> str:
        return str(pumice.onnx.ep_devices()[0].ep_metadata["name"])

    def load(self, model: bytes) -> ort.InferenceSession:
        return pumice.onnx.session(model)


class WebGpu(OnnxRuntime):
    def open(self) -> str:
        import onnxruntime_ep_webgpu as webgpu

        # Listing the devices opens the Vulkan loader, which WebGPU may not find by itself.
        in_use()
        ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
        self.devices = [device for device in ort.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]
        if not self.devices:
            raise RuntimeError("it finds no device")
        return "WebGPU's default adapter"

    def load(self, model: bytes) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.add_provider_for_devices(self.devices[:1], {"validationMode": "disabled"})
        return ort.InferenceSession(model, options, enable_fallback=False)
