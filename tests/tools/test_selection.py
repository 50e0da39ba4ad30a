"""Operators that choose among values, against ONNX Runtime."""

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto
from onnx_models import add_input, check_file, noise
from support import arrays_of, assert_close, assert_same, run_onnxruntime, shell


@pytest.mark.parametrize(
    ("mask", "other"),
    [([1, 4, 9, 5], [1, 4, 9, 5]), ([9, 1], [4, 1, 1]), ([1, 1, 9, 5], []), ([5], [1, 4, 9, 1])],
)
def test_where(mask, other):
    graph = Graph([1, 3, 9, 5])
    condition = add_input(graph, "mask", mask, TensorProto.BOOL)
    features = graph.add("Conv", "input", noise(4, 3, 3, 3), pads=[1] * 4)
    chosen = graph.add("Where", condition, features, noise(*other))
    graph.save("model.onnx", graph.add("Conv", chosen, noise(2, 4, 3, 1)))
    check_file([noise(1, 3, 9, 5), noise(*mask) > 0])


def test_where_in_a_quantized_model():
    graph = Graph([1, 3, 9, 5])
    features = graph.add("Conv", "input", noise(4, 3, 1, 1))
    chosen = graph.add("Where", noise(9, 5) > 0, features, graph.add("Relu", features))
    graph.save("model.onnx", graph.add("Conv", chosen, noise(2, 4, 3, 1)))
    sample = noise(1, 3, 9, 5)
    np.save("input.npy", sample)
    shell("dnn-quantize model.onnx input.npy --no-tuning -o model8.onnx")
    levels = arrays_of("dnn-run model8.onnx input.npy --smallest")
    assert_same(levels, run_onnxruntime("model8.onnx", sample))
    assert_close(levels, run_onnxruntime("model.onnx", sample), 0.05)
