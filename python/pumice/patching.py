"""Applies the entries of `pumice.patches`, each as soon as the module that it waits for has been imported."""

import functools
import pkgutil
import sys
import threading
import warnings
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

from pumice.import_hooks import ImportHooks
from pumice.patches import PATCHES, Patch

Function = Callable[..., Any]

_pending: set[Patch] = set()
_being_imported: set[str] = set()
_applying = threading.Lock()


class PatchWarning(RuntimeWarning):
    """A library no longer has what a patch changes."""


def apply(patches: Iterable[Patch]) -> None:
    """Imports no library. A patch for one that is not imported yet waits until it is."""
    _watch_imports()
    _pending.update(patches)
    _apply_those_ready()


def _modules_of(patch: Patch) -> set[str]:
    return {patch.after, patch.function.partition(":")[0]}


@functools.cache
def _watch_imports() -> None:
    """Of every entry, because under `pumice run` a library imports torch, and so the device, halfway."""
    names = {name for patch in PATCHES for name in _modules_of(patch)}
    before = {name: functools.partial(_being_imported.add, name) for name in names}
    sys.meta_path.insert(0, ImportHooks(before, dict.fromkeys(names, _finish_import)))


def _finish_import(module: ModuleType) -> None:
    _being_imported.discard(module.__name__)
    _apply_those_ready()


def _is_ready(patch: Patch) -> bool:
    is_imported = sys.modules.get(patch.after) is not None
    return patch in _pending and is_imported and _being_imported.isdisjoint(_modules_of(patch))


def _apply_those_ready() -> None:
    # A patch's own imports come back here, and must not start the next one.
    if not _applying.acquire(blocking=False):
        return
    try:
        while patch := next(filter(_is_ready, PATCHES), None):
            _pending.remove(patch)
            _apply_or_warn(patch)
    finally:
        _applying.release()


def _apply_or_warn(patch: Patch) -> None:
    """Another version of a library must still import, since the program may not use it on the device."""
    try:
        pkgutil.resolve_name(patch.function)()
    except (AttributeError, ImportError) as error:
        library = patch.library
        warnings.warn(
            f"Pumice patches {library.name} because {patch.reason}, but cannot patch this version: {error}. "
            f'To get a tested one: pip install "{library.name}{library.tested}"',
            PatchWarning,
            stacklevel=1,
        )


def around(owner: object, *names: str) -> Callable[[Function], Function]:
    """Makes each of `owner`'s `names` call the decorated function, with the original as first argument."""

    def replace(advice: Function) -> Function:
        for name in names:
            advised = _advised(getattr(owner, name), advice)
            if isinstance(owner, ModuleType):
                # Pickle finds a function by these.
                advised.__module__, advised.__qualname__ = owner.__name__, name
            setattr(owner, name, advised)
        return advice

    return replace


def around_everywhere(module: ModuleType, name: str) -> Callable[[Function], Function]:
    """As `around`, for a function that other modules may have imported already."""

    def replace(advice: Function) -> Function:
        replace_everywhere(module, name, _advised(getattr(module, name), advice))
        return advice

    return replace


def replace_everywhere(module: ModuleType, name: str, replacement: object) -> None:
    """Also in each module that has the same object under the same name."""
    original = getattr(module, name)
    for importer in list(sys.modules.values()):
        # Any ordinary look-up would make a lazy module load.
        names = (
            object.__getattribute__(importer, "__dict__") if issubclass(type(importer), ModuleType) else {}
        )
        if names.get(name) is original:
            names[name] = replacement


def _advised(original: Function, advice: Function) -> Function:
    @functools.wraps(original)
    def advised(*args: Any, **kwargs: Any) -> Any:
        return advice(original, *args, **kwargs)

    return advised
