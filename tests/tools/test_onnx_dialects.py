"""Quantized and optimized files as other tools write them."""

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx_models import check_file, ints, kinds_in, noise
from onnxruntime import quantization
from support import arrays_of, assert_close, refusal, run_onnxruntime, shell, sqnr

MICROSOFT, QONNX = "com.microsoft", "qonnx.custom_op.general"


def save(graph, outputs, element_type=TensorProto.FLOAT):
    """For graphs that ONNX cannot infer. `outputs` gives each one's rank."""
    ports = [
        helper.make_tensor_value_info(name, element_type, [None] * rank)
        for name, rank in outputs.items()
    ]
    versions = {"": graph.opset, MICROSOFT: 1, QONNX: 1}
    model = helper.make_model(
        helper.make_graph(graph.nodes, "test", graph.inputs, ports, graph.constants),
        opset_imports=[helper.make_opsetid(*item) for item in versions.items()],
        ir_version=10,
    )
    onnx.save(model, "model.onnx")


def levels(dtype, *shape, low=0, high=100):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def rounded(graph, value, scale, zero_point, *limits):
    form = [graph.constant(np.float32(scale)), graph.constant(zero_point)]
    value = graph.add("QuantizeLinear", value, *form)
    if limits:
        value = graph.add("Clip", value, *np.array(limits, zero_point.dtype))
    return graph.add("DequantizeLinear", value, *form)


@pytest.mark.parametrize("zero_point", [np.int8(0), np.int8(-3), np.uint8(5)], ids=repr)
def test_clipped_levels_run_in_integers(zero_point):
    graph = Graph([1, 3, 9, 8], opset=13)
    limits = (-7, 7) if zero_point.dtype == np.int8 else (0, 15)
    x = rounded(graph, "input", 0.25, zero_point, *limits)
    x = graph.add("Conv", x, rounded(graph, noise(4, 3, 3, 3), 0.25, np.int8(0), -3, 3))
    x = rounded(graph, graph.add("Relu", x), 0.5, zero_point, *limits)
    graph.save("model.onnx", rounded(graph, graph.add("Tanh", x), 2**-4, zero_point, *limits))
    check_file([noise(1, 3, 9, 8)], tolerance=0)
    shell("dnn-emit model.onnx --integer-only -o emitted")


QONNX_ROUNDINGS = {
    "ROUND": np.round,
    "CEIL": np.ceil,
    "floor": np.floor,
    "UP": lambda x: np.sign(x) * np.ceil(np.abs(x)),
    "DOWN": np.trunc,
    "HALF_UP": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
}


def add_quant(graph, name, array, scale, zero_point, width, **attributes):
    """The node, and its result by QONNX's definition."""
    signed, narrow = attributes["signed"], attributes["narrow"]
    steps = array / scale + zero_point
    if width == 1 and signed:
        steps = np.where(steps >= 0, 1, -1)
    else:
        low = narrow - 2 ** (width - 1) if signed else 0
        high = 2 ** (width - 1) - 1 if signed else 2**width - 1 - narrow
        steps = QONNX_ROUNDINGS[attributes["rounding_mode"]](np.clip(steps, low, high))
    numbers = [np.asarray(number, np.float32) for number in (scale, zero_point, width)]
    node = graph.add("Quant", name, *numbers, domain=QONNX, **attributes)
    return node, ((steps - zero_point) * scale).astype(np.float32)


def test_qonnx_by_its_definition():
    random = np.random.default_rng(0)
    sample = np.round(16 * noise(1, 3, 5, 6)) / 8  # with many ties
    graph = Graph(sample.shape, opset=13)
    results = {}
    for mode in [*QONNX_ROUNDINGS, *["ROUND"] * 4] * 3:
        scale = 0.25 if random.random() < 0.7 else np.reshape([0.25, 0.5, 2], (3, 1, 1))
        form = {"signed": int(random.integers(2)), "narrow": int(random.integers(2))}
        numbers = (scale, random.choice([0, 0, 1, 2]), int(random.choice([1, 2, 4, 8, 12, 32])))
        source = "input" if random.random() < 0.7 else sample
        name, value = add_quant(graph, source, sample, *numbers, rounding_mode=mode, **form)
        results[graph.add("Add", name, "input")] = value + sample
    bipolar = graph.add("BipolarQuant", "input", np.float32(0.3), domain=QONNX)
    results[bipolar] = np.where(sample >= 0, 0.3, -0.3).astype(np.float32)
    save(graph, dict.fromkeys(results, 4))
    check_file([sample], list(results.values()), tolerance=0)


