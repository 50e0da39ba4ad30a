"""Late copies and recomputation save memory, and leave every bit as it was."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, RandomGraph
from support import arrays_of, assert_close, assert_same, json_of, refusal, run_onnxruntime, shell
from test_emit_results import check_quantized

SIDE = 32


def filters(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape) / np.sqrt(np.prod(shape[1:]))


def save_with_samples(graph, output, channels):
    graph.save("m.onnx", output)
    np.save("x.npy", np.random.default_rng(0).normal(size=(1, channels, SIDE, SIDE)).astype("f"))


def save_excited():
    graph = Graph([1, 4, SIDE, SIDE])
    wide = graph.add("Relu", graph.add("Conv", "input", filters(64, 4, 1, 1)))
    wide = graph.add("Conv", wide, filters(64, 1, 3, 3), group=64, pads=[1] * 4)
    gate = graph.add("Conv", graph.add("GlobalAveragePool", wide), filters(64, 64, 1, 1))
    gated = graph.add("Mul", wide, graph.add("Sigmoid", gate))
    save_with_samples(graph, graph.add("Conv", gated, filters(4, 64, 3, 3), pads=[1] * 4), 4)


def test_a_gated_tensor_is_computed_twice():
    save_excited()
    wide_bytes = 64 * SIDE * SIDE * 4
    plain = json_of("dnn-plan m.onnx --smallest --json")
    twice = json_of("dnn-plan m.onnx --smallest --recompute 30 --json")
    assert plain["arena_bytes"] > wide_bytes > 3 * twice["arena_bytes"]
    assert SIDE * SIDE * 64 * (4 + 9) <= twice["macs"] - plain["macs"] <= 0.3 * plain["macs"]
    assert json_of("dnn-plan m.onnx --smallest --recompute 20 --json")["macs"] == plain["macs"]

    shell("dnn-plan m.onnx --smallest --recompute 30 -o planned.onnx")
    assert not shell("dnn-run planned.onnx x.npy --stats stats.json -o y.npy").stderr
    assert json.loads(Path("stats.json").read_text())["arena_bytes"] == twice["arena_bytes"]
    assert_same(arrays_of("cat y.npy"), arrays_of("dnn-run m.onnx x.npy --whole-layers"))
    assert_close(arrays_of("cat y.npy"), run_onnxruntime("m.onnx", np.load("x.npy")))


def test_emitted_code_recomputes():
    save_excited()
    shell("dnn-quantize m.onnx x.npy --no-tuning -o q.onnx")
    plan = json_of("dnn-plan q.onnx --target generic --smallest --recompute 30 --json")
    assert plan["arena_bytes"] < 64 * SIDE * SIDE / 2
    shell("dnn-plan q.onnx --target generic --smallest --recompute 30 -o planned.onnx")
    assert b"plan" not in shell("dnn-emit planned.onnx -o again").stderr
    for cpu in "generic", "cortex-m4":
        check_quantized("q.onnx", cpu, "--smallest", "--recompute", "30")


def test_the_advice_on_a_missed_budget_works():
    save_excited()
    message = shell("dnn-plan m.onnx --budget 100kB", status=1).stderr.decode()
    advice = re.search(r"(--recompute \d+) would meet", message)[1]
    shell(f"dnn-plan m.onnx --budget 100kB {advice}")
    assert b"neither" in shell("dnn-plan m.onnx --budget 1kB", status=1).stderr


@pytest.mark.parametrize("options", ["--recompute -1", "--recompute 5 --whole-layers"])
def test_senseless_recomputation_is_refused(options):
    save_excited()
    assert "--recompute" in refusal(f"dnn-plan m.onnx {options}")


def test_a_skip_connection_is_copied_late():
    graph = Graph([1, 2, SIDE, SIDE])
    skip = graph.add("Conv", "input", filters(8, 2, 1, 1))
    low = graph.add("Conv", graph.add("GlobalAveragePool", skip), filters(120, 8, 1, 1))
    spread = graph.add("Resize", low, "", [1.0, 1.0, SIDE, SIDE], mode="nearest")
    joined = graph.add("Concat", spread, skip, axis=1)
    save_with_samples(graph, graph.add("Conv", joined, filters(2, 128, 1, 1)), 2)
    assert json_of("dnn-plan m.onnx --smallest --json")["arena_bytes"] < 128 * SIDE * SIDE
    assert_same(
        arrays_of("dnn-run m.onnx x.npy --smallest"),
        arrays_of("dnn-run m.onnx x.npy --whole-layers"),
    )


def test_a_skip_connection_that_is_never_whole_is_copied_late_too():
    graph = Graph([1, 2, 8 * SIDE, SIDE])
    skip = graph.add("Conv", "input", filters(4, 2, 1, 1))
    low = graph.add("MaxPool", skip, kernel_shape=[SIDE, SIDE], strides=[SIDE, SIDE])
    low = graph.add("Conv", low, filters(60, 4, 1, 1))
    spread = graph.add("Resize", low, "", [1.0, 1.0, SIDE, SIDE], mode="nearest")
    joined = graph.add("Concat", spread, skip, axis=1)
    graph.save("m.onnx", graph.add("Conv", joined, filters(2, 64, 1, 1)))
    np.save("x.npy", np.random.default_rng(0).normal(size=(1, 2, 8 * SIDE, SIDE)).astype("f"))
    waiting_bytes = SIDE * SIDE * 64 * 4
    options = "--smallest --stream-rows"
    assert json_of(f"dnn-plan m.onnx {options} --json")["arena_bytes"] < waiting_bytes / 4
    assert_same(
        arrays_of(f"dnn-run m.onnx x.npy {options}"),
        arrays_of("dnn-run m.onnx x.npy --whole-layers"),
    )


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_keep_their_bits(seed):
    graph = RandomGraph(seed)
    graph.save("m.onnx")
    np.save("x.npy", graph.samples())
    assert_same(
        arrays_of("dnn-run m.onnx x.npy --smallest --recompute 100"),
        arrays_of("dnn-run m.onnx x.npy --whole-layers"),
    )


def test_a_long_chain_stays_in_bands():
    graph = Graph([1, 2, 1024, 4])
    value = "input"
    for _ in range(300):
        value = graph.add("Conv", value, filters(2, 2, 1, 1))
        value = graph.add("Tanh", value)
    graph.save("m.onnx", value)
    plan = json_of("dnn-plan m.onnx --smallest --stream-rows --json")
    assert plan["arena_bytes"] < 2 * 1024 * 4 * 4 / 8


def test_a_note_says_when_turned_rows_would_be_too_many():
    graph = Graph([1, 1 << 20, 2])
    value = graph.add("MatMul", graph.add("MatMul", "input", filters(2, 2)), filters(2, 2))
    graph.save("m.onnx", value)
    message = shell("dnn-plan m.onnx --smallest --stream-rows").stderr.decode()
    assert message.count("might be smaller was not tried") == 1
    assert "rows in all" in message
