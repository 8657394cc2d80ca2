"""Each rank learns from its own number, through the named library. Prints its device and gradient."""

import sys

import torch

import pumice.torch  # noqa: F401

layer = torch.nn.Linear(1, 1, bias=False)
if sys.argv[1] == "accelerate":
    import accelerate

    library = accelerate.Accelerator()
    model, rank = library.prepare(layer), library.process_index
else:
    import lightning

    library = lightning.Fabric(devices=2)
    library.launch()
    model, rank = library.setup(layer), library.global_rank

library.backward(model(torch.tensor([1.0 + rank], device=library.device)).sum())
sys.stdout.write(f"{layer.weight.device} {layer.weight.grad.item()}\n")
torch.distributed.destroy_process_group()
