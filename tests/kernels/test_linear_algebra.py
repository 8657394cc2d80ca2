"""Factorisations and solves. OpInfo checks their conventions and gradients, on small matrices.

A unique result is compared with PyTorch's CPU in float64. Any other is checked by what defines it.
"""

import math
import re

import pytest
import torch
from torch import linalg

from harness import CPU_DEVICE, DEVICES, VULKAN, counting, name_of, on_both, run_script, scattered

DTYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]


def case(device, dtype, shape, is_quick):
    title = f"{name_of(device)}-{str(dtype).removeprefix('torch.')}-{'x'.join(map(str, shape))}"
    return pytest.param(device, dtype, shape, id=title, marks=[] if is_quick else [pytest.mark.conformance])


# On the CPU device these go side by side in a vector's lanes, go alone, and are halved.
SHAPES = [(19, 5, 5), (2, 1, 23, 23), (2, 70, 70)]
on_square_matrices = pytest.mark.parametrize(
    ("device", "dtype", "shape"),
    [
        *(case(CPU_DEVICE, dtype, shape, True) for dtype in DTYPES for shape in SHAPES),
        *(case(CPU_DEVICE, dtype, (n, n), False) for dtype in DTYPES for n in (1, 2, 64, 65, 300)),
        case(CPU_DEVICE, torch.complex64, (520, 520), False),
        case(VULKAN, torch.float32, SHAPES[0], True),
        *(case(VULKAN, dtype, (2, 37, 37), False) for dtype in (torch.float32, torch.complex128)),
        case(DEVICES["gtx1060"], torch.float64, (2, 31, 31), False),
        case(DEVICES["5500m"], torch.complex64, (700, 3, 3), False),
    ],
)
on_oblong_matrices = pytest.mark.parametrize(
    ("device", "dtype", "shape"),
    [
        *(
            case(CPU_DEVICE, dtype, shape, True)
            for dtype in (torch.float32, torch.complex128)
            for shape in [(17, 7, 3), (3, 7), (2, 150, 67), (67, 150)]
        ),
        case(CPU_DEVICE, torch.float32, (70_000, 9), False),
        case(VULKAN, torch.float32, (3, 4, 40), False),
        case(DEVICES["gtx1060"], torch.complex64, (2, 300, 9), False),
    ],
)


def wide(tensor):
    return tensor.cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)


def well_conditioned(shape, dtype):
    """Its singular values are between 1 and 2."""
    u, values, v = linalg.svd(wide(torch.randn(shape, dtype=dtype)), full_matrices=False)
    return (u * (1 + torch.rand_like(values)).unsqueeze(-2) @ v).to(dtype)


def with_nan_above(matrix):
    return matrix.masked_fill(torch.ones(matrix.shape[-2:], dtype=torch.bool).triu(1), math.nan)


def assert_near(got, want, dtype, side):
    """Within a few roundings of each matrix's norm, times the root of the `side` along which they add up."""
    got, want = wide(got), wide(want)
    assert got.shape == want.shape
    size = linalg.matrix_norm(want, 2, keepdim=True) if want.dim() > 1 else want.abs().max()
    allowed = 8 * torch.finfo(dtype).eps * math.sqrt(side + 4) * size
    assert ((got - want).abs() <= allowed).all(), (
        f"off by {((got - want).abs() / allowed).max():.3g} tolerances"
    )


def assert_matches(function, *inputs, device):
    got = function(*(scattered(x, seed, device) for seed, x in enumerate(inputs)))
    assert_near(got, function(*map(wide, inputs)), inputs[0].dtype, max(inputs[0].shape[-2:]))


def assert_orthonormal(columns):
    identity = torch.eye(columns.size(-1)).expand(*columns.shape[:-2], -1, -1)
    assert_near(wide(columns).mH @ wide(columns), identity, columns.dtype, columns.size(-2))


def check_lu(a, device):
    packed, pivots = linalg.lu_factor(scattered(a, 0, device))
    # A tall matrix's P would be enormous.
    _, lower, upper = map(wide, torch.lu_unpack(packed, pivots, unpack_pivots=False))
    exchanged = a.flatten(0, -3).clone() if a.dim() > 2 else a[None].clone()
    for matrix, others in zip(exchanged, pivots.reshape(len(exchanged), -1).tolist(), strict=True):
        for row, other in enumerate(others):
            matrix[[row, other - 1]] = matrix[[other - 1, row]]
    assert_near(lower @ upper, exchanged.view(a.shape), a.dtype, 4 * max(a.shape[-2:]))
    # Pivots are chosen by the sum of their parts' sizes.
    assert lower.abs().max() <= (math.sqrt(2) if a.is_complex() else 1)


