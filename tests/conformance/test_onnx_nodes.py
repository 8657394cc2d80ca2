"""All of ONNX's node tests. This also writes docs/onnx-coverage.md."""

import pytest

from onnx_node_cases import NAMES, ON_DEVICE, WRONG, check, write_page

pytestmark = pytest.mark.conformance


def test_no_onnx_node_case_is_wrong_and_a_thousand_run_on_the_device():
    outcomes, errors = {}, {}
    for name in NAMES:
        try:
            outcomes[name] = check(name)
        except Exception as error:
            outcomes[name], errors[name] = WRONG, error
    write_page(outcomes)
    assert errors == {}
    assert list(outcomes.values()).count(ON_DEVICE) >= 1000
