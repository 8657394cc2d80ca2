"""Changes to other libraries' functions, for where they offer no hook."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

Function = Callable[..., Any]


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


def _advised(original: Function, advice: Function) -> Function:
    @functools.wraps(original)
    def advised(*args: Any, **kwargs: Any) -> Any:
        return advice(original, *args, **kwargs)

    return advised
