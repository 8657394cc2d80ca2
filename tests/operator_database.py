"""Runs the entries of PyTorch's own OpInfo database on the device, and compares them with the CPU."""

import random
import re
import warnings

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_utils import noncontiguous_like
from torch.utils._pytree import tree_leaves, tree_map

from harness import DEVICE

# The jiterator is CUDA's own compiler, and runs nowhere else.
ENTRIES = {entry.full_name: entry for entry in op_db if not entry.name.startswith("jiterator")}

# Their values are random or unset, so only shapes and dtypes are compared. tests/kernels has the statistics.
UNPREDICTABLE = re.compile(
    r".*(empty|dropout(?!_backward)|rrelu|_lowrank).*|rand.*|resize_.*"
    r"|bernoulli|cauchy|exponential|geometric|log_normal|multinomial|normal|uniform"
)
# Which of several equal values they point at is unspecified, so the indices are not compared. Nor are the
# gradients in 16 bits, where equal values are common. tests/kernels/test_ordering.py checks the stable order.
ANY_OF_EQUALS = {"topk", "kthvalue", "median", "nanmedian", "mode", "sort", "msort"}
NEED_THEIR_LAYOUT = "as_strided", "view", "resize", "native_group_norm"
NARROW = torch.float16, torch.bfloat16


def entries_for(dtype):
    return [name for name, entry in ENTRIES.items() if dtype in entry.supported_dtypes("cpu")]


def moved(value, device):
    """Keeps a tensor's strides, and the storage around it, which some operators reach into."""
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return device
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or value.is_conj() or value.is_neg():
        return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, copy=True)
    geometry = value.shape, value.stride(), value.storage_offset()
    return whole.as_strided(*geometry).requires_grad_(value.requires_grad)


def gradients_of(outputs, inputs):
    """Both may be nested, and hold other things than tensors."""
    outputs, inputs = (
        [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor) and x.requires_grad]
        for tree in (outputs, inputs)
    )
    if not outputs or not inputs:
        return []
    seeds = [(torch.arange(x.numel()).view(x.shape) % 5 - 1).to(x.dtype).to(x.device) for x in outputs]
    return torch.autograd.grad(outputs, inputs, seeds, materialize_grads=True)


def results_of(entry, sample, device):
    """The outputs, and then the gradients, on the host."""
    first, args, kwargs = inputs = tree_map(
        lambda value: moved(value, device), (sample.input, sample.args, sample.kwargs)
    )
    if entry.name == "tensor_split":  # It takes its places from the CPU.
        args = sample.args
    result = entry(first, *args, **kwargs)
    gradients = gradients_of(sample.output_process_fn_grad(result), inputs)
    results = tree_leaves(result)[:1] if entry.name in ANY_OF_EQUALS else tree_leaves(result)
    return [
        each.detach().cpu() if isinstance(each, torch.Tensor) else each for each in [*results, *gradients]
    ]


def is_random(entry, sample):
    if entry.name.endswith("multi_head_attention_forward"):
        return sample.args[9] > 0
    if "fractional" in entry.name:
        return sample.kwargs.get("_random_samples") is None
    return UNPREDICTABLE.fullmatch(entry.name) or sample.kwargs.get("dropout_p", 0) > 0


def tolerance_for(expected):
    """Errors follow the size of a sum's terms. PyTorch's test_compare_cpu allows float32 1e-3."""
    if not (expected.is_floating_point() or expected.is_complex()) or expected.layout != torch.strided:
        return {}
    largest = expected.abs().double().nan_to_num(0, 0, 0).max().item() if expected.numel() else 0
    if expected.dtype in NARROW:
        # The CPU rounds after each step of a composed operator, and at other steps than the device.
        roundings = 4 * torch.finfo(expected.dtype).eps
        return {"rtol": roundings, "atol": roundings * max(largest, 1)}
    return {"rtol": 1e-4, "atol": min(1e-5 * max(largest, 10), 1e-3)}


def assert_agree(entry, sample, actual, expected):
    for number, (got, want) in enumerate(zip(actual, expected, strict=True)):
        title = f"result {number} of {sample.summary()}"
        if not isinstance(want, torch.Tensor):
            assert got == want or got == pytest.approx(want, nan_ok=True), title
        elif is_random(entry, sample):
            assert (got.shape, got.dtype) == (want.shape, want.dtype), title
        else:
            # A norm keeps its statistics in float32, as on CUDA.
            if number in (1, 2) and "_norm" in entry.name and want.dtype in NARROW:
                got = got.to(want.dtype)
            torch.testing.assert_close(
                got,
                want,
                equal_nan=True,
                msg=lambda text, title=title: f"{title}: {text}",
                **tolerance_for(want),
            )


def compare(entry, sample, dtype, device):
    actual, expected = results_of(entry, sample, device), results_of(entry, sample, "cpu")
    if dtype in NARROW and re.search("grid_sample|native_layer_norm", entry.name):
        # The CPU keeps their positions and means in 16 bits, so its float32 is the reference.
        wide = sample.transform(
            lambda x: x.detach().float().requires_grad_() if isinstance(x, torch.Tensor) else x
        )
        expected = [result.to(dtype) for result in results_of(entry, wide, "cpu")]
    assert_agree(entry, sample, actual, expected)


def check(name, dtype, most_samples, device=DEVICE):
    """Takes a seeded choice of the entry's samples. Every second one has gaps between its elements."""
    entry = ENTRIES[name]
    differentiable = (
        entry.supports_autograd
        and dtype.is_floating_point
        and dtype in entry.supported_backward_dtypes("cpu")
    )
    differentiable &= not (entry.name in ANY_OF_EQUALS and dtype in NARROW)
    with warnings.catch_warnings(action="ignore"):
        samples = list(entry.sample_inputs("cpu", dtype, requires_grad=differentiable, set_seed=False))
        for number, sample in enumerate(random.Random(0).sample(samples, min(most_samples, len(samples)))):
            if number % 2 and not name.startswith(NEED_THEIR_LAYOUT):
                sample = sample.transform(
                    lambda x: (
                        noncontiguous_like(x)
                        if isinstance(x, torch.Tensor) and x.layout == torch.strided
                        else x
                    )
                )
            compare(entry, sample, dtype, device)
