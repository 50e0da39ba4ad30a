"""Every kind of plan computes the same results, in the bytes that it reports."""

import json
from pathlib import Path

import numpy as np
import pytest
from graphs import RandomGraph
from support import arrays_of, assert_same, json_of, shell


def total(figures):
    return figures["arena_bytes"] + figures["scratch_bytes"]


def run_poisoned(model, options):
    """The outputs, after checking that the run took the bytes that dnn-plan reports."""
    figures = json_of(f"dnn-plan {model} {options} --json")
    outputs = arrays_of(f"DNN_POISON=1 dnn-run {model} input.npy {options} --stats stats.json")
    stats = json.loads(Path("stats.json").read_text())
    assert stats["arena_bytes"] == figures["arena_bytes"]
    assert stats["scratch_bytes"] == figures["scratch_bytes"]
    assert figures["lower_bound_bytes"] <= figures["arena_bytes"]
    return outputs


@pytest.mark.parametrize("seed", range(300, 340))
def test_random_graphs(seed):
    graph = RandomGraph(seed, layers=20)
    graph.save("model.onnx")
    np.save("input.npy", graph.samples())
    if seed % 4 == 0:
        shell("dnn-quantize model.onnx input.npy -o model.onnx")
    expected = arrays_of("dnn-run model.onnx input.npy --no-reuse")
    smallest, whole = (
        total(json_of(f"dnn-plan model.onnx {option} --json"))
        for option in ("--smallest", "--whole-layers")
    )
    assert smallest <= whole
    for options in [
        "--smallest",
        "--smallest --stream-rows",
        f"--budget {(smallest + whole) // 2}",
    ]:
        assert_same(run_poisoned("model.onnx", options), expected)
    for options in ["--separate-buffers", "--target device --smallest"]:
        shell(f"dnn-plan model.onnx {options}")
