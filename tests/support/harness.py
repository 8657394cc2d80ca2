"""Runs a function on the CPU device and every emulated card, and compares it with PyTorch in float64."""

import os
import random
import re
import textwrap
from contextlib import contextmanager

import pytest
import torch

import pumice.torch
from processes import NO_DRIVER as NO_DRIVER
from processes import ROOT, run_python
from processes import SCRIPTS as SCRIPTS
from pumice import _core
from pumice.devices import in_use

_CARDS = ["vulkan", *_core.emulation_profiles()]
NAMES = [*_CARDS, "cpu"] if in_use()[0].is_vulkan else ["cpu", *_CARDS]
DEVICES = {name: torch.device("pumice", index) for index, name in enumerate(NAMES)}
EVERY_DEVICE = list(DEVICES.values())

DEVICE = EVERY_DEVICE[0]
"""What "pumice" means, and where the front ends are tested: the CPU device, unless `--first vulkan`."""
CPU_DEVICE = DEVICES["cpu"]
"""Pumice's own back end for the processor. PyTorch's CPU is the reference."""
VULKAN = DEVICES["vulkan"]
"""The Vulkan device with no emulation: a GPU if there is one, or else the software driver."""
BOTH = [CPU_DEVICE, VULKAN]
# The real device; one with staged copies and large tiles; and one with no narrow storage or float64.
DISTINCT_CARDS = [VULKAN, DEVICES["gtx1060"], DEVICES["wsl2"]]
DISTINCT_DEVICES = [CPU_DEVICE, *DISTINCT_CARDS]
MATRIX_CARDS = [DEVICES[name] for name in ("rx7900", "rx9070", "rtx4090", "a770", "b580")]
# On wider types, the others have the same kernels as one of these.
USUAL_DEVICES = [
    device for name, device in DEVICES.items() if name not in ("rx6800", "rx9070", "a770", "b580", "m2")
]
ARITHMETICS = [*BOTH, DEVICES["5500m"], DEVICES["dozen"]]
"""The last two divide roughly and do not fuse `fma`. One respells `precise`, and one cannot ask for NaN."""
PROVIDER_INDICES = [device.index for device in DISTINCT_DEVICES if device.index < 8]
"""ONNX Runtime takes eight devices from a provider, so with `--first vulkan` the CPU device is beyond it."""


def name_of(device):
    return NAMES[device.index]


def on_each(devices):
    """Runs a test once for each `device`."""
    return pytest.mark.parametrize("device", devices, ids=name_of)


on_both = on_each(BOTH)
on_either = pytest.mark.parametrize(
    "device", [CPU_DEVICE, pytest.param(VULKAN, marks=pytest.mark.conformance)], ids=name_of
)
"""Likewise, but Vulkan's turn is a conformance check. For tests that compile many shaders."""


def alone(device):
    """Settings that make `device` the only one of another process."""
    if device == CPU_DEVICE:
        return {"PUMICE_DEVICE": "cpu"}
    chosen = {"PUMICE_DEVICE": in_use()[device.index].index}
    return chosen if device == VULKAN else chosen | {"PUMICE_EMULATE": name_of(device)}


ENVIRONMENT = ROOT / ".dev" / "env"
BUILD = ROOT / ".dev" / "build"
MOCK_GPU_FOLDER = BUILD / "tests" / "mock_gpu"
ON_MOCK_GPU = alone(VULKAN) | {
    "VK_ADD_LAYER_PATH": MOCK_GPU_FOLDER,
    "VK_INSTANCE_LAYERS": "VK_LAYER_PUMICE_mock_gpu",
}
"""Settings that put a process on the device that `tests/mock_gpu/mock_gpu.h` describes."""
OFFLINE = {"HF_HUB_OFFLINE": 1, "YOLO_OFFLINE": 1, "YOLO_AUTOINSTALL": 0}
"""Settings that keep other libraries from the network."""
AS_HERE = {name: value for name, value in os.environ.items() if name.startswith("PUMICE_")}
"""Settings that give a process this one's devices and checks."""

MATRIX_TILES = [name for name in _core.tile_names() if name.startswith("matrix")]
PLAIN_TILES = [name for name in _core.tile_names() if name.startswith(("gpu", "cpu"))]


def small_integers(*shape, dtype):
    """Their products and sums are exact in float32, so a 16-bit result has only its own rounding."""
    return torch.randint(-4, 5, shape).to(dtype)


def seeds(quick, thorough):
    """Those from `quick` on run only in the conformance checks."""
    rest = (pytest.param(seed, marks=pytest.mark.conformance) for seed in range(quick, thorough))
    return [*range(quick), *rest]


def random_shape(rng, rank, sizes=(1, 2, 3, 4, 5, 8, 12, 17)):
    return [rng.choice(sizes) for _ in range(rank)]


