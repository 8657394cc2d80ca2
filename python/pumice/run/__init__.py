"""What `pumice run` changes in a program, and in every Python process that the program starts.

`stand_ins` goes first on PYTHONPATH. It holds the modules that scripts for other tools import, and a
`sitecustomize` that calls `install`.
"""

import os
import sys
import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pumice.keras_environment import choose_pumice
from pumice.run.import_hooks import ImportHooks


def environment() -> dict[str, str]:
    folders = [str(Path(__file__).with_name("stand_ins")), os.environ.get("PYTHONPATH")]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, folders)),
        "_PUMICE_PREFIX": sys.prefix,
        # Hugging Face's libraries would download kernels that are compiled for CUDA.
        "USE_HUB_KERNELS": "0",
    }


def install() -> None:
    """Imports no framework, since a script may use only one, and may set it up before importing it."""
    hooks = ImportHooks(
        before={"keras": choose_pumice},
        after={
            "torch": _redirect_torch,
            "keras": lambda _: import_module("pumice.keras"),
            "keras.src.utils.module_utils": _hide_tensorflow_from_keras,
            "tensorboard.compat": _hide_tensorflow_from_tensorboard,
        },
    )
    sys.meta_path.insert(0, hooks)


def _redirect_torch(_: ModuleType) -> None:
    # What the script asks of CUDA will not reach it.
    warnings.filterwarnings("ignore", "CUDA is available, but importing pumice.torch")
    from pumice.run import cuda, fallbacks

    cuda.redirect()
    fallbacks.report_at_exit()


# These two work without TensorFlow, but would take the stand-in for the real one.


def _hide_tensorflow_from_keras(lazy_modules: ModuleType) -> None:
    vars(lazy_modules.tensorflow).update(_available=False, executing_eagerly=lambda: True)


def _hide_tensorflow_from_tensorboard(compat: ModuleType) -> None:
    # It asks whether this module exists, in either of two ways.
    name = f"{compat.__name__}.notf"
    sys.modules[name] = vars(compat)["notf"] = ModuleType(name)
