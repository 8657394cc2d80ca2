"""`pumice devices`, and what happens with no driver or a bad setting."""

import json

import pytest

from harness import run_process, run_script
from pumice.cli import devices as command
from pumice.cli import main
from pumice.devices import DeviceInfo, discovered


@pytest.fixture
def no_driver(tmp_path):
    return {"VK_DRIVER_FILES": tmp_path / "none.json", "VK_ADD_DRIVER_FILES": "", "PUMICE_DEVICE": ""}


def test_table_and_json_list_every_device():
    rows = json.loads(run_process("-m", "pumice", "devices", "--json").stdout)
    assert [row["name"] for row in rows] == [device.name for device in discovered()]
    assert sum("pumice:0" in row["used_as"] for row in rows) == 1
    table = run_process("-m", "pumice", "devices", COLUMNS=300).stdout
    assert all(row["name"] in table and row["driver"] in table for row in rows)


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


def test_with_no_driver_the_command_says_what_to_install(no_driver):
    result = run_process("-m", "pumice", "devices", "--json", check=False, **no_driver)
    assert (result.returncode, json.loads(result.stdout)) == (1, [])
    assert "mesa-vulkan-drivers" in result.stderr


def test_with_no_driver_only_first_use_fails(no_driver):
    result = run_script(
        """
        torch.manual_seed(0)
        torch.ones(1, requires_grad=True).sum().backward()
        print(torch.pumice.is_available(), torch.pumice.device_count())
        torch.ones(1, device="pumice")
        """,
        check=False,
        **no_driver,
    )
    assert result.stdout.split() == ["False", "0"]
    assert "RuntimeError: Pumice found no usable Vulkan device" in result.stderr
    assert "mesa-vulkan-drivers" in result.stderr


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"PUMICE_DEVICE": "voodoo"}, "matches no usable device"),
        ({"PUMICE_EMULATE": "gtx9"}, "gtx1060"),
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
