"""dnn-run --precision bf16."""

import json
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from support import arrays_of, assert_close, assert_same, refusal, run_onnxruntime, shell, sqnr

RUN = "dnn-run m.onnx x.npy --precision bf16"

# The operator, the shapes of the input and the weights, and the attributes.
LAYERS = {
    "conv": ("Conv", [1, 35, 9, 11], [40, 35, 3, 3], {"pads": [1] * 4, "strides": [2, 1]}),
    "grouped": ("Conv", [1, 34, 5, 6], [32, 17, 1, 1], {"group": 2}),
    "transposed": ("ConvTranspose", [1, 16, 4, 9], [16, 20, 3, 3], {"strides": [2, 2]}),
    "deep": ("Conv", [1, 401, 3, 14], [80, 401, 3, 3], {"pads": [1] * 4}),
    "dense": ("MatMul", [1, 1501], [1501, 30], {}),
    "tokens": ("MatMul", [1, 13, 48], [48, 70], {}),
}


def rounded(values):
    """To 8 significant bits, with ties to even."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.rint(fractions * 256), exponents - 8).astype(np.float32)


def save_layer(path, name, weights):
    kind, shape, _, attributes = LAYERS[name]
    graph = Graph(shape)
    product = graph.add(kind, "input", weights, **attributes)
    graph.save(path, graph.add("Mul", product, graph.add("Sigmoid", product)))


def with_ties(random, shape):
    """Half of the values lie midway between two of bfloat16."""
    values = random.normal(size=shape).astype(np.float32)
    ties = (values.view(np.uint32) & 0xFFFF0000 | 0x8000).view(np.float32)
    return np.where(random.random(shape) < 0.5, ties, values)


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_multiplies_rounded_values(name):
    random = np.random.default_rng(0)
    sample, weights = (with_ties(random, shape) for shape in LAYERS[name][1:3])
    np.save("x.npy", sample)
    save_layer("m.onnx", name, weights)
    save_layer("rounded.onnx", name, rounded(weights))
    expected = run_onnxruntime("rounded.onnx", rounded(sample))
    for command in RUN, f"DNN_ISA=scalar {RUN}", f"{RUN} --backend reference":
        assert_close(arrays_of(command), expected, tolerance=1e-5)
    assert 40 < sqnr(expected[0], run_onnxruntime("m.onnx", sample)[0]) < 60


def test_infinity_and_nan_survive():
    graph = Graph([4, 16])
    graph.save("m.onnx", graph.add("MatMul", "input", np.ones((16, 16))))
    sample = np.zeros((4, 16), np.uint32)
    sample[:, 5] = 0x7F800000, 0xFF800000, 0x7F800001, 0xFFFFFFFF
    np.save("x.npy", sample.view(np.float32))
    np.testing.assert_array_equal(arrays_of(RUN)[0][:, 0], [np.inf, -np.inf, np.nan, np.nan])


def save_network():
    random = np.random.default_rng(1)
    graph = Graph([1, 3, 20, 21])

    def conv(value, inputs):
        weights = random.normal(size=(64, inputs, 3, 3)) / np.sqrt(9 * inputs)
        return graph.add("Conv", value, weights, random.normal(size=64), pads=[1] * 4)

    stem = graph.add("Relu", conv("input", 3))
    graph.save("m.onnx", graph.add("Add", conv(graph.add("Relu", conv(stem, 64)), 64), stem))
    sample = random.normal(size=(1, 3, 20, 21)).astype(np.float32)
    np.save("x.npy", sample)
    return sample


def test_every_plan_gives_the_same_bits():
    sample = save_network()
    streamed = arrays_of(f"{RUN} --threads 1")
    assert 40 < sqnr(streamed[0], run_onnxruntime("m.onnx", sample)[0]) < 70
    for options in (
        "--repeat 2",
        "--smallest --stream-rows --recompute 50",
        "--whole-layers --threads 3",
    ):
        assert_same(arrays_of(f"{RUN} {options}"), streamed)
    shell("dnn-plan m.onnx --weight-mode resident -o planned.onnx")
    assert_same(arrays_of("dnn-run planned.onnx x.npy --precision bf16"), streamed)


def test_resident_weights_are_halved():
    save_network()
    shell(f"{RUN} --repeat 2 --stats stats.json -o /dev/null")
    float_bytes = 4 * 64 * 9 * (3 + 64 + 64)
    held = json.loads(Path("stats.json").read_text())["resident_weight_bytes"]
    assert 0.5 < held / float_bytes < 0.53


def test_a_cpu_without_the_instructions_gets_a_note():
    save_network()
    assert b"slower than f32" in shell(f"DNN_ISA=scalar {RUN} -o /dev/null").stderr


def test_other_machines_are_refused():
    save_network()
    assert "--precision bf16 is not for --backend opencl" in refusal(f"{RUN} --backend opencl")
    shell("dnn-plan m.onnx --target device -o planned.onnx")
    command = "dnn-run planned.onnx x.npy --precision bf16 -o /dev/null"
    assert "--target host" in refusal(command)
    shell(f"{command} --target host")
