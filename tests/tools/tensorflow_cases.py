"""Graphs whose results TensorFlow has recorded. To record them again, run this file with it."""

from pathlib import Path

import numpy as np
from tensorflow_models import TYPES, Graph, Type, as_binary, as_text

RECORD = Path(__file__).resolve().parents[2] / "testdata/tensorflow/expected.npz"
CASES = {}


def case(build):
    CASES[build.__name__] = build
    return build


def built(name):
    graph = Graph()
    CASES[name](graph)
    return graph


@case
def convolutions(g):
    x = g.input(2, 6, 7, 4)
    g.output(
        g.conv(x, 3, 3, 4, 2, strides=(2, 2)),
        g.conv(x, 2, 4, 4, 1),
        g.conv(x, 3, 2, 4, 2, strides=(1, 3), padding="VALID"),
        g.conv(x, 3, 3, 4, 1, dilations=[1, 2, 3, 1]),
        g.conv(x, 3, 3, 4, 1, padding="EXPLICIT", explicit_paddings=[0, 0, 0, 2, 1, 0, 0, 0]),
        g.conv(x, 3, 3, 2, 4, strides=(3, 3)),
        g.conv(x, 3, 2, 4, 2, op="DepthwiseConv2dNative", strides=(2, 2)),
    )


@case
def open_sizes(g):
    x = g.input(1, 6, 7, 2, declared=[-1, -1, -1, 2])
    y = g.op(
        "MaxPool",
        g.conv(x, 3, 3, 2, 3, strides=(2, 2)),
        ksize=[1, 2, 2, 1],
        strides=[1, 2, 2, 1],
        padding="SAME",
    )
    sides = g.op("StridedSlice", g.op("Shape", x, gives="int32"), [1], [3], [1])
    g.output(g.op("ResizeBilinear", y, sides, align_corners=True))


@case
def transposed_convolutions(g):
    x = g.input(1, 3, 4, 2)
    for padding, size, shape in (
        ("SAME", 3, [1, 6, 7, 1]),
        ("SAME", 1, [1, 6, 8, 1]),
        ("VALID", 3, [1, 8, 9, 1]),
    ):
        g.output(
            g.op(
                "Conv2DBackpropInput",
                shape,
                g.normal(size, size, 1, 2),
                x,
                gives="float32",
                strides=[1, 2, 2, 1],
                padding=padding,
            )
        )


@case
def channels_first(g):
    x = g.input(1, 3, 6, 7)
    first = {"data_format": "NCHW"}
    y = g.op("Conv2D", x, g.normal(3, 3, 3, 4), strides=[1, 1, 2, 1], padding="SAME", **first)
    y = g.op("BiasAdd", y, g.normal(4), **first)
    y = g.op(
        "FusedBatchNormV3",
        y,
        *[g.normal(4) for _ in range(3)],
        g.positive(4),
        is_training=False,
        **first,
    )
    g.output(
        g.op(
            "MaxPool",
            g.op("Relu", y),
            ksize=[1, 1, 2, 3],
            strides=[1, 1, 1, 2],
            padding="VALID",
            **first,
        )
    )


@case
def pools_and_lrn(g):
    x = g.input(1, 6, 7, 5)
    for op in ("AvgPool", "MaxPool"):
        g.output(g.op(op, x, ksize=[1, 3, 4, 1], strides=[1, 2, 2, 1], padding="SAME"))
    small = g.op("MaxPool", x, ksize=[1, 1, 1, 1], strides=[1, 3, 4, 1], padding="SAME")
    g.output(g.op("LRN", small), g.op("LRN", small, depth_radius=1, alpha=0.3, beta=0.7, bias=2.0))


@case
def batch_norms(g):
    x = g.conv(g.input(1, 3, 4, 2), 1, 1, 2, 3)
    gamma, beta, mean, variance = g.normal(3), g.normal(3), g.normal(3), g.positive(3)
    g.output(g.op("FusedBatchNorm", x, gamma, beta, mean, variance, is_training=False))
    g.output(
        g.op("FusedBatchNorm", x, gamma, beta, g.listed("float32", [0]), g.listed("float32", [0]))
    )


