"""Checking, converting and choosing a sparse tensor's entries."""

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose
from pumice.torch.composed.sparse.entries import (
    along_entries,
    coo,
    equal_pairs,
    groups,
    look_up,
    positions,
    sums_by,
    with_values,
)
from pumice.torch.composed.sparse.registry import COO, as_on_the_cpu, compose_sparse


def owners_of(starts: Tensor, count: int) -> Tensor:
    """For each of `count` entries, its row, given where each row starts. Rows may come in batches."""
    # Where rows end, the number goes up by how many end there. So only the rows are searched for.
    ends = starts[..., 1:].clamp(0, count)
    steps = torch.searchsorted(ends, ends, right=True) - torch.searchsorted(ends, ends)
    rises = steps.new_zeros(*ends.shape[:-1], count + 1).scatter_(-1, ends.long(), steps)
    return rises[..., :count].cumsum(-1)


@compose(aten._convert_indices_from_coo_to_csr.default)
def compress(rows: Tensor, size: int, *, out_int32: bool = False) -> Tensor:
    wanted = torch.arange(size + 1, device=rows.device, dtype=rows.dtype)
    return torch.searchsorted(rows.reshape(-1), wanted, out_int32=out_int32)


@compose(aten._convert_indices_from_csr_to_coo.default)
def expand(starts: Tensor, columns: Tensor, *, out_int32: bool = False, transpose: bool = False) -> Tensor:
    places = [torch.arange(size, device=columns.device) for size in columns.shape]
    batches = torch.meshgrid(places, indexing="ij")[:-1]
    rows = owners_of(starts, columns.size(-1))
    indices = torch.stack([*batches, *((columns, rows) if transpose else (rows, columns))])
    return indices.flatten(1).to(torch.int32 if out_int32 else torch.int64)


@compose(aten._validate_compressed_sparse_indices.default)
def validate(by_row: bool, starts: Tensor, columns: Tensor, height: int, width: int, count: int) -> None:
    outer, inner = ("crow_indices", "col_indices") if by_row else ("ccol_indices", "row_indices")
    lengths = starts.diff()
    rules = {
        f"`{outer}[..., 0] == 0`": starts[..., 0] == 0,
        f"`{outer}[..., -1] == nnz`": starts[..., -1] == count,
        f"`0 <= {outer}[..., 1:] - {outer}[..., :-1] <= {width}`": (lengths >= 0) & (lengths <= width),
        f"`0 <= {inner} < {width}`": (columns >= 0) & (columns < width),
        f"`{inner} are sorted and distinct between two {outer}`": (columns[..., 1:] > columns[..., :-1])
        | (owners_of(starts, count).diff() > 0),
    }
    for rule, holds in zip(rules, torch.stack([each.all() for each in rules.values()]).tolist(), strict=True):
        if not holds:
            raise RuntimeError(f"{rule} is not satisfied.")


@compose_sparse(aten._coalesce.default, COO)
def coalesce(self: Tensor) -> Tensor:
    indices = self._indices()
    owners, count = groups(indices, self.shape)
    distinct = indices.new_empty(len(indices), count).index_copy_(1, owners, indices)
    return coo(distinct, sums_by(owners, count, self._values()), self.shape, is_coalesced=True)


@compose_sparse(aten.index_select.default, COO)
def index_select(self: Tensor, dim: int, index: Tensor) -> Tensor:
    if not self.is_sparse or index.layout != torch.strided or index.dim() != 1 or index.dtype != torch.long:
        raise IndexError("index_select() argument index must be 1-D strided (non-sparse) long-tensor.")
    size, dim = self.size(dim), dim % self.dim()
    if dim >= self.sparse_dim():
        return with_values(self, self._values().index_select(dim - self.sparse_dim() + 1, index))
    if ((index < -size) | (index >= size)).any():
        raise IndexError(f"index_select(): an index is out of range for dimension {dim} of {self.shape}")
    places, entries = equal_pairs(index.where(index >= 0, index + size), self._indices()[dim])
    indices = self._indices()[:, entries]
    indices[dim] = places
    shape = *self.shape[:dim], len(index), *self.shape[dim + 1 :]
    return coo(indices, self._values()[entries], shape, is_coalesced=False)


def _require_alike(name: str, self: Tensor, mask: Tensor) -> None:
    if not mask.is_sparse or (self.shape, self.sparse_dim()) != (mask.shape, mask.sparse_dim()):
        raise RuntimeError(
            f"{name}: expected a COO mask of {self.shape} with {self.sparse_dim()} sparse dimensions, "
            f"but got a {mask.layout} one of {mask.shape} with {mask.sparse_dim()}"
        )


@compose_sparse(aten.sparse_mask.default, COO)
def sparse_mask(self: Tensor, mask: Tensor) -> Tensor:
    if not self.is_sparse:
        return as_on_the_cpu(aten.sparse_mask.default, self, mask)
    _require_alike("sparse_mask", self, mask)
    return with_values(mask, look_up(self, mask._indices())[0])


@compose_sparse(aten._sparse_mask_projection.default, COO)
def project(self: Tensor, mask: Tensor, accumulate_matches: bool = False) -> Tensor:
    """Keeps its own entries, but zeroes those that the mask lacks."""
    _require_alike("_sparse_mask_projection", self, mask)
    keys, wanted = (
        positions(mask._indices(), mask.shape).sort().values,
        positions(self._indices(), self.shape),
    )
    values = self._values()
    matches = torch.searchsorted(keys, wanted, right=True) - torch.searchsorted(keys, wanted)
    matches = along_entries(matches, values)
    kept = (values * matches).to(values.dtype) if accumulate_matches else values
    return with_values(self, kept.masked_fill(matches == 0, 0))
