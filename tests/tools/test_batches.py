"""Which graphs take an array's samples one at a time. Results must be those of the whole batch."""

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto
from onnx_models import ints, noise
from support import arrays_of, assert_close, run_onnxruntime, run_onnxruntime_on_each, shell


def size(graph, value, axis):
    return graph.add("Slice", graph.add("Shape", value), ints(axis), ints(axis + 1))


def sizes(graph, *items):
    lists = [item if isinstance(item, str) else ints(item) for item in items]
    return graph.add("Concat", *lists, axis=0)


def batch_of(graph):
    return size(graph, "input", 0)


def as_float(graph, value):
    return graph.add("Cast", value, to=TensorProto.FLOAT)


def packed_attention(graph):
    """Queries, keys and values lie before the batch axis, as in PP-OCR."""
    packed = graph.add("MatMul", "input", noise(6, 18))
    target = graph.add("Cast", sizes(graph, batch_of(graph), 4, 3, 2, 3), to=TensorProto.INT32)
    packed = graph.add("Reshape", packed, graph.add("Cast", target, to=TensorProto.INT64))
    packed = graph.add("Transpose", packed, perm=[2, 0, 3, 1, 4])
    q, k, v = (graph.add("Gather", packed, np.int64(index)) for index in range(3))
    scores = graph.add("MatMul", q, graph.add("Transpose", k, perm=[0, 1, 3, 2]))
    return graph.add("MatMul", graph.add("Softmax", scores), v)


def time_first(graph):
    """The heads share an axis with the batch, as in PyTorch's attention."""
    x = graph.add("MatMul", graph.add("Transpose", "input", perm=[1, 0, 2]), noise(6, 6))
    x = graph.add("LayerNormalization", x, noise(6))
    x = graph.add("Transpose", graph.add("Reshape", x, ints(4, -1, 3)), perm=[1, 0, 2])
    x = graph.add("MatMul", x, graph.add("Transpose", x, perm=[0, 2, 1]))
    x = graph.add("Reshape", graph.add("Transpose", x, perm=[1, 0, 2]), ints(4, -1, 8))
    return graph.add("ReduceMean", x, ints(0), keepdims=0)


def anchors(graph):
    width = graph.add("Squeeze", as_float(graph, size(graph, "input", 2)))
    return graph.add("Add", "input", graph.add("Range", 0.0, width, 1.0))


def class_token(graph):
    token = graph.add("Expand", noise(1, 1, 6), sizes(graph, batch_of(graph), 1, 1))
    return graph.add("Concat", token, "input", axis=1)


def slice_of_whole_batch(graph):
    return graph.add("Slice", "input", ints(0, 1), sizes(graph, batch_of(graph), 3), ints(0, 1))


def recurrent(graph):
    x = graph.add("Transpose", "input", perm=[1, 0, 2])
    first = graph.add("Expand", noise(1, 1, 2), sizes(graph, 1, batch_of(graph), 2))
    x = graph.add("GRU", x, noise(1, 6, 6), noise(1, 6, 2), "", "", first, hidden_size=2)
    return graph.add("Transpose", x, perm=[2, 0, 1, 3])


def divided_by_batch(graph):
    return graph.add("Div", "input", as_float(graph, batch_of(graph)))


def numbered_samples(graph):
    count = graph.add("Squeeze", as_float(graph, batch_of(graph)))
    numbers = graph.add("Reshape", graph.add("Range", 0.0, count, 1.0), ints(-1, 1, 1))
    return graph.add("Add", "input", numbers)


def softmax_over_moved_batch(graph):
    x = graph.add("Softmax", graph.add("Transpose", "input", perm=[1, 2, 0]))
    return graph.add("Transpose", x, perm=[2, 0, 1])


def scrambled(graph):
    x = graph.add("Transpose", "input", perm=[1, 0, 2])
    return graph.add("Reshape", x, ints(-1, 4, 6))


def reversed_moved_batch(graph):
    x = graph.add("Transpose", "input", perm=[1, 0, 2])
    x = graph.add("Slice", x, ints(-1), ints(-99), ints(1), ints(-1))
    return graph.add("Transpose", x, perm=[1, 0, 2])


def slice_from_batch_size(graph):
    x = graph.add("Reshape", "input", ints(0, 24))
    return graph.add(
        "Slice", x, batch_of(graph), graph.add("Add", batch_of(graph), ints(2)), ints(1)
    )


def recurrent_over_samples(graph):
    return graph.add("GRU", "input", noise(1, 6, 6), noise(1, 6, 2), hidden_size=2)


APART = [packed_attention, time_first, anchors, class_token, slice_of_whole_batch, recurrent]
MIXED = [
    divided_by_batch,
    numbered_samples,
    softmax_over_moved_batch,
    scrambled,
    reversed_moved_batch,
    slice_from_batch_size,
    recurrent_over_samples,
]


def save(build, declared):
    graph = Graph([declared, 4, 6])
    graph.save("model.onnx", build(graph))


def folded_batch():
    shell("dnn-fold model.onnx -o folded.onnx")
    return onnx.load("folded.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value


@pytest.mark.parametrize("declared", ["n", 3])
@pytest.mark.parametrize("build", APART + MIXED)
def test_computed_shapes(build, declared):
    save(build, declared)
    samples = noise(3, 4, 6)
    np.save("input.npy", samples)
    expected = run_onnxruntime("model.onnx", samples)
    assert_close(arrays_of("dnn-run model.onnx input.npy"), expected)
    if build in APART:
        assert folded_batch() == 1
        assert_close(run_onnxruntime_on_each("folded.onnx", samples), expected)


@pytest.mark.parametrize(
    "build",
    [
        lambda g: g.add("Resize", "input", "", "", ints(4, 4, 4, 6)),
        lambda g: g.add("Resize", "input", "", "", ints(6, 4), axes=[3, 0]),
        lambda g: g.add("Expand", g.add("GlobalMaxPool", "input"), ints(4, 4, 2, 3)),
        lambda g: g.add("Add", "input", g.add("Expand", noise(4, 1, 1), ints(4, 4, 2, 3))),
        lambda g: g.add("Concat", np.tile(noise(1, 1, 2, 3), (4, 1, 1, 1)), "input", axis=1),
    ],
)
def test_a_batch_size_in_constants_is_taken_out(build):
    graph = Graph([4, 4, 2, 3])
    graph.save("model.onnx", build(graph))
    samples = noise(4, 4, 2, 3)
    np.save("input.npy", samples[:3])
    (expected,) = run_onnxruntime("model.onnx", samples)
    assert_close(arrays_of("dnn-run model.onnx input.npy"), [expected[:3]])
    assert folded_batch() == 1


def test_a_constant_that_differs_by_sample_keeps_the_batch():
    graph = Graph([4, 5])
    graph.save("model.onnx", graph.add("Add", "input", noise(4, 5)))
    assert folded_batch() == 4
