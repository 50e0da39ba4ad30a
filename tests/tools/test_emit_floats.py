"""Layers that emitted code runs with the reference kernels, against ONNX Runtime."""

import math
from pathlib import Path

import numpy as np
import pytest
from benchmarks.firmware import Firmware
from graphs import Graph
from onnx import TensorProto
from onnx_models import ints, noise
from support import assert_close, json_of, run_onnxruntime, shell

SANITIZERS = ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SELF_TEST = (
    '#include "net.h"\nNET_ARENA(arena);\nint main(void) { return net_self_test(arena) > 0; }'
)


def second_output(graph, name):
    graph.nodes[-1].output.append(name)
    return name


def image_layers(graph):
    add = graph.add
    conv = add("Conv", "input", noise(4, 2, 3, 2), noise(4), group=2, pads=[1, 0, 1, 1])
    pooled = add("MaxPool", "input", kernel_shape=[2, 2], strides=[2, 2])
    unpooled = add(
        "MaxUnpool", pooled, second_output(graph, "taps"), kernel_shape=[2, 2], strides=[2, 2]
    )
    return [
        add("PRelu", add("Add", conv, "input"), noise(4, 1, 1)),
        add("ConvTranspose", "input", noise(4, 3, 2, 3), strides=[2, 1]),
        add("AveragePool", "input", kernel_shape=[3, 2], pads=[1, 1, 1, 0]),
        add("GlobalAveragePool", "input"),
        unpooled,
        add("LRN", "input", size=3, beta=0.6),
        add("Resize", "input", "", [1, 1, 1.5, 2.0], mode="linear"),
        add("Pad", "input", ints(0, 0, 1, 2, 0, 0, 0, 1), np.float32(-1.5)),
        add("GridSample", "input", noise(1, 3, 5, 2), padding_mode="reflection", mode="cubic"),
    ]


def sequence_layers(graph):
    add = graph.add
    tokens = add("LayerNormalization", add("Reshape", "input", ints(1, 12, 8)), noise(8), noise(8))
    scores = add("MatMul", tokens, add("Transpose", tokens, perm=[0, 2, 1]))
    steps = add("Reshape", "input", ints(6, 2, 8))
    lstm = add(
        "LSTM",
        steps,
        noise(2, 12, 8),
        noise(2, 12, 3),
        noise(2, 24),
        hidden_size=3,
        direction="bidirectional",
    )
    return [
        add("MatMul", add("Softmax", scores), tokens),
        add("Neg", add("LogSoftmax", tokens)),
        add("Reshape", lstm, ints(-1)),
        add("Reshape", add("GRU", steps, noise(1, 9, 8), noise(1, 9, 3), hidden_size=3), ints(-1)),
    ]


def choosing_layers(graph):
    add = graph.add
    table = add("Reshape", "input", ints(8, 12))
    best = add("TopK", table, ints(3))
    places = second_output(graph, "places")
    is_large = add("Greater", table, np.float32(0.2))
    return [
        add("GatherElements", add("Neg", table), places, axis=1),
        add("ScatterElements", table, places, best, axis=1, reduction="mul"),
        add("Where", is_large, table, np.float32(-1)),
        add("Mod", add("ArgMax", table, axis=1), ints(5)),
        add("CumSum", add("Cast", table, to=TensorProto.DOUBLE), np.int64(1), reverse=1),
        add("ReduceLogSumExp", table, ints(1)),
    ]


def save_every_family():
    graph = Graph([1, 4, 6, 4])
    graph.save("model.onnx", *image_layers(graph), *sequence_layers(graph), *choosing_layers(graph))


