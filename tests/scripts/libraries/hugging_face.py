"""Checks of safetensors, Accelerate, Transformers and PEFT, which `test_libraries.py` runs."""

import copy

import accelerate
import peft
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from safetensors import safe_open
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

# Last, so that the patches must also reach what is imported already.
import pumice.torch  # noqa: F401

DEVICE = torch.device("pumice:0")
NAMES = ["pumice", "pumice:0", 0, *(["cuda", "cuda:0"] if torch.cuda.is_available() else [])]
TOKENS = torch.randint(32, (8, 6), generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def _fresh_state():
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)


def llama(**options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(**sizes | heads | options, initializer_range=0.2, eos_token_id=None)
    return transformers.LlamaForCausalLM(config).eval()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    llama().save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(32)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="w0").save_pretrained(folder)
    return folder


@torch.no_grad()
def assert_same_logits(model, reference):
    logits = model(TOKENS.to(DEVICE)).logits
    assert logits.device == DEVICE
    torch.testing.assert_close(logits.cpu(), reference(TOKENS).logits)


@pytest.mark.parametrize("backend", ["mmap", "pread"])
@pytest.mark.parametrize("name", [*NAMES, DEVICE])
def test_safetensors_loads_what_it_saved(name, backend, tmp_path):
    table, path = torch.arange(12).view(3, 4), tmp_path / "tensors.safetensors"
    tensors = {str(dtype): table.to(dtype) for dtype in (torch.bfloat16, torch.int64, torch.bool)}
    safetensors.torch.save_file({key: tensor.to(DEVICE) for key, tensor in tensors.items()}, path)
    expected = {key: tensor.to(DEVICE) for key, tensor in tensors.items()}
    torch.testing.assert_close(safetensors.torch.load_file(path, name, backend=backend), expected)
    with safe_open(path, framework="pt", device=name, backend=backend) as file:
        assert isinstance(file, safe_open)
        torch.testing.assert_close(file.get_slice("torch.int64")[1:, :2], table[1:, :2].to(DEVICE))


def test_safetensors_names_a_missing_device(saved):
    with pytest.raises(Exception, match="pumice:7"):
        safetensors.torch.load_file(saved / "model.safetensors", "pumice:7")


@pytest.mark.parametrize("device_map", ["auto", *NAMES])
def test_a_device_map_places_the_model(saved, device_map):
    assert_same_logits(AutoModelForCausalLM.from_pretrained(saved, device_map=device_map), llama())


@pytest.mark.parametrize("elsewhere", ["cpu", "disk"])
def test_a_device_map_offloads(saved, elsewhere, tmp_path):
    device_map = dict.fromkeys(["model.embed_tokens", "model.layers.0", "model.norm", "model.rotary_emb"], 0)
    device_map |= {"model.layers.1": elsewhere, "lm_head": 0}
    model = AutoModelForCausalLM.from_pretrained(saved, device_map=device_map, offload_folder=tmp_path)
    assert_same_logits(model, llama())
    assert transformers.pipeline("text-generation", model, tokenizer=str(saved)).device == DEVICE


def test_loading_makes_no_tensor_of_the_models_size(saved):
    """That of a real model would be more than a driver allows."""
    sizes = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            if isinstance(result, torch.Tensor) and result.device == DEVICE:
                sizes.append(result.numel())
            return result

    with Watch():
        model = AutoModelForCausalLM.from_pretrained(saved, device_map="auto")
    assert max(sizes) <= max(weight.numel() for weight in model.parameters())


@pytest.mark.parametrize(
    "options", [{}, {"device_map": "auto"}, *({"device": name} for name in NAMES)], ids=str
)
def test_a_pipeline_writes_the_cpus_text(saved, options):
    on_cpu = transformers.pipeline("text-generation", str(saved), device=-1)
    on_device = transformers.pipeline("text-generation", str(saved), **options)
    assert (on_cpu.model.device.type, on_device.model.device) == ("cpu", DEVICE)
    greedy = {"do_sample": False, "max_new_tokens": 4}
    assert on_device("w3 w4 w5", **greedy) == on_cpu("w3 w4 w5", **greedy)


def train(model, folder, resume=None, **options):
    """Returns each step's loss, and then the evaluation's."""
    usual = {"max_steps": 4, "logging_steps": 1, "save_steps": 2, "per_device_train_batch_size": 2}
    arguments = TrainingArguments(folder, learning_rate=1e-2, disable_tqdm=True, **usual | options)
    data = [{"input_ids": row, "labels": row} for row in TOKENS]
    trainer = Trainer(model, arguments, train_dataset=data)
    if trainer.accelerator.scaler:
        # The usual scale overflows, and then a step is skipped.
        trainer.accelerator.scaler._init_scale = 256.0
    trainer.train(resume)
    assert model.device == (torch.device("cpu") if arguments.use_cpu else DEVICE)
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return [*losses, trainer.evaluate(data)["eval_loss"]]


@pytest.mark.parametrize(
    ("options", "dtype", "tolerance"),
    [
        ({"activation_checkpointing": True}, torch.float32, 1e-4),
        ({"bf16": True}, torch.bfloat16, 2**-6),
        ({"fp16": True}, torch.float16, 2**-9),
    ],
    ids=["float32", "bf16", "fp16"],
)
def test_the_trainer_follows_the_cpu(tmp_path, options, dtype, tolerance):
    model, dtypes = llama(), set()
    model.lm_head.register_forward_hook(lambda _, inputs, output: dtypes.add(output.dtype))
    expected = train(llama(), tmp_path, use_cpu=True)
    assert train(model, tmp_path, **options) == pytest.approx(expected, rel=tolerance)
    assert dtypes == {dtype}


def test_a_resumed_training_draws_the_same_dropout(tmp_path):
    whole = train(llama(attention_dropout=0.5), tmp_path)
    assert train(llama(attention_dropout=0.5), tmp_path, str(tmp_path / "checkpoint-2")) == whole


def test_an_adapter_trains_and_loads_again(tmp_path):
    model = peft.get_peft_model(llama(), peft.LoraConfig(r=2, task_type="CAUSAL_LM"))
    on_cpu = copy.deepcopy(model)
    assert train(model, tmp_path) == pytest.approx(train(on_cpu, tmp_path, use_cpu=True), rel=1e-4)
    model.save_pretrained(tmp_path)
    loaded = peft.PeftModel.from_pretrained(llama().to(DEVICE), tmp_path)
    assert_same_logits(loaded, model.cpu())
    assert_same_logits(loaded.merge_and_unload(), model.merge_and_unload())


def test_accelerate_shrinks_a_batch_that_does_not_fit():
    @accelerate.find_executable_batch_size(starting_batch_size=2**50, reduce_batch_size_fn=lambda: 4)
    def step(batch):
        return torch.ones(batch, device=accelerate.Accelerator().device).sum()

    torch.testing.assert_close(step(), torch.tensor(4.0, device=DEVICE))
