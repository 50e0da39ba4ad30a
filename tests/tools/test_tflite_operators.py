"""Each TFLite operator, with seeded shapes and formats, against TFLite's reference kernels."""

import os

import numpy as np
import pytest
from support import arrays_of, assert_close, run_onnxruntime, shell
from tflite_models import SAME, VALID, Format, Model, options

SEEDS = int(os.environ.get("DNN_SEEDS", "2"))
FLOAT = ["float32"]
NARROW = [*FLOAT, "int8", "uint8"]
SIGNED = [*FLOAT, "int8", "int16"]
ALL = [*NARROW, "int16"]
CASES = {}


def case(types):
    def register(build):
        CASES.update({f"{build.__name__}-{dtype}": (build, dtype) for dtype in types})
        return build

    return register


def image(m, channels=None, form=None):
    return m.input(1, m.between(7, 11), m.between(12, 15), channels or m.between(2, 19), form=form)


def shape_of(m, tensor):
    return m.graph.tensors[tensor].shape


def activation(m):
    return {"fusedActivationFunction": m.between(0, 3)}


def window(m):
    return {
        "padding": m.choice(SAME, VALID),
        "strideH": m.between(1, 3),
        "strideW": m.between(1, 2),
    }


def conv_options(m, kind):
    fields = window(m)
    if m.between(0, 2) == 0:
        fields |= {
            "strideH": 1,
            "strideW": 1,
            "dilationHFactor": 2,
            "dilationWFactor": m.between(1, 3),
        }
    return options(kind, **fields, **activation(m))


@case(ALL)
def conv(m):
    x = image(m)
    for per_channel in (True, False, True):
        shape = [m.between(1, 21), m.between(1, 4), m.between(1, 4), shape_of(m, x)[3]]
        m.op("CONV_2D", [x, *m.weights(x, shape, 0, per_channel)], conv_options(m, "Conv2D"))


@case([*FLOAT, "int8"])
def grouped_conv(m):
    x = image(m, 12)
    m.op("CONV_2D", [x, *m.weights(x, [9, 3, 2, 4])], conv_options(m, "Conv2D"))


@case(["int16"])
def layers_with_32_bit_sums(m):
    x = image(m, 100)
    table = options("Conv2D", **window(m), quantizedBiasType=2)
    m.op("CONV_2D", [x, *m.weights(x, [5, 3, 3, 100], bias_type=np.int32)], table)
    table = options("FullyConnected", quantizedBiasType=2)
    m.op("FULLY_CONNECTED", [x, *m.weights(x, [9, 100], bias_type=np.int32)], table)


@case(ALL)
def depthwise(m):
    x = image(m)
    for multiplier in (1, 1, 3):
        shape = [1, m.between(1, 4), m.between(2, 4), shape_of(m, x)[3] * multiplier]
        table = conv_options(m, "DepthwiseConv2D")
        # It is redundant and wrong in some files; only the int16 kernel believes it.
        table.depthMultiplier = multiplier if m.dtype == np.int16 else 7
        m.op("DEPTHWISE_CONV_2D", [x, *m.weights(x, shape, 3)], table)


@case(ALL)
def transposed_conv(m):
    x = image(m)
    _, height, width, channels = shape_of(m, x)
    for padding in (SAME, VALID):
        size, stride = m.between(2, 4), m.between(1, 2)
        grown = [side * stride - m.between(0, stride - 1) for side in (height, width)]
        if padding == VALID:
            grown = [side + size - 1 for side in grown]
        filters, bias = m.weights(x, [5, size, size, channels])
        table = options(
            "TransposeConv", padding=padding, strideH=stride, strideW=stride, **activation(m)
        )
        m.op("TRANSPOSE_CONV", [m.ints([1, *grown, 5]), filters, x, bias], table)


@case(ALL)
def dense(m):
    x = image(m)
    _, height, width, channels = shape_of(m, x)
    for length, per_channel, keeps in (
        (height * width * channels, False, False),
        (channels, True, True),
        (channels, False, False),
    ):
        table = options("FullyConnected", keepNumDims=keeps, **activation(m))
        m.op("FULLY_CONNECTED", [x, *m.weights(x, [33, length], 0, per_channel)], table)
    m.op(
        "FULLY_CONNECTED",
        [x, m.weights(x, [4, channels], 0, False)[0], -1],
        options("FullyConnected"),
    )


