"""Sparse tensors, against PyTorch's CPU."""

import copy
import io
import pickle
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

import pumice
from harness import DEVICE, VULKAN, counting, on_both, on_either, run_process, run_script

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

COO, CSR, CSC = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc


def holey(*shape, sparse_dims=None):
    """Mostly zeros, with an empty second row."""
    kept = torch.rand(shape[:sparse_dims]) < 0.4
    kept[1:2] = False
    return torch.randn(shape) * kept.view(*kept.shape, *[1] * (len(shape) - kept.dim()))


def sparse(*shape, layout=COO):
    return holey(*shape).to_sparse(layout=layout)


def hybrid():
    return holey(5, 6, 3, sparse_dims=2).to_sparse(2)


def uncoalesced(*shape):
    indices = torch.stack([torch.randint(size, [40]) for size in shape[:2]])
    return torch.sparse_coo_tensor(indices, torch.randn(40, *shape[2:]), shape)


def no_entries(layout=COO):
    return torch.zeros(5, 6).to_sparse(layout=layout)


def outcome(function, inputs, device, gradients):
    inputs = [x.to(device, copy=True).requires_grad_(gradients) for x in inputs]
    results = tree_leaves(function(*inputs))
    if gradients:
        dense = results[0].to_dense()
        seed = (torch.arange(dense.numel()) % 5 - 1).view(dense.shape).to(dense)
        results += torch.autograd.grad(dense, inputs, seed)
    return results


def assert_same(got, want):
    """Two that are not coalesced may hold one sum in different entries."""
    assert (got.layout, got.dtype, got.shape) == (want.layout, want.dtype, want.shape)
    if want.is_sparse and got.is_coalesced():
        indices = got._indices().cpu().T.tolist()
        assert [tuple(each) for each in indices] == sorted({tuple(each) for each in indices})
    torch.testing.assert_close(got.cpu().to_dense(), want.to_dense(), equal_nan=True)


def compare(function, *inputs, device, gradients=False):
    pairs = zip(*(outcome(function, inputs, each, gradients) for each in (device, "cpu")), strict=True)
    for got, want in pairs:
        assert got.device == device
        assert_same(got.detach(), want.detach())


def cases(**named):
    """Each is a function, and another that makes its inputs."""
    return pytest.mark.parametrize(("function", "make"), named.values(), ids=named)


@on_either
@pytest.mark.parametrize("source", [torch.strided, COO, CSR, CSC], ids=str)
@pytest.mark.parametrize("dense", [holey, lambda *shape: torch.zeros(shape)], ids=["some", "none"])
def test_conversions_give_the_same_entries(dense, source, device):
    matrix = dense(5, 6) if source == torch.strided else dense(5, 6).to_sparse(layout=source)
    torch.testing.assert_close(matrix.to(device).to_dense().cpu(), matrix.to_dense())
    for layout in COO, CSR, CSC:
        torch.testing.assert_close(
            matrix.to(device).to_sparse(layout=layout).cpu(), matrix.to_sparse(layout=layout)
        )


def picks(x, dim):
    return x.index_select(dim, torch.tensor([2, 0, 2, 1], device=x.device))


