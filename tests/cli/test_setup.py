"""`pumice setup`, the settings file as processes meet it, and `pumice devices --report`."""

import dataclasses
import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

from harness import CPU_DEVICE, NO_DRIVER, VULKAN, alone, on_both, run_process
from pumice.cli import main, setup
from pumice.devices import DeviceInfo, discovered, in_use
from pumice.setup import advice, checks, trial


@pytest.fixture
def file(tmp_path, monkeypatch):
    path = tmp_path / "config" / "settings.json"
    monkeypatch.setenv("PUMICE_SETTINGS_FILE", str(path))
    monkeypatch.setenv("COLUMNS", "300")
    return path


def pumice(*arguments, **settings):
    return run_process("-m", "pumice", *arguments, check=False, **{"PUMICE_DEVICE": ""} | settings)


def card(index, name):
    return DeviceInfo(**vars(in_use()[VULKAN.index]) | {"index": index, "name": name, "kind": "discrete"})


@pytest.fixture
def passing(monkeypatch):
    monkeypatch.setattr(trial, "try_out", lambda _: [trial.Outcome("Tile matmul", True, "")])


def test_a_device_that_is_gone_is_named_and_setup_replaces_it(file):
    file.parent.mkdir()
    file.write_text('{\n  // The old card.\n  "device": "Voodoo 2",\n}\n')
    complaint = f"the settings file {file} asks for 'Voodoo 2', which matches no usable device"
    assert complaint in pumice("devices").stderr

    result = pumice("setup", "--yes")
    assert result.returncode == 0, result.stdout + result.stderr
    assert complaint in result.stdout
    assert "GFLOP/s" in result.stdout
    assert all(f"ok     {name}" in result.stdout for name in checks.CHECKS)
    assert "// The old card." in file.read_text()
    assert any(row["used_as"] == ["pumice:0"] for row in json.loads(pumice("devices", "--json").stdout))


def test_in_a_terminal_it_asks_for_the_device_and_whether_to_save(file):
    script = """import sys
from pumice.cli import main, setup
from pumice.setup import trial
real = vars(setup.in_use()[0]) | {"kind": "discrete"}
names = ["Alpha", "Beta (v2)"]
cards = [setup.DeviceInfo(**real | {"index": n, "name": name}) for n, name in enumerate(names)]
setup.discovered = setup.in_use = lambda: cards
trial.try_out = lambda device: [trial.Outcome("Tile matmul", True, "")]
sys.exit(main(["setup"]))"""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"7\n1\nYes\n")
    status = subprocess.call([sys.executable, "-c", script], stdin=terminal, stdout=terminal, timeout=60)
    os.close(terminal)
    os.close(keyboard)
    assert (status, json.loads(file.read_text())) == (0, {"device": "Beta,Alpha"})


@pytest.mark.usefixtures("passing")
def test_without_a_terminal_it_asks_nothing_and_saves_nothing(file, capsys):
    assert main(["setup", "--device", str(in_use()[0].index)]) == 0
    assert "Nothing was saved. --yes saves" in capsys.readouterr().out
    assert main(["setup", "--device", "voodoo", "--yes"]) == 1
    assert "--device asks for 'voodoo'" in capsys.readouterr().err
    assert not file.exists()


