"""Attention, detection heads and repeats keep their rows through reshapes and transposes."""

import json
import math
import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx_models import ints, noise, samples_for
from opencl import needs_opencl, on_device
from support import arrays_of, assert_close, assert_same, json_of, run_onnxruntime, shell
from test_emit_results import check_quantized
from test_strips import seeds

SMALLEST = "--smallest --stream-rows"


def weights(*shape):
    return noise(*shape) / np.float32(math.sqrt(math.prod(shape[1:])))


def reshape(graph, value, *shape):
    return graph.add("Reshape", value, ints(*shape))


def transpose(graph, value, *order):
    return graph.add("Transpose", value, perm=order)


def cut(graph, value, axis, start, end):
    return graph.add("Slice", value, ints(start), ints(end), ints(axis))


def save(graph, *outputs):
    graph.save("m.onnx", *outputs)
    np.save("x.npy", samples_for(graph)[0])


def check_floats():
    expected = run_onnxruntime("m.onnx", np.load("x.npy"))
    whole = arrays_of("dnn-run m.onnx x.npy --whole-layers")
    assert_close(whole, expected)
    assert_same(arrays_of(f"dnn-run m.onnx x.npy {SMALLEST}"), whole)
    assert b"planning again" not in shell(f"dnn-plan m.onnx {SMALLEST}").stderr
    return expected


def save_transformer(side=9, heads=3, depth=20):
    tokens, width = side * side + 1, heads * depth
    graph = Graph([1, 3, side, side])
    patches = reshape(graph, graph.add("Conv", "input", weights(width, 3, 1, 1)), 1, width, -1)
    x = graph.add("Concat", noise(1, 1, width), transpose(graph, patches, 0, 2, 1), axis=1)
    normal = graph.add("LayerNormalization", x, noise(width), noise(width, seed=1))
    all_three = graph.add("MatMul", normal, weights(3 * width, width).T)
    by_heads = transpose(graph, reshape(graph, all_three, 1, tokens, -1, depth), 0, 2, 1, 3)
    q, k, v = (cut(graph, by_heads, 1, i * heads, (i + 1) * heads) for i in range(3))
    scores = graph.add("MatMul", graph.add("Mul", q, 0.2), transpose(graph, k, 0, 1, 3, 2))
    mixed = graph.add("MatMul", graph.add("Softmax", scores), v)
    mixed = reshape(graph, transpose(graph, mixed, 0, 2, 1, 3), 1, tokens, width)
    save(graph, graph.add("Add", x, graph.add("MatMul", mixed, weights(width, width))))
    return tokens * width * 4


def save_image_attention(side=12, heads=2, depth=8):
    """With the tokens as the last axis, so that both products are written transposed."""
    graph = Graph([1, 3, side, side])
    all_three = graph.add("Conv", "input", weights(heads * 3 * depth, 3, 1, 1))
    by_heads = reshape(graph, all_three, 1, heads, 3 * depth, -1)
    q, k, v = (cut(graph, by_heads, 2, i * depth, (i + 1) * depth) for i in range(3))
    shares = graph.add("Softmax", graph.add("MatMul", transpose(graph, q, 0, 1, 3, 2), k))
    mixed = graph.add("MatMul", v, transpose(graph, shares, 0, 1, 3, 2))
    image = reshape(graph, mixed, 1, -1, side, side)
    save(graph, graph.add("Conv", image, weights(4, heads * depth, 3, 3)))
    return heads * side**4 * 4


