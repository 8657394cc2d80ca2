"""`torch.cuda.FloatTensor` and its kin, which older scripts use to make and to convert tensors."""

from typing import Any

import torch

from pumice.patching import Function, around

KINDS = ["BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short"]


class TensorType(type):
    """Its instances are classes, as PyTorch's are, because annotations name them."""

    on_cpu: Any
    dtype: torch.dtype
    is_cuda = True

    def __call__(cls, *args: Any, device: Any = None) -> Any:
        if len(args) == 1 and isinstance(args[0], cls):
            return args[0][...]
        return cls.on_cpu(*args).cuda(device)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch.Tensor) and (value.device.type, value.dtype) == ("pumice", cls.dtype)


def _tensor_type(name: str) -> TensorType:
    on_cpu = getattr(torch, name)
    return TensorType(name, (), {"on_cpu": on_cpu, "dtype": on_cpu.dtype, "__module__": "torch.cuda"})


TYPES = {f"{kind}Tensor": _tensor_type(f"{kind}Tensor") for kind in KINDS}


def _named(kind: object) -> TensorType | None:
    if isinstance(kind, str) and kind.startswith("torch.cuda."):
        return TYPES.get(kind.removeprefix("torch.cuda."))
    return kind if isinstance(kind, TensorType) else None


def _convert(original: Function, tensor: torch.Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if kind := _named(dtype):
        return (tensor if tensor.device.type == "pumice" else tensor.cuda()).to(kind.dtype)
    return original(tensor, dtype, *args, **kwargs)


def _set_default(original: Function, name: object) -> None:
    kind = _named(name)
    original(kind.on_cpu if kind else name)
    torch.set_default_device("pumice" if kind else None)


def redirect() -> None:
    vars(torch.cuda).update(TYPES)
    around(torch.Tensor, "type")(_convert)
    around(torch, "set_default_tensor_type")(_set_default)
