"""Emitted code finds the boxes that dnn-decode does."""

import ctypes
import json
from pathlib import Path

import numpy as np
import pytest
from emitted import Library
from graphs import Graph
from onnx import TensorProto
from onnx_models import add_input
from support import json_of, npy_bytes, shell

IMAGE = np.zeros((1, 3, 64, 96), np.float32)
CELLS = 8 * 12 + 4 * 6 + 2 * 3
BOX = np.dtype(
    [("index", "i4"), ("score", "f4"), ("corners", "f4", 4), ("row", "i4")],
)
RANDOM = np.random.default_rng(0)


def uniform(low, high, *shape):
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def centres(rows):
    return np.concatenate([uniform(0, 1, 1, rows, 2), uniform(0.2, 0.6, 1, rows, 2)], 2)


def corners(rows):
    start = uniform(-0.1, 0.6, 1, rows, 2)
    return np.concatenate([start, start + uniform(0.2, 0.6, 1, rows, 2)], 2)


def table(*parts):
    return np.concatenate(parts, 2)


def classes(rows):
    return np.floor(uniform(0, 3, 1, rows, 1))


OUTPUTS = {
    "yolov8": [table(centres(CELLS), uniform(0, 1, 1, CELLS, 3)).transpose(0, 2, 1)],
    "yolov8 swapped": [table(64 * centres(CELLS), uniform(0, 1, 1, CELLS, 3))],
    "yolov5 per cent": [table(64 * centres(3 * CELLS), uniform(0, 100, 1, 3 * CELLS, 3))],
    "yolox": [table(uniform(0, 1.5, 1, CELLS, 4), uniform(0, 1, 1, CELLS, 3))],
    "end2end": [table(64 * corners(20), uniform(0, 1, 1, 20, 1), classes(20))],
    "ssd lists": [corners(20), uniform(0, 1, 1, 20), classes(20)[..., 0], np.float32([15])],
    "ssd anchors": [uniform(0, 1, 1, 40, 3), corners(40)],
    "ssd rows": [table(0 * classes(20), classes(20), uniform(0, 1, 1, 20, 1), corners(20))[None]],
    "fomo": [uniform(-2, 2, 1, 3, 8, 12)],
}


def find_boxes(library, capacity):
    boxes = np.zeros(capacity, BOX)
    limits = [ctypes.c_double(float(library.macros[name])) for name in ("THRESHOLD", "IOU")]
    return boxes[: library.call("net_find_boxes", *limits, boxes.ctypes, capacity)]


def check(library, model):
    expected = json_of(f"dnn-run {model} input.npy | dnn-decode {model} --json")["boxes"]
    assert len(expected) > 5
    library.call("net_run")
    for capacity in 1000, len(expected), 3:
        boxes, wanted = find_boxes(library, capacity), expected[:capacity]
        assert boxes["index"].tolist() == [box["index"] for box in wanted]
        np.testing.assert_allclose(boxes["score"], [box["score"] for box in wanted], atol=1e-4)
        places = [[b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]] for b in wanted]
        np.testing.assert_allclose(boxes["corners"], places, atol=0.02)


def save_passing_model(outputs, scale=None):
    """The outputs are given as inputs, after an image that only sets the size."""
    graph, names = Graph(IMAGE.shape), []
    for number, values in enumerate(outputs):
        name = add_input(graph, f"given{number}", values.shape)
        if scale:
            form = np.float32(scale), np.int8(-100)
            names.append(
                graph.add("DequantizeLinear", graph.add("QuantizeLinear", name, *form), *form)
            )
        elif values.size == 1:  # a count, as TFLite's post-processing gives it
            count = graph.add("Cast", name, to=TensorProto.UINT8)
            names.append(graph.add("Cast", count, to=TensorProto.FLOAT))
        else:
            names.append(graph.add("Neg", graph.add("Mul", name, np.float32(-1))))
    graph.save("model.onnx", *names)
    Path("input.npy").write_bytes(npy_bytes(IMAGE, *outputs))


@pytest.mark.parametrize("case", OUTPUTS)
def test_each_kind(case):
    save_passing_model(OUTPUTS[case], 1 / 200 if case == "yolov8" else None)
    shell(f"dnn-fold model.onnx --detector {case.split()[0]} -o detector.onnx")
    library = Library("detector.onnx")
    for number, values in enumerate(OUTPUTS[case], 1):
        library.put(f"INPUT{number}", values)
    check(library, "detector.onnx")


@pytest.mark.parametrize(
    "head",
    ["[yolo]\nmask=0,1\nanchors=20,30,40,25", "[region]\nanchors=1,2,3,1.5\nsoftmax=1\ncoords=4"],
)
def test_darknet(head):
    layer = "[convolutional]\nfilters=16\nsize=16\nstride=16\nactivation=linear"
    Path("net.cfg").write_text(
        f"[net]\nwidth=96\nheight=64\nchannels=3\n{layer}\n{head}\nclasses=3\nnum=2\n"
    )
    shell("dnn-fold net.cfg --random-weights -o detector.onnx")
    image = uniform(-1, 1, *IMAGE.shape)
    np.save("input.npy", image)
    library = Library("detector.onnx")
    library.put("INPUT0", image)
    check(library, "detector.onnx")
    shell("g++ -fsyntax-only -x c++ net/net_boxes.c")


def test_boxes_without_code_are_noted():
    save_passing_model(OUTPUTS["yolov8"], 1 / 200)
    emit = "dnn-emit model.onnx --json -o net --detector"
    for rest, cause in {
        "yolov8-obb": b"yolov8-obb",
        "fomo": b"needs one grid",
    }.items():
        shell(f"{emit} yolov8 && test -e net/net_boxes.c")
        result = shell(f"{emit} {rest}")
        assert json.loads(result.stdout)["ram_bytes"] > 0
        assert b"no C is written for the detector's boxes" in result.stderr
        assert cause in result.stderr
        assert not Path("net/net_boxes.c").exists()
