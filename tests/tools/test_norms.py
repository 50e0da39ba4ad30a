"""Group norm as PyTorch exports it, and the norms of attention."""

import numpy as np
import pytest
from graphs import Graph
from onnx_models import noise
from support import arrays_of, assert_close, assert_same, json_of, run_onnxruntime


def save_group_norm(shape, groups):
    graph = Graph(shape)
    image = graph.add("MaxPool", "input", kernel_shape=[3, 3], pads=[1] * 4)
    grouped = graph.add("Reshape", image, np.array([shape[0], groups, -1]))
    scales, shifts = np.linspace(0.5, 2, groups), np.linspace(-1, 1, groups)
    normal = graph.add("InstanceNormalization", grouped, scales, shifts)
    restored = graph.add("Reshape", normal, np.array(shape))
    graph.save("m.onnx", graph.add("MaxPool", restored, kernel_shape=[1, 1]))
    sample = noise(*shape) + np.arange(shape[1], dtype=np.float32)[:, None, None]
    np.save("x.npy", sample)
    return run_onnxruntime("m.onnx", sample)


@pytest.mark.parametrize(
    ("shape", "groups"),
    [
        ([1, 24, 9, 7], 1),
        ([1, 24, 9, 7], 4),
        ([2, 24, 5, 7], 3),
        ([1, 6, 1, 40], 2),
        ([1, 6, 4, 5], 6),
        ([1, 6, 4, 5], 4),  # whose groups cut through channels
    ],
)
def test_group_norm_in_every_plan(shape, groups):
    expected = save_group_norm(shape, groups)
    whole = arrays_of("dnn-run m.onnx x.npy --whole-layers")
    assert_close(whole, expected)
    assert_same(arrays_of("dnn-run m.onnx x.npy --smallest --stream-rows --recompute 100"), whole)


def test_group_norm_reads_its_image_as_it_lies():
    save_group_norm([1, 24, 9, 7], 4)
    layers = json_of("dnn-plan m.onnx --json")["layers"]
    moved = [layer["shape"] for layer in layers if layer["operation"] == "transpose"]
    assert all(np.prod([int(size) for size in shape.split("x")]) == 24 for shape in moved)


def test_masked_scores_give_no_subnormal_numbers():
    graph = Graph([4, 49])
    graph.save("m.onnx", graph.add("Softmax", "input"))
    scores = noise(4, 49)
    scores[:, 20:] -= 100
    np.save("x.npy", scores)
    (shares,) = arrays_of("dnn-run m.onnx x.npy")
    assert_close([shares], run_onnxruntime("m.onnx", scores))
    assert not shares[:, 20:].any()


@pytest.mark.parametrize("length", [20, 300])
def test_attention_is_summed_as_it_lies(length):
    graph = Graph([1, 6, 3, length])
    scores = graph.add("Softmax", graph.add("Transpose", "input", perm=[0, 2, 1, 3]))
    raised = graph.add("Sqrt", scores)
    shares = graph.add("Div", raised, graph.add("ReduceSum", raised, np.array([-1])))
    graph.save("m.onnx", graph.add("Transpose", shares, perm=[0, 2, 1, 3]))
    sample = noise(1, 6, 3, length)
    np.save("x.npy", sample)
    whole = arrays_of("dnn-run m.onnx x.npy --no-reuse")
    assert_close(whole, run_onnxruntime("m.onnx", sample))
    for options in "", "--smallest --stream-rows":
        assert_same(arrays_of(f"dnn-run m.onnx x.npy {options}"), whole)
    layers = json_of("dnn-plan m.onnx --json")["layers"]
    assert "transpose" not in {layer["operation"] for layer in layers}
