"""Trains on batches whose shapes keep changing, and prints the host's and the device's memory as it goes."""

import argparse
import random
import resource

import torch
import torch.nn.functional as F
from torch import nn

import pumice.torch
from pumice.torch.memory import empty_cache, memory_reserved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000)
    steps = parser.parse_args().steps

    random.seed(0)
    layers = nn.Embedding(100, 32), nn.Linear(32, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 10)
    model = nn.Sequential(*layers).to("pumice")
    optimizer = torch.optim.AdamW(model.parameters())
    print("  step  host peak, MiB  device reserved, MiB  compiles")
    for step in range(1, steps + 1):
        words = torch.randint(100, (random.randint(1, 32), random.randint(1, 64))).to("pumice")
        optimizer.zero_grad()
        F.cross_entropy(model(words).mean(1), words[:, 0] % 10).backward()
        optimizer.step()
        if step % max(steps // 10, 1) == 0:
            host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
            print(f"{step:6} {host:15.1f} {memory_reserved() / 2**20:21.1f} {pumice.stats()['compiles']:9}")

    del model, layers, optimizer, words
    empty_cache()
    print(f"With the tensors gone, empty_cache leaves {memory_reserved() / 2**20:.1f} MiB reserved")


if __name__ == "__main__":
    main()
