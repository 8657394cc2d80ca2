"""The sparse operators whose CPU kernels loop over the entries. The plug-in borrows the rest as they are."""

from pumice.torch.composed.sparse import arithmetic, products, structure  # noqa: F401 (they register)
