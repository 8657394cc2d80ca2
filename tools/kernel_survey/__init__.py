"""`./dev kernels`: what real GPUs' compilers make of Pumice's kernels, with no card present."""
