"""A copy that refuses to be written, because the writer would take it for the original."""

from typing import Any

import torch
from torch import Tensor

_WRITING_METHODS = {"__set__", "__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__"}


class ReadOnly(Tensor):
    complaint: str

    @staticmethod
    def of(tensor: Tensor, complaint: str) -> "ReadOnly":
        copy = tensor.as_subclass(ReadOnly)
        copy.complaint = complaint
        return copy

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        # torch.nn.init names its first argument.
        first, name = args[0] if args else kwargs.get("tensor"), func.__name__
        is_in_place = name.endswith("_") and not name.endswith("__") and name != "requires_grad_"
        sets_flag = name == "__set__" and func.__self__ is not Tensor.data
        written = first if (is_in_place or name in _WRITING_METHODS) and not sets_flag else kwargs.get("out")
        if isinstance(written, ReadOnly):
            raise RuntimeError(written.complaint)
        with torch._C.DisableTorchFunctionSubclass():
            result = func(*args, **kwargs)
            if not isinstance(first, ReadOnly) or type(result) is not Tensor:
                return result
            is_view = torch._C._is_alias_of(result, first)  # type: ignore[attr-defined]
            return ReadOnly.of(result, first.complaint) if is_view else result
