import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, assert_matches_cpu


@pytest.mark.parametrize(("shape", "rank"), [((5, 33), 1), ((2, 3, 4, 16), 2), ((7,), 1), ((0, 4), 1)])
def test_layer_norm(shape, rank):
    row = shape[-rank:]
    inputs = 1 + torch.randn(shape), torch.randn(row), torch.randn(row)
    assert_matches_cpu(
        lambda x, *parameters: F.layer_norm(x, row, *parameters), *inputs, layout=rank, gradients=True
    )


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_group_norm(memory_format):
    x = torch.randn(2, 12, 3, 5).contiguous(memory_format=memory_format)
    assert_matches_cpu(
        lambda x, *parameters: F.group_norm(x, 3, *parameters),
        x,
        *torch.randn(2, 12),
        gradients=True,
        terms=60,
    )


def test_a_narrow_input_is_normalised_in_float32():
    def normalise(x):
        return F.layer_norm(x, [16])

    assert_matches_cpu(normalise, torch.randn(3, 16).half(), devices=BOTH, gradients=True)
