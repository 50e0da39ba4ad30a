"""The TFLite format: ways to store things, cuts, hybrid models and refusals."""

import struct
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image
from support import arrays_of, assert_close, assert_same, refusal, shell, sqnr
from tflite_models import SAME, VALID, Format, Model, options

UNIT_STRIDES = {"padding": VALID, "strideH": 1, "strideW": 1}


def run(model, extra=""):
    return arrays_of(f"dnn-run model.tflite {model.save()} {extra}")


def small_net(dtype):
    """Returns the model and the tensor between its layers."""
    m = Model(dtype)
    x = m.input(1, 6, 7, 3)
    table = options("Conv2D", padding=SAME, strideH=2, strideW=2, fusedActivationFunction=1)
    middle = m.op("CONV_2D", [x, *m.weights(x, [8, 3, 3, 3])], table)
    m.op(
        "FULLY_CONNECTED",
        [middle, *m.weights(middle, [5, 96], 0, False)],
        options("FullyConnected"),
    )
    return m, middle


def test_requantizing_rounds_twice():
    """7984 * 1583594044 / 2^40 is 11.499, and 12 when it is rounded at bit 31 first."""
    m = Model("int8")
    x = m.input(1, 1, 1, 1, form=Format(np.int8, 1))
    m.samples[0][:] = 0
    filters = m.tensor(Format(np.int8, 1583594044 / 2**40), [1, 1, 1, 1], np.int8([1]))
    bias = m.tensor(Format(np.int32, 1583594044 / 2**40), [1], np.int32([7984]))
    m.op("CONV_2D", [x, filters, bias], options("Conv2D", **UNIT_STRIDES), Format(np.int8, 1))
    assert run(m)[0].item() == m.reference()[0].item() == 12


def test_channels_with_tiny_scales_and_large_biases():
    m = Model("int8")
    x = m.input(1, 4, 5, 3)
    scales = np.float32([0, 1e-38, 1e-12, 1e-7, 1e-3])
    filters = m.tensor(
        Format(np.int8, scales), [5, 1, 1, 3], np.maximum(m.values(np.int8, 15), -127)
    )
    offsets = np.int32([5, 2**30, -(2**31) + 2**20, 2**29, 1000])
    bias = m.tensor(Format(np.int32, scales * m.formats[x].scale), [5], offsets)
    m.op("CONV_2D", [x, filters, bias], options("Conv2D", **UNIT_STRIDES))
    assert_same(run(m), m.reference())


def test_a_factor_that_rounds_up_to_a_power_of_two():
    m = Model("int8")
    x = m.every_level(Format(np.int8, 1 - 2**-23))
    filters = m.tensor(Format(np.int8, 1 + 2**-23), [1, 1, 1, 8], np.int8([1, 0, 0, 0, 0, 0, 0, 1]))
    bias = m.tensor(Format(np.int32, 1), [1], np.int32([0]))
    m.op("CONV_2D", [x, filters, bias], options("Conv2D", **UNIT_STRIDES), Format(np.int8, 4))
    assert_same(run(m), m.reference())


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_cuts_have_tflites_layout_and_type(dtype):
    m, middle = small_net(dtype)
    inner = m.reference([middle])
    assert_close(run(m, f"--to t{middle}"), inner, 1e-5)
    np.save("middle.npy", inner[0])
    assert_close(
        arrays_of(f"dnn-fold model.tflite --from t{middle} | dnn-run - middle.npy"),
        m.reference(),
        1e-5,
    )


