"""Every entry of PyTorch's OpInfo database. `coverage_table.py` turns the outcomes into docs/coverage.md."""

import pytest
import torch

import pumice
from operator_database import check, entries_for

pytestmark = pytest.mark.conformance

DTYPES = torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.bool
# Pumice has only strided tensors.
SPARSE = pytest.mark.xfail(raises=NotImplementedError, strict=True, reason="no sparse tensors")


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        pytest.param(dtype, name, id=f"{dtype}-{name}", marks=[SPARSE] if "sparse" in name else [])
        for dtype in DTYPES
        for name in entries_for(dtype)
    ],
)
def test_an_operator_matches_the_cpu(dtype, name, request, record_property):
    record_property("operator", (str(dtype).removeprefix("torch."), name))
    check(name, dtype, request.config.getoption("--samples"))
    record_property("fell_back", pumice.stats()["fallbacks"] > 0)
