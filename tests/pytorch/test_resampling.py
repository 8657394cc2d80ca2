"""Which inputs interpolation and padding take, and what their tables cost."""

import random
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torchvision.ops import roi_align

import pumice
from harness import BOTH, DEVICE, assert_matches_cpu, on_both, results_of

MIB = 1 << 20
NEEDS_LANCZOS = pytest.mark.skipif(
    not hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"), reason="this torch lacks it"
)


def assert_same_as_cpu(function, image, device=DEVICE, gradients=False, atol=0):
    """In the image's own dtype, since that is what positions are rounded to."""
    actual, expected = (
        results_of(function, [image.to(place, copy=True)], gradients) for place in (device, "cpu")
    )
    torch.testing.assert_close([each.cpu() for each in actual], expected, rtol=0, atol=atol)


@on_both
def test_a_position_that_is_nearly_a_tie(device):
    ramp = torch.tensor([[[0.0, 1.0]]], device=device)
    assert F.interpolate(ramp, size=41, mode="nearest-exact")[0, 0, 20] == 1


def sizes_with_ties(count):
    """Some output of each pair lies on the boundary between two inputs, so rounding decides."""
    pairs = [(2, 41), (2, 47), (2, 82), (4, 82), (14, 46), (26, 22), (6, 74), (2, 141), (30, 201)]
    rng = random.Random(0)
    return pairs + [(2 * rng.randint(1, 30), rng.randint(1, 200)) for _ in range(count)]


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.uint8], ids=str)
@pytest.mark.parametrize(
    ("leading", "layout"),
    [
        ([], torch.contiguous_format),
        ([2], torch.contiguous_format),
        ([2], torch.channels_last),
        ([2, 2], torch.contiguous_format),
        ([2, 2], torch.channels_last_3d),
    ],
    ids=["1d", "2d", "2d-channels-last", "3d", "3d-channels-last"],
)
def test_the_nearest_input_is_the_cpus(mode, dtype, leading, layout):
    for inputs, outputs in sizes_with_ties(12):
        image = torch.randint(256, [1, 4, *leading, inputs]).to(dtype, memory_format=layout)
        resize = partial(F.interpolate, size=[*leading, outputs], mode=mode)
        assert_same_as_cpu(resize, image, gradients=True)
        for scale in (outputs + 0.5) / inputs, 1.01, 2.01:
            scales = [1.0] * len(leading) + [scale]
            assert_same_as_cpu(partial(F.interpolate, scale_factor=scales, mode=mode), image)


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "bilinear"},
        {"mode": "bilinear", "align_corners": True},
        {"mode": "bicubic"},
        {"mode": "bicubic", "align_corners": True},
        {"mode": "bilinear", "antialias": True},
        {"mode": "bicubic", "antialias": True},
        pytest.param({"mode": "lanczos", "antialias": True}, marks=NEEDS_LANCZOS),
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_far_positions_round_as_the_cpus_do(options):
    # There, one rounding of a position moves a weight by 1e-3.
    for inputs, outputs in (9001, 20_011), (20_011, 9001):
        resize = partial(F.interpolate, size=[3, outputs], **options)
        # Unless channels are last, the CPU's bilinear kernel rounds once or twice, as its compiler chose.
        is_bilinear = options == {"mode": "bilinear"}
        image = torch.rand(1, 2, inputs, 8).movedim(-1, 1) if is_bilinear else torch.rand(1, 1, 2, inputs)
        assert_same_as_cpu(resize, image, gradients=True, atol=2e-5)


@pytest.mark.parametrize("antialias", [False, True])
def test_an_image_of_bytes_is_clamped_between_the_axes(antialias):
    image = torch.randint(2, [1, 3, 12, 12], dtype=torch.uint8) * 255
    # The CPU's weights are 16-bit integers, so each of its two roundings may go the other way.
    assert_same_as_cpu(
        partial(F.interpolate, size=[29, 17], mode="bicubic", antialias=antialias), image, atol=2
    )


@pytest.mark.parametrize("rank", [2, 3])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligned", [False, True])
def test_a_grid_breaks_ties_as_the_cpu_does(rank, padding, aligned):
    for size in range(2, 30):
        halves = torch.arange(-2 * size, 3 * size) + 0.5
        units = halves * 2 / (size - 1) - 1 if aligned else (halves * 2 + 1) / size - 1
        grid = F.pad(units[:, None], (0, rank - 1)).view(*[1] * rank, -1, rank)

        def sample(image, grid=grid):
            return F.grid_sample(image, grid.to(image.device), "nearest", padding, aligned)

        assert_same_as_cpu(sample, torch.arange(1.0, size + 1).view(*[1] * (rank + 1), size))


