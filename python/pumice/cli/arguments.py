"""Types of command-line argument. Each refuses a bad value before any work starts."""

import argparse
import os
from pathlib import Path


def duration(text: str) -> float:
    if not 0 < float(text) <= 24 * 60 * 60:
        raise argparse.ArgumentTypeError(f"expected seconds, above 0 and at most a day, but got {text}")
    return float(text)


def count(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"expected 0 or more, but got {text}")
    return int(text)


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def writable(text: str) -> Path:
    # A script may change the working folder.
    path = Path(text).absolute()
    existed = os.path.lexists(path)
    try:
        path.open("a").close()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot write {text}: {error.strerror}") from error
    if not existed:
        path.unlink()
    return path
