"""Every shipped float model quantizes, and then gives the same results on every backend."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from opencl import SPY
from support import arrays_of, assert_close, needs_zoo, quoted, shell
from test_wild import ENTRIES, WILD

pytestmark = [needs_zoo, pytest.mark.release_only]

FLOAT_ENTRIES = [entry for entry in ENTRIES if entry.get("numbers") in ("float", "fp16")]
STEPS = 3
QUICK = ["dtln-1-onnx", "gtcrn", "plcmos", "silero-vad-v6"]


def quantize(entry, monkeypatch):
    """Writes fixed.onnx, and samples.npy for its inputs but the state."""
    monkeypatch.syspath_prepend(WILD)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    checker = importlib.import_module("check_models")
    given = [port["name"] for port in entry["inputs"] if "state" not in port]
    with Path("samples.npy").open("wb") as file:
        for step in range(STEPS):
            arrays = checker.step_inputs(entry, step)
            for name in given:
                np.save(file, arrays[name])
    model = WILD / "models" / (entry["name"] + Path(entry["source"]["path"]).suffix)
    pairs = [
        f"--state={port['state']}={port['name']}" for port in entry["inputs"] if "state" in port
    ]
    shell(f"dnn-quantize {quoted(model, *pairs)} samples.npy -o fixed.onnx")


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(
            entry, id=entry["name"], marks=[] if entry["name"] in QUICK else pytest.mark.slow
        )
        for entry in FLOAT_ENTRIES
    ],
)
def test_every_backend_gives_the_same_results(entry, monkeypatch):
    quantize(entry, monkeypatch)
    command = "dnn-run fixed.onnx samples.npy --raw"
    expected = arrays_of(f"{command} --backend reference")
    assert any(array.any() for array in expected)
    ways = [command, f"DNN_ISA=scalar {command} --smallest"]
    for way in ways + [f"{command} --backend opencl"] * SPY.exists():
        for ours, reference in zip(arrays_of(way), expected, strict=True):
            # Floats after the last integers may be summed in another order.
            assert_close([ours], [reference], 1e-6 if reference.dtype.kind == "f" else 0)


@pytest.mark.slow
@pytest.mark.parametrize("entry", FLOAT_ENTRIES, ids=lambda entry: entry["name"])
def test_emitted_code_gives_them_too(entry, monkeypatch):
    quantize(entry, monkeypatch)
    shell("dnn-emit fixed.onnx --self-test samples.npy -o net")
    Path("main.c").write_text("""
        #include <stdlib.h>
        #include "net.h"
        int main(void) { return net_self_test(calloc(NET_ARENA_BYTES, 1)) != 0; }""")
    shell("cc -O1 -Inet main.c net/*.c -lm -o check && ./check")
