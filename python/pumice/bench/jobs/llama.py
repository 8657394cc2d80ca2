"""A Llama with seeded weights, through transformers' own `generate`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gguf
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, DynamicCache, LlamaConfig

from pumice.bench.checking import Evidence
from pumice.bench.jobs.job import Device, Job, Result, Step, bytes_in, to_host
from pumice.bench.options import PLAIN, Menu, Options

_HEAD = 64
# A billion random numbers would take longer than the benchmark, so the weights repeat these.
_DRAWN_WEIGHTS = 32 * 32749


def seeded_llama(layers: int, width: int, words: int, is_rounded: bool = False) -> Any:  # noqa: ANN401
    """With Llama 3.2 1B's proportions. If `is_rounded`, each weight is one that Q4_0 holds exactly."""
    config = LlamaConfig(
        vocab_size=words,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=width // _HEAD,
        num_key_value_heads=max(width // _HEAD // 4, 1),
        tie_word_embeddings=True,
        eos_token_id=None,
    )
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    model.to_empty(device="cpu").tie_weights()
    model.model.rotary_emb = type(model.model.rotary_emb)(config)
    drawn = config.initializer_range * torch.randn(_DRAWN_WEIGHTS)
    if is_rounded:
        kind = gguf.GGMLQuantizationType.Q4_0
        drawn = torch.from_numpy(gguf.dequantize(gguf.quantize(drawn.numpy(), kind), kind))
    for number, weight in enumerate(model.requires_grad_(False).parameters()):
        source = drawn.roll(32 * 101 * number) if weight.dim() == 2 else torch.ones(width)
        for piece in weight.view(-1).split(len(source)):
            piece.copy_(source[: len(piece)])
    return model.eval()


class Generation(Job):
    """A call makes `tokens` after a prompt that is already in the cache. With none, it reads the prompt."""

    def __init__(self, bits: int, prompt: int, tokens: int, layers: int, width: int, words: int) -> None:
        self.model = seeded_llama(layers, width, words, is_rounded=bits == 4)
        self.prompt = torch.randint(words, (1, prompt))
        self.bits, self.tokens = bits, tokens
        self.steps_per_call = self.checked_steps = max(tokens, 1)

    def menu(self) -> Menu:
        return {"dtype": ("float16", "bfloat16", "float32")}

    def own_menu(self) -> Menu:
        return {} if self.bits == 4 else self.menu()

    def place(self, device: Device, half: bool, options: Options = PLAIN) -> Step:
        dtype = getattr(torch, options.dtype) if half else torch.float32
        if self.bits == 4 and torch.device(device).type == "pumice":
            from pumice.devices import in_use
            from pumice.torch import quantize

            quantize(self.model, int8_activations=options.int8_activations)
            # Only a GPU gains by narrow activations.
            dtype = dtype if in_use()[torch.device(device).index or 0].is_vulkan else torch.float32
        self.model.to(device, dtype)
        prompt = self.prompt.to(device)
        if self.tokens == 0:
            return partial(self._generate, prompt, 1)
        cache = DynamicCache(config=self.model.config)
        self._generate(prompt[:, :-1], 1, cache=cache)

        def step() -> Tensor:
            logits = self._generate(prompt, self.tokens, cache=cache)
            cache.crop(-self.tokens)
            return logits

        return step

    @torch.inference_mode()
    def _generate(self, prompt: Tensor, tokens: int, **options: object) -> Tensor:
        """Gives the first token's logits. A later one may rightly differ, after a near tie."""
        generated = self.model.generate(
            prompt, max_new_tokens=tokens, output_logits=True, return_dict_in_generate=True, **options
        )
        logits: Tensor = generated.logits[0]
        return logits

    def evidence(self, place: Callable[[Job], Step]) -> Evidence:
        logits = place(self)()
        assert isinstance(logits, Tensor)
        return {"logits": to_host(logits)}

    def least_bytes(self, result: Result) -> int:
        return bytes_in(self.model.parameters())


in_16_bits, in_4_bits = partial(Generation, 16), partial(Generation, 4)
