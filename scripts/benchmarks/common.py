"""What the suites share: models, our tools, interleaved timing and tables."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("DNN_BUILD", "build")
CACHE = Path(os.environ.get("DNN_BENCH_CACHE", BUILD / "bench"))
ZOO = Path(os.environ.get("DNN_ZOO", ROOT.parent / "shared" / "zoo"))

Array = npt.NDArray[Any]


@dataclass(frozen=True)
class Settings:
    models: list[str]
    rounds: int

    def choose(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.models or name in self.models]


def benchmark_model(name: str) -> tuple[Path, Path]:
    """The ONNX file of one of make_models.py's networks, and a seeded input for it."""
    model, sample = CACHE / f"{name}.onnx", CACHE / f"{name}.npy"
    if not model.exists():
        command = [sys.executable, str(ROOT / "scripts" / "make_models.py"), str(CACHE), name]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    if not sample.exists():
        shape = [
            dim.dim_value for dim in onnx.load(model).graph.input[0].type.tensor_type.shape.dim
        ]
        np.save(sample, np.random.default_rng(0).standard_normal(shape, np.float32))
    return model, sample


def tool(name: str, *arguments: object, env: Mapping[str, str] | None = None) -> bytes:
    """Runs one of our tools and returns its standard output. Its notes show only if it fails."""
    command = [str(BUILD / "cmd" / name), *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    result = subprocess.run(command, check=False, capture_output=True, env=environment)
    if result.returncode != 0:
        sys.stderr.buffer.write(result.stderr)
    result.check_returncode()
    return result.stdout


def run_stats(*arguments: object, env: Mapping[str, str] | None = None) -> dict[str, Any]:
    """What dnn-run --stats reports."""
    with tempfile.NamedTemporaryFile() as file:
        tool("dnn-run", *arguments, "--stats", file.name, "-o", os.devnull, env=env)
        stats: dict[str, Any] = json.loads(Path(file.name).read_text())
    return stats


def least_ms(action: Callable[[], object], passes: int) -> float:
    times = []
    for _ in range(passes):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def interleaved(contestants: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contestant's least figure, as they take turns."""
    least = dict.fromkeys(contestants, math.inf)
    for _ in range(rounds):
        for name, measure in contestants.items():
            least[name] = min(least[name], measure())
    return least


def geometric_mean(values: Sequence[float]) -> float:
    return math.exp(sum(map(math.log, values)) / len(values))


def print_table(title: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Aligned columns under one header; a missing cell is a dash."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names]
    for row in rows:
        cells = [row.get(name, "-") for name in names]
        lines.append([f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"\n{title}")
    for line in lines:
        padded = [cell.rjust(width) for cell, width in zip(line, widths, strict=True)]
        print(line[0].ljust(widths[0]), *padded[1:], sep="  ", flush=True)
