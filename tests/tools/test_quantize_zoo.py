"""Real models in fixed point. scripts/bench accuracy has the full comparison."""

import json

import numpy as np
import pytest
from support import PHOTOS, ZOO, arrays_of, json_of, needs_zoo, refusal, shell, sqnr

pytestmark = [needs_zoo, pytest.mark.release_only]


def overlap(first, second):
    """The intersection of two boxes over their union."""
    shared = 1
    for start, size in (("x", "width"), ("y", "height")):
        end = min(first[start] + first[size], second[start] + second[size])
        shared *= max(end - max(first[start], second[start]), 0)
    return shared / (sum(box["width"] * box["height"] for box in (first, second)) - shared)


def test_yolo_lite_in_qformat_finds_what_the_float_model_does():
    cfg = ZOO / "darknet/yolo-lite-voc/tiny-yolov2-trial3.cfg"
    np.save("photos.npy", np.load(ZOO / "data/imagenet224/inputs.npy")[::5])
    shell(f"dnn-fold {cfg} --labels {ZOO}/data/labels/voc.names -o float.onnx")
    shell("dnn-quantize float.onnx photos.npy --scheme qformat -o fixed.onnx")
    floats, fixed = (
        json_of(
            f"dnn-run {model} {PHOTOS}/dog.jpg | dnn-decode {model} --json --image {PHOTOS}/dog.jpg"
        )["boxes"]
        for model in ("float.onnx", "fixed.onnx")
    )
    for label in ("dog", "bicycle", "car"):
        wanted = max((box for box in floats if box["label"] == label), key=lambda box: box["score"])
        assert max(overlap(box, wanted) for box in fixed if box["label"] == label) > 0.5


def test_the_keyword_model_needs_only_its_input_widened():
    model = ZOO / "tflite/mlperf-kws-hybrid/kws_ref_model_float32.tflite"
    features = (np.load(ZOO / "data/kws01/inputs.npy").astype(np.float32) - 83) * 0.584702909
    np.save("calibration.npy", features[::5])
    np.save("others.npy", features[1::5])
    shell(f"dnn-fold {model} --to functional_1/dense/BiasAdd -o float.onnx")
    summary = shell("dnn-quantize float.onnx calibration.npy --min-sqnr 30 -o fixed.onnx").stderr
    assert b"; 1 widened" in summary
    logits = [arrays_of(f"dnn-run {name}.onnx others.npy")[0] for name in ("fixed", "float")]
    assert sqnr(*logits) >= 30


def test_mobilenet_keeps_its_top_class():
    folder = ZOO / "tensorflow/mobilenet-v1-0.25-128"
    photos = np.load(ZOO / "data/imagenet128/inputs.npy")
    np.save("calibration.npy", photos[::5])
    np.save("others.npy", photos[1::5])
    shell(
        f"dnn-quantize {folder}/frozen_graph.pb calibration.npy --mean 127.5 --std 127.5"
        " -o fixed.onnx"
    )
    classes = arrays_of("dnn-run fixed.onnx others.npy")[0].argmax(1) - 1
    assert np.mean(classes == np.load(folder / "top1_imagenet128.npy")[1::5]) >= 0.85


@pytest.mark.slow
def test_tiny_yolo_goes_through_the_whole_pipeline():
    photos = f"{PHOTOS}/dog.jpg {PHOTOS}/horses.jpg {PHOTOS}/eagle.jpg"
    shell(f"dnn-fold {ZOO}/topologies/tiny-yolo-voc.cfg --random-weights -o float.onnx")
    shell(
        f"dnn-quantize float.onnx {photos} --scheme pipecnn --write-formats table.txt"
        " | dnn-plan -o - > fixed.onnx"
    )
    heads = [
        arrays_of(f"dnn-run {name}.onnx {PHOTOS}/person.jpg")[0] for name in ("fixed", "float")
    ]
    assert sqnr(*heads) > 15
    found = shell(f"dnn-run fixed.onnx {PHOTOS}/dog.jpg | dnn-decode fixed.onnx --json").stdout
    assert "boxes" in json.loads(found)
    line = refusal("dnn-emit fixed.onnx --format pipecnn -o out")
    assert "leaky ReLU in 'convolutional0" in line
    assert "stride-1 pooling in 'maxpool11'" in line
