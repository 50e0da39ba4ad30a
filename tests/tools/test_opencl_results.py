"""A device gives the CPU's results: floats within 1e-4 of the largest, integers bit for bit."""

from functools import partial

import numpy as np
import pytest
from graphs import Graph, RandomGraph
from opencl import HELPERS, needs_opencl, on_device
from support import (
    arrays_of,
    assert_close,
    assert_same,
    needs_zoo,
    quoted,
    run_onnxruntime,
    shell,
)
from zoo import case_names, load_case

pytestmark = [needs_opencl, pytest.mark.release_only]

PLANS = ["", "--smallest", "--separate-buffers", "--no-reuse", "--smallest --stream-rows"]
OCLGRIND = "oclgrind --data-races --uniform-writes --check-api --log oclgrind.log"
WIDE = "--weight-bits 16 --activation-bits 16"


def seeds(first, quick, count):
    slow = range(first + quick, first + count)
    return [*range(first, first + quick), *(pytest.param(n, marks=pytest.mark.slow) for n in slow)]


def assert_agrees(run, arguments, raw=True):
    """In raw outputs, quantized results are still integers."""
    arguments += " --raw" * raw
    for ours, theirs in zip(run(arguments), arrays_of(f"dnn-run {arguments}"), strict=True):
        (assert_close if theirs.dtype == np.float32 else assert_same)([ours], [theirs])


def prepare(seed, formats=None, **options):
    graph = RandomGraph(seed, **options)
    graph.save("model.onnx")
    samples = graph.samples(4)
    np.save("samples.npy", samples)
    np.save("input.npy", samples[:1])
    if formats is not None:
        shell(f"dnn-quantize model.onnx samples.npy {formats} -o model.onnx")


@pytest.mark.parametrize("tuning", ["cpu", pytest.param("gpu", marks=pytest.mark.slow)])
def test_kernels_against_the_reference(tuning):
    shell(f"DNN_OPENCL_TUNING={tuning} {quoted(HELPERS / 'device_kernels')}")


@pytest.mark.parametrize("seed", seeds(0, 8, 60))
def test_random_float_graph(seed):
    prepare(seed)
    assert_agrees(on_device, f"model.onnx samples.npy {PLANS[seed % 5]}")


@pytest.mark.parametrize("seed", seeds(100, 12, 120))
def test_random_integer_graph(seed):
    formats = ["", "--scheme affine", WIDE, "--scheme qformat --rounding up", "--rounding floor"]
    prepare(seed, formats[seed % 5])
    assert_agrees(on_device, f"model.onnx samples.npy {PLANS[seed % 4]}")


@needs_zoo
@pytest.mark.parametrize(
    "name", case_names("caffe", "darknet", "onnx", "tensorflow", "tflite", "torch")
)
def test_zoo(name):
    case = load_case(name)
    assert_agrees(on_device, f"{case.model} {case.input}", raw="qdq" in name)


@needs_zoo
@pytest.mark.slow
@pytest.mark.parametrize("formats", ["", WIDE])
@pytest.mark.parametrize("name", case_names("caffe", "darknet", "tensorflow", "torch"))
def test_zoo_quantized_here(name, formats):
    case = load_case(name)
    shell(f"dnn-quantize {case.model} {case.input} {formats} -o model.onnx")
    assert_agrees(on_device, f"model.onnx {case.input}")


def save_rare_operations():
    """What neither the random graphs nor the zoo have, each as an output."""
    random = np.random.default_rng(1)
    graph = Graph([1, 21, 3, 2])
    positive = graph.add("Add", graph.add("Abs", "input"), 0.5)
    functions = "Ceil Celu Cos Elu Erf Exp Floor Gelu HardSigmoid Mish Neg Round Selu Sign Sin"
    outputs = [graph.add(kind, "input") for kind in f"{functions} Softplus Softsign".split()]
    outputs += [graph.add(kind, positive) for kind in ("Log", "Reciprocal", "Sqrt")]
    outputs += [graph.add(kind, "input", positive) for kind in ("Div", "Max", "Min", "Sub")]
    matrix = graph.add("Reshape", "input", [6, 21])
    pooled = graph.add("MaxPool", "input", kernel_shape=[2, 2])
    outputs += [
        graph.add("Gelu", "input", approximate="tanh"),
        graph.add("ThresholdedRelu", "input", alpha=0.25),
        graph.add("Mul", "input", graph.add("Sigmoid", "input")),
        graph.add("Pow", positive, random.normal(size=(21, 1, 1))),
        graph.add("LogSoftmax", "input", axis=1),
        graph.add("LRN", "input", size=5, alpha=0.5),
        graph.add("Resize", pooled, "", [1.0, 1.0, 2.0, 3.0], mode="linear"),
        graph.add("LayerNormalization", matrix, *random.normal(size=(2, 21))),
        graph.add("MatMul", graph.add("Transpose", matrix), matrix),
    ]
    graph.save("model.onnx", *outputs)
    sample = random.normal(size=(1, 21, 3, 2)).astype(np.float32)
    np.save("input.npy", sample)
    return sample


def under_oclgrind(arguments, tuning="gpu"):
    """Oclgrind reports races, stray or misaligned accesses, and misuse of the API."""
    arrays = on_device(arguments, f"DNN_OPENCL_TUNING={tuning} {OCLGRIND}")
    assert shell("cat oclgrind.log").stdout.decode() == ""
    assert b"Oclgrind" in shell("cat device.json").stdout
    return arrays


@pytest.mark.parametrize("run", [under_oclgrind, pytest.param(on_device, marks=pytest.mark.slow)])
def test_rare_operations(run):
    sample = save_rare_operations()
    assert_close(run("model.onnx input.npy"), run_onnxruntime("model.onnx", sample))


@pytest.mark.parametrize("seed", seeds(300, 3, 48))
def test_random_graph_under_oclgrind(seed):
    formats = [None, "--scheme affine", WIDE][seed % 3]
    prepare(seed, formats, layers=8)
    run = partial(under_oclgrind, tuning="gpu" if seed % 5 else "cpu")
    assert_agrees(run, f"model.onnx input.npy {PLANS[seed % 5]}")


@needs_zoo
@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["caffe/mtcnn-rnet", "tflite/micro-speech", "tflite/mlperf-resnet8-int8"]
)
def test_zoo_under_oclgrind(name):
    case = load_case(name)
    assert_close(under_oclgrind(f"{case.model} {case.input}"), case.expected)
