"""Trains as a script for CUDA does, with no mention of Pumice, and on the CPU for comparison."""

import copy

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def train(model, device, use_amp=False):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    model.to(device)
    scaler = torch.amp.GradScaler(init_scale=128, enabled=use_amp)
    for x, y in DataLoader(data, batch_size=16, pin_memory=True):
        with torch.autocast("cuda", enabled=use_amp):
            logits = model(x.to(device, non_blocking=True))
            loss = nn.functional.cross_entropy(logits, y.to(device))
        assert logits.dtype == (torch.float16 if use_amp else torch.float32)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert scaler.is_enabled() == use_amp
    return model


assert torch.cuda.is_available()
torch.backends.cudnn.benchmark = True
torch.manual_seed(0)
points = torch.randn(160, 8)
data = TensorDataset(points, (points[:, 0] > 0).long())
start = nn.Linear(8, 2)

expected = train(copy.deepcopy(start), "cpu")
model = train(copy.deepcopy(start), torch.device("cuda:0"))
torch.testing.assert_close(model.weight.cpu(), expected.weight)

model = train(start, "cuda", use_amp=True)
right = model(points.cuda()).argmax(1).cpu() == data.tensors[1]
print(model.weight.device, right.float().mean().item())
