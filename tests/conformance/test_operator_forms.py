"""OpInfo's entries run on their tensors' device however they are called, and whichever device is current."""

import pytest
import torch
from torch.utils._pytree import tree_map_only

import pumice
from coverage_table import USUAL_SAMPLES
from harness import CPU_DEVICE, DEVICE, VULKAN
from operator_database import ENTRIES, check, compare, entries_for, native_entries, results_of, samples_of

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]


def other_forms(entry, sample):
    """Its method, Python operator, in-place and `out=` forms, and its aliases."""

    def into_out(first, *args, **kwargs):
        # With an input that has gaps, the CPU's batch norm writes a wrong result to `out=`.
        first = first.contiguous() if "batch_norm" in entry.name else first
        out = tree_map_only(torch.Tensor, lambda x: x.new_empty(0), entry(first, *args, **kwargs))
        entry(first, *args, **kwargs, out=out)
        return out

    forms = [entry.operator_variant, entry.supports_out and into_out, *(alias.op for alias in entry.aliases)]
    forms += [each.method_variant for each in (entry, *entry.aliases)]
    if not sample.broadcasts_input:
        forms += [entry.inplace_operator_variant, *(each.inplace_variant for each in (entry, *entry.aliases))]
    return [form for form in forms if form and cpu_takes(entry, sample, form)]


def cpu_takes(entry, sample, form):
    """Not every sample suits every form: a quotient of integers cannot be written in place."""
    try:
        results_of(entry, sample, "cpu", form)
    except (RuntimeError, TypeError, ValueError, IndexError):
        return False
    return True


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (dtype, name)
        for dtype in ("float32", "int64", "bool", "complex64")
        for name in native_entries(dtype)
        if ENTRIES[name].supports_out or ENTRIES[name].method_variant or ENTRIES[name].inplace_variant
    ],
)
def test_an_operators_other_forms_stay_on_the_device(dtype, name):
    entry, dtype = ENTRIES[name], getattr(torch, dtype)
    for sample in samples_of(entry, dtype, USUAL_SAMPLES):
        for form in other_forms(entry, sample):
            compare(entry, sample, dtype, DEVICE, form)
    assert pumice.stats()["fallbacks"] == 0


@pytest.mark.parametrize("name", entries_for(torch.float32))
def test_an_operator_runs_on_a_device_that_is_not_current(name):
    """With `--first vulkan`, the first device is current and the last does the work."""
    with torch.pumice.device(VULKAN):
        torch.pumice.reset_peak_memory_stats()
        before = torch.pumice.memory_allocated()
        check(name, torch.float32, USUAL_SAMPLES, CPU_DEVICE)
        assert torch.pumice.max_memory_allocated() == before
