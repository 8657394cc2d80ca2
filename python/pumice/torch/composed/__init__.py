"""Operators that are composed from the plug-in's. The stream fuses their parts, so none needs a kernel."""

from pumice.torch.composed import (  # noqa: F401 (importing them registers their operators)
    arithmetic,
    borrowed,
    detection,
    distributions,
    grid_sampling,
    histograms,
    indexing,
    jagged,
    layers,
    losses,
    ordering,
    pooling,
    resampling,
    sample_gradients,
    segments,
    sparse,
    special,
    sync_batch_norm,
)
