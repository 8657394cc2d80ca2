"""Chats with a language model from Hugging Face, and prints its tokens as they come. Ctrl-D ends the chat."""

import argparse
import sys
from collections.abc import Iterator

from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

import pumice.torch  # noqa: F401 (registers the device)


def options_given() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name, or a folder")
    parser.add_argument("--device", default="pumice")
    parser.add_argument("--dtype", default="auto", choices=["auto", "float32", "float16", "bfloat16"])
    parser.add_argument("--max-new-tokens", type=int, default=256, help="of each answer")
    parser.add_argument("--temperature", type=float, default=0.3, help="0 always takes the likeliest token")
    return parser.parse_args()


def questions() -> Iterator[str]:
    while True:
        try:
            question = input("> " if sys.stdin.isatty() else "").strip()
        except EOFError:
            return
        if question:
            yield question


def main() -> None:
    options = options_given()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(
        options.model, dtype=options.dtype, device_map=options.device
    )
    print(f"{options.model} on {model.device}", file=sys.stderr)

    sampling = {"temperature": options.temperature} if options.temperature > 0 else {}
    messages = []
    for question in questions():
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(
            **prompt.to(model.device),
            streamer=TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True),
            max_new_tokens=options.max_new_tokens,
            do_sample=bool(sampling),
            **sampling,
        )
        answer = tokenizer.decode(tokens[0, prompt["input_ids"].size(1) :], skip_special_tokens=True)
        messages.append({"role": "assistant", "content": answer})


if __name__ == "__main__":
    main()
