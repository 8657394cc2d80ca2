"""Pumice as an execution provider for ONNX Runtime.

>>> session = pumice.onnx.session("model.onnx")
>>> outputs = session.run(None, {"input": array})
"""

import ctypes
import importlib.util
import os
import re
import sys
import threading
import warnings
from collections import Counter
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import onnxruntime as ort
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from pumice import _core, parts, patches, patching
from pumice.libraries.onnxruntime import given_weights

__all__ = ["CpuNode", "cpu_nodes", "ep_devices", "get_ep_names", "get_library_path", "session", "to_device"]

_PROVIDER = "PumiceExecutionProvider"
_CANNOT_SAVE = (
    "ONNX Runtime cannot save a model whose nodes Pumice has compiled, so leave optimized_model_filepath "
    "unset. To keep an optimised model, save it from a session on the CPU provider at ORT_ENABLE_BASIC, and "
    "load that"
)
_LOST_CAPTURE = "only a body reads"
_registering = threading.Lock()


class CpuNode(NamedTuple):
    """A node that ONNX Runtime's CPU provider runs."""

    op_type: str
    name: str


_refused: WeakKeyDictionary[ort.InferenceSession, Counter[CpuNode]] = WeakKeyDictionary()

patching.apply(patches.FOR_ONNX)


def get_ep_names() -> list[str]:
    """The provider's name, as ONNX Runtime lists it."""
    return [_PROVIDER]


def get_library_path() -> str:
    """The library to pass to `onnxruntime.register_execution_provider_library`."""
    if path := parts.onnx_provider():
        return _in_ascii(str(path))
    raise RuntimeError("this Pumice was built without ONNX Runtime's headers, and so without its provider")


def _in_ascii(path: str) -> str:
    """On Windows, ONNX Runtime turns a library's path into the ANSI code page, and fails if it cannot."""
    if sys.platform == "win32" and not path.isascii():
        short = ctypes.create_unicode_buffer(32_768)
        ctypes.windll.kernel32.GetShortPathNameW(path, short, len(short))
        return short.value or path
    return path


def ep_devices() -> list[ort.OrtEpDevice]:
    """ONNX Runtime's entries for `pumice:0`, `pumice:1` and so on. Registers the library if nobody has."""

    def listed() -> list[ort.OrtEpDevice]:
        return [device for device in ort.get_ep_devices() if device.ep_name == _PROVIDER]

    if not _core.devices():
        raise RuntimeError(_core.explain_absence())
    with _registering:
        if not listed():
            ort.register_execution_provider_library(_PROVIDER, get_library_path())
    return listed()


def _ep_device(index: int) -> ort.OrtEpDevice:
    devices = ep_devices()
    if not 0 <= index < len(devices):
        raise ValueError(f"there is no device pumice:{index}; ONNX Runtime lists {len(devices)}")
    return devices[index]


def _latest_refusals() -> list[tuple[CpuNode, str]]:
    """Each node that the provider refused, with the reason."""
    ask = ctypes.CDLL(get_library_path()).pumice_latest_refusals
    ask.restype = ctypes.c_char_p
    lines = re.findall(r"^(.*?)\t(.*)\t(.*)$", ask().decode(), re.MULTILINE)
    return [(CpuNode(op_type, name), reason) for op_type, name, reason in lines]


def _can_restore_a_capture(model: str | os.PathLike[str] | bytes) -> bool:
    is_lost = any(reason.startswith(_LOST_CAPTURE) for _, reason in _latest_refusals())
    if not is_lost or importlib.util.find_spec("onnx") is None:
        return False
    from pumice.onnx_rewrites import is_protobuf

    return is_protobuf(model)


def _load(model: str | os.PathLike[str] | bytes, options: ort.SessionOptions) -> ort.InferenceSession:
    try:
        # Otherwise any error here would quietly give a session on the CPU.
        return ort.InferenceSession(model, options, enable_fallback=False)
    except Fail as error:
        if "contains compiled nodes" in str(error):
            raise Fail(_CANNOT_SAVE) from error
        raise


def _load_with_rewrites(
    model: str | os.PathLike[str] | bytes, options: ort.SessionOptions
) -> ort.InferenceSession:
    """Few models need any, so the others are never parsed here."""
    if weights := given_weights.get(options):
        from pumice.onnx_rewrites import with_weights

        model = with_weights(model, options, weights)
    try:
        loaded = _load(model, options)
        if not _can_restore_a_capture(model):
            return loaded
        del loaded
    except Fail:
        if not _can_restore_a_capture(model):
            raise
    from pumice.onnx_rewrites import reading_captured_inputs

    return _load(reading_captured_inputs(model, options), options)


def session(
    model: str | os.PathLike[str] | bytes, options: ort.SessionOptions | None = None, *, device: int = 0
) -> ort.InferenceSession:
    """Loads a model on `pumice:DEVICE`. The provider is added to `options`, so they serve one session.

    Nodes that are left to the CPU give a warning, or an error with PUMICE_STRICT=1.
    """
    options = options or ort.SessionOptions()
    options.add_provider_for_devices([_ep_device(device)], {})
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    loaded = _load_with_rewrites(model, options)
    refusals = _latest_refusals()
    _refused[loaded] = Counter(node for node, _ in refusals)
    if left := Counter(node.op_type for node in cpu_nodes(loaded)):
        summary = ", ".join(f"{count} {op_type}" for op_type, count in left.most_common())
        reasons = {node.op_type: reason for node, reason in refusals}
        summary += "".join(f"\n  {op_type}: {reason}" for op_type, reason in reasons.items())
        if _core.is_strict():
            raise RuntimeError(f"PUMICE_STRICT is set, and these nodes would run on the CPU: {summary}")
        warnings.warn(f"Pumice leaves these nodes to the CPU: {summary}", stacklevel=2)
    return loaded


def cpu_nodes(loaded: ort.InferenceSession) -> list[CpuNode]:
    """The nodes that Pumice does not run, in a session that `session` made."""
    assigned = Counter(
        CpuNode(node.op_type, node.name)
        for subgraph in loaded.get_provider_graph_assignment_info()
        if subgraph.ep_name != _PROVIDER
        for node in subgraph.get_nodes()
    )
    return list((assigned | _refused.get(loaded, Counter())).elements())


def to_device(array: np.ndarray, device: int = 0) -> ort.OrtValue:
    """A copy in the device's memory, for I/O binding."""
    memory = _ep_device(device).memory_info(ort.OrtDeviceMemoryType.DEFAULT)
    return ort.OrtValue.ortvalue_from_numpy(
        np.asarray(array, order="C"), "gpu", device, memory.device_vendor_id
    )