def test_a_qonnx_layer_runs_in_integers():
    sample, weights = noise(1, 12), noise(12, 5)
    graph = Graph(sample.shape, opset=13)
    form = {"signed": 1, "narrow": 1, "rounding_mode": "ROUND"}
    x, left = add_quant(graph, "input", sample, 0.25, 0, 4, **form)
    w, right = add_quant(graph, weights, weights, 2.0 ** -np.arange(5)[None], 0, 3, **form)
    y, expected = add_quant(graph, graph.add("MatMul", x, w), left @ right, 0.5, 0, 5, **form)
    save(graph, {y: 2})
    check_file([sample], [expected], tolerance=0)
    shell("dnn-emit model.onnx --integer-only -o emitted")


def nibbles(graph, array, is_raw=True):
    """A 4-bit constant, signed if the array is."""
    name = f"nibbles{len(graph.constants)}"
    halves = np.append(array.ravel(), np.zeros(array.size % 2, array.dtype)).astype(np.uint8) & 15
    packed = halves[::2] | halves[1::2] << 4
    kind = TensorProto.INT4 if array.dtype == np.int8 else TensorProto.UINT4
    content = {"raw_data": packed.tobytes()} if is_raw else {"int32_data": packed.tolist()}
    graph.constants.append(TensorProto(name=name, data_type=kind, dims=array.shape, **content))
    return name


@pytest.mark.parametrize(("dtype", "low"), [(np.int8, -8), (np.uint8, 0)])
def test_4_bit_weights_and_activations(dtype, low):
    graph = Graph([1, 3, 7, 8])
    form = [np.float32(0.25), nibbles(graph, np.array(low + 5, dtype), is_raw=False)]
    x = graph.add("DequantizeLinear", graph.add("QuantizeLinear", "input", *form), *form)
    stored = nibbles(graph, levels(dtype, 5, 3, 3, 3, low=low, high=low + 16))
    zero_points = nibbles(graph, levels(dtype, 5, low=low + 6, high=low + 10))
    weights = graph.add("DequantizeLinear", stored, 2.0 ** -np.arange(5), zero_points, axis=0)
    graph.save("model.onnx", rounded(graph, graph.add("Conv", x, weights), 0.25, np.int8(0)))
    check_file([2 * noise(1, 3, 7, 8)], tolerance=0)
    shell("dnn-emit model.onnx --integer-only -o emitted")
    expected = arrays_of("dnn-run model.onnx input.npy")
    onnx.save(onnx.load("model.onnx"), "apart.onnx", save_as_external_data=True, size_threshold=64)
    assert_close(arrays_of("dnn-run apart.onnx input.npy"), expected, 0)


