"""Adds winners to the tuning file."""

from filelock import FileLock

from pumice import _core


def save_winners(winners: dict[str, str]) -> None:
    """Writers would lose each other's winners without the lock. Readers see the file replaced whole."""
    file = _core.tuning_file().resolve()
    try:
        with FileLock(f"{file}.lock"):
            _core.save_winners(0, winners)
    except OSError as error:
        raise RuntimeError(f"the tuning file {file} cannot be written: {error.strerror}") from error