@case(ALL)
def arithmetic(m):
    x = image(m)
    shape = shape_of(m, x)
    others = [
        m.input(*shape),
        m.input(1, 1, 1, shape[3]),
        m.constant(shape[3]),
        m.constant(),
        m.constant(shape[2], 1),
    ]
    for name in ("Add", "Sub", "Mul"):
        for other in others:
            m.op(
                name.upper(),
                m.choice([x, other], [other, x]),
                options(name, **activation(m)),
                m.format(6),
            )


@case(ALL)
def pools(m):
    x = image(m)
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D") * 3:
        size = {"filterHeight": m.between(3, 4), "filterWidth": m.between(2, 5)}
        m.op(name, [x], options("Pool2D", **window(m), **size, **activation(m)), x)
    whole = dict(zip(["filterHeight", "filterWidth"], shape_of(m, x)[1:3], strict=True))
    m.op("AVERAGE_POOL_2D", [x], options("Pool2D", padding=VALID, strideH=1, strideW=1, **whole), x)


@case(ALL)
def reductions(m):
    x = image(m)
    for axes in ([1, 2], [2, 1], [-1], [1], [2, 3], [1, 2, 3]):
        table = options("Reducer", keepDims=m.choice(True, False))
        m.op("MEAN", [x, m.ints(axes)], table, m.choice(x, m.format(1)))
        if m.dtype in (np.float32, np.uint8):  # the reference kernel misreads signed levels
            m.op("SUM", [x, m.ints(axes)], table, m.format(30))
        m.op(m.choice("REDUCE_MAX", "REDUCE_MIN"), [x, m.ints(axes)], table, x)


@case(NARROW)
def arg_max(m):
    x = image(m)
    m.op("ARG_MAX", [x, m.ints(3)], options("ArgMax", outputType=4), Format(np.int64))
    m.op("ARG_MAX", [x, m.ints(2)], options("ArgMax", outputType=2), Format(np.int32))
    m.op("ARG_MIN", [x, m.ints(-1)], options("ArgMin", outputType=2), Format(np.int32))


@case(ALL)
def softmax(m):
    form = {
        np.int8: Format(np.int8, 2**-8, -128),
        np.uint8: Format(np.uint8, 2**-8),
        np.int16: Format(np.int16, 2**-15),
    }.get(m.dtype)
    inputs = [
        image(m, form=m.format(m.choice(0.5, 4, 40))),
        m.input(1, 1001, form=m.format(25)),
        m.input(1, 500, 2),
    ]
    for x in inputs:
        m.op("SOFTMAX", [x], options("Softmax", beta=m.choice(1, 1, 0.7)), form)
    if m.dtype == np.int8:
        m.op("SOFTMAX", [inputs[0]], options("Softmax", beta=1), Format(np.int16, 2**-16, -32768))


@case(ALL)
def logistic_and_tanh(m):
    logistic = {
        np.int8: Format(np.int8, 2**-8, -128),
        np.uint8: Format(np.uint8, 2**-8),
        np.int16: Format(np.int16, 2**-15),
    }
    tanh = {
        np.int8: Format(np.int8, 2**-7),
        np.uint8: Format(np.uint8, 2**-7, 128),
        np.int16: Format(np.int16, 2**-15),
    }
    for form in (
        m.format(m.choice(1, 4, 14)),
        m.choice(m.format(), Format(m.dtype, 0 if m.is_float else 2**-12)),
    ):
        x = m.every_level(form)
        m.op("LOGISTIC", [x], form=logistic.get(m.dtype))
        m.op("TANH", [x], form=tanh.get(m.dtype))


@case(NARROW)
def hard_swish(m):
    for reach in (0.5, 2, 5, 30, 200):
        m.op("HARD_SWISH", [m.every_level(m.format(reach))], form=m.format(reach))


@case(["int16"])
def hard_swish_in_floats(m):
    real = Format(np.float32)
    y = m.op("HARD_SWISH", [m.op("DEQUANTIZE", [m.every_level(m.format(6))], form=real)], form=real)
    for reach in (2, 6):
        m.op("QUANTIZE", [y], form=m.format(reach))


