"""The devices' default generators."""

import secrets
from collections.abc import Iterable

import torch

from pumice import _core, _torch
from pumice.torch.devices import Device, current_device, device_count, index_of


def _is_in_bad_fork() -> bool:
    """`torch.manual_seed` asks this before it seeds the device."""
    return _core.is_in_bad_fork()


def manual_seed(seed: int) -> None:
    """For the current device. `torch.manual_seed` seeds them all."""
    _torch.set_generator_state(current_device(), int(seed) % 2**64, 0)


def manual_seed_all(seed: int) -> None:
    _torch.seed_all(int(seed) % 2**64)


def seed() -> None:
    manual_seed(secrets.randbits(64))


def seed_all() -> None:
    manual_seed_all(secrets.randbits(64))


def initial_seed() -> int:
    return _torch.generator_state(current_device())[0]


def get_rng_state(device: Device = None) -> torch.Tensor:
    """Its seed and its position, as bytes on the CPU."""
    generator = torch.Generator("pumice")
    seed, offset = _torch.generator_state(index_of(device))
    generator.manual_seed(seed).set_offset(offset)
    return generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    generator = torch.Generator("pumice").set_state(new_state.cpu())
    _torch.set_generator_state(index_of(device), generator.initial_seed(), generator.get_offset())


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
