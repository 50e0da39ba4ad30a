"""Our whole process beside the peers' load and first pass, from the same ONNX file."""

import multiprocessing
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from make_models import MODELS

from benchmarks.common import Array, Settings, benchmark_model, interleaved, least_ms, tool
from benchmarks.peers import PEERS, import_peer
from benchmarks.speed import Timer, agreeing_peers, print_ratios


def time_first_pass(peer: str, model: Path, sample: Array, threads: int) -> float:
    """Loading the peer's library, reading the sample and cleaning up are not counted."""
    import_peer(peer)
    start = time.perf_counter()
    one_pass = PEERS[peer](model, threads)
    one_pass(sample)
    return 1000 * (time.perf_counter() - start)


def peer_ms(peer: str, model: Path, sample: Array, threads: int) -> float:
    """In a new process, as ours is."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_first_pass, (peer, model, sample, threads))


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
