from functools import partial
from itertools import product

import pytest
import torch
import torch.nn.functional as F

import pumice
from harness import BOTH, DEVICE, DEVICES, assert_matches_cpu, kernels_of, on_both, on_each, results_of

attend = F.scaled_dot_product_attention


def inputs(queries, keys, depth=8, features=8, heads=2, key_heads=2):
    shapes = (heads, queries, depth), (key_heads, keys, depth), (key_heads, keys, features)
    return [torch.randn(2, *shape) for shape in shapes]


def traced_by(backend):
    torch.compiler.reset()
    return torch.compile(attend, backend=backend) if backend else attend


def check(function, *tensors, gpu=DEVICES["gtx1060"], **options):
    """The CPU, the software driver and GPUs each have their own kernel."""
    terms = 2 * max(max(tensor.shape) for tensor in tensors)
    assert_matches_cpu(function, *tensors, gradients=True, terms=terms, devices=[*BOTH, gpu], **options)


@pytest.mark.parametrize(("queries", "keys"), [(130, 130), (70, 135), (135, 70)])
def test_causal_with_grouped_queries(queries, keys):
    check(partial(attend, is_causal=True, enable_gqa=True), *inputs(queries, keys, heads=4))


def test_odd_sizes_and_layouts_with_wide_values():
    check(partial(attend, scale=0.3), *inputs(3, 67, depth=19, features=131), layout=1, gpu=DEVICES["uhd620"])


def test_masks_even_one_that_hides_a_whole_row():
    visible = torch.rand(2, 1, 70, 80) > 0.5
    visible[0, 0, 3] = False
    visible[1, 0, 5, :64] = False
    check(attend, *inputs(70, 80), visible)
    bias = torch.randn(80)
    check(lambda q, k, v: attend(q, k, v, bias.to(q).expand(70, 80)), *inputs(70, 80))


@pytest.mark.parametrize("low", [-1e9, torch.finfo(torch.float32).min])
@pytest.mark.parametrize("backend", [None, "aot_eager"])
@on_each([*BOTH, DEVICES["gtx1060"]])
def test_a_finite_mask_over_a_whole_row_shares_its_gradient_among_the_keys(low, backend, device):
    mask = torch.zeros(3, 4)
    mask[1] = low
    tensors = inputs(3, 4)
    # PyTorch's fused kernel for the CPU loses the sum too, and in float64 -1e9 would not hide the scores.
    expected = results_of(
        lambda q, k, v: (q @ k.mT / 8**0.5 + mask).softmax(-1) @ v, [x.clone() for x in tensors], True
    )
    masked = partial(traced_by(backend), attn_mask=mask.to(device))
    actual = results_of(masked, [x.to(device) for x in tensors], True)
    torch.testing.assert_close(actual, expected, check_device=False)


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@on_each([*BOTH, DEVICES["gtx1060"]])
def test_equal_scores_share_the_gradient_however_large_they_are(backend, device):
    query, key = torch.full([2, 1, 1, 4, 4], 2.0**14, device=device)
    value = torch.zeros_like(key, requires_grad=True)
    traced_by(backend)(query, key, value).sum().backward()
    torch.testing.assert_close(value.grad.cpu(), torch.ones(1, 1, 4, 4))


@pytest.mark.parametrize(
    ("dtype", "device"),
    [(torch.float16, "wsl2"), *product([torch.float16, torch.bfloat16], ["cpu", "vulkan"])],
)
def test_16_bit_floats_are_summed_in_float32(dtype, device):
    narrow = [tensor.to(dtype) for tensor in inputs(70, 200)]
    assert_matches_cpu(attend, *narrow, devices=[DEVICES[device]])


def test_an_infinite_value_in_the_last_key_stays_infinite():
    query, key, value = inputs(5, 7)
    value[..., -1, 0] = torch.inf
    assert_matches_cpu(attend, query, key, value, devices=[*BOTH, DEVICES["gtx1060"]])


def test_dropout_drops_the_same_weights_in_both_passes():
    def seeded(*tensors):
        torch.manual_seed(1)
        return attend(*tensors, dropout_p=0.25)

    query, key, value = inputs(66, 68)
    # With the identity as the values, the output is the weights themselves.
    weights = seeded(query.to(DEVICE), key.to(DEVICE), torch.eye(68).expand(2, 2, 68, 68).to(DEVICE)).cpu()
    kept = weights != 0
    assert kept.float().mean() == pytest.approx(0.75, abs=0.02)

    def dropped(query, key, value):
        if query.device.type == "pumice":
            return seeded(query, key, value)
        return ((query @ key.mT / 8**0.5).softmax(-1) * kept / 0.75) @ value

    check(dropped, query, key, value)


@on_both
def test_memory_grows_with_the_length_and_not_its_square(device):
    def peak(length):
        torch.pumice.synchronize(device)
        pumice.reset_stats()
        before = pumice.stats()["device_bytes"]
        tensors = [torch.randn(1, 1, length, 16, device=device, requires_grad=True) for _ in range(3)]
        attend(*tensors, is_causal=True).sum().backward()
        torch.pumice.synchronize(device)
        return pumice.stats()["peak_device_bytes"] - before

    assert peak(1280) <= 10 * peak(128)


@on_both
def test_split_heads_are_never_copied(device):
    projections = torch.randn(2, 10, 3, 2, 8).to(device)
    heads = projections.permute(2, 0, 3, 1, 4)
    assert kernels_of(lambda: attend(*heads).transpose(1, 2).reshape(2, 10, 16), device) == ["attention"]


def test_what_the_kernel_cannot_take_is_composed():
    check(attend, *inputs(5, 6), torch.randn(5, 6))
    check(torch.vmap(attend), *(tensor.unsqueeze(1) for tensor in inputs(5, 6)))


@on_both
def test_fewer_dimensions_are_fused_too(device):
    unbatched = [tensor[0] for tensor in inputs(70, 80)]
    assert_matches_cpu(attend, *unbatched, devices=[device], terms=80)
    assert kernels_of(partial(attend, *(tensor.to(device) for tensor in unbatched)), device) == ["attention"]
