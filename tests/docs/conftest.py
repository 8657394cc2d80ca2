import pytest
import tokenizers
import transformers

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def beside_a_tiny_model(tmp_path, monkeypatch):
    """Works where a folder has the manual's chat model's name, so that no quick test downloads it."""
    monkeypatch.chdir(tmp_path)
    letters = tokenizers.Tokenizer(tokenizers.models.BPE({chr(code): code for code in range(128)}, merges=[]))
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=letters, eos_token="\0", chat_template=template
    ).save_pretrained(CHAT_MODEL)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=128, **sizes)).save_pretrained(
        CHAT_MODEL
    )
    return tmp_path
