"""`pumice run`, on the scripts in `tests/scripts`."""

import json
import os
import re
import signal
import sys

import pytest

from harness import AS_HERE, NO_DRIVER, SCRIPTS, VULKAN, alone, run_process
from pumice.cli import main


def run(*arguments, **options):
    return run_process("-m", "pumice", "run", *arguments, **{"PUMICE_STRICT": 1} | options)


def assert_learned_on_the_device(result):
    device, accuracy = result.stdout.split()
    assert device == "pumice:0"
    assert float(accuracy) >= 0.9


@pytest.mark.parametrize("style", ["cuda", "directml"])
def test_a_pytorch_script_trains(style):
    assert_learned_on_the_device(run(SCRIPTS / f"{style}_training.py"))


def test_a_pytorch_script_trains_on_vulkan():
    assert_learned_on_the_device(run(SCRIPTS / "cuda_training.py", **alone(VULKAN)))


def test_a_data_loaders_spawned_workers_are_redirected():
    assert run(SCRIPTS / "spawned_loader.py").stdout == "right\n"


def test_a_plaidml_script_trains(tmp_path):
    (tmp_path / "keras.json").write_text(json.dumps({"backend": "plaidml.keras.backend"}))
    assert_learned_on_the_device(run(SCRIPTS / "plaidml_training.py", KERAS_HOME=tmp_path))


def test_keras_2_is_served(tmp_path):
    assert run(SCRIPTS / "keras2_checks.py", KERAS_HOME=tmp_path).stdout.endswith("passed on torch\n")


def test_a_tensorflow_script_trains_and_hears_what_is_served(tmp_path):
    result = run(SCRIPTS / "tensorflow_training.py", KERAS_HOME=tmp_path)
    assert_learned_on_the_device(result)
    for name in "data", "config.experimental", "nn", "compat":
        assert (
            f"tensorflow.{name} is not available under `pumice run`, which serves only tf.keras"
            in result.stderr
        )


def test_every_way_of_naming_cuda():
    checks = SCRIPTS / "cuda_interface.py"
    options = ["--noconftest", "-p", "no:cacheprovider"]
    result = run("-m", "pytest", *options, checks, check=False, PUMICE_DEVICE=AS_HERE["PUMICE_DEVICE"])
    assert result.returncode == 0, result.stdout


def test_fallbacks_are_listed_at_the_end_though_warnings_are_off():
    source = (
        "import torch; x = torch.eye(2).cuda(); [torch.linalg.eig(x) for _ in range(3)]; raise SystemExit(4)"
    )
    result = run(sys.executable, "-Wignore", "-c", source, check=False, PUMICE_STRICT=0)
    assert result.returncode == 4
    assert re.search(r"ran on the CPU.*\n +3 x aten::linalg_eig.*\n$", result.stderr), result.stderr


def test_two_ranks_on_the_cpu_and_a_card_train_one_model():
    result = run(
        *["-m", "torch.distributed.run", "--nproc-per-node=gpu", "--rdzv-backend=c10d"],
        *["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", SCRIPTS / "distributed_training.py"],
        GLOO_SOCKET_IFNAME="lo",
        PUMICE_EMULATE="gtx1060",
        PUMICE_DEVICE=AS_HERE["PUMICE_DEVICE"],
    )
    assert sorted(result.stdout.splitlines()) == ["rank 0 trained on pumice:0", "rank 1 trained on pumice:1"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [("sys.exit(7)", 7), ("1 / 0", 1), ("os.kill(os.getpid(), 15)", -signal.SIGTERM)],
)
def test_arguments_status_and_traceback_are_the_scripts_own(tmp_path, ending, status):
    script = tmp_path / "my script.py"
    script.write_text(
        "import os, sys\n"
        "print(__name__, sys.argv, sys.path[0], 'torch' in sys.modules, flush=True)\n"
        f"{ending}\n"
    )
    arguments = [script, "-m", "--help", "--", "two words"]
    plain, redirected = run_process(*arguments, check=False), run(*arguments, check=False)
    announcement, _, errors = redirected.stderr.partition("\n")
    assert announcement.startswith("pumice: cuda:0 is ")
    assert (redirected.returncode, redirected.stdout) == (status, plain.stdout)
    assert errors.endswith(plain.stderr)


def test_a_command_runs_with_the_stand_ins_and_the_users_own_sitecustomize(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    search_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    result = run("python", "-uc", "import plaidml.keras; print('imported')", PYTHONPATH=search_path)
    assert result.stdout.split()[-2:] == ["customized", "imported"]
    assert "No module named 'plaidml'" in run_process("-c", "import plaidml", check=False).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "needs a script"), (["-m"], "needs a script"), (["absent.py"], "no script or command absent.py")],
)
def test_nothing_to_run_is_an_error(arguments, message, capsys):
    assert main(["run", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_with_no_driver_cuda_is_the_cpu_device():
    result = run("python", "-c", "import torch; print(torch.ones(3).cuda().sum())", **NO_DRIVER)
    assert result.stdout == "tensor(3., device='pumice:0')\n"
    assert result.stderr.startswith("pumice: cuda:0 is CPU")


def test_no_device_stops_the_script_from_starting():
    result = run("-m", "this", check=False, PUMICE_EMULATE="gtx1060", **NO_DRIVER)
    assert (result.returncode, result.stdout) == (1, "")
    assert "driver" in result.stderr
