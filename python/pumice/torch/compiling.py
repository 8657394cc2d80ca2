"""`torch.compile`. The queue already fuses eager code, so tracing it would only add Dynamo's checks."""

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from pumice.patching import Function, around


def _any_on_device(values: object) -> bool:
    return any(isinstance(x, torch.Tensor) and x.device.type == "pumice" for x in tree_leaves(values))


def _chosen_at_first_call(eager: Function, compiled: Function) -> Function:
    chosen: Function | None = None

    @functools.wraps(compiled)
    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal chosen
        if chosen is None:
            chosen = eager if _any_on_device((args, kwargs)) else compiled
        return chosen(*args, **kwargs)

    return call


def _compile(original: Function, model: Any = None, **options: Any) -> Any:
    compiled = original(model, **options)
    # In torch 2.11 the default cannot be changed.
    backend = options.get("backend") or getattr(torch.compiler, "get_default_backend", lambda: "inductor")()
    if backend != "inductor" or model is None or compiled is model or isinstance(model, type):
        return compiled
    if not isinstance(model, torch.nn.Module):
        return _chosen_at_first_call(model, compiled)
    # The wrapper stays, because scripts and checkpoints name its `_orig_mod`.
    compiled.forward = _chosen_at_first_call(model, compiled.forward)
    return compiled


def _compile_graph(inductor: Function, settings: object, graph: Any, *args: Any, **kwargs: Any) -> Any:
    """For code that reaches the device though its arguments do not. Inductor has no code for the device."""
    if _any_on_device([node.meta.get("example_value") for node in graph.graph.nodes]):
        return graph.forward
    return inductor(settings, graph, *args, **kwargs)


def register() -> None:
    around(torch, "compile")(_compile)
    around(torch._TorchCompileInductorWrapper, "__call__")(_compile_graph)
