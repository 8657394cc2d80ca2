"""Weights stay packed while they do not change, and no way of changing them leaves a stale copy."""

import gc
from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F

import pumice
from harness import CPU_DEVICE, alone, preferring, run_script, small_integers

LAYERS = {
    # With fewer rows, some instruction sets pack the input and read the weights where they lie.
    "linear": (F.linear, [240, 96], [192, 96]),
    # For few tiles, transforming the filters again is cheaper than keeping them.
    "winograd": (F.conv2d, [2, 32, 20, 20], [48, 32, 3, 3]),
}


def packed_bytes():
    torch.pumice.synchronize(CPU_DEVICE)
    return pumice.stats()["packed_bytes"]


class Layer:
    def __init__(self, function, *shapes):
        self.function = function
        self.x, self.weight = (small_integers(*shape, dtype=torch.float32).to(CPU_DEVICE) for shape in shapes)

    def __call__(self):
        return self.function(self.x, self.weight)

    def check(self, times):
        expected = self.function(self.x.cpu().double(), self.weight.cpu().double()).float()
        for _ in range(times):
            assert torch.equal(self().cpu(), expected)


@pytest.fixture
def held():
    """Gives the bytes that were packed since the test began."""
    gc.collect()
    before = packed_bytes()
    return lambda: packed_bytes() - before


@pytest.fixture(params=LAYERS)
def layer(request, held):
    made = Layer(*LAYERS[request.param])
    with preferring(CPU_DEVICE, "winograd", made) if request.param == "winograd" else nullcontext():
        # Finding the choices was a first use.
        made.weight = made.weight.clone()
        yield made


def step(weight, **form):
    weight.grad = torch.ones_like(weight)
    torch.optim.SGD([weight], lr=1, **form).step()


WRITES = {
    "in place": lambda weight: weight.neg_(),
    "through a view": lambda weight: weight[-1, 1::2].add_(1),
    "through another dtype": lambda weight: weight.view(torch.int32)[3].zero_(),
    "through data": lambda weight: weight.data.mul_(2),
    "fill": lambda weight: weight.fill_(1),
    "upload": lambda weight: weight.copy_(torch.ones(weight.shape)),
    "upload of a part": lambda weight: weight[5].copy_(torch.ones(weight[5].shape)),
    "copy": lambda weight: weight.copy_(weight.flip(0)),
    "storage": lambda weight: weight.untyped_storage().copy_(torch.ones(weight.shape).untyped_storage()),
    "scatter": lambda weight: weight.index_add_(
        0, weight.new_zeros(2, dtype=torch.long), weight[1:3].clone()
    ),
    "out of a product": lambda w: torch.mm(
        w.new_ones(len(w), 2), w.new_ones(2, w[0].numel()), out=w.flatten(1)
    ),
    "optimizer": step,
    "foreach optimizer": lambda weight: step(weight, foreach=True),
    "fused optimizer": lambda weight: step(weight, fused=True),
}


def test_the_second_use_packs_and_freeing_drops(layer, held):
    layer.check(times=1)
    assert held() == 0
    layer.check(times=1)
    kept = held()
    assert kept >= layer.weight.nbytes
    layer.check(times=2)
    assert held() == kept
    del layer.weight, layer.x
    assert held() == 0


@pytest.mark.parametrize("write", WRITES)
def test_a_write_drops_them(layer, held, write):
    layer.check(times=3)
    # The other operand may be the packed one.
    layer.x = layer.x.clone()
    assert held() > 0
    WRITES[write](layer.weight)
    assert held() == 0
    layer.check(times=3)
    assert held() > 0


def test_uses_and_writes_in_one_window_keep_their_order(layer):
    x, weight, results, expected = layer.x.cpu().double(), layer.weight.cpu().double(), [], []
    for _ in range(3):
        results += [layer() for _ in range(3)]
        expected += [layer.function(x, weight).float()] * 3
        layer.weight += 1
        weight += 1
    assert torch.equal(torch.stack(results).cpu(), torch.stack(expected))


def test_new_weights_at_an_old_address_are_packed_anew(layer):
    for _ in range(3):
        layer.check(times=3)
        shape, layer.weight = layer.weight.shape, None
        layer.weight = small_integers(*shape, dtype=torch.float32).to(CPU_DEVICE)


def test_views_of_one_storage_each_have_their_own_form():
    x, weights = (small_integers(*shape, dtype=torch.float32) for shape in ([40, 64], [40, 64, 64]))
    on_device, all_weights = x.to(CPU_DEVICE), weights.to(CPU_DEVICE)
    for _ in range(3):
        for weight, placed in zip(weights, all_weights, strict=True):
            assert torch.equal((on_device @ placed).cpu(), x @ weight)
            assert torch.equal((on_device @ placed.T).cpu(), x @ weight.T)


def test_weights_that_change_at_each_step_are_never_kept(layer, held):
    for _ in range(3):
        layer.x = layer.x.clone()
        layer.check(times=1)
        assert held() == 0
        step(layer.weight)


@pytest.mark.parametrize(("limit", "are_kept"), [("", "True"), ("1G", "False")])
def test_a_limit_on_memory_rules_them_out(limit, are_kept):
    source = """
        x, weight = torch.ones(2, 64, 64).to("pumice")
        assert all((x @ weight).cpu().eq(64).all() for _ in range(3))
        print(pumice.stats()["packed_bytes"] > 0)
    """
    assert run_script(source, PUMICE_MEMORY_LIMIT=limit, **alone(CPU_DEVICE)).stdout.strip() == are_kept