def check_qr(a, device):
    q, r = linalg.qr(scattered(a, 1, device))
    assert_orthonormal(q)
    assert_near(wide(q) @ wide(r).triu(), a, a.dtype, max(a.shape[-2:]))


def check_eigh(a, device):
    values, vectors = linalg.eigh(scattered(with_nan_above(a), 2, device))
    for got in values, linalg.eigvalsh(with_nan_above(a).mH.to(device), "U"):
        assert_near(got.diag_embed(), linalg.eigvalsh(wide(a)).diag_embed(), a.dtype, a.size(-1))
        assert (got.cpu().diff() >= 0).all()
    assert_orthonormal(vectors)
    assert_near(wide(vectors) * wide(values).unsqueeze(-2) @ wide(vectors).mH, a, a.dtype, a.size(-1))


def check_svd(a, device, full_matrices=False):
    u, values, v = linalg.svd(scattered(a, 3, device), full_matrices)
    count, side = values.size(-1), max(a.shape[-2:])
    for got in values, linalg.svdvals(a.to(device)):
        assert_near(got.diag_embed(), linalg.svdvals(wide(a)).diag_embed(), a.dtype, side)
        assert (got.cpu().diff() <= 0).all()
        assert (got.cpu() >= 0).all()
    assert_orthonormal(u)
    assert_orthonormal(v.mH)
    assert_near(wide(u)[..., :count] * wide(values).unsqueeze(-2) @ wide(v)[..., :count, :], a, a.dtype, side)


@on_square_matrices
def test_a_triangular_solve_reads_only_its_half(device, dtype, shape):
    lower = with_nan_above(torch.randn(shape, dtype=dtype) / shape[-1] / 2 + 2 * torch.eye(shape[-1]))
    b = torch.randn(shape[-1], 67, dtype=dtype)
    assert_matches(lambda a, b: linalg.solve_triangular(a, b, upper=False), lower, b, device=device)
    assert_matches(
        lambda a, b: linalg.solve_triangular(a.mT, b, upper=True, unitriangular=True), lower, b, device=device
    )


@on_square_matrices
def test_cholesky(device, dtype, shape):
    root = well_conditioned(shape, dtype)
    a = with_nan_above(root @ root.mH)
    assert_matches(lambda a: linalg.cholesky_ex(a).L, a, device=device)
    assert_matches(torch.cholesky_inverse, linalg.cholesky(root @ root.mH), device=device)


@on_square_matrices
def test_lu_and_what_follows_from_it(device, dtype, shape):
    a = well_conditioned(shape, dtype)
    check_lu(a, device)
    # Elimination lets elements grow, so it loses more than reflections do.
    side = 16 * shape[-1]
    assert_near(linalg.inv(a.to(device)), linalg.inv(wide(a)), dtype, side)
    b = torch.randn(3, shape[-1], dtype=dtype)
    assert_near(
        linalg.solve(a.to(device), b.to(device), left=False), wide(b) @ linalg.inv(wide(a)), dtype, side
    )


@on_square_matrices
def test_qr(device, dtype, shape):
    check_qr(well_conditioned(shape, dtype), device)


@on_square_matrices
def test_eigh(device, dtype, shape):
    a = torch.randn(shape, dtype=dtype)
    check_eigh(a + a.mH, device)


@on_square_matrices
def test_svd(device, dtype, shape):
    check_svd(torch.randn(shape, dtype=dtype), device)


@on_square_matrices
def test_the_exponential_squares_each_matrix_as_often_as_it_needs(device, dtype, shape):
    a = torch.randn(shape, dtype=dtype) / math.sqrt(shape[-1]) * 2 * torch.rand(*shape[:-2], 1, 1)
    # Each squaring doubles the error.
    assert_near(linalg.matrix_exp(a.to(device)), linalg.matrix_exp(wide(a)), dtype, 16 * shape[-1])


@on_square_matrices
@pytest.mark.parametrize("hermitian", [False, True])
def test_ldl_takes_blocks_of_two_rows_as_lapack_does(device, dtype, shape, hermitian):
    a = well_conditioned(shape, dtype)
    a = a + (a.mH if hermitian else a.mT)
    x = torch.randn(shape[-1], 2, dtype=dtype)
    b = (wide(a) @ wide(x)).to(dtype)
    factors = linalg.ldl_factor(with_nan_above(a).to(device), hermitian=hermitian)
    # A near tie may go either way, so each side solves with the device's factors.
    for place in device, "cpu":
        solution = linalg.ldl_solve(*(each.to(place) for each in (*factors, b)), hermitian=hermitian)
        size = wide(solution).abs().amax((-2, -1), keepdim=True) * 4
        assert (
            (wide(a) @ wide(solution) - wide(b)).abs() <= 16 * shape[-1] * torch.finfo(dtype).eps * size
        ).all()
    if dtype.to_real() == torch.float64:
        assert torch.equal(factors.pivots.cpu(), linalg.ldl_factor(a, hermitian=hermitian).pivots)


