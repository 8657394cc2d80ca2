import math
import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from harness import (
    BOTH,
    DEVICES,
    DISTINCT_CARDS,
    DISTINCT_DEVICES,
    MATRIX_TILES,
    PLAIN_TILES,
    VULKAN,
    assert_matches_cpu,
    kernels_of,
    on_both,
    pinned_tile,
    preferring,
    small_integers,
)

FORMATS = [torch.contiguous_format, torch.channels_last]


def check(
    function, input_shape, weight_shape, *, memory_format=torch.contiguous_format, bias=None, **options
):
    tensors = [
        torch.randn(shape).contiguous(memory_format=memory_format) for shape in (input_shape, weight_shape)
    ]
    tensors += [torch.randn(bias)] if bias else []
    # The three sums run over channels, filters and pixels. The harness feeds in gradients of about 2.
    taps, pixels = math.prod(weight_shape[2:]), input_shape[0] * math.prod(input_shape[2:])
    terms = 2 * max(weight_shape[1] * taps, weight_shape[0] * taps, pixels)
    assert_matches_cpu(function, *tensors, gradients=True, terms=terms, **options)


def random_geometry(rng, rank):
    taps, dilation = rng.choices([1, 2, 3], k=rank), rng.choices([1, 1, 2], k=rank)
    sizes = [(tap - 1) * spacing + rng.choice([1, 4, 7]) for tap, spacing in zip(taps, dilation, strict=True)]
    options = {
        "stride": rng.choices([1, 2, 3], k=rank),
        "padding": rng.choices([0, 1, 2], k=rank),
        "dilation": dilation,
    }
    return sizes, taps, options


@pytest.mark.parametrize("seed", range(6))
def test_random_geometry_and_layout(seed):
    rng = random.Random(seed)
    sizes, taps, options = random_geometry(rng, 2)
    groups, channels, filters = rng.choice([1, 1, 2]), rng.choice([2, 3, 8]), rng.choice([1, 5, 8])
    check(
        partial(F.conv2d, groups=groups, **options),
        [rng.choice([1, 3]), groups * channels, *sizes],
        [groups * filters, channels, *taps],
        bias=groups * filters,
        layout=seed,
    )


@pytest.mark.parametrize("seed", range(6))
def test_depthwise(seed):
    rng = random.Random(seed)
    sizes, taps, options = random_geometry(rng, 2)
    channels, multiplier = rng.choice([3, 8]), rng.choice([1, 1, 2])
    check(
        partial(F.conv2d, groups=channels, **options),
        [2, channels, *sizes],
        [channels * multiplier, 1, *taps],
        bias=channels * multiplier,
        **({"layout": seed} if seed >= 2 else {"memory_format": FORMATS[seed]}),
    )


@pytest.mark.parametrize("tile", PLAIN_TILES)
@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
def test_every_tile(tile, memory_format):
    with pinned_tile(VULKAN, tile):
        check(
            partial(F.conv2d, padding=1),
            [3, 20, 7, 7],
            [132, 20, 3, 3],
            memory_format=memory_format,
            devices=[VULKAN],
        )


@pytest.mark.parametrize(
    ("card", "tile", "stride"),
    [
        ("vulkan", MATRIX_TILES[0], 1),
        ("vulkan", MATRIX_TILES[-1], 2),
        ("b580", MATRIX_TILES[2], 1),
        ("rx6800", "gpu-64x64", 1),
    ],
)
@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
def test_all_passes_with_special_instructions(card, tile, stride, memory_format):
    image, weight = (
        small_integers(*shape, dtype=torch.float16).contiguous(memory_format=memory_format)
        for shape in ([3, 24, 8, 8], [36, 24, 3, 3])
    )
    convolve = partial(F.conv2d, padding=1, stride=stride)
    with pinned_tile(DEVICES[card], tile):
        assert_matches_cpu(convolve, image, weight, gradients=True, devices=[DEVICES[card]])


def check_method(method, function, input_shape, weight_shape, device, **options):
    def all_passes():
        tensors = [
            torch.empty(shape, device=device, requires_grad=True, memory_format=options.get("memory_format"))
            for shape in (input_shape, weight_shape)
        ]
        output = function(*tensors)
        return output, torch.autograd.grad(output, tensors, output)

    with preferring(device, method, all_passes):
        check(function, input_shape, weight_shape, bias=weight_shape[0], devices=[device], **options)


