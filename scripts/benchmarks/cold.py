"""Our whole process beside the peers' load and first pass, from the same ONNX file."""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from make_models import MODELS

from benchmarks.common import Array, Settings, benchmark_model, interleaved, least_ms, tool
from benchmarks.peers import PEERS
from benchmarks.speed import Timer, agreeing_peers, print_ratios


def peer_ms(peer: str, model: Path, sample: Array, threads: int) -> float:
    """The peer's library is loaded and warm already, and its clean-up is not counted."""
    start = time.perf_counter()
    one_pass = PEERS[peer](model, threads)
    one_pass(sample)
    return 1000 * (time.perf_counter() - start)


def measure(name: str, threads: int, rounds: int) -> dict[str, float]:
    model, sample = benchmark_model(name)
    process = partial(tool, "dnn-run", model, sample, "--threads", threads, "-o", os.devnull)
    timers: dict[str, Timer] = {"ours": partial(least_ms, process, 1)}
    for peer in list(agreeing_peers(model, sample, threads)):
        timers[peer] = partial(peer_ms, peer, model, np.load(sample), threads)
    times = interleaved(timers, rounds)
    ours = times.pop("ours")
    ratios = {peer: ms / ours for peer, ms in times.items()}
    return {"our_ms": ours, **ratios, "fastest": min(ratios.values())}


def run(settings: Settings) -> None:
    for threads in (1, 2):
        rows = {name: measure(name, threads, settings.rounds) for name in settings.choose(MODELS)}
        print_ratios(f"Load and one pass, {threads} thread(s): each peer's time over ours", rows)
