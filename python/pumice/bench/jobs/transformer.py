"""The transformer's block, and the two encoders that are made of it. None has dropout."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn, optim

from pumice.bench.jobs.job import Call, Job
from pumice.bench.jobs.operations import HEAD_WIDTH
from pumice.bench.jobs.training import Training, random_batches

PATCH_PIXELS = 16
ADAMW = partial(optim.AdamW, lr=1e-4)


class Attention(nn.Module):
    def __init__(self, width: int, is_causal: bool) -> None:
        super().__init__()
        self.is_causal = is_causal
        self.to_heads = nn.Linear(width, 3 * width)
        self.from_heads = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.to_heads(x).view(*x.shape[:2], -1, HEAD_WIDTH).transpose(1, 2)
        query, key, value = heads.chunk(3, dim=1)
        attended = F.scaled_dot_product_attention(query, key, value, is_causal=self.is_causal)
        result: Tensor = self.from_heads(attended.transpose(1, 2).flatten(2))
        return result


class Block(nn.Module):
    """Normalises what enters each branch, as GPT-2 and ViT do."""

    def __init__(self, width: int, is_causal: bool = False, gelu: str = "none") -> None:
        super().__init__()
        attention = Attention(width, is_causal)
        perceptron = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(gelu), nn.Linear(4 * width, width))
        self.branches = nn.ModuleList([attention, perceptron])
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.branches)

    def forward(self, x: Tensor) -> Tensor:
        for branch, norm in zip(self.branches, self.norms, strict=True):
            x = x + branch(norm(x))
        return x


class BertBlock(Block):
    """Normalises each sum."""

    def forward(self, x: Tensor) -> Tensor:
        for branch, norm in zip(self.branches, self.norms, strict=True):
            x = norm(x + branch(x))
        return x


def embedding(rows: int, width: int) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=0.02)
    return table


class Bert(nn.Module):
    """Classifies texts of one segment, with no padding, by their first token (Devlin and others, 2018)."""

    def __init__(self, tokens: int, layers: int, width: int, words: int, classes: int) -> None:
        super().__init__()
        self.words = embedding(words, width)
        self.positions = nn.Parameter(0.02 * torch.randn(tokens, width))
        self.blocks = nn.Sequential(nn.LayerNorm(width), *(BertBlock(width) for _ in range(layers)))
        self.head = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, classes))

    def forward(self, text: Tensor) -> Tensor:
        logits: Tensor = self.head(self.blocks(self.words(text) + self.positions)[:, 0])
        return logits


class Vit(nn.Module):
    """Classifies images by a token that is put before their patches (Dosovitskiy and others, 2020)."""

    def __init__(self, pixels: int, layers: int, width: int, classes: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, PATCH_PIXELS, stride=PATCH_PIXELS)
        self.first = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(1 + (pixels // PATCH_PIXELS) ** 2, width))
        self.blocks = nn.Sequential(*(Block(width) for _ in range(layers)), nn.LayerNorm(width))
        self.head = nn.Linear(width, classes)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat([self.first.expand(images.size(0), -1, -1), patches], dim=1)
        logits: Tensor = self.head(self.blocks(x + self.positions)[:, 0])
        return logits


def bert_inference(batch: int, tokens: int, layers: int, width: int, words: int) -> Job:
    return Call(Bert(tokens, layers, width, words, classes=10), torch.randint(words, (batch, tokens)))


def bert_training(batch: int, tokens: int, layers: int, width: int, words: int) -> Job:
    batches = [(torch.randint(words, (batch, tokens)), torch.randint(10, (batch,))) for _ in range(64)]
    return Training(Bert(tokens, layers, width, words, classes=10), ADAMW, batches)


def vit_inference(batch: int, pixels: int, layers: int, width: int) -> Job:
    return Call(Vit(pixels, layers, width, classes=1000), torch.randn(batch, 3, pixels, pixels))


def vit_training(batch: int, pixels: int, layers: int, width: int) -> Job:
    return Training(
        Vit(pixels, layers, width, classes=10), ADAMW, random_batches(8, batch, 3, pixels, pixels)
    )
