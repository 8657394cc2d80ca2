"""What the reference learns by watching PyTorch's products: their operations, and what rounding does."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count, sdpa_flop_count

aten = torch.ops.aten
ATTENTION = aten._scaled_dot_product_flash_attention_for_cpu
ATTENTION_BACKWARD = aten._scaled_dot_product_flash_attention_for_cpu_backward
PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.convolution, aten.convolution_backward}
PRODUCTS |= {ATTENTION, ATTENTION_BACKWARD}

FRACTION_BITS = {"fp32": 23, "tf32": 10, "fp16": 10, "bf16": 7}


def _attention_flops(count: Callable[..., int], operands: int, causal_at: int) -> Callable[..., int]:
    """Causal attention needs half of the scores."""
    return lambda *shapes, **_: count(*shapes[:operands]) // (2 if any(shapes[causal_at:][:1]) else 1)


def _convolution_backward_flops(
    output: Sequence[int], _: object, weight: torch.Size, *rest: Sequence[bool], **__: object
) -> int:
    """PyTorch's own formula forgets the groups in the weights' gradient."""
    positions = torch.Size([output[0], *output[2:]]).numel()
    return 2 * positions * weight.numel() * sum(rest[-1][:2])


def flop_counter() -> FlopCounterMode:
    formulas = {
        ATTENTION: _attention_flops(sdpa_flop_count, operands=3, causal_at=4),
        ATTENTION_BACKWARD: _attention_flops(sdpa_backward_flop_count, operands=4, causal_at=7),
        aten.convolution_backward: _convolution_backward_flops,
    }
    return FlopCounterMode(display=False, custom_mapping=formulas)


class Rounding(TorchDispatchMode):
    """Shortens the operands and results of float32 products, as autocast does.

    Autocast itself would take minutes on a CPU that has no instructions for the type.
    """

    def __init__(self, precision: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.unit: int = 2 ** (FRACTION_BITS["fp32"] - FRACTION_BITS[precision])

    def _round(self, tensor: torch.Tensor) -> torch.Tensor:
        return ((tensor.view(torch.int32) + self.unit // 2) & -self.unit).view(torch.float32)

    def __torch_dispatch__(
        self,
        operator: torch._ops.OpOverload,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        if operator.overloadpacket not in PRODUCTS:
            return operator(*args, **(kwargs or {}))
        result = operator(*tree_map_only(torch.Tensor, self._round, args), **(kwargs or {}))
        return tree_map_only(torch.Tensor, self._round, result)
