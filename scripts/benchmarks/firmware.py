"""Emitting a model and running the result, under QEMU or on this machine. The tests use it too."""

import io
import json
import math
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import ROOT, Array, tool
from benchmarks.timing import TRACE_OPTIONS, Timing, apply_table, count_transitions

CORES = ["cortex-m0", "cortex-m3", "cortex-m4", "cortex-m7", "cortex-m55"]
OTHER_CORES = ["cortex-m0plus", "cortex-m23", "cortex-m33", "cortex-m85"]


@dataclass(frozen=True)
class Run:
    outputs: list[Array]
    instructions: int
    stack_bytes: int


def random_bytes(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).integers(0, 256, count, np.uint8)


class Firmware:
    """A model emitted into a folder."""

    def __init__(self, model: Path, folder: Path, cpu: str, *options: object) -> None:
        self.folder, self.cpu = folder.resolve(), cpu  # set cpu to run generic code on a core
        report = tool("dnn-emit", model, "--cpu", cpu, "-o", folder, "--json", *options)
        self.report: dict[str, Any] = json.loads(report)
        header = (folder / "net.h").read_text()
        self.macros = dict(re.findall(r"^#define NET_(\w+) (.+)$", header, re.MULTILINE))
        self.streams = "STREAMS_ROWS" in self.macros
        # The inputs and outputs lie in the arena, unless they are streamed.
        self.ports_file = self.folder / ("ports.bin" if self.streams else "arena.bin")
        self.port_bytes = self.place_ports() if self.streams else self.report["ram_bytes"]

    def place_ports(self) -> int:
        """Gives streamed ports their places, tells measure.c, and returns the bytes of all."""
        lines, end = [], 0
        for side in "INPUT", "OUTPUT":
            lines.append(f"static const port {side.lower()}s[] = {{")
            for port in (f"{side}{i}" for i in range(int(self.macros[f"{side}S"]))):
                self.macros[f"{port}_OFFSET"] = str(end)
                lines.append(f"    {{{end}, NET_{port}_COLUMNS, NET_{port}_COLUMN_BYTES}},")
                end += math.ceil(int(self.macros[f"{port}_BYTES"]) / 8) * 8
            lines.append("};")
        (self.folder / "ports.h").write_text("\n".join([*lines, f"#define PORT_BYTES {end}\n"]))
        return end

    def view(self, arena: Array, port: str) -> Array:
        start, count = int(self.macros[f"{port}_OFFSET"]), int(self.macros[f"{port}_BYTES"])
        shape = [int(size) for size in self.macros[f"{port}_SHAPE"].strip("{}").split(",")]
        dtype = self.macros[f"{port}_TYPE"].removesuffix("_t")
        dtype = {"float": "float32", "double": "float64"}.get(dtype, dtype)
        return np.reshape(arena[start : start + count].view(dtype), shape)

    def start(
        self, inputs: Sequence[Array], flags: Sequence[str], **environment: str
    ) -> subprocess.Popen[str]:
        """Builds and runs NHWC integers in an arena that is otherwise full of noise."""
        random_bytes(int(self.macros["ARENA_BYTES"]), 0).tofile(self.folder / "arena.bin")
        ports = random_bytes(self.port_bytes, 0)
        for index, array in enumerate(inputs):
            self.view(ports, f"INPUT{index}")[...] = array
        ports.tofile(self.ports_file)
        sources = [*self.folder.glob("*.[cS]"), ROOT / "scripts" / "firmware" / "measure.c"]
        command = [ROOT / "scripts" / "run-firmware", self.cpu, "-I.", *flags, *sources]
        return subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env={**os.environ, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process: subprocess.Popen[str]) -> Run:
        report, errors = process.communicate()
        if process.returncode != 0:
            raise RuntimeError(f"{self.cpu}: {report}{errors[:4000]}")
        ports = np.fromfile(self.ports_file, np.uint8)
        outputs = [self.view(ports, f"OUTPUT{i}") for i in range(int(self.macros["OUTPUTS"]))]
        return Run(outputs, **json.loads(report))

    def run(self, inputs: Sequence[Array], *flags: str, compiler: str = "gcc") -> Run:
        return self.finish(self.start(inputs, flags, CC=compiler))

    def trace(self, inputs: Sequence[Array]) -> tuple[Run, Timing]:
        """Runs, and gives each executed instruction its cycles."""
        process = self.start(inputs, [], CC="gcc", QEMU_OPTIONS=TRACE_OPTIONS)
        counts = count_transitions(process.stderr or [])
        run = self.finish(process)
        timing = apply_table(self.cpu, self.folder / "firmware.elf", counts)
        if abs(timing.instructions - run.instructions) > 1:  # the timer leaves out a return
            raise RuntimeError(f"traced {timing.instructions} of {run.instructions} instructions")
        return run, timing

    def noise(self) -> list[Array]:
        """Seeded levels for every input."""
        ports = random_bytes(self.port_bytes, 1)
        return [self.view(ports, f"INPUT{i}") for i in range(int(self.macros["INPUTS"]))]

    def flash_bytes(self) -> int:
        """After a run: the code and constants of the emitted files."""
        objects = [str(path) for path in self.folder.glob("net*.o")]
        size = "riscv64-unknown-elf-size" if self.cpu == "rv32imc" else "arm-none-eabi-size"
        totals = subprocess.check_output([size, "--totals", *objects], text=True)
        text, data = totals.splitlines()[-1].split()[:2]
        return int(text) + int(data)


def raw_outputs(model: Path, folder: Path, inputs: Sequence[Array]) -> list[Array]:
    """What dnn-run --raw gives for inputs in the model's own types and layout."""
    paths = [folder / f"input{index}.npy" for index in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    data = tool("dnn-run", model, *paths, "--raw", "--backend", "reference")
    stream, outputs = io.BytesIO(data), []
    while stream.tell() < len(data):
        outputs.append(np.load(stream))
    return outputs
