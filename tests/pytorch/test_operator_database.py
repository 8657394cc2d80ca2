"""A slice of the conformance run: a sample or two of every entry that is listed as running on the device."""

import random

import pytest
import torch

from harness import CPU_DEVICE, VULKAN
from operator_database import check, native_entries
from ratchet import NATIVE_OPERATORS

NAMES = {dtype: native_entries(dtype) for dtype in NATIVE_OPERATORS}


@pytest.mark.parametrize(("dtype", "name"), [(dtype, name) for dtype in NAMES for name in NAMES[dtype]])
def test_a_native_operator_matches_the_cpu(dtype, name):
    check(name, getattr(torch, dtype), most_samples=2 if dtype == "float32" else 1, device=CPU_DEVICE)


@pytest.mark.parametrize("name", random.Random(0).sample(NAMES["float32"], 8))
def test_a_native_operator_matches_the_cpu_on_vulkan(name):
    check(name, torch.float32, most_samples=2, device=VULKAN)
