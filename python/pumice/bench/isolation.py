"""Runs code in a fresh process.

A process can register only one outside PyTorch device, and doing so breaks CUDA's backward pass. A fresh
process also has a true first call, and its crash ends nothing else.
"""

import multiprocessing
import os
import pkgutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

# Importing these takes seconds and touches no device, so children are forked from a server that has done it.
PRELOADED = ["pumice.bench.tasks", "pumice.bench.dispatching", "pumice.bench.jobs.vision"]
SECONDS_TO_END = 2

if sys.platform == "linux":
    _context = multiprocessing.get_context("forkserver")
else:
    _context = multiprocessing.get_context("spawn")


def preload(modules: Iterable[str]) -> None:
    """Has an effect only before the first child starts."""
    PRELOADED.extend(module for module in modules if module not in PRELOADED)


class ChildError(RuntimeError):
    """The message is one line. `log` has the traceback, and whatever the child printed."""

    def __init__(self, reason: str, log: str) -> None:
        super().__init__(reason)
        self.log = log


def _requests(parent: Connection) -> Iterator[str | None]:
    with suppress(EOFError, ConnectionError):
        while True:
            yield parent.recv()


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
        made = pkgutil.resolve_name(function)(argument)
        for method in _requests(parent):
            parent.send((getattr(made, method)() if method else made, None))
    except Exception as error:
        traceback.print_exc()
        parent.send((None, f"{type(error).__name__}: {error}".splitlines()[0].removeprefix("RuntimeError: ")))


class Worker:
    """A process that calls "module:function", which only it imports, and keeps the result until closed."""

    def __init__(
        self, function: str, argument: object, environment: Mapping[str, str], timeout: float
    ) -> None:
        """`timeout` bounds the sum of all waits for an answer."""
        self._timeout = self._seconds_left = timeout
        self._folder = tempfile.TemporaryDirectory(prefix="pumice-")
        self._log = Path(self._folder.name) / "log"
        self._log.touch()
        _context.set_forkserver_preload(PRELOADED)
        self._pipe, theirs = _context.Pipe()
        # A child starts with the server's environment, which may be older than this process's.
        environment = {**os.environ, **environment}
        self._child = _context.Process(
            target=_serve, args=(function, argument, environment, self._log, theirs)
        )
        with theirs:
            self._child.start()

    def ask(self, method: str | None = None) -> Any:  # noqa: ANN401
        """What that method of the result returns, or else the result. Raises ChildError if none comes."""
        start = time.perf_counter()
        # A child that has ended may still have left its reason in the pipe.
        with suppress(ConnectionError):
            self._pipe.send(method)
        try:
            if self._pipe.poll(max(self._seconds_left, 0)):
                answer, reason = self._pipe.recv()
            else:
                answer, reason = None, f"it took more than {self._timeout:g} s; --timeout allows longer"
        except (EOFError, ConnectionError):
            self._child.join(self._timeout)
            last_words = self._printed().strip().splitlines()[-1:]
            ending = f"its process ended with status {self._child.exitcode}"
            answer, reason = None, ": ".join([ending, *last_words])
        self._seconds_left -= time.perf_counter() - start
        if reason is not None:
            raise ChildError(reason, self._printed())
        return answer

    def _printed(self) -> str:
        return self._log.read_text(errors="replace")

    def close(self) -> None:
        # A child that is killed leaks its semaphores, so it may first end by itself.
        self._pipe.close()
        try:
            self._child.join(SECONDS_TO_END)
        finally:
            self._child.kill()
            self._child.join()
            self._folder.cleanup()


def run_isolated(function: str, argument: object, environment: Mapping[str, str], timeout: float) -> Any:  # noqa: ANN401
    """Calls "module:function", which only the child imports. Raises ChildError if that gives no answer."""
    with closing(Worker(function, argument, environment, timeout)) as worker:
        return worker.ask()
