"""Runs a function in a fresh process.

A process can register only one outside PyTorch device, and doing so breaks CUDA's backward pass. A fresh
process also has a true first call, and its crash ends nothing else.
"""

import multiprocessing
import os
import pkgutil
import sys
import tempfile
import traceback
from collections.abc import Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Importing these takes seconds and touches no device, so children are forked from a server that has done it.
PRELOADED = ["pumice.bench.tasks", "pumice.bench.jobs.vision"]

if sys.platform == "linux":
    _context = multiprocessing.get_context("forkserver")
else:
    _context = multiprocessing.get_context("spawn")


class ChildError(RuntimeError):
    """The message is one line. `log` has the traceback, and whatever the child printed."""

    def __init__(self, reason: str, log: str) -> None:
        super().__init__(reason)
        self.log = log


def _serve(
    function: str, argument: object, environment: Mapping[str, str], log: Path, parent: Connection
) -> None:
    os.environ.update(environment)
    # The parent removes this folder, even after a crash.
    tempfile.tempdir = str(log.parent)
    with log.open("ab") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    try:
        parent.send((pkgutil.resolve_name(function)(argument), None))
    except Exception as error:
        traceback.print_exc()
        parent.send((None, f"{type(error).__name__}: {error}".splitlines()[0].removeprefix("RuntimeError: ")))


def run_isolated(function: str, argument: object, environment: Mapping[str, str], timeout: float) -> Any:  # noqa: ANN401
    """Calls "module:function", which only the child imports. Raises ChildError if that gives no answer."""
    _context.set_forkserver_preload(PRELOADED)
    receiver, sender = _context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="pumice-") as folder, receiver:
        log = Path(folder) / "log"
        log.touch()
        # A child starts with the server's environment, which may be older than this process's.
        environment = {**os.environ, **environment}
        child = _context.Process(target=_serve, args=(function, argument, environment, log, sender))
        with sender:
            child.start()
        try:
            if receiver.poll(timeout):
                answer, reason = receiver.recv()
            else:
                answer, reason = None, f"it took more than {timeout:g} s; --timeout allows longer"
        except EOFError:
            child.join(timeout)
            last_words = log.read_text(errors="replace").strip().splitlines()[-1:]
            answer, reason = None, ": ".join([f"its process ended with status {child.exitcode}", *last_words])
        finally:
            child.kill()
            child.join()
        if reason is not None:
            raise ChildError(reason, log.read_text(errors="replace"))
    return answer
