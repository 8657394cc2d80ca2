"""Python imports this as it starts, in every process under `pumice run`."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path


def _run_the_one_that_this_hides() -> None:
    others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


# A script may start a tool that has a Python of its own, with no Pumice in it.
if os.environ.get("_PUMICE_PREFIX") == os.path.realpath(sys.prefix):
    import pumice.run

    pumice.run.install()
_run_the_one_that_this_hides()
