"""`pumice devices`, and what happens with no driver or a bad setting."""

import json
import re

import pytest

from harness import NO_DRIVER, run_process, run_script
from pumice import _core
from pumice.cli import devices as command
from pumice.cli import main
from pumice.devices import DeviceInfo, discovered


def test_table_and_json_list_every_device():
    rows = json.loads(run_process("-m", "pumice", "devices", "--json").stdout)
    assert [row["name"] for row in rows] == [device.name for device in discovered()]
    assert sum("pumice:0" in row["used_as"] for row in rows) == 1
    table = run_process("-m", "pumice", "devices", COLUMNS=300).stdout
    assert all(row["name"] in table and row["driver"] in table for row in rows)
    assert (rows[-1]["kind"], rows[-1]["vulkan_version"]) == ("cpu", "")
    assert re.search(rf"{rows[-1]['driver']}, {rows[-1]['compute_units']} threads? ", table)


def test_an_unusable_device_is_listed_with_the_reason(monkeypatch, capsys):
    old = DeviceInfo(
        **vars(discovered()[0]) | {"index": 0, "name": "[red]Old", "problem": "it lacks 64-bit integers"}
    )
    monkeypatch.setattr(command, "discovered", lambda: [old])
    monkeypatch.setattr(command, "in_use", list)
    monkeypatch.setenv("COLUMNS", "300")
    assert main(["devices"]) == 1
    table = capsys.readouterr().out
    assert "[red]Old" in table
    assert "cannot be used: it lacks 64-bit integers" in table


@pytest.mark.parametrize(("emulated", "status", "used_as"), [("", 0, ["pumice:0"]), ("gtx1060", 1, [])])
def test_with_no_driver_the_command_lists_the_cpu_and_says_what_to_install(emulated, status, used_as):
    result = run_process(
        "-m", "pumice", "devices", "--json", check=False, PUMICE_EMULATE=emulated, **NO_DRIVER
    )
    (row,) = json.loads(result.stdout)
    assert (result.returncode, row["kind"], row["used_as"]) == (status, "cpu", used_as)
    assert "mesa-vulkan-drivers" in result.stderr


def test_with_no_driver_for_an_emulated_card_only_first_use_fails():
    result = run_script(
        """
        torch.manual_seed(0)
        torch.ones(1, requires_grad=True).sum().backward()
        print(torch.pumice.is_available(), torch.pumice.device_count())
        torch.ones(1, device="pumice")
        """,
        check=False,
        PUMICE_EMULATE="gtx1060",
        **NO_DRIVER,
    )
    assert result.stdout.split() == ["False", "0"]
    assert "RuntimeError: Pumice found no usable Vulkan device" in result.stderr
    assert "mesa-vulkan-drivers" in result.stderr


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"PUMICE_DEVICE": "voodoo"}, "matches no usable device"),
        ({"PUMICE_EMULATE": "gtx9"}, "gtx1060"),
        *(
            ({"PUMICE_THREADS": threads}, "from 1 to 1024")
            for threads in ["0", "1025", "-1", "2.5", "all", "9" * 30]
        ),
        ({"PUMICE_INSTRUCTIONS": "mmx"}, "this processor has " + ", ".join(_core.instruction_sets())),
        ({"PUMICE_FUSION": "2"}, "1 or 0"),
    ],
)
def test_a_bad_setting_is_one_clear_message(setting, message):
    result = run_process("-m", "pumice", "devices", check=False, **setting)
    assert result.returncode == 1
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_importing_the_package_does_not_import_torch():
    assert run_process("-c", "import sys, pumice; print('torch' in sys.modules)").stdout.split() == ["False"]