def test_many_samples_run_one_at_a_time():
    m, _ = small_net("uint8")
    samples = m.values(np.uint8, (3, 6, 7, 3))
    expected = []
    for sample in samples:
        m.samples = [sample[None]]
        expected += m.reference()
    m.samples = [samples]
    assert_same(run(m), [np.concatenate(expected)])


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_no_elements_are_moved(dtype):
    small_net(dtype)[0].save()
    operations = [
        line.split()[0] for line in shell("dnn-plan model.tflite").stdout.decode().splitlines()
    ]
    assert operations[1:-1] == ["load", "conv", "conv", "store"]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_photos_for_an_integer_input(dtype):
    m, _ = small_net(dtype)
    m.save()
    pixels = m.values(np.uint8, (1, 6, 7, 3))
    Image.fromarray(pixels[0]).save("photo.png")
    limits = np.iinfo(dtype)
    m.samples = [(pixels.astype(int) * (limits.max - limits.min) // 255 + limits.min).astype(dtype)]
    assert_same(arrays_of("dnn-run model.tflite photo.png"), m.reference())
    assert b"spread over all of" in shell("dnn-run model.tflite photo.png").stderr
    form = m.formats[0]
    steps = np.round((pixels - np.float32(100)) / 64 / form.scale)
    m.samples = [np.clip(steps + form.zero_point, limits.min, limits.max).astype(dtype)]
    assert_same(
        arrays_of("dnn-fold model.tflite --mean 100 --std 64 | dnn-run - photo.png"), m.reference()
    )


def test_open_sizes_come_from_the_input():
    m = Model("int8")
    x = m.input(1, 6, 7, 3)
    m.op(
        "CONV_2D",
        [x, *m.weights(x, [2, 3, 3, 3])],
        options("Conv2D", padding=SAME, strideH=2, strideW=2),
    )
    expected = m.reference()
    m.graph.tensors[x].shape, m.graph.tensors[x].shapeSignature = [1, 1, 1, 3], [-1, -1, -1, 3]
    assert_same(run(m), expected)
    assert_same(arrays_of("dnn-fold model.tflite | dnn-run - input0.npy"), expected)


@pytest.mark.parametrize("field", ["builtinCode", "deprecatedBuiltinCode"])
def test_either_code_may_be_absent(field):
    m, _ = small_net("int8")
    expected = m.reference()
    for code in m.root.operatorCodes:
        setattr(code, field, 0)
    assert_same(run(m), expected)


def test_buffers_after_the_flatbuffer():
    m, _ = small_net("int8")
    expected = m.reference()
    inputs = m.save()
    start, tail = 4096, b""
    for buffer in m.root.buffers[1:]:
        buffer.offset, buffer.size = start + len(tail), len(buffer.data)
        tail += buffer.data.tobytes()
        buffer.data = None
    Path("model.tflite").write_bytes(m.content().ljust(start, b"\0") + tail)
    assert_same(arrays_of(f"dnn-run model.tflite {inputs}"), expected)
    Path("model.tflite").write_bytes(m.content().ljust(start, b"\0") + tail[:-1])
    assert "truncated" in refusal("dnn-fold model.tflite")


@pytest.mark.parametrize("stored", [np.int8, np.uint8])
def test_hybrid_filters_are_signed(stored):
    m = Model("float32")
    x = m.input(1, 32)
    levels = np.maximum(m.values(np.int8, (6, 32)), -127)
    filters = m.tensor(Format(stored, 0.01), levels.shape, levels)
    m.op("FULLY_CONNECTED", [x, filters, -1], options("FullyConnected"))
    assert_close(run(m), [m.samples[0] @ levels.T * np.float32(0.01)])
    assert sqnr(run(m)[0], m.reference()[0]) > 30  # TFLite also rounds the input


def test_filters_of_four_bits():
    m = Model("int8")
    x = m.input(1, 4, 4, 3)
    halves = m.values(np.uint8, 8)
    filters = m.tensor(Format(np.int8, 0.05), [5, 1, 1, 3], halves)
    m.graph.tensors[filters].type = schema.TensorType.INT4
    m.op("CONV_2D", [x, filters, m.weights(x, [5, 1, 1, 3])[1]], options("Conv2D", **UNIT_STRIDES))
    assert_same(run(m), m.reference())


def compressed_level(segments, indices):
    level = schema.DimensionMetadataT()
    level.format = schema.DimensionType.SPARSE_CSR
    level.arraySegmentsType, level.arraySegments = 1, schema.Int32VectorT()
    level.arrayIndicesType, level.arrayIndices = 3, schema.Uint8VectorT()
    level.arraySegments.values, level.arrayIndices.values = segments, indices
    return level


def dense_level(size):
    level = schema.DimensionMetadataT()
    level.denseSize = size
    return level


def test_sparse_filters():
    m = Model("float32")
    x = m.input(1, 12)
    stored = m.tensor(Format(np.float32), [4, 12], m.values(np.float32, 3 * 2 * 4))
    sparsity = m.graph.tensors[stored].sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2, 3], [0, 1]
    sparsity.dimMetadata = [
        dense_level(2),
        compressed_level([0, 2, 3], [0, 2, 1]),
        dense_level(2),
        dense_level(4),
    ]
    m.op("FULLY_CONNECTED", [x, m.op("DENSIFY", [stored]), -1], options("FullyConnected"))
    m.use_usual_kernels()
    assert_close(run(m), m.reference())
    sparsity.dimMetadata[1].arrayIndices.values = [0, 3, 1]
    m.save()
    assert "sparse constant" in refusal("dnn-fold model.tflite")


def test_mediapipes_transposed_convolution_is_the_builtin_one():
    builtin, custom = Model("float32"), Model("float32")
    x = builtin.input(1, 3, 4, 2)
    filters, bias = builtin.weights(x, [3, 2, 2, 2])
    builtin.op(
        "TRANSPOSE_CONV",
        [builtin.ints([1, 6, 8, 3]), filters, x, bias],
        options("TransposeConv", padding=SAME, strideH=2, strideW=2),
    )
    x = custom.input(1, 3, 4, 2)
    y = custom.op("Convolution2DTransposeBias", [x, *custom.weights(x, [3, 2, 2, 2])])
    custom.graph.tensors[y].shape = [1, 6, 8, 3]
    custom.graph.operators[0].customOptions = list(struct.pack("<3i", 1, 2, 2))
    assert_close(run(custom), builtin.reference())


def test_an_operator_without_tflites_rounding_says_so():
    m = Model("int8")
    x = m.every_level()
    m.op("SQUARED_DIFFERENCE", [x, m.constant(8)], form=m.format(40))
    assert np.abs(run(m)[0].astype(int) - m.reference()[0]).max() <= 1
    assert "may differ from TFLite's by a step" in shell("dnn-fold model.tflite").stderr.decode()


def test_all_unsupported_operators_are_named_with_a_cut_that_works():
    m, middle = small_net("uint8")
    expected = m.reference([middle])
    m.graph.operators.pop()
    m.op("SEGMENT_SUM", [m.op("RELU", [m.op("AudioSpectrogram", [middle])]), m.ints(0)])
    m.save()
    message = refusal("dnn-fold model.tflite")
    assert all(word in message for word in ("AudioSpectrogram", "SEGMENT_SUM"))
    assert message.endswith(f"--to t{middle}")
    assert_same(run(m, f"--to t{middle}"), expected)


def change(holder, **fields):
    for name, value in fields.items():
        setattr(holder, name, value)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda m: change(m.root, version=4), "version 4"),
        (
            lambda m: change(m.graph.tensors[1], shape=[8, 3, 3, 4]),
            "constant 't1' has 216 elements",
        ),
        (lambda m: change(m.graph.tensors[1], buffer=99), "item 99"),
        (lambda m: change(m.graph.tensors[1], buffer=0), "'t1'"),
        (lambda m: change(m.graph.tensors[1].quantization, quantizedDimension=3), "scales of 't1'"),
        (lambda m: change(m.graph.tensors[3].quantization, zeroPoint=[200]), "zero point 200"),
        (lambda m: change(m.graph.operators[0], inputs=[0, -1, 2]), "input 2 is missing"),
        (lambda m: change(m.graph.operators[0].builtinOptions, strideH=0), "layer 't3' (CONV_2D)"),
        (
            lambda m: change(m.graph.operators[0].builtinOptions, fusedActivationFunction=5),
            "activation 5",
        ),
        (lambda m: change(m.graph.operators[1].builtinOptions, weightsFormat=1), "shuffled"),
    ],
)
def test_refusals(damage, cause):
    m, _ = small_net("int8")
    damage(m)
    m.save()
    assert cause in refusal("dnn-fold model.tflite")


def test_a_truncated_file():
    content = small_net("int8")[0].content()
    for length in (8, 40, len(content) // 2, len(content) - 8):
        assert "truncated" in refusal("dnn-fold", stdin=content[:length])
