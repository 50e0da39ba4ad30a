"""Steady-state fp32 latency beside the peers."""

import io
import json
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from make_models import MODELS

from benchmarks.common import (
    BUILD,
    Settings,
    benchmark_model,
    geometric_mean,
    interleaved,
    least_ms,
    print_table,
    run_stats,
    tool,
)
from benchmarks.peers import PEERS, Pass

PASSES = 8
FASTEST_PEERS = ("onnxruntime", "openvino")

Timer = Callable[[], float]


def our_ms(model: Path, sample: Path, threads: int, isa: str = "") -> float:
    stats = run_stats(model, sample, "--threads", threads, "--repeat", PASSES, env={"DNN_ISA": isa})
    return float(stats["latency_ms"]["min"])


@cache
def peak_program() -> Path:
    subprocess.run(["ninja", "-C", BUILD, "peak"], check=True, stdout=subprocess.DEVNULL)
    return BUILD / "peak"


def peak_ms(macs: int) -> float:
    """The time of that many multiply-adds at one core's peak."""
    return float(subprocess.check_output([peak_program()])) * macs / 1e9


def agreeing_peers(
    model: Path, sample: Path, threads: int, *our_options: object
) -> dict[str, Pass]:
    """The peers that can run the model. Each must give our output."""
    ours = np.load(io.BytesIO(tool("dnn-run", model, sample, "--threads", threads, *our_options)))
    peers = {}
    for name, load in PEERS.items():
        try:
            one_pass = load(model, threads)
            theirs = one_pass(np.load(sample))
        except Exception as error:
            print(f"{name} cannot run {model.name}: {type(error).__name__}", file=sys.stderr)
            continue
        if not np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max():
            raise SystemExit(f"{model.name}: our output differs from {name}'s")
        peers[name] = one_pass
    return peers


def measure(name: str, threads: int, rounds: int) -> dict[str, float]:
    model, sample = benchmark_model(name)
    timers: dict[str, Timer] = {"ours": partial(our_ms, model, sample, threads)}
    peers = agreeing_peers(model, sample, threads, "--repeat", 2)
    for peer, one_pass in peers.items():
        timers[peer] = partial(least_ms, partial(one_pass, np.load(sample)), PASSES)
    if threads == 1:
        macs = json.loads(tool("dnn-plan", model, "--json"))["macs"]
        timers["peak_share"] = partial(peak_ms, macs)
        timers["avx2_speed"] = partial(our_ms, model, sample, 1, "avx2")
    else:
        timers["over_1_thread"] = partial(our_ms, model, sample, 1)
    times = interleaved(timers, rounds)
    ours = times.pop("ours")
    row = {"our_ms": ours} | {key: ms / ours for key, ms in times.items()}
    if "avx2_speed" in row:
        row["avx2_speed"] = 1 / row["avx2_speed"]
    return row | {"fastest": min(row[peer] for peer in FASTEST_PEERS if peer in row)}


def print_ratios(title: str, rows: dict[str, dict[str, float]]) -> None:
    if rows:
        mean = geometric_mean([row["fastest"] for row in rows.values()])
        table = [{"model": name, **row} for name, row in rows.items()]
        print_table(title, [*table, {"model": "geometric_mean", "fastest": mean}])


def run(settings: Settings) -> None:
    for threads in (1, 2):
        rows = {name: measure(name, threads, settings.rounds) for name in settings.choose(MODELS)}
        print_ratios(f"Steady fp32, {threads} thread(s): each peer's time over ours", rows)
