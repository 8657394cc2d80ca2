"""The workers: how many there are, that they sleep, and what a fork, Ctrl-C or a bad index does to them."""

import textwrap

import pytest
import torch
import torch.nn.functional as F

from harness import CPU_DEVICE, alone, run_process, run_script
from pumice import _core

PRELUDE = """
    import os, signal, threading, time
    from pathlib import Path

    # A deadlock ends the process, and so fails the test.
    signal.alarm(300)
    torch.set_num_threads(1)

    def product(side=512):
        ones = torch.ones(side, side, device="pumice")
        return ones @ ones

    def threads_of(work):
        torch.pumice.device_count()
        before = set(os.listdir("/proc/self/task"))
        work()
        return set(os.listdir("/proc/self/task")) - before

    def succeeds_in_a_child(work):
        if (child := os.fork()) == 0:
            signal.alarm(300)
            os._exit(0 if work() else 1)
        return os.waitpid(child, 0)[1] == 0
"""


def run(source, **settings):
    return run_script(textwrap.dedent(PRELUDE) + textwrap.dedent(source), **alone(CPU_DEVICE), **settings)


@pytest.mark.parametrize(("setting", "threads"), [("", 1), ("5", 5)])
def test_their_number_follows_the_affinity_unless_it_is_set(setting, threads):
    source = """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        started = threads_of(lambda: product(1024).cpu())
        print(torch.pumice.get_device_properties().compute_units, len(started))
    """
    assert run(source, PUMICE_THREADS=setting).stdout.split() == [str(threads)] * 2


def test_the_settings_file_may_give_threads_and_instructions(tmp_path):
    least = _core.instruction_sets()[-1]
    (tmp_path / "settings.json").write_text(f'{{"device": "cpu", "threads": 3, "instructions": "{least}"}}')
    source = "from pumice.devices import in_use; print(in_use()[0].compute_units, in_use()[0].driver)"
    result = run_process("-c", source, PUMICE_DEVICE="", PUMICE_SETTINGS_FILE=tmp_path / "settings.json")
    assert result.stdout.split() == ["3", least]


def test_idle_workers_sleep_and_wake_for_more():
    source = """
        def activity(worker):
            lines = Path("/proc/self/task", worker, "status").read_text().splitlines()
            return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]

        def stay_asleep():
            before = [*map(activity, workers)]
            time.sleep(0.3)
            return before == [*map(activity, workers)] and all("sleeping" in state for state, *_ in before)

        workers = threads_of(lambda: product().cpu())
        assert len(workers) == 3
        for _ in range(2):
            assert any(stay_asleep() for _ in range(30))
            assert product().cpu().eq(512).all()
    """
    run(source, PUMICE_THREADS=3)


def test_a_loader_forks_with_work_in_flight_and_its_workers_may_use_the_device():
    source = """
        from torch.utils.data import DataLoader

        def collate(batch):
            return (product()[0, 0] * batch[0]).cpu()

        loader = DataLoader(range(4), num_workers=2, collate_fn=collate, multiprocessing_context="fork")
        total = product(1024)
        for _ in range(2):
            running = product(1024)
            torch.pumice.Event().record()
            total += running
            for batch in loader:
                total += batch.to("pumice")
        assert total.cpu().eq(3 * 1024 + 2 * 6 * 512).all()
    """
    run(source, PUMICE_THREADS=3)


def test_a_child_has_its_own_copy_of_tensors_queued_work_and_packed_weights():
    source = """
        x, weight = torch.ones(64, 512, device="pumice"), torch.ones(512, 512, device="pumice")
        assert all((x @ weight).cpu().eq(512).all() for _ in range(3))
        running = product(1024)
        torch.pumice.Event().record()
        queued = running + 1

        def work():
            inherited = queued.cpu().eq(1025).all() and (x @ weight).cpu().eq(512).all()
            weight.mul_(2)
            return inherited and succeeds_in_a_child(lambda: (x @ weight).cpu().eq(1024).all())

        assert succeeds_in_a_child(work)
        assert queued.cpu().eq(1025).all() and (x @ weight).cpu().eq(512).all()
    """
    run(source, PUMICE_THREADS=3)


def test_a_fork_while_another_thread_queues_and_waits():
    source = """
        def multiply():
            while not done.is_set():
                right.append(product(256).cpu().eq(256).all())

        done, right = threading.Event(), [product().cpu().eq(512).all()]
        other = threading.Thread(target=multiply, daemon=True)
        other.start()
        assert all(succeeds_in_a_child(lambda: product(256).cpu().eq(256).all()) for _ in range(20))
        done.set()
        other.join()
        assert all(right)
    """
    run(source, PUMICE_THREADS=3)


def test_ctrl_c_ends_a_wait_and_the_work_goes_on():
    source = """
        import pytest

        signal.signal(signal.SIGINT, signal.default_int_handler)
        result, done = product(4096), torch.pumice.Event()
        done.record()
        for wait in result[0].cpu, torch.pumice.synchronize, done.synchronize:
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT]).start()
                wait()
            assert not done.query()
        assert result.cpu().eq(4096).all()
    """
    run(source, PUMICE_THREADS=1)


@pytest.mark.parametrize("place", [0, 50_000, -1])
@pytest.mark.parametrize("index", [100, -101, 2**31, -(2**62)])
@pytest.mark.parametrize(
    "operation",
    [
        lambda table, rows: table[rows],
        lambda table, rows: F.embedding(rows, table),
        lambda table, rows: table[:, 0].gather(0, rows),
        lambda table, rows: table.index_add(0, rows, table[:1].expand(len(rows), -1)),
        lambda table, rows: table[:, 0].scatter(0, rows, 1.0),
        lambda table, rows: F.nll_loss(table[:, 0].expand(len(rows), -1), rows),
    ],
    ids=["index", "embedding", "gather", "index_add", "scatter", "nll_loss"],
)
def test_a_bad_index_is_raised_whichever_thread_meets_it(operation, index, place):
    table, rows = torch.ones(100, 5), torch.randint(100, [100_003])
    spoilt = rows.clone()
    spoilt[place] = index
    with pytest.raises(IndexError, match="out of range"):
        operation(table.to(CPU_DEVICE), spoilt.to(CPU_DEVICE)).cpu()
    assert torch.equal(operation(table.to(CPU_DEVICE), rows.to(CPU_DEVICE)).cpu(), operation(table, rows))


def test_a_worker_may_return_tensors_that_are_on_the_device():
    source = """
        from torch.utils.data import DataLoader, TensorDataset

        rows = torch.randn(6, 8).to("pumice")
        data = TensorDataset(rows)
        loader = DataLoader(data, 2, num_workers=1, timeout=300, multiprocessing_context="fork")
        assert torch.equal(torch.cat([batch for (batch,) in loader]), rows)
    """
    run(source)