@on_either
@cases(
    coalesce=(lambda x: (x.coalesce().indices(), x.coalesce().values()), lambda: [uncoalesced(5, 6, 2)]),
    coalesce_nothing=(lambda x: x._coalesced_(False).coalesce(), lambda: [no_entries()]),
    batched_csr=(
        lambda x: (x.to_sparse_csr().to_dense(), x.to_sparse_csc().to_sparse()),
        lambda: [torch.rand(2, 3, 4)],
    ),
    blocks=(lambda x: x.to_sparse_bsr((2, 3)).to_dense(), lambda: [holey(4, 6)]),
    rearrange=(
        lambda x: (x.t(), x[2], x.unsqueeze(1), x.narrow_copy(1, 1, 3), torch.cat([x, x])),
        lambda: [uncoalesced(5, 6)],
    ),
    rearrange_csr=(
        lambda x: (x.t(), x[2], x.clone().zero_(), torch.zeros_like(x)),
        lambda: [sparse(5, 6, layout=CSR)],
    ),
    index_select=(lambda x: [picks(x, dim) for dim in range(3)], lambda: [uncoalesced(5, 6, 3)]),
    functions=(
        lambda x: (x.abs().sqrt(), -x, x.relu(), x.tanh_(), x**2, x.isnan(), x.int()),
        lambda: [uncoalesced(5, 6).coalesce()],
    ),
    functions_csr=(
        lambda x: (x.abs().sqrt(), -x, x.relu(), x.sin_(), x * 2, x.long()),
        lambda: [sparse(5, 6, layout=CSR)],
    ),
    scale=(lambda x: (x * 2, 3 * x, x / 4, x.clone().mul_(2), x.norm()), lambda: [uncoalesced(5, 6)]),
    add=(
        lambda a, b: (a + b, a - b, (a + a).values(), a.clone().add_(b, alpha=2)),
        lambda: [sparse(5, 6), uncoalesced(5, 6)],
    ),
    add_csr=(
        lambda a, b: (a + b, a.clone().add_(b, alpha=2), a * b),
        lambda: [sparse(5, 6, layout=CSR) for _ in "ab"],
    ),
    add_batches=(lambda x: x + x, lambda: [torch.rand(2, 3, 4).triu().to_sparse_csr()]),
    add_to_dense=(
        lambda d, a, b: (d + a, d + b, d.sub_(a, alpha=3)),
        lambda: [holey(5, 6), uncoalesced(5, 6), sparse(5, 6, layout=CSR)],
    ),
    multiply=(
        lambda a, b, d: (a * b, a * d, d[0] * a),
        lambda: [uncoalesced(5, 6), sparse(5, 6), torch.randn(5, 6)],
    ),
    with_no_entries=(
        lambda a, b: (a * b, b * a, a + b, a @ b.t(), a @ b.to_dense().T),
        lambda: [no_entries(), sparse(5, 6)],
    ),
    mask=(
        lambda d, a, b, c: (d.sparse_mask(a), b.sparse_mask(a), d.sparse_mask(c)),
        lambda: [torch.randn(5, 6), sparse(5, 6), uncoalesced(5, 6), sparse(5, 6, layout=CSR)],
    ),
    sums=(lambda x: (x.sum(), x.sum(0), x.sum((1, 2)), x.any()), lambda: [hybrid()]),
    sums_csr=(
        lambda x: (x.sum(), x.sum(0, True), x.sum(1, True), x.int().sum((0, 1), True)),
        lambda: [sparse(5, 6, layout=CSR)],
    ),
    vectors=(
        lambda a, b, v: (a @ v, b @ v, torch.addmv(v[:5], b, v, beta=2, alpha=3)),
        lambda: [uncoalesced(5, 6), sparse(5, 6, layout=CSR), torch.randn(6)],
    ),
    dense_first=(
        lambda d, a, b: (d @ a, d @ b),
        lambda: [torch.randn(3, 5), sparse(5, 6), sparse(5, 6, layout=CSC)],
    ),
    batches=(torch.bmm, lambda: [sparse(3, 5, 6), torch.randn(3, 6, 4)]),
    two_csr=(
        lambda a, b: (a @ b, torch.addmm(a @ b, a, b, beta=2)),
        lambda: [sparse(5, 6, layout=CSR), sparse(6, 4, layout=CSR)],
    ),
    integers=(torch.mm, lambda: [(sparse(5, 6) * 9).long(), torch.randint(9, (6, 3))]),
)
def test_an_operation_matches_the_cpu(function, make, device):
    compare(function, *make(), device=device)


def constructed(values):
    indices = torch.tensor([[0, 2, 2], [1, 0, 0]], device=values.device)
    return torch.sparse_coo_tensor(indices, values, (3, 2), check_invariants=True).coalesce()


