"""Users reach overloads, not operators. The conformance run also calls every form of each OpInfo entry."""

import itertools
import operator
from collections import defaultdict
from functools import partial

import pytest
import torch

from harness import DEVICE, VULKAN
from ratchet import NATIVE_OPERATORS

aten = torch.ops.aten

ARITHMETIC = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "matmul",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
]
BINARY = [
    *ARITHMETIC,
    *(f"i{name}" for name in ARITHMETIC),
    *["eq", "ne", "lt", "le", "gt", "ge", "contains"],
]
DTYPES = torch.float32, torch.bfloat16, torch.int64, torch.int32, torch.uint8, torch.bool


def matrix(dtype, device):
    return torch.tensor([[1, 2], [5, 3]]).to(dtype).to(device)


def assert_does_as_the_cpu(function, operands_on, device):
    """Says whether the CPU takes these operands at all."""
    try:
        expected = function(*operands_on("cpu"))
    except (RuntimeError, TypeError, ValueError):
        return False
    operands = operands_on(device)
    actual = function(*operands)
    torch.testing.assert_close(
        actual,
        expected,
        check_device=False,
        equal_nan=True,
        msg=lambda text: f"{function} of {operands}: {text}",
    )
    return True


def check_binary(name, dtypes, device):
    function, taken = getattr(operator, f"__{name}__"), 0
    others = [
        *(lambda place, dtype=dtype: matrix(dtype, place) for dtype in dtypes),
        *(lambda _, number=number: number for number in (3, 1.5, True)),
        lambda _: torch.tensor(2),
    ]
    # An in-place form writes its left operand, so that must be on the device.
    orders = [1] if name.startswith("i") else [1, -1]
    for dtype, other, order in itertools.product(dtypes, others, orders):

        def operands_on(place, dtype=dtype, other=other, order=order):
            return [matrix(dtype, place), other(place)][::order]

        taken += assert_does_as_the_cpu(function, operands_on, device)
    assert taken


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_operator_and_its_reflection(name):
    check_binary(name, DTYPES, DEVICE)


@pytest.mark.parametrize("name", ["lshift", "rshift", "ilshift", "irshift"])
def test_a_shift_on_vulkan(name):
    check_binary(name, [torch.int32], VULKAN)


@pytest.mark.parametrize("function", [operator.neg, operator.pos, operator.invert, abs, reversed, len])
def test_a_unary_operator(function):
    taken = [
        assert_does_as_the_cpu(function, lambda place, dtype=dtype: [matrix(dtype, place)], DEVICE)
        for dtype in DTYPES
    ]
    assert any(taken)


@pytest.mark.parametrize("convert", [bool, int, float, complex, operator.index, "{:.1f}".format])
def test_a_conversion_to_a_number(convert):
    assert convert(torch.tensor(3, device=DEVICE)) == convert(torch.tensor(3))


def test_an_in_place_shift_writes_through_a_view():
    whole = torch.full([4], 16, device=DEVICE)
    whole[::2] >>= 2
    whole[1::2] <<= torch.tensor([1, 2], device=DEVICE)
    assert whole.tolist() == [4, 32, 4, 64]


def has_kernel(name, *keys):
    return any(torch._C._dispatch_has_kernel_for_dispatch_key(name, key) for key in keys)


def family_of(overload):
    name = overload.removeprefix("aten::").split(".")[0]
    if name.startswith("__"):
        name = (
            name.strip("_").removeprefix("i").replace("lshift", "left_shift").replace("rshift", "right_shift")
        )
        return f"bitwise_{name}"
    return name.removesuffix("_")


def covered_families():
    """The overloads of each operator that has a kernel, or that is listed as running on the device."""
    families = defaultdict(list)
    for name in sorted(torch._C._dispatch_get_all_op_names()):
        if name.startswith("aten::"):
            families[family_of(name)].append(name)
    listed = {
        name.removeprefix("nn.functional.").replace(".", "_")
        for ratchet in NATIVE_OPERATORS.values()
        for name in ratchet.names
    }
    return {
        family: overloads
        for family, overloads in families.items()
        if family in listed or any(has_kernel(each, "PrivateUse1") for each in overloads)
    }


