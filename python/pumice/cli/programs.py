"""What `pumice tune` and `pumice profile` run: a user's script, or workloads of the benchmark."""

import argparse
import importlib
import runpy
import sys
from collections.abc import Callable

from pumice import _core
from pumice.bench.sides import require_packages
from pumice.bench.workloads import WORKLOADS, size_for
from pumice.cli.arguments import existing_file
from pumice.devices import in_use


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workload",
        action="append",
        choices=WORKLOADS,
        metavar="NAME",
        help="one of `pumice bench`'s, in place of a script",
    )
    parser.add_argument("script", nargs="?", type=existing_file, metavar="SCRIPT", help="a Python program")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGS", help="the script's own")


def run_script(options: argparse.Namespace) -> object:
    """Runs it as `python` would. Gives its globals, so that what they hold still counts as wanted."""
    sys.argv = [str(options.script), *options.arguments]
    sys.path.insert(0, str(options.script.resolve().parent))
    try:
        # The script may change the working folder, and then use `__file__`.
        return runpy.run_path(str(options.script.absolute()), run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
        return None
    except (RuntimeError, OSError) as error:
        # The command would take these for its own, and print only their message.
        sys.excepthook(type(error), error, error.__traceback__)
        raise SystemExit(1) from error


def build_workload(name: str) -> Callable[[], object]:
    require_packages("a workload", "torch", "torchvision")
    _core.open_device(0)
    importlib.import_module("pumice.torch")
    return WORKLOADS[name].build("pumice", size_for(in_use()[0]))
