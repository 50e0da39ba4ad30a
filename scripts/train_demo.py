#!/usr/bin/env python3
"""Train the demo classifier on Fashion-MNIST and write it, with sample PNGs, to a folder.

Needs Debian's dataset-fashion-mnist, and torch, onnx, numpy and pillow from PyPI.
Batch norm is exported unfolded, so that dnn-fold has work to show.
"""

from __future__ import annotations

import argparse
import gzip
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch
from PIL import Image
from torch import Tensor, nn

DATASET = Path("/usr/share/datasets/fashion-mnist")
CLASSES = "t-shirt trouser pullover dress coat sandal shirt sneaker bag ankle-boot"
SAMPLE_CLASSES = ("trouser", "pullover", "sneaker", "bag", "ankle-boot")
BATCH = 128

Bytes = npt.NDArray[np.uint8]


def read_split(split: str) -> tuple[Bytes, Bytes]:
    """Images (N, 28, 28) and labels of the "train" or "t10k" split."""
    images = gzip.decompress((DATASET / f"{split}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((DATASET / f"{split}-labels-idx1-ubyte.gz").read_bytes())
    return (
        np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28),
        np.frombuffer(labels, np.uint8, offset=8),
    )


def as_input(images: Bytes) -> Tensor:
    return torch.from_numpy(images.astype(np.float32) / 255).unsqueeze(1)


def conv_bn(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def separable(inputs: int, outputs: int, stride: int) -> nn.Module:
    depthwise = conv_bn(inputs, inputs, 3, stride, groups=inputs)
    return nn.Sequential(depthwise, nn.ReLU(), conv_bn(inputs, outputs, 1))


class Classifier(nn.Module):
    """A stem, two depthwise-separable stages with a residual each, and a dense head."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_bn(1, 16, 3)
        self.down1 = conv_bn(16, 32, 3, stride=2)
        self.block1 = separable(32, 32, 1)
        self.down2 = separable(32, 64, 2)
        self.block2 = separable(64, 64, 1)
        self.head = nn.Linear(64 * 3 * 3, 10)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.relu(self.down1(torch.relu(self.stem(x))))
        x = torch.relu(x + self.block1(x))
        x = torch.relu(self.down2(x))
        x = torch.relu(x + self.block2(x))
        logits: Tensor = self.head(torch.flatten(torch.max_pool2d(x, 3, 2), 1))
        return logits


def train(model: nn.Module, epochs: int) -> None:
    images, labels = read_split("train")
    inputs, targets = as_input(images), torch.from_numpy(labels.astype(np.int64))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    steps = epochs * (len(inputs) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=steps)
    for epoch in range(epochs):
        for batch in torch.randperm(len(inputs)).split(BATCH)[: len(inputs) // BATCH]:
            loss = nn.functional.cross_entropy(model(inputs[batch]), targets[batch])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1}: last loss {loss.item():.3f}", flush=True)


def export(model: nn.Module, folder: Path) -> None:
    """Write the model, its labels, some test images and PyTorch's scores for them."""
    names = CLASSES.split()
    images, labels = read_split("t10k")
    model.add_module("softmax", nn.Softmax(dim=1))
    model.eval()
    with torch.no_grad():
        correct = model(as_input(images)).argmax(1).numpy() == labels
        print(f"test accuracy {correct.mean():.4f}")
        chosen = [int(np.argmax(labels == names.index(name))) for name in sorted(SAMPLE_CLASSES)]
        np.save(folder / "sample-scores.npy", model(as_input(images[chosen])).numpy())
    (folder / "samples").mkdir(exist_ok=True)
    for index in chosen:
        Image.fromarray(images[index]).save(folder / "samples" / f"{names[labels[index]]}.png")
    (folder / "labels.txt").write_text("\n".join(names) + "\n")
    torch.onnx.export(
        model,
        (as_input(images[:1]),),
        str(folder / "model.onnx"),
        input_names=["image"],
        output_names=["scores"],
        opset_version=13,
        do_constant_folding=False,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the demo classifier.")
    parser.add_argument("outdir", type=Path, metavar="OUTDIR")
    parser.add_argument("--epochs", type=int, default=8)
    args = parser.parse_args()
    args.outdir.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    model = nn.Sequential()
    model.add_module("net", Classifier())
    train(model, args.epochs)
    export(model, args.outdir)


if __name__ == "__main__":
    main()
