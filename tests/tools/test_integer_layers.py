"""dnn-quantize leaves no floats between layers, and names those that it does leave."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from benchmarks.firmware import Firmware, raw_outputs
from graphs import Graph
from layer_cases import LAYERS, SELECTIONS, SHAPE, add_recurrent, attention, number, pointwise
from onnx import TensorProto, numpy_helper
from onnx_models import add_input, ints, noise
from opencl import needs_opencl, on_device
from support import (
    arrays_of,
    assert_same,
    npy_bytes,
    refusal,
    run_onnxruntime,
    run_onnxruntime_on_each,
    shell,
    sqnr,
)

WIDE = "--weight-bits 16 --activation-bits 16"


def quantize(samples, options=""):
    """Gives what the tool said."""
    np.save("samples.npy", samples)
    command = f"dnn-quantize model.onnx samples.npy --no-tuning {options} -o fixed.onnx"
    return shell(command).stderr.decode()


def sqnr_against_floats(samples):
    expected = run_onnxruntime_on_each("model.onnx", samples)[0]
    return sqnr(arrays_of("dnn-run fixed.onnx samples.npy")[0], expected)


def save_between_layers(*middles):
    graph = Graph(SHAPE)
    first = pointwise(graph, "input", 1)
    graph.save("model.onnx", *(pointwise(graph, middle(graph, first), 2) for middle in middles))


def constants_of(path):
    return {item.name: numpy_helper.to_array(item) for item in onnx.load(path).graph.initializer}


@pytest.mark.parametrize("name", LAYERS | SELECTIONS)
def test_each_layer_runs_in_integers_and_follows_the_float_model(name):
    save_between_layers((LAYERS | SELECTIONS)[name])
    samples = noise(6, *SHAPE[1:])
    for options, least in (("", 20), ("--scheme affine", 24), (WIDE, 58)):
        assert "floats" not in quantize(samples, options)
        assert sqnr_against_floats(samples) > least, options
        ours = arrays_of("dnn-run fixed.onnx samples.npy")[0]
        assert sqnr(ours, run_onnxruntime_on_each("fixed.onnx", samples)[0]) > least + 8, options


ONE_STEP = [name for name in LAYERS if any(word in name for word in ("imum", "softmax", "layer n"))]


@pytest.mark.parametrize("name", [*ONE_STEP, "instance norm"])
@pytest.mark.parametrize("bits", [8, 16])
def test_a_lone_layer_rounds_as_onnxruntime_does(name, bits):
    graph = Graph(SHAPE)
    result = LAYERS[name](graph, "input")
    graph.save("model.onnx", result)
    samples = noise(20, *SHAPE[1:]) * 3
    samples[0] = 0.25
    np.save("samples.npy", samples)
    Path("formats.txt").write_text(f"layer bits_dout\n{result} {bits}\n")
    quantize(samples, "--integer-only --formats formats.txt")
    ours = arrays_of("dnn-run fixed.onnx samples.npy")[0]
    steps = np.abs(ours - run_onnxruntime_on_each("fixed.onnx", samples)[0])
    steps /= constants_of("fixed.onnx")[f"{result}/scale"]
    assert steps.max() <= 1
    assert steps.mean() < (0.001 if bits == 8 else 0.01)


def quantize_all_layers(options, layers=LAYERS | SELECTIONS):
    """One model with every layer. Gives an input that is beyond the calibrated range in places."""
    save_between_layers(*layers.values())
    quantize(noise(4, *SHAPE[1:]), options)
    np.save("input.npy", noise(*SHAPE, seed=9) * 1.5)
    return arrays_of("dnn-run fixed.onnx input.npy --backend reference")


SETTINGS = ["--rounding floor", "--scheme affine --activation-bits 16", "--activation-bits 6"]


@pytest.mark.parametrize("options", SETTINGS)
def test_every_plan_gives_the_same_integers(options):
    expected = quantize_all_layers(f"--integer-only {options}")
    for way in ("", "--smallest", "--whole-layers --threads 3"):
        assert_same(arrays_of(f"dnn-run fixed.onnx input.npy {way}"), expected)


@needs_opencl
def test_opencl_gives_the_same_integers():
    expected = quantize_all_layers("--scheme affine", LAYERS)
    assert_same(on_device("fixed.onnx input.npy"), expected)


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("cpu", "options"),
    [
        ("generic", "--scheme affine"),
        pytest.param("cortex-m4", "", marks=pytest.mark.slow),
        pytest.param("cortex-m55", "--rounding floor", marks=pytest.mark.slow),
    ],
)
def test_emitted_code_gives_the_same_integers(cpu, options):
    quantize_all_layers(options)
    constants = constants_of("fixed.onnx")
    scale, zero = constants["input/scale"], constants["input/zero_point"].astype(np.float32)
    levels = np.random.default_rng(0).integers(-128, 128, SHAPE).astype(np.int8)
    expected = raw_outputs(Path("fixed.onnx"), Path(), [(levels - zero) * scale])
    firmware = Firmware(Path("fixed.onnx"), Path("net"), cpu, "--integer-only")
    flags = ["-O0", "-fsanitize=undefined", "-fno-sanitize-recover=all"] if cpu == "generic" else []
    assert_same(firmware.run([levels.transpose(0, 2, 3, 1)], *flags).outputs, expected)


@pytest.mark.parametrize("options", ["--uniform", "--opset 13"])
def test_a_model_can_be_kept_to_8_bits(options):
    names = ["layer norm", "attention", "terms per position", "lstm"]
    save_between_layers(*(LAYERS[name] for name in names))
    samples = noise(10, *SHAPE[1:])
    np.save("samples.npy", samples)
    shell(f"dnn-quantize model.onnx samples.npy {options} -o fixed.onnx")
    assert not any(array.itemsize == 2 for array in constants_of("fixed.onnx").values())
    expected = run_onnxruntime_on_each("model.onnx", samples)
    for ours, theirs in zip(run_onnxruntime_on_each("fixed.onnx", samples), expected, strict=True):
        assert sqnr(ours, theirs) > 20


def test_uniform_also_leaves_out_the_wide_factors_around_a_swish():
    graph = Graph(SHAPE)
    ranges = np.array([30, 1, 0.5, 0.2]).reshape(4, 1, 1, 1)
    first = graph.add("Conv", "input", noise(4, 4, 1, 1) * ranges)
    weights = noise(3, 4, 1, 1) / ranges.reshape(1, 4, 1, 1)
    graph.save("model.onnx", graph.add("Conv", graph.add("HardSwish", first), weights))
    np.save("samples.npy", noise(20, *SHAPE[1:]))
    for options, has_wide in (("", True), ("--uniform", False)):
        shell(f"dnn-quantize model.onnx samples.npy {options} -o fixed.onnx")
        assert any(item.itemsize == 2 for item in constants_of("fixed.onnx").values()) == has_wide


@pytest.mark.release_only
def test_tuning_and_the_other_tools_take_all_the_layers():
    save_between_layers(*(LAYERS | SELECTIONS).values())
    samples = noise(20, *SHAPE[1:])
    np.save("samples.npy", samples)
    command = "dnn-quantize model.onnx samples.npy --weight-bits 5"
    shell(f"{command} --write-formats formats.txt -o fixed.onnx")
    expected = run_onnxruntime_on_each("model.onnx", samples)
    ours = arrays_of("dnn-run fixed.onnx samples.npy")
    for name, result, theirs in zip(LAYERS | SELECTIONS, ours, expected, strict=True):
        assert sqnr(result, theirs) > 12, name
    assert shell(f"{command} --formats formats.txt").stdout == Path("fixed.onnx").read_bytes()
    assert_same(arrays_of("dnn-fold fixed.onnx | dnn-run - samples.npy"), ours)
    shell("dnn-profile fixed.onnx samples.npy --against model.onnx")


def test_what_stays_in_floats_is_named_or_refused():
    graph = Graph(SHAPE)
    island = graph.add("LRN", pointwise(graph, "input", 1), size=3)
    last = graph.add("Softmax", pointwise(graph, island, 2))
    graph.save("model.onnx", last)
    assert f"2 layers stay in floats: '{island}', '{last}'\n" in quantize(noise(4, *SHAPE[1:]))
    message = refusal("dnn-quantize model.onnx samples.npy --integer-only -o refused.onnx")
    assert message.endswith(f"cannot run in integers: '{island}'")
    assert not Path("refused.onnx").exists()


def test_integer_only_rounds_scores_and_boxes_finely():
    graph = Graph(SHAPE)
    features = graph.add("Reshape", pointwise(graph, "input", 1), ints(1, 4, -1))
    grid = np.arange(np.prod(SHAPE[2:]), dtype=np.float32)
    boxes = graph.add("Mul", graph.add("Add", features, grid), number(2))
    graph.save("model.onnx", graph.add("Concat", boxes, graph.add("Sigmoid", features), axis=1))
    samples = noise(6, *SHAPE[1:])
    assert "floats" not in quantize(samples, "--integer-only")
    ours = arrays_of("dnn-run fixed.onnx samples.npy")[0]
    assert sqnr(ours[:, 4:], run_onnxruntime_on_each("model.onnx", samples)[0][:, 4:]) > 35
    assert arrays_of("dnn-run fixed.onnx samples.npy --raw")[0].dtype == np.int16


def test_integer_only_normalises_an_embedding():
    graph = Graph(SHAPE)
    features = pointwise(graph, "input", 1)
    graph.save("model.onnx", graph.add("Div", features, graph.add("ReduceL2", features, ints(1))))
    samples = noise(6, *SHAPE[1:])
    assert "floats" not in quantize(samples, "--integer-only")
    ours = arrays_of("dnn-run fixed.onnx samples.npy")[0]
    assert sqnr(ours, run_onnxruntime_on_each("model.onnx", samples)[0]) > 25


def save_normalising(mean, spread):
    graph = Graph(SHAPE)
    shape = (4, 1, 1)
    centred = graph.add("Sub", "input", np.reshape(mean, shape))
    normal = graph.add("Div", centred, np.reshape(spread, shape))
    graph.save("model.onnx", pointwise(graph, normal, 1))
    return (noise(8, *SHAPE[1:]) * np.reshape(spread, shape) + np.reshape(mean, shape)).astype("f")


@pytest.mark.parametrize("options", ["", "--integer-only"])
def test_an_input_with_offsets_and_unlike_units_is_normalised_before_it_has_8_bits(options):
    samples = save_normalising([1000.0, 20, 0, -5], [10.0, 2, 80, 1])
    said = quantize(samples, options)
    assert ("'sub0', 'div1'" in said) == (options == "")
    assert sqnr_against_floats(samples) > 30


def test_integer_only_refuses_an_input_that_not_even_16_bits_can_hold():
    samples = save_normalising([1e5, 20, 0, 0], [40.0, 2, 0.01, 1])
    quantize(samples)
    assert sqnr_against_floats(samples) > 30
    message = refusal("dnn-quantize model.onnx samples.npy --integer-only -o refused.onnx")
    assert message.endswith("cannot run in integers: 'sub0', 'div1'")


def test_a_photos_normalisation_stays_in_integers():
    samples = save_normalising([0.48, 0.45, 0.4, 0.5], [0.23, 0.22, 0.22, 0.24])
    assert "floats" not in quantize(samples)
    assert sqnr_against_floats(samples) > 28


def test_a_computed_grid_keeps_its_precision():
    graph = Graph((1, 2, 64, 64))
    places = np.stack(np.meshgrid(*[np.linspace(-1, 1, 64)] * 2), -1)[None]
    flow = graph.add("Conv", "input", noise(2, 2, 1, 1) / 100)
    grid = graph.add("Add", graph.add("Transpose", flow, perm=[0, 2, 3, 1]), places)
    moved = graph.add("GridSample", "input", grid)
    graph.save("model.onnx", graph.add("Conv", moved, noise(2, 2, 1, 1)))
    samples = noise(3, 2, 64, 64)
    assert f"1 layer stays in floats: '{moved}'" in quantize(samples)
    assert sqnr_against_floats(samples) > 28


def test_a_table_of_embeddings_is_rounded():
    graph = Graph((1, 5))
    graph.inputs[0].type.tensor_type.elem_type = TensorProto.INT64
    rows = graph.add("Gather", noise(50, 8), "input")
    graph.save("model.onnx", graph.add("MatMul", rows, noise(8, 3)))
    samples = np.random.default_rng(0).integers(0, 50, (4, 5))
    quantize(samples, "--integer-only")
    assert sqnr_against_floats(samples) > 30
    assert all(
        array.size < 50 for array in constants_of("fixed.onnx").values() if array.dtype == "f"
    )


@pytest.mark.parametrize("by_product", [True, False])
def test_a_mask_of_padding_is_applied_in_integers(by_product):
    def mask(graph, scores):
        given = add_input(graph, "padding", (1, 1, 1, SHAPE[2]), TensorProto.INT64)
        if by_product:
            flags = graph.add("Cast", given, to=TensorProto.FLOAT)
            terms = graph.add("Mul", flags, np.finfo(np.float32).min)
        else:
            flags = graph.add("Cast", given, to=TensorProto.BOOL)
            terms = graph.add("Where", flags, number(-np.inf), number(0))
        return graph.add("Add", scores, terms)

    save_between_layers(lambda graph, x: attention(graph, x, mask))
    samples = noise(4, *SHAPE[1:])
    padding = (np.arange(SHAPE[2]) > np.arange(1, 5).reshape(4, 1, 1, 1)).astype(np.int64)
    Path("both.npy").write_bytes(npy_bytes(samples, padding))
    shell("dnn-quantize model.onnx both.npy --integer-only --scheme affine -o fixed.onnx")
    ours = arrays_of("dnn-run fixed.onnx both.npy")[0]
    for i in range(len(samples)):
        expected = run_onnxruntime("model.onnx", samples[i : i + 1], padding[i : i + 1])[0]
        assert sqnr(ours[i], expected[0]) > 22


def test_state_is_carried_in_one_format():
    graph = Graph((1, 1, 8))
    states = [add_input(graph, name, (1, 1, 8)) for name in ("hidden", "cell")]
    every, *lasts = add_recurrent(graph, "LSTM", "input", states)
    graph.save("model.onnx", graph.add("MatMul", every, noise(8, 3)), *lasts)
    samples = noise(60, 1, 8) + 1
    pairs = " ".join(
        f"--state {after}={before}" for after, before in zip(lasts, states, strict=True)
    )
    quantize(samples, f"--integer-only {pairs}")
    state, expected = [np.zeros((1, 1, 8), np.float32)] * 2, []
    for sample in samples:
        result, *state = run_onnxruntime("model.onnx", sample[None], *state)
        expected.append(result)
    ours = arrays_of("dnn-run fixed.onnx samples.npy")[0]
    assert sqnr(ours, np.concatenate(expected)) > 28
    constants = constants_of("fixed.onnx")
    for after, before in zip(lasts, states, strict=True):
        assert constants[f"{after}/scale"] == constants[f"{before}/scale"]
        assert constants[f"{after}/zero_point"].dtype == np.int16


def test_sequences_with_time_first_can_be_stacked():
    graph = Graph((6, 1, 5))
    graph.save(
        "model.onnx", graph.add("Softmax", graph.add("MatMul", "input", noise(5, 3)), axis=0)
    )
    samples = noise(10, 6, 1, 5)
    quantize(samples, "--integer-only")
    expected = np.concatenate([run_onnxruntime("model.onnx", one)[0] for one in samples])
    ours = arrays_of("dnn-run fixed.onnx samples.npy")[0]
    assert ours.shape == expected.shape
    assert sqnr(ours, expected) > 25