@case([*FLOAT, "int8"])
def elu(m):
    m.use_usual_kernels()
    m.op("ELU", [m.every_level()])


@case(ALL)
def rectifiers(m):
    x = m.every_level(m.format(8))
    for name in ["RELU", "RELU6"] + (
        ["RELU_N1_TO_1", "RELU_0_TO_1"] if m.dtype != np.int16 else []
    ):
        m.op(name, [x], form=m.format(m.choice(2, 8, 30)))
    for alpha in (0.1, 0.3, -0.7):
        m.op("LEAKY_RELU", [x], options("LeakyRelu", alpha=alpha), m.format(8))


@case(NARROW)
def prelu(m):
    x = image(m)
    for shape in ([1, 1, shape_of(m, x)[3]], shape_of(m, x)[1:]):
        m.op("PRELU", [x, m.constant(*shape, form=m.format(1))])


@case(["int8", "uint8", "int16"])
def quantize(m):
    x = m.every_level()
    for dtype in (np.int8, np.int16) if m.dtype == np.int16 else (np.int8, np.uint8):
        m.op("QUANTIZE", [x], form=m.format(m.choice(1, 3, 20), dtype))
    m.op("DEQUANTIZE", [x], form=Format(np.float32))
    halves = m.input(1, 41, form=Format(np.float32))
    m.samples[-1][0] = np.arange(-20, 21) / 8
    m.op("QUANTIZE", [halves], form=Format(m.dtype, 0.25, m.format().zero_point))
    m.op("QUANTIZE", [image(m, form=Format(np.float32))])


@case(ALL)
def resize(m):
    x = image(m, 5)
    _, height, width, _ = shape_of(m, x)
    sizes = (
        [2 * height, 4 * width],
        [4 * height - 3, 2 * width - 1],
        [m.between(1, 40), m.between(1, 40)],
        [3 * height, 3 * width],
    )
    for size in sizes:
        for rule in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            m.op("RESIZE_BILINEAR", [x, m.ints(size)], options("ResizeBilinear", **rule), x)
            m.op(
                "RESIZE_NEAREST_NEIGHBOR",
                [x, m.ints(size)],
                options("ResizeNearestNeighbor", **rule),
                x,
            )


@case(ALL)
def concatenate(m):
    x = image(m)
    y = m.input(*shape_of(m, x), form=m.format() if m.dtype == np.uint8 else m.formats[x])
    fixed = m.constant(*shape_of(m, x), form=m.formats[x])
    for axis in (1, 2, -1):
        m.op("CONCATENATION", [x, y, fixed], options("Concatenation", axis=axis), x)
    rows = [
        m.op("RESHAPE", [part, m.ints([1, -1, shape_of(m, x)[3]])], form=part) for part in (y, x)
    ]
    m.op("CONCATENATION", rows, options("Concatenation", axis=1), x)


@case(ALL)
def pad(m):
    x = image(m, 4)
    pads = m.ints([[0, 0], [m.between(0, 3), 1], [2, m.between(0, 3)], [m.between(0, 1), 2]])
    m.op("PAD", [x, pads], form=x)
    m.op("PADV2", [x, pads, m.constant(1, form=m.formats[x])], form=x)
    for mode in (0, 1):
        m.op("MIRROR_PAD", [x, pads], options("MirrorPad", mode=mode), x)
    padded = m.op("PAD", [x, m.ints([[0, 0], [0, 1], [0, 1], [0, 0]])], form=x)
    m.op(
        "CONV_2D",
        [padded, *m.weights(x, [3, 3, 3, 4])],
        options("Conv2D", padding=VALID, strideH=2, strideW=2),
    )


