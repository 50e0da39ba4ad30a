"""What emitted code costs: dnn-emit's estimates against traces and objects, and --flash-budget."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from benchmarks.cortex_m import network_case
from benchmarks.firmware import Firmware, raw_outputs
from benchmarks.integer_layers import Layer, save_layers
from benchmarks.timing import TIMED_CORES, TRACE_OPTIONS, apply_table, count_transitions
from random_layers import RandomLayers
from support import FASHION, ROOT, assert_same, json_of, needs_zoo, quoted, shell

slow = pytest.mark.slow
M4_CYCLES = {"kws": 4_000_000, "vww": 10_500_000, "resnet8": 18_000_000, "ad": 450_000}
CMSIS_NN_RV32_INSTRUCTIONS = {"kws": 16_300_000, "vww": 48_700_000, "resnet8": 65_000_000}


def emit(path, *options):
    return json_of(quoted("dnn-emit", path, "-o", "net", "--json", *options))


def smallest_flash(path, cpu):
    result = shell(
        quoted("dnn-emit", path, "--cpu", cpu, "--flash-budget", 1, "-o", "none"), status=1
    )
    assert not result.stdout
    assert not Path("none").exists()
    return int(re.search(rb"needs (\d+) bytes of flash", result.stderr)[1])


def pointwise(filters):
    zero = np.array(0, np.int8)
    outputs, inputs = filters.shape[:2]
    bias, factors = np.zeros(outputs, np.int32), np.full(outputs, 2.0**-8)
    return Layer((2, 6, inputs), filters, bias, factors, (zero, zero, zero), {})


@pytest.mark.release_only
@pytest.mark.parametrize(("cpu", "cycles"), list(zip(TIMED_CORES, [189, 169, 169], strict=True)))
def test_the_timing_table_gives_the_cycles_of_a_known_loop(cpu, cycles):
    """By the manuals: 4 to push, 1 to set the count, ten turns, 2 less for the last branch, and 6
    to return. A turn takes 2 + 2 + 2 + 3 + 5 + 1 + 3 on the M0; later cores overlap the second load
    and the store."""
    Path("main.c").write_text(r"""
        __attribute__((naked, noinline)) void net_run(__attribute__((unused)) int *words)
        {
            __asm__(".syntax unified\n push {r4, r5, lr}\n movs r4, #10\n"
                    "1: ldr r1, [r0]\n ldr r2, [r0, #4]\n str r1, [r0, #8]\n"
                    "b 2f\n nop\n 2: ldm r0, {r0, r1, r2, r3}\n subs r4, #1\n bne 1b\n"
                    "pop {r4, r5, pc}");
        }
        int main(void)
        {
            static int words[4];
            words[0] = (int)words;
            net_run(words);
            return 0;
        }""")
    command = quoted("env", f"QEMU_OPTIONS={TRACE_OPTIONS}", ROOT / "scripts" / "run-firmware")
    trace = shell(f"{command} {cpu} main.c").stderr.decode().splitlines()
    timing = apply_table(cpu, Path("firmware.elf"), count_transitions(trace))
    assert (timing.instructions, timing.cycles) == (73, cycles)


@pytest.mark.release_only
@pytest.mark.parametrize(
    ("cpu", "options"), [*((cpu, "") for cpu in TIMED_CORES), ("cortex-m4", "--stream-rows")]
)
def test_estimates_are_near_the_trace_and_the_objects(cpu, options):
    source = quoted(FASHION / "model.onnx", FASHION / "samples")
    shell(f"dnn-quantize {source} --mean 0 --std 255 --scheme affine --no-tuning -o int8.onnx")
    firmware = Firmware(Path("int8.onnx"), Path("net"), cpu, *options.split())
    _, timing = firmware.trace(firmware.noise())
    report = firmware.report
    assert report["flash_bytes"] == pytest.approx(firmware.flash_bytes(), rel=0.05)
    assert report["estimated_cycles"] == pytest.approx(timing.cycles, rel=0.1)
    assert report["estimated_cycles"] == sum(
        layer["estimated_cycles"] for layer in report["layers"]
    )
    for layer, cycles in zip(report["layers"], timing.layer_cycles, strict=True):
        if layer["operation"] == "conv":
            assert layer["estimated_cycles"] == pytest.approx(cycles, rel=0.03)


def test_what_has_no_estimate_says_so():
    save_layers(Path("layer.onnx"), [pointwise(np.ones((4, 4, 1, 1), np.int8))], "even")
    assert emit("layer.onnx", "--cpu", "cortex-m7")["estimated_cycles"] is None
    header, row = shell("dnn-emit layer.onnx --cpu cortex-m4 --layers -o net").stdout.splitlines()
    assert int(dict(zip(header.split(), row.split(), strict=True))[b"estimated_cycles"]) > 96

    report = emit(FASHION / "model.onnx", "--cpu", "cortex-m4")
    assert report["estimated_cycles"] is None
    assert report["flash_bytes"] > report["flash_data_bytes"]


@pytest.mark.parametrize("cpu", ["generic", "cortex-m0", "cortex-m4", "cortex-m55", "rv32imc"])
def test_weights_of_four_bits_take_half_a_byte(cpu):
    filters = np.random.default_rng(0).integers(-128, 128, (64, 128, 1, 1), np.int8)
    sizes = []
    for weights in filters, filters >> 4:
        save_layers(Path("layer.onnx"), [pointwise(weights)], "even")
        sizes.append(emit("layer.onnx", "--cpu", cpu)["flash_data_bytes"])
    assert sizes[0] - sizes[1] == pytest.approx(filters.size / 2, abs=128)


def test_zero_weights_are_skipped_where_that_pays():
    random = np.random.default_rng(0)
    filters = random.integers(-128, 128, (64, 128, 1, 1), np.int8)
    reports = []
    for share in 0.7, 0.05:
        weights = filters * (random.random(filters.shape) < share)
        save_layers(Path("layer.onnx"), [pointwise(weights)], "even")
        reports += emit("layer.onnx", "--cpu", "cortex-m4")["layers"]
    assert [report["kernel"] for report in reports] == ["matrix_assembly", "sparse_assembly"]
    assert reports[1]["estimated_cycles"] < reports[0]["estimated_cycles"] / 2
    assert reports[1]["flash_bytes"] < reports[0]["flash_bytes"] / 2


@pytest.mark.release_only
def test_the_largest_sums_are_exact_whether_or_not_weights_can_be_stacked():
    """With these depths, sums of 127 times the inputs just fit 24 bits, and just do not."""
    layers = [pointwise(np.full((2, depth, 1, 1), 127, np.int8)) for depth in (516, 520)]
    layers = [replace(layer, factors=np.full(2, 2.0**-17)) for layer in layers]
    save_layers(Path("layers.onnx"), layers, "floor")
    inputs = [np.full((1, *layer.shape), 127, np.int8) for layer in layers]
    for levels in inputs:
        levels[:, 0] = -128
    outputs = Firmware(Path("layers.onnx"), Path("net"), "cortex-m4").run(inputs).outputs
    sums = [127 * levels.sum(axis=3, keepdims=True).repeat(2, axis=3) for levels in inputs]
    assert_same(outputs, [(total >> 17).astype(np.int8) for total in sums])


@pytest.mark.release_only
@pytest.mark.parametrize("cpu", ["cortex-m0", "cortex-m4", "cortex-m55", "rv32imc"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 12))])
def test_the_smallest_code_gives_the_same_bits(seed, cpu):
    random = RandomLayers(seed, ["tflite", "even"][seed % 2])
    layers = [make() for make in [random.depthwise] * 2 + [random.general] * 4]
    save_layers(Path("layers.onnx"), layers, random.rounding)
    inputs = [random.sample(layer) for layer in layers]
    least = smallest_flash("layers.onnx", cpu)
    assert least < emit("layers.onnx", "--cpu", cpu)["flash_bytes"]
    firmware = Firmware(Path("layers.onnx"), Path("net"), cpu, "--flash-budget", least)
    assert firmware.report["flash_bytes"] <= least
    assert_same(firmware.run(inputs).outputs, raw_outputs(Path("layers.onnx"), Path(), inputs))


@needs_zoo
@pytest.mark.release_only
def test_keywords_fit_a_flash_budget_and_more_flash_buys_speed():
    model, sample = network_case("net_kws")
    firmware = Firmware(model, Path("net"), "cortex-m4", "--flash-budget", "34kB")
    assert_same(firmware.run([sample]).outputs, [np.load(model.parent / "expected.npy")])
    assert firmware.flash_bytes() <= 34_000
    roomy = emit(model, "--cpu", "cortex-m4", "--flash-budget", "40kB")
    assert 34_000 < roomy["flash_bytes"] <= 40_000
    assert roomy["estimated_cycles"] < firmware.report["estimated_cycles"]


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(
    "name", ["kws", "ad", pytest.param("vww", marks=slow), pytest.param("resnet8", marks=slow)]
)
def test_cycles_on_the_m4(name):
    model, sample = network_case(f"net_{name}")
    firmware = Firmware(model, Path("net"), "cortex-m4")
    _, timing = firmware.trace([sample])
    assert timing.cycles < M4_CYCLES[name]
    assert firmware.report["estimated_cycles"] == pytest.approx(timing.cycles, rel=0.1)
    assert firmware.report["flash_bytes"] == pytest.approx(firmware.flash_bytes(), rel=0.05)


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(("cpu", "gain"), [("rv32imc", 1.5), ("generic", 1)])
@pytest.mark.parametrize(
    "name", ["kws", pytest.param("vww", marks=slow), pytest.param("resnet8", marks=slow)]
)
def test_instructions_on_rv32(name, cpu, gain):
    model, sample = network_case(f"net_{name}")
    firmware = Firmware(model, Path("net"), cpu)
    firmware.cpu = "rv32imc"
    assert gain * firmware.run([sample]).instructions < CMSIS_NN_RV32_INSTRUCTIONS[name]
