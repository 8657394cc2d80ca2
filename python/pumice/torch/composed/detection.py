"""torchvision's `nms` and `roi_align`. They take effect if torchvision is imported, before or after."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from pumice.torch.composed.registry import without_autocast

_library = torch.library.Library("torchvision", "IMPL")

BOXES_AT_ONCE = 4096
"""Their overlaps with each other take 16 MiB."""
GATHERED_AT_ONCE = 2**25


def _overlaps(rows: Tensor, columns: Tensor, threshold: float) -> Tensor:
    a, b = rows.T[:, :, None], columns.T[:, None]
    width, height = (
        (a[side + 2].minimum(b[side + 2]) - a[side].maximum(b[side])).clamp_min(0) for side in (0, 1)
    )
    shared = width * height
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared) > threshold


def nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    if boxes.shape != (*scores.shape, 4) or scores.dim() != 1:
        raise RuntimeError(
            f"nms: expected N by 4 boxes and N scores, but got {boxes.shape} and {scores.shape}"
        )
    boxes = boxes.to(torch.promote_types(boxes.dtype, torch.float32))
    survivors = scores.new_empty(0, dtype=torch.long)
    for block in scores.argsort(descending=True, stable=True).split(BOXES_AT_ONCE):
        block = block[~_overlaps(boxes[survivors], boxes[block], threshold).any(0)]
        suppresses = _overlaps(boxes[block], boxes[block], threshold).triu(1)
        # Each round settles one more link of every chain of overlapping boxes, and chains are short.
        kept = torch.ones_like(block, dtype=torch.bool)
        while not torch.equal(kept, settled := ~(suppresses & kept[:, None]).any(0)):
            kept = settled
        survivors = torch.cat([survivors, block[kept]])
    return survivors


def _taps_along(
    start: Tensor, length: Tensor, bins: int, size: int, sampling_ratio: int
) -> tuple[Tensor, Tensor]:
    """The pixels along one axis that each bin takes, and their weights, as (region, bin, tap)."""
    width = (length / bins)[:, None, None]
    samples = torch.full_like(width, sampling_ratio) if sampling_ratio > 0 else width.ceil()
    sample = torch.arange(
        sampling_ratio if sampling_ratio > 0 else max(int(samples.max()), 1), device=start.device
    )
    place = (
        start[:, None, None]
        + torch.arange(bins, device=start.device)[:, None] * width
        + (sample + 0.5) * width / samples
    )
    counts = (sample < samples) & (place >= -1) & (place <= size)
    place, share = place.nan_to_num().clamp(0, size - 1), counts / samples.clamp_min(1)
    pixels, fraction = torch.cat([place.long(), place.long() + 1], -1), place.frac()
    weights = torch.cat([(1 - fraction) * share, fraction * share], -1)
    if sampling_ratio <= 0:
        # These samples are at most a pixel apart, so they share one run of pixels, which the image bounds.
        first, run = pixels[..., :1], min(len(sample) + 1, size)
        totals = weights.new_zeros(len(start), bins, run)
        weights = totals.scatter_add_(-1, (pixels - first).clamp(0, run - 1), weights)
        pixels = first + torch.arange(run, device=start.device)
    return pixels.clamp_max(size - 1), weights


def _weighted_sums(pixels: Tensor, rows: Tensor, down: Tensor, columns: Tensor, across: Tensor) -> Tensor:
    # As (region, bin down, bin across, tap down, tap across, channel).
    values = F.embedding(rows[:, :, None, :, None] + columns[:, None, :, None], pixels)
    weights = (down[:, :, None, :, None] * across[:, None, :, None]).unsqueeze(-1)
    return torch.where(weights == 0, 0, values * weights).sum((3, 4)).permute(0, 3, 1, 2)


def roi_align(
    image: Tensor, rois: Tensor, scale: float, height: int, width: int, sampling_ratio: int, aligned: bool
) -> Tensor:
    if rois.dim() != 2 or rois.size(1) != 5:
        raise RuntimeError(f"roi_align: expected rois of shape [K, 5], but got {rois.shape}")
    if len(rois) == 0:
        return image.new_zeros(0, image.size(1), height, width) + image[:0].sum()
    rois = rois.detach().to(torch.promote_types(rois.dtype, torch.float32))
    corners = rois[:, 1:] * scale - 0.5 * aligned
    lengths = corners[:, 2:] - corners[:, :2]
    lengths = lengths if aligned else lengths.clamp_min(1)
    owners = rois[:, 0].long()
    torch._assert_async(((owners >= 0) & (owners < len(image))).all(), "roi_align: a region names no image")
    first_rows = owners.clamp(0, len(image) - 1)[:, None, None] * image.size(2)
    pixels = image.permute(0, 2, 3, 1).contiguous().flatten(0, 2)

    def pieces_of(group: Tensor) -> Iterator[Tensor]:
        (left, top, _, _), (wide, high) = corners[group].T, lengths[group].T
        columns, across = _taps_along(left, wide, width, image.size(3), sampling_ratio)
        rows, down = _taps_along(top, high, height, image.size(2), sampling_ratio)
        tables = (first_rows[group] + rows) * image.size(3), down, columns, across
        at_once = max(GATHERED_AT_ONCE // max(rows[0].numel() * columns[0].numel() * image.size(1), 1), 1)
        return map(partial(_weighted_sums, pixels), *(table.split(at_once) for table in tables))

    if sampling_ratio > 0:
        pooled = torch.cat([*pieces_of(torch.arange(len(rois), device=rois.device))])
    else:
        # Regions take as many samples as the largest beside them, so those of like size go together.
        octaves, order = lengths.amax(1).nan_to_num().clamp_min(max(height, width)).log2().ceil().sort()
        groups = order.split(octaves.cpu().unique_consecutive(return_counts=True)[1].tolist())
        pooled = torch.cat([piece for group in groups for piece in pieces_of(group)])[order.argsort()]
    return pooled.to(image.dtype).contiguous()


_library.impl("nms", nms, "PrivateUse1")
for key in "PrivateUse1", "AutogradPrivateUse1":
    _library.impl("roi_align", without_autocast(roi_align), key)
