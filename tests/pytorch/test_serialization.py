import copy
import io
import pickle

import pytest
import torch

from harness import DEVICE, DEVICES


def save_and_load(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


@pytest.mark.parametrize(
    ("source", "location", "destination"),
    [
        (DEVICE, None, DEVICE),
        (DEVICES["rx580"], None, DEVICES["rx580"]),
        (DEVICE, "cpu", "cpu"),
        ("cpu", "pumice", DEVICE),
        ("cpu", DEVICES["wsl2"], DEVICES["wsl2"]),
    ],
)
def test_tensors_that_share_a_storage_still_do(source, location, destination):
    # Still queued when it is saved.
    base = torch.arange(12.0, device=source) * 2
    whole, part, empty = save_and_load([base, base.view(3, 4).T[1], base[:0].clone()], map_location=location)
    assert whole.device == part.device == empty.device == torch.device(destination)
    part.zero_()
    assert whole.tolist() == [0, 0, 4, 6, 8, 0, 12, 14, 16, 0, 20, 22]


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))], ids=["deepcopy", "pickle"]
)
def test_a_copied_model_is_equal_and_separate(duplicate):
    model = torch.nn.Linear(3, 2).to(DEVICE)
    twin = duplicate(model)
    assert torch.equal(twin.weight, model.weight)
    twin.weight.detach().zero_()
    assert model.weight.any()


def test_training_resumes_from_a_checkpoint_bit_for_bit():
    def fresh():
        model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout()).to(
            DEVICE
        )
        return model, torch.optim.Adam(model.parameters())

    def step(model, optimizer):
        optimizer.zero_grad()
        model(torch.randn(6, 4, device=DEVICE)).square().mean().backward()
        optimizer.step()

    original, resumed = fresh(), fresh()
    step(*original)
    *states, random_state = save_and_load(
        [*(part.state_dict() for part in original), torch.pumice.get_rng_state()]
    )
    step(*original)
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    torch.pumice.set_rng_state(random_state)
    step(*resumed)
    torch.testing.assert_close(resumed[0].state_dict(), original[0].state_dict(), rtol=0, atol=0)


def test_the_legacy_format():
    file = io.BytesIO()
    torch.save(torch.arange(3, device=DEVICE), file, _use_new_zipfile_serialization=False)
    file.seek(0)
    assert torch.load(file, weights_only=False).tolist() == [0, 1, 2]