@pytest.mark.parametrize("seed", range(4))
def test_the_direct_kernel(seed):
    rng = random.Random(seed)
    sizes, taps, options = random_geometry(rng, 2)
    groups, channels, filters = rng.choice([1, 2]), rng.choice([2, 3]), rng.choice([1, 5, 8])
    function = partial(F.conv2d, groups=groups, **options)
    shapes = [2, groups * channels, *sizes], [groups * filters, channels, *taps]
    check_method("direct", function, *shapes, DISTINCT_CARDS[seed % 3], memory_format=FORMATS[seed % 2])


@on_both
def test_few_channels_take_the_direct_kernel_by_default(device):
    image, weight = torch.empty(2, 3, 64, 64, device=device), torch.empty(8, 3, 3, 3, device=device)
    assert kernels_of(lambda: F.conv2d(image, weight, padding=1).relu(), device) == ["direct_convolution"]


@pytest.mark.parametrize(
    ("sizes", "padding", "groups", "memory_format", "device"),
    [
        ([8, 8], 1, 1, FORMATS[0], "vulkan"),
        ([7, 6], (0, 2), 2, FORMATS[1], "vulkan"),
        ([5, 9], 1, 1, FORMATS[0], "rx580"),
    ],
)
def test_winograd(sizes, padding, groups, memory_format, device):
    function = partial(F.conv2d, padding=padding, groups=groups)
    shapes = [3, 16 * groups, *sizes], [20 * groups, 16, 3, 3]
    check_method("winograd", function, *shapes, DEVICES[device], memory_format=memory_format)


def test_winograd_takes_a_large_batch_in_pieces():
    image, weight, bias = (
        small_integers(*shape, dtype=torch.float32) for shape in ([3, 16, 160, 160], [16, 16, 3, 3], [16])
    )
    convolve = partial(F.conv2d, image.to(VULKAN), weight.to(VULKAN), bias.to(VULKAN))
    with preferring(VULKAN, "winograd", convolve):
        assert kernels_of(convolve, VULKAN).count("matmul") == 2
        assert torch.equal(convolve().cpu(), F.conv2d(image, weight, bias))


@pytest.mark.parametrize("memory_format", FORMATS, ids=str)
def test_a_strided_shortcut(memory_format):
    check(partial(F.conv2d, stride=2), [4, 16, 8, 8], [32, 16, 1, 1], memory_format=memory_format)


def test_a_weight_gradient_over_many_pixels():
    check(partial(F.conv2d, padding=1), [4, 3, 48, 48], [8, 3, 3, 3], devices=DISTINCT_DEVICES)


def test_one_and_three_dimensions():
    check(partial(F.conv1d, stride=2, padding=1), [2, 4, 11], [6, 4, 3], devices=BOTH)
    check(partial(F.conv1d, padding=2, groups=4), [2, 4, 11], [4, 1, 5], devices=BOTH)
    check(partial(F.conv3d, padding=1, groups=2), [2, 4, 3, 4, 5], [4, 2, 2, 3, 3], devices=BOTH)


def test_transposed():
    function = partial(F.conv_transpose2d, stride=(2, 3), padding=1, output_padding=1, groups=2)
    check(function, [2, 4, 5, 4], [4, 3, 4, 2], bias=6, devices=BOTH)
    # Output padding may reach the stride, if it stays below the dilation.
    check(
        partial(F.conv_transpose2d, output_padding=1, dilation=2),
        [1, 2, 4, 4],
        [2, 2, 3, 3],
        devices=BOTH,
    )


def test_an_empty_batch():
    check(F.conv2d, [0, 3, 5, 5], [4, 3, 3, 3], bias=4)


@on_both
def test_channels_last_is_kept(device):
    image = torch.randn(2, 4, 5, 5, device=device).contiguous(memory_format=torch.channels_last)
    output = F.max_pool2d(F.conv2d(image, torch.randn(8, 4, 1, 1, device=device)).relu(), 2)
    assert output.is_contiguous(memory_format=torch.channels_last)
