import pytest
import torch
import torch.nn.functional as F
from scipy import stats

from harness import EVERY_DEVICE, NATIVE

COUNT = 100_000


def test_philox_gives_its_published_answer():
    # Random123's test vector for Philox4x32-10 with a zero key and counter. A float keeps 24 bits.
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    for device in EVERY_DEVICE:
        drawn = torch.rand(4, device=device, generator=torch.Generator(device).manual_seed(0))
        assert drawn.tolist() == [word % 2**24 / 2**24 for word in words]


def test_numbers_depend_on_position_alone():
    def draw(tensor):
        return tensor.normal_(generator=torch.Generator(tensor.device).manual_seed(7)).cpu().flatten()

    expected = draw(torch.empty(6, 8, device=NATIVE))
    assert torch.equal(draw(torch.empty(8, 6, device=NATIVE).T), expected)
    for device in EVERY_DEVICE:
        assert torch.equal(draw(torch.empty(48, device=device)[1:]), expected[:47])


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda x: x.uniform_(-2, 3), stats.uniform(-2, 5)),
        (lambda x: x.double().uniform_(), stats.uniform()),
        (lambda x: x.normal_(1, 2), stats.norm(1, 2)),
    ],
    ids=["uniform", "uniform64", "normal"],
)
def test_continuous_distributions(draw, distribution):
    first, second = (draw(torch.empty(COUNT, device=NATIVE)).cpu() for _ in range(2))
    assert stats.kstest(first, distribution.cdf).pvalue > 0.001
    assert stats.pearsonr(first, second).pvalue > 0.001


def test_integers_are_even_and_in_range():
    drawn = torch.randint(-3, 4, (COUNT,), device=NATIVE).cpu()
    counts = (drawn + 3).bincount()
    assert len(counts) == 7
    assert stats.chisquare(counts).pvalue > 0.001
    wide = torch.randint(-(2**62), 2**62 + 2**61, (1000,), device=NATIVE).cpu()
    assert -(2**62) <= wide.min() < -(2**61)
    assert 2**62 < wide.max() < 2**62 + 2**61


def test_narrow_floats_stay_below_the_open_end():
    assert torch.rand(COUNT, dtype=torch.bfloat16, device=NATIVE).max() < 1


def test_bernoulli():
    chances = torch.tensor([0, 0.3, 1], device=NATIVE).expand(COUNT, 3)
    never, sometimes, always = chances.bernoulli().sum(0).int().tolist()
    assert (never, always) == (0, COUNT)
    assert stats.binomtest(sometimes, COUNT, 0.3).pvalue > 0.001


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_scales_what_it_keeps_and_masks_the_gradient(inplace):
    x = torch.ones(COUNT, device=NATIVE, requires_grad=True)
    y = F.dropout(x * 1, 0.2, inplace=inplace)
    y.sum().backward()
    assert y.cpu().unique().tolist() == [0, 1.25]
    assert torch.equal(x.grad, y)
    assert stats.binomtest(int(y.count_nonzero()), COUNT, 0.8).pvalue > 0.001