@case
def spelled_out_batch_norm(g):
    x = g.conv(g.input(1, 3, 4, 2), 3, 3, 2, 3)
    factor = g.op(
        "Mul", g.op("Rsqrt", g.op("Add", g.op("Identity", g.positive(3)), 0.001)), g.normal(3)
    )
    offset = g.op("Sub", g.normal(3), g.op("Mul", g.normal(3), factor))
    g.output(g.op("Relu6", g.op("Add", g.op("Mul", x, factor), offset)))


@case
def flatten_and_dense(g):
    x = g.op("Relu", g.conv(g.input(3, 3, 4, 2), 1, 1, 2, 5))
    batch = g.op("StridedSlice", g.op("Shape", x, gives="int32"), [0], [1], [1], shrink_axis_mask=1)
    rows = g.op("Reshape", x, g.op("Pack", batch, -1))
    y = g.op("BiasAdd", g.op("MatMul", rows, g.normal(60, 4) / 8), g.normal(4))
    g.output(g.op("Softmax", g.op("MatMul", y, g.normal(6, 4), transpose_b=True)))


@case
def axes(g):
    x = g.op("Relu", g.input(1, 2, 3, 4))
    pooled = g.op("Mean", x, [1, 2], keep_dims=True)
    g.output(
        g.op("ConcatV2", x, g.op("Neg", x), 2),
        g.op("Concat", 3, x, x, gives="float32"),
        g.op("Mean", x, [-3, 2]),
        g.op("Sum", x, 1),
        g.op("Max", x, 3),
        g.op("Squeeze", pooled, squeeze_dims=[1, 2]),
        g.op("Mul", x, g.op("Sigmoid", pooled)),
        g.op("Sub", g.normal(3, 1), x),
        g.op("Pad", x, [[0, 0], [1, 0], [0, 2], [1, 1]]),
        g.op("MirrorPad", x, [[0, 0], [2, 0], [0, 1], [0, 0]], mode="SYMMETRIC"),
        g.op("Identity", g.op("Split", 3, x, num_split=2, gives="float32") + ":1"),
        g.op("Softmax", x),
        g.op("Transpose", x, [0, 3, 1, 2]),
        g.op("DepthToSpace", x, block_size=2),
        g.op("ArgMax", x, 3, gives="int64"),
        g.op("LeakyRelu", g.op("ClipByValue", g.op("Sub", x, 1.0), -0.5, 0.25)),
        g.op("FloorDiv", x, 0.3),
    )


@case
def resizing(g):
    x = g.input(1, 3, 5, 1)
    for op in ("ResizeBilinear", "ResizeNearestNeighbor"):
        for rule in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            g.output(g.op(op, x, [7, 4], **rule), g.op(op, x, [6, 10], **rule))


@case
def listed_constants(g):
    x = g.input(1, 5)
    halves = [int(bits) for bits in np.float16([1.5, -2]).view(np.uint16)]
    for values in ([], [2.5], [1.0, -3.0], [1.0, 2.0, 3.0, 4.0, 5.0]):
        g.output(g.op("Add", x, g.listed("float32", [5], float_val=values)))
    for listed in (
        g.listed("int32", [5], int_val=[7, -1]),
        g.listed("float16", [5], half_val=halves),
    ):
        g.output(g.op("Mul", x, g.op("Cast", listed, DstT=Type("float32"), gives="float32")))


@case
def dequantized_weights(g):
    x = g.input(1, 6)
    for mode in ("MIN_FIRST", "MIN_COMBINED", "SCALED"):
        for dtype in ("uint8", "int8"):
            levels = g.constant(g.random.randint(0, 256, (6, 4)).astype(dtype), "q" + dtype)
            g.output(
                g.op(
                    "MatMul",
                    x,
                    g.op("Dequantize", levels, -0.713, 0.41, mode=mode, gives="float32"),
                )
            )


@case
def fake_quantization(g):
    x = g.input(1, 40)
    g.output(
        g.op("FakeQuantWithMinMaxVars", x, -0.83, 1.2),
        g.op("FakeQuantWithMinMaxArgs", x, min=0.1, max=1.5, num_bits=4, narrow_range=True),
    )


