import pytest
import torch
from torchvision.models.resnet import Bottleneck, ResNet

from harness import BOTH, DEVICE, DEVICES, alone, on_each, run_script
from resnet_checks import assert_step_matches_cpu

TRAINING = """
    import hashlib
    from torch import nn
    from torchvision.models.resnet import Bottleneck

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2), Bottleneck(16, 4), nn.MaxPool2d(2), nn.Flatten(),
        nn.Dropout(), nn.Linear(144, 12), nn.GELU(), nn.Linear(12, 10),
    ).to("pumice")
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(3):
        images = (torch.randn(8, 3, 15, 15, device="pumice").half() * 1.1 + 0.3).float()
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), torch.randint(10, (8,), device="pumice")).backward()
        optimizer.step()
    state = torch.cat([tensor.flatten().float() for tensor in model.state_dict().values()]).cpu()
    assert state.isfinite().all()
    print(hashlib.sha256(state.numpy()).hexdigest(), pumice.stats()["dispatches"])
"""


@pytest.mark.parametrize(
    ("device", "memory_format"),
    [(DEVICE, torch.contiguous_format), *((device, torch.channels_last) for device in BOTH)],
    ids=str,
)
def test_a_step_of_a_shallow_resnet_matches_the_cpu(device, memory_format):
    model = ResNet(Bottleneck, [1, 1, 1, 1], num_classes=10).to(memory_format=memory_format)
    assert_step_matches_cpu(model, torch.randn(8, 3, 32, 32), torch.randint(10, (8,)), device)


@on_each([*BOTH, DEVICES["rx580"]])
def test_one_seed_gives_the_same_bits_with_and_without_fusion(device):
    first, second, unfused = (
        run_script(TRAINING, PUMICE_STRICT=1, PUMICE_FUSION=fusion, **alone(device)).stdout.split()
        for fusion in (1, 1, 0)
    )
    assert first == second
    assert first[0] == unfused[0]
    assert int(first[1]) < int(unfused[1]) / 2
