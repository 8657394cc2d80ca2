"""What the deferred stream saves, by its counters, and that it never changes a result."""

import random

import pytest
import torch
import torch.nn.functional as F

import pumice
from harness import DEVICES, NATIVE, counting


def ready(*shape):
    tensor = torch.randn(shape, device=NATIVE)
    torch.pumice.synchronize()
    return tensor


def test_a_chain_is_one_dispatch_that_writes_only_its_result():
    x = ready(1000)
    with counting() as moved:
        y = ((x * 2 + 1).tanh().view(10, 100).T - 3).relu()
    assert (moved["nodes"], moved["dispatches"], moved["submits"]) == (5, 1, 1)
    assert moved["bytes_moved"] == x.nbytes + y.nbytes


def test_elementwise_work_joins_the_kernel_before_it():
    x, weight, statistics = ready(2, 4, 6, 6), ready(4, 4, 3, 3), ready(2, 4).abs_()
    with counting() as moved:
        y = (F.batch_norm(F.conv2d(x, weight, padding=1), *statistics) + x).relu_()
    assert moved["dispatches"] == 1
    expected = (F.batch_norm(F.conv2d(x.cpu(), weight.cpu(), padding=1), *statistics.cpu()) + x.cpu()).relu()
    torch.testing.assert_close(y.cpu(), expected, atol=1e-4, rtol=1e-5)


def test_unread_work_is_dropped():
    x = ready(64, 64)
    with counting() as moved:
        (x @ x).sum()
    assert (moved["nodes"], moved["dispatches"]) == (2, 0)


def test_a_read_runs_only_what_it_needs():
    x = ready(8)
    first = x + 1
    later = x.sum()
    before = pumice.stats()["dispatches"]
    x.cpu()
    assert pumice.stats()["dispatches"] == before
    first.cpu()
    assert pumice.stats()["dispatches"] == before + 1
    later.cpu()
    assert pumice.stats()["dispatches"] == before + 2


def test_changing_numbers_and_sizes_compile_nothing():
    def work(size, rate):
        return (ready(size) * rate).clamp(max=rate).cpu()

    work(400, 0.1)
    with counting() as moved:
        work(400, 0.2)
    assert (moved["plans"], moved["compiles"]) == (0, 0)
    with counting() as moved:
        work(8000, 0.3)
    assert moved["compiles"] == 0


def test_a_long_loop_with_no_reads_is_cut_into_windows():
    x, weight = torch.ones(4, 4, device=NATIVE), torch.eye(4, device=NATIVE)
    with counting() as moved:
        for _ in range(1000):
            x = x @ weight + 1
    assert 4 <= moved["submits"] <= 20
    assert moved["plans"] <= 3
    assert x.eq(1001).all()


def random_view(rng, tensor):
    rows, columns = rng.choice([0, 0, 1, 4]), rng.choice([0, 0, 2, 4])
    view = tensor[rows : rows + 4, columns : columns + 4]
    return view.T if rng.random() < 0.3 else view


def run_random_program(seed, device):
    """Updates overlapping views of small integers, frees some and reads some. Returns all that it read."""
    rng = random.Random(seed)
    pool = [torch.arange(64.0).view(8, 8).add(start).remainder(7).to(device) for start in range(3)]
    read = []
    for _ in range(40):
        out, a, b = (random_view(rng, rng.choice(pool)) for _ in range(3))
        match rng.randrange(7):
            case 0:
                out.copy_(a + b)
            case 1:
                out.sub_(a.clone())
            case 2:
                out.copy_((a @ b).clamp(-9, 9))
            case 3:
                out.add_(a.amax(0))
            case 4:
                pool[rng.randrange(3)] = rng.choice(pool).neg()
            case 5:
                out.clamp_(-9, 9)
            case 6:
                read.append(rng.choice(pool).to("cpu", copy=True))
    return read + [tensor.cpu() for tensor in pool]


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_match_the_cpu(seed):
    device = [NATIVE, DEVICES["gtx1060"]][seed % 2]
    torch.testing.assert_close(
        run_random_program(seed, device), run_random_program(seed, "cpu"), rtol=0, atol=0
    )
