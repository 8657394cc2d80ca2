"""Trains as a script for torch-directml does."""

import torch
import torch_directml

assert torch_directml.is_available()
assert torch_directml.device_name(torch_directml.device_count() - 1)
dml = torch_directml.device(torch_directml.default_device())
assert dml == torch_directml.device()

torch.manual_seed(0)
points = torch.randn(16, 8).to(dml)
labels = (points[:, 0] > 0).long()
model = torch.nn.Linear(8, 2).to(dml)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
for _ in range(20):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(points), labels).backward()
    optimizer.step()
print(model.weight.device, (model(points).argmax(1) == labels).cpu().float().mean().item())
