"""`torch.pumice`: devices, generators, streams, events and memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from harness import BOTH, CPU_DEVICE, DEVICE, DEVICES, VULKAN, alone, name_of, on_both, on_each, run_script


def test_the_current_device():
    assert torch.pumice.is_available()
    assert torch.pumice.device_count() == len(DEVICES)
    assert torch.pumice.get_device_name(DEVICES["rx580"]).endswith("as rx580")
    with torch.pumice.device(2):
        assert torch.empty(1, device="pumice").device.index == torch.pumice.current_device() == 2
    assert torch.pumice.current_device() == 0
    with pytest.raises(ValueError, match="Expected a pumice device"):
        torch.pumice.set_device("cpu")


def test_the_properties_of_each_back_end():
    processor, card = map(torch.pumice.get_device_properties, BOTH)
    assert (processor.kind, processor.is_gpu, processor.is_vulkan, card.is_vulkan) == (
        "cpu",
        False,
        False,
        True,
    )
    assert (processor.name[:3], processor.float64, processor.unified_memory) == ("CPU", True, True)
    for device, properties in (CPU_DEVICE, processor), (VULKAN, card):
        free, total = torch.pumice.mem_get_info(device)
        assert 0 < free <= total <= properties.total_memory


def test_seeding_repeats_and_state_restores():
    def draw():
        return torch.rand(5, device=DEVICE).tolist()

    torch.manual_seed(3)
    first, state, second = draw(), torch.pumice.get_rng_state(), draw()
    assert first != second
    assert torch.pumice.initial_seed() == 3
    torch.pumice.set_rng_state(state)
    assert draw() == second
    torch.pumice.manual_seed(3)
    with torch.random.fork_rng([0], device_type="pumice"):
        draw()
    assert draw() == first


def test_a_generator_of_ones_own_leaves_the_default_alone():
    before = torch.pumice.get_rng_state()
    generator = torch.Generator(DEVICE).manual_seed(2**64 - 1)
    twin = generator.clone_state()
    assert torch.equal(*(torch.randn(3, device=DEVICE, generator=g) for g in (generator, twin)))
    assert torch.equal(torch.pumice.get_rng_state(), before)


@pytest.fixture(params=BOTH, ids=name_of)
def current(request):
    with torch.pumice.device(request.param):
        yield request.param


def test_streams_and_events(current):
    side = torch.pumice.Stream()
    assert side != torch.pumice.current_stream() == torch.pumice.default_stream()
    start, end = torch.pumice.Event(enable_timing=True), torch.pumice.Event(enable_timing=True)
    x = torch.ones(64, 64, device=current, requires_grad=True)
    start.record()
    side.wait_stream(torch.pumice.current_stream())
    with torch.pumice.stream(side):
        assert torch.pumice.current_stream() == side
        y = x @ x
        y.record_stream(side)
        end.record()
    torch.pumice.current_stream().wait_event(end)
    end.synchronize()
    assert end.query()
    assert side.query()
    assert start.elapsed_time(end) > 0
    y.sum().backward()
    assert x.grad.eq(128).all()


@on_each([CPU_DEVICE, DEVICES["uhd620"]])
def test_memory_is_counted_reused_and_returned(device):
    size = 100 << 20
    torch.pumice.synchronize(device)
    torch.pumice.empty_cache()
    torch.pumice.reset_peak_memory_stats(device)
    allocated, reserved = torch.pumice.memory_allocated(device), torch.pumice.memory_reserved(device)
    for _ in range(3):
        x = torch.zeros(size // 8, dtype=torch.int64, device=device)
        torch.pumice.synchronize(device)
        assert torch.pumice.memory_allocated(device) == allocated + size
        del x
    assert torch.pumice.max_memory_allocated(device) == allocated + size
    assert torch.pumice.memory_reserved(device) == reserved + size
    torch.pumice.empty_cache()
    assert torch.pumice.memory_reserved(device) == reserved


@on_both
def test_eight_threads_at_once_match_one(device):
    def train(seed):
        generator = torch.Generator(device).manual_seed(seed)
        weight = torch.randn(16, 16, device=device, generator=generator, requires_grad=True)
        losses = []
        for _ in range(30):
            loss = (torch.randn(8, 16, device=device, generator=generator) @ weight).tanh().square().mean()
            weight.data -= torch.autograd.grad(loss, weight)[0]
            losses.append(loss.item())
        return losses, weight.tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(train, range(8))) == list(map(train, range(8)))


def test_loaders_work_but_a_forked_child_may_not_use_vulkan():
    source = """
        import os
        from torch.utils.data import DataLoader

        total = torch.zeros((), device="pumice")
        total.item()
        for start in "fork", "spawn":
            for batch in DataLoader(range(10), num_workers=2, pin_memory=True, multiprocessing_context=start):
                total += batch.to("pumice").sum()
        print(total.item(), flush=True)
        if os.fork() == 0:
            total + 1
        os.wait()
    """
    result = run_script(source, **alone(VULKAN))
    assert result.stdout.split() == ["90.0"]
    assert "cannot be used in a forked process" in result.stderr