def overload_named(name):
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(aten, packet), overload or "default")


def required(overload):
    return [argument for argument in overload._schema.arguments if not argument.has_default_value()]


COVERED = covered_families()


def test_no_overload_of_a_covered_operator_lacks_a_kernel():
    composite = [
        f"Composite{kind}"
        for kind in ("ImplicitAutograd", "ExplicitAutograd", "ExplicitAutogradNonFunctional")
    ]
    names = itertools.chain(*COVERED.values())
    assert [
        name for name in names if has_kernel(name, "CPU") and not has_kernel(name, "PrivateUse1", *composite)
    ] == []


def call_with(overload, x):
    """Each tensor differs from the others, and each number suits their dtype."""
    number = 1.5 if x.is_floating_point() else 2
    values = {
        argument.name: x.flip(0) + place if str(argument.type) == "Tensor" else number
        for place, argument in enumerate(required(overload))
    }
    positional = [values.pop(argument.name) for argument in required(overload) if not argument.kwarg_only]
    return overload(*positional, **values)


def test_every_elementwise_overload_of_tensors_and_numbers():
    families = [list(map(overload_named, names)) for names in COVERED.values()]
    overloads = [
        overload
        for family in families
        if any(torch.Tag.pointwise in each.tags for each in family)
        for overload in family
        if all(str(argument.type) in ("Tensor", "number") for argument in required(overload))
    ]
    taken = {
        overload
        for overload, dtype in itertools.product(overloads, [torch.float32, torch.int64])
        if assert_does_as_the_cpu(
            partial(call_with, overload), lambda place, dtype=dtype: [matrix(dtype, place)], DEVICE
        )
    }
    assert {aten.remainder.Scalar_Tensor, aten.xlogy.OutScalar_Self, aten.__irshift__.Scalar} < taken


def out_for(x, dtype=None):
    return x.new_empty(0, dtype=dtype)


RARE_OVERLOADS = {
    "bernoulli": lambda x: torch.bernoulli((x > 0).float(), out=out_for(x, torch.bool)),
    "adaptive_avg_pool2d": lambda x: aten.adaptive_avg_pool2d.out(x, [2, 2], out=out_for(x)),
    "adaptive_avg_pool3d": lambda x: aten.adaptive_avg_pool3d.out(x[None], [2, 2, 2], out=out_for(x)),
    "adaptive_avg_pool3d_backward": lambda x: aten.adaptive_avg_pool3d_backward.grad_input(
        x[None, :, :2], x[None], grad_input=out_for(x)
    ),
    "rrelu": lambda x: aten.rrelu_with_noise.out(x, torch.empty_like(x), out=torch.empty_like(x)),
    "range": lambda x: torch.range(1, 4, 0.5, device=x.device),
    "range of integers": lambda x: torch.range(9, -3, -3, dtype=torch.int64, device=x.device),
    "range of truncated numbers": lambda x: torch.range(0.5, 5, 1.5, dtype=torch.int32, device=x.device),
    "normal of two dtypes": lambda x: torch.normal(x.half(), torch.zeros_like(x)),
    "conj_physical_": lambda x: torch.view_as_complex(x[..., :2].contiguous()).conj_physical_(),
    "tril_indices": lambda x: torch.tril_indices(5, 3, -1, device=x.device),
    "triu_indices": lambda x: torch.triu_indices(3, 5, 2, dtype=torch.int32, device=x.device),
    "no indices": lambda x: torch.triu_indices(0, 5, device=x.device),
    "unique_dim_consecutive": lambda x: aten.unique_dim_consecutive(x[[0, 0, 1]], 0, True, True),
}


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
@pytest.mark.parametrize("name", RARE_OVERLOADS)
def test_an_overload_that_the_database_does_not_reach(name):
    x = torch.randn(2, 3, 5)
    assert assert_does_as_the_cpu(RARE_OVERLOADS[name], lambda place: [x.to(place)], DEVICE)
