"""The kernels that dnn-plan names, so that no fall to the reference kernels goes unseen."""

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx_models import add_input, noise
from support import FASHION, arrays_of, assert_close, json_of, needs_zoo, run_onnxruntime, shell
from zoo import case_names, load_case

# The division of a mean is one pixel, and has no tuned kernel. Nor has a softmax of 16 bits.
UNTUNED = {"mean"}
UNTUNED_IN_16_BITS = {"mean", "integer_softmax"}


def kernels_of(model):
    return {
        (row["operation"], row["kernel"]) for row in json_of(f"dnn-plan {model} --json")["layers"]
    }


def on_reference(model):
    return {operation for operation, kernel in kernels_of(model) if kernel == "reference"}


@needs_zoo
@pytest.mark.parametrize(
    "name", case_names("caffe", "darknet", "onnx", "tensorflow", "tflite", "torch")
)
def test_real_models_run_on_tuned_kernels(name):
    case = load_case(name)
    shape = "x".join(map(str, np.load(case.input).shape))
    untuned = UNTUNED_IN_16_BITS if "int16" in name else UNTUNED
    assert on_reference(f"{case.model} --shape {shape}") <= untuned


@pytest.mark.parametrize(
    ("options", "kernel"),
    [
        ("", "conv_integer"),
        ("--target device", "conv"),
        ("--target generic", "portable"),
        ("--target cortex-m4", "matrix_assembly"),
    ],
)
def test_each_target_names_its_own(options, kernel):
    shell(f"dnn-quantize {FASHION}/model.onnx {FASHION}/samples --no-tuning -o model8.onnx")
    assert ("conv", kernel) in kernels_of(f"model8.onnx {options}")


def swish_network(graph, source):
    features = graph.add("HardSwish", graph.add("Conv", source, noise(8, 3, 3, 3)))
    pooled = graph.add("MaxPool", features, kernel_shape=[2, 2])
    return graph.add("Sigmoid", graph.add("Conv", pooled, noise(4, 8, 1, 1)))


def test_a_cast_from_bytes_slows_nothing():
    graph = Graph([1, 3, 9, 9])
    graph.inputs = [helper.make_tensor_value_info("input", TensorProto.UINT8, [1, 3, 9, 9])]
    graph.save("model.onnx", swish_network(graph, graph.add("Cast", "input", to=TensorProto.FLOAT)))
    assert not on_reference("model.onnx")


def test_a_cast_to_bytes_needs_only_what_follows_the_last_convolution_exact():
    graph = Graph([1, 3, 9, 9])
    pixels = graph.add("Mul", swish_network(graph, "input"), 255.0)
    graph.save("model.onnx", graph.add("Cast", pixels, to=TensorProto.UINT8))
    rows = json_of("dnn-plan model.onnx --json")["layers"]
    assert [row["layer"] for row in rows if row["kernel"] == "reference"] == ["sigmoid4"]


def test_floats_between_integers_stay_exact():
    graph = Graph([1, 3, 9, 9])
    spread = graph.add("LRN", graph.add("Conv", "input", noise(8, 3, 3, 3)), size=3)
    graph.save(
        "model.onnx", graph.add("Softmax", graph.add("Conv", spread, noise(4, 8, 1, 1)), axis=1)
    )
    np.save("input.npy", noise(1, 3, 9, 9))
    shell("dnn-quantize model.onnx input.npy --no-tuning -o model8.onnx")
    assert not on_reference("model.onnx")
    assert on_reference("model8.onnx") == {"lrn", "softmax"}


@pytest.mark.parametrize(("kernel", "tolerance"), [("matmul_float", 1e-5), ("matmul_integer", 0)])
def test_a_product_of_two_activations_is_tuned(kernel, tolerance):
    graph = Graph([1, 3, 20, 150])

    def rounded(name, scale, zero_point):
        if kernel == "matmul_float":
            return name
        levels = graph.add("QuantizeLinear", name, scale, zero_point)
        return graph.add("DequantizeLinear", levels, scale, zero_point)

    right = rounded(add_input(graph, "right", [1, 3, 150, 30]), 2**-5, np.int8(-3))
    product = graph.add("MatMul", rounded("input", 2**-5, np.uint8(120)), right)
    graph.save("model.onnx", rounded(product, 2**-1, np.int8(5)))
    samples = noise(1, 3, 20, 150), noise(1, 3, 150, 30)
    np.save("left.npy", samples[0])
    np.save("right.npy", samples[1])
    assert ("correlate", kernel) in kernels_of("model.onnx")
    actual = arrays_of("dnn-run model.onnx left.npy right.npy")
    assert_close(actual, run_onnxruntime("model.onnx", *samples), tolerance)
