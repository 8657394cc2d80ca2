"""Uses each kernel family, and each operation that computes an offset. `test_settings.py` runs this."""

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, assert_matches_cpu, on_both

ROWS = torch.tensor([2, 0, 2, 1])

OPERATIONS = {
    "map": lambda x: x.flip(1) * x[0] + 1,
    "reduce": lambda x: (x.softmax(2), x.sum((0, 2)), x.argmax(1)),
    "scan": lambda x: x.cumsum(3),
    "sort": lambda x: x.sort(3).values,
    "mask": lambda x: x[x > 0],
    "scatter": lambda x: x[ROWS.to(x.device)],
    "fourier": lambda x: torch.fft.irfft2(torch.fft.rfft2(x, (17, 8)), (5, 8)),
    "loss": lambda x: F.cross_entropy(x[:, :, 0, 0].T, ROWS.to(x.device)),
    "matmul": lambda x: x @ x.mT,
    "convolution": lambda x: F.conv2d(x, x[:, :, :3, :3].repeat(8, 1, 1, 1), padding=1),
    "depthwise": lambda x: F.conv2d(x, x[:1, :, :3, :3].transpose(0, 1), padding=1, groups=4),
    "pooling": lambda x: F.max_pool2d(x, 3, 2, padding=1).sum() + F.adaptive_avg_pool2d(x, 4),
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_matches_the_cpu(name):
    image = torch.randn(3, 4, 6, 8) / 2
    assert_matches_cpu(OPERATIONS[name], image, layout=1, devices=BOTH, gradients=True, terms=864)


@on_both
def test_random_numbers_are_uniform(device):
    assert torch.rand(10_000, device=device).mean().item() == pytest.approx(0.5, abs=0.02)
