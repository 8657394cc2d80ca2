"""PyTorch's own devices."""

import tempfile

import torch

from pumice.bench.jobs.job import Job, Step
from pumice.bench.options import Options
from pumice.bench.runners.runner import Runner


class TorchDevice(Runner):
    kind: str
    is_pytorch = True

    def open(self) -> str:
        module = torch.get_device_module(self.kind)
        names: list[str] = [module.get_device_name(index) for index in range(module.device_count())]
        index = self.index_among(names)
        module.set_device(index)
        return names[index]

    def convert(self, job: Job, options: Options) -> None:
        job.load_framework(self.kind)

    def place(self, job: Job, options: Options) -> Step:
        return job.place(self.kind, self.precision() in ("fp16", "bf16"), options)

    def synchronize(self) -> None:
        torch.get_device_module(self.kind).synchronize()

    def precision(self) -> str:
        return self.request.precision or self.workload.precision_on(self.kind)


class Cpu(TorchDevice):
    kind = "cpu"

    def open(self) -> str:
        torch.set_num_threads(self.threads)
        return self.cores_name()


class Compiled(Cpu):
    """torch.compile, with Inductor."""

    compiles = True

    def open(self) -> str:
        # Inductor's caches are in the system's temporary folder, and should outlive this process's own.
        tempfile.tempdir = None
        from torch._inductor import config, cpp_builder

        # Raises if there is none, and so stops the run before any workload.
        cpp_builder.get_cpp_compiler()
        # It applies only where gradients are off.
        config.freezing = True
        return super().open()


class Cuda(TorchDevice):
    kind = "cuda"

    def convolves_in_tf32(self) -> bool:
        return self.workload.allows_tf32

    def open(self) -> str:
        if not torch.backends.cuda.is_built():
            raise RuntimeError(f"PyTorch {torch.__version__} was built without CUDA")
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = self.convolves_in_tf32()
        torch.backends.cudnn.benchmark = True
        return super().open()

    def precision(self) -> str:
        asked = super().precision()
        is_tf32 = asked == "fp32" and self.convolves_in_tf32() and torch.cuda.is_tf32_supported()
        return "tf32" if is_tf32 else asked


class DefaultCuda(Cuda):
    """PyTorch's defaults: TF32 in convolutions, and not in matrix products."""

    def convolves_in_tf32(self) -> bool:
        return True
