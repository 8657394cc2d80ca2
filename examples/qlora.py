"""Fine-tunes a language model in 4 bits to turn sentences into JSON, by QLoRA."""

import argparse
import json
import random
from typing import Any

import bitsandbytes
import peft
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

import pumice.torch  # noqa: F401 (registers the device)

COLOURS = "red", "green", "blue", "black", "yellow", "white"
THINGS = "chairs", "lamps", "kettles", "bicycles", "pencils", "umbrellas"
UNSEEN = "Please send me 14 purple candles."


def options_given() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name, or a folder")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--save", metavar="FOLDER", help="gets the adapters")
    return parser.parse_args()


def example() -> tuple[str, str]:
    order = {
        "count": random.randrange(2, 40),
        "colour": random.choice(COLOURS),
        "item": random.choice(THINGS),
    }
    opening = random.choice(["Please send me", "I would like", "We need"])
    return f"{opening} {order['count']} {order['colour']} {order['item']}.", json.dumps(order)


def prompt_for(tokenizer: Any, sentence: str) -> list[int]:  # noqa: ANN401
    messages = [{"role": "user", "content": sentence}]
    return list(tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"])


def main() -> None:
    options = options_given()
    random.seed(0)
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    nf4 = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)
    model = AutoModelForCausalLM.from_pretrained(
        options.model, quantization_config=nf4, dtype=torch.float32, device_map="pumice"
    )
    model = peft.get_peft_model(model, peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear"))
    optimizer = bitsandbytes.optim.AdamW8bit(
        [each for each in model.parameters() if each.requires_grad], lr=5e-4
    )

    def answer() -> str:
        prompt = torch.tensor([prompt_for(tokenizer, UNSEEN)], device=model.device)
        tokens = model.eval().generate(prompt, max_new_tokens=30, do_sample=False)
        return str(tokenizer.decode(tokens[0, prompt.size(1) :], skip_special_tokens=True))

    print(f"{UNSEEN}\nbefore: {answer()}")
    model.train()
    for step in range(1, options.steps + 1):
        sentence, reply = example()
        prompt, wanted = prompt_for(tokenizer, sentence), tokenizer.encode(reply + tokenizer.eos_token)
        # Only the reply is learnt.
        tokens, labels = torch.tensor(
            [[prompt + wanted], [[-100] * len(prompt) + wanted]], device=model.device
        )
        loss = model(tokens, labels=labels).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 5 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    print(f"after: {answer()}")
    if options.save:
        model.save_pretrained(options.save)


if __name__ == "__main__":
    main()
