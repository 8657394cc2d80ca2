"""Work goes to its tensors' device, whichever is current. The conformance run tries every operator."""

import copy
import io

import pytest
import torch

from harness import DEVICE, DEVICES, EVERY_DEVICE, on_each


def reloaded(tensor):
    file = io.BytesIO()
    torch.save(tensor, file)
    file.seek(0)
    return torch.load(file)


def through_storage(change):
    return lambda x: x.new_empty(0).set_(change(x.untyped_storage()))[:8]


def grown(storage):
    storage.resize_(64)
    return storage


def written_after_a_lazy_clone(x):
    clone = torch._lazy_clone(x)
    x.data_ptr()
    x += 1
    return clone


COPIES = {
    "lazy clone": torch._lazy_clone,
    "lazy clone, written": written_after_a_lazy_clone,
    "lazy clone of a view": lambda x: torch._lazy_clone(x.repeat_interleave(2)[1::2]),
    "lazy clone of a loaded tensor": lambda x: torch._lazy_clone(reloaded(x)),
    "deepcopy": copy.deepcopy,
    "resize_": lambda x: x.resize_(100)[:8],
    "set_": lambda x: x.new_empty(0).set_().resize_(8).copy_(x),
    "storage.clone": through_storage(torch.UntypedStorage.clone),
    "storage.resize_": through_storage(grown),
    "storage.copy_": through_storage(lambda s: torch.UntypedStorage(32, device=s.device).copy_(s)),
    "with gaps": lambda x: x.new_empty(16)[::2].copy_(x.cpu()),
    "indices on the host": lambda x: x[torch.arange(8)],
    "a scalar on the host": lambda x: torch.where(torch.tensor(True), x, torch.tensor(0.0)),
    "foreach": lambda x: torch._foreach_mul([x], 1.0)[0],
    "linspace": lambda x: torch.linspace(0, 7, 8, device=x.device),
    "randperm": lambda x: torch.randperm(8, device=x.device).sort().values.float(),
}


@on_each([EVERY_DEVICE[1], DEVICES["uhd620"]])
@pytest.mark.parametrize("name", COPIES)
def test_a_copy_stays_on_its_device(name, device):
    result = COPIES[name](torch.arange(8.0, device=device))
    assert (result.device, result.tolist()) == (device, list(range(8)))
    assert torch.pumice.current_device() == DEVICE.index


@pytest.mark.parametrize(
    "draw",
    [torch.rand_like, torch.Tensor.exponential_, torch.nn.functional.dropout, lambda x: x.multinomial(2)],
)
def test_random_numbers_come_from_the_tensors_own_generator(draw):
    other = EVERY_DEVICE[1]
    before = [torch.pumice.get_rng_state(device) for device in (DEVICE, other)]
    draw(torch.ones(8, device=other))
    assert torch.equal(torch.pumice.get_rng_state(DEVICE), before[0])
    assert not torch.equal(torch.pumice.get_rng_state(other), before[1])
