"""Loads the compiled plug-in. PyTorch keeps its binary interface only within a series, such as 2.13."""

import torch

from pumice import _core

_REBUILD = """build Pumice for this torch, from the folder of its source (see docs/installing.md):
  pip install --no-deps --force-reinstall ."""


def _load() -> None:
    built_for = _core.torch_series
    if not built_for:
        raise ImportError(f"Pumice was built without PyTorch. To add it, {_REBUILD}")
    remedy = f'Either install that:\n  pip install --force-reinstall "torch=={built_for}.*"\nor {_REBUILD}'
    if not torch.__version__.startswith(f"{built_for}."):
        raise ImportError(
            f"torch {torch.__version__} is installed, but Pumice was built for torch {built_for}. {remedy}"
        )
    try:
        from pumice import _torch  # noqa: F401
    except ImportError as error:
        raise ImportError(f"Pumice was built for another build of torch {built_for}. {remedy}") from error


_load()
