"""Trained models under 1 MB, as their makers ship them, on emulated cores."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from benchmarks.firmware import Firmware
from support import ROOT, json_of, needs_zoo, quoted, shell, sqnr
from test_wild import ENTRIES, WILD

pytestmark = [needs_zoo, pytest.mark.release_only]

SMALL = {entry["name"]: entry for entry in ENTRIES if entry.get("bytes", 0) < 1_000_000}
QUICK = {("nxp-ir-people-int8", "cortex-m4"), ("mww-okay-nabu", "rv32imc")}
RUN_FIRMWARE = quoted(ROOT / "scripts" / "run-firmware")
BOARD_BYTES = 4_000_000  # of flash, and of RAM
SELF_TEST = (
    '#include "net.h"\nNET_ARENA(arena);\nint main(void) { return net_self_test(arena) > 0; }'
)


@pytest.fixture
def checker(monkeypatch):
    monkeypatch.syspath_prepend(WILD)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    return importlib.import_module("check_models")


def path_of(entry):
    return WILD / "models" / (entry["name"] + Path(entry["source"]["path"]).suffix)


def options_of(entry):
    options = []
    for port in entry["inputs"]:
        if port["shape"]:
            options += ["--shape", f"{port['name']}={'x'.join(map(str, port['shape']))}"]
        if "state" in port:
            options += ["--state", f"{port['state']}={port['name']}"]
    return options


def given_inputs(checker, entry, step):
    feed = checker.step_inputs(entry, step)
    return [
        feed[port["name"]].reshape(port["shape"]) for port in entry["inputs"] if "state" not in port
    ]


def cases(*names):
    return [
        pytest.param(name, cpu, marks=[] if (name, cpu) in QUICK else pytest.mark.slow)
        for name in names
        for cpu in ("cortex-m4", "rv32imc")
    ]


@pytest.mark.parametrize(("name", "cpu"), cases(*SMALL))
def test_it_passes_its_self_test(checker, name, cpu):
    """On this machine, if it is too large for the board."""
    entry = SMALL[name]
    with open("input.npy", "wb") as file:
        for array in given_inputs(checker, entry, 0):
            np.save(file, array)
    is_int8 = entry["numbers"] == "int8"
    prepare = "dnn-fold" if is_int8 else "dnn-quantize --no-tuning"
    samples = "" if is_int8 else "input.npy"
    shell(
        f"{prepare} {quoted(path_of(entry))} {samples} {quoted(*options_of(entry))} -o model.onnx"
    )
    emit = f"dnn-emit model.onnx input.npy {'--integer-only' * is_int8} --self-test --json -o net"
    report = json_of(f"{emit} --cpu {cpu}")
    plan = json_of(f"dnn-plan model.onnx --target {cpu} --json")
    assert report["ram_bytes"] == plan["arena_bytes"] + plan["scratch_bytes"] + plan["state_bytes"]
    stored_bytes = len(Path("net/net_self_test.c").read_text().split(",")) * 2
    if max(report["ram_bytes"], report["flash_data_bytes"] + stored_bytes) > BOARD_BYTES:
        cpu = "generic"
        shell(emit)
    Path("main.c").write_text(SELF_TEST)
    shell(f"{RUN_FIRMWARE} {cpu} -Inet main.c net/*.[cS]")


STREAM = """
    #include "board.h"
    #include "net.h"
    #include <string.h>
    static NET_ARENA(arena);
    static uint8_t frames[10][NET_INPUT0_BYTES], results[10][NET_OUTPUT0_BYTES];
    int main(void)
    {
        board_read_file("frames.bin", frames, sizeof frames);
        net_reset(arena);
        for (int i = 0; i < 10; i++) {
            memcpy((uint8_t *)arena + NET_INPUT0_OFFSET, frames[i], sizeof frames[i]);
            net_run(arena);
            memcpy(results[i], (uint8_t *)arena + NET_OUTPUT0_OFFSET, sizeof results[i]);
        }
        board_write_file("results.bin", results, sizeof results);
        return 0;
    }"""


@pytest.mark.parametrize(
    ("name", "cpu"),
    cases("mww-okay-nabu", "tflm-dtln-int8", "gtcrn", "dtln-2-hybrid", "tflm-mnist-lstm"),
)
def test_state_matches_the_origin_over_ten_steps(checker, name, cpu):
    entry = SMALL[name] | {"steps": 10}
    expected = checker.expected(entry, path_of(entry))[entry["outputs"][0]]
    firmware = Firmware(path_of(entry), Path("net"), cpu, *options_of(entry))
    assert firmware.report["state_bytes"] > 0
    frames = np.concatenate([given_inputs(checker, entry, step)[0] for step in range(10)])
    if firmware.macros.get("INPUT0_IS_TRANSPOSED") == "1":
        frames = np.moveaxis(frames, 1, 3)
    frames.tofile("frames.bin")
    Path("main.c").write_text(STREAM)
    shell(f"{RUN_FIRMWARE} {cpu} -Inet main.c net/*.[cS]")
    shape = json.loads(f"[{firmware.macros['OUTPUT0_SHAPE'].strip('{}')}]")
    results = np.fromfile("results.bin", expected.dtype).reshape(10, *shape[1:])
    if firmware.macros.get("OUTPUT0_IS_TRANSPOSED") == "1":
        results = np.moveaxis(results, 3, 1)
    if name == "tflm-mnist-lstm":  # its trailing softmax is left out
        results = np.exp(results) / np.exp(results).sum(1, keepdims=True)
    least = entry.get("tolerance", {}).get("sqnr", 80)
    assert (
        (results == expected).all()
        if entry["numbers"] == "int8"
        else sqnr(results, expected) > least
    )


@pytest.mark.slow
def test_yolo11n_prints_the_boxes_of_dnn_decode():
    model = quoted(WILD / "models" / "st-yolo11n-int8.tflite", "--detector", "yolov8")
    photo = quoted(WILD / "coco" / "images" / "000000001000.jpg")
    expected = json.loads(shell(f"dnn-run {model} {photo} | dnn-decode {model} --json").stdout)
    shell(f"dnn-emit {model} {photo} --cpu cortex-m4 --self-test -o net")
    example = quoted(ROOT / "scripts" / "firmware" / "detect.c")
    head, *lines = shell(f"{RUN_FIRMWARE} cortex-m4 -Inet {example} net/*.[cS]").stdout.splitlines()
    boxes = [[box[field] for field in head.decode().split()] for box in expected["boxes"]]
    assert len(boxes) > 3
    np.testing.assert_allclose(np.loadtxt(lines) / [1, *[100] * 5], boxes, atol=0.011)
