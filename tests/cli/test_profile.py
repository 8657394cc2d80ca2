import json

import pytest
import torch

import pumice
from harness import on_both, run_process


@on_both
def test_a_profile_gives_each_kernel_its_operations_bytes_and_flops(device):
    a = torch.ones(32, 32).to(device)
    with pumice.profile(device.index) as taken:
        total = (a @ a).relu().sum()
    product, reduction, *_ = taken.runs
    assert (product.kernel, product.operations, product.extent) == ("matmul", "mm+relu", "[32, 32]")
    assert product.bytes_moved == 3 * a.nbytes
    assert product.flops == 2 * 32**3 + 32**2
    assert reduction.operations == "sum"
    assert 0 == product.start_ms < product.start_ms + product.duration_ms <= reduction.start_ms
    assert total.item() == 32**3


def test_profiles_do_not_nest():
    with pumice.profile(), pytest.raises(RuntimeError, match="already"), pumice.profile():
        pass


def test_the_command_prints_a_table_and_saves_a_trace(tmp_path):
    script, trace = tmp_path / "my [script].py", tmp_path / "trace.json"
    script.write_text(
        "import sys, torch, pumice.torch\ny = torch.ones(int(sys.argv[2]), device='pumice').exp()\n"
    )
    table = run_process(
        "-m", "pumice", "profile", "--trace", trace, script, "--size", "7", COLUMNS=120
    ).stdout
    assert "fill+exp map [7]" in table
    (event,) = json.loads(trace.read_text())["traceEvents"]
    assert (event["name"], event["ph"], event["args"]["bytes"]) == ("fill+exp", "X", 28)


def test_a_failing_script_keeps_its_traceback_and_its_profile(tmp_path):
    script = tmp_path / "fails.py"
    script.write_text("import torch, pumice.torch\ny = torch.ones(7, device='pumice').exp()\ny.view(3)\n")
    result = run_process("-m", "pumice", "profile", script, check=False, COLUMNS=120)
    assert result.returncode == 1
    assert 'fails.py", line 3' in result.stderr
    assert "fill+exp" in result.stdout
