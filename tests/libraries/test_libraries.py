"""Other libraries, on the checks in `tests/scripts/libraries`.

Those have processes of their own, because the libraries keep global state and would use every emulated card.
"""

from importlib.util import find_spec

import pytest

from harness import AS_HERE, OFFLINE, SCRIPTS, run_process

CHECKS = SCRIPTS / "libraries"
LAUNCHERS = {"import": [], "run": ["-m", "pumice", "run"]}


def needing(*modules):
    """The marks of a case whose libraries are not in the environment."""
    absent = [name for name in modules if not find_spec(name)]
    return [pytest.mark.conformance, pytest.mark.skipif(bool(absent), reason=f"needs {absent}")]


@pytest.mark.parametrize("launcher", ["import", pytest.param("run", marks=pytest.mark.conformance)])
@pytest.mark.parametrize(
    ("checks", "downloads"),
    [
        ("hugging_face.py", False),
        pytest.param("with_lightning.py", False, marks=needing("lightning", "pytorch_lightning")),
        pytest.param("with_ultralytics.py", False, marks=needing("ultralytics")),
        pytest.param("other_models.py", True, marks=needing("diffusers", "sentence_transformers", "timm")),
    ],
)
def test_libraries_use_the_device(checks, downloads, launcher, tmp_path):
    result = run_process(
        *[*LAUNCHERS[launcher], "-m", "pytest", "--noconftest", "-p", "no:cacheprovider", "--tb=short"],
        *["-Werror::pumice.patching.PatchWarning", f"--basetemp={tmp_path / 'checks'}", CHECKS / checks],
        check=False,
        PUMICE_STRICT=1,
        PUMICE_POISON=1,
        YOLO_CONFIG_DIR=tmp_path,
        **({} if downloads else OFFLINE),
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.conformance
@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize(
    "library",
    ["accelerate", pytest.param("lightning", marks=needing("lightning"))],
)
def test_two_ranks_average_their_gradients(library, launcher):
    result = run_process(
        *[*LAUNCHERS[launcher], "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"],
        *["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", CHECKS / "two_ranks.py", library],
        GLOO_SOCKET_IFNAME="lo",
        PUMICE_DEVICE=AS_HERE["PUMICE_DEVICE"],
    )
    assert sorted(result.stdout.splitlines()) == ["pumice:0 1.5", "pumice:1 1.5"]
