"""Keeps a GGUF file's blocks packed when transformers loads it onto the device."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from types import MappingProxyType, SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from transformers import modeling_gguf_pytorch_utils as older
from transformers.integrations.gguf import dequant, kernels, utils
from transformers.quantizers import auto
from transformers.quantizers.quantizer_gguf import GgufHfQuantizer

from pumice.torch.quantized.packed import GGUF_FORMATS, Packed

# These change only vectors, or the order of a matrix's rows.
_KEEP_ROWS_WHOLE = (
    older.TensorProcessor,
    older.LlamaTensorProcessor,
    older.Gemma2TensorProcessor,
    older.NemotronTensorProcessor,
)
_PLACEMENT_RULES = "auto", "balanced", "balanced_low_0", "sequential"
# The experts' rows are never written out, but there must be room for them.
_MOST_CHOSEN_WEIGHTS = 1 << 26


class _Linear(utils.GgufLinear):  # type: ignore[misc]
    def forward(self, x: Tensor) -> Tensor:
        if self.input_permutation is not None:
            x = x.index_select(-1, self.input_permutation)
        return Packed(self.weight, GGUF_FORMATS[self.ggml_type], (), self.weight_name).linear(x, self.bias)


class _Embedding(utils.GgufEmbedding):  # type: ignore[misc]
    def forward(self, input_ids: Tensor) -> Tensor:
        rows = Packed(self.weight, GGUF_FORMATS[self.ggml_type], (), self.weight_name).dequantize(
            self.compute_dtype, input_ids.flatten()
        )
        return rows.view(*input_ids.shape, self.embedding_dim)


def _through_experts(inputs: Tensor, experts: Tensor, codes: Tensor, number: int) -> Tensor:
    """Multiplies each of the rows `inputs` by the matrix of its own expert, without asking the host which."""
    packed = Packed(codes.flatten(0, 1), GGUF_FORMATS[number])
    height, width = codes.shape[1], inputs.shape[1]
    rows = experts.unsqueeze(1) * height + torch.arange(height, device=experts.device)
    count = max(_MOST_CHOSEN_WEIGHTS // (height * width), 1)
    products = [
        packed.dequantize(some.dtype, chosen.flatten()).view(-1, height, width) @ some.unsqueeze(2)
        for some, chosen in zip(inputs.split(count), rows.split(count), strict=True)
    ]
    return torch.cat(products).squeeze(2)


class _Experts(utils.GgufExperts):  # type: ignore[misc]
    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        experts = top_k_index.flatten()
        inputs = hidden_states.repeat_interleave(top_k_index.shape[1], 0)
        gate, up = _through_experts(inputs, experts, self.gate_up_proj, self.gate_up_type).chunk(2, 1)
        outputs = _through_experts(self.act_fn(gate) * up, experts, self.down_proj, self.down_type)
        weighted: Tensor = outputs.unflatten(0, top_k_index.shape) * top_k_weights.unsqueeze(2)
        return weighted.sum(1).to(hidden_states.dtype)


_LAYERS = {utils.GgufLinear: _Linear, utils.GgufEmbedding: _Embedding, utils.GgufExperts: _Experts}


def _is_on_device(device_map: Any) -> bool:
    if not isinstance(device_map, dict):
        return device_map in _PLACEMENT_RULES
    return all(torch.empty(0, device=place).device.type == "pumice" for place in device_map.values())


def _is_plain(layer: torch.nn.Module) -> bool:
    """A subclass keeps its floats, and so must whatever is tied to them."""
    return type(layer) in (torch.nn.Linear, torch.nn.Embedding)


def _require_whole(header: Any) -> None:
    size = Path(header.path).stat().st_size
    for tensor in header.tensors:
        if (missing := header.data_start + tensor.offset + tensor.nbytes - size) > 0:
            format = dequant.GGML_NAME.get(tensor.ggml_type, "whole")
            raise ValueError(
                f"the GGUF tensor {tensor.name} is not {format}: the file ends {missing} bytes before it does"
            )


class _Quantizer(GgufHfQuantizer):  # type: ignore[misc]
    """transformers packs the few architectures that it calls `supported`. This packs the Llama family too."""

    stays_packed = False
    stored: Mapping[str, Any] = MappingProxyType({})
    """The file's tensors by the model's names, if they are loaded here."""

    def update_device_map(self, device_map: Any) -> Any:
        device_map = super().update_device_map(device_map)
        self.stays_packed = not self.quantization_config.dequantize and _is_on_device(device_map)
        return device_map

    def validate_environment(self, *args: Any, **kwargs: Any) -> None:
        if not self.stays_packed:
            super().validate_environment(*args, **kwargs)

    def read_header(self, gguf_file: str) -> None:
        super().read_header(gguf_file)
        if self.stays_packed:
            self.path, self.kernel = gguf_file, SimpleNamespace(supports=GGUF_FORMATS.__contains__)
            # Or else it would fetch a kernel for attention.
            self.attn_requested = True
        if self.stays_packed and self.supported:
            _require_whole(self.header)

    def _process_model_after_weight_loading(self, model: Any, **kwargs: Any) -> Any:
        # The Hub's kernels are for other devices.
        with mock.patch.object(kernels, "kernelize_ggml_layers") if self.stays_packed else nullcontext():
            return super()._process_model_after_weight_loading(model, **kwargs)

    def _process_model_before_weight_loading(self, model: Any, **kwargs: Any) -> None:
        super()._process_model_before_weight_loading(model, **kwargs)
        if self.stays_packed and not self.supported:
            self._pack_older_architecture(model)
        if self.stays_packed:
            for name, layer in self.packed_modules.items():
                layer.weight_name = name
                layer.__class__ = _LAYERS.get(type(layer), type(layer))

    def _pack_older_architecture(self, model: Any) -> None:
        import gguf

        file = gguf.GGUFReader(self.path)
        processor = older.TENSOR_PROCESSORS.get(
            file.fields["general.architecture"].contents(), older.TensorProcessor
        )
        if processor not in _KEEP_ROWS_WHOLE:
            return
        self.processor = processor(model.config.get_text_config().to_dict())
        names = older.get_gguf_hf_weights_map(model, self.processor)
        self.stored = {names[tensor.name]: tensor for tensor in file.tensors if tensor.name in names}
        plan = {
            name: int(tensor.tensor_type)
            for name, tensor in self.stored.items()
            if tensor.tensor_type in GGUF_FORMATS and _is_plain(model.get_submodule(name.rpartition(".")[0]))
        }
        # Its own table of sizes lacks Q5_0 and Q5_1.
        with mock.patch.dict(dequant.GGML_BLOCK, gguf.GGML_QUANT_SIZES):
            self.packed_modules = utils.replace_with_gguf_modules(model, plan, self.kernel, self.dtype)

    def get_state_dict(self, checkpoint_file: str, model: Any) -> Any:
        if not self.stored:
            return super().get_state_dict(checkpoint_file, model)
        return {
            name: self._convert(tensor, name in self.packed_modules) for name, tensor in self.stored.items()
        }

    def _convert(self, stored: Any, stays_packed: bool) -> Tensor:
        import gguf

        array = stored.data if stays_packed else gguf.dequantize(stored.data, stored.tensor_type)
        converted = self.processor.process(weights=array, name=stored.name).weights
        return torch.tensor(converted, dtype=None if stays_packed else self.dtype)


def keep_gguf_packed() -> None:
    auto.AUTO_QUANTIZER_MAPPING["gguf"] = _Quantizer
