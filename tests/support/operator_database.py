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
from ratchet import NATIVE_OPERATORS
from tolerances import FloatSteps, assert_only_rounded, tolerance_for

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
# Their vectors have any sign or phase, so they are compared by what defines them: `invariants_of`.
ANY_PHASE = {"linalg.eigh", "linalg.svd", "svd"}
# PyTorch's backward formula inverts each reflector. On these samples that leaves even the CPU's gradients
# with three or four digits, so they are compared in complex128.
NEED_A_WIDER_GRADIENT = {("linalg.householder_product", torch.complex64)}
# The CPU's own float32 gradient is further from the true one than the tolerance, so its float64 one is taken.
NEED_A_WIDER_REFERENCE = {"nn.functional.ctc_loss"}
NEED_THEIR_LAYOUT = "as_strided", "view", "resize", "native_group_norm"
CPU_REFUSES_TRANSPOSED = {"nn.functional.max_pool3d", "nn.functional.nll_loss"}
NARROW = torch.float16, torch.bfloat16
# Whether their results are channels-last depends on which kernel the CPU picks, so only values are compared.
ANY_LAYOUT = re.compile(r".*\.(conv.*3d|max_pool1d|scaled_dot_product_attention)")
# These have steps in 16 bits that the dispatcher does not show, or that only the device takes.
HIDDEN_STEPS = re.compile(
    r"mvlgamma|native_group_norm|linalg\.vector_norm|.*\.(embedding_bag|soft_margin_loss|linear_cross_entropy)"
)
# As in every fused attention, the gradients are differences from a sum over the rounded output.
ATTENTION_ROUNDINGS = 8


def entries_for(dtype):
    return [name for name, entry in ENTRIES.items() if dtype in entry.supported_dtypes("cpu")]


def native_entries(dtype):
    """Those that are listed for the dtype of this name, and that this version of torch has."""
    return sorted(NATIVE_OPERATORS[dtype].names.intersection(entries_for(getattr(torch, dtype))))


def moved(value, device, widen=False):
    """Keeps a tensor's strides, and the storage around it, which some operators reach into."""
    if isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu"):
        return device
    if isinstance(value, torch.dtype):
        return torch.float32 if widen and value in NARROW else value
    if not isinstance(value, torch.Tensor):
        return value
    dtype = moved(value.dtype, device, widen)
    if value.layout != torch.strided or value.is_conj() or value.is_neg():
        return value.detach().to(device, dtype, copy=True).requires_grad_(value.requires_grad)
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, dtype, copy=True)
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
    seeds = [seed * (1 + 2j) if seed.is_complex() else seed for seed in seeds]
    return torch.autograd.grad(outputs, inputs, seeds, materialize_grads=True)


def results_of(entry, sample, device, form=None, widen=False):
    """The outputs, and the gradients. `form` is another way to call the entry."""
    first, args, kwargs = inputs = tree_map(
        lambda value: moved(value, device, widen), (sample.input, sample.args, sample.kwargs)
    )
    if entry.name == "tensor_split":  # It takes its places from the CPU.
        args = sample.args
    result = (form or entry)(first, *args, **kwargs)
    gradients = gradients_of(sample.output_process_fn_grad(result), inputs)
    return tree_leaves(result)[:1] if entry.name in ANY_OF_EQUALS else tree_leaves(result), gradients


def is_random(entry, sample):
    if entry.name.endswith("multi_head_attention_forward"):
        return sample.args[9] > 0
    if "fractional" in entry.name:
        return sample.kwargs.get("_random_samples") is None
    return UNPREDICTABLE.fullmatch(entry.name) or sample.kwargs.get("dropout_p", 0) > 0


def dimension_order(tensor):
    """From the outermost in memory. Those of size 1 have no place."""
    return sorted(
        (dim for dim in range(tensor.dim()) if tensor.size(dim) > 1), key=lambda dim: -tensor.stride(dim)
    )


def assert_placed_alike(entry, sample, got, want, device, title):
    inputs = tree_leaves((sample.input, sample.args, sample.kwargs))
    names_the_device = "device" in sample.kwargs or any(isinstance(each, torch.Tensor) for each in inputs)
    assert got.device == device or not names_the_device, title
    if want.layout == torch.strided and want.numel() and not ANY_LAYOUT.fullmatch(entry.name):
        is_alike = dimension_order(got) == dimension_order(want)
        assert is_alike, f"{title}: expected strides of {want.stride()}, but got {got.stride()}"


def assert_agrees(entry, sample, got, want, precise, roundings, title):
    got, want = got.detach().cpu(), want.detach()
    if is_random(entry, sample):
        assert (got.shape, got.dtype) == (want.shape, want.dtype), title
    elif want.dtype in NARROW:
        assert got.layout == want.layout, title
        assert_only_rounded(*(each.to_dense() for each in (got, want, precise.detach())), roundings, title)
    else:
        torch.testing.assert_close(
            got, want, equal_nan=True, msg=lambda text: f"{title}: {text}", **tolerance_for(want)
        )


