"""Functions that the CPU applies in the epilogue of a float convolution."""

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx_models import check_file, noise
from support import arrays_of, assert_close, assert_same, json_of, run_onnxruntime, shell

SHAPE = [1, 16, 13, 17]
RELEASED_PLAN = """dnn-plan 1
schedule default
target host
weight-mode default
budget 0
stream-rows 0
separate-buffers 0
direct 0
arena 512
steps 4
0 0 1
1 0 1
2 0 1
3 0 1
rows 3
1 256 0
2 0 0
buffers 0
"""


def swish(graph, source):
    return graph.add("Mul", source, graph.add("Sigmoid", source))


def conv(graph, source, inputs, outputs, size=1, **attributes):
    filters = noise(outputs, inputs, size, size) / (size * inputs**0.5)
    return graph.add("Conv", source, filters, noise(outputs), pads=[size // 2] * 4, **attributes)


def functions_apart(options=""):
    report = json_of(f"dnn-plan model.onnx --json {options}")
    return sum(row["operation"] == "unary" for row in report["layers"])


def save_block():
    """Each kernel of convolution with a function, and a residual sum before one."""
    graph = Graph(SHAPE)
    wide = swish(graph, conv(graph, "input", 16, 32))
    spread = graph.add("HardSwish", conv(graph, wide, 1, 32, 3, group=32))
    summed = graph.add("Elu", graph.add("Add", conv(graph, spread, 32, 32, 3), wide))
    gate = graph.add("Sigmoid", conv(graph, graph.add("GlobalAveragePool", summed), 32, 32))
    graph.save("model.onnx", graph.add("Mul", summed, gate))
    sample = noise(*SHAPE)
    np.save("input.npy", sample)
    return sample


def test_functions_are_fused_except_in_emitted_code():
    check_file([save_block()])
    assert functions_apart() == functions_apart("--weight-mode resident") == 0
    assert functions_apart("--target device") == 0
    assert functions_apart("--target cortex-m4") == 4


@pytest.mark.parametrize("options", ["--weight-mode resident", "--smallest"])
def test_fusion_keeps_the_bits(options):
    sample = save_block()
    fused = arrays_of(f"dnn-run model.onnx input.npy {options}")
    assert_close(fused, run_onnxruntime("model.onnx", sample))
    assert_same(fused, arrays_of(f"dnn-run model.onnx input.npy {options} --dump layers"))


def test_a_stored_plan_keeps_a_table_of_dequantized_bytes():
    graph = Graph(SHAPE)
    format_ = np.float32(0.05), np.int8(3)
    levels = graph.add("QuantizeLinear", "input", *format_)
    graph.save("model.onnx", graph.add("Sigmoid", graph.add("DequantizeLinear", levels, *format_)))
    assert b"planning again" not in shell("dnn-plan model.onnx").stderr
    report = json_of("dnn-plan model.onnx --json")
    assert "lookup" in [row["operation"] for row in report["layers"]]


def test_a_stored_plan_says_whether_it_is_fused():
    """Release 0.1.0 planned each function as an operation, and its plans must still fit."""
    graph = Graph([1, 16, 1, 4])
    graph.save("model.onnx", swish(graph, conv(graph, "input", 16, 16)))
    sample = noise(1, 16, 1, 4)
    np.save("input.npy", sample)
    shell("dnn-plan model.onnx -o fused.onnx")
    model = onnx.load("fused.onnx")
    (plan,) = [entry for entry in model.metadata_props if entry.key == "dnn.plan"]
    assert "\nfused\n" in plan.value
    plan.value = RELEASED_PLAN
    onnx.save(model, "apart.onnx")
    for name in "fused.onnx", "apart.onnx":
        assert b"plan" not in shell(f"dnn-run {name} input.npy").stderr
        assert_close(arrays_of(f"dnn-run {name} input.npy"), run_onnxruntime("model.onnx", sample))


def test_a_result_with_a_second_reader_is_kept():
    graph = Graph(SHAPE)
    features = conv(graph, "input", 16, 16)
    graph.save("model.onnx", graph.add("Tanh", features), features)
    check_file([noise(*SHAPE)])
    assert functions_apart() == 1


def test_fusion_does_not_hold_a_concatenation_beside_a_large_image():
    graph = Graph(SHAPE)
    first = swish(graph, conv(graph, conv(graph, "input", 16, 128), 128, 16))
    second = swish(graph, conv(graph, first, 16, 112))
    graph.save("model.onnx", conv(graph, graph.add("Concat", first, second, axis=1), 128, 1))
    check_file([noise(*SHAPE)])
    plane = 13 * 17 * 4
    assert json_of("dnn-plan model.onnx --whole-layers --json")["arena_bytes"] <= 160 * plane
    assert functions_apart() == 1
