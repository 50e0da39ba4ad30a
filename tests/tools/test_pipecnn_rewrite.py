"""dnn-fold --for pipecnn, against ONNX Runtime on the original."""

import re

import numpy as np
import onnx
import pytest
from graphs import Graph
from pipecnn_networks import random_chain
from pipecnn_reader import Export
from support import (
    PHOTOS,
    ZOO,
    arrays_of,
    assert_close,
    json_of,
    needs_zoo,
    refusal,
    run_onnxruntime_on_each,
    shell,
    sqnr,
)

REWRITE = "dnn-fold model.onnx --for pipecnn -o plain.onnx"


def assert_rewritten_exactly():
    """Returns the notes."""
    notes = shell(REWRITE).stderr.decode()
    samples = np.load("samples.npy")
    expected = run_onnxruntime_on_each("model.onnx", samples)
    assert_close(run_onnxruntime_on_each("plain.onnx", samples), expected, 1e-5)
    old, new = (onnx.load(name).graph for name in ("model.onnx", "plain.onnx"))
    assert [port.name for port in new.output] == [port.name for port in old.output]
    assert not {"LeakyRelu", "PRelu"} & {node.op_type for node in new.node}
    return notes


@pytest.mark.parametrize("seed", range(20))
def test_a_random_chain_keeps_its_results(seed):
    random_chain(seed, rewritten=True)
    assert "cannot express" not in assert_rewritten_exactly()


@pytest.mark.parametrize("pads", [[0, 0, 1, 1], [1, 1, 0, 0], [0, 1, 1, 0]])
def test_a_pools_edges_are_right_for_values_far_below_zero(pads):
    graph = Graph((1, 32, 5, 6))
    result = graph.add("MaxPool", "input", kernel_shape=[2, 2], pads=pads)
    graph.save("model.onnx", graph.add("MaxPool", result, kernel_shape=[2, 2], pads=pads))
    np.save("samples.npy", np.random.default_rng(0).normal(-900, 300, (2, 32, 5, 6)).astype("f"))
    assert "cannot express" not in assert_rewritten_exactly()


def test_branches_and_inner_outputs_keep_their_values():
    random = np.random.default_rng(0)
    graph = Graph((1, 2, 6, 6))
    first = graph.add("LeakyRelu", "input", alpha=1.5)
    pooled = graph.add("MaxPool", first, kernel_shape=[2, 2], pads=[0, 0, 1, 1])
    second = graph.add("LeakyRelu", graph.add("Add", first, pooled), alpha=0.0)
    third = graph.add("PRelu", second, np.array([0.5, -0.5]).reshape(2, 1, 1))
    graph.save("model.onnx", graph.add("Conv", third, random.normal(size=(3, 2, 3, 3))), third)
    np.save("samples.npy", random.standard_normal((2, 2, 6, 6), np.float32))
    assert "even so, PipeCNN cannot express a sum of tensors" in assert_rewritten_exactly()


def save_leaky_pair():
    graph = Graph((1, 3, 8, 8))
    result = graph.add("LeakyRelu", graph.add("Conv", "input", np.ones((4, 3, 1, 1))))
    result = graph.add("MaxPool", result, kernel_shape=[2, 2], strides=[2, 2])
    graph.save("model.onnx", graph.add("Conv", result, np.ones((5, 4, 3, 3))))
    np.save("samples.npy", np.random.default_rng(0).standard_normal((1, 3, 8, 8), np.float32))


def test_the_note_counts_the_multiplications():
    save_leaky_pair()
    first, second, split = 64 * 4 * 3, 4 * 5 * 4 * 9, 16 * 8 * 4
    counts = f"{first + split + 2 * second} multiplications instead of {first + second}, 1.83 times"
    assert counts in assert_rewritten_exactly()


def test_the_exports_advice_works_and_is_given_only_where_it_helps():
    save_leaky_pair()
    quantize = "dnn-quantize - samples.npy --scheme pipecnn -o fixed.onnx"
    emit = "dnn-emit fixed.onnx --format pipecnn -o out"
    shell(f"{quantize} < model.onnx")
    advice = re.search(r"dnn-fold --for \w+", refusal(emit))[0]
    assert "rewrite the float model" in refusal(f"{advice} fixed.onnx")
    shell(f"{advice} model.onnx | {quantize} && {emit}")
    graph = Graph((1, 3, 8, 8))
    result = graph.add("Conv", "input", np.ones((4, 3, 1, 1)))
    graph.save("model.onnx", graph.add("MaxPool", result, kernel_shape=[3, 3], pads=[1] * 4))
    shell(f"{quantize} < model.onnx")
    assert refusal(emit).endswith("stride-1 pooling in 'maxpool1'")


@needs_zoo
@pytest.mark.release_only
def test_yolo_lite_finds_the_dog_and_the_car_from_the_files():
    cfg = ZOO / "darknet/yolo-lite-voc/tiny-yolov2-trial3.cfg"
    dog = PHOTOS / "dog.jpg"
    photos = " ".join(str(path) for path in sorted(PHOTOS.glob("*.jpg")) if path != dog)
    shell(f"dnn-fold {cfg} --labels {PHOTOS}/voc.names --for pipecnn -o plain.onnx")
    expected = arrays_of(f"dnn-run {cfg} {dog}")
    assert_close(arrays_of(f"dnn-run plain.onnx {dog}"), expected)
    shell(f"dnn-quantize plain.onnx {photos} --scheme pipecnn -o fixed.onnx")
    assert not shell(f"dnn-emit fixed.onnx {dog} --format pipecnn -o data").stderr
    export = Export("data")
    head = export.run(export.image[None])
    assert np.array_equal(head[0], export.golden)
    assert sqnr(head[:, :125] * 2.0 ** -export.precision[-1][2], expected[0]) >= 22
    found = json_of("dnn-decode fixed.onnx data/golden.dat --pipecnn data --vec-size 1 --json")
    assert {"dog", "car"} <= {box["label"] for box in found["boxes"] if box["score"] > 0.5}
