"""Today's networks as ONNX files: any timm model, any Ultralytics configuration, and three more.

A timm name with a tag is downloaded with its trained weights. All others get seeded ones.
"""

import os
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxslim
import timm
import torch
import torchvision
from torch import nn

from benchmarks.common import ZOO


def double_conv(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for channels in inputs, outputs:
        layers += [nn.Conv2d(channels, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [16, 32, 64, 128, 256]
        rising = widths[-2::-1]
        self.down = nn.ModuleList(map(double_conv, [3, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in rising)
        self.merge = nn.ModuleList(double_conv(2 * width, width) for width in rising)
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips: list[torch.Tensor] = []
        for down in self.down:
            x = down(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([skip, up(x)], 1))
        return self.head(x)


def espcn() -> nn.Module:
    layers = []
    for inputs, outputs, size in (1, 64, 5), (64, 64, 3), (64, 32, 3):
        layers += [nn.Conv2d(inputs, outputs, size, padding=size // 2), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(32, 9, 3, padding=1), nn.PixelShuffle(3))


def build(name: str) -> tuple[nn.Module, int, int]:
    """The network, in training mode unless it is trained, and its input's channels and side."""
    if name == "unet":
        return UNet(), 3, 256
    if name == "espcn":
        return espcn(), 1, 128
    if name == "shufflenet_v2":
        return torchvision.models.shufflenet_v2_x1_0(), 3, 224
    if name.startswith("yolo"):
        os.environ.update(
            YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=tempfile.mkdtemp()
        )
        from ultralytics.nn.tasks import DetectionModel

        return DetectionModel(f"{name}.yaml", verbose=False), 3, 320
    is_trained = "." in name
    options = {"ls_init_value": 0.3} if name.startswith("convnext") else {}
    network = timm.create_model(name, pretrained=is_trained, exportable=True, **options)
    return network.train(not is_trained), 3, 224


def settle_norms(network: nn.Module, samples: torch.Tensor) -> None:
    """Gives the batch norms of a seeded network real statistics."""
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0
            norm.weight.uniform_(0.5, 0.9)
            norm.bias.uniform_(0.3, 0.9)
    network(samples)


def prepare_as_ultralytics(network: nn.Module, sample: torch.Tensor) -> None:
    network.fuse(verbose=False)
    network.model[-1].export, network.model[-1].format = True, "onnx"
    for block in network.modules():
        if hasattr(block, "forward_split"):
            block.forward = block.forward_split
    network(sample)


def export(name: str, path: Path) -> None:
    """Writes the model, and four samples beside it as .npy."""
    torch.manual_seed(0)
    network, channels, side = build(name)
    photos = torch.from_numpy(np.load(ZOO / "data" / "imagenet224" / "inputs.npy")[:4])
    resized = nn.functional.interpolate(photos.permute(0, 3, 1, 2) / 255, side)
    samples = (resized[:, :channels].contiguous() - 0.45) / 0.225
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path.with_suffix(".npy"), samples.numpy())
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        if network.training:
            settle_norms(network, samples)
        network.eval()
        if name.startswith("yolo"):
            prepare_as_ultralytics(network, samples[:1])
        torch.onnx.export(
            network, (samples[:1],), path, input_names=["input"], opset_version=17, dynamo=False
        )
    onnx.save(onnxslim.slim(onnx.load(path)), path)
