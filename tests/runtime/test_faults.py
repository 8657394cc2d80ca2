"""A process outlives a lost device and Ctrl-C, and ends cleanly with work in flight."""

import pytest

from harness import MOCK_GPU_FOLDER, ON_MOCK_GPU, VULKAN, alone, on_both, run_process, run_script

# Some sixty submits on any Vulkan device, from one operation.
LONG_SUM = """
    rows = 2048 * torch.pumice.get_device_properties().compute_units
    sums = torch.ones(2**20, device="pumice").expand(rows, -1).sum(1)
"""


@pytest.mark.parametrize("failure", [1, 2], ids=["lost", "cancelled in silence"])
def test_a_lost_device_raises_wherever_it_is_used(failure):
    source = f"""
        import ctypes, re, pytest

        x = torch.ones(4, 4, device="pumice", requires_grad=True)
        assert x.sum().item() == 16
        mock = ctypes.CDLL({str(MOCK_GPU_FOLDER / "libmock_gpu.so")!r})
        mock.mock_gpu_fail_after(ctypes.c_int64(0), {failure})
        uses = [(x @ x).tolist, x.cpu, torch.pumice.synchronize, torch.pumice.empty_cache]
        for use in uses:
            with pytest.raises(RuntimeError, match=re.escape(torch.pumice.get_device_name()) + " was lost"):
                use()
        (x @ x).sum().backward()
        x.grad.cpu()
    """
    result = run_script(source, check=False, **ON_MOCK_GPU)
    assert result.returncode == 1, result.stderr
    assert "RuntimeError" in result.stderr.splitlines()[-1], result.stderr
    assert "was lost" in result.stderr.splitlines()[-1]


INTERRUPTING = """
    import os, pytest, signal, threading, time

    def interrupt_once(counter, passes):
        def watch():
            while pumice.stats()[counter] <= passes:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=watch, daemon=True).start()

    signal.signal(signal.SIGINT, signal.default_int_handler)
"""


def test_ctrl_c_ends_a_wait_and_the_work_goes_on_later():
    source = f"""
    {INTERRUPTING}
    {LONG_SUM}
    for wait in [sums.cpu, torch.pumice.synchronize, pumice._core.submit]:
        interrupt_once("submits", pumice.stats()["submits"])
        with pytest.raises(KeyboardInterrupt):
            wait()
    interrupted_at = pumice.stats()["submits"]
    assert sums.cpu().eq(2**20).all()
    assert pumice.stats()["submits"] > interrupted_at
    """
    run_script(source, **alone(VULKAN))


def test_ctrl_c_ends_a_compile_and_the_work_goes_on_later(tmp_path):
    source = f"""
    {INTERRUPTING}
    def many_kernels(x):
        mapped = [x.sin(), x.cos(), x.tanh(), x.exp(), x.erf(), x.atan(), x.sigmoid(), x.abs()]
        return [finish(y, 0) for y in mapped for finish in (torch.sum, torch.amax, torch.softmax)]

    x = torch.randn(100)
    results = many_kernels(x.to("pumice"))
    interrupt_once("compiles", 0)
    with pytest.raises(KeyboardInterrupt):
        torch.pumice.synchronize()
    interrupted_at = pumice.stats()["dispatches"]
    torch.testing.assert_close(results, many_kernels(x), check_device=False)
    assert interrupted_at < pumice.stats()["dispatches"]
    """
    run_script(source, PUMICE_CACHE_DIR=tmp_path, **alone(VULKAN))


@on_both
def test_ctrl_c_ends_a_backward_pass(device):
    source = f"""
    {INTERRUPTING}
    x = y = torch.ones(4, device="pumice", requires_grad=True)
    for _ in range(100_000):
        y = y * 1
    torch.pumice.synchronize()
    interrupt_once("nodes", pumice.stats()["nodes"] + 100)
    with pytest.raises(KeyboardInterrupt):
        y.sum().backward()
    assert x.grad is None
    (x * 2).sum().backward()
    assert x.grad.tolist() == [2] * 4
    """
    run_script(source, **alone(device))


@on_both
def test_a_process_ends_cleanly_with_work_in_flight(device):
    source = LONG_SUM + "    torch.pumice.Event().record()\n    queued = sums + 1"
    assert run_script(source, PUMICE_VALIDATE=1, **alone(device)).stderr == ""


@on_both
def test_a_process_ends_cleanly_while_autograd_is_still_freeing_a_backward_pass(device):
    source = """
        import os, sys, threading, time

        class Callback:
            def __call__(self):
                pass

            def __del__(self):
                if threading.get_ident() != threading.main_thread().ident:
                    time.sleep(1)
                print("freed")
                freed.append(True)

        # On one core, `backward` soon returns before the device's thread has let go of the pass.
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        x = torch.ones(1, device="pumice", requires_grad=True)
        x.register_hook(lambda _: torch.autograd.Variable._execution_engine.queue_callback(Callback()))
        freed, passes = [], 0
        while len(freed) == passes < 1000:
            with torch.autograd.set_multithreading_enabled(True):
                x.sum().backward()
            passes += 1
        print(passes, file=sys.stderr)
    """
    result = run_script(source, **alone(device))
    assert result.stdout.count("freed") == int(result.stderr.split()[-1])


def test_a_forked_child_with_threads_ends_cleanly_when_the_cache_is_empty(tmp_path):
    source = """if True:
        import os, signal, sys, threading, time, pumice

        pumice._core.open_device(0)
        if os.fork() == 0:
            signal.alarm(60)
            for _ in range(8):
                threading.Thread(target=time.sleep, args=[600], daemon=True).start()
            sys.exit()
        assert os.wait()[1] == 0
    """
    run_process("-c", source, PUMICE_CACHE_DIR=tmp_path, **alone(VULKAN))


@pytest.mark.parametrize(
    "use",
    [
        "pumice.profile().__enter__()",
        "tile.Function('function (A) -> (B) { B = A; }')(numpy.ones(1, 'f'))",
        "torch.ones(1).to('pumice')",
    ],
)
def test_no_other_thread_runs_while_the_drivers_start(use):
    # One that added to the environment would crash their `getenv`.
    source = f"""if True:
        import numpy, pathlib, threading, torch, pumice.torch
        from pumice import tile

        def watch():
            while "libvulkan" not in pathlib.Path("/proc/self/maps").read_text():
                pass
            was_open.append(pumice._core.is_any_device_open())

        was_open = []
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        {use}
        watcher.join()
        assert was_open == [True]
    """
    run_process("-c", source, **alone(VULKAN))
