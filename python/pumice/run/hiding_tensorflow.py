"""Libraries that work without TensorFlow, but would take the stand-in for the real one."""

import sys
from types import ModuleType


def from_keras() -> None:
    lazy_modules = sys.modules["keras.src.utils.module_utils"]
    vars(lazy_modules.tensorflow).update(_available=False, executing_eagerly=lambda: True)


def from_tensorboard() -> None:
    # It asks whether this module exists, in either of two ways.
    name = "tensorboard.compat.notf"
    sys.modules[name] = vars(sys.modules["tensorboard.compat"])["notf"] = ModuleType(name)
