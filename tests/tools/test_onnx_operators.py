"""Single operators with awkward parameters, and the patterns that folding recognises."""

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto
from onnx_models import add_input, check, check_file, check_node, ints, kinds_in, noise
from support import arrays_of, assert_close, shell

IMAGE = [1, 6, 7, 9]


@pytest.mark.parametrize(
    ("kind", "shape", "weights", "attributes"),
    [
        ("Conv", [2, 4, 7, 9], [6, 4, 3, 2], {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
        ("Conv", IMAGE, [6, 1, 4, 3], {"group": 6}),
        ("Conv", IMAGE, [140, 3, 2, 2], {"group": 2, "dilations": [2, 3]}),
        ("Conv", [1, 4, 11], [5, 4, 3], {"auto_pad": "SAME_LOWER", "strides": [2]}),
        ("ConvTranspose", IMAGE, [6, 2, 3, 2], {"group": 3, "strides": [2, 3]}),
        ("ConvTranspose", [1, 4, 5], [4, 3, 4], {"strides": [2], "pads": [1, 2]}),
    ],
)
@pytest.mark.parametrize("computed", ["", "weights", "weights bias"])
def test_convolution(kind, shape, weights, attributes, computed):
    graph = Graph(shape)
    channels = weights[0] if kind == "Conv" else weights[1] * attributes.get("group", 1)
    operands = [
        add_input(graph, name, size) if name in computed else noise(*size)
        for name, size in (("weights", weights), ("bias", [channels]))
    ]
    check(graph, graph.add("Relu", graph.add(kind, "input", *operands, **attributes)))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([3, 4], [4, 5]),
        ([2, 3, 4, 5], [2, 3, 5, 6]),
        ([2, 1, 4, 5], [3, 5, 2]),
        ([4, 1], [2, 1, 3]),
        ([5], [2, 5, 3]),
        ([2, 3, 5], [5]),
        ([5], [5]),
    ],
)
@pytest.mark.parametrize("constant", [None, 0, 1])
def test_matmul(left, right, constant):
    graph = Graph(right if constant == 0 else left)
    if constant is None:
        operands = ["input", add_input(graph, "right", right)]
    else:
        operands = [noise(*left), "input"] if constant == 0 else ["input", noise(*right)]
    check(graph, graph.add("MatMul", *operands))


@pytest.mark.parametrize("kind", ["L1", "L2", "Max", "Mean", "Min", "Sum", "SumSquare"])
def test_reductions(kind):
    graph = Graph([2, 6, 7, 9])
    choices = [(1,), (2, 3), (3,), (1, 2), (0, 2), (1, 2, 3)]
    sources = ["input", graph.add("Transpose", "input", perm=[0, 2, 3, 1]), noise(2, 3, 4, 5)]
    results = [
        graph.add(f"Reduce{kind}", source, ints(*axes), keepdims=len(axes) % 2)
        for source in sources
        for axes in choices
    ]
    check(graph, *results)


