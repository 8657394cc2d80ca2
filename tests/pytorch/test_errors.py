"""A mistake raises PyTorch's usual exception, which names the values, and queues nothing."""

import pytest
import torch
import torch.nn.functional as F

from harness import DEVICE, DEVICES, counting

OTHER = DEVICES["rx580"]


def new(*shape, dtype=torch.float32, device=DEVICE):
    return torch.empty(shape, dtype=dtype, device=device)


MISTAKES = {
    "broadcast": (
        lambda: new(2, 3) + new(4),
        r"size of tensor a \(3\) must match the size of tensor b \(4\)",
    ),
    "in-place shape": (lambda: new(3).add_(new(2, 3)), r"output with shape \[3\] doesn't match .* \[2, 3\]"),
    "in-place dtype": (lambda: new(3, dtype=torch.int64).mul_(1.5), "Float can't be cast to .* Long"),
    "overlapping output": (
        lambda: new(1).expand(3).add_(1),
        "more than one element of the written-to tensor",
    ),
    "copy shape": (
        lambda: new(3).copy_(new(4)),
        r"size of the tensor \(3\) must match the existing size \(4\)",
    ),
    "cpu operand": (lambda: new(3) * new(3, device="cpu"), r"pumice:0 and cpu.*aten::mul"),
    "cpu first": (lambda: new(3, 3, device="cpu") @ new(3, 3), r"cpu and pumice:0.*aten::mm"),
    "two devices": (lambda: torch.cat([new(3), new(3, device=OTHER)]), rf"pumice:0 and {OTHER}.*aten::cat"),
    "cpu operand, no kernel": (lambda: torch.atan2(new(3), new(3, device="cpu")), "pumice:0 and cpu"),
    "cpu weight": (
        lambda: F.conv2d(new(1, 1, 3, 3), new(1, 1, 1, 1, device="cpu")),
        "pumice:0 and cpu.*weight|weight is on cpu.*pumice:0",
    ),
    "mm shape": (lambda: new(2, 3) @ new(4, 5), r"mat1 and mat2 shapes cannot be multiplied \(2x3 and 4x5\)"),
    "mm dtype": (lambda: new(2, 3) @ new(3, 5, dtype=torch.float16), "mm: .* float32 and float16"),
    "addmm bias": (lambda: torch.addmm(new(4), new(2, 3), new(3, 5)), r"\[4\].*\[2, 5\].*addmm"),
    "out dtype": (
        lambda: torch.mm(new(2, 2), new(2, 2), out=new(2, 2, dtype=torch.int32)),
        "dtype float, but got int",
    ),
    "conv channels": (lambda: F.conv2d(new(1, 3, 8, 8), new(4, 2, 3, 3)), "to have 2 channels, but got 3"),
    "conv dtype": (
        lambda: F.conv2d(new(1, 2, 8, 8, dtype=torch.float64), new(4, 2, 3, 3)),
        r"input type \(float64\) and weight type \(float32\)",
    ),
    "conv size": (lambda: F.conv2d(new(1, 1, 2, 2), new(1, 1, 3, 3)), "Kernel size can't be greater"),
    "batch norm": (
        lambda: F.batch_norm(new(2, 3), new(4), new(4)),
        "running_mean should contain 3 elements not 4",
    ),
    "pool": (lambda: F.max_pool2d(new(1, 2, 2), 3), "Output size is too small"),
    "target dtype": (lambda: F.nll_loss(new(2, 3), new(2)), "Long or Byte, but got Float"),
    "softmax dtype": (
        lambda: new(3, dtype=torch.int64).softmax(0),
        "softmax: expected floats, but got int64",
    ),
    "fill overflow": (lambda: new(3, dtype=torch.int8).fill_(300), "cannot be converted to type int8"),
    "half overflow": (
        lambda: new(3, dtype=torch.half).masked_fill_(new(3, dtype=torch.bool), -1e9),
        "without overflow",
    ),
    "out dtype, no shipped check": (
        lambda: torch.index_select(new(3), 0, new(2, dtype=torch.int64), out=new(2, dtype=torch.int32)),
        "dtype float, but got int.*index_select",
    ),
    "layer norm": (lambda: F.layer_norm(new(2, 3), [3], new(4)), r"\[3\], but it has \[4\].*layer_norm"),
    "mask shape": (lambda: new(3).masked_fill_(new(4, dtype=torch.bool), 0), r"\[4\].*\[3\].*masked_fill"),
    "abs of bool": (lambda: new(3, dtype=torch.bool).abs(), "got bool.*abs"),
    "gelu of integers": (lambda: F.gelu(new(3, dtype=torch.int32)), "expected floats, but got int32.*gelu"),
    "missing device": (lambda: new(1, device="pumice:99"), "no device pumice:99(.|\n)*pumice:0 is"),
    "cpu generator": (
        lambda: new(3).normal_(generator=torch.Generator()),
        "'pumice' device type for generator but found 'cpu'",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(name):
    mistake, message = MISTAKES[name]
    with counting() as moved, pytest.raises(RuntimeError, match=message):
        mistake()
    assert moved["nodes"] == 0


def test_a_bad_dimension_is_an_index_error():
    with pytest.raises(IndexError, match="Dimension out of range"):
        new(2, 3).sum(2)


def test_a_tensor_that_cannot_fit_is_refused_at_the_call():
    device = DEVICES["uhd620"]
    kept = torch.ones(3, device=device)
    with pytest.raises(torch.OutOfMemoryError, match=r"cannot hold 12\.00 GiB in one tensor"):
        new(3, 2**30, device=device)
    # These have no memory yet, but they have been promised it.
    with pytest.raises(torch.OutOfMemoryError, match=r"tried to allocate 1\.00 GiB, with .* in use"):
        _ = [new(2**28, device=device) for _ in range(5)]
    assert kept.sum() == 3
