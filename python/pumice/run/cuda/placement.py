"""The functions that make a tensor on a device, or move one there."""

from typing import Any

import torch
from torch.jit import _builtins
from torch.utils import _device

from pumice.patching import Function, around
from pumice.run.cuda.names import asker_calls_cuda, call_translated, translated
from pumice.torch.devices import Device, index_of
from pumice.torch.streams import MakesItsBase

_Generator = torch.Generator


class _GeneratorType(MakesItsBase, type(_Generator)):  # type: ignore[misc]
    pass


class Generator(_Generator, metaclass=_GeneratorType):
    def __new__(cls, device: Device = "cpu") -> Any:
        return _Generator(translated(device))


def _on_translated_device(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    if "device" in kwargs:
        kwargs["device"] = translated(kwargs["device"])
    return function(*args, **kwargs)


def _redirect_factories() -> None:
    names = {"asarray", "new", "new_tensor"} | {
        schema.name.removeprefix("aten::")
        for schema in torch._C._jit_get_all_schemas()
        if any(argument.name == "device" and argument.kwarg_only for argument in schema.arguments)
    }
    # A default device applies to the functions in this cached set, which must be the originals.
    _device._device_constructors()
    for name in names & vars(torch).keys():
        operator = _builtins._find_builtin(getattr(torch, name))
        around(torch, name)(_on_translated_device)
        if operator:
            # TorchScript knows its operators by identity.
            _builtins._register_builtin(getattr(torch, name), operator)
    around(torch.Tensor, *(name for name in names if name.startswith("new")))(_on_translated_device)
    around(torch.fft, "fftfreq", "rfftfreq")(_on_translated_device)


def _pumice_device(device: Device) -> torch.device:
    return torch.device("pumice", index_of(translated(device)))


def _tensor_cuda(
    _: Function, tensor: torch.Tensor, device: Device = None, non_blocking: bool = False, **options: Any
) -> Any:
    return tensor.to(_pumice_device(device), non_blocking=non_blocking, **options)


def _storage_cuda(_: Function, storage: Any, device: Device = None, non_blocking: bool = False) -> Any:
    return storage.to(device=_pumice_device(device), non_blocking=non_blocking)


def _is_cuda(tensor: torch.Tensor) -> bool:
    return not asker_calls_cuda() and tensor.device.type == "pumice"


def _restore_storage(storage: Any, location: str) -> Any:
    return storage.cuda(location) if location.startswith("cuda") else None


def _load(original: Function, f: object, map_location: object = None, *args: Any, **kwargs: Any) -> Any:
    if isinstance(map_location, dict):
        # The script's own files say "pumice", and CUDA's say "cuda".
        map_location = map_location | {translated(saved): new for saved, new in map_location.items()}
    return original(f, map_location, *args, **kwargs)


def redirect() -> None:
    _redirect_factories()
    vars(torch).update(Generator=Generator)
    around(torch.Tensor, "to")(call_translated)
    around(torch.Tensor, "cuda")(_tensor_cuda)
    around(torch.UntypedStorage, "cuda")(_storage_cuda)
    torch.Tensor.is_cuda = property(_is_cuda)  # type: ignore[assignment]
    # Both `torch.set_default_device` and `with torch.device(...)` make one of these.
    around(_device.DeviceContext, "__init__")(call_translated)
    around(torch, "load")(_load)
    # It is gone in torch 2.16.
    if hasattr(torch.jit, "load"):
        around(torch.jit, "load")(call_translated)
    # For `map_location`, and for files that CUDA saved. PyTorch's own entry for CUDA is at 20.
    torch.serialization.register_package(19, lambda _: None, _restore_storage)
