"""All three passes of each method, on small integers, at sizes that leave ragged tiles and blocks."""

import random
from contextlib import nullcontext
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from harness import (
    CPU_DEVICE,
    alone,
    kernels_of,
    preferring,
    results_of,
    run_script,
    scattered,
    small_integers,
)

LAYOUTS = ["contiguous", "channels-last", "scattered"]
in_every_layout = pytest.mark.parametrize("layout", LAYOUTS)


def placed(tensor, layout):
    if layout == "scattered":
        return scattered(tensor, tensor.numel(), CPU_DEVICE)
    if layout == "channels-last" and tensor.dim() > 1:
        tensor = tensor.movedim(1, -1).contiguous().movedim(-1, 1)
    return tensor.to(CPU_DEVICE)


def check(function, image_shape, weight_shape, layout, method=None, dtype=torch.float32):
    tensors = [small_integers(*shape, dtype=dtype) for shape in (image_shape, weight_shape, weight_shape[:1])]
    expected = results_of(function, [x.double() for x in tensors], differentiate=True)

    def work():
        return results_of(function, [placed(x, layout) for x in tensors], differentiate=True)

    with preferring(CPU_DEVICE, method, work) if method else nullcontext():
        results = [result.cpu() for result in work()]
    # The larger tile divides by 6 and 24, so it only comes near. One wrong term would be off by 1 or more.
    distance = 1 / 16 if method == "winograd-4" else 0
    torch.testing.assert_close(results, [x.to(dtype) for x in expected], rtol=0, atol=distance)


@in_every_layout
@pytest.mark.parametrize("method", ["product", "winograd", "winograd-4"])
@pytest.mark.parametrize(
    ("image", "filters", "padding"),
    [
        ([1, 8, 1, 1], 8, 1),
        ([2, 9, 3, 70], 17, 0),
        ([3, 17, 9, 6], 33, 1),
        ([1, 65, 13, 35], 15, (0, 2)),
        ([5, 16, 67, 5], 70, 1),
        ([2, 270, 5, 7], 130, 1),
        # The input's gradient is then a convolution with negative padding.
        ([2, 20, 6, 7], 20, (4, 3)),
    ],
    ids=str,
)
def test_three_by_three(image, filters, padding, method, layout):
    check(partial(F.conv2d, padding=padding), image, [filters, image[1], 3, 3], layout, method)


def random_geometry(rng, rank, strides):
    taps, dilation = rng.choices([1, 2, 3, 5], k=rank), rng.choices([1, 1, 2, 3], k=rank)
    sizes = [(tap - 1) * gap + rng.choice([1, 6, 17, 66]) for tap, gap in zip(taps, dilation, strict=True)]
    stride, padding = rng.choices(strides, k=rank), rng.choices([0, 1, 2, 6], k=rank)
    convolve = partial([F.conv1d, F.conv2d][rank - 1], stride=stride, padding=padding, dilation=dilation)
    return convolve, sizes, taps


@in_every_layout
@pytest.mark.parametrize("seed", range(10))
def test_depthwise(seed, layout):
    rng = random.Random(seed)
    convolve, sizes, taps = random_geometry(rng, 1 if seed < 3 else 2, strides=[1, 1, 2, 3])
    channels, multiplier = rng.choice([2, 15, 17, 35]), rng.choice([1, 1, 2, 4])
    shapes = [rng.choice([1, 3]), channels, *sizes], [channels * multiplier, 1, *taps]
    check(partial(convolve, groups=channels), *shapes, layout, "direct")


@in_every_layout
@pytest.mark.parametrize("seed", range(10))
def test_few_filters(seed, layout):
    rng = random.Random(seed)
    convolve, sizes, taps = random_geometry(rng, 1 if seed < 3 else 2, strides=[1])
    groups, channels, filters = rng.choice([1, 1, 2]), rng.choice([2, 3, 7]), rng.choice([1, 5, 7, 16])
    shapes = [2, groups * channels, *sizes], [groups * filters, channels, *taps]
    check(partial(convolve, groups=groups), *shapes, layout, "direct")


@in_every_layout
@pytest.mark.parametrize("seed", range(10))
def test_strides_and_groups_in_the_product(seed, layout):
    rng = random.Random(seed)
    convolve, sizes, taps = random_geometry(rng, 1 if seed < 3 else 2, strides=[2, 3])
    groups, channels, filters = rng.choice([1, 2]), rng.choice([3, 17, 40]), rng.choice([7, 18, 65])
    shapes = [2, groups * channels, *sizes], [groups * filters, channels, *taps]
    check(partial(convolve, groups=groups), *shapes, layout)


@in_every_layout
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize(("filters", "groups"), [(34, 1), (3, 1), (34, 34)])
def test_other_dtypes_are_exact_by_default(dtype, filters, groups, layout):
    shapes = [2, 34, 23, 18], [filters, 34 // groups, 3, 3]
    check(partial(F.conv2d, padding=1, groups=groups), *shapes, layout, dtype=dtype)


def test_a_depthwise_filters_gradient_has_its_own_kernel():
    image, weight = torch.ones(2, 8, 9, 9).to(CPU_DEVICE), torch.ones(8, 1, 3, 3).to(CPU_DEVICE)
    output = F.conv2d(image, weight.requires_grad_(), groups=8)
    assert "filter_gradient" in kernels_of(lambda: torch.autograd.grad(output, weight, output), CPU_DEVICE)


def test_without_winograd_counts_are_whole_and_an_infinity_stays_in_its_window():
    source = """
        image, ones = torch.randint(2, [1, 64, 32, 32]).float(), torch.ones(64, 64, 3, 3)
        image[0, 0, 9, 9] = torch.inf
        counts = torch.conv2d(image.to("pumice"), ones.to("pumice"))
        assert torch.equal(counts.cpu(), torch.conv2d(image, ones))
    """
    run_script(source, **alone(CPU_DEVICE), PUMICE_WINOGRAD=0)


def test_a_forward_pass_that_is_differentiated_takes_only_the_tile_that_is_exact():
    image, weight = (
        small_integers(*shape, dtype=torch.float32) for shape in ([2, 64, 32, 32], [64, 64, 3, 3])
    )
    result = F.conv2d(image.to(CPU_DEVICE), weight.to(CPU_DEVICE).requires_grad_())
    assert torch.equal(result.cpu(), F.conv2d(image.double(), weight.double()).float())
