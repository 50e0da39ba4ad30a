"""Planes that are held in memory, as with --repeat, change into pixels and back directly."""

import numpy as np
import pytest
from graphs import Graph
from onnx_models import noise
from support import arrays_of, assert_same


@pytest.mark.parametrize(
    "shape",
    [
        [1, 6, 41, 70],
        [1, 1, 3, 9],
        [1, 2, 3, 8],
        [2, 3, 5, 13],
        [1, 3, 2, 1],
        [1, 4, 3, 8],
        [1, 7, 3, 10],
    ],
)
@pytest.mark.parametrize(
    "options",
    ["--threads 3", "--smallest --stream-rows", "--smallest --stream-rows --recompute 200"],
)
def test_held_planes_reach_their_pixels(shape, options):
    graph = Graph(shape)
    graph.save("model.onnx", graph.add("MaxPool", "input", kernel_shape=[2, 1]))
    sample = noise(*shape)
    np.save("input.npy", sample)
    expected = np.maximum(sample[:, :, 1:], sample[:, :, :-1])
    assert_same(arrays_of(f"dnn-run model.onnx input.npy --repeat 2 {options}"), [expected])
