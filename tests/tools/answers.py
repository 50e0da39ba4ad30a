"""Models whose outputs a test chooses, for dnn-decode."""

import json
from pathlib import Path

import numpy as np
import onnx
from graphs import Graph
from support import npy_bytes, shell

WIDTH, HEIGHT = 96, 64
CELLS = sum(WIDTH * HEIGHT // stride**2 for stride in (8, 16, 32))
LABELS = ["nut", "hex bolt", "washer"]


def write_model(*arrays, shape=(1, 3, HEIGHT, WIDTH), **properties):
    """net.onnx gives these arrays for any image, and out.npy holds them."""
    graph = Graph(shape)
    mean = graph.add("ReduceMean", "input", keepdims=0)
    zero = graph.add("Sub", mean, mean)
    outputs = [graph.add("Add", zero, np.float32(array)) for array in arrays]
    for i, array in enumerate(arrays):
        if array.dtype == np.int64:
            outputs[i] = graph.add("Cast", outputs[i], to=onnx.TensorProto.INT64)
    graph.save("net.onnx", *outputs)
    model = onnx.load("net.onnx")
    onnx.helper.set_model_props(model, {key: str(value) for key, value in properties.items()})
    onnx.save(model, "net.onnx")
    Path("out.npy").write_bytes(
        npy_bytes(*(array if array.dtype == np.int64 else np.float32(array) for array in arrays))
    )


def settings(task, **more):
    """What Ultralytics' exporter stores."""
    return {"task": task, "imgsz": [HEIGHT, WIDTH], "names": dict(enumerate(LABELS))} | more


def candidates(count=CELLS, seed=0):
    """Centres and sizes in pixels, and class scores, of which few are high."""
    random = np.random.default_rng(seed)
    boxes = np.hstack(
        [random.random((count, 2)) * [WIDTH, HEIGHT], random.uniform(12, 50, (count, 2))]
    )
    return np.float32(boxes), np.float32(random.random((count, len(LABELS))) ** 4)


def corners_of(boxes):
    return np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])


def lines_of(command):
    return [json.loads(line) for line in shell(f"{command} --json").stdout.splitlines()]


def boxes_in(options="", model="net.onnx", tensors="out.npy"):
    (line,) = lines_of(f"dnn-decode {model} {tensors} {options}")
    return line["boxes"]


def assert_boxes(found, classes, scores, corners, size=(WIDTH, HEIGHT), tolerance=1e-3):
    assert [box["index"] for box in found] == list(classes) and found
    np.testing.assert_allclose([box["score"] for box in found], scores, atol=1e-6)
    ours = [[b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]] for b in found]
    np.testing.assert_allclose(ours, np.clip(corners, 0, size * 2), atol=tolerance)
