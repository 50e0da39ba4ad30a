"""Writes a file of every kind that the tools store into the current folder, which must be empty.

Before a release that changes a format, run it in a new testdata/releases/VERSION/ with the tools
on the PATH. test_releases.py opens every such folder. Never write an old one again.
"""

from pathlib import Path

import numpy as np
import test_darknet
import test_tflite_recurrent
from graphs import Graph
from onnx_models import noise
from PIL import Image
from support import run_onnxruntime, shell
from test_tuning import smooth_samples
from tflite_models import SAME, Model, options

SHAPE = (1, 3, 8, 8)
QUANTIZED = {
    "shift": "",
    "affine": "--scheme affine",
    "qformat-floor": "--scheme qformat --rounding floor --no-tuning",
    "wide": "--weight-bits 16 --activation-bits 16 --no-tuning",
    "narrow-up": "--weight-bits 4 --activation-bits 6 --rounding up --no-tuning",
    "pipecnn": "--scheme pipecnn",
}
PLANS = {
    "plan-smallest": "--smallest --stream-rows --budget 4K",
    "plan-resident": "--whole-layers --weight-mode resident --direct",
    "plan-buffers": "--target device --separate-buffers",
    "plan-cortex-m4": "--target cortex-m4 --smallest",
    "plan-memories": "--memory fast=1K --memory slow=1M",
}
HEADS = {
    "yolo": ["conv filters=16", "yolo classes=3 num=3 mask=2,0 anchors=3,2,9,9,2,5 scale_x_y=1.1"],
    "region": ["conv filters=14", "region classes=9 num=1 anchors=1.5,1 softmax=1 tree=net.tree"],
}


def write_classifier():
    """Its channels are uneven, so that quantizing stores gains."""
    gains = np.geomspace(0.01, 1, 4)
    graph = Graph(SHAPE)
    first = noise(4, 3, 3, 3) * gains[:, None, None, None]
    value = graph.add("Relu", graph.add("Conv", "input", first, noise(4) * gains))
    second = noise(4, 4, 1, 1) / gains[None, :, None, None]
    value = graph.add("Relu", graph.add("Conv", value, second, noise(4, seed=1)))
    value = graph.add("MaxPool", value, kernel_shape=[2, 2], strides=[2, 2])
    graph.save("net.onnx", graph.add("Conv", value, noise(3, 4, 3, 3) / 50, noise(3)))
    Path("net.labels").write_text("cat\ntraffic light\ncafé\n")
    preprocess = "--mean 120,110,100 --std 60,70,80 --bgr --resize crop"
    shell(f"dnn-fold net.onnx {preprocess} --labels net.labels -o float.onnx")


def write_detectors():
    test_darknet.write_tree()
    for name, (layer, head) in HEADS.items():
        weights = test_darknet.signed(4 * int(layer.split("=")[1]))
        test_darknet.write_net([f"{layer} activation=linear", head], weights, size=SHAPE[1:])
        shell(f"dnn-fold net.cfg -o {name}.onnx")


def write_case(name, pipeline, samples, expected):
    """A folder with a model, its samples, and what the model's own runtime made of them."""
    Path(name).mkdir()
    shell(f"{pipeline} -o {name}/model.onnx")
    np.save(f"{name}/input.npy", samples)
    np.save(f"{name}/output.npy", expected)


def write_tflite():
    model = Model("int8")
    source = model.input(1, 8, 8, 3)
    table = options("Conv2D", padding=SAME, strideH=2, strideW=2)
    model.op("CONV_2D", [source, *model.weights(source, [4, 3, 3, 3])], table)
    Path("net.tflite").write_bytes(model.content())
    write_case("tflite", "dnn-fold net.tflite", model.samples[0], model.reference()[0])


def write_recurrent():
    model = Model(np.float32)
    test_tflite_recurrent.add_lstm(model, [1, 9, 5], 12, cellClip=0.7)
    expected = test_tflite_recurrent.run_passes(model)[:1]
    pipeline = "dnn-fold model.tflite | dnn-plan --smallest --stream-rows"
    write_case("recurrent", pipeline, np.load("frames.npy"), expected)
    for scratch in "model.tflite", "frames.npy", "input0.npy":
        Path(scratch).unlink()


def write_recomputed():
    """A wide, gated block before a detector's head, so that its plan needs the later lines."""
    shape = (1, 3, 24, 48)
    graph = Graph(shape)
    value = graph.add("Conv", "input", noise(32, 3, 3, 3) / 5, pads=[1] * 4)
    value = graph.add("Mul", value, graph.add("Sigmoid", value))
    value = graph.add("Conv", value, noise(32, 1, 3, 3) / 3, pads=[1] * 4, group=32)
    value = graph.add("Mul", value, graph.add("Sigmoid", graph.add("GlobalAveragePool", value)))
    value = graph.add("Conv", value, noise(6, 32, 3, 3) / 17, strides=[4, 4])
    graph.save("net.onnx", graph.add("Reshape", value, [1, 6, -1]))
    sample = noise(*shape).astype(np.float32)
    plan = "dnn-plan --smallest --stream-rows --recompute 200"
    pipeline = f"dnn-fold net.onnx --detector yolov8 | {plan}"
    write_case("recomputed", pipeline, sample, run_onnxruntime("net.onnx", sample)[0])


def write_release():
    write_classifier()
    write_detectors()
    write_tflite()
    write_recurrent()
    write_recomputed()
    np.save("net.npy", smooth_samples(30, SHAPE, 0))
    np.save("input.npy", np.load("net.npy")[:2])
    pixels = np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8)
    Image.fromarray(pixels).save("photo.png")
    for name, choice in QUANTIZED.items():
        shell(f"dnn-quantize float.onnx net.npy {choice} -o {name}.onnx")
    for name, choice in PLANS.items():
        shell(f"dnn-plan shift.onnx {choice} -o {name}.onnx")
    for model in Path().glob("*.onnx"):
        if model.stem != "net" and model.stem not in PLANS:
            shell(
                f"dnn-run {model} photo.png | dnn-decode {model} --top 3 --json > {model.stem}.json"
            )
    shell("dnn-profile float.onnx input.npy --save float.profile")
    shell("dnn-profile shift.onnx input.npy --save shift.profile")
    shell("dnn-quantize float.onnx net.npy --scheme qformat --write-formats formats.txt")
    shell("dnn-quantize float.onnx net.npy --scheme affine --write-formats formats-affine.txt")
    shell("dnn-run shift.onnx input.npy --raw --dump dump")
    for scratch in Path().glob("net.*"):
        scratch.unlink()


if __name__ == "__main__":
    write_release()
