"""A matrix that is kept as codes, and the gradient of a product with one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

GGUF_FORMATS = {2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0"} | {
    8 + bits: f"Q{bits}_K" for bits in range(2, 7)
}
"""Those that stay packed, by their numbers in a file."""

_operators = torch.ops.pumice
_dequantize = _operators.dequantize.default
_linear = _operators.quantized_linear.default
_linear_backward = _operators.quantized_linear_backward.default


class Packed(NamedTuple):
    """docs/quantization.md lists the formats, and the parts that each takes."""

    codes: Tensor
    format: str
    parts: Sequence[Tensor | None] = ()
    name: str = "the weight"
    """What errors call it."""

    def dequantize(self, dtype: torch.dtype, rows: Tensor | None = None) -> Tensor:
        matrix: Tensor = _dequantize(*self, dtype, rows)
        return matrix

    def linear(self, input: Tensor, bias: Tensor | None = None, may_round_input: bool = False) -> Tensor:
        """Like `F.linear`, autocast included, but that the weights get no gradient."""
        if torch.is_autocast_enabled("pumice"):
            input = input.to(torch.get_autocast_dtype("pumice"))
        has_gradient = input.requires_grad or (bias is not None and bias.requires_grad)
        output: Tensor
        if has_gradient and torch.is_grad_enabled():
            output = _Linear.apply(input, bias, self, may_round_input)  # type: ignore[no-untyped-call]
        else:
            output = _linear(*self, input, bias, may_round_input)
        return output


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, input: Tensor, bias: Tensor | None, weights: Packed, may_round_input: bool
    ) -> Tensor:
        context.weights, context.input_shape = weights, input.shape
        return weights.linear(input, bias, may_round_input)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        needs_input, needs_bias, *_ = context.needs_input_grad
        gradient = gradient.reshape(-1, gradient.shape[-1])
        shape = context.input_shape
        return (
            _linear_backward(*context.weights, gradient).view(shape) if needs_input else None,
            gradient.sum(0) if needs_bias else None,
            None,
            None,
        )
