"""`pumice bench`: that it reports what ran, and that its checks catch what they are for."""

import dataclasses
import json

import numpy as np
import pytest
import torch

from harness import NATIVE, counting, run_process
from pumice.bench import sides, tasks
from pumice.bench.checking import errors_of, objection_to
from pumice.bench.isolation import ChildError, run_isolated
from pumice.bench.jobs.job import tensors_in
from pumice.bench.peaks import with_peaks
from pumice.bench.request import Request
from pumice.bench.runners.pumice import Pumice
from pumice.bench.suite import judge
from pumice.bench.units import quantity
from pumice.bench.workloads import WORKLOADS
from pumice.cli import main


def tiny_request(name):
    return Request(WORKLOADS[name], sides.PUMICE, "tiny", "", seconds=0.01)


def outcomes_in(path):
    comparisons = json.loads(path.read_text())["comparisons"]
    return {(each["workload"], one["side"]): one for each in comparisons for one in each["outcomes"]}


def test_a_run_reports_every_side_as_a_table_json_and_a_chart(tmp_path):
    report, chart = tmp_path / "report.json", tmp_path / "chart.svg"
    command = "-m pumice bench mlp-adam --size tiny --no-peaks --against cpu,unfused"
    process = run_process(*command.split(), "--json", report, "--chart", chart, COLUMNS=100)
    outcomes = outcomes_in(report)
    assert [outcome["status"] for outcome in outcomes.values()] == ["ok"] * 3
    ours, cpu, unfused = (outcome["measurement"] for outcome in outcomes.values())

    assert set(outcomes["mlp-adam", "pumice"]["errors"]) == {"loss", "gradient", "update"}
    assert ours["warm_first_call_seconds"] > 0
    assert cpu["counters"] is None
    for counter in ("dispatches", "bytes_moved"):
        assert 0 < ours["counters"]["per_step"][counter] < unfused["counters"]["per_step"][counter]
    for measurement in (ours, cpu, unfused):
        step = quantity(measurement["step_seconds"]["median"], "s")
        assert step in process.stdout
        assert step in chart.read_text(encoding="utf-8")
    assert "batch 4" in process.stdout
    assert "…" not in process.stdout
    assert "[1/1] mlp-adam" in process.stderr


def test_keras_is_timed_by_the_step_of_its_fit(tmp_path):
    report = tmp_path / "report.json"
    run_process(
        "-m",
        "pumice",
        "bench",
        "keras-mlp-sgd",
        "--size",
        "tiny",
        "--no-peaks",
        "--json",
        report,
        KERAS_HOME=tmp_path,
    )
    counters = outcomes_in(report)["keras-mlp-sgd", "pumice"]["measurement"]["counters"]
    assert 10 <= counters["per_step"]["dispatches"] <= 30
    assert counters["per_step"]["host_reads"] > 0


