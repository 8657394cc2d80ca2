"""Working with the entries of COO tensors. `indices` has a row for each sparse dimension."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten


def coo(indices: Tensor, values: Tensor, shape: Sequence[int], *, is_coalesced: bool) -> Tensor:
    dims = len(indices), values.dim() - 1
    options = {"dtype": values.dtype, "layout": torch.sparse_coo, "device": values.device}
    result: Tensor = aten._sparse_coo_tensor_with_dims_and_tensors(*dims, shape, indices, values, **options)
    return result._coalesced_(is_coalesced)


def with_values(pattern: Tensor, values: Tensor) -> Tensor:
    shape = *pattern.shape[: pattern.sparse_dim()], *values.shape[1:]
    return coo(pattern._indices().clone(), values, shape, is_coalesced=pattern.is_coalesced())


def csr(starts: Tensor, columns: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    indices = (each.clone(memory_format=torch.contiguous_format) for each in (starts, columns))
    result: Tensor = aten._sparse_csr_tensor_unsafe(
        *indices, values, shape, dtype=values.dtype, device=values.device
    )
    return result


def _batch_of_csr(entries: Tensor) -> Tensor:
    indices, batch = entries._indices(), entries.shape[: entries.sparse_dim() - 2]
    count = entries._nnz() // max(batch.numel(), 1)
    if (positions(indices[:-2], batch).bincount(minlength=batch.numel()) != count).any():
        raise RuntimeError("each matrix of a CSR batch must have the same number of entries")
    rows, columns, values = (x.unflatten(0, (*batch, count)) for x in (*indices[-2:], entries._values()))
    wanted = torch.arange(entries.size(len(batch)) + 1, device=rows.device).expand(*batch, -1)
    return csr(torch.searchsorted(rows, wanted), columns, values, entries.shape)


def in_layout_of(model: Tensor, entries: Tensor) -> Tensor:
    if model.layout == torch.sparse_csr and entries.sparse_dim() > 2:
        return _batch_of_csr(entries.coalesce())
    if model.layout == torch.strided:
        return entries.to_dense()
    has_blocks = model.layout in (torch.sparse_bsr, torch.sparse_bsc)
    blocksize = model.values().shape[model.dim() - model.dense_dim() - 1 :][:2] if has_blocks else None
    return entries.to_sparse(layout=model.layout, blocksize=blocksize)


def positions(indices: Tensor, shape: Sequence[int]) -> Tensor:
    """In row-major order. `shape` may go on past the sparse dimensions."""
    if len(indices) == 0:
        return indices.new_zeros(indices.size(1))
    flat = indices[0]
    for coordinates, size in zip(indices[1:], shape[1:], strict=False):
        flat = flat * size + coordinates
    return flat


def groups(indices: Tensor, shape: Sequence[int]) -> tuple[Tensor, int]:
    """Numbers the distinct indices in order. Gives each entry's number, and how many there are."""
    distinct, owners = positions(indices, shape).unique(return_inverse=True)
    return owners, len(distinct)


def sums_by(owners: Tensor, count: int, values: Tensor) -> Tensor:
    wide = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    return wide.new_zeros(count, *values.shape[1:]).index_add_(0, owners, wide).to(values.dtype)


def along_entries(vector: Tensor, values: Tensor) -> Tensor:
    """Lets it broadcast to `values`."""
    return vector.view(len(vector), *[1] * (values.dim() - 1))


def look_up(source: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The values of `source` at `indices`, and whether it has each."""
    source = source.coalesce()
    values, wanted = source._values(), positions(indices, source.shape)
    if len(values) == 0:
        return values.new_zeros(len(wanted), *values.shape[1:]), torch.zeros_like(wanted, dtype=torch.bool)
    keys = positions(source._indices(), source.shape)
    places = torch.searchsorted(keys, wanted).clamp_max(len(keys) - 1)
    is_found = keys[places] == wanted
    return values[places].masked_fill(~along_entries(is_found, values), 0), is_found


def equal_pairs(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """The places in two vectors of every pair of equal elements, in order."""
    keys, order = right.sort(stable=True)
    ends = torch.searchsorted(keys, left, right=True)
    counts = ends - torch.searchsorted(keys, left)
    in_left = torch.repeat_interleave(counts)
    shifts = ends - counts.cumsum(0)
    return in_left, order[torch.arange(len(in_left), device=left.device) + shifts[in_left]]