@case(ALL)
def rearrange(m):
    x = m.input(1, 4, 6, 12)
    m.op("RESHAPE", [x], options("Reshape", newShape=[1, 12, -1]), x)
    m.op("TRANSPOSE", [x, m.ints([0, *m.random.permutation([1, 2, 3])])], form=x)
    wider = m.op("EXPAND_DIMS", [x, m.ints(m.between(-4, -1))], form=x)
    m.op("SQUEEZE", [wider], options("Squeeze"), x)
    m.op("SPLIT", [m.ints(m.between(1, 3)), x], options("Split", numSplits=2), x, 2)
    m.op("SPLIT_V", [x, m.ints([2, -1, 3]), m.ints(3)], options("SplitV", numSplits=3), x, 3)
    m.op("SLICE", [x, m.ints([0, 1, 2, 3]), m.ints([1, 2, -1, 5])], form=x)
    parts = m.op("UNPACK", [x], options("Unpack", num=4, axis=1), x, 4)
    m.op("PACK", parts[::-1], options("Pack", valuesCount=4, axis=m.between(-3, -1)), x)
    m.op("GATHER", [x, m.ints([3, 0, 0])], options("Gather", axis=m.between(1, 3)), x)
    m.op(m.choice("MAXIMUM", "MINIMUM"), [x, m.constant(12, form=m.formats[x])], form=x)


@case(NARROW)
def blocks(m):
    x = m.input(1, 4, 6, 12)
    m.op("DEPTH_TO_SPACE", [x], options("DepthToSpace", blockSize=2), x)
    m.op("SPACE_TO_DEPTH", [x], options("SpaceToDepth", blockSize=2), x)
    m.op("TILE", [x, m.ints([1, 2, 1, 3])], form=x)


@case([*FLOAT, "int8"])
def strided_slice(m):
    x = m.input(1, 7, 6, 5)
    for masks in ({}, {"beginMask": 6, "endMask": 8}, {"shrinkAxisMask": 2}, {"shrinkAxisMask": 9}):
        bounds = [m.ints(items) for items in ([0, 1, -2, 1], [1, 6, 0, 4], [1, 2, -1, 1])]
        m.op("STRIDED_SLICE", [x, *bounds], options("StridedSlice", **masks), x)
    bounds = [m.ints(items) for items in ([0, 0, 1], [0, 0, 4], [1, 1, 2])]
    m.op("STRIDED_SLICE", [x, *bounds], options("StridedSlice", ellipsisMask=1, newAxisMask=2), x)


@case(NARROW)
def dilation_by_batches(m):
    x = m.input(1, 9, 11, 4)
    block = m.ints([2, 3])
    spread = m.op("SPACE_TO_BATCH_ND", [x, block, m.ints([[2, 3], [3, 4]])], form=x)
    table = options("DepthwiseConv2D", padding=VALID, strideH=1, strideW=1, **activation(m))
    y = m.op("DEPTHWISE_CONV_2D", [spread, *m.weights(x, [1, 3, 3, 4], 3)], table)
    m.op("BATCH_TO_SPACE_ND", [y, block, m.ints([[0, 1], [0, 1]])], form=y)
    table = options("Pool2D", padding=VALID, strideH=1, strideW=1, filterHeight=2, filterWidth=2)
    m.op(
        "BATCH_TO_SPACE_ND",
        [m.op("MAX_POOL_2D", [spread], table, x), block, m.ints([[1, 0], [2, 1]])],
        form=x,
    )


@case(FLOAT)
def float_functions(m):
    m.use_usual_kernels()
    x = image(m)
    positive = m.op("EXP", [x])
    for name in (
        "ABS",
        "CEIL",
        "COS",
        "FLOOR",
        "LOG_SOFTMAX",
        "NEG",
        "ROUND",
        "SIGN",
        "SIN",
        "SQUARE",
    ):
        m.op(name, [x])
    for name in ("LOG", "RSQRT", "SQRT"):
        m.op(name, [positive])
    for name in ("POW", "SQUARED_DIFFERENCE"):
        m.op(name, [positive, x])
    m.op("DIV", [x, positive], options("Div", **activation(m)))
    m.op("ADD_N", [x, positive, x])
    m.op("GELU", [x], options("Gelu", approximate=m.choice(True, False)))
    m.op("L2_NORMALIZATION", [x], options("L2Norm"))
    m.op(
        "LOCAL_RESPONSE_NORMALIZATION",
        [x],
        options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6),
    )
    m.op("BATCH_MATMUL", [x, m.constant(3, shape_of(m, x)[3])], options("BatchMatMul", adjY=True))


