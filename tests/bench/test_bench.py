"""`pumice bench`: that it reports what ran, and that its checks catch what they are for."""

import dataclasses
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from harness import CPU_DEVICE, DEVICE, alone, counting, on_both, run_process, run_script
from pumice import _core
from pumice.bench import contest, sides, tasks, timing
from pumice.bench.checking import errors_of, objection_to
from pumice.bench.dispatching import flop_counter
from pumice.bench.isolation import ChildError, run_isolated
from pumice.bench.jobs.job import tensors_in
from pumice.bench.options import Options
from pumice.bench.peaks import with_peaks
from pumice.bench.request import Request
from pumice.bench.runners.pumice import Pumice
from pumice.bench.runners.runner import runner_for
from pumice.bench.suite import judge
from pumice.bench.trial import Search
from pumice.bench.units import quantity
from pumice.bench.workloads import WORKLOADS, size_for
from pumice.cli import bench, main
from pumice.devices import in_use


def tiny_request(name):
    return Request(WORKLOADS[name], sides.PUMICE, "tiny", "", seconds=0.01)


def outcomes_in(path):
    comparisons = json.loads(path.read_text())["comparisons"]
    return {(each["workload"], one["side"]): one for each in comparisons for one in each["outcomes"]}


@on_both
def test_a_run_reports_every_side_as_a_table_json_and_a_chart(tmp_path, device):
    report, chart = tmp_path / "report.json", tmp_path / "chart.svg"
    command = "-m pumice bench mlp-adam --size tiny --no-peaks --against cpu,unfused"
    process = run_process(*command.split(), "--json", report, "--chart", chart, COLUMNS=100, **alone(device))
    outcomes = outcomes_in(report)
    assert [outcome["status"] for outcome in outcomes.values()] == ["ok"] * 3
    ours, cpu, unfused = (outcome["measurement"] for outcome in outcomes.values())

    assert set(outcomes["mlp-adam", "pumice"]["errors"]) == {"loss", "gradient", "update"}
    assert device == CPU_DEVICE or ours["warm_first_call_seconds"] > 0
    assert cpu["counters"] is None
    assert set(ours["trial_seconds"]) == set(cpu["trial_seconds"]) == {"default", "foreach", "fused"}
    assert unfused["choices"] == ours["choices"]
    for counter in ("dispatches", "bytes_moved"):
        assert 0 < ours["counters"]["per_step"][counter] < unfused["counters"]["per_step"][counter]
    for measurement in (ours, cpu, unfused):
        step = quantity(measurement["step_seconds"]["median"], "s")
        assert step in process.stdout
        assert device == CPU_DEVICE or step in chart.read_text(encoding="utf-8")
    assert "batch 4" in process.stdout
    assert "…" not in process.stdout
    assert "[1/1] mlp-adam" in process.stderr


@pytest.fixture
def native_device(monkeypatch):
    """The command takes whichever device there is for a native one of two threads."""
    device = dataclasses.replace(in_use()[0], kind="cpu", compute_units=2)
    monkeypatch.setattr(bench, "in_use", lambda: [device])
    monkeypatch.setattr(_core, "measure_multiply_add_peak", lambda threads: threads * 1e11, raising=False)
    monkeypatch.setattr(_core, "cpu_has_bfloat16", lambda: True, raising=False)
    return device


def test_the_native_device_is_set_beside_peers_on_the_same_cores(native_device, tmp_path, capsys):
    pytest.importorskip("onnxruntime")
    report, chart = tmp_path / "report.json", tmp_path / "chart.svg"
    command = "bench conv-call small-op --size tiny --no-peaks --against cpu,onnx-cpu,one-thread"
    assert main([*command.split(), "--json", str(report), "--chart", str(chart)]) == 0
    outcomes, printed = outcomes_in(report), capsys.readouterr().out
    assert outcomes.pop(("small-op", "onnx-cpu"))["status"] == "unsupported"
    assert {outcome["status"] for outcome in outcomes.values()} == {"ok"}
    for side, threads in {"pumice": 2, "cpu": 2, "onnx-cpu": 2, "one-thread": 1}.items():
        outcome = outcomes["conv-call", side]
        assert outcome["share_of_multiply_add_peak"] == outcome["rate"]["per_second"] / (threads * 1e11)
        assert outcome["measurement"]["choices"]["memory_format"] in printed
    best_other = outcomes["conv-call", "onnx-cpu"]["ratio"]
    assert f"onnx-cpu {best_other:.2f}" in printed
    assert f"{best_other:.2f} (onnx-cpu)" in chart.read_text(encoding="utf-8")


