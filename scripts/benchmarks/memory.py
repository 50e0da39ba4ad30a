"""What plans need, and what whole processes need beside the peers."""

import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import onnx

from benchmarks.common import (
    CACHE,
    ROOT,
    ZOO,
    Settings,
    interleaved,
    least_ms,
    print_table,
    run_stats,
    tool,
)
from benchmarks.peers import PEERS

NETWORKS = {
    "alexnet": ("topologies/bvlc_alexnet.prototxt", "1x3x227x227"),
    "googlenet": ("topologies/bvlc_googlenet.prototxt", "1x3x227x227"),
    "inception5h": ("topologies/inception5h_reconstructed.pb", "1x224x224x3"),
    "squeezenet1.1": ("topologies/squeezenet_v1.1.prototxt", "1x3x227x227"),
    "resnet50": ("topologies/ResNet-50-deploy.prototxt", "1x3x224x224"),
    "enet": ("torch/enet-cityscapes/enet-model.net", "1x3x256x512"),
    "tiny_yolo_voc": ("topologies/tiny-yolo-voc.cfg", "1x3x416x416"),
}

PLANS = {
    "whole": ["--whole-layers"],
    "default": [],
    "smallest": ["--smallest"],
    "streamed": ["--smallest", "--stream-rows"],
    "device": ["--target", "device", "--smallest"],
    "buffers": ["--target", "device", "--separate-buffers"],
}

MODES = ("stream", "resident")
PREDICTED = {mode: ["--weight-mode", mode] for mode in MODES} | {"smallest": ["--smallest"]}
LIMITS = ("24M", "48M", "96M")

THREADS = 2
PASSES = 6
MIB = 1 << 20


def source_of(name: str) -> list[object]:
    path, shape = NETWORKS[name]
    return [ZOO / path, "--shape", shape]


def onnx_files(name: str) -> tuple[Path, Path]:
    """The network as ONNX, so that every contestant reads the same file, and a seeded input."""
    model, sample = CACHE / "memory" / f"{name}.onnx", CACHE / "memory" / f"{name}.npy"
    if not sample.exists():
        model.parent.mkdir(parents=True, exist_ok=True)
        weights = ["--random-weights"] if NETWORKS[name][0].startswith("topologies") else []
        tool("dnn-fold", *source_of(name), *weights, "-o", model)
        dims = onnx.load(model).graph.input[0].type.tensor_type.shape.dim
        shape = [dim.dim_value for dim in dims]
        np.save(sample, np.random.default_rng(0).standard_normal(shape, np.float32))
    return model, sample


def plan_row(name: str, rounds: int) -> dict[str, object]:
    commands = {
        key: partial(tool, "dnn-plan", *source_of(name), *options, "--json")
        for key, options in PLANS.items()
    }
    figures = {key: json.loads(command()) for key, command in commands.items()}
    sizes = {key: (it["arena_bytes"] + it["scratch_bytes"]) / 1e6 for key, it in figures.items()}
    times = {f"{key}_ms": least_ms(commands[key], rounds) for key in ("default", "smallest")}
    return {"model": name, **sizes, "device_steps": figures["device"]["steps"], **times}


def status_bytes(key: str) -> int:
    (kibibytes,) = re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024


def peer_growth(peer: str, model: Path, sample: Path) -> int:
    """What loading and one pass add to a process in which the peer has run a tiny model."""
    tiny = ROOT / "testdata" / "fashion" / "model.onnx"
    PEERS[peer](tiny, THREADS)(np.zeros((1, 1, 28, 28), np.float32))
    Path("/proc/self/clear_refs").write_text("5")  # starts VmHWM again
    before = status_bytes("VmRSS")
    PEERS[peer](model, THREADS)(np.load(sample))
    return status_bytes("VmHWM") - before


def rss_row(name: str, rounds: int) -> dict[str, object]:
    model, sample = onnx_files(name)
    ours = max(
        run_stats(model, sample, "--threads", THREADS)["peak_rss_bytes"] for _ in range(rounds)
    )
    row = {"model": name, "ours": ours / MIB}
    for peer in PEERS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            try:
                row[peer] = process.submit(peer_growth, peer, model, sample).result() / MIB
            except Exception as error:
                print(f"{peer} cannot run {name}: {type(error).__name__}", file=sys.stderr)
    return row


def prediction_row(name: str, rounds: int) -> dict[str, object]:
    model, sample = onnx_files(name)
    row: dict[str, object] = {"model": name}
    for key, options in PREDICTED.items():
        predicted = json.loads(tool("dnn-plan", model, *options, "--json"))["rss_bytes"]
        peaks = [
            run_stats(model, sample, *options, "--threads", 1)["peak_rss_bytes"]
            for _ in range(rounds)
        ]
        row[key] = predicted / float(np.median(peaks))
    return row


def limit_row(name: str, rounds: int) -> dict[str, object]:
    def limited_ms(*options: object) -> float:
        stats = run_stats(*onnx_files(name), *options, "--repeat", PASSES, "--threads", 1)
        return float(stats["latency_ms"]["min"])

    contestants = {limit: partial(limited_ms, "--max-rss", limit) for limit in LIMITS}
    contestants |= {mode: partial(limited_ms, "--weight-mode", mode) for mode in MODES}
    times = interleaved(contestants, rounds)
    return {"model": name, **{key: ms / times["resident"] for key, ms in times.items()}}


def run(settings: Settings) -> None:
    if not ZOO.is_dir():
        raise SystemExit(f"the memory suite needs the model zoo, which is not in {ZOO}")
    for title, measure in {
        "Arena and scratch in MB, and dnn-plan's time": plan_row,
        "One sample, in MiB: our peak RSS, and what each peer's grows by": rss_row,
        "Predicted RSS over the measured one": prediction_row,
        "Time under --max-rss over that with resident weights": limit_row,
    }.items():
        rows = [measure(name, settings.rounds) for name in settings.choose(NETWORKS)]
        if rows:
            print_table(title, rows)
