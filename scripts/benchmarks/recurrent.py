"""The time of one pass of trained recurrent models, beside the runtime that each was made for."""

import io
import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import (
    ZOO,
    Array,
    Settings,
    interleaved,
    least_ms,
    print_table,
    run_stats,
    tool,
)

WILD = Path(os.environ.get("DNN_WILD", ZOO.parent / "wild"))
MODELS = [
    "dtln-1-onnx",
    "gtcrn",
    "plcmos",
    "silero-vad-v6",
    "tashkeel-rawi-dynq",
    "voicefilter-lite-dynq",
    "tflm-dtln-int8",
    "tflm-mnist-lstm",
]
PASSES = 200
LEAST_SQNR = 30  # in dB; under dynamic quantization, a tiny difference can move a rounding

Pass = Callable[[], Array]


def make_input(port: dict[str, Any]) -> Array:
    values = np.random.default_rng(0).uniform(port["low"], port["high"], port["shape"])
    return np.asarray(values, port["dtype"])


def load_onnxruntime(model: Path, inputs: dict[str, Array]) -> Pass:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without VNNI, its faster 8-bit kernels saturate and give other results.
    has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()
    options.add_session_config_entry("session.x64quantprecision", "0" if has_vnni else "1")
    session = onnxruntime.InferenceSession(str(model), options)
    return lambda: session.run(None, inputs)[0]


def load_litert(model: Path, inputs: dict[str, Array]) -> Pass:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=1)
    interpreter.allocate_tensors()
    ports = [(port["index"], inputs[port["name"]]) for port in interpreter.get_input_details()]
    output = interpreter.get_output_details()[0]["index"]

    def run() -> Array:
        for index, sample in ports:
            interpreter.set_tensor(index, sample)
        interpreter.invoke()
        result: Array = interpreter.get_tensor(output)
        return result

    return run


def check_agreement(model: Path, ours: Array, theirs: Array) -> None:
    signal = np.linalg.norm(theirs.astype(float))
    if not np.linalg.norm(ours - theirs.astype(float)) <= signal * 10 ** (-LEAST_SQNR / 20):
        raise SystemExit(f"{model.name}: our output differs from its peer's")


def our_ms(*arguments: object) -> float:
    return float(run_stats(*arguments, "--repeat", PASSES)["latency_ms"]["min"])


def measure(entry: dict[str, Any], folder: Path, rounds: int) -> dict[str, object]:
    model = WILD / "models" / f"{entry['name']}.{entry['format']}"
    inputs = {port["name"]: make_input(port) for port in entry["inputs"]}
    files = [folder / f"input{index}.npy" for index in range(len(inputs))]
    for file, sample in zip(files, inputs.values(), strict=True):
        np.save(file, sample)
    arguments = [model, *files, *entry["flags"], "--threads", 1]
    is_onnx = entry["format"] == "onnx"
    their_pass = (load_onnxruntime if is_onnx else load_litert)(model, inputs)
    check_agreement(model, np.load(io.BytesIO(tool("dnn-run", *arguments))), their_pass())
    timers = {"ours": partial(our_ms, *arguments), "peer": partial(least_ms, their_pass, PASSES)}
    times = interleaved(timers, rounds)
    return {
        "model": entry["name"],
        "peer": "onnxruntime" if is_onnx else "litert",
        "our_us": 1000 * times["ours"],
        "peer_us": 1000 * times["peer"],
        "ratio": times["peer"] / times["ours"],
    }


def run(settings: Settings) -> None:
    entries = {entry["name"]: entry for entry in json.loads((WILD / "models.json").read_text())}
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            measure(entries[name], Path(folder), settings.rounds)
            for name in settings.choose(MODELS)
        ]
    print_table("Recurrent models, one pass on 1 thread: the peer's time over ours", rows)