def test_a_check_that_crashes_fails_the_device(file, tmp_path, monkeypatch, capsys):
    (tmp_path / "sitecustomize.py").write_text("import os; os.write(2, b'a driver fell over'); os._exit(9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert main(["setup", "--yes"]) == 1
    output = capsys.readouterr()
    assert "FAILED Tile matmul: its process ended with status 9. a driver fell over" in output.out
    assert "nothing was saved" in output.err
    assert not file.exists()


@on_both
def test_the_checks_pass_and_import_nothing_from_the_working_folder(tmp_path, monkeypatch, device):
    (tmp_path / "json.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    assert all(outcome.passed for outcome in trial.try_out(in_use()[device.index]))


def test_the_cpu_is_checked_though_cards_are_emulated():
    assert os.environ["PUMICE_EMULATE"]
    assert "at 1024³" in trial.try_out(in_use()[CPU_DEVICE.index])[0].detail


def test_a_path_in_the_file_may_start_at_home(file, tmp_path):
    file.parent.mkdir()
    file.write_text('{"dump": "~/kernels"}')
    script = "from pumice import tile; tile.compile('function (I) -> (O) { O = -I; }')([1])"
    run_process("-c", script, HOME=tmp_path, **alone(VULKAN))
    assert any((tmp_path / "kernels").iterdir())


def test_each_check_notices_wrong_results(monkeypatch, capsys):
    monkeypatch.setattr(
        checks.tile, "compile", lambda _: lambda *inputs: np.ones(np.broadcast(*inputs).shape, np.uint8)
    )
    checks.main()
    outcomes = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [outcome["detail"][:12] for outcome in outcomes if not outcome["passed"]] == [
        "got 1 where "
    ] * len(checks.CHECKS)


def test_the_saved_name_outlasts_a_driver_and_tells_cards_apart(monkeypatch):
    names = ["AMD Radeon RX 580 (RADV POLARIS10)", "Arc (DG2)", "Arc (BMG)", "RTX 4090", "RTX 4090"]
    cards = [card(index, name) for index, name in enumerate(names)]
    monkeypatch.setattr(setup, "discovered", lambda: cards)
    assert [setup.lasting_name(each) for each in cards] == [
        "AMD Radeon RX 580",
        "Arc (DG2)",
        "Arc (BMG)",
        "3",
        "4",
    ]


def test_a_gpu_keeps_its_name_though_the_processor_shares_it(monkeypatch):
    devices = [card(0, "Apple M1"), dataclasses.replace(card(1, "CPU (Apple M1)"), kind="cpu")]
    monkeypatch.setattr(setup, "discovered", lambda: devices)
    assert [setup.lasting_name(each) for each in devices] == ["Apple M1", "CPU"]


@pytest.mark.usefixtures("passing")
@pytest.mark.parametrize(("wanted", "saved"), [(0, "Alpha"), (1, "llvmpipe,Alpha"), (2, "CPU,Alpha")])
def test_only_gpus_follow_the_saved_choice(file, monkeypatch, capsys, wanted, saved):
    kinds = {"Alpha": "discrete", "llvmpipe (LLVM)": "software", "CPU (Xeon)": "cpu"}
    devices = [dataclasses.replace(card(n, name), kind=kinds[name]) for n, name in enumerate(kinds)]
    for name in "discovered", "in_use":
        monkeypatch.setattr(setup, name, lambda: devices)
    monkeypatch.setattr(setup, "chosen_by", lambda index, _: [devices[int(index)]])
    assert main(["setup", "--device", str(wanted), "--yes"]) == 0
    assert json.loads(file.read_text()) == {"device": saved}
    output = capsys.readouterr().out
    assert "No GPU" not in output
    assert ("faster than a software driver" in output) == (wanted == 1)


def test_with_no_driver_it_saves_the_cpu_and_says_what_to_install_here(file):
    result = pumice("setup", "--yes", **NO_DRIVER)
    assert result.returncode == 0, result.stderr
    for expected in "no usable Vulkan device", advice.what_to_install(), "until you run `pumice setup` again":
        assert expected in result.stdout
    # Not its index, which a new driver would change.
    assert json.loads(file.read_text()) == {"device": "CPU"}
    assert json.loads(pumice("devices", "--json").stdout)[-1]["used_as"] == ["pumice:0"]
    report = pumice("devices", "--report", **NO_DRIVER).stdout
    for expected in "no usable Vulkan device", "pumice:0 is CPU", "ok     Long loops":
        assert expected in report


@pytest.mark.parametrize(
    ("system", "release", "kin", "expected"),
    [
        ("Linux", "6.8.0", "rhel centos fedora", {"dnf"}),
        ("Linux", "6.8.0", "", {"apt", "dnf"}),
        ("Linux", "6.6.87.2-microsoft-standard-WSL2", "debian", {"dozen"}),
        ("Darwin", "24.1.0", "", {"brew"}),
        ("Windows", "11", "", {"graphics"}),
    ],
)
def test_the_advice_is_for_this_system(monkeypatch, system, release, kin, expected):
    monkeypatch.setattr(advice.platform, "system", lambda: system)
    monkeypatch.setattr(advice.platform, "release", lambda: release)
    monkeypatch.setattr(advice, "distribution", lambda: {"ID": "rare", "ID_LIKE": kin})
    assert {"apt", "dnf", "dozen", "brew", "graphics"} & set(advice.what_to_install().split()) == expected


def test_the_report_has_every_part_and_survives_a_broken_file(file):
    report = pumice("devices", "--report", PUMICE_STRICT=1).stdout
    for expected in "Pumice 0.", "Python 3.", "PUMICE_STRICT=1", discovered()[0].driver, "ok     Long loops":
        assert expected in report

    file.parent.mkdir()
    file.write_text("{device: 1}")
    result = pumice("devices", "--report")
    assert result.returncode == 0
    assert "settings.json cannot be read: parse error at line 1, column 2" in result.stdout
    assert f"the settings file {file} cannot be read" in pumice("setup", "--yes").stderr
    assert file.read_text() == "{device: 1}"
