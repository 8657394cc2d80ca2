"""Attention for a few queries, with no gradient."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from harness import BOTH, DEVICES, assert_matches_cpu, kernels_of, on_both

attend = partial(F.scaled_dot_product_attention, enable_gqa=True)


def inputs(queries, keys, depth=16, features=16, heads=6, key_heads=2):
    shapes = (heads, queries, depth), (key_heads, keys, depth), (key_heads, keys, features)
    return [torch.randn(2, *shape) for shape in shapes]


def check(function, *tensors, gpu=DEVICES["gtx1060"], **options):
    assert_matches_cpu(function, *tensors, terms=tensors[1].size(2), devices=[*BOTH, gpu], **options)


@pytest.mark.parametrize("keys", [1, 256, 257, 700])
def test_any_number_of_slices(keys):
    check(attend, *inputs(1, keys))


@pytest.mark.parametrize(("depth", "features", "heads"), [(19, 131, 10), (256, 256, 4), (1, 2, 2)])
def test_odd_sizes_and_layouts(depth, features, heads):
    check(
        partial(attend, scale=0.1), *inputs(5, 300, depth, features, heads), layout=1, gpu=DEVICES["uhd620"]
    )


def test_causal():
    check(partial(attend, is_causal=True), *inputs(8, 6))


def test_masks_that_hide_a_whole_slice_or_a_whole_row():
    visible = torch.rand(2, 1, 2, 600) > 0.5
    visible[0, 0, 0] = False
    visible[1, 0, 1, :512] = False
    check(attend, *inputs(2, 600), visible)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_floats_are_summed_in_float32(dtype):
    check(attend, *(tensor.to(dtype) for tensor in inputs(1, 200)), gpu=DEVICES["wsl2"])


def test_nan_stays_in_its_head():
    query, key, value = inputs(1, 300)
    key[0, 0, 280, 0] = torch.nan
    check(attend, query, key, value)


@on_both
def test_one_slice_is_one_dispatch(device):
    tensors = [tensor.to(device) for tensor in inputs(1, 256)]
    assert kernels_of(partial(attend, *tensors), device) == ["split_attention"]


@pytest.mark.parametrize(("key_heads", "dispatches"), [(2, 2), (6, 1)])
def test_slices_are_merged_apart_only_if_the_heads_would_leave_the_card_idle(key_heads, dispatches):
    card, tensors = DEVICES["gtx1060"], inputs(1, 700, key_heads=key_heads)
    assert_matches_cpu(attend, *tensors, terms=700, devices=[card])
    placed = [tensor.to(card) for tensor in tensors]
    assert kernels_of(partial(attend, *placed), card) == ["split_attention"] * dispatches