def scattered(tensor, seed, device):
    """`tensor` on `device`, with permuted strides, gaps and an offset. Floats have NaN all around them."""
    rng = random.Random(seed)
    order = list(range(tensor.dim()))
    if rng.random() < 0.5:
        rng.shuffle(order)
    has_gaps = rng.random() < 0.5
    strides, extent = [0] * tensor.dim(), rng.choice([1, 1, 2]) if has_gaps else 1
    for dim in reversed(order):
        strides[dim] = extent
        extent *= max(tensor.size(dim), 1) + (rng.choice([0, 1, 4]) if has_gaps else 0)
    geometry = tensor.shape, strides, rng.choice([0, 1, 4, 7])
    whole = torch.full([extent + 16], torch.nan if tensor.is_floating_point() else 1, dtype=tensor.dtype)
    whole.as_strided(*geometry).copy_(tensor)
    return whole.to(device).as_strided(*geometry)


def results_of(function, inputs, differentiate):
    """The function's outputs, then the gradients of its float inputs."""
    leaves = [x.requires_grad_() for x in inputs if differentiate and x.is_floating_point()]
    outputs = function(*inputs)
    outputs = list(outputs) if isinstance(outputs, tuple) else [outputs]
    if leaves:
        first = outputs[0]
        # Small integers are exact in every dtype, so both sides get the same seed.
        seed = torch.randint(-3, 4, first.shape, generator=torch.Generator().manual_seed(1)).to(first)
        outputs += torch.autograd.grad(first, leaves, seed, materialize_grads=True)
    return [output.detach() for output in outputs]


def assert_matches_cpu(function, *inputs, layout=None, devices=None, gradients=False, terms=1):
    """`layout` seeds random strides; without it the inputs keep their own.

    The tolerance is PyTorch's own for the dtype. A float32 sum of `terms` values of about 1 may also be
    off by a rounding for each: its errors add as the square root of their number, and so do its terms.
    """
    wide = [x.double() if x.is_floating_point() else x for x in inputs]
    expected = results_of(function, [x.clone() for x in wide], gradients)
    tolerance = {}
    if terms > 1 and inputs[0].dtype == torch.float32:
        tolerance = {"rtol": 1.3e-6, "atol": 1e-5 + terms * 2**-23}
    is_narrow = any(x.is_floating_point() and x.element_size() == 2 for x in inputs)
    for device in devices or (EVERY_DEVICE if is_narrow else USUAL_DEVICES):
        placed = [
            x.to(device) if layout is None else scattered(x, 100 * layout + i, device)
            for i, x in enumerate(inputs)
        ]
        for number, (got, want) in enumerate(
            zip(results_of(function, placed, gradients), expected, strict=True)
        ):
            assert got.device == device
            got = got.cpu()
            assert got.dtype == want.dtype or (want.dtype == torch.float64 and got.is_floating_point())
            title = f"result {number} on {name_of(device)}"
            torch.testing.assert_close(
                got,
                want.to(got.dtype),
                equal_nan=True,
                msg=lambda text, title=title: f"{title}: {text}",
                **tolerance,
            )


@contextmanager
def counting(device=None):
    """Gives a dict that, afterwards, holds how far each counter moved for the work inside.

    It waits for `device`, or else for the current one.
    """
    torch.pumice.synchronize(device)
    before, moved = pumice.stats(), {}
    yield moved
    torch.pumice.synchronize(device)
    moved.update({name: value - before[name] for name, value in pumice.stats().items()})


@contextmanager
def pinned_tile(device, name):
    _core.pin_tile(device.index, name)
    try:
        yield
    finally:
        _core.pin_tile(device.index, None)


@contextmanager
def preferring(device, method, work):
    """Makes `method` win every choice that `work` leads to and that offers it."""
    winners = {
        problem: method for problem, offered in _core.survey(device.index, work).items() if method in offered
    }
    assert winners, f"{method} was never a candidate"
    _core.set_winners(device.index, winners)
    try:
        yield
    finally:
        _core.set_winners(device.index, {})


def kernels_of(work, device=DEVICE):
    """The family of each kernel that `work` runs."""
    with pumice.profile(device.index) as taken:
        _kept = work()
    return [run.kernel for run in taken.runs]


def run_process(*arguments, **options):
    """As `run_python`, and on `DEVICE` alone unless the settings say otherwise."""
    return run_python(*arguments, **alone(DEVICE) | options)


def run_script(source, **options):
    return run_process("-c", "import torch, pumice.torch\n" + textwrap.dedent(source), **options)


def final_accuracy(example, *arguments, **settings):
    """Runs a script from `examples/`, and returns the last percentage that it printed."""
    output = run_process(
        ROOT / "examples" / example, *map(str, arguments), PUMICE_STRICT=1, **settings
    ).stdout
    assert "Training on pumice:0 (" in output
    return float(re.findall(r"loss \d+\.\d+, test accuracy ([\d.]+)%", output)[-1])
