"""Emitted code under QEMU: executed instructions against CMSIS-NN's, and RAM."""

import csv
import re
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import ZOO, Array, Settings, geometric_mean, print_table
from benchmarks.firmware import CORES, Firmware, Run, raw_outputs
from benchmarks.integer_layers import Layer, save_layers

BASELINE = ZOO.parent / "cmsis_nn_baseline.tsv"
NETWORKS = {
    "net_kws": "mlperf-kws-int8",
    "net_vww": "mlperf-vww-int8",
    "net_resnet8": "mlperf-resnet8-int8",
    "net_ad": "mlperf-ad-int8",
}

Row = dict[str, object]


def read_baseline() -> dict[tuple[str, str], dict[str, int]]:
    """The fewest instructions, by case and type, and by core."""
    lines = [line for line in BASELINE.read_text().splitlines() if not line.startswith("#")]
    cases: dict[tuple[str, str], dict[str, int]] = {}
    for row in csv.DictReader(lines, delimiter="\t"):
        counts = cases.setdefault((row["case"], row["type"]), {})
        counts[f"cortex-{row['core']}"] = int(row["best_instructions"])
    return cases


def depthwise_case(name: str, kind: str, folder: Path) -> tuple[Path, Array]:
    """As the baseline has it: SAME padding, uniform data, and TFLite's per-channel arithmetic."""
    height, width, channels, rows, columns, stride, *rest = map(int, re.findall(r"\d+", name))
    outputs = channels * (rest[0] if rest else 1)
    random = np.random.default_rng(12345)
    zero = np.array(-128, np.int8) if kind == "s8" else np.array(0, np.int16)
    typical = 1 / (128 * np.sqrt(rows * columns))  # spreads the outputs over their range
    layer = Layer(
        (height, width, channels),
        random.integers(-127, 128, (outputs, 1, rows, columns), np.int8),
        random.integers(-10000, 10000, outputs, np.int32 if kind == "s8" else np.int64),
        typical * random.uniform(0.25, 1, outputs),
        (zero, np.array(0, np.int8), zero),
        {"group": channels, "strides": [stride, stride], "auto_pad": "SAME_UPPER"},
    )
    save_layers(folder / "layer.onnx", [layer], "tflite")
    limits = np.iinfo(zero.dtype)
    sample = random.integers(limits.min, limits.max + 1, (1, *layer.shape)).astype(zero.dtype)
    return folder / "layer.onnx", sample


def network_case(name: str) -> tuple[Path, Array]:
    folder = ZOO / "tflite" / NETWORKS[name]
    return next(folder.glob("*.tflite")), np.load(folder / "input.npy")


def checked_run(firmware: Firmware, sample: Array, expected: Array) -> Run:
    result = firmware.run([sample])
    if not np.array_equal(result.outputs[0], expected):
        raise SystemExit(f"{firmware.cpu}: the emitted code's output is not dnn-run's")
    return result


def memory_row(name: str, default: Firmware, smallest: Firmware, runs: list[Run]) -> Row:
    return {
        "network": name,
        "core": default.cpu,
        "instructions": runs[0].instructions,
        "ram": default.report["ram_bytes"],
        "smallest_ram": smallest.report["ram_bytes"],
        "smallest_cost": runs[1].instructions / runs[0].instructions,
        "stack": max(run.stack_bytes for run in runs),
    }


def measure(name: str, kind: str, folder: Path, memory: list[Row]) -> dict[str, int]:
    """Instructions by core. A network also adds its rows to `memory`."""
    model, sample = network_case(name) if name in NETWORKS else depthwise_case(name, kind, folder)
    [expected] = raw_outputs(model, folder, [sample])
    counts = {}
    for core in CORES:
        default = Firmware(model, folder / core, core)
        runs = [checked_run(default, sample, expected)]
        counts[core] = runs[0].instructions
        if name in NETWORKS:
            smallest = Firmware(model, folder / f"{core}-smallest", core, "--smallest")
            runs.append(checked_run(smallest, sample, expected))
            memory.append(memory_row(name, default, smallest, runs))
    return counts


def run(settings: Settings) -> None:
    baseline = read_baseline()
    gains: dict[tuple[str, str], dict[str, float]] = {}
    memory: list[Row] = []
    for name, kind in baseline:
        if settings.choose([name]):
            with tempfile.TemporaryDirectory() as folder:
                counts = measure(name, kind, Path(folder), memory)
            gains[name, kind] = {core: baseline[name, kind][core] / counts[core] for core in CORES}

    rows: list[Row] = [{"case": name, "type": kind, **gains[name, kind]} for name, kind in gains]
    for title, part, kind in ("mean_of_3x3", "_k3x3", "s8"), ("mean_of_depthwise", "dw_", "s16"):
        if group := [gains[case] for case in gains if part in case[0] and case[1] == kind]:
            means = {core: geometric_mean([gain[core] for gain in group]) for core in CORES}
            rows.append({"case": title, "type": kind, **means})
    if rows:
        print_table("CMSIS-NN's executed instructions over ours (not cycles)", rows)
    if memory:
        print_table("Bytes of emitted networks; the cost of --smallest in instructions", memory)
