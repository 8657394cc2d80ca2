"""A seeded slice of ONNX's node tests. `./dev conformance` runs them all."""

import random

import pytest

from harness import DEVICES
from onnx_node_cases import ON_DEVICE, UNLOADABLE, cases_by_operator, check, operators_on_the_device


@pytest.mark.parametrize("operator", operators_on_the_device())
def test_an_operator_passes_one_of_onnxs_cases(operator):
    rng = random.Random(operator)
    names = cases_by_operator()[operator]
    device = DEVICES[rng.choice(["native", "gtx1060"])].index
    outcomes = (check(name, device) for name in rng.sample(names, len(names)))
    assert next(outcome for outcome in outcomes if outcome != UNLOADABLE) == ON_DEVICE
