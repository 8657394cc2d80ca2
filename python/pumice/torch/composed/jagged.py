"""What jagged nested tensors ask of a device: padding, and attention."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice.patching import Function, around
from pumice.torch.composed.registry import aten, compose


def _only(offsets: list[Tensor]) -> Tensor:
    if len(offsets) != 1 or offsets[0].dim() != 1:
        raise RuntimeError("expected the offsets of one jagged dimension")
    return offsets[0]


@compose(aten._jagged_to_padded_dense_forward.default)
def pad(values: Tensor, offsets: list[Tensor], max_lengths: list[int], padding: float = 0) -> Tensor:
    starts, (length,) = _only(offsets), max_lengths
    if not values.is_floating_point() and not values.is_complex() and values.dtype != torch.bool:
        # The schema makes it a float, which may have rounded past the dtype's end.
        limits = torch.iinfo(values.dtype)
        padding = int(min(max(padding, limits.min), limits.max))
    if len(values) == 0:
        return values.new_full([len(starts) - 1, length, *values.shape[1:]], padding)
    places = starts[:-1, None] + torch.arange(length, device=values.device)
    is_padding = places >= starts[1:, None]
    rows = values[places.masked_fill(is_padding, 0)]
    return rows.masked_fill_(is_padding.view(*places.shape, *[1] * (values.dim() - 1)), padding)


@compose(aten._padded_dense_to_jagged_forward.default)
def unpad(padded: Tensor, offsets: list[Tensor], total: int | None = None) -> Tensor:
    starts = _only(offsets)
    places = torch.arange(int(starts[-1]) if total is None else total, device=padded.device)
    owners = torch.searchsorted(starts, places, right=True) - 1
    return padded[owners, places - starts[owners]]


def _padded(nested: Tensor) -> Tensor:
    """From (batch, position, ...), to the longest sequence's length."""
    return nested.to_padded_tensor(0, (len(nested), nested._get_max_seqlen(), *nested.shape[2:]))  # type: ignore[attr-defined]


def _attend(
    original: Function,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """One fused attention over the padded sequences."""
    from torch.nested._internal.nested_tensor import nested_from_padded
    from torch.nested._internal.sdpa import _validate_sdpa_input

    _validate_sdpa_input(query, key, value, attn_mask)
    along = query.dim() - 2
    if query.device.type != "pumice" or query._ragged_idx != along:  # type: ignore[attr-defined]
        result: Tensor = original(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
        return result
    query, key, value = (x if along == 1 else x.transpose(1, along) for x in (query, key, value))
    query, key, value = (x if x.lengths() is None else x.contiguous() for x in (query, key, value))  # type: ignore[attr-defined]
    starts, key_starts = query.offsets(), key.offsets()  # type: ignore[attr-defined]
    queries, keys, values = (_padded(each).transpose(1, along) for each in (query, key, value))
    mask = None
    # A sequence that looks back at itself never sees its padding.
    if not is_causal or query.size(1) != key.size(1):
        places = torch.arange(keys.size(-2), device=keys.device)
        mask = places < key_starts.diff().view(-1, *[1] * (keys.dim() - 1))
        if is_causal:
            mask = mask & (places <= torch.arange(queries.size(-2), device=keys.device)[:, None])
    output = F.scaled_dot_product_attention(
        queries, keys, values, mask, dropout_p, mask is None, scale=scale, enable_gqa=enable_gqa
    )
    result = nested_from_padded(
        output.transpose(1, along),
        starts,
        max_seqlen=queries.size(-2),
        sum_S=len(query._values),  # type: ignore[arg-type]
    )
    return result if along == 1 else result.transpose(1, along)


def attend_on_the_device() -> None:
    from torch.nested._internal import ops

    around(ops, "jagged_scaled_dot_product_attention")(_attend)
