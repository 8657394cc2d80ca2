"""Moving modules, checkpointing, `torch.compile`, the profilers, memory statistics and process groups."""

import json

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

import pumice
from harness import DEVICE, on_both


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


@on_both
def test_a_profile_has_the_kernels_on_its_timeline(device, tmp_path):
    x = torch.ones(64, 64).to(device)
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.PrivateUse1]
    with torch.pumice.device(device), torch.profiler.profile(activities=activities) as taken:
        (x @ x).relu().cpu()
    (kernel,) = (each for each in taken.key_averages() if each.key == "mm+relu (matmul)")
    assert (kernel.count, kernel.self_device_time_total > 0) == (1, True)
    assert "Self PUMICE time total" in taken.key_averages().table(sort_by="self_device_time_total")

    taken.export_chrome_trace(str(tmp_path / "trace.json"))
    events = {each["name"]: each for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert (events[kernel.key]["cat"], events[kernel.key]["pid"]) == ("kernel", device.index)
    assert events[kernel.key]["ts"] > events["aten::mm"]["ts"]


def test_a_profile_inside_pumices_own_has_only_the_host():
    with pumice.profile() as outer:
        with pytest.warns(UserWarning, match="lack Pumice's kernels"):
            inner = torch.autograd.profiler.profile(use_device="pumice").__enter__()
        _kept = torch.ones(2, device=DEVICE)
        inner.__exit__(None, None, None)
    assert len(outer.runs) == 1
    assert all(each.device_type == torch.autograd.DeviceType.CPU for each in inner.function_events)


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
