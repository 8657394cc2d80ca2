"""All of ONNX's node tests. This also writes docs/onnx-coverage.md."""

import pytest

from onnx_node_cases import NAMES, NEARER, ON_DEVICE, WRONG, check, write_page
from ratchet import NATIVE_ONNX_CASES

pytestmark = pytest.mark.conformance


def test_no_onnx_node_case_is_wrong_or_has_left_the_device():
    outcomes, errors = {}, {}
    for name in NAMES:
        try:
            outcomes[name] = check(name)
        except Exception as error:
            outcomes[name], errors[name] = WRONG, error
    on_device = {name for name, outcome in outcomes.items() if outcome == ON_DEVICE}
    write_page(outcomes)
    NATIVE_ONNX_CASES.add(on_device)
    assert errors == {}
    assert {name for name in NATIVE_ONNX_CASES.names - on_device if outcomes[name] != NEARER} == set()
