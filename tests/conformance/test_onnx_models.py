"""Whole ONNX models against the CPU provider. MiniLM is downloaded, which needs `huggingface_hub`."""

import numpy as np
import pytest
import torch
from torchvision import models

import pumice
import pumice.onnx
from onnx_models import cpu_session
from pumice.bench.checking import TOLERANCES, relative_error
from pumice.bench.jobs.vision import espcn, resnet50
from pumice.bench.runners.onnx import exported

pytestmark = pytest.mark.conformance

SINGLE, HALF = TOLERANCES["output"]


def check_run(session, expected, inputs, tolerance=SINGLE):
    assert pumice.onnx.cpu_nodes(session) == []
    pumice.reset_stats()
    (output,) = session.run(None, inputs)
    error = relative_error(output.astype(np.float32), expected.astype(np.float32))
    print(" error {:.1e}, {dispatches} dispatches, {compiles} compiles".format(error, **pumice.stats()))
    assert error < tolerance
    assert pumice.stats()["host_reads"] == 1


def calibrated(model):
    """With the default statistics, the untrained network's output hardly depends on its input."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    return model


def vision_transformer():
    model = models.vit_b_16()
    # It starts at zero.
    torch.nn.init.normal_(model.heads.head.weight)
    return model


MODELS = {
    "resnet50": lambda: resnet50(classes=1000),
    "mobilenet_v3": lambda: calibrated(models.mobilenet_v3_large()),
    "vit": vision_transformer,
    "espcn": lambda: espcn(224, 224).function,
}


@pytest.mark.parametrize(
    ("name", "dtype", "tolerance"),
    [*((name, torch.float32, SINGLE) for name in MODELS), ("resnet50", torch.float16, HALF)],
)
def test_an_exported_model_matches_the_cpu_provider(name, dtype, tolerance):
    images = torch.randn(2, 3, 224, 224).to(dtype)
    model = exported(MODELS[name]().eval().to(dtype), images)
    reference = cpu_session(model)
    inputs = {reference.get_inputs()[0].name: images.numpy()}
    check_run(pumice.onnx.session(model), reference.run(None, inputs)[0], inputs, tolerance)


def test_minilm_matches_the_cpu_provider_at_any_length():
    model = pytest.importorskip("huggingface_hub").hf_hub_download(
        "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
    )
    session, reference = pumice.onnx.session(model), cpu_session(model)
    for batch, length in (1, 1), (1, 7), (1, 100), (1, 101), (1, 100), (3, 40), (1, 512):
        tokens = np.random.default_rng(length).integers(1000, 30_000, (batch, length))
        # Each sentence is shorter than the one before.
        mask = np.arange(length) < length // np.arange(1, batch + 1)[:, None]
        inputs = {"input_ids": tokens, "attention_mask": mask.astype(np.int64), "token_type_ids": tokens * 0}
        check_run(session, reference.run(None, inputs)[0], inputs)
