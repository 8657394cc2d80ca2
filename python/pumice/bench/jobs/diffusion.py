"""Stable Diffusion 1.5's U-Net, from diffusers, with seeded weights."""

import torch
from diffusers import UNet2DConditionModel
from torch import Tensor, nn

from pumice.bench.jobs.job import Call, Job

_TEXT = 77, 768


class Denoiser(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        widths = width, 2 * width, 4 * width, 4 * width
        self.unet = UNet2DConditionModel(block_out_channels=widths, cross_attention_dim=_TEXT[1])

    def forward(self, latents: Tensor, timestep: Tensor, text: Tensor) -> Tensor:
        noise: Tensor = self.unet(latents, timestep, text).sample
        return noise


def step(batch: int, side: int, width: int) -> Job:
    inputs = torch.randn(batch, 4, side, side), torch.tensor([500]), torch.randn(batch, *_TEXT)
    return Call(Denoiser(width), *inputs)
