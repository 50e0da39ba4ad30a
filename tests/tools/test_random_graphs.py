"""Seeded random graphs give ONNX Runtime's results on every path through the tools."""

import numpy as np
import pytest
from array_graphs import RandomArrays
from graphs import RandomGraph
from support import (
    TUNED_IF_QUICK,
    arrays_of,
    assert_close,
    assert_same,
    run_onnxruntime,
    shell,
    sqnr,
)


def prepare(seed, exact=False):
    graph = RandomGraph(seed, exact)
    graph.save("model.onnx")
    samples = graph.samples(4)
    np.save("samples.npy", samples)
    np.save("input.npy", samples[:1])
    return samples[:1]


@pytest.mark.parametrize("seed", range(60))
def test_float(seed):
    sample = prepare(seed)
    expected = run_onnxruntime("model.onnx", sample)
    planned = arrays_of("dnn-run model.onnx input.npy --threads 1")
    assert_close(planned, expected)
    assert_same(arrays_of("dnn-run model.onnx input.npy --no-reuse --threads 3"), planned)
    assert_close(arrays_of("dnn-run model.onnx input.npy --no-fold"), expected)
    assert_close(arrays_of("dnn-run model.onnx input.npy --backend reference"), expected)
    assert_close(arrays_of("dnn-fold model.onnx | tee folded.onnx | dnn-run - input.npy"), expected)
    assert_close(run_onnxruntime("folded.onnx", sample), expected)


@pytest.mark.parametrize("scheme", ["shift", "qformat"])
@pytest.mark.parametrize("seed", range(100, 125))
def test_int8_is_bit_for_bit_with_onnxruntime(seed, scheme):
    sample = prepare(seed, exact=True)
    shell(f"dnn-quantize model.onnx samples.npy --scheme {scheme} {TUNED_IF_QUICK} -o model8.onnx")
    expected = run_onnxruntime("model8.onnx", sample)
    assert_same(arrays_of("dnn-run model8.onnx input.npy"), expected)
    assert_same(arrays_of("dnn-run model8.onnx input.npy --backend reference --no-reuse"), expected)


@pytest.mark.parametrize("seed", range(200, 225))
def test_int16_follows_float_and_is_the_same_on_every_kernel(seed):
    sample = prepare(seed)
    widths = "--weight-bits 16 --activation-bits 16"
    shell(f"dnn-quantize model.onnx samples.npy {widths} {TUNED_IF_QUICK} -o wide.onnx")
    tuned = arrays_of("dnn-run wide.onnx input.npy")
    assert_same(arrays_of("DNN_ISA=scalar dnn-run wide.onnx input.npy --no-reuse"), tuned)
    assert_same(arrays_of("dnn-run wide.onnx input.npy --backend reference"), tuned)
    for model in ("model.onnx", "wide.onnx"):
        for ours, theirs in zip(tuned, run_onnxruntime(model, sample), strict=True):
            assert sqnr(ours, theirs) > 40 or not theirs.any()


ARRAY_SEEDS = range(60)


@pytest.mark.parametrize("seed", ARRAY_SEEDS)
def test_arrays_of_any_rank(seed):
    graph = RandomArrays(seed)
    graph.save("model.onnx")
    sample = graph.sample()
    np.save("input.npy", sample)
    expected = run_onnxruntime("model.onnx", sample)
    model = f"model.onnx input.npy --shape {'x'.join(map(str, graph.shape))}"
    whole = arrays_of(f"dnn-run {model} --whole-layers")
    assert_close(whole, expected)
    assert_same(arrays_of(f"dnn-run {model} --smallest"), whole)
    assert_close(arrays_of(f"dnn-run {model} --backend reference --no-fold"), expected)

    shell(f"dnn-quantize {model} --no-tuning -o model8.onnx")
    model8 = model.replace("model.onnx", "model8.onnx")
    levels = arrays_of(f"dnn-run {model8} --backend reference --raw")
    assert_same(arrays_of(f"dnn-run {model8} --smallest --raw"), levels)


def test_the_random_arrays_have_every_kind():
    graphs = [RandomArrays(seed) for seed in ARRAY_SEEDS]
    nodes = [node for graph in graphs for node in graph.graph.nodes]
    assert {len(array.shape) for graph in graphs for array in graph.arrays} == {1, 2, 3, 4, 5}
    assert {"Cast", "MatMul", "Where"} <= {node.op_type for node in nodes}
    modes = {node.attribute[0].s for node in nodes if node.op_type == "Resize"}
    assert modes == {b"nearest", b"linear", b"cubic"}
