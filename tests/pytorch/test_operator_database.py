"""A seeded slice of the conformance run."""

import random

import pytest
import torch

from coverage_table import listed
from operator_database import check, entries_for

NATIVE_ENTRIES = sorted(set(entries_for(torch.float32)) - listed("fallback") - listed("failing"))


@pytest.mark.parametrize("name", random.Random(0).sample(NATIVE_ENTRIES, 30))
def test_a_native_operator_matches_the_cpu(name):
    check(name, torch.float32, most_samples=2)
