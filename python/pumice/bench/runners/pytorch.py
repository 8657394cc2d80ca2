"""PyTorch's own devices."""

import torch

from pumice.bench.jobs.job import Job, Step
from pumice.bench.runners.runner import Runner


class TorchDevice(Runner):
    kind: str

    def open(self) -> str:
        module = torch.get_device_module(self.kind)
        names: list[str] = [module.get_device_name(index) for index in range(module.device_count())]
        index = self.index_among(names)
        module.set_device(index)
        return names[index]

    def convert(self, job: Job) -> None:
        job.load_framework(self.kind)

    def place(self, job: Job) -> Step:
        return job.place(self.kind, self.workload.uses_half(self.kind))

    def synchronize(self) -> None:
        torch.get_device_module(self.kind).synchronize()

    def precision(self) -> str:
        return "fp16" if self.workload.uses_half(self.kind) else "fp32"


class Cpu(TorchDevice):
    kind = "cpu"

    def open(self) -> str:
        return f"CPU, {torch.get_num_threads()} threads"


class Cuda(TorchDevice):
    kind = "cuda"

    def open(self) -> str:
        if not torch.backends.cuda.is_built():
            raise RuntimeError(f"PyTorch {torch.__version__} was built without CUDA")
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = self.workload.allows_tf32
        return super().open()

    def precision(self) -> str:
        return "tf32" if self.workload.allows_tf32 and torch.cuda.is_tf32_supported() else super().precision()
