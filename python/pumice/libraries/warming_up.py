"""Before loading a model, some libraries make CUDA's allocator grow, with one tensor of about its size."""

import sys
from typing import Any

import torch

from pumice.patching import Function, around, around_everywhere


def _warm_up_others(original: Function, model: Any, device_map: dict[str, Any], *args: Any) -> None:
    others = {
        name: at for name, at in device_map.items() if at == "disk" or torch.device(at).type != "pumice"
    }
    original(model, others, *args)


def skip_in_transformers() -> None:
    around(sys.modules["transformers.modeling_utils"], "caching_allocator_warmup")(_warm_up_others)


def skip_in_diffusers() -> None:
    loading = sys.modules["diffusers.models.model_loading_utils"]
    around_everywhere(loading, "_caching_allocator_warmup")(_warm_up_others)
