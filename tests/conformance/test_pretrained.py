"""Real models, which are downloaded from Hugging Face."""

import pytest
import torch
import transformers

import pumice
from harness import DEVICE, ROOT, run_process

pytestmark = pytest.mark.conformance


def test_distilgpt2_generates_the_cpus_greedy_tokens():
    name = "distilbert/distilgpt2"
    prompt = transformers.AutoTokenizer.from_pretrained(name)("A stone that floats is", return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    expected = model.generate(**prompt, max_new_tokens=20, do_sample=False)
    actual = model.to(DEVICE).generate(**prompt.to(DEVICE), max_new_tokens=20, do_sample=False)
    assert actual.tolist() == expected.tolist()
    assert pumice.stats()["fallbacks"] == 0


def test_whisper_decodes_the_cpus_tokens():
    name = "openai/whisper-tiny"
    time = torch.arange(32_000) / 16_000
    chirp = torch.sin(2 * torch.pi * (200 + 150 * time) * time).numpy()
    features = transformers.AutoFeatureExtractor.from_pretrained(name)(
        chirp, sampling_rate=16_000, return_tensors="pt"
    )
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    expected = model.generate(features.input_features, max_new_tokens=8)
    assert (
        model.to(DEVICE).generate(features.input_features.to(DEVICE), max_new_tokens=8).tolist()
        == expected.tolist()
    )
    assert pumice.stats()["fallbacks"] == 0


def test_distilbert_fine_tunes_under_the_trainer(tmp_path):
    script = ROOT / "tests" / "scripts" / "trainer_fine_tuning.py"
    on_cpu = run_process(script, tmp_path).stdout.splitlines()[-1].split()
    on_device = (
        run_process("-m", "pumice", "run", script, tmp_path, PUMICE_STRICT=1).stdout.splitlines()[-1].split()
    )
    assert (on_cpu[0], on_device[0]) == ("cpu", "pumice")
    assert list(map(float, on_device[1:])) == pytest.approx(list(map(float, on_cpu[1:])), abs=1e-3)
