"""The table of elementwise functions, and PlaidML's own, as Tile offers them."""

import pytest
import torch
import torch.nn.functional as F

from function_cases import FUNCTIONS
from harness import DEVICE, on_both
from pumice import tile

# Of their first operands.
UNKNOWN_GRADIENTS = ["zeta", "gammainc", "gammaincc", "airy_ai", "chebyshev_u", "chebyshev_v", "chebyshev_w"]


def call_of(name, count):
    operands = ", ".join("ABCD"[:count])
    return tile.compile(f"function ({operands}) -> (O) {{ O = {name}({operands}); }}")


def difference_quotient(function, operands, number):
    """PyTorch has no derivative for some. A step this long hides the noise in its float64 results."""
    step = 1e-5
    high, low = (
        function(*(x.double() + sign * step * (place == number) for place, x in enumerate(operands)))
        for sign in (1, -1)
    )
    return ((high - low) / (2 * step)).sum_to_size(operands[number].shape).float()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_and_its_gradients(name):
    reference, operands = FUNCTIONS[name]
    placed = [x.to(DEVICE).requires_grad_() for x in operands]
    result = call_of(name, len(operands))(*placed)
    torch.testing.assert_close(result.cpu(), reference(*(x.double() for x in operands)).to(result.dtype))
    if result.dtype == torch.bool:
        return
    for number, gradient in enumerate(torch.autograd.grad(result.sum(), placed)):
        if name in UNKNOWN_GRADIENTS and number == 0:
            assert gradient.isnan().all()
        elif name.startswith("chebyshev") and number == 1:
            assert not gradient.any()
        else:
            expected = difference_quotient(reference, operands, number)
            torch.testing.assert_close(gradient.cpu(), expected, rtol=1e-5, atol=1e-5)


def test_a_gradients_constants_keep_float64():
    x = torch.rand(9, dtype=torch.float64) + 1
    placed = x.to(DEVICE).requires_grad_()
    call_of("log2", 1)(placed).sum().backward()
    torch.testing.assert_close(
        placed.grad.cpu(), torch.func.grad(lambda y: y.log2().sum())(x), rtol=1e-15, atol=0
    )


def test_a_function_of_constants_that_the_host_does_not_work_out():
    shifted = tile.compile("function (A) -> (O) { O = A + erf(0.5); }")
    torch.testing.assert_close(shifted(torch.ones(3, device=DEVICE)).cpu(), 1 + torch.full([3], 0.5).erf())


@on_both
def test_plaidmls_cross_entropy_behind_a_reversed_gradient(device):
    loss = tile.compile(
        """function (O[M,N], T[M,N]) -> (R) {
          Checked = assert_more_rows_than_columns(M > N);
          R = builtin_binary_crossentropy(reverse_grad(O, 0.25), T, M * N);
        }"""
    )
    x, target = torch.rand(2, 4, 3) * 0.8 + 0.1
    placed = x.to(device).requires_grad_()
    result = loss(placed, target.to(device))
    result.mean().backward()
    torch.testing.assert_close(result.cpu(), F.binary_cross_entropy(x, target, reduction="none"))
    torch.testing.assert_close(placed.grad.cpu(), -0.25 * torch.func.grad(F.binary_cross_entropy)(x, target))
    with pytest.raises(tile.TileError, match=r"line 2.*assert_more_rows_than_columns failed"):
        loss(placed.T, target.to(device).T)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.uint64])
def test_a_type_that_the_language_lacks_is_refused(dtype):
    with pytest.raises(tile.TileError, match="Tile has no such type"):
        call_of("neg", 1)(torch.ones(3, dtype=dtype, device=DEVICE))


def test_only_constants_can_be_asserted():
    with pytest.raises(tile.TileError, match="what is asserted must be made of dimensions and integers"):
        tile.compile("function (A) -> (O) { O = assert_positive(A > 0); }")(torch.ones(3, device=DEVICE))
