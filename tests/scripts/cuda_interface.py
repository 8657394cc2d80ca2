"""Every way of naming CUDA. pytest runs this under `pumice run`, with two devices."""

import io
import pickle
import threading

import pytest
import torch
from torch import nn

FIRST, SECOND = torch.device("pumice:0"), torch.device("pumice:1")


@pytest.mark.parametrize("name", ["cuda:1", torch.device("cuda", 1), 1])
def test_tensors_go_where_they_are_sent(name):
    x = torch.ones(2)
    placed = [
        x.to(name),
        x.to(device=name),
        x.cuda(name),
        x.new_zeros(2, device=name),
        x.new_tensor([1], device=name),
        torch.tensor([1], device=name),
        torch.as_tensor([1], device=name),
        torch.empty_like(x, device=name),
        torch.randn(2, device=name, generator=torch.Generator(device=name)),
        nn.Linear(2, 2, device=name).weight,
        nn.Linear(2, 2).cuda(name).weight,
    ]
    assert {tensor.device for tensor in placed} == {SECOND}
    assert placed[0].cuda(name) is placed[0].to(name) is placed[0]
    assert placed[0].is_cuda
    assert not x.is_cuda


def test_another_thread_is_redirected_too():
    made = []
    thread = threading.Thread(target=lambda: made.append(torch.empty(1, device="cuda")))
    thread.start()
    thread.join()
    assert made[0].device == FIRST


def test_a_missing_index_lists_the_devices():
    with pytest.raises(RuntimeError, match=r"(?s)no device pumice:2.*pumice:0 is.*pumice:1 is"):
        torch.ones(1).to("cuda:2")


def test_the_current_and_the_default_device():
    with torch.cuda.device("cuda:1"):
        assert torch.cuda.current_device() == 1
        assert torch.ones(1).cuda().device == SECOND
    with torch.device("cuda:1"):
        assert torch.empty(1).device == SECOND
    torch.set_default_device("cuda")
    assert torch.empty(1).device == FIRST
    torch.set_default_tensor_type(torch.FloatTensor)
    assert torch.empty(1).is_cpu


def test_the_module_describes_the_devices():
    assert torch.cuda.device_count() == 2
    properties = torch.cuda.get_device_properties(torch.device("cuda:1"))
    assert properties.name == torch.cuda.get_device_name(1) == torch.pumice.get_device_name(1)
    assert (properties.major, properties.minor) == torch.cuda.get_device_capability()
    before = torch.cuda.memory_allocated("cuda:1")
    kept = torch.empty(1024, device="cuda:1")
    assert torch.cuda.memory_allocated("cuda:1") == before + kept.nbytes


def test_streams_events_and_seeds():
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    stream = torch.cuda.Stream("cuda")
    with torch.cuda.stream(stream), torch.cuda.nvtx.range("draws"):
        start.record()
        torch.cuda.manual_seed(3)
        with torch.random.fork_rng():
            first = torch.randn(4, device="cuda")
        second = torch.randn(4, device="cuda")
        end.record()
    torch.cuda.synchronize()
    torch.accelerator.synchronize("cuda:0")
    assert start.elapsed_time(end) >= 0
    assert first.tolist() == second.tolist()
    assert isinstance(stream, torch.cuda.Stream | None)
    assert isinstance(torch.default_generator, torch.Generator)


def test_the_old_tensor_types():
    made = torch.cuda.LongTensor([1, 2])
    assert (made.device, made.tolist()) == (FIRST, [1, 2])
    assert isinstance(made, torch.cuda.LongTensor)
    assert not isinstance(made, torch.cuda.FloatTensor)
    for kind in torch.cuda.FloatTensor, "torch.cuda.FloatTensor":
        converted = torch.ones(1).type(kind)
        assert (converted.device, converted.dtype) == (FIRST, torch.float32)
    assert torch.ones(1).type() == "torch.FloatTensor"


@pytest.mark.parametrize(
    "where", ["cuda:1", torch.device("cuda:1"), {"cpu": "cuda:1"}, lambda storage, _: storage.cuda(1)]
)
def test_loading_onto_cuda(where):
    file = io.BytesIO()
    torch.save(torch.arange(3), file)
    loaded = torch.load(io.BytesIO(file.getvalue()), map_location=where)
    assert (loaded.device, loaded.tolist()) == (SECOND, [0, 1, 2])


def test_loading_what_cuda_saved(monkeypatch):
    file = io.BytesIO()
    monkeypatch.setattr(torch.serialization, "location_tag", lambda _: "cuda:1")
    torch.save(torch.arange(3), file)
    assert torch.load(io.BytesIO(file.getvalue())).device == SECOND


def test_the_older_mixed_precision_names():
    class Probe(torch.autograd.Function):
        @staticmethod
        @torch.cuda.amp.custom_fwd(cast_inputs=torch.float32)
        def forward(_, x):
            return x.clone()

    assert torch.cuda.amp.GradScaler().is_enabled()
    with torch.cuda.amp.autocast(dtype=torch.bfloat16):
        assert torch.is_autocast_enabled()
        assert torch.get_autocast_dtype("cuda") == torch.bfloat16
        assert Probe.apply(torch.empty(1, dtype=torch.half, device="cuda")).dtype == torch.float32
    assert not torch.is_autocast_enabled()


def test_data_parallel_takes_inputs_from_the_cpu():
    layer, x = nn.Linear(8, 2), torch.randn(16, 8)
    expected = layer(x)
    torch.testing.assert_close(nn.DataParallel(layer).cuda()(x).cpu(), expected)


needs_torchscript = pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this torch has none")


@needs_torchscript
def test_torchscript_still_knows_the_wrapped_functions():
    def padded(x):
        return torch.cat([x.to(torch.int64), torch.zeros(1, dtype=torch.int64, device=x.device)])

    assert torch.jit.script(padded)(torch.ones(1)).tolist() == [1, 0]


def test_pickle_still_knows_the_wrapped_functions():
    assert pickle.loads(pickle.dumps(torch.zeros)) is torch.zeros


def test_a_device_context_is_a_class_and_can_be_reused():
    context = torch.cuda.device("cuda:1")
    for _ in range(2):
        with context:
            assert torch.cuda._utils._get_device_index(context) == torch.cuda.current_device() == 1


def test_loading_by_a_map():
    saved = io.BytesIO()
    torch.save(torch.cuda.FloatTensor(torch.ones(2).cuda()), saved)
    assert torch.load(io.BytesIO(saved.getvalue()), map_location={"cuda:0": "cpu"}).is_cpu


@needs_torchscript
def test_loading_through_torchscript():
    scripted = io.BytesIO()
    torch.jit.save(torch.jit.script(nn.Linear(2, 2)), scripted)
    assert torch.jit.load(io.BytesIO(scripted.getvalue()), map_location="cuda").weight.is_cuda