@case(SIGNED)
def batch_matmul(m):
    stack, rows, depth, columns = m.between(1, 3), m.between(20, 40), m.between(5, 40), 33
    left = m.input(1, stack, rows, depth)
    result = m.format(4 * np.sqrt(depth))
    m.op("BATCH_MATMUL", [left, m.input(1, stack, depth, columns)], options("BatchMatMul"), result)
    m.op("BATCH_MATMUL", [left, left], options("BatchMatMul", adjX=True), result)
    for right in (m.constant(columns, depth), m.constant(stack, columns, depth)):
        m.op("BATCH_MATMUL", [left, right], options("BatchMatMul", adjY=True), result)


@case(["int16"])
def sums_without_a_bias(m):
    x = image(m, 6)
    filters, _ = m.weights(x, [5, 3, 2, 6])
    matrix, _ = m.weights(x, [9, 6], per_channel=False)
    size = m.ints([*shape_of(m, x)[:3], 5])
    for code in (0, 2, 4):  # unset, int32 and int64
        shared = {"padding": SAME, "strideH": 1, "strideW": 1, "quantizedBiasType": code}
        m.op("FULLY_CONNECTED", [x, matrix, -1], options("FullyConnected", quantizedBiasType=code))
        m.op("TRANSPOSE_CONV", [size, filters, x], options("TransposeConv", **shared))


@case(FLOAT)
def suppression(m):
    def number(value):
        return m.tensor(Format(np.float32), (), np.float32(value))

    count = m.between(5, 90)
    inputs = [m.input(count, 4), m.input(count)]
    for limit, version in ((4, 4), (100, 4), (3, 5), (40, 5)):
        limits = [m.ints(limit), number(0.2), number(-0.5), number(0)][: version - 1]
        name = f"NON_MAX_SUPPRESSION_V{version}"
        results = m.op(name, inputs + limits, None, Format(np.int32), version - 2)
        if version == 5:
            m.graph.tensors[results[1]].type = m.graph.tensors[inputs[1]].type


@case(SIGNED)
def shape_arithmetic(m):
    x = image(m)
    whole = Format(np.int32)
    shape = m.op("SHAPE", [x], options("Shape", outType=2), whole)
    batch = m.op(
        "STRIDED_SLICE",
        [shape, m.ints([0]), m.ints([1]), m.ints([1])],
        options("StridedSlice", shrinkAxisMask=1),
        whole,
    )
    m.op(
        "RESHAPE",
        [x, m.op("PACK", [batch, m.ints(-1)], options("Pack", valuesCount=2), whole)],
        form=x,
    )
    sides = m.op("SLICE", [shape, m.ints([1]), m.ints([2])], form=whole)
    m.op(
        "RESIZE_BILINEAR",
        [x, m.op("MUL", [sides, m.ints(2)], options("Mul"), whole)],
        options("ResizeBilinear"),
        x,
    )


@case(FLOAT)
def stored_weights(m):
    x = image(m, 6)
    table = options("Conv2D", **window(m))
    for form in (Format(np.float16), m.format(1, np.int8), m.format(1, np.uint8)):
        stored = [m.constant(4, 3, 2, 6, form=form), m.constant(4, form=form)]
        m.op("CONV_2D", [x, *[m.op("DEQUANTIZE", [tensor]) for tensor in stored]], table)


BOOL, WHOLE = Format(np.bool_), Format(np.int32)


def indices(m, limit, *shape):
    tensor = m.input(*shape, form=WHOLE)
    m.samples[-1] = m.random.integers(0, limit, shape, np.int32)
    return tensor


@case(NARROW)
def comparisons(m):
    """Levels that are finer than a 256th can count as equal."""
    x = m.every_level(m.format(0.3))
    other = m.input(32, 1, 1, 1, form=m.format(0.4))
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        m.op(name, [x, other], form=BOOL)
        m.op(name, [m.constant(8, form=m.format(0.2)), x], form=BOOL)


