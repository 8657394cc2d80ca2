"""Every family of kernel, at sizes that the CPU device shares out. As a script, it saves their results."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from typing import NamedTuple

import torch
import torch.nn.functional as F

from harness import CPU_DEVICE, preferring, results_of


class Case(NamedTuple):
    function: Callable
    shapes: list[list[int]]
    method: str | None = None
    """The way to convolve, in each pass that offers it."""
    dtype: torch.dtype = torch.float32


def indices(like, limit, *shape):
    return torch.randint(limit, shape, generator=torch.Generator().manual_seed(2)).to(like.device)


def channels_last(function):
    return lambda *tensors: function(*(x.contiguous(memory_format=torch.channels_last) for x in tensors))


def used_again(function):
    """The second use packs the weights, and the third finds them packed."""
    return lambda *tensors: tuple(function(*tensors) for _ in range(3))


def functions(x):
    positive = x.abs() + 0.5
    return F.gelu(x) + x.tanh() * x.sigmoid(), x.exp(), x.sin(), x.erf(), positive.log(), positive**1.7


same = partial(F.conv2d, padding=1)
attend = F.scaled_dot_product_attention
LAYER = [[3, 40, 27, 30], [52, 40, 3, 3]]
WIDE_LAYER = [[2, 144, 7, 7], [160, 144, 3, 3]]

CASES = {
    "map": Case(lambda x, y: (x * y.T + x[0]).relu(), [[700, 301], [301, 700]]),
    "functions": Case(functions, [[100_003]]),
    "conversions": Case(lambda x: (x.float().half().to(x), x.float().bfloat16().to(x)), [[100_003]]),
    "sum of all": Case(lambda x: (x.square().mean(), x.amax(), x.argmax()), [[1_000_003]]),
    "long rows": Case(lambda x: x.var(1), [[3, 200_001]]),
    "long columns": Case(lambda x: (x + 1).sum(0), [[20_001, 37]]),
    "softmax": Case(lambda x: (x.softmax(1), x.log_softmax(0)), [[300, 1001]]),
    "layer norm": Case(lambda x, *rest: F.layer_norm(x, [333], *rest), [[600, 333], [333], [333]]),
    "batch norm": Case(lambda x, w: F.batch_norm(x, None, None, w, training=True), [[8, 5, 61, 67], [5]]),
    "pooling": Case(lambda x: F.max_pool2d(x, 3, 2, 1) + F.avg_pool2d(x, 2), [[4, 19, 56, 56]]),
    "small images": Case(lambda x: F.max_pool3d(x, 3, 2, ceil_mode=True), [[200, 3, 6, 6, 5]]),
    "short rows": Case(lambda x, y: x[:, 1:, ::2].mT * y, [[3001, 4, 5], [3, 3]]),
    "scan": Case(lambda x: x.cumsum(1), [[5, 60_001]]),
    "scan of columns": Case(lambda x: x.cumsum(0), [[101, 999]]),
    "sort": Case(lambda x: tuple(x.sort(stable=True)), [[3, 30_001]]),
    "scatter of rows": Case(lambda table: F.embedding(indices(table, 50, 9000), table), [[50, 70]]),
    "scatter": Case(lambda x, y: x.index_add(0, indices(x, 3000, 100_000), y), [[3000], [100_000]]),
    "scatter of runs": Case(
        lambda x, y: x.index_add(0, indices(x, 300, 2000).sort().values, y), [[300, 3, 45], [2000, 3, 45]]
    ),
    "product": Case(lambda a, b, c: torch.addmm(c, a, b).tanh(), [[301, 9], [9, 403], [403]]),
    "deep product": Case(torch.mm, [[301, 700], [700, 403]]),
    "split sum": Case(torch.mm, [[20, 30_001], [30_001, 33]]),
    "batched product": Case(torch.bmm, [[23, 50, 70], [23, 70, 61]]),
    "product with a vector": Case(torch.mv, [[700, 901], [901]]),
    "packed product": Case(used_again(F.linear), [[40, 600], [530, 600]]),
    "float64 product": Case(torch.mm, [[131, 700], [700, 203]], dtype=torch.float64),
    "bfloat16 product": Case(torch.mm, [[131, 701], [701, 203]], dtype=torch.bfloat16),
    "float16 product": Case(torch.mm, [[131, 701], [701, 203]], dtype=torch.float16),
    "strided convolution": Case(partial(F.conv2d, stride=2, padding=1), LAYER),
    **{method: Case(used_again(same), LAYER, method) for method in ("winograd", "winograd-4")},
    **{f"wide {method}": Case(same, WIDE_LAYER, method) for method in ("winograd", "winograd-4")},
    "channels-last winograd": Case(channels_last(same), LAYER, "winograd"),
    "convolution as a product": Case(same, LAYER, "product"),
    "depthwise": Case(partial(same, groups=35), [[4, 35, 45, 45], [35, 1, 3, 3]], "direct"),
    "strided depthwise": Case(
        channels_last(partial(F.conv2d, stride=2, padding=2, groups=35)), [[4, 35, 45, 45], [35, 1, 5, 5]]
    ),
    "few filters": Case(same, [[2, 5, 100, 131], [4, 5, 3, 3]], "direct"),
    "attention with one head": Case(partial(attend, is_causal=True), [[1, 1, 530, 40]] * 3),
    "attention with many heads": Case(attend, [[3, 7, 70, 24]] * 3),
    "grouped attention": Case(partial(attend, enable_gqa=True), [[1, 4, 150, 32], *[[1, 2, 200, 32]] * 2]),
}


def run(case, device, dtype):
    """Its outputs, and then the gradients of the first."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape).to(case.dtype).to(device, dtype) for shape in case.shapes]

    def work():
        return results_of(case.function, [x.detach() for x in inputs], differentiate=True)

    with preferring(device, case.method, work) if case.method and device != "cpu" else nullcontext():
        return [result.cpu() for result in work()]


@cache
def exact(name):
    return run(CASES[name], "cpu", torch.float64)


def assert_right(name, results):
    """To 16 roundings of the largest value, or to one in a 16-bit float, whose sums are in float32."""
    case = CASES[name]
    roundings = 1 if case.dtype.itemsize == 2 else 16
    # Its transforms multiply by up to 8 and divide by up to 24, which costs a decimal digit.
    roundings *= 10 if case.method == "winograd-4" else 1
    for number, (got, want) in enumerate(zip(results, exact(name), strict=True)):
        bound = roundings * torch.finfo(case.dtype).eps * want.abs().max() if want.is_floating_point() else 0
        assert got.shape == want.shape
        assert (got.to(want) - want).abs().max() <= bound, f"result {number} of {name}"


def random_numbers():
    torch.manual_seed(0)
    x = torch.empty(200_003, device=CPU_DEVICE)
    return [torch.rand_like(x).cpu(), F.dropout(torch.randn_like(x)).cpu()]


if __name__ == "__main__":
    results = {name: run(case, CPU_DEVICE, case.dtype) for name, case in CASES.items()}
    torch.save(results | {"random numbers": random_numbers()}, sys.argv[1])
