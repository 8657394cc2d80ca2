"""The chips, and how to start a Python that finds one of them as its only Vulkan device."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT

from kernel_survey.drivers import ANV, NVK, RADV, Driver

DEV = Path(__file__).parents[2] / ".dev"
STAND_INS_NOISE = "DRM_SHIM: unhandled", "Unknown drm_i915", "Unknown DRM_IOCTL"


@dataclass(frozen=True)
class Chip:
    name: str
    card: str
    driver: Driver
    memory_gib: int
    identity: Mapping[str, str]
    """The variables that make the driver's stand-in pose as it."""

    def run_python(self, arguments: Sequence[str], dump: Path) -> int:
        """Gives its exit status. Kernels are compiled and dumped but never run, so results mean nothing."""
        libraries = DEV / "mesa/usr/lib/x86_64-linux-gnu"
        # Mesa needs its own C library, and so its own loader.
        loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", libraries]
        # Python would find conda's libdrm, whose calls the stand-in does not catch.
        stand_in = [
            "--preload",
            f"{libraries}/lib{self.driver.kernel_module}_noop_drm_shim.so:{libraries}/libdrm.so.2",
        ]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("VK_")}
        settings = {
            "VK_DRIVER_FILES": DEV / f"mesa/usr/share/vulkan/icd.d/{self.driver.manifest}_icd.json",
            "VK_LAYER_PATH": DEV / "build/tools/kernel_survey",
            "VK_INSTANCE_LAYERS": "VK_LAYER_PUMICE_absent_gpu",
            "VK_LOADER_LAYERS_DISABLE": "~implicit~",
            "ABSENT_GPU_GIB": self.memory_gib,
            "MESA_SHADER_CACHE_DISABLE": "true",
            "MESA_VK_IGNORE_CONFORMANCE_WARNING": "true",
            "PUMICE_DEVICE": 0,
            "PUMICE_EMULATE": "native",
            "PUMICE_VALIDATE": 0,
            "PUMICE_DUMP": dump,
            **self.identity,
        }
        command = [*map(str, loader + stand_in), sys.executable, *arguments]
        environment = inherited | {name: str(value) for name, value in settings.items()}
        with subprocess.Popen(command, env=environment, stdout=PIPE, stderr=STDOUT, text=True) as process:
            for line in process.stdout or ():
                if not line.startswith(STAND_INS_NOISE):
                    print(f"{self.name}: {line}", end="", file=sys.stderr)
        return process.returncode


# fmt: off
CHIPS = {chip.name: chip for chip in [
    Chip("polaris",    "RX 580",      RADV, 8,  {"AMDGPU_GPU_ID": "polaris10"}),
    Chip("rdna2",      "RX 6800",     RADV, 16, {"AMDGPU_GPU_ID": "navi21"}),
    Chip("rdna3",      "RX 7900 XTX", RADV, 24, {"AMDGPU_GPU_ID": "navi31"}),
    Chip("rdna4",      "RX 9070 XT",  RADV, 16, {"AMDGPU_GPU_ID": "gfx1201"}),
    Chip("ampere",     "RTX 3070",    NVK,  8,  {"NOUVEAU_CHIPSET": "174", "ABSENT_GPU_SMS": "46"}),
    Chip("tigerlake",  "Iris Xe",     ANV,  12, {"INTEL_STUB_GPU_DEVICE_ID": "9a49"}),
    Chip("alchemist",  "Arc A770",    ANV,  16, {"INTEL_STUB_GPU_DEVICE_ID": "56a0"}),
    Chip("battlemage", "Arc B580",    ANV,  12, {"INTEL_STUB_GPU_DEVICE_ID": "e20b"}),
]}
# fmt: on
