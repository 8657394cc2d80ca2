"""Checks of Diffusers, Sentence Transformers and timm, which `test_libraries.py` runs."""

import copy

import diffusers
import pytest
import timm.optim
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

import pumice.torch  # noqa: F401

DEVICE = torch.device("pumice:0")
NAMES = ["pumice", *(["cuda"] if torch.cuda.is_available() else [])]
SENTENCES = ["A stone that floats.", "Pumice is a volcanic rock that is full of air."]


@pytest.fixture(scope="module")
def stable_diffusion(tmp_path_factory):
    """The folder of a small untrained pipeline."""
    torch.manual_seed(0)
    blocks = {"block_out_channels": (8, 16), "norm_num_groups": 4}
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=16,
        attention_head_dim=2,
        **blocks,
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 2, up_block_types=["UpDecoderBlock2D"] * 2, **blocks
    )
    scheduler = diffusers.DDIMScheduler(clip_sample=False, steps_offset=1)
    folder = tmp_path_factory.mktemp("pipeline")
    diffusers.StableDiffusionPipeline(
        vae, None, None, unet, scheduler, None, None, None, False
    ).save_pretrained(folder)
    return folder


def load(folder, **options):
    absent = dict.fromkeys(["text_encoder", "tokenizer"])
    return diffusers.StableDiffusionPipeline.from_pretrained(folder, **absent, **options)


def draw(pipeline):
    generator = torch.Generator().manual_seed(0)
    wanted, unwanted = torch.randn(2, 1, 5, 16, generator=generator)
    options = {"generator": generator, "num_inference_steps": 3, "output_type": "pt"}
    return pipeline(prompt_embeds=wanted, negative_prompt_embeds=unwanted, **options).images


def assert_draws_the_cpus_picture(pipeline, folder):
    torch.testing.assert_close(draw(pipeline), draw(load(folder)).to(DEVICE), rtol=0, atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_diffusers_draws(stable_diffusion, name):
    assert_draws_the_cpus_picture(load(stable_diffusion).to(name), stable_diffusion)


@pytest.mark.parametrize("device_map", ["balanced", *NAMES])
def test_diffusers_takes_a_device_map(stable_diffusion, device_map):
    assert_draws_the_cpus_picture(load(stable_diffusion, device_map=device_map), stable_diffusion)


@pytest.mark.parametrize("method", ["enable_model_cpu_offload", "enable_sequential_cpu_offload"])
def test_diffusers_offloads(stable_diffusion, method):
    pipeline = load(stable_diffusion)
    getattr(pipeline, method)()
    assert_draws_the_cpus_picture(pipeline, stable_diffusion)


@torch.no_grad()
def test_flux_embeds_its_positions_on_the_device():
    torch.manual_seed(0)
    widths = {
        "in_channels": 4,
        "joint_attention_dim": 8,
        "pooled_projection_dim": 8,
        "attention_head_dim": 16,
    }
    model = diffusers.FluxTransformer2DModel(
        num_layers=1, num_single_layers=1, num_attention_heads=2, axes_dims_rope=(4, 4, 8), **widths
    )
    inputs = [torch.rand(shape) for shape in [(1, 6, 4), (1, 5, 8), (1, 8), (1,)]]
    inputs += [torch.randint(64, (length, 3)) for length in (6, 5)]
    expected = model(*inputs).sample.to(DEVICE)
    torch.testing.assert_close(model.to(DEVICE)(*(x.to(DEVICE) for x in inputs)).sample, expected)


@pytest.mark.parametrize("name", [None, *NAMES])
def test_sentences_get_the_cpus_embeddings(name):
    model = "sentence-transformers/all-MiniLM-L6-v2"
    expected = SentenceTransformer(model, device="cpu").encode(SENTENCES, convert_to_tensor=True)
    embeddings = SentenceTransformer(model, device=name).encode(SENTENCES, convert_to_tensor=True)
    torch.testing.assert_close(embeddings, expected.to(DEVICE))


def test_a_pair_gets_the_cpus_score():
    model = "cross-encoder/ms-marco-MiniLM-L6-v2"
    expected = CrossEncoder(model, device="cpu").predict([SENTENCES], convert_to_tensor=True)
    score = CrossEncoder(model).predict([SENTENCES], convert_to_tensor=True)
    torch.testing.assert_close(score, expected.to(DEVICE), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_timm_loads_trained_weights_onto_the_device(name):
    picture = torch.randn(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    expected = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()(picture)
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, device=name).eval()
    torch.testing.assert_close(model(picture.to(name)), expected.to(DEVICE), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("architecture", ["test_vit", "test_convnext", "test_efficientnet"])
def test_timm_trains_as_the_cpu_does(architecture):
    def losses(model, device):
        optimizer = timm.optim.create_optimizer_v2(model.to(device), "sgd", lr=1e-3)
        for _ in range(3):
            loss = torch.nn.functional.cross_entropy(
                model(pictures.to(device)), torch.arange(2, device=device)
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield loss.item()

    torch.manual_seed(0)
    model, pictures = timm.create_model(architecture, num_classes=2), torch.randn(2, 3, 160, 160)
    assert list(losses(copy.deepcopy(model), DEVICE)) == pytest.approx(list(losses(model, "cpu")), rel=1e-3)
