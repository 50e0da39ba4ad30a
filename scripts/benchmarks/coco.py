"""YOLOX's samples and boxes, and their mAP as pycocotools judges it, without dnn-decode."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.common import Array

SIZE = 416
STRIDES = (8, 16, 32)
GREY = 114
CLASSES = 80
LEAST_SCORE, MOST_OVERLAP = 0.001, 0.65
MOST_CANDIDATES, MOST_BOXES = 3000, 100

Record = dict[str, Any]


def yolox_samples(photos: Sequence[Path]) -> Array:
    """Each photo in the top left corner of a grey square, as BGR from 0 to 255."""
    samples = []
    for path in photos:
        image = Image.open(path).convert("RGB")
        width, height = (round(side * SIZE / max(image.size)) for side in image.size)
        canvas = Image.new("RGB", (SIZE, SIZE), (GREY,) * 3)
        canvas.paste(image.resize((width, height), Image.Resampling.BILINEAR))
        samples.append(np.asarray(canvas)[..., ::-1].transpose(2, 0, 1))
    return np.ascontiguousarray(samples, np.float32)


def decode(head: Array) -> tuple[Array, Array]:
    """Boxes by centre and size in the model's pixels, and their class scores."""
    cells = np.array(
        [(x, y, step) for step in STRIDES for y in range(SIZE // step) for x in range(SIZE // step)]
    )
    boxes = np.hstack([head[:, :2] + cells[:, :2], np.exp(head[:, 2:4])]) * cells[:, 2:]
    return boxes, head[:, 4:5] * head[:, 5:]


def suppress(boxes: Array, scores: Array) -> Iterator[tuple[int, Array, float]]:
    """The class, the box by corner and size, and the score of those that are kept."""
    rows, classes = np.nonzero(scores > LEAST_SCORE)
    order = np.argsort(-scores[rows, classes], kind="stable")[:MOST_CANDIDATES]
    rows, classes = rows[order], classes[order]
    sizes = boxes[rows, 2:]
    corners = boxes[rows, :2] - sizes / 2
    is_alive = np.ones(len(rows), bool)
    for _ in range(MOST_BOXES):
        if not is_alive.any():
            return
        best = is_alive.argmax()
        box = np.concatenate([corners[best], sizes[best]])
        yield int(classes[best]), box, float(scores[rows[best], classes[best]])
        ends = np.minimum(corners + sizes, corners[best] + sizes[best])
        common = (ends - np.maximum(corners, corners[best])).clip(0).prod(1)
        union = sizes.prod(1) + sizes[best].prod() - common
        is_alive &= (classes != classes[best]) | (common <= MOST_OVERLAP * union)
        is_alive[best] = False


def read_truth(path: Path, width: int, height: int) -> Iterator[Record]:
    for line in path.read_text().splitlines():
        label, x, y, w, h = map(float, line.split())
        box = [(x - w / 2) * width, (y - h / 2) * height, w * width, h * height]
        yield {"category_id": int(label), "bbox": box, "area": box[2] * box[3], "iscrowd": 0}


def mean_average_precision(truth: list[Record], found: list[Record], images: int) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    if not found:
        return 0
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = COCO()
        dataset.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(images)],
            "annotations": [{"id": number, **box} for number, box in enumerate(truth, 1)],
            "categories": [{"id": label} for label in range(CLASSES)],
        }
        dataset.createIndex()
        judge = COCOeval(dataset, dataset.loadRes(found), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return float(judge.stats[0])


def yolox_map(heads: Array, photos: Sequence[Path], labels: Path) -> float:
    truth, found = [], []
    for image, (head, path) in enumerate(zip(heads, photos, strict=True)):
        size = Image.open(path).size
        for record in read_truth(labels / f"{path.stem}.txt", *size):
            truth.append({"image_id": image, **record})
        for label, box, score in suppress(*decode(head)):
            pixels = (box * max(size) / SIZE).tolist()
            found.append({"image_id": image, "category_id": label, "score": score, "bbox": pixels})
    return mean_average_precision(truth, found, len(photos))
