"""Operators that choose among values, against ONNX Runtime."""

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx_models import add_input, check_file, ints, noise
from support import arrays_of, assert_close, assert_same, json_of, run_onnxruntime, shell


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


def add_top_k(graph, source, k, **attributes):
    names = ["values", "indices"]
    graph.nodes.append(
        helper.make_node("TopK", [source, graph.constant(ints(k))], names, **attributes)
    )
    return names


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(
    ("shape", "axis", "k"),
    [
        ([40], 0, 40),
        ([1, 50], -1, 1),
        ([1, 30, 4], 1, 7),
        ([1, 6, 9, 5], 1, 3),
        ([1, 2, 9, 5], 2, 4),
    ],
)
def test_top_k_with_ties(shape, axis, k, largest):
    graph = Graph(shape)
    outputs = add_top_k(graph, graph.add("Round", "input"), k, axis=axis, largest=largest)
    graph.save("model.onnx", *outputs)
    check_file([3 * noise(*shape)], tolerance=0)


def test_top_k_of_opset_9():
    graph = Graph([1, 20], opset=9)
    graph.nodes.append(helper.make_node("TopK", ["input"], ["values", "indices"], k=3))
    graph.save("model.onnx", "values", "indices")
    check_file([noise(1, 20)], tolerance=0)


@pytest.mark.parametrize("outputs", [["values", "indices"], ["indices"], ["values"]], ids=str)
def test_top_k_by_bands_on_a_device_and_in_integers(outputs):
    graph = Graph([1, 3, 24, 8])
    add_top_k(graph, graph.add("Conv", "input", noise(32, 3, 3, 3)), 2, axis=1)
    graph.save("model.onnx", *outputs)
    sample = noise(1, 3, 24, 8)
    check_file([sample])
    layers = json_of("dnn-plan model.onnx --smallest --json")["layers"]
    assert next(layer["steps"] for layer in layers if layer["operation"] == "top_k") > 1
    on_device = arrays_of("dnn-run model.onnx input.npy --backend opencl --smallest")
    assert_close(on_device, run_onnxruntime("model.onnx", sample))
    shell("dnn-quantize model.onnx input.npy -o model8.onnx")
    assert_same(arrays_of("dnn-run model8.onnx input.npy"), run_onnxruntime("model8.onnx", sample))


def test_indices_are_aligned_on_a_target_of_32_bits():
    graph = Graph([1, 9])
    graph.inputs[0].type.tensor_type.elem_type = TensorProto.INT8
    graph.save("model.onnx", *add_top_k(graph, "input", 1))
    np.save("input.npy", np.int8([[3, 1, 4, 1, 5, 9, 2, 6, 5]]))
    shell("dnn-plan model.onnx --target cortex-m4 -o planned.onnx")
    assert [x.item() for x in arrays_of("dnn-run planned.onnx input.npy")] == [9, 5]
