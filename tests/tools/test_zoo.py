"""Real models against the frameworks that they come from."""

import numpy as np
import pytest
from PIL import Image
from support import (
    PHOTOS,
    ZOO,
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    needs_zoo,
    run_onnxruntime,
    shell,
)
from zoo import case_names, load_case

pytestmark = needs_zoo

FLOAT_CASES = [
    name for name in case_names("caffe", "darknet", "onnx", "torch") if "qdq" not in name
]


@pytest.mark.parametrize("name", FLOAT_CASES)
def test_float_case(name):
    case = load_case(name)
    sample = np.load(case.input)
    assert_close(arrays_of(f"dnn-run {case.model} {case.input}"), case.expected)
    assert_close(arrays_of(f"dnn-fold {case.model} | dnn-run - {case.input}"), case.expected)
    shell(f"dnn-fold {case.model} --shape {'x'.join(map(str, sample.shape))} -o folded.onnx")
    assert_close(run_onnxruntime("folded.onnx", sample), case.expected)


@pytest.mark.parametrize("scheme", ["shift", "qformat"])
@pytest.mark.parametrize(
    "name",
    ["darknet/yolo-fastest-1.1", "darknet/yolo-lite-voc", "caffe/yoloface-50k", "onnx/mnist-8"],
)
def test_int8_is_bit_for_bit_with_onnxruntime(name, scheme):
    case = load_case(name)
    shell(f"dnn-quantize {case.model} {case.input} --scheme {scheme} -o model8.onnx")
    expected = run_onnxruntime("model8.onnx", np.load(case.input))
    assert_same(arrays_of(f"dnn-run model8.onnx {case.input}"), expected)


def test_int8_yolo_finds_the_dog_and_the_car():
    shell(f"mkdir photos && cp {PHOTOS}/*.jpg photos")
    cfg = ZOO / "darknet/yolo-fastest-1.1/yolo-fastest-1.1.cfg"
    shell(f"dnn-fold {cfg} | dnn-quantize - photos/ | dnn-plan -o - > yolo8.onnx")
    found = json_of(
        "dnn-run yolo8.onnx photos/dog.jpg | dnn-decode yolo8.onnx --json"
        f" --labels {PHOTOS}/coco.names --image photos/dog.jpg --draw boxes.png"
    )

    def covers(label, x, y):
        return any(
            box["label"] == label
            and box["x"] < x < box["x"] + box["width"]
            and box["y"] < y < box["y"] + box["height"]
            for box in found["boxes"]
        )

    assert covers("dog", 220, 380)
    assert covers("car", 580, 125)
    assert not covers("dog", 580, 125)
    assert Image.open("boxes.png").size == Image.open("photos/dog.jpg").size
