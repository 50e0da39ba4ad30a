"""Emitted code gives dnn-run's bits, on this machine and on emulated cores."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from benchmarks.firmware import CORES, OTHER_CORES, Firmware, raw_outputs
from benchmarks.integer_layers import save_layers
from graphs import Graph, RandomGraph
from random_layers import RandomLayers
from support import FASHION, ZOO, assert_same, json_of, needs_zoo, quoted, shell

CPUS = ["generic", *CORES, "rv32imc"]
SANITIZERS = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
ROUNDINGS = ["tflite", "even", "up", "floor"]
SCHEMES = ["shift", "qformat", "affine", "pipecnn"]
SMALLEST_ARENAS = {"kws": 6000, "vww": 31000, "resnet8": 14000, "ad": 2580}


def cases(every, quick):
    """All of `every`, of which those not among `quick` are slow."""
    return [pytest.param(*case, marks=[] if case in quick else pytest.mark.slow) for case in every]


def check(firmware, inputs, expected, compiler="gcc"):
    flags = SANITIZERS if firmware.cpu == "generic" and compiler == "gcc" else []
    result = firmware.run(inputs, *flags, compiler=compiler)
    assert_same(result.outputs, expected)
    assert result.stack_bytes < 1000


def check_quantized(path, cpu, *options):
    """For a model that takes NCHW floats: gives it ones that are exactly the firmware's levels."""
    firmware = Firmware(Path(path), Path("net"), cpu, *options)
    place = firmware.noise()[0]
    levels = RandomLayers(0, "even").levels(place.dtype, place.shape)
    centred = levels.astype(np.float32) - int(firmware.macros["INPUT0_ZERO_POINT"].strip("()"))
    reals = centred * np.float32(firmware.macros["INPUT0_SCALE"].removesuffix("f"))
    check(firmware, [levels], raw_outputs(Path(path), Path(), [reals.transpose(0, 3, 1, 2)]))


@pytest.mark.parametrize(
    ("seed", "cpu"),
    cases(
        [(seed, cpu) for seed in range(24) for cpu in CPUS],
        [(seed, cpu) for seed in (0, 1) for cpu in CPUS if cpu != "cortex-m7"]
        + [(2, "cortex-m7"), (2, "cortex-m55"), (3, "cortex-m0")],
    ),
)
def test_random_convolutions(seed, cpu):
    random = RandomLayers(seed, ROUNDINGS[seed % 4])
    makers = [random.depthwise] * 6 + [random.general] * 9 + [random.transposed]
    layers = [make() for make in makers]
    save_layers(Path("layers.onnx"), layers, random.rounding)
    inputs = [random.sample(layer) for layer in layers]
    firmware = Firmware(Path("layers.onnx"), Path("net"), cpu)
    expected = raw_outputs(Path("layers.onnx"), Path(), inputs)
    check(firmware, inputs, expected, compiler="clang" if seed % 3 == 1 else "gcc")


@pytest.mark.release_only
@pytest.mark.parametrize("cpu", OTHER_CORES)
def test_each_other_core_has_a_board(cpu):
    random = RandomLayers(5, "tflite")
    layers = [random.depthwise(), random.general()]
    save_layers(Path("layers.onnx"), layers, random.rounding)
    inputs = [random.sample(layer) for layer in layers]
    expected = raw_outputs(Path("layers.onnx"), Path(), inputs)
    check(Firmware(Path("layers.onnx"), Path("net"), cpu), inputs, expected)


def tflite_case(name):
    folder = ZOO / "tflite" / name
    return next(folder.glob("*.tflite")), np.load(folder / "input.npy"), folder / "expected.npy"


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(
    ("network", "cpu"),
    cases(
        [(network, cpu) for network in SMALLEST_ARENAS for cpu in CPUS],
        [("kws", cpu) for cpu in CPUS]
        + [("vww", "cortex-m4"), ("resnet8", "cortex-m4"), ("resnet8", "cortex-m55")]
        + [("ad", "cortex-m0"), ("ad", "cortex-m3")],
    ),
)
def test_mlperf_tiny_matches_tflite_and_fits(network, cpu):
    model, sample, expected = tflite_case(f"mlperf-{network}-int8")
    firmware = Firmware(model, Path("net"), cpu, "--smallest")
    check(firmware, [sample], [np.load(expected)])

    plan = json_of(quoted("dnn-plan", model, "--target", cpu, "--smallest", "--json"))
    arena_bytes = int(firmware.macros["ARENA_BYTES"])
    assert arena_bytes == plan["arena_bytes"] + plan["scratch_bytes"] <= SMALLEST_ARENAS[network]
    if cpu in CORES:
        allowance = 128_000 if cpu == "cortex-m0" else 96_000
        assert firmware.report["flash_data_bytes"] < firmware.flash_bytes()
        assert firmware.flash_bytes() <= plan["weight_bytes"] + allowance
        assert needed_symbols() <= {"memcpy", "memset"}


def needed_symbols():
    """What the objects need from elsewhere, apart from the compiler's integer arithmetic."""
    listing = subprocess.check_output(["arm-none-eabi-nm", "-j", "-u", *Path().glob("net/net*.o")])
    arithmetic = ["lmul", "ldivmod", "idiv", "idivmod", "llsl", "llsr", "lasr"]
    allowed = ("net_", *(f"__aeabi_{name}" for name in arithmetic))
    return {name for name in listing.decode().split() if not name.startswith(allowed)}