def save_window_attention(side=24, window=4, heads=2, depth=8):
    width, count = heads * depth, side // window
    graph = Graph([1, 3, side, side])
    pixels = transpose(graph, graph.add("Conv", "input", weights(width, 3, 1, 1)), 0, 2, 3, 1)
    tiles = transpose(graph, reshape(graph, pixels, count, window, count, -1), 0, 2, 1, 3)
    tokens = reshape(graph, tiles, count**2, window**2, width)
    all_three = graph.add("MatMul", tokens, weights(3 * width, width).T)
    all_three = reshape(graph, all_three, count**2, window**2, 3, heads, depth)
    all_three = transpose(graph, all_three, 2, 0, 3, 1, 4)
    q, k, v = (graph.add("Gather", all_three, np.int64(i)) for i in range(3))
    scores = graph.add("MatMul", q, transpose(graph, k, 0, 1, 3, 2))
    scores = graph.add("Add", scores, noise(1, heads, window**2, window**2))
    mixed = transpose(graph, graph.add("MatMul", graph.add("Softmax", scores), v), 0, 2, 1, 3)
    tiles = transpose(graph, reshape(graph, mixed, count, count, window, -1), 0, 2, 1, 3)
    image = transpose(graph, reshape(graph, tiles, 1, side, side, width), 0, 3, 1, 2)
    save(graph, graph.add("Conv", image, weights(4, width, 3, 3)))
    return side * side * 3 * width * 4


def save_detector(side=32, classes=20, bins=8):
    graph = Graph([1, 3, side, side])
    levels = [
        graph.add("Conv", "input", weights(4 * bins + classes, 3, step, step), strides=[step] * 2)
        for step in (1, 2, 4)
    ]
    anchors = side * side * 21 // 16
    flat = [reshape(graph, level, 1, 4 * bins + classes, -1) for level in levels]
    joined = graph.add("Concat", *flat, axis=2)
    logits = reshape(graph, cut(graph, joined, 1, 0, 4 * bins), 1, 4, bins, anchors)
    shares = graph.add("Softmax", transpose(graph, logits, 0, 2, 1, 3), axis=1)
    sides = reshape(graph, graph.add("Conv", shares, weights(1, bins, 1, 1)), 1, 4, anchors)
    low = graph.add("Sub", noise(1, 2, anchors), cut(graph, sides, 1, 0, 2))
    high = graph.add("Add", noise(1, 2, anchors), cut(graph, sides, 1, 2, 4))
    boxes = graph.add("Mul", graph.add("Concat", low, high, axis=1), noise(1, anchors))
    scores = graph.add("Sigmoid", cut(graph, joined, 1, 4 * bins, 4 * bins + classes))
    save(graph, graph.add("Concat", boxes, scores, axis=1))
    return (4 + classes) * anchors * 4


MODELS = [save_transformer, save_image_attention, save_window_attention, save_detector]


def test_attention_holds_only_its_queries_keys_values_and_input():
    token_bytes = save_transformer()
    check_floats()
    plan = json_of(f"dnn-plan m.onnx {SMALLEST} --json")
    assert plan["arena_bytes"] < 4.2 * token_bytes
    operations = [layer["operation"] for layer in plan["layers"]]
    assert "gather" not in operations[operations.index("layer_norm") :]


@pytest.mark.parametrize("save_model", MODELS[1:])
def test_the_largest_tensor_is_never_whole(save_model):
    largest_bytes = save_model()
    check_floats()
    assert json_of(f"dnn-plan m.onnx {SMALLEST} --json")["arena_bytes"] < largest_bytes / 2


@pytest.mark.parametrize("save_model", MODELS)
@pytest.mark.parametrize("bits", [8, 16])
def test_integers_are_those_of_a_dump_and_of_the_reference(save_model, bits):
    save_model()
    shell(f"dnn-quantize m.onnx x.npy --no-tuning --activation-bits {bits} -o q.onnx")
    banded = arrays_of(f"dnn-run q.onnx x.npy {SMALLEST}")
    assert_same(banded, arrays_of("dnn-run q.onnx x.npy --backend reference --dump layers"))
    assert_close(banded, run_onnxruntime("q.onnx", np.load("x.npy")), 0.02)


