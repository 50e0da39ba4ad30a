"""Whole models as PyTorch exports them, against ONNX Runtime. Downloads two from Hugging Face."""

import numpy as np
import pytest
from support import arrays_of, assert_close, run_onnxruntime, shell

pytestmark = pytest.mark.slow

PRETRAINED = ["resnet18.a1_in1k", "resnet50.a1_in1k"]
TOPOLOGIES = [
    "convnext_tiny",
    "densenet121",
    "efficientnet_b0",
    "mobilenet_v3_large",
    "mobilenet_v3_small",
    "shufflenet_v2_x1_0",
]


def needed(package):
    return pytest.importorskip(package, reason="pip install -r tests/requirements-exports.txt")


def build(name):
    torch = needed("torch")
    torch.manual_seed(1)
    if name in PRETRAINED:
        return needed("timm").create_model(f"hf_hub:timm/{name}", pretrained=True).eval()
    model = needed("torchvision").models.get_model(name)
    # As they start out, these models hide most layers behind tiny scales or a fading signal.
    with torch.no_grad():
        for key, parameter in model.named_parameters():
            if key.endswith("layer_scale"):
                parameter.uniform_(0.2, 0.6)
            elif parameter.ndim == 1:
                parameter += 0.1 * torch.randn_like(parameter)
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        model(torch.randn(2, 3, 224, 224))
    return model.eval()


# The tracing exporter gets symbolic sizes, and an opset in which GELU, hard-swish and layer norm
# are spelled out. The default one writes external data.
EXPORTERS = {
    "traced": {
        "dynamo": False,
        "opset_version": 13,
        "dynamic_axes": {"input": {0: "batch", 2: "height", 3: "width"}},
    },
    "default": {},
}


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", PRETRAINED + TOPOLOGIES)
def test_export_matches_onnxruntime(name, exporter):
    torch = needed("torch")
    model = build(name)
    sample = torch.randn(1, 3, 224, 224)
    torch.onnx.export(model, (sample,), "model.onnx", input_names=["input"], **EXPORTERS[exporter])
    np.save("input.npy", sample.numpy())
    expected = run_onnxruntime("model.onnx", sample.numpy())
    assert_close(arrays_of("dnn-run model.onnx input.npy"), expected)
    shell("dnn-fold model.onnx -o folded.onnx")
    assert_close(arrays_of("dnn-run folded.onnx input.npy"), expected)
    assert_close(run_onnxruntime("folded.onnx", sample.numpy()), expected)
