"""The parts of a decoder, as people spell them, are one dispatch each, and have the bits of their steps."""

import pytest
import torch
import torch.nn.functional as F

from harness import counting, on_both


def rms_norm(pause, x, weight):
    wide = pause(x.float())
    variance = pause(pause(wide.pow(2)).mean(-1, keepdim=True))
    return weight * pause(pause(wide * pause(torch.rsqrt(variance + 1e-6))).to(x.dtype))


def rotary(pause, x, cos, sin):
    first, second = x.chunk(2, -1)
    return pause(x * cos) + pause(pause(torch.cat((pause(-second), first), -1)) * sin)


def gated(pause, x, gate, up):
    return pause(F.silu(pause(F.linear(x, gate)))) * pause(F.linear(x, up))


def scaled_product(pause, x, weight):
    """The scale joins the load, which takes the CPU from its kernel for dot products to the general one."""
    return F.linear(x, pause(weight * 3))


@on_both
@pytest.mark.parametrize(
    ("part", "shapes", "dtype"),
    [
        (rms_norm, [(2, 3, 200), (200,)], torch.bfloat16),
        (rms_norm, [(1, 20000), (20000,)], torch.float32),
        (rotary, [(2, 3, 5, 32), (5, 32), (5, 32)], torch.bfloat16),
        (gated, [(1, 2100), (300, 2100), (300, 2100)], torch.float16),
        (scaled_product, [(1, 4099), (70, 4099)], torch.bfloat16),
        (scaled_product, [(1, 4099), (70, 4099)], torch.float32),
    ],
)
def test_fused_parts_keep_their_bits(device, part, shapes, dtype):
    def pause(tensor):
        torch.pumice.synchronize(device)
        return tensor

    inputs = [torch.randn(shape).to(device, dtype) for shape in shapes]
    with counting(device) as fused:
        together = part(lambda tensor: tensor, *inputs)
    assert torch.equal(together.cpu(), part(pause, *inputs).cpu())
    # A long row takes a second dispatch on Vulkan, and a table of 16-bit floats one on the CPU.
    assert fused["dispatches"] <= (1 if shapes[0][-1] < 4096 else 2)
