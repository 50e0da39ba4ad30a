"""Quantizing models whose inputs or outputs are not float32."""

import re

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto
from onnx_models import noise
from support import arrays_of, refusal, run_onnxruntime_on_each, shell, sqnr


def test_a_float16_model_is_tuned_and_measured():
    graph = Graph((1, 4, 8, 8))
    graph.inputs[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    value = "input"
    for seed in range(2):
        weights = (noise(4, 4, 3, 3, seed=seed) / 4).astype(np.float16)
        value = graph.add("Conv", graph.add("Relu", value), weights)
    graph.save("model.onnx", value)
    samples = noise(40, 4, 8, 8).astype(np.float16)
    np.save("samples.npy", samples)
    summary = shell("dnn-quantize model.onnx samples.npy --weight-bits 4 -o fixed.onnx").stderr
    reported = float(re.search(rb"output SQNR (\S+) dB on 8 held-out samples; tuned", summary)[1])
    expected = run_onnxruntime_on_each("model.onnx", samples)[0]
    measured = sqnr(arrays_of("dnn-run fixed.onnx samples.npy")[0], expected)
    assert reported == pytest.approx(measured, abs=1.5)


def test_a_model_that_gives_only_indices_says_why_it_is_not_measured():
    graph = Graph((1, 4))
    graph.save("model.onnx", graph.add("ArgMax", graph.add("Gemm", "input", noise(4, 5)), axis=1))
    np.save("samples.npy", noise(10, 4))
    command = "dnn-quantize model.onnx samples.npy -o fixed.onnx"
    assert shell(command).stderr.endswith(b"which needs an output of floats\n")
    assert "no SQNR to reach" in refusal(f"{command} --min-sqnr 30")
