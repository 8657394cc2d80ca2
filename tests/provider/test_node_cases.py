"""A seeded slice of ONNX's node tests, a third of it also on Vulkan. `./dev conformance` runs them all."""

import random

import pytest

from harness import DEVICE, DEVICES, VULKAN
from onnx_node_cases import ON_DEVICE, UNLOADABLE, cases_by_operator, check, operators_on_the_device


@pytest.mark.parametrize("operator", operators_on_the_device())
def test_an_operator_passes_one_of_onnxs_cases(operator):
    rng = random.Random(operator)
    names = cases_by_operator()[operator]
    cards = [rng.choice([VULKAN, DEVICES["gtx1060"]])] if rng.random() < 1 / 3 else []
    for device in DEVICE, *cards:
        outcomes = (check(name, device.index) for name in rng.sample(names, len(names)))
        assert next(outcome for outcome in outcomes if outcome != UNLOADABLE) == ON_DEVICE
