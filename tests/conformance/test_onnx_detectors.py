"""Detectors with their post-processing, exported with random weights, against the CPU provider."""

import io

import numpy as np
import pytest
import torch
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

import pumice.onnx
from onnx_models import assert_same, cpu_session

pytestmark = [pytest.mark.conformance, pytest.mark.filterwarnings("ignore")]


def picture(seed, *shape):
    return np.random.default_rng(seed).random(shape, np.float32)


def assert_detects_as_the_cpu_provider(model, pictures):
    assert b"NonMaxSuppression" in model
    session, reference = pumice.onnx.session(model), cpu_session(model)
    assert pumice.onnx.cpu_nodes(session) == []
    for each in pictures:
        inputs = {reference.get_inputs()[0].name: each}
        expected = reference.run(None, inputs)
        assert np.count_nonzero(expected[0]) > 20
        assert_same(session.run(None, inputs), expected, tolerance=1e-4)


def test_faster_rcnn():
    backbone = resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    detector = FasterRCNN(
        backbone, 4, min_size=128, max_size=192, rpn_post_nms_top_n_test=50, box_detections_per_img=20
    )
    file = io.BytesIO()
    torch.onnx.export(
        detector.eval(),
        ([torch.from_numpy(picture(0, 3, 100, 120))],),
        file,
        dynamo=False,
        input_names=["picture"],
        dynamic_axes={"picture": [1, 2]},
    )
    assert_detects_as_the_cpu_provider(file.getvalue(), [picture(1, 3, 100, 120), picture(2, 3, 150, 90)])


def test_yolo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "YOLO_OFFLINE": "1",
        "YOLO_AUTOINSTALL": "0",
        "YOLO_CONFIG_DIR": str(tmp_path),
    }.items():
        monkeypatch.setenv(name, value)
    detector = pytest.importorskip("ultralytics").YOLO("yolo11n.yaml")
    pictures = picture(1, 4, 3, 128, 128)
    # With the default statistics, the untrained network gives every place the same score.
    for module in detector.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
    with torch.no_grad():
        detector.model.train()(torch.from_numpy(pictures))
    path = detector.export(
        format="onnx", imgsz=128, nms=True, conf=1e-5, max_det=20, simplify=False, device="cpu"
    )
    assert_detects_as_the_cpu_provider((tmp_path / path).read_bytes(), pictures[:2, None])
