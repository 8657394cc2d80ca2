"""PyTorch's CPU lacks most operators on uint16 to uint64, so NumPy is the reference."""

import numpy as np
import pytest
import torch

from harness import CPU_DEVICE, VULKAN

ON_VULKAN = pytest.param(VULKAN, marks=pytest.mark.conformance)
pytestmark = [
    pytest.mark.parametrize("device", [CPU_DEVICE, ON_VULKAN], ids=str),
    pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.uint64]),
]


def edges_and_draws(dtype):
    top = np.iinfo(dtype).max
    edges = np.array([1, 2, 3, 7, top // 2, top // 2 + 1, top // 2 + 2, top - 1, top], dtype)
    return np.concatenate([edges, np.random.default_rng(0).integers(1, top, 20, dtype)])


def test_arithmetic_and_order(dtype, device):
    a, b = edges_and_draws(dtype)[:, None], edges_and_draws(dtype)
    x, y = torch.from_numpy(a).to(device), torch.from_numpy(b).to(device)
    names = "add", "subtract", "multiply", "floor_divide", "remainder", "maximum", "less", "bitwise_xor"
    for name in names:
        expected = getattr(np, name)(a, b)
        np.testing.assert_array_equal(getattr(torch, name)(x, y).cpu().numpy(), expected, name, strict=True)
    for count in 0, 1, 15, 70:
        np.testing.assert_array_equal((x >> count).cpu().numpy(), a >> dtype(count), strict=True)


def test_casts(dtype, device):
    values = torch.from_numpy(edges_and_draws(dtype))
    for other in torch.float32, torch.float64, torch.int64, torch.int8, torch.uint16, torch.bool:
        torch.testing.assert_close(values.to(device).to(other).cpu(), values.to(other), rtol=0, atol=0)
    floats = values.double() * 0.75
    assert floats.to(device).to(values.dtype).tolist() == floats.to(values.dtype).tolist()


def test_a_number_past_int64_stays_positive_beside_floats(dtype, device):
    values = edges_and_draws(dtype).astype(np.float64)
    assert (torch.from_numpy(values).to(device) / (2**64 - 1)).tolist() == (values / 2**64).tolist()