@pytest.mark.parametrize("kind", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(("shape", "axis"), [(IMAGE, 1), (IMAGE, 2), ([3, 1000], -1)])
def test_positions_take_the_first_of_equals(kind, shape, axis):
    graph = Graph(shape)
    positions = graph.add(kind, graph.add("Round", "input"), axis=axis, keepdims=0)
    casts = [graph.add("Cast", positions, to=to) for to in (TensorProto.INT32, TensorProto.FLOAT)]
    check(graph, positions, *casts)


@pytest.mark.parametrize(
    ("kind", "shape", "parameters", "attributes"),
    [
        ("InstanceNormalization", [2, 6, 7, 9], [6], {"epsilon": 0.01}),
        ("InstanceNormalization", [1, 6, 11], [6], {}),
        ("LayerNormalization", IMAGE, [9], {}),
        ("LayerNormalization", IMAGE, [7, 9], {"axis": 2, "epsilon": 0.1}),
        ("LayerNormalization", IMAGE, [6, 7, 9], {"axis": 1}),
        ("GroupNormalization", [2, 6, 7, 9], [6], {"num_groups": 2}),
    ],
)
def test_norms(kind, shape, parameters, attributes):
    graph = Graph(shape)
    moved = graph.add("Add", "input", 20.0)
    result = graph.add(kind, moved, noise(*parameters), noise(*parameters, seed=1), **attributes)
    check(graph, result if kind != "GroupNormalization" else graph.add("Reshape", result, ints(-1)))


@pytest.mark.parametrize(("power", "axis"), [(1, -1), (2, 1)])
def test_lp_norm_of_zeros_is_zero(power, axis):
    graph = Graph([1, 2, 7, 3])
    check(graph, graph.add("LpNormalization", graph.add("Relu", "input"), p=power, axis=axis))


@pytest.mark.parametrize(
    "rule",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(mode, rule):
    graph = Graph([2, 3, 7, 9])
    options = {"mode": mode, "coordinate_transformation_mode": rule}
    results = [
        graph.add("Resize", "input", "", [1.0, 1, 2, 3], **options),
        graph.add("Resize", "input", "", "", ints(2, 3, 4, 13), **options),
        graph.add("Resize", "input", "", [1.0, 1, 1.7, 0.6], **options),
    ]
    check(graph, *results)


@pytest.mark.parametrize(
    ("shape", "scales", "options"),
    [
        (IMAGE, [1, 1, 0.5, 0.4], {"mode": "linear", "antialias": 1}),
        (IMAGE, [1, 1, 0.5, 2], {"mode": "cubic", "antialias": 1}),
        (IMAGE, [1, 1, 2, 2], {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5}),
        (IMAGE, [1, 2, 3, 1], {"mode": "linear"}),
        ([2, 3, 8], [1, 1, 2.5], {"mode": "linear"}),
    ],
)
def test_resize_filters_and_layouts(shape, scales, options):
    check_node("Resize", shape, "", np.float32(scales), **options)


def test_tile_and_assignment_to_a_slice():
    graph = Graph([1, 3, 4, 5])
    places = np.array([[[0, c, y, x] for x in (0, -2)] for c in range(3) for y in range(4)])
    assigned = graph.add("ScatterND", "input", places, noise(12, 2))
    rows = graph.add("Slice", assigned, ints(1), ints(2), ints(1))
    twice = graph.add("ScatterND", assigned, ints(0, 2).reshape(1, 1, 2), rows)
    check(graph, graph.add("Tile", twice, ints(1, 2, 1, 3)))


@pytest.mark.parametrize("options", [{}, {"exclusive": 1}, {"reverse": 1}])
def test_running_sums_of_constants(options):
    graph = Graph(IMAGE)
    sums = [graph.add("CumSum", noise(6, 7, 9), np.int64(axis), **options) for axis in (0, 1, -1)]
    check(graph, graph.add("Sum", "input", *sums))


def test_standardized_weights():
    graph = Graph(IMAGE)
    parameters = [noise(4), noise(4, seed=1), np.zeros(4), np.ones(4)]
    rows = graph.add("BatchNormalization", noise(1, 4, 54), *parameters, training_mode=1)
    graph.nodes[-1].output.extend(["running_mean", "running_variance"])
    check(graph, graph.add("Conv", "input", graph.add("Reshape", rows, ints(4, 6, 3, 3))))
    assert kinds_in("folded.onnx") == ["Conv"]


def test_a_dense_block_extends_its_concatenations():
    graph = Graph(IMAGE)
    parts = ["input"]
    for channels in (6, 8, 10):
        joined = graph.add("Concat", *parts, axis=1)
        parts.append(graph.add("Conv", joined, noise(2, channels, 1, 1)))
    other_order = graph.add("Concat", "input", *parts[:0:-1], parts[1], axis=1)
    check(graph, other_order)
    joins = [node for node in onnx.load("folded.onnx").graph.node if node.op_type == "Concat"]
    assert [len(node.input) for node in joins] == [1, 2, 2, 5]


def test_bytes_in_and_out():
    graph = Graph([])
    graph.inputs.clear()
    pixels = add_input(graph, "pixels", [1, 3, 4, 5], TensorProto.UINT8)
    scaled = graph.add("Mul", graph.add("Cast", pixels, to=TensorProto.FLOAT), 0.7)
    graph.save("model.onnx", graph.add("Cast", scaled, to=TensorProto.UINT8))
    check_file([np.arange(0, 240, 4, dtype=np.uint8).reshape(1, 3, 4, 5)], tolerance=0)


def gelu(graph, x, root=2**0.5):
    gate = graph.add("Add", graph.add("Erf", graph.add("Div", x, root)), 1.0)
    return graph.add("Mul", graph.add("Mul", x, gate), 0.5)


def keras_gelu(graph, x):
    gate = graph.add("Add", 1.0, graph.add("Erf", graph.add("Mul", x, 0.5**0.5)))
    return graph.add("Mul", graph.add("Mul", 0.5, x), gate)


def clipped(graph, x, shift=3.0):
    return graph.add("Clip", graph.add("Add", x, shift), 0.0, 6.0)


def layer_norm(graph, x, axis, variance_axis=None):
    along = [6 if axis == 1 else 1, 1, 9 if axis == 3 else 1]
    centred = graph.add("Sub", x, graph.add("ReduceMean", x, ints(axis)))
    squares = graph.add("Pow", centred, 2.0)
    variance = graph.add("ReduceMean", squares, ints(variance_axis or axis))
    unit = graph.add("Div", centred, graph.add("Sqrt", graph.add("Add", variance, 0.01)))
    return graph.add("Add", graph.add("Mul", noise(*along), unit), noise(*along, seed=1))


SPELLINGS = {
    "Gelu": [gelu, keras_gelu],
    "HardSigmoid": [lambda g, x: g.add("Div", clipped(g, x), 6.0)],
    "HardSwish": [
        lambda g, x: g.add("Div", g.add("Mul", x, clipped(g, x)), 6.0),
        lambda g, x: g.add("Mul", g.add("Mul", clipped(g, x), 1 / 6), x),
        lambda g, x: g.add("Mul", x, g.add("HardSigmoid", x, alpha=1 / 6)),
    ],
    "LayerNormalization": [lambda g, x: layer_norm(g, x, 3)],
    "Mish": [lambda g, x: g.add("Mul", x, g.add("Tanh", g.add("Softplus", x)))],
    "Transpose LayerNormalization Transpose": [lambda g, x: layer_norm(g, x, 1)],
}

NEAR_MISSES = [
    lambda g, x: gelu(g, x, root=1.5),
    lambda g, x: g.add("Div", g.add("Mul", x, clipped(g, x, shift=2.0)), 6.0),
    lambda g, x: g.add("Mul", x, g.add("HardSigmoid", x)),
    lambda g, x: g.add("Mul", x, g.add("Mish", x)),
    lambda g, x: g.add("Mul", x, g.add("Sigmoid", g.add("Mul", x, 1.702))),
    lambda g, x: g.add("Mul", g.add("Add", x, 1.0), g.add("Sigmoid", x)),
    lambda g, x: g.add("Mul", x, g.add("Sub", 1.0, g.add("Sigmoid", x))),
    lambda g, x: layer_norm(g, x, 3, variance_axis=2),
]


@pytest.mark.parametrize(
    ("kinds", "spell"), [(kinds, spell) for kinds in SPELLINGS for spell in SPELLINGS[kinds]]
)
def test_spelled_out_layers_are_fused(kinds, spell):
    graph = Graph(IMAGE)
    check(graph, spell(graph, graph.add("PRelu", "input", [3.0])))
    assert kinds_in("folded.onnx") == ["PRelu", *kinds.split()]


@pytest.mark.parametrize("spell", NEAR_MISSES)
def test_what_only_looks_like_them_keeps_its_meaning(spell):
    graph = Graph(IMAGE)
    check(graph, spell(graph, graph.add("PRelu", "input", [3.0])))


def test_silu_is_one_layer_and_is_written_the_same_each_time():
    graph = Graph(IMAGE)
    check(graph, graph.add("Mul", graph.add("Sigmoid", "input"), "input"))
    assert b"(Swish)" in shell("dnn-fold -v model.onnx -o again.onnx").stderr
    shell("dnn-fold folded.onnx | cmp - folded.onnx")
    assert_close(
        arrays_of("dnn-run folded.onnx input.npy --no-fold"),
        arrays_of("dnn-run model.onnx input.npy"),
    )


@pytest.mark.parametrize(
    ("kind", "shape", "constants", "other"),
    [("Conv", [2, 3, 6, 6], [], [2, 3, 3, 3]), ("Gemm", [4, 5], [noise(5, 4)], [4])],
)
def test_weights_as_long_as_the_batch_are_no_samples(kind, shape, constants, other):
    graph = Graph(shape)
    check(graph, graph.add(kind, "input", *constants, add_input(graph, "other", other)))


@pytest.mark.parametrize("pads", [[0, 0], [0, 40], [30, 0]], ids=str)
@pytest.mark.parametrize("size", [49, 256, 1100])
def test_long_windows_on_a_signal(size, pads):
    check_node("Conv", [1, 1, 2000], noise(37, 1, size) / size**0.5, strides=[64], pads=pads)
