"""Channels keep scales of their own across smooth activations, gates and norms; and --mixed."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from benchmarks.firmware import Firmware, raw_outputs
from graphs import Graph
from opencl import needs_opencl, on_device
from support import arrays_of, assert_same, run_onnxruntime_on_each, shell, sqnr
from test_tuning import fresh_sqnr

SPREAD = np.geomspace(0.03, 1, 16)


def activate(graph, kind, x):
    if kind == "Swish":
        return graph.add("Mul", x, graph.add("Sigmoid", x))
    if kind == "Gelu":
        gate = graph.add("Add", graph.add("Erf", graph.add("Div", x, np.sqrt(2))), 1.0)
        return graph.add("Mul", graph.add("Mul", x, gate), 0.5)
    return graph.add(kind, x)


def uneven_block(kind):
    """A quiet channel matters as much as a loud one, and a skip connection joins both."""
    random = np.random.default_rng(1)
    normal = random.standard_normal
    graph = Graph((1, 3, 24, 24))
    stem = graph.add("Conv", "input", normal((16, 3, 3, 3)) * SPREAD[:, None, None, None])
    stem = activate(graph, kind, stem)
    weights = normal((16, 1, 3, 3)) / SPREAD[:, None, None, None] / 10
    image = activate(graph, kind, graph.add("Conv", stem, weights, group=16, pads=[1] * 4))
    gate = graph.add("GlobalAveragePool", image)
    gate = graph.add("Conv", gate, normal((16, 16, 1, 1)) / 16, np.linspace(-3, 2, 16))
    gated = graph.add("Mul", image, graph.add("Sigmoid", gate))
    result = graph.add("Add", graph.add("Conv", gated, normal((16, 16, 1, 1))), stem)
    graph.save("model.onnx", graph.add("Conv", result, normal((4, 16, 1, 1))))
    return (1, 3, 24, 24)


def uneven_transformer():
    normal = np.random.default_rng(1).standard_normal
    graph = Graph((1, 2, 12, 16))
    result = graph.add("Reshape", "input", np.array([1, 24, 16]))
    result = graph.add("LayerNormalization", result, SPREAD, SPREAD / 4)
    result = graph.add("MatMul", result, normal((16, 16)) / SPREAD[:, None] * SPREAD)
    result = activate(graph, "Gelu", graph.add("Add", result, SPREAD))
    graph.save("model.onnx", graph.add("MatMul", result, normal((16, 8)) / SPREAD[:, None]))
    return (1, 2, 12, 16)


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def check_against_onnxruntime():
    """Its activations are approximations, so a value at a tie may round the other way."""
    theirs = run_onnxruntime_on_each("fixed.onnx", np.load("samples.npy"))[0]
    assert np.mean(arrays_of("dnn-run fixed.onnx samples.npy")[0] == theirs) > 0.99


@pytest.mark.parametrize("kind", ["Swish", "HardSwish", "Gelu"])
def test_gains_cross_smooth_activations(kind):
    shape = uneven_block(kind)
    untuned, _ = fresh_sqnr("--no-tuning", shape)
    tuned, notes = fresh_sqnr("--integer-only", shape)
    assert "tuned and equalised" in notes
    assert "widened" not in notes
    assert tuned > untuned + 3
    stored = {item.key: item.value for item in onnx.load("fixed.onnx").metadata_props}
    before, after = list(json.loads(stored["dnn.gains"]).values())[:2]
    assert before[0] >= 4 * before[-1]
    assert after[0] >= 4 * after[-1]
    check_against_onnxruntime()


def test_gains_follow_the_last_axis():
    shape = uneven_transformer()
    untuned, _ = fresh_sqnr("--no-tuning", shape)
    assert fresh_sqnr("--integer-only", shape)[0] > untuned + 6
    check_against_onnxruntime()
    shell("dnn-run fixed.onnx samples.npy --dump fixed -o /dev/null")
    shell("dnn-run model.onnx samples.npy --dump floats -o /dev/null")
    shell("dnn-diff floats fixed --min-sqnr 12")


@needs_opencl
def test_every_backend_gives_the_same_integers():
    assert "equalised" in fresh_sqnr("--scheme affine", uneven_block("Swish"))[1]
    expected = arrays_of("dnn-run fixed.onnx samples.npy --backend reference")
    for way in ("", "--smallest"):
        assert_same(arrays_of(f"dnn-run fixed.onnx samples.npy {way}"), expected)
    assert_same(on_device("fixed.onnx samples.npy"), expected)


@pytest.mark.release_only
def test_emitted_code_gives_the_same_integers():
    shape = uneven_block("Swish")
    assert "equalised" in fresh_sqnr("", shape)[1]
    constants = {item.name: item for item in onnx.load("fixed.onnx").graph.initializer}
    scale = onnx.numpy_helper.to_array(constants["input/scale"])
    levels = np.random.default_rng(0).integers(-64, 64, shape).astype(np.int8)
    expected = raw_outputs(Path("fixed.onnx"), Path(), [levels * scale])
    firmware = Firmware(Path("fixed.onnx"), Path("net"), "generic", "--integer-only")
    assert_same(firmware.run([levels.transpose(0, 2, 3, 1)], "-O0").outputs, expected)


@pytest.mark.parametrize("scheme", ["qformat", "pipecnn"])
def test_some_schemes_keep_one_format_per_tensor(scheme):
    shape = uneven_block("HardSwish")
    fresh_sqnr(f"--scheme {scheme}", shape)
    assert operators("fixed.onnx").count("Mul") == operators("model.onnx").count("Mul")


@pytest.mark.parametrize("options", ["", "--scheme affine", "--mixed 60", "--activation-bits 6"])
def test_an_unchanged_table_gives_the_same_model(options):
    fresh_sqnr(f"{options} --write-formats formats.txt", uneven_block("Swish"))
    kept = "" if "mixed" in options else options
    again = shell(f"dnn-quantize model.onnx calibration.npy {kept} --formats formats.txt")
    assert b"in floats" not in again.stderr
    assert again.stdout == Path("fixed.onnx").read_bytes()


def wide_share(path):
    """Of the convolutions' multiplications."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    tensors = {item.name: item.type.tensor_type for item in (*graph.value_info, *graph.output)}
    sizes = {name: [dim.dim_value for dim in type.shape.dim] for name, type in tensors.items()}
    sources = {node.output[0]: node.input[0] for node in graph.node}
    macs = {False: 0, True: 0}
    for node in (node for node in graph.node if node.op_type == "Conv"):
        is_wide = tensors[sources[node.input[0]]].elem_type in (4, 5)
        macs[is_wide] += np.prod(sizes[node.output[0]]) * np.prod(sizes[node.input[1]][1:])
    return 100 * macs[True] / sum(macs.values())


