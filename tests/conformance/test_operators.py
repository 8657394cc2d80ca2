"""Every entry of PyTorch's OpInfo database. `coverage_table.py` turns the outcomes into docs/coverage.md."""

import pytest
import torch

import pumice
from coverage_table import USUAL_SAMPLES
from operator_database import check, entries_for
from ratchet import NATIVE_OPERATORS

pytestmark = pytest.mark.conformance


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        pytest.param(dtype, name, id=f"{dtype}-{name}")
        for dtype in NATIVE_OPERATORS
        for name in entries_for(getattr(torch, dtype))
    ],
)
def test_an_operator_matches_the_cpu(dtype, name, request, record_property):
    samples = request.config.getoption("--samples")
    record_property("operator", (dtype, name))
    check(name, getattr(torch, dtype), samples)
    fell_back = pumice.stats()["fallbacks"] > 0
    record_property("fell_back", fell_back)
    # Further samples may reach what no kernel has ever served.
    if samples == USUAL_SAMPLES and name in NATIVE_OPERATORS[dtype].names:
        assert not fell_back, f"{name} no longer runs on the device"
