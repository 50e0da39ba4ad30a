"""Signals, one-row images and tokens go by bands, and constants by rows."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx_models import noise
from opencl import needs_opencl, on_device
from support import arrays_of, assert_close, assert_same, json_of, run_onnxruntime, shell

LENGTH = 600


def save_signal_model(path, shape):
    """The same layers along whichever axis of `shape` is long."""

    def along(size):
        return [size if length == LENGTH else 1 for length in shape[2:]]

    graph = Graph(shape)
    signal = "input"
    for inputs, outputs in ((1, 16), (16, 16)):
        filters = noise(outputs, inputs, 5).reshape(outputs, inputs, *along(5)) / 4
        signal = graph.add("Relu", graph.add("Conv", signal, filters))
        signal = graph.add("MaxPool", signal, kernel_shape=along(4), strides=along(4))
    graph.save(path, graph.add("Flatten", graph.add("GlobalAveragePool", signal)))
    np.save("input.npy", noise(LENGTH).reshape(shape))


def quantized_signal_model(shape):
    save_signal_model("model.onnx", shape)
    shell("dnn-quantize model.onnx input.npy --no-tuning -o model8.onnx")
    plan = json_of("dnn-plan model8.onnx --target cortex-m4 --smallest --json")
    return plan["arena_bytes"] + plan["scratch_bytes"]


@pytest.mark.parametrize("shape", [[1, 1, LENGTH], [1, 1, 1, LENGTH]], ids=str)
def test_a_signal_needs_no_more_than_if_it_were_a_column(shape):
    column_bytes = quantized_signal_model([1, 1, LENGTH, 1])
    assert quantized_signal_model(shape) <= column_bytes < 2 * LENGTH
    expected = run_onnxruntime("model8.onnx", np.load("input.npy"))
    assert_close(arrays_of("dnn-run model8.onnx input.npy --smallest"), expected, 0.01)
    whole = arrays_of("dnn-run model.onnx input.npy --whole-layers")
    assert_same(arrays_of("dnn-run model.onnx input.npy --smallest --stream-rows"), whole)

    shell("dnn-emit model8.onnx input.npy --cpu generic --smallest --self-test -o net")
    Path("main.c").write_text(
        '#include "net.h"\nstatic uint32_t arena[NET_ARENA_BYTES / 4 + 1];\n'
        "int main(void) { return net_self_test(arena) != 0; }\n"
    )
    shell("cc -Inet main.c net/*.c -o self_test && ./self_test")


@needs_opencl
def test_a_signal_by_bands_on_a_device():
    save_signal_model("model.onnx", [1, 1, LENGTH])
    expected = run_onnxruntime("model.onnx", np.load("input.npy"))
    assert_close(on_device("model.onnx input.npy --smallest"), expected)


def test_a_plan_with_turned_rows_is_stored_and_used():
    save_signal_model("model.onnx", [1, 1, LENGTH])
    whole = json_of("dnn-plan model.onnx --json")
    budget = whole["scratch_bytes"] + whole["arena_bytes"] // 3
    shell(f"dnn-plan model.onnx --budget {budget} -o planned.onnx")
    (plan,) = (
        item.value for item in onnx.load("planned.onnx").metadata_props if item.key == "dnn.plan"
    )
    assert plan.startswith("dnn-plan 2\n")
    assert not shell("dnn-run planned.onnx input.npy --stats stats.json -o /dev/null").stderr
    assert f"\narena {json.loads(Path('stats.json').read_text())['arena_bytes']}\n" in plan


def test_attention_goes_by_tokens():
    tokens, heads, depth = 128, 4, 8
    graph = Graph([1, tokens, heads * depth])

    def project(order):
        mixed = graph.add("MatMul", "input", noise(heads * depth, heads * depth, seed=order[3]) / 8)
        return graph.add(
            "Transpose", graph.add("Reshape", mixed, [1, tokens, heads, depth]), perm=order
        )

    scores = graph.add("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1]))
    weights = graph.add("Softmax", graph.add("Mul", scores, 0.35))
    graph.save("model.onnx", graph.add("MatMul", weights, project([0, 2, 1, 3])))
    np.save("input.npy", noise(1, tokens, heads * depth))
    assert (
        json_of("dnn-plan model.onnx --smallest --json")["arena_bytes"] < 4 * heads * tokens**2 / 3
    )
    banded = arrays_of("dnn-run model.onnx input.npy --smallest")
    assert_close(banded, run_onnxruntime("model.onnx", np.load("input.npy")))
    assert_same(banded, arrays_of("dnn-run model.onnx input.npy --whole-layers"))


SIDE = 2048  # a matrix of 16 MiB


def constant_read_twice(place):
    matrix = noise(SIDE, SIDE) / 45
    shape = {"left": [SIDE, 4], "right": [4, SIDE], "stacked": [2, 4, SIDE]}[place]
    graph = Graph(shape)
    name = graph.constant(np.stack([matrix, -matrix]) if place == "stacked" else matrix)
    result = "input"
    for _ in range(2):
        result = graph.add("MatMul", *((name, result) if place == "left" else (result, name)))
    graph.save("model.onnx", result)
    np.save("input.npy", noise(*shape))
    return f"dnn-run model.onnx input.npy --shape {'x'.join(map(str, shape))} --threads 1"


@pytest.mark.release_only
@pytest.mark.parametrize("place", ["left", "right", "stacked"])
def test_a_constant_is_streamed_or_else_loaded_once(place):
    run = constant_read_twice(place)
    expected = run_onnxruntime("model.onnx", np.load("input.npy"))
    size = Path("model.onnx").stat().st_size
    for mode, most in (("stream", size / 2), ("resident", size * 3 / 2)):
        assert_close(arrays_of(f"{run} --weight-mode {mode} --stats stats.json"), expected)
        assert json.loads(Path("stats.json").read_text())["peak_rss_bytes"] < most


@pytest.mark.parametrize("way", ["--whole-layers", "--smallest", "--threads 3"])
def test_streamed_constants_beside_one_another(way):
    shape = [1, 6, 150, 80]
    graph = Graph(shape)
    chosen = graph.add("Where", noise(*shape) > 0, "input", noise(*shape, seed=1))
    joined = graph.add("Concat", chosen, noise(*shape, seed=2), axis=1)
    graph.save("model.onnx", graph.add("Mul", joined, noise(12, 1, 80)))
    np.save("input.npy", noise(*shape, seed=3))
    actual = arrays_of(f"dnn-run model.onnx input.npy --weight-mode stream {way}")
    assert_same(actual, run_onnxruntime("model.onnx", np.load("input.npy")))
