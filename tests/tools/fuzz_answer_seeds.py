"""The base files and the seeds of the targets in tests/fuzz/answers.c."""

import io
import json
from pathlib import Path

import numpy as np
from answers import LABELS, settings, write_model
from PIL import Image
from support import npy_bytes


def fractions(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def write_base():
    Image.new("RGB", (8, 6)).save("photo.png")
    Path("names.txt").write_text("photo.png\n")
    Path("truth").mkdir(exist_ok=True)
    names = {"names": dict(enumerate(LABELS))}
    for folder, shape, properties in (
        ("classifier", (1, 3), names),
        ("segmenter", (1, 3, 6, 8), names),
        ("detector", (1, 7, 9), settings("detect")),
        ("oriented", (1, 8, 9), settings("obb")),
    ):
        write_model(fractions(*shape), **properties)
        Path(folder).mkdir(exist_ok=True)
        for name in "net.onnx", "out.npy":
            Path(name).rename(Path(folder, name))


def results():
    chosen = np.float32([[[1, 2, 9, 8, 0.9, 1, 0.5, 3, 4], [2, 2, 9, 9, 0.5, 0, 1, 1, 1]]])
    for kind, *arrays in (
        ("yolov5", fractions(1, 3, 7)),
        ("yolov8", fractions(1, 8, 3), fractions(1, 2, 4, 4)),
        ("yolov8-pose", fractions(1, 56, 2)),
        ("yolov8-obb", fractions(1, 7, 4)),
        ("yolox", fractions(1, 6, 7)),
        ("end2end", chosen, fractions(1, 3, 2, 2)),
        ("end2end-pose", chosen),
        ("end2end-obb", chosen[..., :7]),
        ("rtdetr", chosen[..., :6]),
        ("ssd", fractions(1, 2, 4), np.ones((1, 2), "f"), fractions(1, 2), np.float32([2])),
        ("ssd", chosen[0, :, :4], fractions(2), np.int64([1, 2])),
        ("ssd", np.sort(fractions(1, 3, 4)), fractions(1, 3, 2)),
        ("ssd", np.float32([[[[0, 1, 0.9, 0, 0, 1, 1]]]])),
        ("fomo", fractions(1, 3, 4, 4)),
        ("ctc", fractions(1, 5, 4) * 3),
        ("image", fractions(1, 3, 2, 2)),
    ):
        yield f"{kind}\n".encode() + npy_bytes(*arrays)


def exporter_settings():
    pose = settings("pose", kpt_shape=[17, 3], args={"nms": True}, head="Pose", description="a")
    return [str(pose).encode(), json.dumps(pose, indent=2).encode()]


def classes():
    yield from (b"1\n", b"# a\nhex bolt\r\n", b"photo.png 2\nb\\c.png,nut\n", npy_bytes([1]))
    yield 'Title\nlabel;file\n"nut";./photo\n;\n'.encode("utf-16")


def coco():
    box = {"image_id": 1, "category_id": 5, "bbox": [1, 1, 4.5, 3]}
    yield json.dumps(
        {
            "images": [{"id": 1, "file_name": "a/photo.png", "width": 16, "height": 12}],
            "categories": [{"id": 5, "name": "nut"}, {"id": 2, "name": "washer"}],
            "annotations": [box, box | {"iscrowd": 1}],
        }
    ).encode()


def yolo_labels():
    """Those of an even length are read as oriented boxes."""
    yield b"0 .5 .5 .2 .4\n2 0,5 0,5 1 1 # a\n1 0 0 1 0 1 1\n\n"
    yield b"1 0 0 .5 0 .5 .5 0 .5\n"


def masks():
    image = Image.fromarray(np.uint8(fractions(6, 8) * 3))
    for mode in "L", "P", "RGBA", "I;16":
        file = io.BytesIO()
        image.convert(mode).save(file, "PNG")
        yield file.getvalue()


SEEDS = {
    "results": results,
    "settings": exporter_settings,
    "truth-classes": classes,
    "truth-coco": coco,
    "truth-masks": masks,
    "truth-yolo": yolo_labels,
}
