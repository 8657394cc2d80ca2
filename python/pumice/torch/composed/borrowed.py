"""Operators that PyTorch's own decompositions serve."""

from operator import attrgetter

from torch._decomp import decomposition_table

from pumice.torch.composed.registry import aten, compose

OPERATORS = """
    _prelu_kernel _prelu_kernel_backward glu glu_backward hardshrink softshrink mish mish_backward
    logit_backward heaviside logaddexp logaddexp2 nan_to_num sinc xlogy.Tensor
    special_entr special_xlog1py special_log_ndtr rsub.Tensor vdot
    addr linalg_cross renorm trace aminmax nansum roll channel_shuffle
    im2col unfold_backward max_unpool2d max_unpool3d
    """

# It has no decomposition for the backward passes of these.
DIFFERENTIATED = "multi_margin_loss _weight_norm_interface"

for names, differentiable in (OPERATORS, False), (DIFFERENTIATED, True):
    for name in names.split():
        operator = attrgetter(name if "." in name else f"{name}.default")(aten)
        compose(operator, differentiable=differentiable)(decomposition_table[operator])