def test_mixed_keeps_to_its_share_and_gains_with_it():
    shape = uneven_block("Swish")
    figures = [fresh_sqnr("", shape)[0]]
    for percent in (0, 30, 100):
        figures.append(fresh_sqnr(f"--mixed {percent} --integer-only", shape)[0])
        assert wide_share("fixed.onnx") <= percent
    assert figures == sorted(figures)
    assert figures[-1] > figures[0] + 6


def test_mixed_spends_its_share_where_the_harm_is():
    """The first layer is small, and one channel of its input hides the others."""
    random = np.random.default_rng(0)
    graph = Graph((1, 4, 8, 8))
    weights = random.standard_normal((8, 4, 1, 1))
    weights[:, 0] = 0
    result = graph.add("Relu", graph.add("Conv", "input", weights))
    graph.save("model.onnx", graph.add("Conv", result, random.standard_normal((8, 8, 3, 3))))
    samples = random.standard_normal((21, 4, 8, 8), np.float32)
    samples[:, 0] *= 100
    np.save("samples.npy", samples[1:])
    np.save("sample.npy", samples[:1])
    expected = run_onnxruntime_on_each("model.onnx", samples[:1])[0]
    for percent, is_enough in ((5, False), (15, True)):
        shell(f"dnn-quantize model.onnx samples.npy --mixed {percent} -o fixed.onnx")
        assert (sqnr(arrays_of("dnn-run fixed.onnx sample.npy")[0], expected) > 28) == is_enough
    shell("dnn-quantize model.onnx samples.npy --mixed 5 --min-sqnr 28 -o no.onnx", status=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--mixed 101", "from 0 to 100"),
        ("--mixed 25 --scheme pipecnn", "PipeCNN has only 8"),
        ("--mixed 25 --activation-bits 16", "stored so already"),
    ],
)
def test_mixed_refuses_what_it_cannot_do(options, cause):
    np.save("samples.npy", np.ones(uneven_block("Swish"), np.float32))
    refusal = shell(f"dnn-quantize model.onnx samples.npy {options} -o no.onnx", status=2)
    assert cause in refusal.stderr.decode()


@pytest.mark.release_only
def test_samples_join_as_the_tensors_shrink():
    """All samples of the first layer's result would take 335 MB, and twice that for tuning."""
    normal = np.random.default_rng(0).standard_normal
    graph = Graph((1, 1, 128, 128))
    result = graph.add("Abs", graph.add("Conv", "input", normal((64, 1, 1, 1)), normal(64)))
    result = graph.add("Abs", graph.add("Conv", result, normal((16, 64, 1, 1)), strides=[2, 2]))
    graph.save("model.onnx", graph.add("Conv", result, normal((16, 16, 1, 1))))
    samples = normal((82, 1, 128, 128)).astype(np.float32)
    np.save("samples.npy", samples[2:])
    np.save("fresh.npy", samples[:2])
    expected = run_onnxruntime_on_each("model.onnx", samples[:2])[0]
    figures = []
    for options in ("--no-tuning", ""):
        command = f"dnn-quantize model.onnx samples.npy --weight-bits 4 {options} -o fixed.onnx"
        shell(f"ulimit -v 400000; {command} --threads 1")
        figures.append(sqnr(arrays_of("dnn-run fixed.onnx fresh.npy")[0], expected))
    assert figures[1] > figures[0] + 3
