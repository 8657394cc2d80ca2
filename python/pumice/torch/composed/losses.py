"""Losses and distances whose backward passes PyTorch has no decomposition for."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from pumice.torch.composed.registry import aten, compose

DIFFERENCES_AT_ONCE = 2**25
# PyTorch's numbers for the reductions.
NO_REDUCTION, MEAN, SUM = range(3)


def _distances(rows: Tensor, columns: Tensor, p: float) -> Tensor:
    differences = rows.unsqueeze(-2) - columns.unsqueeze(-3)
    distances: Tensor = torch.linalg.vector_norm(differences, p, -1)
    # A count has no gradient, and adding an empty sum makes that zeros.
    return distances if p else distances + differences[..., :0].sum(-1)


@compose(aten._cdist_forward.default, differentiable=True)
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None = None) -> Tensor:
    per_row = math.prod(torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2])) * math.prod(x2.shape[-2:])
    pieces = x1.split(max(DIFFERENCES_AT_ONCE // max(per_row, 1), 1), -2)
    if len(pieces) == 1:
        return _distances(x1, x2, p)
    # The backward pass works out each piece's differences again, so that they are never all held.
    return torch.cat([checkpoint(_distances, piece, x2, p, use_reentrant=False) for piece in pieces], -2)


@compose(aten._pdist_forward.default, differentiable=True)
def pdist(self: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(self), len(self), 1, device=self.device)
    return cdist(self, self, p)[first, second]


@compose(aten.multilabel_margin_loss_forward.default, differentiable=True)
def multilabel_margin_loss(self: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    """PyTorch's decomposition pairs every class with every other, even past the end of the labels."""
    scores, labels = torch.atleast_2d(self, target)
    if self.dim() > 2 or scores.shape != labels.shape or scores.size(1) == 0:
        raise RuntimeError(
            f"multilabel_margin_loss: a target of {target.shape} does not fit an input of {self.shape}"
        )
    scores, classes = scores.to(torch.promote_types(self.dtype, torch.float32)), scores.size(1)
    counts = (labels < 0).cumsum(1) == 0
    longest = int(counts.any(0).sum())
    counts = counts[:, :longest]
    labels = labels[:, :longest].where(counts, 0)
    is_target = torch.zeros_like(scores).scatter_add_(1, labels, counts.to(scores.dtype)) > 0
    margins = (1 - scores.gather(1, labels).unsqueeze(2) + scores.unsqueeze(1)).relu()
    losses = margins.where(counts.unsqueeze(2) & ~is_target.unsqueeze(1), 0).sum((1, 2)) / classes
    if reduction != NO_REDUCTION or self.dim() < 2:
        losses = losses.mean() if reduction == MEAN else losses.sum()
    return losses.to(self.dtype), is_target.to(self.dtype).view(target.shape)


IMPOSSIBLE = -1e30
"""A log-probability. Unlike minus infinity, it gives no NaN in a gradient."""


@compose(aten._ctc_loss.default, aten._ctc_loss.Tensor, differentiable=True)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int] | Tensor,
    target_lengths: list[int] | Tensor,
    blank: int = 0,
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    """The forward recursion of Graves and others (2006)."""
    frames, lengths = (
        torch.as_tensor(each, device="cpu").view(-1) for each in (input_lengths, target_lengths)
    )
    if not len(frames) == len(lengths) == log_probs.size(1) or frames.max() > len(log_probs):
        raise RuntimeError(
            f"ctc_loss: lengths of {frames.tolist()} do not fit log_probs of {log_probs.shape}"
        )
    if targets.dim() == 2 and lengths.max() > targets.size(1):
        raise RuntimeError(f"ctc_loss: lengths of {lengths.tolist()} do not fit targets of {targets.shape}")
    log_probs = log_probs[: max(int(frames.max()), 1)]
    # Labels sit at the odd states, between blanks.
    rows = targets.cpu().split(lengths.tolist()) if targets.dim() == 1 else targets.cpu()
    labels = torch.full([len(lengths), 2 * int(lengths.max()) + 1], blank, device="cpu")
    for states, row, length in zip(labels, rows, lengths, strict=True):
        states[1 : 2 * length : 2] = row[:length]
    labels, frames, lengths = (each.to(log_probs.device) for each in (labels, frames, lengths))

    def shifted(states: Tensor, by: int) -> Tensor:
        return F.pad(states, (by, 0), value=IMPOSSIBLE)[:, :-by]

    state = torch.arange(labels.size(1), device=labels.device)
    repeats = labels == labels.roll(2, 1)
    running = torch.arange(len(log_probs), device=labels.device)[:, None, None] < frames[:, None]
    emitted = log_probs.gather(2, labels.expand(len(log_probs), -1, -1)).clamp_min(IMPOSSIBLE)
    alpha = log_probs.new_zeros(labels.shape).masked_fill(state > 0, IMPOSSIBLE)
    for emission, is_running in zip(emitted.unbind(), running.unbind(), strict=True):
        ways = torch.stack([alpha, shifted(alpha, 1), shifted(alpha, 2).masked_fill(repeats, IMPOSSIBLE)])
        alpha = torch.where(is_running, ways.logsumexp(0) + emission, alpha)
    is_final = (state - 2 * lengths[:, None] + 0.5).abs() < 1
    loss = -alpha.masked_fill(~is_final, IMPOSSIBLE).logsumexp(1)

    # PyTorch's gradient has the probabilities added, which a log-softmax before it takes out again.
    mass = torch.where(running, log_probs.exp(), 0).sum((0, 2))
    return (loss + (mass - mass.detach())).masked_fill(loss > -IMPOSSIBLE / 2, math.inf), alpha.detach()
