"""Composed operators that PyTorch's database lacks, or cannot judge by their values."""

from functools import partial

import pytest
import scipy.stats
import torch
import torch.nn.functional as F
from torchvision.ops import nms, roi_align

from harness import NATIVE, assert_matches_cpu
from pumice.torch.composed import detection

check = partial(assert_matches_cpu, devices=[NATIVE])


@pytest.mark.parametrize(
    "resample",
    [
        partial(F.interpolate, scale_factor=2.0),
        partial(F.interpolate, size=[13, 5], mode="bilinear", align_corners=True),
        partial(F.interpolate, size=[4, 3], mode="bicubic", antialias=True),
        partial(F.pad, pad=[3, -1, 0, 2], mode="reflect"),
    ],
)
def test_resampling_keeps_channels_last(resample):
    image = torch.randn(2, 3, 8, 9).contiguous(memory_format=torch.channels_last)
    with torch.inference_mode():
        assert resample(image.to(NATIVE)).is_contiguous(memory_format=torch.channels_last)
    check(resample, image, gradients=True)


def random_boxes(count):
    corners = torch.rand(count, 2) * 24 - 3
    return torch.cat([corners, corners + torch.rand(count, 2) * 12], 1)


def test_nms_across_blocks(monkeypatch):
    monkeypatch.setattr(detection, "BOXES_AT_ONCE", 64)
    check(partial(nms, iou_threshold=0.2), random_boxes(100), torch.rand(100))


@pytest.mark.parametrize(("sampling_ratio", "aligned"), [(-1, False), (2, True)])
def test_roi_align(sampling_ratio, aligned):
    rois = torch.cat([torch.randint(2, [6, 1]), random_boxes(6)], 1)

    def pool(image):
        return roi_align(image, rois.to(image), [3, 2], 0.5, sampling_ratio, aligned)

    check(pool, torch.randn(2, 3, 10, 12), gradients=True)


@pytest.mark.parametrize(
    ("draw", "reference"),
    [
        (lambda x: x.exponential_(2), scipy.stats.expon(scale=0.5)),
        (lambda x: x.cauchy_(1, 2), scipy.stats.cauchy(1, 2)),
        (lambda x: torch.distributions.Gamma(x * 0.4, 1).sample(), scipy.stats.gamma(0.4)),
        (lambda x: torch.distributions.Beta(x * 2, x * 5).sample(), scipy.stats.beta(2, 5)),
    ],
)
def test_continuous_distributions(draw, reference):
    assert scipy.stats.kstest(draw(torch.ones(20_000, device=NATIVE)).cpu(), reference.cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("draw", "reference"),
    [
        (lambda x: torch.poisson(x * 2.5), scipy.stats.poisson(2.5)),
        (lambda x: torch.poisson(x * 300), scipy.stats.poisson(300)),
        (lambda x: torch.binomial(x * 41, x * 0.3), scipy.stats.binom(41, 0.3)),
    ],
)
def test_discrete_distributions(draw, reference):
    counts = draw(torch.ones(20_000, device=NATIVE)).cpu()
    # Spread evenly over each count's share of the cumulative distribution, they are uniform.
    spread = reference.cdf(counts) - reference.pmf(counts) * torch.rand(20_000).numpy()
    assert scipy.stats.kstest(spread, "uniform").pvalue > 0.001


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_follows_its_weights(replacement):
    weights = torch.tensor([1.0, 0, 3, 4, 0])
    drawn = torch.multinomial(weights.to(NATIVE).expand(8000, 5), 2, replacement).cpu()
    assert set(drawn.unique().tolist()) == {0, 2, 3}
    assert (drawn[:, 0] == drawn[:, 1]).any() == replacement
    assert scipy.stats.chisquare(drawn[:, 0].bincount()[[0, 2, 3]], [1000, 3000, 4000]).pvalue > 0.001


def test_randperm_is_a_seeded_permutation():
    first, second = (
        torch.randperm(300, generator=torch.Generator(NATIVE).manual_seed(1), device=NATIVE) for _ in range(2)
    )
    assert torch.equal(first, second)
    assert sorted(first.tolist()) == list(range(300)) != first.tolist()


def test_a_transformer_layer_in_inference_with_padding():
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder = torch.nn.TransformerEncoder(layer, 1).eval()
    padding = torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
    with torch.no_grad():
        check(lambda x, mask: encoder.to(x)(x, src_key_padding_mask=mask), torch.randn(2, 5, 8), padding)
