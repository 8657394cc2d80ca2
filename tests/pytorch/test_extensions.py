"""Moving modules, checkpointing, `torch.compile`, the profilers, memory statistics and process groups."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

from harness import DEVICE


def test_moving_a_module_keeps_its_parameters_and_their_ties():
    model = nn.Sequential(nn.Embedding(4, 4), nn.Linear(4, 4))
    shared = model[1].weight = model[0].weight
    values = shared.tolist()
    shared.grad = torch.ones(4, 4)
    for device in DEVICE, torch.device("cpu"):
        model.to(device)
        assert model[0].weight is model[1].weight is shared
        assert shared.device == shared.grad.device == device
        assert shared.tolist() == values


def test_data_of_another_layout_is_still_refused():
    with pytest.raises(RuntimeError, match="incompatible tensor type"):
        torch.empty(2, device=DEVICE).data = torch.ones(2).to_sparse()


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointing_replays_dropout(use_reentrant):
    x = torch.ones(64).to(DEVICE).requires_grad_()
    y = checkpoint(nn.functional.dropout, x, use_reentrant=use_reentrant)
    y.sum().backward()
    assert x.grad.tolist() == y.tolist()


def test_compiled_code_with_arguments_on_the_device_is_not_traced():
    class Model(nn.Linear):
        def forward(self, x):
            assert not torch.compiler.is_compiling()
            return super().forward(x).relu()

    model, x = Model(4, 4).to(DEVICE), torch.randn(4, 4).to(DEVICE)
    compiled = torch.compile(model, mode="max-autotune")
    assert compiled._orig_mod is model
    assert compiled(x).tolist() == torch.compile()(model.forward)(x).tolist() == model(x).tolist()


def test_compiled_code_that_reaches_the_device_later_runs_its_graph():
    @torch.compile(fullgraph=True)
    def doubled(x):
        return x.to(DEVICE) * 2, torch.compiler.is_compiling()

    x = torch.ones(2, requires_grad=True)
    y, was_traced = doubled(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist(), was_traced) == ([2, 2], [2, 2], True)


def test_another_compiler_back_end_still_gets_its_graph():
    graphs = []
    compiled = torch.compile(lambda x: x * 2, backend=lambda graph, _: graphs.append(graph) or graph.forward)
    assert compiled(torch.ones(2).to(DEVICE)).tolist() == [2, 2]
    assert len(graphs) == 1


@pytest.mark.parametrize(
    "profiler", [torch.profiler.profile, lambda: torch.autograd.profiler.profile(use_device="pumice")]
)
def test_the_profilers_record_operations(profiler, capfd):
    x = torch.ones(2).to(DEVICE)
    with profiler() as taken:
        (x * 2).cpu()
    assert "aten::mul" in taken.key_averages().table()
    assert "Exception" not in capfd.readouterr().err


def test_memory_statistics_keep_the_peak():
    torch.pumice.reset_peak_memory_stats()
    before = torch.pumice.memory_allocated()
    torch.empty(2**20, dtype=torch.uint8, device=DEVICE)
    stats = torch.pumice.memory_stats()
    assert stats["allocated_bytes.all.peak"] == before + 2**20
    assert stats["reserved_bytes.all.peak"] == torch.pumice.max_memory_reserved() >= before + 2**20
    assert f"at most {before / 2**20 + 1:.1f} MiB" in torch.pumice.memory_summary()


@pytest.mark.parametrize("backend", [None, "pumice"])
def test_a_process_group_takes_the_devices_tensors(backend, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    try:
        gathered = torch.empty(2, device=DEVICE)
        dist.all_gather_into_tensor(gathered, torch.tensor([1.0, 2.0]).to(DEVICE))
        assert gathered.tolist() == [1, 2]
    finally:
        dist.destroy_process_group()
