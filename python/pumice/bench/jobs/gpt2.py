"""GPT-2, without dropout."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pumice.bench.jobs.job import Job
from pumice.bench.jobs.training import Training
from pumice.bench.jobs.transformer import ADAMW, Block, embedding


class Gpt2(nn.Module):
    def __init__(self, tokens: int, layers: int, width: int, words: int) -> None:
        super().__init__()
        self.words = embedding(words, width)
        self.positions = embedding(tokens, width)
        blocks = (Block(width, is_causal=True, gelu="tanh") for _ in range(layers))
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width))

    def forward(self, text: Tensor) -> Tensor:
        """One row of logits for each token of the batch."""
        x = self.words(text) + self.positions(torch.arange(text.size(1), device=text.device))
        return F.linear(self.blocks(x), self.words.weight).flatten(0, 1)


def training(batch: int, tokens: int, layers: int, width: int, words: int) -> Job:
    texts = torch.randint(words, (16, batch, tokens + 1))
    batches = [(text[:, :-1].contiguous(), text[:, 1:].flatten()) for text in texts]
    return Training(Gpt2(tokens, layers, width, words), ADAMW, batches)
