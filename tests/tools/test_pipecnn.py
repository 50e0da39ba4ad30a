"""PipeCNN's arithmetic and files, against its worked examples and an independent reader."""

import re
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from pipecnn_reader import Export, convolve, finish, rnd
from support import ZOO, arrays_of, needs_zoo, refusal, run_onnxruntime_on_each, shell, sqnr

QUANTIZE = "dnn-quantize model.onnx samples.npy --scheme pipecnn -o fixed.onnx"
EMIT = "dnn-emit fixed.onnx samples.npy --format pipecnn -o out"


def pin(*rows):
    Path("table.txt").write_text("\n".join(["frac_w frac_din frac_dout", *rows]))
    return f"{QUANTIZE} --formats table.txt --no-tuning"


@pytest.mark.parametrize(
    ("acc", "bias", "expected"),
    [
        (1000, 40, 7),
        (640, 0, 3),
        (-384, 0, -1),
        (128, 8, 2),
        (40000, -128, 127),
        (32000, 80, -126),
        (-32512, -80, 124),
    ],
)
def test_worked_example(acc, bias, expected):
    weights = np.array([125, 125, 125, 1]).reshape(1, 4, 1, 1)
    graph = Graph((1, 4, 1, 1))
    graph.save("model.onnx", graph.add("Conv", "input", weights / 128, np.array([bias / 128])))
    levels = np.array([acc // 375] * 3 + [0])
    levels[:2] += np.arange(2) < acc % 375 // 125
    levels[3] = acc % 125
    assert levels @ weights.ravel() == acc
    np.save("samples.npy", (levels / 16).reshape(1, 4, 1, 1).astype(np.float32))
    shell(pin("7 4 3"))
    assert arrays_of("dnn-run fixed.onnx samples.npy")[0].item() * 8 == expected
    export = Export("out", shell(EMIT).stderr.decode())
    assert export.precision == [[7, 4, 3]]
    assert export.golden[0].item() == export.run(export.image[None])[0, 0].item() == expected


def test_the_weights_file_of_the_worked_example():
    graph = Graph((1, 1, 1, 1))
    weights = np.array([0.5, -0.25]).reshape(2, 1, 1, 1)
    graph.save("model.onnx", graph.add("Conv", "input", weights, np.array([0.125, -1])))
    np.save("samples.npy", np.ones((1, 1, 1, 1), np.float32))
    shell(f"{pin('7 4 3')} && {EMIT} --channel-multiple 2")
    assert Path("out/weights.dat").read_bytes() == bytes.fromhex("40E01080")


def relu_network(seed):
    """Padding, strides, two groups, both pools, dense layers, and biases far above the weights."""
    random = np.random.default_rng(seed)
    graph = Graph((1, 3, 27, 27))

    def layer(kind, source, shape, **attributes):
        weights = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        bias = random.standard_normal(shape[0]) * (0.05 if (shape[0] + seed) % 2 else 2)
        return graph.add(kind, source, weights, bias, **attributes)

    result = graph.add("Relu", layer("Conv", "input", (10, 3, 3, 3), pads=[1] * 4, strides=[2, 2]))
    result = graph.add("MaxPool", result, kernel_shape=[3, 3], strides=[2, 2])
    result = graph.add("Relu", layer("Conv", result, (6, 5, 3, 3), pads=[1] * 4, group=2))
    result = layer("Conv", result, (7, 6, 1, 1))
    result = graph.add("Relu", graph.add("MaxPool", result, kernel_shape=[2, 2], strides=[2, 2]))
    if seed % 2:
        result = graph.add("Transpose", result, perm=[0, 2, 3, 1])
    result = graph.add("Relu", layer("Gemm", graph.add("Flatten", result), (20, 63), transB=1))
    graph.save("model.onnx", graph.add("Gemm", result, random.standard_normal((20, 5)) / 4))
    samples = random.standard_normal((12, 3, 27, 27), np.float32)
    np.save("samples.npy", samples)
    return samples


@pytest.mark.parametrize("biases", ["wide", "byte where it fits"])
@pytest.mark.parametrize("seed", range(4))
def test_an_export_runs_as_the_model_does(seed, biases):
    samples = relu_network(seed)
    shell(f"{QUANTIZE} --write-formats table.txt")
    if biases != "wide":
        Path("table.txt").write_text(Path("table.txt").read_text().replace("wide", "-"))
        shell(f"{QUANTIZE} --formats table.txt --write-formats again.txt")
        assert "byte" in Path("again.txt").read_text()
    notes = shell(f"dnn-fold fixed.onnx | {EMIT.replace('fixed.onnx', '-')}").stderr.decode()
    shell("cc -fsyntax-only -Wall -Werror -x c out/layer_config.h")
    export = Export("out", notes)
    assert np.array_equal(export.run(export.image[None])[0], export.golden)
    assert np.array_equal(
        export.run_floats(samples[:1])[0] * 2 ** export.precision[-1][2], export.golden
    )
    both = np.concatenate([samples, 4 * samples])
    np.save("both.npy", both)
    outputs = export.run_floats(both)[:, :5, 0, 0]
    assert np.array_equal(outputs, arrays_of("dnn-run fixed.onnx both.npy")[0])
    if biases == "wide":
        assert sqnr(outputs[:12], run_onnxruntime_on_each("model.onnx", samples)[0]) > 20


def test_the_chosen_formats_have_legal_shifts():
    graph = Graph((1, 2, 4, 4))
    graph.save("model.onnx", graph.add("Conv", "input", np.full((2, 2, 1, 1), 50.0)))
    np.save("samples.npy", np.random.default_rng(0).normal(0, 1e-4, (1, 2, 4, 4)).astype("f"))
    shell(f"{QUANTIZE} --write-formats table.txt")
    frac_w, frac_din, frac_dout = map(int, Path("table.txt").read_text().split()[-4:-1])
    assert 1 <= frac_w - frac_dout <= 32
    assert 1 <= frac_w + frac_din - frac_dout <= 32


@pytest.mark.parametrize("bias_step", [2**-7, 1])
def test_leaky_relu_and_stride_1_pooling_are_simulated_but_not_exported(bias_step):
    random = np.random.default_rng(0)
    weights, bias = random.integers(-127, 128, (4, 2, 3, 3)), random.integers(-9, 10, 4)
    graph = Graph((1, 2, 7, 7))
    result = graph.add("Conv", "input", weights / 128, bias * float(bias_step), pads=[1] * 4)
    result = graph.add("LeakyRelu", result, alpha=0.1)
    graph.save("model.onnx", graph.add("MaxPool", result, kernel_shape=[2, 2], pads=[0, 0, 1, 1]))
    levels = random.integers(-128, 128, (3, 2, 7, 7))
    np.save("samples.npy", (levels / 16).astype(np.float32))
    shell(pin("7 4 3"))
    sums, bias = convolve(levels, weights, 1, 1), bias[:, None, None]
    maps = (
        np.clip(rnd(sums + bias * 2**11, 8), -128, 127)
        if bias_step == 1
        else finish(sums, bias, 7, 4, 3)
    )
    maps = np.pad(np.where(maps < 0, rnd(maps * 13, 7), maps), [(0, 0)] * 2 + [(0, 1)] * 2, "edge")
    expected = np.max([maps[..., y : y + 7, x : x + 7] for y in (0, 1) for x in (0, 1)], 0)
    assert np.array_equal(arrays_of("dnn-run fixed.onnx samples.npy")[0] * 8, expected)
    assert "leaky ReLU in 'leakyrelu1'; stride-1 pooling in 'maxpool2'" in refusal(EMIT)
    assert not Path("out").exists()


def test_every_inexpressible_layer_is_named():
    graph = Graph((1, 4, 9, 9))
    first = graph.add("Conv", "input", np.ones((4, 1, 1, 1)), group=4)
    second = graph.add("Conv", first, np.ones((4, 4, 2, 2)), pads=[0, 0, 1, 1])
    result = graph.add("Concat", first, graph.add("Add", first, second), axis=1)
    result = graph.add("Conv", graph.add("Tanh", result), np.ones((1, 8, 2, 2)), dilations=[2, 2])
    graph.save("model.onnx", result)
    np.save("samples.npy", np.ones((1, 4, 9, 9), np.float32))
    shell(QUANTIZE)
    assert refusal(EMIT).endswith(
        "more than two groups in 'conv0'; uneven padding in 'conv1'; a sum of tensors in 'add2'; "
        "concatenation in 'concat3'; an activation other than ReLU in 'tanh4'; dilation in 'conv5'"
    )


def test_other_arithmetic_is_refused():
    relu_network(0)
    assert "--scheme pipecnn" in refusal(EMIT.replace("fixed", "model"))
    shell(QUANTIZE.replace("pipecnn", "shift --rounding up --no-tuning"))
    assert "--scheme pipecnn" in refusal(EMIT)
    assert "8 bits" in refusal(f"{QUANTIZE} --weight-bits 16")
    assert "rounds halves up" in refusal(f"{QUANTIZE} --rounding even")


@needs_zoo
@pytest.mark.release_only
def test_lenet_keeps_its_accuracy_when_run_from_the_files():
    images = np.load(ZOO / "data/mnist/inputs.npy").transpose(0, 3, 1, 2).astype(np.float32) / 256
    folder = ZOO / "caffe/lenet-mnist"
    np.save("samples.npy", images[:100])
    shell(f"dnn-fold {folder}/lenet.prototxt -w {folder}/*.caffemodel -o model.onnx && {QUANTIZE}")
    notes = shell(EMIT).stderr.decode()
    assert re.search(r"softmax .* left to the host", notes)
    export = Export("out", notes)
    scores = np.concatenate([export.run_floats(part) for part in np.split(images[100:], 19)])
    labels = np.load(ZOO / "data/mnist/labels.npy")[100:]
    accuracy = np.mean(scores[:, :10, 0, 0].argmax(1) == labels)
    assert accuracy >= np.mean(np.load(folder / "top1_mnist.npy")[100:] == labels) - 0.01
