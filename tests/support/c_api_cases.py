"""For each operation of the C API: its operands, its options, and PyTorch's results."""

import torch
import torch.nn.functional as F

import pumice.torch  # noqa: F401 (autograd counts the devices at its first pass, which is below)
from function_cases import FUNCTIONS

torch.manual_seed(0)
X, Y = torch.rand(2, 4, 6) * 0.8 + 0.1
WHOLE, DIVISORS = torch.randint(-9, 10, (4, 6), dtype=torch.int32), torch.arange(1, 7, dtype=torch.int32)
IMAGE, FILTERS = torch.randn(2, 4, 7, 6), torch.randn(6, 2, 3, 3)
GAIN, SHIFT = torch.rand(2, 4) + 0.5
ROWS = torch.tensor([3, 0, 3, 1])


def gradients(function, *inputs):
    """The function's first result, a gradient for it, and the inputs' gradients."""
    leaves = [x.clone().requires_grad_() for x in inputs]
    output = function(*leaves)
    seed = torch.randn_like(output)
    return output.detach(), seed, torch.autograd.grad(output, leaves, seed)


def elementwise():
    for name, (function, operands) in FUNCTIONS.items():
        yield name, operands, {}, function(*(x.double() for x in operands)).to(function(*operands).dtype)
    for name in ["bitwise_and", "bitwise_or", "bitwise_xor", "floor_divide", "remainder", "gcd", "lcm"]:
        yield name, [WHOLE, DIVISORS], {}, getattr(torch, name)(WHOLE, DIVISORS)
    yield "bitwise_not", [WHOLE], {}, ~WHOLE
    yield "shift_left", [WHOLE, DIVISORS], {}, WHOLE << DIVISORS
    yield "shift_right", [WHOLE, DIVISORS], {}, WHOLE >> DIVISORS
    yield "within", [WHOLE, DIVISORS], {}, (WHOLE >= 0) & (WHOLE < DIVISORS)
    yield "where", [X > Y, X, Y[0]], {}, X.where(X > Y, Y[0])


def layout():
    yield "reshape", [X], {"shape": [3, 8]}, X.reshape(3, 8)
    yield "permute", [IMAGE], {"order": [2, 0, 3, 1]}, IMAGE.permute(2, 0, 3, 1)
    yield "expand", [X], {"shape": [2, 4, 6]}, X.expand(2, 4, 6)
    yield "slice", [X], {"start": 5, "count": 3, "step": -2}, X[:, 1::2].flip(1)
    yield "concatenate", [X, Y[:1], X], {"dim": 0}, torch.cat([X, Y[:1], X])
    yield "cast", [X], {"dtype": 6}, X.half()
    yield "full", [], {"shape": [3], "value": 2.5}, torch.full([3], 2.5)
    yield "arange", [], {"shape": [3], "dtype": 5, "start": 7, "step": -2}, torch.tensor([7, 5, 3])
    yield "gather", [X, ROWS.view(2, 2)], {"dim": 0}, X[ROWS.view(2, 2)]
    yield "scatter", [X, ROWS[1:], Y[:, :3]], {}, X.index_copy(1, ROWS[1:], Y[:, :3])
    yield "scatter_add", [X, ROWS, Y], {"dim": 0}, X.index_add(0, ROWS, Y)
    yield "sort", [X], {"descending": 1, "count": 2}, tuple(X.topk(2))
    yield "searchsorted", [DIVISORS, WHOLE], {"right": 1}, torch.searchsorted(DIVISORS, WHOLE, right=True)


def reductions():
    for name in ["sum", "prod", "amax", "amin", "mean", "norm", "var", "argmax", "argmin"]:
        yield name, [X], {"dims": -2}, getattr(X, name)(dim=0, keepdim=True)
    for name in ["any", "all"]:
        yield name, [X > Y], {"dims": 0}, getattr(X > Y, name)(0, keepdim=True)
    for name in ["cumsum", "cumprod"]:
        yield name, [X], {}, getattr(X, name)(1)
    for name in ["softmax", "log_softmax"]:
        output, seed, expected = gradients(lambda x, name=name: getattr(x, name)(0), X)
        yield name, [X], {"dim": 0}, output
        yield f"{name}_gradient", [seed, output], {"dim": 0}, expected


