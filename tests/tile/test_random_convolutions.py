"""Seeded convolutions, in any layout and direction, against PyTorch's. They reach every tuned kernel."""

import random

import pytest
import torch
import torch.nn.functional as F

from harness import CPU_DEVICE, DISTINCT_CARDS, assert_matches_cpu, seeds
from pumice import tile


@pytest.mark.parametrize("seed", seeds(quick=3, thorough=200))
def test_a_random_convolution_matches_pytorch(seed):
    rng = random.Random(seed)
    rank = rng.choice([1, 2, 2, 2, 3])
    batch, groups, channels, filters = (
        rng.choice(sizes) for sizes in [(1, 2), (1, 1, 3), (1, 2, 5), (1, 4, 18)]
    )
    stride, dilation, padding, taps = (
        [rng.choice(values) for _ in range(rank)]
        for values in [(1, 1, 2, 3), (1, 1, 2), (0, 1, 3), (1, 2, 3, 3)]
    )
    flipped = [2 + axis for axis in range(rank) if rng.random() < 0.3]
    image = torch.randint(
        -3, 4, [batch, groups * channels, *(rng.randint(5, 12) for _ in range(rank))]
    ).float()
    weight = torch.randint(-3, 4, [groups * filters, channels, *taps]).float()
    order = rng.sample(range(2 + rank), 2 + rank)

    def reference(image, weight):
        convolve = getattr(F, f"conv{rank}d")
        return convolve(image, weight.flip(flipped), None, stride, padding, dilation, groups).permute(order)

    windows = [
        f"{stride[axis]}x{axis} - {padding[axis]} + {dilation[axis]}*"
        + (f"({taps[axis] - 1} - t{axis})" if 2 + axis in flipped else f"t{axis}")
        for axis in range(rank)
    ]
    output = ["n", f"{filters}g + f", *(f"x{axis}" for axis in range(rank))]
    factors = [
        f"I[n, {channels}g + c, {', '.join(windows)}]",
        f"K[{filters}g + f, c, {', '.join(f't{axis}' for axis in range(rank))}]",
    ]
    function = tile.compile(f"""function (I, K) -> (O) {{
      O[{", ".join(output[dim] for dim in order)} : {", ".join(map(str, reference(image, weight).shape))}] =
        +({" * ".join(rng.sample(factors, 2))}), f < {filters};
    }}""")
    assert_matches_cpu(
        lambda *inputs: (reference if inputs[0].is_cpu else function)(*inputs),
        image,
        weight,
        layout=seed,
        devices=[CPU_DEVICE, DISTINCT_CARDS[seed % len(DISTINCT_CARDS)]],
        gradients=True,
    )