def test_the_limited_side_gets_three_quarters_of_the_peak(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(WORKLOADS, "mlp-adam", dataclasses.replace(WORKLOADS["mlp-adam"], is_deep=True))
    report = tmp_path / "report.json"
    command = "bench mlp-adam --size tiny --no-peaks --against limited --json"
    assert main([*command.split(), str(report)]) == 0
    free, limited = outcomes_in(report).values()
    peaks = [each["measurement"]["counters"]["third_step"]["peak_device_bytes"] for each in (free, limited)]
    assert peaks[1] <= limited["shortage"]["limit_bytes"] == int(0.75 * peaks[0])
    assert "mlp-adam on limited: within" in capsys.readouterr().out


def test_a_failure_is_reported_and_the_rest_still_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PUMICE_MEMORY_LIMIT", "2M")
    monkeypatch.setenv("PUMICE_VALIDATE", "0")
    report = tmp_path / "report.json"
    assert main(["bench", "bandwidth", "matmul", "--size", "tiny", "--json", str(report)]) == 1
    outcomes = outcomes_in(report)
    failure, success = outcomes["bandwidth", "pumice"], outcomes["matmul", "pumice"]
    assert (failure["status"], success["status"]) == ("failed", "ok")
    assert "OutOfMemoryError" in failure["reason"]
    assert "Traceback" in failure["log"]
    assert "bandwidth on pumice, failed: OutOfMemoryError" in capsys.readouterr().out
    # It is the only measure of the device's peak.
    assert (success["rate"]["unit"], success["rate"]["share_of_peak"]) == ("FLOP", 1)


@pytest.mark.parametrize(
    "name", [name for name in WORKLOADS if "autocast" not in name and "keras" not in name]
)
def test_every_workload_steps_on_the_cpu(name):
    result = tensors_in(WORKLOADS[name].build("cpu", "tiny")())
    assert all(tensor.isfinite().all() and tensor.any() for tensor in result)


def test_a_step_can_be_built_for_the_device_from_other_code():
    step = WORKLOADS["conv-call"].build(NATIVE, "tiny")
    with counting() as moved:
        result = step()
    assert moved["dispatches"] > 0
    torch.testing.assert_close(result.cpu(), WORKLOADS["conv-call"].build("cpu", "tiny")())


def test_operations_are_counted():
    assert tasks.reference(tiny_request("matmul"))[1] == 2 * 64**3
    # Two products forward and five backward, for two heads, over half of the scores.
    assert tasks.reference(tiny_request("attention"))[1] == 7 * 2 * (2 * 16 * 16 * 64) // 2


@pytest.mark.parametrize("holds_results", [True, False])
def test_the_counters_expose_work_that_was_dropped(monkeypatch, holds_results):
    monkeypatch.setattr(Pumice, "drops_unread_work", holds_results)
    monkeypatch.setattr(tasks.Loop, "warm_up", lambda *_: 4)
    measurement, _ = tasks.measure(tiny_request("matmul"))
    outcome = judge(sides.PUMICE, measurement, {})
    assert outcome.status == ("ok" if holds_results else "wrong")
    assert holds_results or "work was skipped" in outcome.reason


def double_one_gradient(job):
    job.model[1].bias.register_hook(lambda gradient: 2 * gradient)


def update_only_the_last_layer(job):
    job.make_optimizer = lambda parameters: torch.optim.Adam(list(parameters)[-2:])


@pytest.mark.parametrize("fault", [double_one_gradient, update_only_the_last_layer])
def test_a_wrong_backward_pass_or_update_is_caught(fault):
    def objection(job):
        evidence = job.evidence(lambda job: job.place("cpu", half=False))
        return objection_to(errors_of(evidence, expected), "fp32")

    expected, _ = tasks.reference(tiny_request("mlp-adam"))
    assert objection(WORKLOADS["mlp-adam"].prepare("tiny")) is None
    job = WORKLOADS["mlp-adam"].prepare("tiny")
    fault(job)
    assert "differs from the CPU's" in objection(job)


@pytest.mark.parametrize("got", [[1, np.nan], [1, np.inf], [1], [1, 1.1]])
def test_a_wrong_output_is_caught_at_any_precision(got):
    errors = errors_of({"output 0": np.array(got)}, {"output 0": np.ones(2)})
    assert "output 0 differs" in objection_to(errors, "fp16")


@pytest.mark.parametrize(
    ("function", "argument", "timeout", "reason"),
    [("os:_exit", 3, 60, "ended with status 3"), ("time:sleep", 600, 0.1, "more than 0.1 s")],
)
def test_a_child_that_crashes_or_hangs_gives_a_reason(function, argument, timeout, reason):
    with pytest.raises(ChildError, match=reason):
        run_isolated(function, argument, {}, timeout)


def test_the_peaks_that_a_workload_needs_are_added():
    def names(*chosen):
        return [workload.name for workload in with_peaks([WORKLOADS[name] for name in chosen])]

    assert names("small-op", "matmul") == ["small-op", "matmul"]
    assert names("mlp-sgd", "matmul") == ["bandwidth", "mlp-sgd", "matmul"]
    assert names("attention") == ["matmul", "bandwidth", "matmul-fp16", "attention"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["resnet"], "there is no workload 'resnet'; choose from matmul,"),
        (["--against", "cpu,rocm"], "there is no peer 'rocm'; choose from cpu,"),
        (["--json", "missing/report.json"], "cannot write missing/report.json"),
        (["--json", "."], "cannot write ."),
        (["--json", "report.json", "--chart", "chart.gif"], ".png or .svg"),
        (["--seconds", "nan"], "above 0"),
    ],
)
def test_bad_arguments_are_refused_and_leave_no_file(arguments, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["bench", *arguments])
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_missing_peer_is_named_with_the_command_that_installs_it(monkeypatch, capsys):
    monkeypatch.setitem(sides.PEERS, "ncnn", dataclasses.replace(sides.PEERS["ncnn"], packages=("absent",)))
    assert main(["bench", "--against", "ncnn"]) == 1
    assert "--against ncnn needs absent: pip install absent" in capsys.readouterr().err


def test_a_peer_with_no_device_stops_the_run_before_any_workload(capsys):
    if torch.backends.cuda.is_built():
        pytest.skip("this PyTorch has CUDA")
    assert main(["bench", "--against", "cuda"]) == 1
    errors = capsys.readouterr().err
    assert "cuda cannot be used" in errors
    assert "[1/" not in errors


def test_importing_the_command_does_not_import_torch():
    source = "import sys, pumice.cli, pumice.bench.suite; print('torch' in sys.modules)"
    assert run_process("-c", source).stdout.split() == ["False"]
