"""The compiled kernels hold nothing that a driver is known to translate badly."""

import functools
import struct
import tempfile
from pathlib import Path

import pytest

from harness import DEVICES, VULKAN, alone, run_script
from pumice.devices import in_use

# As the SPIR-V specification numbers them.
EXECUTION_MODE, TYPE_VECTOR, TYPE_ARRAY, TYPE_POINTER, VARIABLE, ACCESS_CHAIN = 16, 23, 28, 32, 59, 65
DECORATE, ADD, SUBTRACT, MULTIPLY, MULTIPLY_EXTENDED = 71, 129, 131, 133, 151
TYPE_FLOAT = 22
WORKGROUP, NO_CONTRACTION, KEEP_NAN, ROUND_TO_EVEN = 4, 42, 4461, 4462

WORK = """
    import torch.nn.functional as F

    x = torch.rand(2, 4, 9, 8, device="pumice")
    results = [F.scaled_dot_product_attention(x, x, x), F.conv2d(x, x[:, :, :3, :3].repeat(8, 1, 1, 1))]
    results += [(x.tanh() / x - 1).softmax(1), x.var(0), x.half()]
    wide = [torch.int64, torch.float64] if pumice.devices.in_use()[0].float64 else [torch.int64]
    results += [x.to(dtype) @ x.to(dtype).mT for dtype in [torch.float32, *wide]]
    torch.pumice.synchronize()
"""


def instructions_of(path):
    words = [word for (word,) in struct.iter_unpack("<I", path.read_bytes())]
    place = 5
    while place < len(words):
        length, opcode = divmod(words[place], 2**16)
        yield opcode, words[place + 1 : place + length]
        place += length


@functools.cache
def kernels_on(name):
    with tempfile.TemporaryDirectory() as folder:
        run_script(WORK, PUMICE_DUMP=folder, PUMICE_STRICT=1, **alone(DEVICES[name]))
        return [list(instructions_of(path)) for path in Path(folder).glob("*.spv")]


def having(opcode, kernel):
    return [operands for found, operands in kernel if found == opcode]


def slow_on_moltenvk(kernel):
    precise = {target for target, mark, *_ in having(DECORATE, kernel) if mark == NO_CONTRACTION}
    return {
        opcode
        for opcode, operands in kernel
        if opcode == MULTIPLY_EXTENDED or (opcode in (ADD, SUBTRACT, MULTIPLY) and operands[1] in precise)
    }


def test_moltenvk_gets_nothing_that_it_would_make_a_call():
    found = {name: set().union(*map(slow_on_moltenvk, kernels_on(name))) for name in ("5500m", "dozen")}
    assert found == {"5500m": set(), "dozen": {ADD, SUBTRACT, MULTIPLY, MULTIPLY_EXTENDED}}


@pytest.mark.parametrize("name", ["5500m", "dozen"])
def test_no_kernel_reaches_into_a_shared_vector(name):
    reached = []
    for kernel in kernels_on(name):
        vectors = {operands[0] for operands in having(TYPE_VECTOR, kernel)}
        element_of = {array: element for array, element, _ in having(TYPE_ARRAY, kernel)}
        target_of = {pointer: target for pointer, _, target in having(TYPE_POINTER, kernel)}
        shared = {
            variable: target_of[pointer]
            for pointer, variable, storage, *_ in having(VARIABLE, kernel)
            if storage == WORKGROUP
        }
        reached += [
            (element_of[shared[base]] in vectors, len(indices))
            for _, _, base, *indices in having(ACCESS_CHAIN, kernel)
            if base in shared
        ]
    assert {depth for is_vector, depth in reached if is_vector} == {1}


def test_float_controls_are_asked_for_every_width():
    # A GPU may offer them for float32 alone.
    widths = [32] if in_use()[VULKAN.index].is_gpu else [16, 32, 64]
    for kernel in kernels_on("5500m"):
        modes = {tuple(operands[1:]) for operands in having(EXECUTION_MODE, kernel)}
        assert modes >= {(mode, width) for mode in (KEEP_NAN, ROUND_TO_EVEN) for width in widths}
    for kernel in kernels_on("dozen"):
        assert KEEP_NAN not in [operands[1] for operands in having(EXECUTION_MODE, kernel)]


def test_only_a_card_that_promises_ieee_results_converts_float16_itself():
    def has_float16(name):
        return any(width == 16 for kernel in kernels_on(name) for _, width in having(TYPE_FLOAT, kernel))

    assert not has_float16("dozen")
    # A GPU may not promise them.
    assert has_float16("rx7900") or in_use()[VULKAN.index].is_gpu
