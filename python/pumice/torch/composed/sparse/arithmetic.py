"""Sums, elementwise products and softmax of sparse tensors."""

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten
from pumice.torch.composed.sparse.entries import (
    along_entries,
    coo,
    groups,
    in_layout_of,
    look_up,
    sums_by,
    with_values,
)
from pumice.torch.composed.sparse.registry import (
    COMPRESSED,
    COO,
    as_on_the_cpu,
    compose_sparse,
    overwrite,
    replace_sparse,
)


def sum_of(left: Tensor, right: Tensor, alpha: complex = 1) -> Tensor:
    """Of COO tensors."""
    if left.sparse_dim() != right.sparse_dim():
        raise RuntimeError(f"add: got {left.sparse_dim()} and {right.sparse_dim()} sparse dimensions")
    indices = torch.cat([left._indices(), right._indices()], 1)
    values = torch.cat([left._values(), right._values() if alpha == 1 else right._values() * alpha])
    both = coo(indices, values, left.shape, is_coalesced=False)
    # A running sum, such as an optimizer's momentum, must not grow without end.
    is_crowded = len(values) > left.shape[: left.sparse_dim()].numel()
    return both.coalesce() if is_crowded or (left.is_coalesced() and right.is_coalesced()) else both


def _add_in_place(dense: Tensor, entries: Tensor, alpha: complex) -> Tensor:
    values = (entries._values() if alpha == 1 else entries._values() * alpha).to(dense.dtype)
    if entries.sparse_dim() == 0:
        return dense.add_(values.sum(0, dtype=dense.dtype))
    return dense.index_put_(entries._indices().unbind(), values, accumulate=True)


@replace_sparse(aten.add.out, COO, COMPRESSED)
def add(self: Tensor, other: Tensor, *, alpha: complex = 1, out: Tensor) -> Tensor:
    if not isinstance(other, Tensor) or other.layout == torch.strided:
        raise RuntimeError("add(sparse, dense) is not supported. Use add(dense, sparse) instead.")
    if (self.shape, self.device) != (other.shape, other.device):
        raise RuntimeError(
            f"add: expected one size and device, but got {self.shape} on {self.device} "
            f"and {other.shape} on {other.device}"
        )
    dtype = torch.promote_types(self.dtype, other.dtype)
    if not torch.can_cast(dtype, out.dtype):
        raise RuntimeError(f"add: a result of {dtype} cannot be written to {out.dtype}")
    if self.layout == torch.strided:
        # An embedding's update touches only its own rows of the table.
        return _add_in_place(out if out is self else overwrite(out, self), other.to_sparse_coo(), alpha)
    return overwrite(out, in_layout_of(out, sum_of(self.to_sparse_coo(), other.to_sparse_coo(), alpha)))


@replace_sparse(aten.mul.out, COO)
def multiply(self: Tensor, other: Tensor, *, out: Tensor) -> Tensor:
    if not all(isinstance(each, Tensor) and each.is_sparse and each.dim() for each in (self, other)):
        return as_on_the_cpu(aten.mul.out, self, other, out=out)
    if self.dim() != other.dim() or self.shape[: self.sparse_dim()] != other.shape[: other.sparse_dim()]:
        raise RuntimeError(f"mul: the sparse dimensions of {self.shape} and {other.shape} must be the same")
    left = self.coalesce()
    factors, is_found = look_up(other, left._indices())
    shared = is_found.nonzero().squeeze(1)
    shape = torch.broadcast_shapes(self.shape, other.shape)
    values = (left._values() * factors)[shared]
    return overwrite(out, coo(left._indices()[:, shared], values, shape, is_coalesced=True))


@compose_sparse(aten._sparse_csr_sum.dim_dtype, COMPRESSED)
def sum_compressed(
    self: Tensor, dims: list[int], keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> Tensor:
    if not keepdim or self.dim() != 2:
        raise RuntimeError("a sum along a CSR tensor's dimensions needs a matrix, and keepdim=True")
    entries, shape = self.to_sparse_coo(), list(self.shape)
    indices = entries._indices().clone()
    for dim in dims or (0, 1):
        indices[dim], shape[dim] = 0, 1
    values = entries._values().to(dtype or entries._values()[:0].sum().dtype)
    return coo(indices, values, shape, is_coalesced=False).to_sparse_csr()


@compose_sparse(aten._sparse_sum_backward.default, COO)
def sum_backward(grad: Tensor, self: Tensor, dims: list[int]) -> Tensor:
    self, summed = self.coalesce(), sorted(dim % self.dim() for dim in dims)
    sparse_dims = self.sparse_dim()
    kept = [dim for dim in range(sparse_dims) if dim not in summed]
    values = look_up(grad, self._indices()[kept])[0] if kept else grad.unsqueeze(0)
    for dim in summed:
        values = values.unsqueeze(dim - sparse_dims + 1) if dim >= sparse_dims else values
    return with_values(self, values.expand_as(self._values()).clone(memory_format=torch.contiguous_format))


class _Rows:
    """The entries of a coalesced tensor that differ only along one dimension."""

    def __init__(self, tensor: Tensor, dim: int) -> None:
        dim = range(tensor.dim())[dim]
        self.dense_dim = dim - tensor.sparse_dim() + 1
        if self.dense_dim < 1:
            indices = tensor._indices().clone()
            indices[dim] = 0
            self.owners, self.count = groups(indices, tensor.shape)

    def totals(self, values: Tensor) -> Tensor:
        if self.dense_dim >= 1:
            return values.sum(self.dense_dim, keepdim=True)
        return sums_by(self.owners, self.count, values)[self.owners]

    def below_the_largest(self, values: Tensor) -> Tensor:
        if self.dense_dim >= 1:
            return values - values.amax(self.dense_dim, keepdim=True)
        largest = values.new_full([self.count, *values.shape[1:]], -torch.inf)
        owners = along_entries(self.owners, values).expand_as(values)
        return values - largest.scatter_reduce_(0, owners, values, "amax")[self.owners]


@compose_sparse(aten._sparse_softmax.default, COO)
def softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    """An element with no entry counts as minus infinity."""
    self = self.coalesce()
    rows = _Rows(self, dim)
    weights = rows.below_the_largest(self._values()).exp()
    return with_values(self, weights / rows.totals(weights))


@compose_sparse(aten._sparse_log_softmax.default, COO)
def log_softmax(self: Tensor, dim: int, half_to_float: bool) -> Tensor:
    self = self.coalesce()
    rows = _Rows(self, dim)
    logits = rows.below_the_largest(self._values())
    return with_values(self, logits - rows.totals(logits.exp()).log())


@compose_sparse(aten._sparse_softmax_backward_data.default, COO)
def softmax_backward(grad: Tensor, output: Tensor, dim: int, self: Tensor) -> Tensor:
    grads, weights = look_up(grad, output._indices())[0], output._values()
    return with_values(output, weights * (grads - _Rows(output, dim).totals(grads * weights)))


@compose_sparse(aten._sparse_log_softmax_backward_data.default, COO)
def log_softmax_backward(grad: Tensor, output: Tensor, dim: int, self: Tensor) -> Tensor:
    grads = look_up(grad, output._indices())[0]
    return with_values(output, grads - output._values().exp() * _Rows(output, dim).totals(grads))
