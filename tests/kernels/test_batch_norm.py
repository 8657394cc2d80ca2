import math
import random

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, DEVICES, DISTINCT_DEVICES, assert_matches_cpu, kernels_of, on_each, random_shape


def check(x, training, **options):
    channels = x.size(1)
    running = torch.rand(2, channels) + 0.5

    def normalise(x, weight, bias):
        mean, variance = running.to(x, copy=True).unbind()
        return F.batch_norm(x, mean, variance, weight, bias, training, momentum=0.3), mean, variance

    terms = 4 * x.numel() // channels
    assert_matches_cpu(
        normalise, x, torch.randn(channels), torch.randn(channels), gradients=True, terms=terms, **options
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_shapes_and_layouts(seed):
    rng = random.Random(seed)
    shape = [rng.choice([9, 16]), *random_shape(rng, rng.randint(1, 4), sizes=(1, 3, 4, 8))]
    check(2 + torch.randn(shape), training=seed < 4, layout=seed)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_few_channels_of_many_pixels(memory_format):
    check(torch.randn(8, 4, 64, 64).contiguous(memory_format=memory_format), training=True)


def test_so_many_slices_that_their_states_are_merged_once():
    x = torch.randn(5, 64, 64, 63).contiguous(memory_format=torch.channels_last)
    card = DEVICES["rx7900"]
    placed = x.to(card)
    assert kernels_of(lambda: F.batch_norm(placed, None, None, training=True), card) == ["reduce"] * 3
    check(x, training=True, devices=[card])


def test_without_parameters_or_running_statistics():
    x = torch.randn(6, 5, 7)
    assert_matches_cpu(
        lambda x: F.batch_norm(x, None, None, training=True),
        x,
        devices=BOTH,
        gradients=True,
        terms=math.prod(x.shape),
    )


@on_each(DISTINCT_DEVICES)
def test_a_narrow_input_with_float32_parameters(device):
    x, layer = torch.randn(8, 3, 5, 5).bfloat16(), torch.nn.BatchNorm2d(3)
    expected = layer(x)
    torch.testing.assert_close(layer.to(device)(x.to(device)).cpu(), expected)


def test_updating_the_statistics_alone():
    def update(x):
        running = x.new_ones(2, 3)
        return *torch.batch_norm_update_stats(x, *running, 0.1), running

    assert_matches_cpu(update, torch.randn(4, 3, 5), devices=BOTH)
