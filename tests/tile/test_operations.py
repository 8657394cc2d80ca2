"""Familiar operations written in Tile: values and gradients against PyTorch's own."""

import math

import pytest
import torch
import torch.nn.functional as F

from harness import DEVICE, DISTINCT_DEVICES, assert_matches_cpu, counting, kernels_of
from pumice import tile
from pumice.bench.jobs.tile import DISTANCES, MATMUL

ATTENTION = """function (Q[B,T,D], K[B,S,D], V[B,S,E]) -> (O) {
  Raw[b,t,s : B,T,S] = +(Q[b,t,d] * K[b,s,d]);
  Scores = Raw / sqrt(D);
  Most[b,t,0 : B,T,1] = >(Scores[b,t,s]);
  Weights = exp(Scores - Most);
  Total[b,t,0 : B,T,1] = +(Weights[b,t,s]);
  Shares = Weights / Total;
  O[b,t,e : B,T,E] = +(Shares[b,t,s] * V[b,s,e]);
}"""


def check(source, reference, *inputs, devices=(DEVICE,), gradients=True, **options):
    function = tile.compile(source)

    def either(*tensors):
        return (reference if tensors[0].is_cpu else function)(*tensors)

    assert_matches_cpu(either, *inputs, devices=devices, gradients=gradients, **options)


@pytest.mark.parametrize(
    ("statements", "reference"),
    [
        ("O[j : N] = +(I[i,j]);", lambda x: x.sum(0)),
        ("O[] = +(I[i,j]);", torch.sum),
        ("S[i : M] = +(I[i,j]); O = S / N;", lambda x: x.mean(1)),
        ("S[:] = +(I[i,j]); O = S / (M * N);", torch.mean),
        ("O[i : M] = >(I[i,j]);", lambda x: x.amax(1)),
        ("O[] = >(I[i,j]);", torch.max),
        ("O[j : N] = <(I[i,j]);", lambda x: x.amin(0)),
        ("O[] = <(I[i,j]);", torch.min),
        ("O[j : N] = *(I[i,j]);", lambda x: x.prod(0)),
        ("O[j,i : N,M] = =(I[i,j]);", torch.t),
        ("O[N*i + j : M*N] = =(I[i,j]), j < N;", torch.flatten),
        ("O[i,j : M,N] = =(I[M-1-i, j]);", lambda x: x.flip(0)),
        ("O[i,j : M,N] = +(I[i,k]), j - k < N;", lambda x: x.cumsum(1)),
        ("O[i,j : M/2,N/3] = >(I[2*i+a, 3*j+b]), a < 2, b < 3;", lambda x: F.max_pool2d(x[None], (2, 3))[0]),
        (
            "T[i,0 : M,1] = >(I[i,j]); E = exp(I - T); S[i,0 : M,1] = +(E[i,j]); O = E / S;",
            lambda x: x.softmax(1),
        ),
        ("O = builtin_softmax(I, M, N);", lambda x: x.softmax(1)),
        ("O = builtin_logsoftmax(I, M, N);", lambda x: x.log_softmax(1)),
        ("O = reshape(I, N / 2, 2, M) * 2;", lambda x: x.reshape(10, 2, 7) * 2),
        ("O = I * index(I, 1);", lambda x: x * torch.arange(20)),
    ],
)
def test_functions_of_a_matrix(statements, reference):
    check(f"function (I[M,N]) -> (O) {{ {statements} }}", reference, torch.randn(7, 20), layout=3)


def test_matmul_is_the_built_in_kernel_with_what_follows_fused():
    a, b = torch.randn(33, 20), torch.randn(20, 12)
    check(MATMUL, torch.mm, a, b, devices=DISTINCT_DEVICES, terms=33)
    a, b, matmul = a.to(DEVICE), b.to(DEVICE), tile.compile(MATMUL)
    assert kernels_of(lambda: matmul(a, b).relu()) == ["matmul"]
    assert torch.equal(matmul(a, b), a @ b)