@case(NARROW)
def logic_and_choices(m):
    x = image(m, 5)
    y = m.input(*shape_of(m, x), form=m.formats[x])
    p, q = m.op("LESS", [x, y], form=BOOL), m.op("GREATER", [x, m.constant(5)], form=BOOL)
    m.op("SELECT", [m.op("LOGICAL_AND", [p, q], form=BOOL), x, y], form=x)
    either = m.op("LOGICAL_OR", [p, m.op("LOGICAL_NOT", [q], form=BOOL)], form=BOOL)
    m.op("SELECT_V2", [either, x, m.constant(5, form=m.formats[x])], form=x)
    m.op("REDUCE_ALL", [either, m.ints([3])], options("Reducer"), BOOL)
    m.op("REDUCE_ANY", [p, m.ints([-1])], options("Reducer", keepDims=True), BOOL)
    m.op("CAST", [q], form=Format(np.float32))


@case(ALL)
def computed_indices(m):
    x = m.input(2, 6, 7, 5)
    m.op("TOPK_V2", [x, m.ints(3)], form=x, count=2)
    m.graph.operators[-1].outputs[1] = m.tensor(WHOLE)
    for axis, batches in [(1, 0), (3, 0), (1, 1), (3, 1), (2, -1)]:
        table = options("Gather", axis=axis, batchDims=batches)
        m.op("GATHER", [x, indices(m, 5, 2, 3)], table, x)
    m.op("GATHER_ND", [x, indices(m, 2, 2, 4, 2)], form=x)
    m.op("REVERSE_V2", [x, m.ints([2])], form=x)


@case(FLOAT)
def placing_by_indices(m):
    places = indices(m, 6, 1, 7)
    some_negative = m.op("SUB", [places, m.ints(1)], options("Sub"), WHOLE)
    for axis in (-1, 1):
        inputs = [some_negative, m.ints(4), m.constant(), m.constant()]
        m.op("ONE_HOT", inputs, options("OneHot", axis=axis))
    m.op("SCATTER_ND", [indices(m, 3, 1, 9, 2), m.input(1, 9, 4), m.ints([3, 3, 4])])
    for form in (m.format(), Format(np.int8, np.float32(0.01))):
        ids = m.op("RESHAPE", [places, m.ints([7])], form=WHOLE)
        m.op("EMBEDDING_LOOKUP", [ids, m.constant(6, 5, form=form)])


@case(FLOAT)
def sums_rests_and_angles(m):
    m.use_usual_kernels()
    x = image(m, 4)
    y = m.input(*shape_of(m, x))
    m.samples[0].flat[:7] = 0, 0, -0.0, 1, np.inf, -2, 1
    m.samples[1].flat[:7] = 0, -0.0, -1, 0, -np.inf, -0.0, 0.1
    m.op("ATAN2", [x, y])
    z = image(m, 4)
    m.samples[-1].flat[0] = 1
    divisors = m.tensor(m.format(), [4], np.float32([0.1, -0.3, 2, -1]))
    whole = m.op("CAST", [m.op("MUL", [z, m.constant(4)], options("Mul"))], form=WHOLE)
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        m.op(name, [z, divisors])
        m.op(name, [whole, m.ints([2, -3, 1, -2])], form=WHOLE)
    for axis in (1, -1):
        table = options("Cumsum", exclusive=m.choice(False, True), reverse=m.choice(False, True))
        m.op("CUMSUM", [z, m.ints(axis)], table)
    steps = m.op("RANGE", [m.ints(0), m.op("RANK", [z], form=WHOLE), m.ints(1)], form=WHOLE)
    m.op("BITWISE_XOR", [whole, steps], form=WHOLE)
    spread = m.op("BROADCAST_TO", [m.input(1, 4), m.ints(shape_of(m, z))])
    m.op("ADD", [spread, m.op("ZEROS_LIKE", [z])], options("Add"))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("name", CASES)
def test_operator(name, seed):
    build, dtype = CASES[name]
    model = Model(dtype, [seed, *name.encode()])
    build(model)
    expected = model.reference()
    inputs = model.save()
    assert shell("dnn-fold model.tflite -o folded.onnx").stderr == b""
    tolerance = 1e-5 if model.is_float else 0
    for command in ("model.tflite --backend reference", "model.tflite", "folded.onnx --smallest"):
        assert_close(arrays_of(f"dnn-run {command} {inputs}"), expected, tolerance)
    elsewhere = run_onnxruntime("folded.onnx", *model.samples)
    if model.is_float:
        assert_close(elsewhere, expected, tolerance)
