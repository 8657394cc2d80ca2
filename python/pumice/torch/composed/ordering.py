"""What follows from sorting, searching and running totals."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from pumice.torch.composed.registry import aten, compose, widened

Pair = tuple[Tensor, Tensor]


def _ranked(self: Tensor, dim: int, keepdim: bool, rank_in: Callable[[Tensor], Tensor]) -> Pair:
    """`rank_in` takes the sorted rows, and picks a place in each."""
    if self.dim() == 0:
        return self.clone(), self.new_zeros([], dtype=torch.long)
    if self.size(dim) == 0:
        raise IndexError(f"Expected reduction dim {dim} to have non-zero size")
    values, indices = self.movedim(dim, -1).sort(dim=-1, stable=True)
    ranks = rank_in(values).expand(values.shape[:-1]).unsqueeze(-1)
    value, index = (sorted_.gather(-1, ranks).movedim(-1, dim) for sorted_ in (values, indices))
    return (value, index) if keepdim else (value.squeeze(dim), index.squeeze(dim))


@compose(aten.kthvalue.default)
def kthvalue(self: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Pair:
    if not 1 <= k <= torch.atleast_1d(self).size(dim):
        raise RuntimeError(f"kthvalue(): selected number k={k} out of range for dimension {dim}")
    return _ranked(self, dim, keepdim, lambda _: self.new_full([], k - 1, dtype=torch.long))


@compose(aten.median.dim)
def median(self: Tensor, dim: int, keepdim: bool = False) -> Pair:
    def middle_or_first_nan(rows: Tensor) -> Tensor:
        numbers = (~rows.isnan()).sum(-1)
        return torch.where(numbers < rows.size(-1), numbers, (numbers - 1) // 2)

    return _ranked(self, dim, keepdim, middle_or_first_nan)


@compose(aten.nanmedian.dim)
def nanmedian(self: Tensor, dim: int, keepdim: bool = False) -> Pair:
    return _ranked(self, dim, keepdim, lambda rows: ((~rows.isnan()).sum(-1) - 1).clamp_min(0) // 2)


def _of_all(along: Callable[[Tensor, int], Pair]) -> Callable[[Tensor], Tensor]:
    return lambda self: along(self.reshape(-1), 0)[0] if self.numel() else torch.tensor(math.nan).to(self)


compose(aten.median.default)(_of_all(median))
compose(aten.nanmedian.default)(_of_all(nanmedian))


@compose(aten.mode.default)
def mode(self: Tensor, dim: int = -1, keepdim: bool = False) -> Pair:
    def end_of_longest_run(rows: Tensor) -> Tensor:
        return (torch.arange(rows.size(-1), device=rows.device) - torch.searchsorted(rows, rows)).argmax(-1)

    return _ranked(self, dim, keepdim, end_of_longest_run)


@compose(aten.searchsorted.Scalar)
def search_for_number(sorted_sequence: Tensor, self: float, **options: object) -> Tensor:
    is_whole = isinstance(self, int) and not sorted_sequence.is_floating_point()
    value = sorted_sequence.new_full(
        [], self, dtype=torch.long if is_whole else torch.result_type(sorted_sequence, self)
    )
    found: Tensor = aten.searchsorted(sorted_sequence, value, **options)
    return found


@compose(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(self: Tensor, boundaries: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    if boundaries.dim() != 1:
        raise RuntimeError(f"bucketize: boundaries must have 1 dimension, but have {boundaries.dim()}")
    return torch.searchsorted(boundaries, self, out_int32=out_int32, right=right)


# PyTorch's decomposition rounds the number to float32.
compose(aten.isin.Scalar_Tensor)(
    lambda element, candidates, invert=False, **_: (candidates == element).any() ^ invert
)


def _doubling(size: int) -> list[int]:
    """A running total of any kind takes a pass for each of these distances (Hillis and Steele)."""
    return [1 << power for power in range(max(size - 1, 0).bit_length())]


def _running_extreme(
    beats: Callable[[Tensor, Tensor], Tensor],
) -> Callable[[Tensor, Tensor, Tensor, int], None]:
    def scan(self: Tensor, out_values: Tensor, out_indices: Tensor, dim: int) -> None:
        values, indices = out_values.copy_(self).movedim(dim, -1), out_indices.movedim(dim, -1)
        indices.copy_(torch.arange(indices.size(-1), device=self.device))
        for gap in _doubling(values.size(-1)):
            earlier, later = values[..., :-gap], values[..., gap:]
            stays = later.isnan() | beats(later, earlier)
            for running in indices, values:
                running[..., gap:] = torch.where(stays, running[..., gap:], running[..., :-gap])

    return scan


compose(aten._cummax_helper.default)(_running_extreme(torch.ge))
compose(aten._cummin_helper.default)(_running_extreme(torch.le))


def _wound_in_turn(terms: Tensor, totals: Tensor) -> Tensor:
    """The angles that adding one term at a time gives: each starts from that of the larger operand."""
    before = totals.roll(1, -1)
    places = torch.arange(terms.size(-1), device=terms.device)
    restarts = (terms.real >= before.real) | (places == 0)
    turns = ((terms.where(restarts, before).imag - totals.imag) / math.tau).round().nan_to_num(0)
    wound, first = turns.cumsum(-1), (places * restarts).cummax(-1).values
    return totals.imag + math.tau * (wound - (wound - turns).gather(-1, first))


@compose(aten._logcumsumexp.default)
@widened
def logcumsumexp(self: Tensor, dim: int) -> Tensor:
    result = self.clone(memory_format=torch.contiguous_format)
    running = torch.atleast_1d(result).movedim(dim, -1)
    for gap in _doubling(running.size(-1)):
        running[..., gap:] = torch.logaddexp(running[..., gap:], running[..., :-gap])
    if self.is_complex() and self.numel():
        running.imag.copy_(_wound_in_turn(torch.atleast_1d(self).movedim(dim, -1), running))
    return result