@on_either
@cases(
    construct=(constructed, lambda: [torch.randn(3)]),
    to_sparse=(lambda x: x.to_sparse_csr(), lambda: [holey(5, 6)]),
    coo_product=(torch.sparse.mm, lambda: [uncoalesced(5, 6), torch.randn(6, 70)]),
    csr_product=(torch.sparse.mm, lambda: [sparse(5, 6, layout=CSR), torch.randn(3, 6).T]),
    addmm=(
        lambda *x: torch.sparse.addmm(*x, beta=2, alpha=3),
        lambda: [torch.randn(5, 3), sparse(5, 6), torch.randn(6, 3)],
    ),
    sparse_product=(torch.sparse.mm, lambda: [sparse(5, 6), uncoalesced(6, 4)]),
    mean=(lambda a, b: torch.sparse.mm(a, b, "mean"), lambda: [sparse(5, 6, layout=CSR), torch.randn(6, 3)]),
    largest=(
        lambda a, b: torch.sparse.mm(a, b, "amax"),
        lambda: [sparse(5, 6, layout=CSR).sign(), torch.randn(6, 3).sign()],
    ),
    sampled=(
        torch.sparse.sampled_addmm,
        lambda: [sparse(5, 6, layout=CSR), torch.randn(5, 9), torch.randn(9, 6)],
    ),
    multiply=(torch.mul, lambda: [sparse(5, 6), sparse(5, 6)]),
    sum_of_all=(torch.sparse.sum, lambda: [hybrid()]),
    sum_of_some=(lambda x: torch.sparse.sum(x, (0, 2)), lambda: [hybrid()]),
    sum_of_sparse=(lambda x: torch.sparse.sum(x, (0, 1)), lambda: [hybrid()]),
    softmax=(lambda x: torch.sparse.softmax(x, 1), lambda: [uncoalesced(5, 6, 2)]),
    softmax_of_values=(lambda x: torch.sparse.softmax(x, 2), lambda: [hybrid()]),
    log_softmax=(lambda x: torch.sparse.log_softmax(x, 0), lambda: [sparse(5, 6)]),
)
def test_an_operation_and_its_gradients_match_the_cpu(function, make, device):
    compare(function, *make(), device=device, gradients=True)


@on_both
def test_a_product_stores_no_row_for_each_entry(device):
    matrix, dense = sparse(200, 300, layout=CSR), torch.randn(300, 128)
    placed = matrix.to(device), dense.to(device)
    with pumice.profile(device.index) as taken:
        product = placed[0] @ placed[1]
    torch.testing.assert_close(product.cpu(), (matrix.double() @ dense.double()).float(), rtol=0, atol=1e-4)
    assert max(run.bytes_moved for run in taken.runs if run.kernel != "scatter") < matrix._nnz() * 128
    assert "sort" not in {run.kernel for run in taken.runs}


@on_either
def test_a_product_of_narrow_floats_is_summed_in_float32(device):
    ones = torch.ones(2, 600, dtype=torch.bfloat16, device=device)
    assert (ones.to_sparse_csr() @ ones.T).tolist() == [[600, 600]] * 2


@pytest.mark.parametrize("layout", [COO, CSR], ids=str)
def test_it_is_printed_saved_copied_and_sent(layout):
    matrix = sparse(3, 4, layout=layout)
    placed, file = matrix.to(DEVICE), io.BytesIO()
    assert repr(placed).replace(f"device='{DEVICE}',", "").split() == repr(matrix).split()
    torch.save(placed, file)
    file.seek(0)
    for copied in torch.load(file), pickle.loads(ForkingPickler.dumps(placed)), placed.to(VULKAN).to(DEVICE):
        assert copied.device == DEVICE
        torch.testing.assert_close(copied.cpu(), matrix)


def test_a_module_takes_its_sparse_buffers_and_parameters_along():
    module = torch.nn.Linear(2, 2)
    module.register_buffer("heads", (holey(4, 6) != 0).to_sparse())
    module.graph = torch.nn.Parameter(sparse(4, 4))
    saved = copy.deepcopy(module.state_dict())
    moved = module.to(DEVICE).half()
    assert (moved.heads.device, moved.graph.device, moved.graph.dtype) == (DEVICE, DEVICE, torch.half)
    moved.float().load_state_dict(saved)
    torch.testing.assert_close(moved.cpu().state_dict(), saved)


@pytest.mark.conformance
def test_a_script_for_cuda_makes_sparse_tensors():
    source = """
import torch
made = torch.sparse_coo_tensor([[0, 1], [1, 0]], [2.0, 3.0], device="cuda")
rows = torch.sparse_csr_tensor([0, 1, 2], [0, 1], [1.0, 1.0], device="cuda")
moved = torch.eye(2).to_sparse()
print(made.is_cuda, (made + moved.cuda() + moved.to("cuda") + rows.to_sparse()).to_dense().tolist())
"""
    output = run_process("-m", "pumice", "run", "python", "-c", source, PUMICE_STRICT=1).stdout
    assert output.splitlines()[-1] == "True [[3.0, 2.0], [3.0, 3.0]]"


