"""Trained models under 1 MB, as their makers ship them, on emulated cores."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from emitted import Library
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


@pytest.mark.parametrize(
    ("name", "cpu"),
    [
        pytest.param(name, cpu, marks=[] if (name, cpu) in QUICK else pytest.mark.slow)
        for name in SMALL
        for cpu in ("cortex-m4", "rv32imc")
    ],
)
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


@pytest.mark.parametrize(
    "name",
    ["mww-okay-nabu", "tflm-dtln-int8"]
    + [
        pytest.param(name, marks=pytest.mark.slow)
        for name in ("gtcrn", "dtln-2-hybrid", "tflm-mnist-lstm")
    ],
)
def test_state_matches_the_origin_over_ten_steps(checker, name):
    entry = SMALL[name] | {"steps": 10}
    expected = checker.expected(entry, path_of(entry))[entry["outputs"][0]]
    library = Library(path_of(entry), *options_of(entry))
    assert library.report["state_bytes"] > 0
    library.call("net_reset")
    is_transposed = {
        side: library.macros.get(f"{side}PUT0_IS_TRANSPOSED") == "1" for side in ("IN", "OUT")
    }
    results = []
    for step in range(10):
        (frame,) = given_inputs(checker, entry, step)
        library.port("INPUT0")[...] = np.moveaxis(frame, 1, 3) if is_transposed["IN"] else frame
        library.call("net_run")
        result = library.port("OUTPUT0").copy()
        results.append(np.moveaxis(result, 3, 1) if is_transposed["OUT"] else result)
    results = np.concatenate(results)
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
