"""Weights of 4 bits are written as ONNX int4."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx_models import noise
from support import arrays_of, assert_same, run_onnxruntime, shell

QUANTIZE = "dnn-quantize model.onnx samples.npy --weight-bits 4 --no-tuning"


@pytest.fixture(autouse=True)
def model(in_scratch_folder):
    """Every layer has an odd number of weights."""
    graph = Graph((1, 3, 7, 7))
    value = graph.add("Relu", graph.add("Conv", "input", noise(5, 3, 3, 3), noise(5)))
    value = graph.add("Flatten", graph.add("ConvTranspose", value, noise(5, 3, 1, 1)))
    value = graph.add("Gemm", value, noise(75, 75), transB=1)
    graph.save("model.onnx", graph.add("MatMul", value, noise(75, 9)))
    np.save("samples.npy", noise(4, 3, 7, 7))
    np.save("input.npy", noise(1, 3, 7, 7))


def weights_of(path):
    return [item for item in onnx.load(path).graph.initializer if len(item.dims) > 1]


@pytest.mark.parametrize("scheme", ["shift", "qformat"])
def test_weights_go_two_to_a_byte_and_onnxruntime_agrees(scheme):
    summary = shell(f"{QUANTIZE} --scheme {scheme} -o int4.onnx").stderr
    assert b"weights 3.6 kB" in summary
    weights = weights_of("int4.onnx")
    assert [item.data_type for item in weights] == [TensorProto.INT4] * 4
    assert [len(item.raw_data) for item in weights] == [68, 8, 2813, 338]
    sample = np.load("input.npy")
    assert_same(arrays_of("dnn-run int4.onnx input.npy"), run_onnxruntime("int4.onnx", sample))
    assert onnxruntime.InferenceSession("int4.onnx").run(None, {"input": sample})[0].shape == (1, 9)
    assert shell("dnn-fold int4.onnx").stdout == Path("int4.onnx").read_bytes()


def test_an_older_opset_gets_the_same_levels_in_bytes():
    shell(f"{QUANTIZE} -o int4.onnx")
    assert b"int4 needs --opset 21" in shell(f"{QUANTIZE} --opset 13 -o int8.onnx").stderr
    assert {item.data_type for item in weights_of("int8.onnx")} == {TensorProto.INT8}
    sample = np.load("input.npy")
    assert_same(run_onnxruntime("int8.onnx", sample), run_onnxruntime("int4.onnx", sample))


def test_a_zero_point_that_an_activation_shares_keeps_the_weights_in_bytes():
    graph = Graph((1, 3))
    graph.constants += [
        helper.make_tensor("zero", TensorProto.INT4, [], [1]),
        helper.make_tensor("levels", TensorProto.INT4, [3, 3], range(-4, 5)),
    ]
    value = graph.add("QuantizeLinear", "input", 0.5, "zero")
    value = graph.add("DequantizeLinear", value, 0.5, "zero")
    weights = graph.add("DequantizeLinear", "levels", 0.25, "zero")
    graph.save("shared.onnx", graph.add("MatMul", value, weights))
    shell("dnn-fold shared.onnx -o folded.onnx")
    sample = noise(1, 3)
    assert_same(run_onnxruntime("folded.onnx", sample), run_onnxruntime("shared.onnx", sample))
