"""Sending tensors to other processes, and sharing one with another accelerator."""

import warnings
from multiprocessing.reduction import ForkingPickler

import pytest
import torch

import pumice
from harness import CPU_DEVICE, DEVICE, SCRIPTS, alone, on_both, run_process
from pumice.torch.other_accelerators import warn_of_those_displaced


class Labelled(torch.Tensor):
    pass


def sent(value):
    return ForkingPickler.loads(ForkingPickler.dumps(value))


@on_both
@pytest.mark.parametrize(
    "make",
    [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[1, ::2],
        lambda x: x[0].expand(5, 4),
        lambda x: x[:0],
        lambda x: x[1, 1],
        lambda x: x.bfloat16(),
        lambda x: x > 3,
        lambda x: torch.view_as_complex(x.view(6, 2)),
        lambda x: x.requires_grad_() * 2,
        lambda x: x.as_subclass(Labelled),
        torch.nn.Parameter,
    ],
)
def test_a_tensor_is_sent_by_value(make, device):
    tensor = make(torch.arange(12.0, device=device).view(3, 4))
    arrived = sent(tensor)
    for aspect in "__class__", "device", "dtype", "shape", "requires_grad":
        assert getattr(arrived, aspect) == getattr(tensor, aspect)
    assert torch.equal(arrived.cpu(), tensor.cpu())
    assert arrived.untyped_storage().data_ptr() != tensor.untyped_storage().data_ptr()


@on_both
@pytest.mark.parametrize("view", [torch.conj, lambda z: z.conj()[1:], lambda z: z.conj().imag])
def test_a_conjugated_or_negated_view_is_sent_without_the_fallback(view, device):
    numbers = torch.randn(4, dtype=torch.complex64)
    tensor = view(numbers.to(device))
    arrived = view(numbers).clone().zero_().copy_(sent(tensor))
    assert torch.equal(arrived, view(numbers))
    assert tensor.is_conj() or tensor.is_neg()
    assert pumice.stats()["fallbacks"] == 0


def test_a_model_keeps_its_ties_and_layouts():
    model = torch.nn.Sequential(*(torch.nn.Conv2d(2, 2, 3) for _ in range(2)))
    model[1].weight = model[0].weight
    arrived = sent(model.to(DEVICE, memory_format=torch.channels_last))
    assert arrived[0].weight is arrived[1].weight
    assert arrived[0].weight.stride() == model[0].weight.stride()


def test_a_row_is_sent_without_the_others():
    assert len(ForkingPickler.dumps(torch.ones(1000, 100, device=DEVICE)[7])) < 2000


def test_the_hosts_tensors_are_still_shared():
    tensor = torch.zeros(2)
    sent(tensor).add_(1)
    assert tensor.tolist() == [1, 1]


@on_both
def test_tensors_cross_queues_and_outlive_their_sender(device):
    start = "fork" if device == CPU_DEVICE else "spawn"
    result = run_process(SCRIPTS / "queue_of_tensors.py", start, **alone(device))
    assert result.stdout.strip() == "pumice:0 [10.0, 12.0, 14.0]"


@pytest.mark.parametrize(
    ("name", "module"), [("CUDA", torch.cuda), ("XPU", torch.xpu), ("MPS", torch.backends.mps)]
)
def test_a_displaced_accelerator_is_named(name, module, monkeypatch):
    for each in torch.cuda, torch.xpu, torch.backends.mps:
        monkeypatch.setattr(each, "is_available", lambda: False)
    with warnings.catch_warnings(action="error"):
        warn_of_those_displaced()
    monkeypatch.setattr(module, "is_available", lambda: True)
    with pytest.warns(RuntimeWarning, match=f"backward passes on {name} tensors will fail"):
        warn_of_those_displaced()


@pytest.mark.parametrize(
    ("statement", "warns"), [("import pumice.torch", True), ("pumice.run._add_the_device(torch)", False)]
)
def test_the_import_warns_beside_cuda_unless_cuda_is_redirected(statement, warns):
    result = run_process(
        "-c", f"import torch, pumice.run; torch.cuda.is_available = lambda: True; {statement}"
    )
    assert ("backward passes on CUDA tensors will fail" in result.stderr) == warns