OTHER_MODELS = ["micro-speech", "mobilenet-v1-0.25-128-uint8", "derived-mobilenet-int16x8"]


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(
    ("name", "cpu"),
    cases(
        [(name, cpu) for name in OTHER_MODELS for cpu in ("generic", "cortex-m0", "cortex-m4")],
        [("micro-speech", "cortex-m4"), ("derived-mobilenet-int16x8", "cortex-m4")],
    ),
)
def test_other_tflite_models(name, cpu):
    model, sample, expected = tflite_case(name)
    check(Firmware(model, Path("net"), cpu), [sample], [np.load(expected)])


@pytest.mark.parametrize(
    ("scheme", "cpu"),
    cases(
        [(scheme, cpu) for scheme in SCHEMES for cpu in CPUS],
        list(zip(SCHEMES, ["cortex-m4", "cortex-m0", "cortex-m55", "cortex-m3"], strict=True)),
    ),
)
def test_each_scheme(scheme, cpu):
    source = quoted(FASHION / "model.onnx", FASHION / "samples")
    shell(f"dnn-quantize {source} --mean 0 --std 255 --scheme {scheme} -o quantized.onnx")
    check_quantized("quantized.onnx", cpu)


@pytest.mark.parametrize(
    ("seed", "cpu"),
    cases(
        [(seed, CPUS[seed % len(CPUS)]) for seed in range(48)],
        [(0, "generic"), (1, "cortex-m0"), (3, "cortex-m4"), (5, "cortex-m55")],
    ),
)
def test_random_graphs_in_the_smallest_arena(seed, cpu):
    graph = RandomGraph(seed, exact=True)
    # dnn-quantize keeps integers only as far as they feed a layer with weights.
    graph.outputs += [graph.dense(image) for image in graph.images if image.name in graph.outputs]
    graph.save("float.onnx")
    np.save("samples.npy", graph.samples(4))
    bits = 16 if seed % 5 == 3 else 8
    options = f"--scheme {SCHEMES[seed // 2 % 3]} --activation-bits {bits} --no-tuning"
    shell(f"dnn-quantize float.onnx samples.npy {options} -o quantized.onnx")
    check_quantized("quantized.onnx", cpu, "--smallest")


@pytest.mark.parametrize(
    "cpu",
    [
        "generic",
        "cortex-m0",
        *(pytest.param(cpu, marks=pytest.mark.release_only) for cpu in ("cortex-m4", "rv32imc")),
    ],
)
def test_layers_that_random_graphs_lack(cpu):
    graph = Graph([1, 4, 6, 5])
    zero = np.array(3, np.int8)

    def rounded(value, scale=0.043):
        levels = graph.add("QuantizeLinear", value, np.float32(scale), zero)
        return graph.add("DequantizeLinear", levels, np.float32(scale), zero)

    image = rounded("input")
    constant = rounded(np.linspace(-3, 3, 24).reshape(1, 4, 6, 1))
    corner = rounded(graph.add("Slice", image, [0, 0], [3, 2], [2, 3]))
    flat = graph.add("Pad", graph.add("Flatten", image), [0, 0, 0, 8])
    filters = rounded(graph.add("Reshape", corner, [4, 1, 3, 2]))
    outputs = [
        rounded(graph.add("Conv", image, filters, group=4, pads=[1, 0, 1, 1]), 0.7),
        rounded(graph.add("Resize", image, "", [1, 1, 1.5, 2.0], mode="linear"), 0.03),
        rounded(graph.add("Transpose", image, perm=[0, 2, 1, 3])),
        rounded(graph.add("Mul", image, rounded(graph.add("Sigmoid", image), 0.01)), 0.05),
        rounded(graph.add("Sub", image, constant), 0.06),
        rounded(graph.add("GlobalAveragePool", image), 0.011),
        rounded(graph.add("GlobalMaxPool", image)),
        rounded(
            graph.add("MaxPool", image, kernel_shape=[3, 4], pads=[1, 2, 0, 1], strides=[2, 1])
        ),
        rounded(graph.add("Add", rounded(graph.add("Neg", image), 0.086), image), 0.172),
        rounded(graph.add("Relu", corner), 0.017),
        rounded(graph.add("Reshape", graph.add("Slice", flat, [16], [112], [1]), [1, 1, 3, 32])),
        rounded(graph.add("AveragePool", image, kernel_shape=[3, 2], pads=[1, 1, 1, 0]), 0.02),
    ]
    graph.save("model.onnx", *outputs)
    check_quantized("model.onnx", cpu)
    assert ".other" in Path("net/net.c").read_text().split("mcu_conv ")[1].split("};")[0]


@pytest.mark.parametrize("cpu", ["generic", "cortex-m4"])
def test_pipecnn_bias_wraps_and_saturates(cpu):
    random = np.random.default_rng(0)
    graph = Graph([1, 4, 9, 9])

    def layer(source, inputs):
        weights = random.uniform(-0.9, 0.9, (8, inputs, 3, 3))
        return graph.add("Conv", source, weights, random.uniform(-0.9, 0.9, 8))

    graph.save("float.onnx", layer(graph.add("Relu", layer("input", 4)), 8))
    np.save("samples.npy", random.normal(size=(4, 4, 9, 9)).astype(np.float32))
    Path("table.txt").write_text("frac_w frac_din frac_dout\n7 6 5\n7 5 4\n")
    options = "--scheme pipecnn --formats table.txt --no-tuning"
    shell(f"dnn-quantize float.onnx samples.npy {options} -o quantized.onnx")
    check_quantized("quantized.onnx", cpu)
    assert Path("net/net.c").read_text().count("const mcu_byte_bias") == 2
