"""Results have the CPU's strides, so that a `view` of one works in both places or in neither."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from harness import on_both

# Each takes a channels-last image of 2 by 4 by 4 by 6.
CASES = {
    "nonzero": lambda x: x.relu().nonzero(),
    "nonzero, out": lambda x: torch.nonzero(x.relu(), out=x.new_empty(0, dtype=torch.long)),
    "nonzero, tuple": lambda x: x.relu().nonzero(as_tuple=True)[1],
    "argwhere": lambda x: x.relu().argwhere(),
    "index": lambda x: x[[1, 0]],
    "index, inner": lambda x: x[:, :, [1, 0, 2]],
    "index, apart": lambda x: x[[1, 0], :, [3, 2]],
    "index, transposed": lambda x: x.contiguous()[torch.tensor([[0, 1, 1], [1, 0, 1]]).T],
    "index, mask": lambda x: x[x[:, 0, 0, 0] < 9],
    "roll": lambda x: x.roll((1, -2), (2, 3)),
    "roll, all the way": lambda x: x.roll(4, 2),
    "roll, flattened": lambda x: x.roll(1),
    "where": lambda x: torch.where(x[0, 0] > 0, x, 0.0),
    "xlogy": lambda x: torch.xlogy(x[0, 0], x.abs()),
    "xlogy, out": lambda x: torch.xlogy(x, x.abs(), out=x.new_empty(0)),
    "nextafter": lambda x: torch.nextafter(x[0, 0], x),
    "polygamma": lambda x: torch.polygamma(1, x.abs() + 1),
    "logcumsumexp": partial(torch.logcumsumexp, dim=2),
    "mse_loss": lambda x: F.mse_loss(x, -x, reduction="none"),
    "huber_loss": lambda x: F.huber_loss(x, -x, reduction="none"),
    "pixel_shuffle": lambda x: F.pixel_shuffle(
        x.repeat_interleave(2, 1).to(memory_format=torch.channels_last), 2
    ),
    "pixel_unshuffle": partial(F.pixel_unshuffle, downscale_factor=2),
    "channel_shuffle": partial(F.channel_shuffle, groups=2),
    "adaptive_max_pool2d": partial(F.adaptive_max_pool2d, output_size=3),
    "max_unpool2d": lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
}


@on_both
@pytest.mark.parametrize("name", CASES)
def test_a_result_has_the_cpus_strides(name, device):
    image = torch.randn(2, 4, 4, 6).contiguous(memory_format=torch.channels_last)
    actual, expected = CASES[name](image.to(device)), CASES[name](image)
    assert actual.stride() == expected.stride()
    torch.testing.assert_close(actual.cpu(), expected)
