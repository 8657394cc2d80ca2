"""Seeded programs of views, overlapping in-place updates, frees and host reads."""

import hashlib
import random

import torch

EXACT = [
    lambda out, a, b: out.copy_(a + b),
    lambda out, a, b: out.sub_(a.clone()),
    lambda out, a, b: out.copy_((a @ b).clamp(-9, 9)),
    lambda out, a, b: out.add_(a.amax(0)),
    lambda out, a, b: out.copy_((a * b).sum(1).clamp(-9, 9)),
    lambda out, a, b: out.add_(a.neg_().amin(1, keepdim=True)),
    lambda out, a, b: out.copy_((a @ b[0]).remainder(5)),
]
"""On small integers these round nothing, so every device must agree."""

ROUNDING = [
    *EXACT,
    lambda out, a, b: out.copy_((a * 0.3 + b).softmax(1) * 7),
    lambda out, a, b: out.add_(a.mul_(0.7).log_softmax(0)),
    lambda out, a, b: out.copy_(torch.layer_norm(a.tanh() * b - out, [4]) + 0.1),
    lambda out, a, b: out.copy_((a.float() * 1.1).half().bfloat16() / 3),
    lambda out, a, b: out.mul_(torch.dropout(a @ b, 0.5, True).sigmoid()),
]


def random_view(rng, tensor):
    rows, columns = rng.choice([0, 0, 1, 4]), rng.choice([0, 0, 2, 4])
    view = tensor[rows : rows + 4, columns : columns + 4]
    return view.T if rng.random() < 0.3 else view


def run(seed, device, dtype=torch.float32, updates=EXACT, cut_chance=0.0):
    """Returns all that the program read. Each step ends its window with `cut_chance`."""
    rng, cuts = random.Random(seed), random.Random(seed)
    torch.manual_seed(seed)
    pool = [torch.arange(64).view(8, 8).add(start).remainder(7).to(device, dtype) for start in range(3)]
    read = []
    for _ in range(30):
        match rng.randrange(10):
            case 0:
                pool[rng.randrange(3)] = rng.choice(pool).neg()
            case 1:
                read.append(rng.choice(pool).to("cpu", copy=True))
            case _:
                out, a, b = (random_view(rng, rng.choice(pool)) for _ in range(3))
                rng.choice(updates)(out, a, b)
                out.clamp_(-9, 9)
        if cuts.random() < cut_chance:
            torch.pumice.synchronize(device)
    return read + [tensor.cpu() for tensor in pool]


def fingerprints(device, cut_chance=0.0):
    """The bits that a program which rounds leaves in each dtype."""
    results = (
        run(seed, device, dtype, ROUNDING, cut_chance)
        for seed, dtype in enumerate([torch.float32, torch.float16, torch.bfloat16])
    )
    return [hashlib.sha256(torch.stack(read).view(torch.uint8).numpy()).hexdigest() for read in results]
