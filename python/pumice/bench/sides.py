"""Pumice, and the peers that it can be compared with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from pumice.bench.workloads import Workload

# Where Pumice, torchvulkan, and Mesa's, NVIDIA's and AMD's drivers keep compiled shaders.
CACHE_VARIABLES = (
    "PUMICE_CACHE_DIR",
    "TORCHVULKAN_CACHE_DIR",
    "MESA_SHADER_CACHE_DIR",
    "__GL_SHADER_DISK_CACHE_PATH",
    "AMD_VK_PIPELINE_CACHE_PATH",
)


@dataclass(frozen=True)
class Side:
    name: str
    runner: str
    """Its class in `pumice.bench.runners`."""
    packages: tuple[str, ...] = ()
    settings: Mapping[str, str] = field(default_factory=dict)
    only_inference: bool = False
    is_ours: bool = False
    """Its failure fails the command."""
    memory_share: float | None = None
    """It may use only this much of the peak that Pumice reached."""

    def runs(self, workload: Workload) -> bool:
        if self.memory_share:
            return workload.is_deep
        return workload.is_inference or not self.only_inference

    def limited_to(self, memory_bytes: int) -> "Side":
        return replace(self, settings={**self.settings, "PUMICE_MEMORY_LIMIT": str(memory_bytes)})

    def environment(self, caches: Path) -> dict[str, str]:
        return dict.fromkeys(CACHE_VARIABLES, str(caches)) | dict(self.settings)


def require_packages(purpose: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise RuntimeError(f"{purpose} needs {' and '.join(missing)}: pip install {' '.join(missing)}")


# A fallback would time the CPU in Pumice's name. As an error, it names its operation.
_STRICT = {"PUMICE_STRICT": "1"}

PUMICE = Side("pumice", "pumice:Pumice", settings=_STRICT, is_ours=True)
CPU = Side("cpu", "pytorch:Cpu")
PEERS = {
    side.name: side
    for side in [
        CPU,
        Side("cuda", "pytorch:Cuda"),
        Side("ncnn", "ncnn:Ncnn", packages=("ncnn", "pnnx"), only_inference=True),
        Side("onnx", "onnx:Provider", ("onnx", "onnxruntime"), _STRICT, only_inference=True, is_ours=True),
        Side(
            "webgpu",
            "onnx:WebGpu",
            ("onnx", "onnxruntime", "onnxruntime_ep_webgpu"),
            {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"},
            only_inference=True,
        ),
        Side("torchvulkan", "torchvulkan:TorchVulkan", packages=("torchvulkan",)),
        Side("unfused", "pumice:Pumice", settings=_STRICT | {"PUMICE_FUSION": "0"}, is_ours=True),
        Side("limited", "pumice:Pumice", settings=_STRICT, is_ours=True, memory_share=0.75),
    ]
}