@pytest.mark.parametrize(
    "cpu",
    [
        "generic",
        pytest.param("cortex-m4", marks=pytest.mark.release_only),
        pytest.param("cortex-m0", marks=pytest.mark.slow),
        pytest.param("rv32imc", marks=pytest.mark.slow),
    ],
)
def test_a_float_model_matches_onnx_runtime(cpu):
    save_every_family()
    sample = noise(1, 4, 6, 4)
    expected = run_onnxruntime("model.onnx", sample)
    firmware = Firmware(Path("model.onnx"), Path("net"), cpu, "--smallest")
    flags = ["-O0"] if cpu == "generic" else ["-std=gnu11"]  # in which GCC fuses multiplications
    result = firmware.run([sample.transpose(0, 2, 3, 1)], *flags)
    images = [y.transpose(0, 2, 3, 1) if y.ndim == 4 else y for y in expected]
    assert_close(result.outputs, images, 1e-5)
    assert result.stack_bytes < 2000

    plan = json_of(f"dnn-plan model.onnx --target {cpu} --smallest --json")
    assert plan["arena_bytes"] + plan["scratch_bytes"] == firmware.report["ram_bytes"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_reference_kernels_compile_as_cplusplus(compiler):
    save_every_family()
    shell("dnn-emit model.onnx --self-test -o net")
    Path("main.c").write_text(SELF_TEST)
    shell(f"{compiler} -x c++ -Inet main.c net/*.c -o main && ./main")


def test_a_float_tail_is_noted_and_needs_no_libm():
    graph = Graph([1, 3, 8, 8])
    conv = graph.add("Conv", "input", noise(4, 3, 3, 3) / 4)
    levels = graph.add("QuantizeLinear", conv, np.float32(0.05), np.int8(0))
    boxes = graph.add("Exp", graph.add("DequantizeLinear", levels, np.float32(0.05), np.int8(0)))
    graph.save("model.onnx", graph.add("Mul", boxes, noise(1, 4, 1, 1)))
    note = shell("dnn-emit model.onnx --self-test -o net").stderr.decode()
    assert "'conv0' (float_product)" in note
    assert f"do {4 * 27 * 36} of the" in note
    Path("main.c").write_text(SELF_TEST)
    build = f"cc {' '.join(SANITIZERS)} -Inet main.c net/*.c -o main && ./main"
    shell(build)
    constants = Path("net/net_constants.h")
    constants.write_text(constants.read_text().replace("_bias[] = {\n    0.0f", "_bias[] = {0.5f"))
    shell(build, status=1)
    assert b"-fno-fast-math" in shell("cc -Ofast -fsyntax-only net/net.c", status=1).stderr


def test_a_function_of_bytes_is_a_table():
    graph = Graph([1, 256])
    form = np.float32(0.05), np.int8(9)
    reals = graph.add("DequantizeLinear", graph.add("QuantizeLinear", "input", *form), *form)
    graph.save("model.onnx", graph.add("Sigmoid", reals))
    levels = np.arange(-128, 128).reshape(1, 256)
    result = Firmware(Path("model.onnx"), Path("net"), "generic").run([levels], "-O0")
    assert_close(
        result.outputs, run_onnxruntime("model.onnx", np.float32(0.05 * (levels - 9))), 1e-6
    )
    assert "exp" not in Path("net/net_reference.h").read_text()


def test_a_result_of_varying_length_has_its_count():
    graph = Graph([1, 20, 5])
    corners = graph.add("Slice", "input", ints(0), ints(4), ints(2))
    scores = graph.add(
        "Reshape", graph.add("Slice", "input", ints(4), ints(5), ints(2)), ints(1, 1, 20)
    )
    limits = ints(20), np.float32([0.1]), np.float32([0])
    graph.save("model.onnx", graph.add("NonMaxSuppression", corners, scores, *limits))
    (expected,) = run_onnxruntime("model.onnx", noise(1, 20, 5))
    firmware = Firmware(Path("model.onnx"), Path("net"), "generic")
    assert firmware.macros["ARENA_ALIGNMENT"] == "8"
    (picks,) = firmware.run([noise(1, 20, 5)], *SANITIZERS).outputs
    place = int(firmware.macros["OUTPUT0_LENGTH_OFFSET"])
    (count,) = np.fromfile("net/arena.bin", np.int64, 1, offset=place)
    assert 0 < len(expected) < 20
    assert picks[:count].tolist() == expected.tolist()


def gelu(x):
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


FUNCTIONS = {
    **{
        name: getattr(np, name.lower())
        for name in [
            "Exp",
            "Log",
            "Sqrt",
            "Floor",
            "Ceil",
            "Sin",
            "Cos",
            "Tan",
            "Sinh",
            "Cosh",
            "Tanh",
        ]
    },
    **{
        f"A{name}": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "Round": np.rint,
    "Erf": np.vectorize(math.erf),
    "Gelu": gelu,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
}


@np.errstate(all="ignore")
def test_the_functions_in_place_of_libm_round_as_it_does():
    edges = [0, 0.5, 1, 1.5, 2, 2.5, 1e-42, 1e-20, 88.5, 104, 1e6, np.inf, np.nan]
    sizes = np.concatenate([edges, np.logspace(-6, 3, 400), np.linspace(0, 9, 400)])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    others = np.resize(np.float32([2, -3, 0.5, 1.7, -0.3, 0, 21]), x.shape)
    graph = Graph(x.shape)
    outputs = [graph.add(kind, "input") for kind in FUNCTIONS]
    outputs += [graph.add("Pow", "input", others), graph.add("Mod", "input", others, fmod=1)]
    graph.save("model.onnx", *outputs)
    results = Firmware(Path("model.onnx"), Path("net"), "generic").run([x], *SANITIZERS).outputs
    wide = x.astype(np.float64)
    expected = [f(wide) for f in FUNCTIONS.values()] + [wide**others, np.fmod(wide, others)]
    for name, ours, theirs in zip(outputs, results, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs.astype(np.float32), name)
