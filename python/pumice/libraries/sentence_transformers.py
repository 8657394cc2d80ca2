"""The device that a model takes when it is given none."""

import os

from sentence_transformers.util import environment

from pumice.patching import Function, around_everywhere
from pumice.torch import devices


def _default_device(_: Function) -> str:
    rank = int(os.environ.get("LOCAL_RANK", -1))
    return f"pumice:{devices.current_device() if rank < 0 else rank % devices.device_count()}"


def default_to_the_device() -> None:
    around_everywhere(environment, "get_device_name")(_default_device)
