"""Whole models as PyTorch exports them, against PyTorch. Two slow ones come from Hugging Face."""

import numpy as np
import pytest
import timm
import torch
import torchvision
from seeded import settle
from support import arrays_of, assert_close, run_onnxruntime, shell

SAMPLE = ["mobilenet_v3_small", "shufflenet_v2_x0_5", "timm/test_vit"]
OTHERS = [
    "convnext_tiny",
    "densenet121",
    "efficientnet_b0",
    "mobilenet_v3_large",
    "hf_hub:timm/resnet18.a1_in1k",
    "hf_hub:timm/resnet50.a1_in1k",
]
SHAPE = (1, 3, 160, 160)

# The tracing exporter gets symbolic sizes, and an opset in which GELU and layer norm are spelled
# out. The default one writes external data.
EXPORTERS = {
    "traced": {
        "dynamo": False,
        "opset_version": 14,
        "dynamic_axes": {"input": {0: "batch", 2: "height", 3: "width"}},
    },
    "default": {},
}


def build(name):
    torch.manual_seed(1)
    if name.startswith("hf_hub:"):
        return timm.create_model(name, pretrained=True).eval()
    if name.startswith("timm/"):
        return settle(timm.create_model(name.removeprefix("timm/")), SHAPE)
    return settle(torchvision.models.get_model(name), SHAPE)


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize(
    "name", [*SAMPLE, *(pytest.param(name, marks=pytest.mark.slow) for name in OTHERS)]
)
def test_an_export_gives_pytorchs_results(name, exporter):
    model = build(name)
    sample = torch.rand(SHAPE)
    expected = [model(sample).detach().numpy()]
    torch.onnx.export(model, (sample,), "model.onnx", input_names=["input"], **EXPORTERS[exporter])
    np.save("input.npy", sample.numpy())
    assert_close(arrays_of("dnn-run model.onnx input.npy"), expected)
    shell(f"dnn-fold model.onnx --shape {'x'.join(map(str, SHAPE))} -o folded.onnx")
    assert_close(arrays_of("dnn-run folded.onnx input.npy --smallest"), expected)
    assert_close(run_onnxruntime("folded.onnx", sample.numpy()), expected)