def windows():
    sliding = {"stride": [2, 1], "padding": 1, "groups": 2}
    output, seed, expected = gradients(lambda *given: F.conv2d(*given, **sliding), IMAGE, FILTERS, X[0])
    yield "convolution", [IMAGE, FILTERS, X[0]], sliding, output
    yield "convolution_input_gradient", [seed, FILTERS], sliding | {"shape": IMAGE.shape}, expected[0]
    yield "convolution_weight_gradient", [seed, IMAGE], sliding | {"shape": FILTERS.shape}, expected[1]

    pool = {"window": 3, "stride": 2, "padding": 1}
    output, seed, expected = gradients(lambda x: F.max_pool2d(x, 3, 2, 1), IMAGE)
    indices = F.max_pool2d(IMAGE, 3, 2, 1, return_indices=True)[1]
    yield "max_pool", [IMAGE], pool, (output, indices)
    yield "max_pool_gradient", [seed, indices], pool | {"shape": IMAGE.shape}, expected
    output, seed, expected = gradients(lambda x: F.avg_pool2d(x, 2), IMAGE)
    yield "average_pool", [IMAGE], {"window": 2}, output
    yield "average_pool_gradient", [seed], {"window": 2, "shape": IMAGE.shape}, expected
    output, seed, expected = gradients(lambda x: F.adaptive_avg_pool2d(x, [3, 4]), IMAGE)
    yield "adaptive_average_pool", [IMAGE], {"shape": output.shape}, output
    yield "adaptive_average_pool_gradient", [seed], {"shape": IMAGE.shape}, expected


def layers():
    yield "matmul", [IMAGE, X.T], {}, IMAGE @ X.T
    yield "batch_norm", [IMAGE, SHIFT, GAIN, None, SHIFT], {}, F.batch_norm(IMAGE, SHIFT, GAIN, None, SHIFT)

    saved = torch.native_batch_norm(IMAGE, GAIN, SHIFT, None, None, True, 0, 1e-5)
    _, seed, expected = gradients(
        lambda x, *affine: F.batch_norm(x, None, None, *affine, True), IMAGE, GAIN, SHIFT
    )
    yield "batch_norm_training", [IMAGE, GAIN, SHIFT], {}, saved
    yield "batch_norm_gradient", [seed, IMAGE, *saved[1:], GAIN], {}, expected

    output, seed, expected = gradients(lambda x, *affine: F.layer_norm(x, [6], *affine), X, *Y[:2])
    saved = [statistic[:, 0] for statistic in torch.native_layer_norm(X, [6], None, None, 1e-5)[1:]]
    yield "layer_norm", [X, *Y[:2]], {}, (output, *saved)
    yield "layer_norm_gradient", [seed, X, *saved, Y[0]], {}, expected

    heads = torch.randn(3, 1, 2, 5, 4).unbind()
    output, seed, expected = gradients(F.scaled_dot_product_attention, *heads)
    log_sum_exp = (heads[0] @ heads[1].mT / 2).logsumexp(-1)
    yield "attention", heads, {}, (output, log_sum_exp)
    yield "attention_gradient", [seed, *heads, output, log_sum_exp], {}, expected

    output, seed, expected = gradients(lambda x: F.nll_loss(x, ROWS, ignore_index=0), X)
    yield "nll_loss", [X, ROWS], {"ignored": 0}, (output, torch.tensor(3.0))
    yield "nll_loss_gradient", [seed, ROWS, torch.tensor(3.0)], {"ignored": 0, "shape": X.shape}, expected


def rarer():
    """Other options and edges of operations that the groups above have."""
    counts = torch.tensor([0, 31, 32, 33, 64, 200], dtype=torch.int32)
    yield "shift_left", [WHOLE, counts], {}, WHOLE << counts
    yield "shift_right", [WHOLE, counts], {}, WHOLE >> counts
    yield "bitwise_not", [X > Y], {}, X <= Y
    yield "remainder", [X - Y, Y[0]], {}, (X - Y) % Y[0]
    yield "floor_divide", [X - Y, Y[0]], {}, (X - Y) // Y[0]
    yield "fmod", [WHOLE, DIVISORS], {}, WHOLE.fmod(DIVISORS)
    yield "max_pool", [IMAGE], {"window": 2, "dilation": 2}, F.max_pool2d(IMAGE, 2, dilation=2)
    padded = {"window": 3, "padding": 1, "counts_padding": 0}
    yield "average_pool", [IMAGE], padded, F.avg_pool2d(IMAGE, 3, padding=1, count_include_pad=False)
    yield "nll_loss", [X, ROWS], {"reduction": 0}, F.nll_loss(X, ROWS, reduction="none")


GROUPS = {
    group.__name__: list(group()) for group in (rarer, elementwise, layout, reductions, windows, layers)
}
