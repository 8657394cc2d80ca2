"""The ways in which one job can be run."""

from dataclasses import dataclass
from typing import Literal

Precision = Literal["fp32", "fp16", "bf16"]
Choices = dict[str, str]
"""A value for some of the fields of `Options` that a side may choose."""
Menu = dict[str, tuple[str, ...]]
"""The values that those fields may take, with the plain one first."""

MEMORY_FORMATS: Menu = {"memory_format": ("contiguous", "channels-last")}


@dataclass(frozen=True)
class Options:
    memory_format: str = "contiguous"
    optimizer: str = "default"
    dtype: str = "float16"
    """Of a language model."""

    bfloat16: bool = False
    """Half precision is this, and not float16."""
    int8_activations: bool = False
    """Beside quantised weights. Only a peer that rounds them too does the same work."""
    compiled: bool = False
    copies: bool = False
    """Each step of inference takes its input from the host, and brings its output back."""

    @property
    def channels_last(self) -> bool:
        return self.memory_format == "channels-last"


PLAIN = Options()
