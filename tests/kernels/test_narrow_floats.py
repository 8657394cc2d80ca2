"""The 16-bit floats convert as PyTorch's CPU does, whether or not the card's own conversions are used."""

import functools

import pytest
import torch

from harness import ARITHMETICS, DEVICES, kernels_of, on_each

pytestmark = [
    on_each([*ARITHMETICS, DEVICES["rx7900"], DEVICES["rx580"], DEVICES["wsl2"]]),
    pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=["float16", "bfloat16"]),
]


def every_value(dtype):
    return torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)


@functools.cache
def ties(dtype):
    """Between each two neighbours, and between the largest and where the next would be."""
    finite = every_value(dtype)[every_value(dtype).isfinite()].double().abs().unique()
    above = torch.cat([finite[1:], 2 * finite[-1:] - finite[-2:-1]])
    halfway = ((finite + above) / 2).float()
    return torch.cat([halfway, -halfway])


@functools.cache
def awkward(dtype):
    near_ties = [(ties(dtype).view(torch.int32) + step).view(torch.float32) for step in (-1, 0, 1)]
    # The first two are NaNs that rounding would carry into the sign, and cut down to infinity.
    others = [torch.tensor([2**31 - 1, 0x7F800001, -1, 1]), torch.arange(-(2**31), 2**31, 2**18 + 1)]
    return torch.cat([every_value(dtype).float(), *near_ties, torch.cat(others).int().view(torch.float32)])


def assert_same_bits(function, values, device):
    """In vectors, and then singly. A NaN may become any other."""
    expected = function(values)
    numbers = ~expected.isnan()
    integers = {2: torch.int16, 4: torch.int32}[expected.itemsize]
    for placed in values.to(device), values.repeat_interleave(2).to(device)[::2]:
        actual = function(placed).cpu()
        assert torch.equal(~actual.isnan(), numbers)
        assert torch.equal(actual.view(integers)[numbers], expected.view(integers)[numbers])


def test_widening(dtype, device):
    assert_same_bits(torch.Tensor.float, every_value(dtype), device)


def test_narrowing(dtype, device):
    assert_same_bits(lambda x: x.to(dtype), awkward(dtype), device)


def test_a_rounding_that_is_never_stored_still_happens(dtype, device):
    def there_and_back(x):
        return x.to(dtype).float()

    placed = awkward(dtype).to(device)
    assert len(kernels_of(lambda: there_and_back(placed), device)) == 1
    assert_same_bits(there_and_back, awkward(dtype), device)


def test_a_sum_is_rounded_to_float32_first(dtype, device):
    # What is added is too little for float32, but would break the tie if the sum were rounded only once.
    large = ties(dtype)[ties(dtype).abs() > 1e-20]
    assert_same_bits(lambda x: (x + x * 2**-30).to(dtype), large, device)