@pytest.mark.parametrize("padding", [(40, 25), (0, 90), (-3, 50), (30, 30, 45, 2)], ids=str)
def test_a_wide_replicated_edge_sums_its_gradient(padding):
    pad = partial(F.pad, pad=padding, mode="replicate")
    assert_matches_cpu(pad, torch.randn(2, 23, 37), devices=BOTH, gradients=True)


def device_bytes():
    torch.pumice.synchronize()
    return pumice.stats()["device_bytes"]


def peak_bytes(function, *inputs):
    """Of all that a forward and backward pass make, with whatever is left in caches."""
    placed = [each.to(DEVICE) for each in inputs]
    before = device_bytes()
    pumice.reset_stats()
    _kept = results_of(function, placed, differentiate=True)
    torch.pumice.synchronize()
    return pumice.stats()["peak_device_bytes"] - before


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (partial(F.pad, pad=(500, 500), mode="replicate"), [torch.ones(1, 1, 16_000)]),
        (partial(F.pad, pad=(5000, 5000), mode="reflect"), [torch.ones(1, 1, 16_000)]),
        (partial(F.interpolate, size=16_000, mode="linear"), [torch.ones(1, 1, 4000)]),
        (partial(F.interpolate, size=[1, 3], mode="bilinear", antialias=True), [torch.ones(1, 1, 1, 16_000)]),
        (
            lambda image, rois: roi_align(image, rois.float(), 7, sampling_ratio=1),
            [torch.ones(1, 1, 1, 16_000), torch.tensor([[0, 0, 0, 9, 1]] * 100)],
        ),
        (partial(F.interpolate, size=[1, 2000], mode="bilinear"), [torch.ones(1, 1, 2000, 1)]),
        (partial(F.interpolate, size=[2000, 1]), [torch.ones(1, 1, 1, 2000)]),
        (
            lambda image, rois: roi_align(image, rois.float(), 1),
            [torch.ones(1, 1, 1, 4000), torch.tensor([[0, 0, 0, 4000, 1]])],
        ),
        (
            lambda image, rois: roi_align(image, rois.float(), 2),
            [torch.ones(1, 1, 16, 16), torch.tensor([[0, 0, 0, 2000, 2000]])],
        ),
        (F.multilabel_margin_loss, [torch.ones(2, 4000), F.pad(torch.eye(2).long(), (0, 3998), value=-1)]),
    ],
    ids=[
        "replicate",
        "reflect",
        "linear",
        "antialias",
        "roi_align",
        "column to row",
        "row to column",
        "wide region",
        "region past the image",
        "multilabel_margin_loss",
    ],
)
def test_no_table_has_outputs_times_inputs(function, inputs):
    assert peak_bytes(function, *inputs) < 4 * MIB


def test_the_tables_of_many_lengths_are_not_all_kept():
    before = device_bytes()
    for length in range(50_000, 50_020):
        F.interpolate(torch.ones(1, 1, 100, device=DEVICE), size=length, mode="linear").cpu()
    assert device_bytes() - before <= 4 * MIB


def test_the_table_that_was_used_last_is_kept():
    image = torch.ones(1, 1, 100, device=DEVICE)
    for _ in range(2):
        before = device_bytes()
        pumice.reset_stats()
        F.interpolate(image, size=33_333, mode="linear").cpu()
    # The second call makes only its result, which is a quarter as large as the table.
    assert pumice.stats()["peak_device_bytes"] - before < 33_333 * 8


@pytest.mark.parametrize(
    ("rank", "mode", "padding", "aligned"),
    [
        (2, "bilinear", "zeros", False),
        (2, "bicubic", "reflection", True),
        (3, "bilinear", "reflection", False),
        (2, "nearest", "border", True),
    ],
)
def test_a_grid_sample_and_both_its_gradients(rank, mode, padding, aligned):
    sample = partial(F.grid_sample, mode=mode, padding_mode=padding, align_corners=aligned)
    image, grid = torch.randn(2, 3, *[4, 5, 3][:rank]), torch.randn(2, *[3, 4, 2][:rank], rank) * 1.5
    assert_matches_cpu(sample, image, grid, layout=rank, devices=BOTH, gradients=True, terms=200)


def test_a_grid_sample_has_second_derivatives():
    def penalty(image, grid):
        sampled = F.grid_sample(image, grid, align_corners=False)
        gradients = torch.autograd.grad(sampled.square().sum(), [image, grid], create_graph=True)
        return sum(each.square().mean() for each in gradients)

    inputs = torch.rand(1, 2, 4, 5), torch.rand(1, 3, 3, 2) * 2 - 1
    assert_matches_cpu(penalty, *inputs, devices=[DEVICE], gradients=True, terms=200)