@pytest.mark.parametrize("save_model", MODELS[1:3])
def test_emitted_attention(save_model):
    save_model(side=8)
    shell("dnn-emit m.onnx x.npy --cpu generic --smallest --self-test -o net")
    Path("main.c").write_text(
        '#include "net.h"\nstatic uint32_t arena[NET_ARENA_BYTES / 4 + 1];\n'
        "int main(void) { return net_self_test(arena) != 0; }\n"
    )
    shell("grep -q 'has_flipped_right = true' net/*.c")
    shell("cc -Inet main.c net/*.c -lm -o self_test && ./self_test")
    shell("dnn-quantize m.onnx x.npy --no-tuning -o q.onnx")
    check_quantized("q.onnx", "generic", "--smallest")


@needs_opencl
@pytest.mark.parametrize("save_model", MODELS)
def test_on_a_device(save_model):
    save_model()
    assert_close(on_device("m.onnx x.npy --smallest"), run_onnxruntime("m.onnx", np.load("x.npy")))


def test_a_plan_with_kept_rows_is_stored_and_used():
    save_detector()
    shell(f"dnn-plan m.onnx {SMALLEST} -o planned.onnx")
    properties = {item.key: item.value for item in onnx.load("planned.onnx").metadata_props}
    assert "\nkept\n" in properties["dnn.plan"]
    assert not shell("dnn-run planned.onnx x.npy --stats stats.json -o y.npy").stderr
    arena_bytes = json.loads(Path("stats.json").read_text())["arena_bytes"]
    assert f"\narena {arena_bytes}\n" in properties["dnn.plan"]
    assert_close([np.load("y.npy")], run_onnxruntime("m.onnx", np.load("x.npy")))


@pytest.mark.parametrize("has_channels_last", [True, False])
def test_upsampling_by_tile_and_reshape_goes_by_bands(has_channels_last):
    side, channels = 48, 16
    graph = Graph([1, 2, side, side])
    value = graph.add("Conv", "input", weights(channels, 2, 1, 1))
    shape = [1, side, side, channels] if has_channels_last else [1, channels, side, side]
    value = transpose(graph, value, 0, 2, 3, 1) if has_channels_last else value
    for axis in (1, 2) if has_channels_last else (2, 3):
        repeats = [2 if i == axis + 1 else 1 for i in range(5)]
        value = graph.add("Tile", graph.add("Unsqueeze", value, ints(axis + 1)), ints(*repeats))
        shape[axis] *= 2
        value = reshape(graph, value, *shape)
    value = transpose(graph, value, 0, 3, 1, 2) if has_channels_last else value
    save(graph, graph.add("Conv", value, weights(2, channels, 3, 3)))
    check_floats()
    row_bytes = 2 * side * channels * 4
    assert json_of(f"dnn-plan m.onnx {SMALLEST} --json")["arena_bytes"] < 8 * row_bytes