@pytest.mark.parametrize(
    ("stride", "dilation", "padding", "groups", "channels", "filters"),
    [(1, 1, 0, 1, 5, 20), (2, 1, 1, 1, 5, 20), (1, 2, 2, 1, 3, 4), (3, 2, 1, 2, 6, 10), (1, 1, 1, 4, 4, 4)],
)
def test_convolution_is_the_built_in_kernel(stride, dilation, padding, groups, channels, filters):
    def size(side, taps):
        return f"({side} + 2*{padding} - {dilation}*({taps} - 1) - 1) / {stride} + 1"

    source = f"""function (I[N,C,H,W], K[F,CG,KH,KW]) -> (O) {{
      FG = F / {groups};
      O[n, g*FG + f, y, x : N, F, {size("H", "KH")}, {size("W", "KW")}] =
        +(I[n, g*CG + c, {stride}y + {dilation}i - {padding}, {stride}x + {dilation}j - {padding}]
          * K[g*FG + f, c, i, j]), f < FG;
    }}"""

    def reference(image, weight):
        return F.conv2d(image, weight, None, stride, padding, dilation, groups)

    image, weight = torch.randn(2, channels, 13, 16), torch.randn(filters, channels // groups, 3, 2)
    check(source, reference, image, weight, terms=2 * 13 * 16)
    image, weight, convolve = image.to(DEVICE), weight.to(DEVICE), tile.compile(source)
    assert kernels_of(lambda: convolve(image, weight)) == kernels_of(lambda: reference(image, weight))
    assert torch.equal(convolve(image, weight), reference(image, weight))


def test_transposed_convolution_with_channels_last():
    source = """function (I[N,X,C], K[T,C,F]) -> (O) {
      O[n, 2*x + t - 1, f : N, 2*X + T - 4, F] = +(I[n,x,c] * K[t,c,f]);
    }"""

    def reference(image, weight):
        return F.conv_transpose1d(image.mT, weight.permute(1, 2, 0), stride=2, padding=1).mT

    check(source, reference, torch.randn(2, 9, 3), torch.randn(5, 3, 6), terms=30)


def test_attention():
    inputs = torch.randn(2, 5, 8), torch.randn(2, 12, 8), torch.randn(2, 12, 4)
    check(ATTENTION, F.scaled_dot_product_attention, *inputs, terms=12)


def test_distances_and_their_gradients_never_store_the_differences():
    a, b = torch.randn(48, 32), torch.randn(40, 32)
    check(DISTANCES, torch.cdist, a, b, terms=48)
    a, b = a.to(DEVICE).requires_grad_(), b.to(DEVICE).requires_grad_()
    with counting() as moved:
        _kept = torch.autograd.grad(tile.compile(DISTANCES)(a, b), (a, b), torch.ones(48, 40).to(DEVICE))
    assert moved["bytes_moved"] < 48 * 40 * 32 * 4


def test_a_term_outside_a_constraint_is_skipped_even_if_it_is_nan():
    causal = tile.compile(
        "function (P[T,T], V[T,E]) -> (O) { O[t,e : T,E] = +(P[t,s] * V[s,e]), t - s < T; }"
    )
    weights, values = torch.randn(6, 6), torch.randn(6, 4)
    expected = weights.tril() @ values
    values[5] = expected[5] = math.nan
    torch.testing.assert_close(causal(weights.to(DEVICE), values.to(DEVICE)).cpu(), expected, equal_nan=True)


def test_operators_broadcast_and_so_do_their_gradients():
    def reference(a, b):
        return torch.where(a < b, a / b - a.minimum(b), -(b**a) + 1 / b) * a.maximum(b) + (a >= 1)

    source = """function (A, B) -> (O) {
        O = (A < B ? A / B - min(A, B) : -pow(B, A) + recip(B)) * max(A, B) + (A >= 1);
    }"""
    a, b = torch.rand(3, 1, 4) + 0.5, torch.rand(5, 1) + 0.5
    a[0, 0, 0] = b[0, 0]
    check(source, reference, a, b, terms=12)


def test_gather_and_scatter():
    source = """function (Table, Rows) -> (Sums, Picked) {
      Picked = gather(Table, Rows);
      Sums = scatter(Picked * Picked, Rows, Table);
    }"""

    def reference(table, rows):
        return torch.zeros_like(table).index_add(0, rows.flatten(), table[rows.flatten()] ** 2), table[rows]

    check(source, reference, torch.randn(5, 3), torch.tensor([[4, 0, 4], [1, 4, 0]]))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_floats_keep_their_type(dtype):
    source = "function (A[M,K], B[K,N]) -> (O) { C[i,j : M,N] = +(A[i,k] * B[k,j]); O = C * 0.5; }"
    a, b = torch.randint(-2, 3, (8, 12)).to(dtype), torch.randint(-2, 3, (12, 4)).to(dtype)
    check(source, lambda a, b: a @ b * 0.5, a, b)
    assert tile.compile(source)(a.to(DEVICE), b.to(DEVICE)).dtype == dtype
