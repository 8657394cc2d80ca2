"""GPT-2, without dropout."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn, optim

from pumice.bench.jobs.job import Job
from pumice.bench.jobs.operations import HEAD_WIDTH
from pumice.bench.jobs.training import Training


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.to_heads = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.from_heads = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        heads = self.to_heads(x).unflatten(2, (-1, HEAD_WIDTH)).transpose(1, 2)
        query, key, value = heads.chunk(3, dim=1)
        attended = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.from_heads(attended.transpose(1, 2).flatten(2))
        change: Tensor = self.perceptron(x)
        return x + change


class Gpt2(nn.Module):
    def __init__(self, tokens: int, layers: int, width: int, words: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.positions = nn.Embedding(tokens, width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(layers)), nn.LayerNorm(width))
        for embedding in (self.words, self.positions):
            nn.init.normal_(embedding.weight, std=0.02)

    def forward(self, text: Tensor) -> Tensor:
        """One row of logits for each token of the batch."""
        x = self.words(text) + self.positions(torch.arange(text.size(1), device=text.device))
        return F.linear(self.blocks(x), self.words.weight).flatten(0, 1)


def training(batch: int, tokens: int, layers: int, width: int, words: int) -> Job:
    texts = torch.randint(words, (16, batch, tokens + 1))
    batches = [(text[:, :-1].contiguous(), text[:, 1:].flatten()) for text in texts]
    return Training(Gpt2(tokens, layers, width, words), partial(optim.AdamW, lr=1e-4), batches)
