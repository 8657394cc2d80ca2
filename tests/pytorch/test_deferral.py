"""What the deferred stream saves, by its counters."""

import pytest
import torch
import torch.nn.functional as F

import pumice
from harness import BOTH, CPU_DEVICE, VULKAN, alone, counting, name_of, on_each, run_script


@pytest.fixture(autouse=True, params=BOTH, ids=name_of)
def device(request):
    """Each test runs with either back end as the current device."""
    with torch.pumice.device(request.param):
        yield request.param


def ready(*shape):
    tensor = torch.randn(shape, device="pumice")
    torch.pumice.synchronize()
    return tensor


def test_a_chain_is_one_dispatch_that_writes_only_its_result():
    x = ready(1000)
    with counting() as moved:
        y = ((x * 2 + 1).tanh().view(10, 100).T - 3).relu()
    assert (moved["nodes"], moved["dispatches"], moved["submits"]) == (5, 1, 1)
    assert moved["bytes_moved"] == x.nbytes + y.nbytes


def test_elementwise_work_joins_the_kernel_before_it(device):
    x, weight, statistics = ready(2, 4, 6, 6), ready(4, 4, 3, 3), ready(2, 4).abs_()
    with pumice.profile(device.index) as taken:
        y = (F.batch_norm(F.conv2d(x, weight, padding=1), *statistics) + x).relu_()
    *before, last = (run.operations for run in taken.runs)
    assert last == "convolution+batch_norm+add+relu"
    # The CPU device may first make a padded copy of the image.
    assert set(before) <= ({"copy", "fill"} if device == CPU_DEVICE else set())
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
    x, weight = torch.ones(4, 4, device="pumice"), torch.eye(4, device="pumice")
    with counting() as moved:
        for _ in range(1000):
            x = x @ weight + 1
    assert 4 <= moved["submits"] <= 20
    assert moved["plans"] <= 3
    assert x.eq(1001).all()


def test_producers_and_consumers_join_a_softmax_and_nothing_between_is_written():
    x, mask = ready(6, 40), ready(40)
    with counting() as moved:
        y = (x * 0.5 + mask).softmax(-1).half()
    assert moved["dispatches"] == 1
    assert moved["bytes_moved"] == 2 * (x.nbytes + mask.nbytes) + y.nbytes
    torch.testing.assert_close(y.cpu(), (x.cpu() * 0.5 + mask.cpu()).softmax(-1).half())


def test_a_linear_layer_takes_its_whole_epilogue_across_a_reshape():
    x, weight, bias, positions = ready(3, 5, 8), ready(8, 8), ready(8), ready(5, 8)
    with counting() as moved:
        y = x + F.dropout(F.gelu(F.linear(x, weight, bias)) + positions)
    assert moved["dispatches"] == 1
    assert y.shape == x.shape


def test_an_input_gradient_takes_the_accumulation_and_the_backward_of_relu():
    x, weight = ready(2, 32, 6, 6).requires_grad_(), ready(32, 32, 1, 1)
    hidden = x.relu()
    y = F.conv2d(hidden, weight) + hidden
    with counting() as moved:
        y.backward(y)
    assert moved["dispatches"] == 1


@on_each([VULKAN])
def test_independent_chains_share_their_barriers(device):
    # Poison, which the other tests run with, adds barriers of its own.
    script = """
        matrices = [torch.randn(8, 8).to("pumice") for _ in range(5)]
        torch.pumice.synchronize()
        pumice.reset_stats()
        cubes = [matrix @ matrix @ matrix for matrix in matrices]
        torch.pumice.synchronize()
        print(pumice.stats()["dispatches"], pumice.stats()["barriers"])
    """
    dispatches, barriers = map(int, run_script(script, **alone(device)).stdout.split())
    assert dispatches == 10
    assert barriers <= 2


def test_the_next_slice_of_a_data_set_needs_no_new_plan():
    images, weight = ready(12, 2, 4, 4), ready(2, 2, 3, 3)
    with counting() as moved:
        results = [F.conv2d(batch, weight, padding=1).cpu() for batch in images.split(2)]
    assert moved["plans"] <= 1
    torch.testing.assert_close(torch.cat(results), F.conv2d(images.cpu(), weight.cpu(), padding=1))


def mlp_trainer():
    layers = torch.nn.Linear(784, 128), torch.nn.ReLU(), torch.nn.Dropout(0.2), torch.nn.Linear(128, 10)
    model = torch.nn.Sequential(*layers).to("pumice")
    optimizer = torch.optim.Adam(model.parameters())

    def step(batch, rate=0.001):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        images, labels = torch.randn(batch, 784).to("pumice"), torch.randint(10, [batch]).to("pumice")
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss

    for _ in range(3):
        step(32)
    return step


def test_a_training_loop_that_never_waits_replays_one_short_plan(device):
    step = mlp_trainer()
    with counting() as moved:
        _losses = [step(32, rate=0.001 / number) for number in range(1, 11)]
    assert (moved["submits"], moved["plans"], moved["compiles"]) == (10, 0, 0)
    # The CPU device updates the four parameters one by one, and makes two tables for the largest.
    assert moved["dispatches"] <= 10 * (12 + 3 + 2 if device == CPU_DEVICE else 12)


def test_200_batch_sizes_share_their_kernels():
    step = mlp_trainer()
    with counting() as moved:
        for batch in range(1, 201):
            step(batch)
    assert moved["compiles"] <= 20