def invariants_of(entry, results):
    """The values, the vectors' products with each other, and the matrix that they all make."""
    parts = [each.detach().cpu() for each in results]
    left, values, right = (parts[1], *parts) if entry.name == "linalg.eigh" else parts
    right = right.mH if entry.name == "linalg.svd" else right
    count = values.size(-1)
    matrix = left[..., :count] * values.unsqueeze(-2) @ right[..., :count].mH
    return values, left.mH @ left, right.mH @ right, matrix


def compare(entry, sample, dtype, device, form=None):
    results, gradients = results_of(entry, sample, device, form)
    cpu_results, cpu_gradients = precise = results_of(entry, sample, "cpu", form)
    if entry.name in NEED_A_WIDER_REFERENCE:
        exact = results_of(entry, laid_out(sample, in_float64), "cpu", form)[1]
        cpu_gradients = [each.to(dtype) for each in exact]
    steps = FloatSteps()
    if dtype in NARROW:
        precise = results_of(entry, sample, "cpu", steps.counting(form or entry), widen=True)
    roundings = 2 if HIDDEN_STEPS.fullmatch(entry.name) else min(steps.before_the_last, 2)

    for number, (got, want, wide) in enumerate(zip(results, cpu_results, precise[0], strict=True)):
        title = f"result {number} of {sample.summary()}"
        if not isinstance(want, torch.Tensor):
            assert got == want or got == pytest.approx(want, nan_ok=True), title
            continue
        assert_placed_alike(entry, sample, got, want, device, title)
        # A norm keeps its statistics in float32, as on CUDA.
        if number in (1, 2) and "_norm" in entry.name and want.dtype in NARROW:
            got = got.to(want.dtype)
        if entry.name not in ANY_PHASE:
            assert_agrees(entry, sample, got, want, wide, roundings, title)
    if entry.name in ANY_PHASE:
        for got, want in zip(invariants_of(entry, results), invariants_of(entry, cpu_results), strict=True):
            assert_agrees(entry, sample, got, want, want, roundings, f"an invariant of {sample.summary()}")

    # A backward formula has a step of its own, or reads a rounded result.
    roundings = ATTENTION_ROUNDINGS if entry.name.endswith("dot_product_attention") else roundings + 1
    for number, each in enumerate(zip(gradients, cpu_gradients, precise[1], strict=True)):
        assert_agrees(entry, sample, *each, roundings, f"gradient {number} of {sample.summary()}")


def in_float64(tensor):
    return (
        tensor.detach().double().requires_grad_(tensor.requires_grad)
        if tensor.is_floating_point()
        else tensor
    )


def with_channels_last(tensor):
    """Of any rank: its second dimension is innermost, or in a matrix its first."""
    dim = min(tensor.dim() - 2, 1)
    if dim < 0:
        return tensor
    return tensor.detach().movedim(dim, -1).contiguous().movedim(-1, dim).requires_grad_(tensor.requires_grad)


def laid_out(sample, lay_out):
    changed = sample.transform(
        lambda x: lay_out(x) if isinstance(x, torch.Tensor) and x.layout == torch.strided else x
    )
    changed.broadcasts_input = sample.broadcasts_input
    return changed


def samples_of(entry, dtype, most, differentiable=False):
    """A seeded choice. Every second one has gaps between its elements, and every fourth is transposed."""
    samples = list(entry.sample_inputs("cpu", dtype, requires_grad=differentiable, set_seed=False))
    for number, sample in enumerate(random.Random(0).sample(samples, min(most, len(samples)))):
        if entry.name.startswith(NEED_THEIR_LAYOUT):
            yield sample
        elif number % 4 == 2 and entry.name not in CPU_REFUSES_TRANSPOSED:
            yield laid_out(sample, with_channels_last)
        else:
            yield laid_out(sample, noncontiguous_like) if number % 2 else sample


def check(name, dtype, most_samples, device=DEVICE):
    entry = ENTRIES[name]
    differentiable = (
        entry.supports_autograd
        and (dtype.is_floating_point or dtype.is_complex)
        and dtype in entry.supported_backward_dtypes("cpu")
    )
    differentiable &= not (entry.name in ANY_OF_EQUALS and dtype in NARROW)
    with warnings.catch_warnings(action="ignore"):
        for sample in samples_of(entry, dtype, most_samples, differentiable):
            if (name, dtype) not in NEED_A_WIDER_GRADIENT:
                compare(entry, sample, dtype, device)
                continue
            with torch.no_grad():
                compare(entry, sample, dtype, device)
            compare(
                entry,
                laid_out(sample, lambda x: x.detach().cdouble().requires_grad_()),
                torch.cdouble,
                device,
            )
