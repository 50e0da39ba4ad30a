"""Which plans use which form of Winograd's method, and which of them give the same bits."""

import numpy as np
import pytest
from graphs import Graph
from support import arrays_of, assert_close, assert_same, json_of, run_onnxruntime

RUN = "dnn-run m.onnx x.npy"
RESIDENT = "--weight-mode resident"


def save_network(seed):
    """Residual layers of odd sizes, with every kind of epilogue. Returns the right results."""
    random = np.random.default_rng(seed)
    shape = [1, 17, int(random.integers(16, 30)), int(random.integers(24, 40))]
    graph = Graph(shape)

    def conv(value, inputs, outputs, dilation=1):
        weights = random.normal(size=(outputs, inputs, 3, 3)) / np.sqrt(9 * inputs)
        bias = random.normal(size=outputs)
        return graph.add(
            "Conv", value, weights, bias, pads=[dilation] * 4, dilations=[dilation] * 2
        )

    width = int(random.integers(17, 90))
    first = graph.add("Relu", conv("input", 17, width))
    inner = conv(first, width, 40, dilation=1 + seed % 2)
    inner = graph.add("Mul", inner, graph.add("Sigmoid", inner))
    total = graph.add("LeakyRelu", graph.add("Add", conv(inner, 40, width), first))
    graph.save("m.onnx", conv(total, width, 17))
    sample = random.normal(size=shape).astype(np.float32)
    np.save("x.npy", sample)
    return run_onnxruntime("m.onnx", sample)


def plan_of(options):
    plan = json_of(f"dnn-plan m.onnx {options} --json")
    kernels = {layer["kernel"] for layer in plan["layers"] if layer["operation"] == "conv"}
    return kernels, plan["arena_bytes"] + plan["scratch_bytes"]


@pytest.mark.parametrize("seed", range(3))
def test_small_plans_go_by_rows_and_agree(seed):
    expected = save_network(seed)
    kernels, size = plan_of(f"{RESIDENT} --smallest")
    assert kernels == {"winograd_rows_float"}
    assert size <= plan_of(f"{RESIDENT} --smallest --direct")[1]
    whole = arrays_of(f"{RUN} {RESIDENT} --whole-layers --budget 100M --threads 1")
    assert_close(whole, expected, tolerance=2e-5)
    for options in (
        "--smallest",
        "--stream-rows --threads 3",
        "--smallest --stream-rows --recompute 200",
    ):
        assert_same(arrays_of(f"{RUN} {RESIDENT} {options}"), whole)


def test_streamed_and_direct_runs_agree():
    save_network(0)
    assert plan_of("--smallest")[0] == {"conv_float"}
    streamed = arrays_of(RUN)
    for options in "--smallest", f"{RESIDENT} --direct", f"{RESIDENT} --direct --smallest":
        assert_same(arrays_of(f"{RUN} {options}"), streamed)