def test_the_native_device_keeps_to_float32_with_few_exceptions(native_device, monkeypatch):
    def halves():
        precisions = {name: workload.native_precision() for name, workload in WORKLOADS.items()}
        return {name: precision for name, precision in precisions.items() if precision != "fp32"}

    assert size_for(native_device) == "small"
    language = [f"llm-{task}{bits}" for task in ("decode", "prefill") for bits in ("", "-4bit")]
    always = dict.fromkeys(["matmul-fp16", *language], "fp16")
    assert halves() == always | {"resnet50-train-autocast": "bf16"}
    monkeypatch.setattr(_core, "cpu_has_bfloat16", lambda: False)
    assert halves() == always


def test_sides_take_turns_and_a_side_that_copies_is_set_beside_one_that_does(monkeypatch):
    turns = []

    class Entrant:
        error = choices = None
        start = finish = close = time_warm_first_call = lambda _: None

        def __init__(self, request, timeout):
            self.name = request.side.name
            rounds = {"pumice": [1, 2, 1], "copying": [2, 4, 2], "ncnn": [6, 12, 100]}[self.name]
            self.result = SimpleNamespace(precision="fp32", counters=None, round_seconds=rounds), {}

        def take_round(self):
            turns.append(self.name)

    monkeypatch.setattr(contest, "Entrant", Entrant)
    monkeypatch.setattr(contest, "run_isolated", lambda *_: ({}, 0))
    line_up = sides.line_up([sides.PEERS["ncnn"]])
    comparison = contest.Contest(tiny_request("upscale"), [*line_up.values()], 60, interleaves=True).run()
    assert turns == ["pumice", "copying", "ncnn"] * timing.ROUNDS
    ratios = [(outcome.ratio, outcome.baseline) for outcome in comparison.outcomes]
    assert ratios == [(None, None), (2, "pumice"), (3, "copying")]


def test_a_turn_ends_only_when_the_threads_stop_spinning(monkeypatch):
    clock = iter([0, 1, 1, 2, 2, 2])
    monkeypatch.setattr(timing.time, "process_time", lambda: next(clock))
    monkeypatch.setattr(timing, "LONGEST_SPIN_SECONDS", 600)
    timing.wait_until_idle()
    assert not list(clock)


def test_the_fastest_choice_that_works_is_kept(monkeypatch):
    def sample(loop, steps):
        optimizer = loop.step()
        if optimizer == "fused":
            raise RuntimeError("no such kernel")
        return timing.Sample(steps, {"default": 2, "foreach": 1}[optimizer], 0)

    runner = runner_for(dataclasses.replace(tiny_request("mlp-sgd"), side=sides.CPU))

    def place(job, options):
        results = iter([torch.ones(1)])
        return lambda: next(results, options.optimizer)

    monkeypatch.setattr(runner, "place", place)
    monkeypatch.setattr(timing.Loop, "sample", sample)
    search = Search(runner, {})
    with pytest.warns(UserWarning, match="cannot run as fused: no such kernel"):
        search.find_fastest(search.latest.menu)
    assert search.latest.choices == {"optimizer": "foreach"}


def test_the_cpu_sums_large_arrays_into_the_same_memory():
    step = WORKLOADS["bandwidth"].build("cpu", "tiny")
    assert step() is step()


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
    # On Vulkan, it is the only measure of the device's peak.
    assert success["rate"]["unit"] == "FLOP"
    assert success["rate"]["share_of_peak"] == (success["share_of_multiply_add_peak"] or 1)


