"""Models from ONNX Runtime's quantizer run in integers, within a step of its own results."""

import copy

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph
from onnx_models import add_input, ints, noise, samples_for
from onnxruntime import quantization
from support import ZOO, arrays_of, needs_zoo, npy_bytes, shell

FORMATS = {"qdq": quantization.QuantFormat.QDQ, "qlinear": quantization.QuantFormat.QOperator}
TYPES = {"int8": quantization.QuantType.QInt8, "uint8": quantization.QuantType.QUInt8}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, graph):
        names = [port.name for port in graph.inputs]
        self.feeds = iter([dict(zip(names, samples_for(graph), strict=True))])

    def get_next(self):
        return next(self.feeds, None)


def quantize(graph, outputs, form, activations="uint8"):
    graph.save("float.onnx", *outputs)
    quantization.quantize_static(
        "float.onnx",
        "model.onnx",
        Samples(graph),
        quant_format=FORMATS[form],
        per_channel=True,
        activation_type=TYPES[activations],
    )


def with_unsigned_weights(original):
    """The same model without uint8 times int8, whose 16-bit sums saturate in ONNX Runtime on
    processors without VNNI. Its own cure is a rewrite, so it is off when the others are."""
    model = copy.deepcopy(original)
    constants = {item.name: onnx.numpy_helper.to_array(item) for item in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type not in ("QLinearConv", "QLinearMatMul", "QGemm"):
            continue
        if (constants[node.input[2]].dtype, constants[node.input[5]].dtype) != (np.uint8, np.int8):
            continue
        for index in (3, 5):  # the weights and their zero point
            levels = np.asarray(constants[node.input[index]].astype(int) + 128, np.uint8)
            node.input[index] = f"{node.output[0]}/unsigned{index}"
            model.graph.initializer.append(onnx.numpy_helper.from_array(levels, node.input[index]))
    return model


def run_exactly(model, feeds):
    """Without rewrites, so that each layer is computed as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    content = with_unsigned_weights(model).SerializeToString()
    return onnxruntime.InferenceSession(content, options).run(None, feeds)


def check_each_layer(path, samples):
    """Every layer gets ONNX Runtime's integers, and may be one step from its result."""
    model = onnx.load(path)
    layers = [node for node in model.graph.node if node.op_type.startswith("Q")]
    constants = {tensor.name for tensor in model.graph.initializer}
    names = [node.output[0] for node in layers if node.input[0] not in constants]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    ports = [port.name for port in model.graph.input if port.name not in constants]
    known = dict(zip(ports, samples, strict=True))
    known.update(zip(names, run_exactly(model, known), strict=True))

    # All readers get an input of their own, so one run shows every layer by itself.
    for node in model.graph.node:
        node.input[:] = [f"given/{name}" if name in names else name for name in node.input]
    given = [known[port] for port in ports] + [known[name] for name in names]
    for name in names:
        element = onnx.helper.np_dtype_to_tensor_dtype(known[name].dtype)
        port = onnx.helper.make_tensor_value_info(f"given/{name}", element, known[name].shape)
        model.graph.input.append(port)
    onnx.save(model, "apart.onnx")
    with open("given.npy", "wb") as file:
        file.write(npy_bytes(*given))
    for name, ours in zip(names, arrays_of("dnn-run apart.onnx given.npy"), strict=True):
        assert (ours.shape, ours.dtype) == (known[name].shape, known[name].dtype), name
        distance = np.abs(ours.astype(int) - known[name])
        assert distance.max() <= 1, name
        assert distance.mean() < 0.1, name


def check_is_all_integers(path):
    shell(f"dnn-emit {path} --integer-only -o emitted")


def network(graph, with_batch_norm):
    x = graph.add("Conv", "input", noise(8, 3, 3, 3), noise(8), pads=[1, 0, 1, 2])
    if with_batch_norm:
        variance = np.abs(noise(8, seed=3)) + 0.1
        gamma = noise(8, seed=1) * np.float32([1, 1, 0, 1, 1e-3, 1, 1, 1])
        x = graph.add("BatchNormalization", x, gamma, noise(8, seed=2), noise(8), variance)
    x = graph.add("MaxPool", graph.add("LeakyRelu", x, alpha=0.1), kernel_shape=[2, 2])
    y = graph.add("Relu", graph.add("Conv", x, noise(8, 1, 3, 3), group=8, pads=[1] * 4))
    y = graph.add("Mul", graph.add("Add", x, y), graph.add("Sigmoid", y))
    y = graph.add("Add", y, 30 * noise(8, 1, 1))
    z = graph.add("Conv", graph.add("Concat", x, y, axis=1), noise(4, 16, 1, 1))
    x = graph.add("AveragePool", graph.add("Concat", x, y, z, axis=1), kernel_shape=[3, 2])
    x = graph.add("Flatten", graph.add("GlobalAveragePool", x))
    x = graph.add("Gemm", x, noise(12, 20), noise(12), transB=1)
    return graph.add("MatMul", x, noise(12, 20))


@pytest.mark.parametrize("activations", TYPES)
@pytest.mark.parametrize("form", FORMATS)
def test_a_quantized_network(form, activations):
    graph = Graph([1, 3, 9, 11], opset=13)
    quantize(graph, [network(graph, with_batch_norm=form == "qdq")], form, activations)
    check_each_layer("model.onnx", samples_for(graph))
    check_is_all_integers("model.onnx")
    shell("dnn-fold model.onnx -o folded.onnx")
    check_each_layer("folded.onnx", samples_for(graph))


@pytest.mark.parametrize("form", FORMATS)
def test_computed_kernels_in_integers(form):
    graph = Graph([1, 4, 9, 11], opset=13)
    kernel = add_input(graph, "kernel", [4, 1, 3, 2])
    matches = graph.add("Conv", "input", kernel, group=4, pads=[1, 0, 0, 1])
    heads = graph.add("Reshape", matches, ints(2, 16, 11))
    scores = graph.add("MatMul", heads, graph.add("Transpose", heads, perm=[0, 2, 1]))
    quantize(graph, [graph.add("Softmax", scores)], form)
    check_each_layer("model.onnx", samples_for(graph))


def test_fake_quantized_weights_and_a_float_bias():
    """As PyTorch and TensorRT export them after training with quantization."""
    graph = Graph([1, 5, 6, 7], opset=13)

    def rounded(value, scale, **attributes):
        form = [graph.constant(scale), graph.constant(np.zeros(np.shape(scale), np.int8))]
        levels = graph.add("QuantizeLinear", value, *form, **attributes)
        return graph.add("DequantizeLinear", levels, *form, **attributes)

    weights = rounded(noise(3, 5, 3, 3), [0.02, 0.03, 0.025], axis=0)
    sums = graph.add("Conv", rounded("input", 0.03), weights, noise(3))
    graph.save("model.onnx", rounded(graph.add("Relu", sums), 0.2))
    check_each_layer("model.onnx", samples_for(graph))
    check_is_all_integers("model.onnx")


@needs_zoo
def test_the_zoos_qdq_model():
    folder = ZOO / "onnx" / "shufflenet-v2-qdq"
    model, sample = folder / "shufflenet-v2-12-qdq.onnx", folder / "input.npy"
    top_class = np.load(folder / "expected.npy").argmax()
    assert arrays_of(f"dnn-run {model} {sample}")[0].argmax() == top_class
    assert arrays_of(f"dnn-fold {model} | dnn-run - {sample}")[0].argmax() == top_class
    check_each_layer(model, [np.load(sample)])