@case
def dilation_by_batches(g):
    x = g.input(2, 5, 7, 2)
    spread = g.op("SpaceToBatchND", x, [2, 3], [[2, 3], [3, 5]])
    y = g.conv(spread, 3, 3, 2, 2, padding="VALID")
    g.output(g.op("BatchToSpaceND", y, [2, 3], [[0, 1], [0, 2]]))


@case
def computed_block_paddings(g):
    x = g.input(1, 5, 7, 2)
    sides = g.op("Add", g.op("Slice", g.op("Shape", x, gives="int32"), [1], [2]), 4)
    rest = g.op("FloorMod", g.op("Sub", 2, g.op("FloorMod", sides, 2)), 2)
    spread = g.op("SpaceToBatchND", x, [2, 2], g.op("Pack", [2, 2], g.op("Add", rest, 2), axis=1))
    y = g.conv(spread, 3, 3, 2, 1, op="DepthwiseConv2dNative", padding="VALID")
    g.output(
        g.op("BatchToSpaceND", y, [2, 2], g.op("Pack", g.op("FloorDiv", [1, 0], 2), rest, axis=1))
    )


@case
def training_leftovers(g):
    x = g.input(1, 3, 4, 2)
    flag = g.placeholder([], "bool", "is_training")
    keep = g.placeholder([], name="keep_prob")
    branches = g.op("Switch", x, flag)
    trained = g.op("Erfc", branches + ":1")
    taken = g.op("Identity", g.op("Switch", flag, flag))
    untaken = g.op("Identity", g.op("Switch", flag, flag) + ":1")
    factors = [
        g.listed("float32", [], "^" + pivot, float_val=number)
        for pivot, number in ((untaken, 5.0), (taken, 2.0))
    ]
    y = g.op("Mul", g.op("Merge", trained, g.op("Tanh", branches + ":0")), g.op("Merge", *factors))
    noise = g.op(
        "RandomUniform", g.op("Shape", y, gives="int32"), dtype=Type("float32"), gives="float32"
    )
    early = g.op("Add", g.op("Mul", noise, 1.0), 0.0)
    y = g.op("Mul", g.op("RealDiv", y, keep), g.op("Floor", g.op("Add", keep, early)))
    mask = g.op("GreaterEqual", noise, g.op("Sub", 1.0, keep), gives="bool")
    y = g.op("SelectV2", mask, g.op("Mul", y, g.op("RealDiv", 1.0, keep)), 0.0, gives="float32")
    check = g.op("NoOp", "^" + g.op("CheckNumerics", y, message="x"), gives="float32")
    g.output(g.op("StopGradient", y, "^" + check))
    g.op("Identity", g.normal(2))
    g.nodes.reverse()


def add_derived_attributes(graph, definition):
    from tensorflow.python.framework import op_def_registry

    for node in definition.node:
        inputs = [graph.types[name.split(":")[0]] for name in node.input if name[0] != "^"]
        arguments = op_def_registry.get(node.op).input_arg
        list_length = len(inputs) - len(arguments) + 1
        for argument in arguments:
            count = list_length if argument.number_attr else 1
            if argument.number_attr:
                node.attr[argument.number_attr].i = count
            if argument.type_attr:
                node.attr[argument.type_attr].type = TYPES[inputs[0]][1]
            inputs = inputs[count:]


def record():
    import tensorflow.compat.v1 as tf
    from google.protobuf import text_format

    results = {}
    for name in CASES:
        graph = built(name)
        definition = tf.GraphDef.FromString(as_binary(graph.message()))
        assert definition == text_format.Parse(as_text(graph.message()), tf.GraphDef())
        add_derived_attributes(graph, definition)
        at_inference = {"is_training": False, "keep_prob": 1.0}
        feeds = graph.feeds | {
            key: value for key, value in at_inference.items() if key in graph.types
        }
        with tf.Session(graph=tf.Graph()) as session:
            tf.import_graph_def(definition, name="")
            outputs = session.run(
                [f"{output}:0" for output in graph.outputs],
                {f"{key}:0": value for key, value in feeds.items()},
            )
        results |= {f"{name}.{index}": output for index, output in enumerate(outputs)}
    np.savez_compressed(RECORD, **results)


if __name__ == "__main__":
    record()