@pytest.mark.parametrize(
    "name", [name for name in WORKLOADS if not re.search("autocast|keras|diffusion|qlora", name)]
)
def test_every_workload_steps_on_the_cpu(name):
    result = tensors_in(WORKLOADS[name].build("cpu", "tiny")())
    assert all(tensor.isfinite().all() and tensor.any() for tensor in result)


def test_a_step_can_be_built_for_the_device_from_other_code():
    step = WORKLOADS["conv-call"].build(DEVICE, "tiny")
    with counting() as moved:
        result = step()
    assert moved["dispatches"] > 0
    torch.testing.assert_close(result.cpu(), WORKLOADS["conv-call"].build("cpu", "tiny")())


def test_operations_are_counted():
    assert tasks.reference(tiny_request("matmul"))[1] == 2 * 64**3
    # Two products forward and five backward, for two heads, over half of the scores.
    assert tasks.reference(tiny_request("attention"))[1] == 7 * 2 * (2 * 16 * 16 * 64) // 2
    # An encoder needs all of them. Each token meets 12 squares of weights, and the first also the head.
    products = 2 * (16 * 12 * 64 * 64 + 64 * 64 + 64 * 10)
    assert tasks.reference(tiny_request("bert-infer"))[1] == products + 2 * (2 * 16 * 16 * 64)
    # Each pass of a depthwise convolution has as many as the first.
    images, weight = torch.ones(1, 8, 4, 4, requires_grad=True), torch.ones(8, 1, 3, 3, requires_grad=True)
    with flop_counter() as counter:
        torch.conv2d(images, weight, padding=1, groups=8).sum().backward()
    assert counter.get_total_flops() == 3 * 2 * images.numel() * 9


@pytest.mark.parametrize("holds_results", [True, False])
def test_the_counters_expose_work_that_was_dropped(monkeypatch, holds_results):
    monkeypatch.setattr(Pumice, "drops_unread_work", holds_results)
    monkeypatch.setattr(timing.Loop, "warm_up", lambda *_: 4)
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


def test_half_precision_is_allowed_what_rounding_explains_and_no_more():
    request = dataclasses.replace(tiny_request("gpt2-train"), precision="bf16")
    expected, _ = tasks.reference(request)
    rounding = errors_of(tasks.rounded_reference(request), expected)
    assert 2**-10 < rounding["gradient"] < 2**-5
    job = request.workload.prepare("tiny")
    evidence = job.evidence(lambda job: job.place("cpu", True, Options(bfloat16=True)))
    assert objection_to(errors_of(evidence, expected), "bf16", rounding) is None
    evidence["gradient"] *= 1.05
    assert "gradient differs" in objection_to(errors_of(evidence, expected), "bf16", rounding)


@pytest.mark.usefixtures("provider_library")
def test_a_model_with_a_wrong_output_fails_the_command(tmp_path, capsys):
    onnx = pytest.importorskip("onnx")
    from pumice.bench import onnx_model

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[4] x) => (float[4] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    with pytest.MonkeyPatch.context() as patch:
        negated = onnx.parser.parse_model(text.replace("Relu", "Neg")).SerializeToString()
        session = onnx_model.pumice.onnx.session
        patch.setattr(onnx_model.pumice.onnx, "session", lambda _: session(negated))
        assert main(["bench", str(tmp_path / "model.onnx"), "--seconds", "0.01"]) == 1
    assert "wrong outputs    y" in capsys.readouterr().out
    assert onnx_model.difference(np.array([np.nan, 1]), np.array([1.0, 1])) == np.inf
    assert onnx_model.difference(np.array([-np.inf, 3]), np.array([-np.inf, 2])) == 0.5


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


def test_a_child_frees_what_it_holds_of_the_system():
    source = """
        from pumice.bench.isolation import Worker
        worker = Worker("multiprocessing:Semaphore", 1, {}, 60)
        assert worker.ask("acquire")
        worker.close()
    """
    assert "leaked" not in run_script(source).stderr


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
