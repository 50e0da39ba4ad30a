#!/usr/bin/env python3
"""Train the README's detector on scenes made of Fashion-MNIST items, and write it to a folder.

Needs what train_demo.py does, and takes about three minutes on one core.
The model has one grid of 8-pixel cells, and its output has the layout of YOLOv8's.
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from train_demo import CLASSES, Bytes, as_input, conv_bn, read_split

NAMES = CLASSES.split()
WIDTH, HEIGHT, STRIDE = 192, 96, 8
TRAINING_WIDTH = 96  # the model is all convolutions, so it can learn from narrower scenes
SMALLEST_ITEM, LARGEST_ITEM = 28, 48
PHOTO_ZOOM = 3
SAMPLES = 10
BATCH = 32


@dataclass
class Item:
    label: int
    x: float  # of the centre
    y: float
    width: int
    height: int

    def touches(self, other: Item) -> bool:
        return (
            2 * abs(self.x - other.x) < self.width + other.width + 4
            and 2 * abs(self.y - other.y) < self.height + other.height + 4
        )


class Scenes:
    """Scatters the items of one split over a white ground."""

    def __init__(self, split: str) -> None:
        self.images, self.labels = read_split(split)
        self.random = np.random.default_rng(0)

    def make(self, width: int, zoom: int = 1) -> tuple[Bytes, list[Item]]:
        scene = Image.new("L", (width * zoom, HEIGHT * zoom))
        items: list[Item] = []
        for index in self.random.integers(len(self.images), size=width // 10):
            side = zoom * int(self.random.integers(SMALLEST_ITEM, LARGEST_ITEM + 1))
            picture = Image.fromarray(self.images[index]).resize((side, side))
            picture = picture.crop(picture.getbbox())
            left = int(self.random.integers(scene.width - picture.width))
            top = int(self.random.integers(scene.height - picture.height))
            centre = left + picture.width / 2, top + picture.height / 2
            item = Item(int(self.labels[index]), *centre, *picture.size)
            if not any(item.touches(other) for other in items):
                scene.paste(picture, (left, top))
                items.append(item)
        return 255 - np.array(scene), items


def conv_relu(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(conv_bn(inputs, outputs, 3, stride), nn.ReLU())


class Detector(nn.Module):
    """Each cell predicts a box, as an offset and a logarithmic size in cells, and class logits."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv_relu(1, 12, 2), conv_relu(12, 24, 2), conv_relu(24, 32, 2))
        self.blocks = nn.ModuleList(conv_relu(32, 32) for _ in range(3))
        self.boxes = nn.Conv2d(32, 4, 1)
        self.classes = nn.Conv2d(32, len(NAMES), 1)
        assert self.classes.bias is not None
        nn.init.constant_(self.classes.bias, -4)  # nearly all cells are empty
        rows, columns = np.mgrid[: HEIGHT // STRIDE, : WIDTH // STRIDE]
        self.centres = torch.tensor(np.stack([columns, rows]) + 0.5).float().reshape(1, 2, -1)

    def heads(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(x)
        for block in self.blocks:
            x = x + block(x)
        return self.boxes(x), self.classes(x)

    def forward(self, x: Tensor) -> Tensor:
        boxes, logits = (head.flatten(2) for head in self.heads(x))
        offsets, sizes = boxes.split(2, 1)
        return torch.cat(
            [(offsets + self.centres) * STRIDE, sizes.exp() * STRIDE, logits.sigmoid()], 1
        )


def make_batch(scenes: Scenes) -> tuple[Tensor, Tensor, Tensor]:
    """Inputs, and the wanted boxes and classes. The four cells around an item's centre find it."""
    images = np.zeros((BATCH, HEIGHT, TRAINING_WIDTH), np.uint8)
    grid = HEIGHT // STRIDE, TRAINING_WIDTH // STRIDE
    boxes = np.zeros((BATCH, 4, *grid), np.float32)
    classes = np.zeros((BATCH, len(NAMES), *grid), np.float32)
    for sample in range(BATCH):
        images[sample], items = scenes.make(TRAINING_WIDTH)
        for item in items:
            x, y = item.x / STRIDE - 0.5, item.y / STRIDE - 0.5
            size = np.log([item.width / STRIDE, item.height / STRIDE])
            for row in int(y), min(int(y) + 1, grid[0] - 1):
                for column in int(x), min(int(x) + 1, grid[1] - 1):
                    boxes[sample, :, row, column] = x - column, y - row, *size
                    classes[sample, item.label, row, column] = 1
    return as_input(images), torch.from_numpy(boxes), torch.from_numpy(classes)


def train(model: Detector, steps: int) -> None:
    scenes = Scenes("train")
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.015, total_steps=steps)
    for step in range(steps):
        inputs, wanted_boxes, wanted_classes = make_batch(scenes)
        boxes, logits = model.heads(inputs)
        has_item = wanted_classes.amax(1, keepdim=True)
        box_loss = ((boxes - wanted_boxes).abs() * has_item).sum()
        class_loss = nn.functional.binary_cross_entropy_with_logits(
            logits, wanted_classes, reduction="sum"
        )
        loss = (box_loss + class_loss) / has_item.sum()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


def export(model: Detector, folder: Path) -> None:
    """Write the model, its labels, scenes to calibrate on, and one more as a larger photo."""
    scenes = Scenes("t10k")
    photo, items = scenes.make(WIDTH, PHOTO_ZOOM)
    Image.fromarray(photo).save(folder / "photo.png", optimize=True)
    print("photo.png has", *(NAMES[item.label] for item in sorted(items, key=lambda it: it.x)))
    (folder / "samples").mkdir(exist_ok=True)
    for number in range(SAMPLES):
        sample = Image.fromarray(scenes.make(WIDTH)[0])
        sample.save(folder / "samples" / f"{number}.png", optimize=True)
    (folder / "labels.txt").write_text("\n".join(NAMES) + "\n")
    torch.onnx.export(
        model.eval(),
        (torch.zeros(1, 1, HEIGHT, WIDTH),),
        str(folder / "model.onnx"),
        input_names=["image"],
        output_names=["boxes"],
        opset_version=13,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the README's detector.")
    parser.add_argument("outdir", type=Path, metavar="OUTDIR")
    parser.add_argument("--steps", type=int, default=2500)
    args = parser.parse_args()
    args.outdir.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    model = Detector()
    train(model, args.steps)
    export(model, args.outdir)


if __name__ == "__main__":
    main()
