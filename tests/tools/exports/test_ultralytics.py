"""Detectors as Ultralytics exports them, against the network that was exported."""

from pathlib import Path

import numpy as np
import pytest
import torch
from seeded import settle
from support import arrays_of, assert_close, shell

SIDE = 160


@pytest.fixture
def yolo_of(monkeypatch):
    """Ultralytics reads these variables when it is imported."""
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_AUTOINSTALL", "false")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(Path.cwd()))
    from ultralytics import YOLO

    return YOLO


@pytest.mark.parametrize(
    ("name", "options"), [("yolo11n", {}), ("yolov8n", {"dynamic": True})], ids=str
)
def test_an_export_gives_the_networks_boxes_and_scores(yolo_of, name, options):
    torch.manual_seed(1)
    yolo = yolo_of(f"{name}.yaml")
    sample = torch.rand(1, 3, SIDE, SIDE)
    table, _ = settle(yolo.model, sample.shape)(sample)
    expected = np.split(table.detach().numpy(), [4], axis=1)
    np.save("input.npy", sample.numpy())
    path = yolo.export(format="onnx", imgsz=SIDE, **options)
    shell(f"dnn-fold {path} --shape 1x3x{SIDE}x{SIDE} -o folded.onnx")
    for arguments in (f"{path} input.npy", "folded.onnx input.npy --smallest"):
        (ours,) = arrays_of(f"dnn-run {arguments}")
        assert_close(np.split(ours, [4], axis=1), expected, 1e-3)
