"""ONNX's node tests that are listed as running on the device, and a seeded slice of them on Vulkan."""

import random

import pytest

from harness import CPU_DEVICE, DEVICES, PROVIDER_INDICES, VULKAN
from onnx_node_cases import NEARER, ON_DEVICE, cases_by_operator, check, operators_on_the_device
from ratchet import NATIVE_ONNX_CASES


def test_no_listed_case_has_left_the_device():
    if CPU_DEVICE.index not in PROVIDER_INDICES:
        pytest.skip("with `--first vulkan`, the conformance checks run these")
    names = sorted(NATIVE_ONNX_CASES.names)
    assert names
    assert [name for name in names if check(name, CPU_DEVICE.index) not in (ON_DEVICE, NEARER)] == []


@pytest.mark.parametrize("operator", operators_on_the_device()[::3])
def test_an_operator_passes_one_of_onnxs_cases_on_vulkan(operator):
    rng = random.Random(operator)
    name = rng.choice([name for name in cases_by_operator()[operator] if name in NATIVE_ONNX_CASES.names])
    assert check(name, rng.choice([VULKAN, DEVICES["gtx1060"]]).index) in (ON_DEVICE, NEARER)