OPTIMIZERS = {
    "sgd": lambda weights: torch.optim.SGD(weights, lr=0.1),
    "momentum": lambda weights: torch.optim.SGD(weights, lr=0.1, momentum=0.9),
    "adagrad": lambda weights: torch.optim.Adagrad(weights, lr=0.1),
    "sparse_adam": lambda weights: torch.optim.SparseAdam(weights, lr=0.1),
}


@on_either
@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
@pytest.mark.parametrize("layer", [torch.nn.Embedding, torch.nn.EmbeddingBag])
def test_a_table_with_sparse_gradients_trains_as_on_the_cpu(layer, optimizer, device):
    table, batches = layer(20, 4, padding_idx=3, sparse=True), torch.randint(10, (3, 2, 4, 5))

    def trained(table):
        stepper = optimizer(list(table.parameters()))
        for halves in batches.to(table.weight.device):
            stepper.zero_grad()
            for half in halves:
                (table(half) - 1).square().mean().backward()
            assert table.weight.grad.is_sparse
            stepper.step()
        return table.weight.detach().cpu()

    torch.testing.assert_close(trained(copy.deepcopy(table).to(device)), trained(table))


def test_a_step_leaves_the_rest_of_the_table_alone():
    table = torch.zeros(100_000, 16, device=DEVICE, requires_grad=True)
    F.embedding(torch.tensor([5, 7, 5], device=DEVICE), table, sparse=True).sum().backward()
    with counting() as moved:
        torch.optim.SGD([table], lr=1).step()
    assert moved["dispatches"] <= 5
    assert table[4:8, 0].tolist() == [0, -2, 0, -1]


@pytest.mark.parametrize(
    ("starts", "columns", "message"),
    [
        ([1, 1, 2], [0, 1], "== 0"),
        ([0, 1, 3], [0, 1], "== nnz"),
        ([0, 1, 2], [0, 3], "col_indices < 3"),
        ([0, 2, 2], [1, 0], "sorted and distinct"),
    ],
)
def test_bad_indices_are_refused_when_checked(starts, columns, message):
    with pytest.raises(RuntimeError, match=message):
        torch.sparse_csr_tensor(starts, columns, [1.0, 2.0], (2, 3), device=DEVICE, check_invariants=True)


def test_an_entry_outside_the_matrix_raises_at_the_next_wait():
    matrix = torch.sparse_coo_tensor([[0], [9]], [1.0], (2, 3), device=DEVICE, check_invariants=False)
    with pytest.raises(IndexError, match="sparse_matmul"):
        (matrix @ torch.ones(3, 2, device=DEVICE)).cpu()


def test_mistakes_are_named():
    matrix = sparse(5, 6).to(DEVICE)
    with pytest.raises(RuntimeError, match=r"\[5, 6\] and \[5, 2\] cannot be multiplied"):
        matrix @ torch.ones(5, 2, device=DEVICE)
    with pytest.raises(RuntimeError, match="device"):
        matrix @ torch.ones(6, 2)
    with pytest.raises(NotImplementedError, match=r"cos.* does not take sparse tensors"):
        matrix.cos()
    with pytest.raises(NotImplementedError, match=r"hspmm.*PUMICE_STRICT"):
        torch.hspmm(matrix, torch.ones(6, 2, device=DEVICE))


@pytest.mark.conformance
def test_an_operator_with_no_kernel_takes_the_cpu():
    run_script("""
        matrix, dense = torch.eye(4).to_sparse(), torch.rand(4, 2)
        placed, out = matrix.to("pumice"), torch.empty(0, layout=torch.sparse_coo, device="pumice")
        torch.hspmm(placed, dense.to("pumice"), out=out)
        blocks = placed.to_sparse_csr().to_sparse_bsr((2, 2))
        assert blocks.device == out.device == placed.device and pumice.stats()["fallbacks"] == 2
        assert out.to_dense().cpu().equal(dense) and blocks.to_dense().cpu().equal(torch.eye(4))
    """)


def test_a_product_of_integers_keeps_every_digit():
    dense = torch.tensor([[2**24 + 1, 0], [3, 1]])
    placed = dense.to(DEVICE)
    actual = torch.addmm(placed, placed.to_sparse(), placed, alpha=2.0)
    torch.testing.assert_close(actual.cpu(), dense + 2 * dense @ dense)
