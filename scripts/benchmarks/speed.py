"""Steady-state fp32 latency beside the peers."""

import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from make_models import MODELS

from benchmarks.common import (
    Array,
    Settings,
    benchmark_model,
    interleaved,
    least_ms,
    print_table,
    run_stats,
    tool,
)
from benchmarks.peers import PEERS

PASSES = 8


def our_ms(model: Path, sample: Path, threads: int) -> float:
    stats = run_stats(model, sample, "--threads", threads, "--repeat", PASSES)
    return float(stats["latency_ms"]["min"])


def agreeing_peers(
    model: Path, sample: Array, ours: Array, threads: int
) -> dict[str, Callable[[], float]]:
    """Timers for the peers that load the model. Each must give our output."""
    timers: dict[str, Callable[[], float]] = {}
    for name, load in PEERS.items():
        try:
            run = load(model, threads)
            theirs = run(sample)
        except Exception as error:
            print(f"{name} cannot run {model.name}: {type(error).__name__}", file=sys.stderr)
            continue
        if np.abs(ours - theirs).max() > 1e-3 * np.abs(theirs).max():
            raise SystemExit(f"{model.name}: our output differs from {name}'s")
        timers[name] = partial(least_ms, partial(run, sample), PASSES)
    return timers


def measure(name: str, threads: int, rounds: int) -> dict[str, object]:
    model, sample = benchmark_model(name)
    ours = np.load(io.BytesIO(tool("dnn-run", model, sample, "--threads", threads)))
    peers = agreeing_peers(model, np.load(sample), ours, threads)
    times = interleaved({"ours": partial(our_ms, model, sample, threads), **peers}, rounds)
    ratios = {peer: times[peer] / times["ours"] for peer in peers}
    return {"model": name, "our_ms": times["ours"], **ratios}


def run(settings: Settings) -> None:
    for threads in (1, 2):
        rows = [measure(name, threads, settings.rounds) for name in settings.choose(MODELS)]
        print_table(f"Steady fp32, {threads} thread(s): each peer's time over ours", rows)