@on_oblong_matrices
def test_oblong_matrices(device, dtype, shape):
    a = well_conditioned(shape, dtype)
    check_lu(a, device)
    check_qr(a, device)
    check_svd(a, device, full_matrices=max(shape[-2:]) < 1000)
    b = (wide(a) @ wide(torch.randn(shape[-1], 2, dtype=dtype))).to(dtype)
    for driver in "gels", "gelsd", None:
        got = linalg.lstsq(scattered(a, 0, device), scattered(b, 1, device), driver=driver).solution
        assert_near(got, linalg.lstsq(wide(a), wide(b), driver="gels").solution, dtype, max(shape[-2:]))


@on_oblong_matrices
def test_least_squares_finds_a_missing_rank(device, dtype, shape):
    u, values, v = linalg.svd(wide(well_conditioned(shape, dtype)), full_matrices=False)
    values[..., -1] = 0
    a, b = (u * values.unsqueeze(-2) @ v).to(dtype), u[..., :2].to(dtype)
    got = linalg.lstsq(a.to(device), b.to(device), rcond=1e-4)
    assert (got.rank.cpu() == values.size(-1) - 1).all()
    assert_near(got.solution, v.mH[..., :2] / values[..., None, :2], dtype, max(shape[-2:]))


def awkward_matrices(side):
    """Real and symmetric, with values that repeat, crowd, vanish or span the whole range."""
    places = torch.arange(side, dtype=torch.float64)
    basis = linalg.qr(torch.randn(side, side, dtype=torch.float64)).Q
    ones = torch.ones(side - 1, dtype=torch.float64)
    wilkinson = (places - side // 2).abs().diag() + ones.diag(1) + ones.diag(-1)
    spectra = [
        places % 2,
        1 + places * 1e-7,
        0.5**places,
        (places < 2) * 1.0,
        (-1) ** places,
        places * 1e-30,
        places * 1e30,
    ]
    matrices = [torch.zeros(side, side), torch.eye(side), torch.ones(side, side), places.diag(), wilkinson]
    matrices += [
        ones.diag(1) + ones.diag(-1),
        1 / (1 + places + places[:, None]),
        *(basis * each @ basis.T for each in spectra),
    ]
    stack = torch.stack([each.double() for each in matrices])
    return (stack + stack.mT) / 2


@pytest.mark.parametrize(
    ("device", "dtype", "shape"),
    [
        *(case(CPU_DEVICE, dtype, (side,), True) for dtype in DTYPES[:3] for side in (4, 33, 67)),
        case(CPU_DEVICE, torch.float32, (400,), False),
        *(
            case(device, torch.float32, (side,), False)
            for device in (VULKAN, DEVICES["5500m"])
            for side in (9, 35)
        ),
    ],
)
def test_awkward_spectra(device, dtype, shape):
    a = awkward_matrices(*shape).to(dtype)
    check_eigh(a, device)
    check_svd(a, device)
    check_qr(a, device)


@pytest.mark.parametrize(
    ("device", "dtype", "shape"),
    [case(CPU_DEVICE, torch.float32, (side,), True) for side in (5, 100)]
    + [case(VULKAN, torch.float32, (side,), False) for side in (5, 40)],
)
def test_info_names_the_step_that_failed(device, dtype, shape):
    (side,) = shape
    a = torch.eye(side, dtype=dtype).repeat(4, 1, 1)
    a[1, -2, -2], a[2, 1, 1], a[2, -1, -1], a[3, 2, 2] = 0, 0, 0, -1
    for function in linalg.cholesky_ex, linalg.lu_factor_ex, linalg.inv_ex, linalg.ldl_factor_ex:
        assert torch.equal(function(a.to(device)).info.cpu(), function(a).info), function
    for function in linalg.cholesky, linalg.inv, torch.cholesky_inverse, lambda a: linalg.solve(a, a):
        with pytest.raises(linalg.LinAlgError) as on_the_cpu:
            function(a)
        with pytest.raises(linalg.LinAlgError, match=re.escape(str(on_the_cpu.value))):
            function(a.to(device))


@pytest.mark.parametrize(
    ("device", "dtype", "shape"),
    [case(CPU_DEVICE, torch.float32, (side,), True) for side in (5, 70)]
    + [case(VULKAN, torch.float32, (side,), False) for side in (5, 35)],
)
@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_matrix_that_is_not_finite_harms_no_other(device, dtype, shape, bad):
    a = torch.eye(*shape, dtype=dtype).repeat(20, 1, 1) + 0.01
    a[1, 1, 0] = a[1, 0, 1] = bad
    for function, message in (
        (linalg.eigh, "failed to converge"),
        (linalg.svd, "non-finite"),
        (linalg.cholesky, "order 2"),
    ):
        with pytest.raises(linalg.LinAlgError, match=rf"Batch element 1\).*{message}"):
            function(a.to(device))
    for function in (
        linalg.matrix_exp,
        lambda a: linalg.inv_ex(a).inverse,
        lambda a: linalg.qr(a).R,
        lambda a: linalg.ldl_factor_ex(a).LD,
    ):
        got = function(a.to(device)).cpu()
        assert got[1].isnan().any() or bad == math.inf
        assert_near(got[2:], function(wide(a[2:])), dtype, *shape)


@on_both
def test_a_pivot_that_names_no_row_is_an_error(device):
    a = torch.eye(3, device=device)
    with pytest.raises(IndexError, match="a pivot names no row"):
        linalg.lu_solve(a, torch.tensor([1, 9, 0], dtype=torch.int32, device=device), a).cpu()


def test_lu_can_leave_the_rows_in_order():
    a = torch.randn(2, 70, 70) + 30 * torch.eye(70)
    a[:, 1, 0] = 50
    _, lower, upper = linalg.lu(a.to(CPU_DEVICE), pivot=False)
    assert_near(wide(lower) @ wide(upper), a, a.dtype, 70)


@pytest.mark.parametrize("side", [5, 70])
def test_an_output_may_be_an_input(side):
    root = well_conditioned((side, side), torch.float32)
    calls = [
        lambda a, out: linalg.cholesky(a, out=out),
        lambda a, out: linalg.solve(a, a.mT.flip(0), out=out),
        lambda a, out: linalg.solve_triangular(a, a.mT, upper=True, out=out),
        lambda a, out: linalg.qr(a, out=(a.new_empty(0), out)),
        lambda a, out: linalg.lu(a, out=(a.new_empty(0), out, a.new_empty(0))),
        lambda a, out: linalg.eigh(a, out=(a.new_empty(0), out)),
    ]
    for call in calls:
        a = (root @ root.T).to(CPU_DEVICE)
        apart = torch.empty_like(a)
        call(a, apart)
        call(a, a)
        assert torch.equal(a, apart)


WITHOUT_A_CHECK = [linalg.cholesky_ex, linalg.inv_ex, linalg.slogdet, linalg.qr, linalg.matrix_exp]


@pytest.mark.parametrize(
    "device", [CPU_DEVICE, pytest.param(VULKAN, marks=pytest.mark.conformance)], ids=name_of
)
def test_dispatches_do_not_grow_with_the_batch(device):
    def count(batch):
        a = (torch.rand(batch, 6, 6) + 6 * torch.eye(6)).to(device)
        with counting(device) as moved:
            _kept = [function(a) for function in (*WITHOUT_A_CHECK, linalg.eigh, linalg.svd)]
        # The CPU device adds a kernel for a table of repeated values, once that pays.
        return moved["nodes" if device == CPU_DEVICE else "dispatches"]

    assert count(4096) <= count(1024)


def test_only_an_error_check_waits_for_the_device():
    a = (torch.rand(3, 6, 6) + 6 * torch.eye(6)).to(CPU_DEVICE)
    with counting(CPU_DEVICE) as moved:
        _kept = [function(a) for function in WITHOUT_A_CHECK]
    assert moved["host_reads"] == 0


def test_a_multivariate_normal_stays_on_the_device():
    def run(device):
        torch.manual_seed(0)
        root, point = torch.randn(7, 4, 4).to(device).requires_grad_(), torch.randn(7, 4).to(device)
        covariance = root @ root.mT + torch.eye(4, device=device)
        normal = torch.distributions.MultivariateNormal(point * 0, covariance)
        other = torch.distributions.MultivariateNormal(point, precision_matrix=covariance)
        assert normal.rsample().shape == point.shape
        loss = normal.log_prob(point) + normal.entropy() + torch.distributions.kl_divergence(normal, other)
        return loss, *torch.autograd.grad(loss.sum(), root)

    torch.testing.assert_close(run(CPU_DEVICE), run("cpu"), rtol=1e-4, atol=1e-4, check_device=False)


@pytest.mark.conformance
def test_results_do_not_depend_on_the_number_of_threads():
    source = """
        import hashlib
        from torch import linalg

        torch.manual_seed(0)
        for shape in (1001, 7, 7), (3, 40, 40), (300, 300):
            a = torch.randn(shape).to("pumice")
            results = linalg.inv(a), linalg.matrix_exp(a / 9), *linalg.qr(a), *linalg.eigh(a), *linalg.svd(a)
            print([hashlib.sha256(x.cpu().numpy().tobytes()).hexdigest() for x in results])
    """
    assert (
        len({run_script(source, PUMICE_DEVICE="cpu", PUMICE_THREADS=count).stdout for count in (1, 3)}) == 1
    )
