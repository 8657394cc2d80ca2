"""Runs a language model from onnxruntime-genai's builder, with its cache bound as both past and present."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime as ort

PAST, PRESENT = "past_key_values", "present"
DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def head_size(model: Path) -> dict[str, int]:
    """The dimension that the builder leaves open in the model, and states in the file beside it."""
    config = model.with_name("genai_config.json")
    if not config.exists():
        return {}
    return {"kv_cache_dim": json.loads(config.read_bytes())["model"]["decoder"]["head_size"]}


class Decoder:
    """One sequence of up to `capacity` tokens. `place` copies an array to where the session runs."""

    def __init__(
        self,
        session: ort.InferenceSession,
        place: Callable[[np.ndarray], ort.OrtValue],
        capacity: int,
        sizes: Mapping[str, int],
    ) -> None:
        self.session, self.binding = session, session.io_binding()
        self.length = 0
        """Lowering it forgets the latest tokens."""
        self.names = {each.name for each in session.get_inputs()}
        pasts = [each for each in session.get_inputs() if each.name.startswith(PAST)]
        if not pasts or not {"input_ids", "attention_mask"} <= self.names:
            raise RuntimeError(f"a language model has the inputs input_ids, attention_mask and {PAST}")
        # A binding does not keep alive the array behind a value on the host.
        self.caches: list[ort.OrtValue] = []
        for past in pasts:
            _, heads, _, depth = (sizes.get(size, size) for size in past.shape)
            if isinstance(depth, str):
                raise RuntimeError(f"the size of a head is not known; give it with --dim {depth}=SIZE")
            cache = place(np.zeros((1, heads, capacity, depth), DTYPES[past.type]))
            self.caches.append(cache)
            self.binding.bind_ortvalue_input(past.name, cache)
            self.binding.bind_ortvalue_output(past.name.replace(PAST, PRESENT), cache)

    def feed(self, tokens: Sequence[int]) -> np.ndarray:
        """Appends `tokens`, and gives the logits of the one that follows."""
        start, self.length = self.length, self.length + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self.length), np.int64),
            "position_ids": np.arange(start, self.length, dtype=np.int64)[None],
        }
        for name in inputs.keys() & self.names:
            self.binding.bind_cpu_input(name, inputs[name])
        self.binding.bind_output("logits")
        self.session.run_with_iobinding(self.binding)
        return np.asarray(self.binding.get_outputs()[len(self.caches)].numpy()[0, -1])
