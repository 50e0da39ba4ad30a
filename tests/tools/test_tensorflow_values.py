"""TensorFlow's comparisons and computed indices, against their definitions."""

from pathlib import Path

import numpy as np
import pytest
from support import assert_close
from tensorflow_models import Graph, as_binary
from ways import run_every_way

CASES = {}


def case(build):
    """A case adds outputs to the graph, given its input by name and by value, and lists theirs."""
    CASES[build.__name__] = build
    return build


def built(name):
    graph = Graph()
    x = graph.input(1, 4, 5, 3, declared=[1, 4, 5, 3])
    return graph, CASES[name](graph, x, graph.feeds[x])


@case
def logic(g, x, a):
    above, other = g.op("Greater", x, [0.0, 0.5, -1]), g.op("NotEqual", g.op("Relu", x), 0.0)
    p, q = a > np.float32([0, 0.5, -1]), a > 0
    g.op("LogicalAnd", above, g.op("LogicalNot", other))
    g.op("All", g.op("LogicalOr", above, other), [3])
    g.op("Any", above, [1], keep_dims=True)
    g.op("SelectV2", above, x, 7.0)
    g.op("Select", [False], x, g.op("ZerosLike", x))
    special = g.op("Log", g.op("Floor", x))
    for test in ("IsNan", "IsInf", "IsFinite"):
        g.op(test, special)
    chosen = [np.where(p, a, 7), 0 * a]
    kinds = [a < 0, (a >= 0) & (a < 1), a >= 1]
    return [p & ~q, (p | q).all(3), p.any(1, keepdims=True), *chosen, *kinds]


@case
def arithmetic(g, x, a):
    b = np.float32([0.75, -0.5, 2])
    for name in ("FloorMod", "TruncateMod", "Atan2"):
        g.op(name, x, b)
    g.op("Sinh", x)
    g.op("Cumsum", x, -2, exclusive=True, reverse=True)
    later = np.flip(np.flip(a, 2).cumsum(2), 2) - a
    return [a % b, np.fmod(a, b), np.arctan2(a, b), np.sinh(a), later]


@case
def indices(g, x, a):
    g.op("TopKV2", x, 2)
    order = np.argsort(-a)[..., :2]
    best, places = g.op("ArgMax", x, 3), a.argmax(3)
    g.op("OneHot", best, 2, 5.0, -1.0)
    g.op("GatherV2", x, best, 3, batch_dims=3)
    g.op("TensorScatterMax", x, [[0, 1], [0, 1]], np.full((2, 5, 3), [[[0.5]], [[0]]]))
    g.op("MatrixBandPart", x, 2, 0)
    raised = a.copy()
    raised[0, 1] = np.maximum(a[0, 1], 0.5)
    hot = np.where(places[..., None] == np.arange(2), np.float32(5), np.float32(-1))
    ranked = [np.take_along_axis(a, order, 3), order.astype(np.int32)]
    return [*ranked, hot, a.max(3), raised, np.triu(np.tril(a), -2)]


@pytest.mark.parametrize("name", CASES)
def test_by_definition(name):
    graph, expected = built(name)
    Path("model.pb").write_bytes(as_binary(graph.message()))
    np.save("input.npy", *graph.feeds.values())
    assert_close(run_every_way("model.pb"), expected, 1e-6)