@pytest.mark.parametrize(("axis", "size"), [(0, 16), (0, 7), (-1, 4), (1, 200)])
def test_weights_in_blocks(axis, size):
    graph = Graph([1, 3, 48])
    blocks = [48, 101]
    blocks[axis] = -(-blocks[axis] // size)
    inputs = [nibbles(graph, levels(np.uint8, 48, 101, high=16)), np.abs(noise(*blocks))]
    if size != 16:
        inputs.append(nibbles(graph, levels(np.uint8, *blocks, high=16)))
    weights = graph.add("DequantizeLinear", *inputs, axis=axis, block_size=size)
    graph.save("model.onnx", graph.add("MatMul", "input", weights))
    check_file([noise(1, 3, 48)])


def test_scales_that_do_not_fit_their_blocks():
    graph = Graph([1, 8])
    weights = graph.add(
        "DequantizeLinear", levels(np.int8, 8, 3), noise(3, 3), axis=0, block_size=4
    )
    save(graph, {graph.add("MatMul", "input", weights): 2})
    assert "need the shape 2x3" in refusal("dnn-fold model.onnx -o folded.onnx")


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_packed_product(bits, has_zero_points):
    graph = Graph([1, 2, 80])
    stored = levels(np.uint8, 7, 3, 4 * bits, high=256)
    zero_points = levels(np.uint8, 7, 2 if bits == 4 else 3, high=256) if has_zero_points else ""
    sizes = {"K": 80, "N": 7, "bits": bits, "block_size": 32}
    inputs = ["input", stored, noise(7, 3), zero_points, "", noise(7)]
    save(graph, {graph.add("MatMulNBits", *inputs, domain=MICROSOFT, **sizes): 3})
    check_file([noise(1, 2, 80)])


@pytest.mark.parametrize("offset", [0, 9, -9, None])
def test_dynamic_quantization_has_the_same_integers(offset):
    graph = Graph([1, 4, 12, 10], opset=13)
    names = ["levels", "scale", "zero"]
    graph.nodes.append(helper.make_node("DynamicQuantizeLinear", ["input"], names))
    filters, matrix = levels(np.uint8, 6, 2, 3, 3, high=256), levels(np.uint8, 10, 5, high=256)
    outputs = [
        graph.add("ConvInteger", "levels", filters, "zero", np.uint8(99), group=2, pads=[1] * 4),
        graph.add("MatMulInteger", "levels", matrix, "zero", levels(np.uint8, 5)),
        graph.add("MatMulInteger", "levels", graph.add("Transpose", "levels", perm=[0, 1, 3, 2])),
        graph.add("DequantizeLinear", *names),
    ]
    graph.save("model.onnx", *names, *outputs)
    sample = noise(1, 4, 12, 10)
    check_file([0 * sample if offset is None else sample + offset], tolerance=0)


def optimize(source, level):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = "model.onnx"
    options.log_severity_level = 3
    onnxruntime.InferenceSession(source, options)


EXTENDED = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED


def test_a_dynamically_quantized_network():
    graph = Graph([1, 3, 9, 9], opset=13)
    x = graph.add("Relu", graph.add("Conv", "input", noise(8, 3, 3, 3), noise(8)))
    x = graph.add("Reshape", x, ints(1, 8, 49))
    x = graph.add("Add", graph.add("MatMul", x, noise(49, 20)), noise(20))
    heads = [graph.add("MatMul", x, noise(20, 6, seed=seed)) for seed in range(2)]
    graph.save("float.onnx", graph.add("Sub", *heads))
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_dynamic("float.onnx", "plain.onnx", weight_type=unsigned)
    optimize("plain.onnx", EXTENDED)
    assert {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"} <= set(kinds_in("model.onnx"))
    np.save("input.npy", noise(1, 3, 9, 9))
    (expected,) = run_onnxruntime("plain.onnx", noise(1, 3, 9, 9))
    for model in ("plain.onnx", "model.onnx"):
        (actual,) = arrays_of(f"dnn-fold {model} | dnn-run - input.npy")
        assert sqnr(actual, expected) > 55


def test_fused_operators():
    graph = Graph([1, 4, 6, 8], opset=17)

    def fused(kind, *inputs, **attributes):
        return graph.add(kind, *inputs, domain=MICROSOFT, **attributes)

    layer = ["input", noise(4, 4, 1, 1), noise(4)]
    images = [fused("FusedConv", *layer, "input", activation="Relu")]
    for name, numbers in {"Clip": [-1, 2], "HardSigmoid": [0.1, 0.4], "LeakyRelu": [0.3]}.items():
        parameters = [float(number) for number in numbers]
        images.append(fused("FusedConv", *layer, activation=name, activation_params=parameters))
    images += [
        fused("FusedMatMul", "input", images[0], alpha=0.5, transB=1),
        fused("FusedMatMul", "input", "input", transA=1, transBatchA=1, transBatchB=1),
        fused("BiasGelu", "input", noise(8)),
        fused("FastGelu", "input", noise(8)),
        fused("QuickGelu", "input", alpha=1.3),
    ]
    rows = [graph.add("Flatten", "input"), noise(5, 192), noise(5)]
    dense = fused("FusedGemm", *rows, transB=1, activation="LeakyRelu", activation_alpha=0.2)
    tokens = [graph.add("Reshape", image, ints(1, 24, 8)) for image in images[:2]]
    vectors = [noise(8, seed=seed) for seed in range(3)]
    norm = fused("SkipLayerNormalization", *tokens, *vectors, epsilon=1e-3)
    graph.nodes[-1].output.extend(["", "", "sum"])
    save(graph, {**dict.fromkeys(images, 4), dense: 2, norm: 3, "sum": 3})
    check_file([noise(1, 4, 6, 8)])


@pytest.mark.parametrize("shape", [[5], [5, 5], [1, 5, 5], [1, 3, 5, 5]], ids=str)
def test_gemm_of_any_rank(shape):
    graph = Graph(shape, opset=29)
    x = graph.add("Gemm", "input", noise(7, 5), noise(7), transA=1, transB=1, alpha=0.5, beta=2.0)
    y = graph.add("Gemm", graph.add("Relu", x), noise(7, 3), np.full(3, np.nan), beta=0.0)
    save(graph, {y: len(shape)})
    sample = noise(*shape)
    expected = onnx.reference.ReferenceEvaluator("model.onnx").run(None, {"input": sample})
    check_file([sample], expected)


@pytest.mark.parametrize("rule", ["half_pixel", "asymmetric", "align_corners"])
def test_nearest_resize_at_ties(rule):
    graph = Graph([1, 1, 14, 20], opset=19)
    outputs = [
        graph.add(
            "Resize",
            *["input", "", "", ints(1, 1, size, size)],
            nearest_mode=mode,
            coordinate_transformation_mode=rule,
        )
        for mode in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
        for size in range(2, 40)
    ]
    graph.save("model.onnx", *outputs)
    check_file([noise(1, 1, 14, 20)], tolerance=0)


@pytest.mark.parametrize("zero_point", [np.int8(3), np.uint8(120)], ids=repr)
def test_resizing_plain_integers(zero_point):
    graph = Graph([1, 5, 7, 11], opset=19)
    x = graph.add("QuantizeLinear", "input", np.float32(0.02), zero_point)
    outputs = [
        graph.add("Resize", x, "", "", sizes, mode=mode, coordinate_transformation_mode=rule)
        for mode in ("nearest", "linear")
        for rule in ("half_pixel", "align_corners", "asymmetric")
        for sizes in (ints(1, 5, 30, 25), ints(1, 5, 7, 22), ints(1, 5, 3, 4))
    ]
    graph.save("model.onnx", *outputs)
    check_file([noise(1, 5, 7, 11)], tolerance=0)


@pytest.mark.parametrize(("sizes", "steps"), [((14, 88), 0), ((30, 25), 1)], ids=str)
def test_quantized_linear_resize_is_as_close_as_the_manual_says(sizes, steps):
    graph = Graph([1, 5, 7, 11], opset=19)
    x = rounded(graph, "input", 2**-5, np.int8(0))
    x = graph.add("Resize", x, "", "", ints(1, 5, *sizes), mode="linear")
    graph.save("model.onnx", graph.add("QuantizeLinear", x, np.float32(2**-5), np.int8(0)))
    np.save("input.npy", noise(1, 5, 7, 11))
    (expected,) = run_onnxruntime("model.onnx", noise(1, 5, 7, 11))
    distance = np.abs(arrays_of("dnn-run model.onnx input.npy")[0].astype(int) - expected)
    assert distance.max() <= steps
    assert distance.mean() < 0.02


def test_gemm_of_opset_29_inside_a_loop():
    def port(name, kind=TensorProto.FLOAT, shape=(4, 4)):
        return helper.make_tensor_value_info(name, kind, shape)

    graph = Graph([4, 4], opset=29)
    step = helper.make_node("Gemm", ["last", graph.constant(noise(4, 4))], ["next"], transA=1)
    goes_on = port("goes_on", TensorProto.BOOL, ())
    inputs = [port("number", TensorProto.INT64, ()), goes_on, port("last")]
    body = helper.make_graph([step], "body", inputs, [goes_on, port("next")])
    save(graph, {graph.add("Loop", np.int64(2), np.bool_(True), "input", body=body): 2})
    sample = noise(4, 4, seed=1)
    check_file([sample], [(sample.T @ noise(4, 4)).T @ noise(4, 4)])
