"""The table of workloads. PyTorch is imported only when one is built.

step = WORKLOADS["mlp-adam"].build("pumice", "small")
loss = step()
"""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, get_args

from pumice.devices import DeviceInfo

if TYPE_CHECKING:
    import torch

    from pumice.bench.jobs.job import Job, Step

Size = Literal["full", "small", "tiny"]
SIZES: tuple[Size, ...] = get_args(Size)


def size_for(device: DeviceInfo) -> Size:
    return "small" if device.kind == "software" else "full"


@dataclass(frozen=True)
class Workload:
    name: str
    maker: str
    """The function in `pumice.bench.jobs` that takes the dimensions and returns a job."""
    label: str
    """Formats the dimensions."""
    full: tuple[int, ...]
    small: tuple[int, ...]
    tiny: tuple[int, ...]
    half: bool = False
    """Asks for float16: by autocast when training, and as the operands' dtype otherwise."""
    allows_tf32: bool = False
    """CUDA keeps its default of TF32 convolutions."""
    is_inference: bool = False
    """It is a network that an inference engine can load."""
    is_deep: bool = False
    """No one operation needs much of its memory, so it can run in less than its peak."""
    times_host: bool = False
    """Its figure is the calling thread's processor time, which leaves out waiting for the device."""

    def dimensions(self, size: Size) -> tuple[int, ...]:
        return {"full": self.full, "small": self.small, "tiny": self.tiny}[size]

    def describe(self, size: Size) -> str:
        return self.label.format(*self.dimensions(size))

    def prepare(self, size: Size) -> Job:
        """Seeds PyTorch, and makes the weights and inputs on the host. They are the same every time."""
        import torch

        make = pkgutil.resolve_name(f"pumice.bench.jobs.{self.maker}")
        torch.manual_seed(0)
        job: Job = make(*self.dimensions(size))
        return job

    def uses_half(self, device: torch.device | str) -> bool:
        """The CPU stays in float32: it is the reference, and most CPUs only emulate float16."""
        return self.half and not str(device).startswith("cpu")

    def build(self, device: torch.device | str, size: Size) -> Step:
        """Each call of the step queues one iteration and returns its result.

        Hold that until the device is synchronised, because Pumice drops work that nobody can read.
        """
        return self.prepare(size).place(device, self.uses_half(device))


_MATMUL = "operations:matmul", "{0}³", (4096,), (1024,), (64,)
_POINTS = "{0}x{0} points of {1}", (1024, 256), (512, 128), (16, 8)
_RESNET_TRAINING = "vision:resnet50_training", "batch {0}, {1} px", (32, 224), (4, 112), (2, 64)

# Each row: the name, maker and label, and then the full, small and tiny dimensions.
# fmt: off
WORKLOADS = {workload.name: workload for workload in [
    Workload("matmul", *_MATMUL),
    Workload("matmul-fp16", *_MATMUL, half=True),
    Workload("bandwidth", "operations:large_add", "3 arrays of {0} MiB", (256,), (64,), (1,)),
    Workload("small-op", "operations:small_add", "{0} floats, host time", (4,), (4,), (4,), times_host=True),
    Workload("mlp-adam", "mlp:with_adam", "batch {0}", (32,), (32,), (4,)),
    Workload("mlp-sgd", "mlp:with_sgd", "batch {0}", (64,), (64,), (4,)),
    Workload("keras-mlp-adam", "keras_mlp:with_adam", "batch {0}, {1} steps", (32, 200), (32, 200), (4, 3)),
    Workload("keras-mlp-sgd", "keras_mlp:with_sgd", "batch {0}, {1} steps", (64, 200), (64, 200), (4, 3)),
    Workload("conv-call", "vision:convolution", "batch {0}, {1} px", (16, 256), (16, 256), (2, 16),
             allows_tf32=True, is_inference=True),
    Workload("upscale", "vision:espcn", "from {0}x{1}", (960, 540), (480, 270), (32, 18),
             allows_tf32=True, is_inference=True),
    Workload("resnet50-infer", "vision:resnet50_inference", "batch {0}, {1} px", (1, 224), (1, 224), (1, 32),
             is_inference=True),
    Workload("resnet50-train", *_RESNET_TRAINING, is_deep=True),
    Workload("resnet50-train-autocast", *_RESNET_TRAINING, half=True, is_deep=True),
    Workload("attention", "operations:attention", "{0}x{2} tokens, {1} heads",
             (8, 12, 1024), (1, 12, 512), (1, 2, 16), half=True),
    Workload("gpt2-train", "gpt2:training", "{0}x{1} tokens, depth {2}, width {3}, {4} words",
             (8, 512, 12, 768, 50257), (2, 128, 4, 256, 8192), (2, 16, 1, 64, 101), half=True, is_deep=True),
    Workload("tile-matmul", "tile:matmul", *_MATMUL[1:]),
    Workload("tile-conv", "tile:convolution", "batch {0}, {1} px", (16, 256), (16, 256), (2, 16),
             allows_tf32=True),
    Workload("distances", "tile:eager_distances", *_POINTS),
    Workload("tile-distances", "tile:distances", *_POINTS),
]}
# fmt: on
