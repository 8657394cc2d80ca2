"""How far a result may be from that of PyTorch's CPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def largest_of(tensor):
    return tensor.abs().double().nan_to_num(0, 0, 0).max().item() if tensor.numel() else 0


def tolerance_for(expected):
    """For float32. Errors follow the size of a sum's terms. PyTorch's test_compare_cpu allows 1e-3."""
    if not (expected.is_floating_point() or expected.is_complex()) or expected.layout != torch.strided:
        return {}
    return {"rtol": 1e-4, "atol": min(1e-5 * max(largest_of(expected), 10), 1e-3)}


class FloatSteps(TorchDispatchMode):
    """Counts the operators that PyTorch composes a call from. In 16 bits, each would round."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        makes_floats = any(isinstance(x, torch.Tensor) and x.is_floating_point() for x in tree_leaves(result))
        self.count += (
            makes_floats and not operator.is_view and operator._opname not in ("clone", "_unsafe_view")
        )
        return result

    def counting(self, function):
        def call(*args, **kwargs):
            with self:
                return function(*args, **kwargs)

        return call

    @property
    def before_the_last(self):
        return max(self.count - 1, 0)


def assert_only_rounded(got, want, precise, roundings, title):
    """Each 16-bit element is the CPU's, `want`, or its float32 result, `precise`, rounded to the nearest.

    Earlier steps may add that many `roundings` of the largest element. Where they cancel, the CPU strays
    further too, and the device may stray twice as far as it does, up to eight roundings.
    """
    assert (got.shape, got.dtype) == (want.shape, want.dtype), title
    rounding, wide, size = torch.finfo(want.dtype).eps / 2, tolerance_for(precise), precise.abs().double()
    last_rounding = rounding * size.log2().floor().exp2() + wide["rtol"] * size + wide["atol"]
    cpu_stray, stray = ((each.double() - precise).abs() - last_rounding for each in (want, got))
    allowed = max(
        roundings * rounding * largest_of(precise),
        min(2 * largest_of(cpu_stray.clamp_min(0)), 8 * rounding * max(largest_of(want), 1)),
    )
    overflows = got.isinf() & (got == precise.to(got.dtype))
    is_right = (stray <= allowed) | (got == want) | (got.isnan() & want.isnan()) | overflows
    assert is_right.all(), f"{title}: expected {precise[~is_right]} ± {allowed:.3g}, but got {got[~is_right]}"
