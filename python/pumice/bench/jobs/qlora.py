"""LoRA on every linear layer of a Llama whose weights are NF4, by bitsandbytes and peft."""

from typing import Any

import peft
import torch
from bitsandbytes.nn import Linear4bit, Params4bit
from torch import Tensor, nn

from pumice.bench.jobs.job import Job
from pumice.bench.jobs.llama import seeded_llama
from pumice.bench.jobs.training import Training
from pumice.bench.jobs.transformer import ADAMW


class Logits(nn.Module):
    def __init__(self, model: Any) -> None:  # noqa: ANN401
        super().__init__()
        self.model = model

    def forward(self, text: Tensor) -> Tensor:
        """One row for each token of the batch."""
        logits: Tensor = self.model(text, use_cache=False).logits
        return logits.flatten(0, 1)


def training(tokens: int, layers: int, width: int, words: int) -> Job:
    model = seeded_llama(layers, width, words)
    for name, layer in list(model.model.named_modules()):
        if isinstance(layer, nn.Linear):
            # It is quantised as it moves to its device.
            packed = Linear4bit(
                layer.in_features, layer.out_features, bias=False, quant_type="nf4", device="meta"
            )
            packed.weight = Params4bit(layer.weight.data, False, quant_type="nf4", module=packed)
            model.model.set_submodule(name, packed)
    model.is_loaded_in_4bit = True
    # With peft's usual zeros, half of the adapters would have no gradient at first.
    lora = peft.LoraConfig(r=16, target_modules="all-linear", init_lora_weights=False)
    texts = torch.randint(words, (16, 1, tokens + 1))
    batches = [(text[:, :-1].contiguous(), text[:, 1:].flatten()) for text in texts]
    return Training(Logits(peft.get_peft_model(model, lora)).train(), ADAMW, batches)
