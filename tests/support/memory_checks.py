"""Trains one of the models in `scripts/memory_training.py`, with and without a limit on memory."""

import json

from harness import DEVICES, SCRIPTS, alone, run_process


def train(model, device, **settings):
    checks = {"PUMICE_STRICT": 1, "PUMICE_POISON": 1, "PUMICE_VALIDATE": 1}
    result = run_process(
        SCRIPTS / "memory_training.py", model, **alone(DEVICES[device]), **checks, **settings
    )
    figures = json.loads(result.stdout)
    assert figures["validation_errors"] == 0, result.stderr
    assert figures["losses"][-1] < figures["losses"][0]
    return figures | {"warnings": result.stderr.count("now wait in the host's memory")}


def assert_a_limit_changes_no_bit(model, limit_for_peak, device):
    free = train(model, device)
    limit = limit_for_peak(free["peak_device_bytes"])
    limited = train(model, device, PUMICE_MEMORY_LIMIT=limit)
    assert (limited["digest"], limited["losses"]) == (free["digest"], free["losses"])
    assert limited["peak_device_bytes"] <= limit
    assert free["evicted_bytes"] == 0 < limited["evicted_bytes"]
    assert (free["warnings"], limited["warnings"]) == (0, 1)
