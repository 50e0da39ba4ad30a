"""Arithmetic and strided copies of pixels that do not fill a vector."""

import numpy as np
import pytest
from graphs import Graph
from onnx_models import noise
from support import arrays_of, assert_close, assert_same, json_of, run_onnxruntime

PLANS = ["", "--whole-layers", "--smallest --stream-rows"]


@pytest.mark.parametrize("channels", [2, 3, 20, 63])
@pytest.mark.parametrize("side", range(2))
def test_an_expanded_operand_is_broadcast(channels, side):
    shape = [1, channels, 3, 37]
    graph = Graph(shape)
    image = graph.add("MaxPool", "input", kernel_shape=[1, 1])
    largest = graph.add("Expand", graph.add("GlobalMaxPool", image), np.array(shape))
    graph.save("m.onnx", graph.add("Sub", *[image, largest][:: 1 - 2 * side]))
    sample = noise(*shape)
    np.save("x.npy", sample)
    for options in PLANS:
        assert_same(arrays_of(f"dnn-run m.onnx x.npy {options}"), run_onnxruntime("m.onnx", sample))
    layers = json_of("dnn-plan m.onnx --json")["layers"]
    assert "transpose" not in {layer["operation"] for layer in layers}


@pytest.mark.parametrize("seed", range(30))
def test_pieces_of_rows_are_transposed(seed):
    """As attention does between its heads and its keys. Softmax needs them in the new order."""
    random = np.random.default_rng(seed)
    rows, width, heads, keys = (int(size) for size in random.choice([2, 3, 4, 9, 17], 4))
    graph = Graph([1, heads * keys, rows, width])
    image = graph.add("MaxPool", "input", kernel_shape=[1, 1])
    value = graph.add("Reshape", image, np.array([heads, keys, rows, width]))
    for _ in range(3):
        value = graph.add("Transpose", value, perm=random.permutation(4).tolist())
        if random.random() < 0.3:
            bounds = ([int(random.integers(2))], [99], [3], [int(random.integers(1, 3))])
            value = graph.add("Slice", value, *map(np.array, bounds))
            value = graph.add("Pad", value, np.array([0] * 7 + [1]))
        value = graph.add("Softmax", value)
    graph.save("m.onnx", value)
    sample = 5 * noise(1, heads * keys, rows, width)
    np.save("x.npy", sample)
    for options in PLANS:
        results = arrays_of(f"dnn-run m.onnx x.npy {options}")
        assert_close(results, run_onnxruntime("m.onnx", sample), tolerance=1e-5)