class RandomViews:
    """An image that is reshaped, transposed and sliced, between operations that can keep rows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shape = [self.random.choice(sizes) for sizes in ((1, 1, 2), (1, 4, 6), (2, 4), (3, 4))]
        self.graph = Graph(self.shape)
        self.value = self.graph.add("Tanh", "input")
        views = [
            self.merge,
            self.merge,
            self.split,
            self.permute,
            self.slice,
            self.repeat,
            self.pick,
        ]
        operations = [
            self.add,
            self.softmax,
            self.join,
            self.dense,
            self.mix,
            self.attend,
            self.pad,
        ]
        for _ in range(4):
            for _ in range(self.random.randint(0, 2)):
                self.random.choice(views)(self.random.randrange(len(self.shape)))
            self.random.choice(operations)(self.random.randrange(len(self.shape)))

    def apply(self, kind, *others, **attributes):
        self.value = self.graph.add(kind, self.value, *others, **attributes)

    def merge(self, axis):
        if len(self.shape) > 2:
            self.shape[axis : axis + 2] = [math.prod(self.shape[axis : axis + 2])]
            self.apply("Reshape", ints(*self.shape))

    def split(self, axis):
        size = self.shape[axis]
        if len(self.shape) < 5:
            outer = self.random.choice([n for n in range(1, size + 1) if size % n == 0])
            self.shape[axis : axis + 1] = [outer, size // outer]
            self.apply("Reshape", ints(*self.shape))

    def permute(self, _):
        order = self.random.sample(range(len(self.shape)), len(self.shape))
        self.shape = [self.shape[axis] for axis in order]
        self.apply("Transpose", perm=order)

    def slice(self, axis):
        start = self.shape[axis] // 2
        self.value = cut(self.graph, self.value, axis, start, self.shape[axis])
        self.shape[axis] -= start

    def pick(self, axis):
        self.apply("Gather", ints(-1), axis=axis)
        self.shape[axis] = 1

    def pad(self, axis):
        self.apply("Pad", ints(1, 2), np.float32(0.5), ints(axis))
        self.shape[axis] += 3

    def repeat(self, axis):
        self.shape[axis] *= 2
        self.apply("Tile", ints(*(1 + (i == axis) for i in range(len(self.shape)))))

    def add(self, _):
        other = noise(*(self.random.choice((1, size)) for size in self.shape))
        if self.random.random() < 0.5:
            self.apply("Add", other)
        else:
            self.apply("Sub", self.graph.add("Sin", self.value))
            self.value = self.graph.add("Where", other > 0, self.value, other)

    def softmax(self, axis):
        self.apply("Softmax", axis=axis)

    def join(self, axis):
        length = self.random.randint(1, self.shape[axis])
        self.apply("Concat", cut(self.graph, self.value, axis, 0, length), axis=axis)
        self.shape[axis] += length

    def dense(self, _):
        self.apply("MatMul", weights(6, self.shape[-1]).T)
        self.shape[-1] = 6
        self.apply("LayerNormalization", noise(6), epsilon=0.1)

    def mix(self, _):
        if len(self.shape) in (3, 4):
            self.apply("Conv", weights(2, self.shape[1], *[1] * (len(self.shape) - 2)))
            self.shape[1] = 2

    def attend(self, _):
        rank = len(self.shape)
        flipped = transpose(self.graph, self.value, *range(rank - 2), rank - 1, rank - 2)
        scores = self.graph.add("Tanh", self.graph.add("MatMul", self.value, flipped))
        self.value = self.graph.add("MatMul", scores, self.value)
        if self.random.random() < 0.5:
            self.value = self.graph.add("MatMul", flipped, self.graph.add("Tanh", scores))
            self.shape[-2:] = self.shape[:-3:-1]
        self.apply("Tanh")


@pytest.mark.parametrize("seed", seeds(40, 400))
def test_random_views(seed):
    views = RandomViews(seed)
    save(views.graph, views.value)
    check_floats()


@pytest.mark.parametrize("options", ["", "--whole-layers", SMALLEST])
def test_one_channel_of_a_concatenation_is_transposed(options):
    """Its values are not adjacent in memory, although their stride in the layout is 1."""
    draw = np.random.default_rng(0).normal
    graph = Graph([1, 3, 16, 16])
    mask = graph.add("Conv", "input", draw(size=(1, 3, 1, 1)))
    joined = graph.add("Concat", "input", mask, axis=1)
    turned = graph.add("Transpose", mask, perm=[0, 1, 3, 2])
    graph.save(
        "m.onnx",
        graph.add("Conv", joined, draw(size=(4, 4, 3, 3))),
        graph.add("Conv", turned, draw(size=(4, 1, 3, 3))),
    )
    sample = draw(size=(1, 3, 16, 16)).astype(np.float32)
    np.save("x.npy", sample)
    assert_close(arrays_of(f"dnn-run m.onnx x.npy {options}"), run_onnxruntime("m.onnx", sample))
