"""What a user is told when the machine lacks something."""

import subprocess
import sys

import pytest
import tomllib

from harness import ROOT, run_process
from pumice import _core

HIDE_TORCH = "import sys; sys.modules['torch'] = None\n"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("torch.__version__ = '2.130.0'", "torch 2.130.0 is installed, but Pumice was built for torch {}."),
        ("sys.modules['pumice._torch'] = None", "another build of torch {}."),
    ],
)
def test_another_torch_gives_the_command_that_mends_it(change, expected):
    error = run_process("-c", f"import sys, torch; {change}; import pumice.torch", check=False).stderr
    assert expected.format(_core.torch_series) in error
    assert f'pip install --force-reinstall "torch=={_core.torch_series}.*"' in error


def test_the_commands_need_no_torch_or_say_that_they_do():
    script = HIDE_TORCH + "from pumice.cli import main; sys.exit(main(sys.argv[1:]))"
    assert "Pumice 0." in run_process("-c", script, "devices", "--report").stdout
    for command in ["bench"], ["tune"], ["profile", "--workload", "matmul"]:
        assert "needs torch: pip install torch" in run_process("-c", script, *command, check=False).stderr


def test_neither_the_build_nor_the_other_frameworks_install_torch():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    extras = settings["project"]["optional-dependencies"]
    needs = (
        settings["build-system"]["requires"],
        settings["project"]["dependencies"],
        extras["onnx"],
        extras["tensorflow"],
    )
    assert [need for group in needs for need in group if "torch" in need or "pumice" in need] == []


def test_the_build_names_every_missing_package(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("glslang", "fmt")]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={sys.prefix}", *hidden]
    error = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert [name for name in ("glslang-dev", "libfmt-dev", "libvulkan-dev") if name in error] == [
        "glslang-dev",
        "libfmt-dev",
    ]
