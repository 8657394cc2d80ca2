"""Trains one of the models in `scripts/memory_training.py`, with and without a limit on memory."""

import json

from harness import SCRIPTS, run_process


def train(model, profile="gtx1060", **settings):
    checks = {"PUMICE_STRICT": 1, "PUMICE_POISON": 1, "PUMICE_VALIDATE": 1}
    result = run_process(SCRIPTS / "memory_training.py", model, PUMICE_EMULATE=profile, **checks, **settings)
    figures = json.loads(result.stdout)
    assert figures["validation_errors"] == 0, result.stderr
    assert figures["losses"][-1] < figures["losses"][0]
    return figures | {"warnings": result.stderr.count("now wait in the host's memory")}


def assert_a_limit_changes_no_bit(model, limit_for_peak):
    free = train(model)
    limit = limit_for_peak(free["peak_device_bytes"])
    limited = train(model, PUMICE_MEMORY_LIMIT=limit)
    assert (limited["digest"], limited["losses"]) == (free["digest"], free["losses"])
    assert limited["peak_device_bytes"] <= limit
    assert free["evicted_bytes"] == 0 < limited["evicted_bytes"]
    assert (free["warnings"], limited["warnings"]) == (0, 1)
