"""Rounds a matrix to GGUF's Q4_0 or Q8_0, with the codes that llama.cpp would choose."""

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK = 32
FORMATS = {4: "Q4_0", 8: "Q8_0"}
# Bounds the float32 temporaries, on a card that has little room.
_ELEMENTS_AT_A_TIME = 1 << 22


def _inverse(scales: Tensor) -> Tensor:
    return torch.where(scales == 0, 0, 1 / scales)


def _four_bits(blocks: Tensor) -> tuple[Tensor, Tensor]:
    """The element of the largest size gets -8, which is the end of the range that has no mirror image."""
    scales = blocks.gather(-1, blocks.abs().argmax(-1, keepdim=True)) / -8
    low, high = (blocks * _inverse(scales) + 8.5).clamp(0, 15).to(torch.uint8).chunk(2, -1)
    return scales, low | high << 4


def _eight_bits(blocks: Tensor) -> tuple[Tensor, Tensor]:
    scales = blocks.abs().amax(-1, keepdim=True) / 127
    levels = blocks * _inverse(scales)
    halves_away_from_zero = levels.trunc() + (2 * levels.frac()).trunc()
    return scales, halves_away_from_zero.to(torch.int8).view(torch.uint8)


def encode(name: str, matrix: Tensor, bits: int) -> Tensor:
    """As (row, byte), on the matrix's device. Rows are padded to whole blocks."""
    pieces, scales_fit = [], []
    for rows in matrix.detach().split(max(_ELEMENTS_AT_A_TIME // matrix.shape[1], 1)):
        blocks = F.pad(rows.float(), (0, -rows.shape[1] % BLOCK)).unflatten(1, (-1, BLOCK))
        scales, codes = _four_bits(blocks) if bits == 4 else _eight_bits(blocks)
        scales = scales.half()
        scales_fit.append(scales.isfinite().all())
        pieces.append(torch.cat([scales.view(torch.uint8), codes], -1).flatten(1))
    if not torch.stack(scales_fit).all():
        raise ValueError(f"{name} cannot be {FORMATS[bits]}: it holds NaN, or a number that is too large")
    return torch.cat(pieces)
