"""Times `llm-decode-4bit` and `llm-prefill-4bit` in turns with llama-bench, on the same weights."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import gguf

from pumice.bench.jobs.llama import Generation
from pumice.bench.options import Options
from pumice.bench.workloads import SIZES, WORKLOADS, size_for
from pumice.devices import DeviceInfo, in_use
from pumice.torch.devices import synchronize


def write_gguf(model: Any, path: Path) -> None:  # noqa: ANN401
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        is_packed = name.endswith("_codes")
        writer.add_tensor(
            names.get_name(name.removesuffix("_codes"), (".weight",)),
            (weight if is_packed else weight.float()).cpu().numpy(),
            raw_dtype=gguf.GGMLQuantizationType.Q4_0 if is_packed else None,
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp_rate(program: str, file: Path, job: Generation, device: DeviceInfo) -> float:
    """With or without its flash attention, whichever is faster."""
    prompt = job.prompt.shape[1]
    work = ["-p", 0, "-d", prompt, "-n", job.tokens] if job.tokens else ["-p", prompt, "-n", 0]
    place = ["-dev", "Vulkan0"] if device.is_vulkan else ["-dev", "none", "-t", device.compute_units]
    command = [program, "-m", file, "-r", 1, "-fa", "0,1", "-o", "json", *work, *place]
    environment = os.environ | ({"GGML_VK_VISIBLE_DEVICES": str(device.index)} if device.is_vulkan else {})
    report = subprocess.run(
        list(map(str, command)), env=environment, stdout=subprocess.PIPE, check=True
    ).stdout
    return max(float(run["avg_ts"]) for run in json.loads(report))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="llama-bench", help="best built for this processor")
    parser.add_argument("--size", choices=SIZES)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    device = in_use()[0]
    for name in "llm-decode-4bit", "llm-prefill-4bit":
        job = WORKLOADS[name].prepare(arguments.size or size_for(device))
        assert isinstance(job, Generation)
        step = job.place("pumice", half=True, options=Options(int8_activations=True))
        # The second call compiles too, for a cache that has been cropped.
        for _ in range(2):
            step()
        ours = theirs = 0.0
        with tempfile.TemporaryDirectory() as folder:
            write_gguf(job.model, file := Path(folder, "model.gguf"))
            for _ in range(arguments.rounds):
                start = time.perf_counter()
                _kept = step()
                synchronize()
                ours = max(ours, (job.tokens or job.prompt.shape[1]) / (time.perf_counter() - start))
                theirs = max(theirs, llama_cpp_rate(arguments.program, file, job, device))
        print(
            f"{name} on {device.name}: {ours:.1f} tokens/s, llama.cpp {theirs:.1f}, ratio {ours / theirs:.2f}"
        )


if __name__ == "__main__":
    main()
