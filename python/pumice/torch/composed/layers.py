"""Layers that are other layers, rearranged."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice.torch.composed.registry import aten, compose, compose_out

# PyTorch's numbers for the modes.
SUM, MEAN, MAX = range(3)


@compose(aten._embedding_bag.default, aten._embedding_bag_forward_only.default, differentiable=True)
def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = SUM,
    sparse: bool = False,
    weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, ...]:
    is_valid = (offsets[:1] == 0).all() & (offsets.diff() >= 0).all() & (offsets <= len(indices)).all()
    torch._assert_async(is_valid, "embedding_bag: offsets must rise from 0, and stay within the indices")
    rows = torch.embedding(table, indices, padding_idx, scale_grad_by_freq, sparse)
    if weights is not None:
        rows = rows * weights.unsqueeze(1)
    bags = len(offsets) - include_last_offset
    # Padding goes to one more bag, which is dropped.
    owners = torch.searchsorted(offsets, torch.arange(len(indices), device=table.device), right=True) - 1
    owners = owners.masked_fill((indices == padding_idx), bags)
    sizes = owners.new_zeros(bags + 1).index_add_(0, owners, torch.ones_like(owners))
    pooled = table.new_zeros(bags + 1, table.size(1))
    if mode == MAX:
        each = owners.unsqueeze(1).expand_as(rows)
        largest = pooled.scatter_reduce(0, each, rows.detach(), "amax", include_self=False)
        # Only the first of equal rows gets the gradient.
        places = (
            torch.arange(len(rows), device=table.device)
            .unsqueeze(1)
            .where(~(rows < largest[owners]), len(rows))
        )
        first = torch.full_like(pooled, len(rows), dtype=torch.long).scatter_reduce_(0, each, places, "amin")
        pooled = F.pad(rows, (0, 0, 0, 1)).gather(0, first)
    else:
        wide = torch.promote_types(table.dtype, torch.float32)
        pooled = pooled.to(wide).index_add(0, owners, rows.to(wide))
        pooled = pooled / sizes.clamp_min(1).unsqueeze(1) if mode == MEAN else pooled
    # The rest are for the backward operator, which is never called.
    return pooled[:bags].to(table.dtype), owners, sizes[:bags], owners.new_empty(0)


@compose(aten._batch_norm_with_update.default, differentiable=True)
def batch_norm_with_update(
    image: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, momentum: float, eps: float
) -> tuple[Tensor, ...]:
    results = torch.native_batch_norm(image, weight, bias, mean, variance, True, momentum, eps)
    return *results, image.new_empty(0, dtype=torch.uint8)


compose_out(aten._batch_norm_with_update.out, batch_norm_with_update)


@compose(aten._weight_norm_interface.default, differentiable=True)
def weight_norm(direction: Tensor, length: Tensor, dim: int = 0) -> tuple[Tensor, Tensor]:
    rows = direction.movedim(dim, 0).unsqueeze(-1).flatten(1)
    dtype = torch.promote_types(direction.dtype, torch.float32)
    norms = torch.linalg.vector_norm(rows, dim=1, dtype=dtype).view(length.shape)
    return (direction * (length / norms)).to(direction.dtype), norms


@compose(aten.embedding_renorm_.default)
def embedding_renorm_(table: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    rows = table[indices.reshape(-1)]
    norms = torch.linalg.vector_norm(rows, norm_type, dim=1, keepdim=True)
    return table.index_put_(
        (indices.reshape(-1),), rows * torch.where(norms > max_norm, max_norm / (norms + 1e-7), 1)
    )


@compose(aten.glu_jvp.default)
def glu_jvp(result: Tensor, x: Tensor, dx: Tensor, dim: int) -> Tensor:
    gate, (d_value, d_logit) = x.chunk(2, dim)[1].sigmoid(), dx.chunk(2, dim)
    return d_value * gate + result * (1 - gate) * d_logit


@compose(aten.glu_backward_jvp.default)
def glu_backward_jvp(_: Tensor, grad: Tensor, x: Tensor, d_grad: Tensor, dx: Tensor, dim: int) -> Tensor:
    (value, logit), (d_value, d_logit) = x.chunk(2, dim), dx.chunk(2, dim)
    gate = logit.sigmoid()
    slope = gate * (1 - gate)
    for_logit = slope * (d_grad * value + grad * (d_value + value * (1 - 2 * gate) * d_logit))
    return torch.cat([d_grad * gate + grad * slope * d_logit, for_logit], dim)


def take_plain_paths() -> None:
    """Of the transformer layers, whose parts get fused here."""
    torch.backends.mha.set_fastpath_enabled(False)
