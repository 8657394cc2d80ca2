"""A seeded slice of the conformance run."""

import random

import pytest
import torch

from coverage_table import listed
from harness import VULKAN
from operator_database import check, entries_for

NATIVE_ENTRIES = sorted(set(entries_for(torch.float32)) - listed("fallback") - listed("failing"))


CHOSEN = random.Random(0).sample(NATIVE_ENTRIES, 30)


@pytest.mark.parametrize("name", CHOSEN)
def test_a_native_operator_matches_the_cpu(name):
    check(name, torch.float32, most_samples=2)


@pytest.mark.parametrize("name", CHOSEN[:8])
def test_a_native_operator_matches_the_cpu_on_vulkan(name):
    check(name, torch.float32, most_samples=2, device=VULKAN)
