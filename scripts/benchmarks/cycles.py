"""Emitted code's measured cycles and flash, and how far dnn-emit's estimates are off."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import ZOO, Settings, print_table
from benchmarks.cortex_m import NETWORKS, Row, checked_run, network_case
from benchmarks.firmware import Firmware, raw_outputs
from benchmarks.timing import TIMED_CORES

WILD = Path(os.environ.get("DNN_WILD", ZOO.parent / "wild"))
MOST_BYTES = 1_000_000
MOST_TRACED_MACS = 15_000_000  # a longer trace takes minutes
TOLERANCE = 0.1


@dataclass(frozen=True)
class LayerCycles:
    core: str
    kind: str
    measured: int
    estimated: int

    @property
    def error(self) -> float:
        return self.estimated / self.measured - 1


def shipped_models() -> dict[str, Path]:
    """The small TFLite files that their makers quantized."""
    return {
        model["name"]: WILD / "models" / f"{model['name']}.tflite"
        for model in json.loads((WILD / "models.json").read_text())
        if (model["format"], model["numbers"]) == ("tflite", "int8") and model["bytes"] < MOST_BYTES
    }


def percent_off(estimated: int | None, measured: int) -> float | str:
    return "-" if estimated is None else 100 * (estimated / measured - 1)


def measure(name: str, model: Path, core: str, folder: Path, layers: list[LayerCycles]) -> Row:
    """On a benchmark's own sample, and otherwise on noise. Adds to `layers`."""
    firmware = Firmware(model, folder, core)
    inputs = [network_case(name)[1]] if name in NETWORKS else firmware.noise()
    row: Row = {"model": name, "core": core}
    if firmware.report["macs"] > MOST_TRACED_MACS:
        firmware.run(inputs)
    else:
        _, timing = firmware.trace(inputs)
        row["cycles"] = timing.cycles
        row["cycles_off"] = percent_off(firmware.report["estimated_cycles"], timing.cycles)
        for layer, cycles in zip(firmware.report["layers"], timing.layer_cycles, strict=True):
            if layer["estimated_cycles"] is not None:
                kind = layer["operation"] if layer["kernel"] == "portable" else "assembly"
                layers.append(LayerCycles(core, kind, cycles, layer["estimated_cycles"]))
    row["flash"] = firmware.flash_bytes()
    row["flash_off"] = percent_off(firmware.report["flash_bytes"], firmware.flash_bytes())
    return row


def kind_row(kind: str, layers: list[LayerCycles]) -> Row:
    row: Row = {"kind": kind, "layers": len(layers) // len(TIMED_CORES)}
    for core in TIMED_CORES:
        errors = [abs(layer.error) for layer in layers if layer.core == core]
        row[f"{core[-2:]}_within"] = sum(error <= TOLERANCE for error in errors)
        row[f"{core[-2:]}_worst"] = 100 * max(errors)
    return row


def rv32_row(name: str, folder: Path) -> Row:
    model, sample = network_case(name)
    [expected] = raw_outputs(model, folder, [sample])
    row: Row = {"model": name}
    for cpu in "rv32imc", "generic":
        firmware = Firmware(model, folder / cpu, cpu)
        firmware.cpu = "rv32imc"
        row[cpu] = checked_run(firmware, sample, expected).instructions
    return row


def run(settings: Settings) -> None:
    models = {name: network_case(name)[0] for name in NETWORKS} | shipped_models()
    layers: list[LayerCycles] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = [
            measure(name, models[name], core, folder / f"{name}-{core}", layers)
            for name in settings.choose(models)
            for core in TIMED_CORES
        ]
        rv32_rows = [rv32_row(name, folder) for name in settings.choose(NETWORKS)]
    if not rows:
        return
    print_table("Cycles without wait states, and flash; estimates are off by percent", rows)
    kinds = sorted({layer.kind for layer in layers})
    print_table(
        "Layers whose estimate is within 10%, and the worst one's error in percent",
        [kind_row(kind, [layer for layer in layers if layer.kind == kind]) for kind in kinds],
    )
    if rv32_rows:
        print_table("Instructions on RV32IMC, by dnn-emit's --cpu", rv32_rows)
