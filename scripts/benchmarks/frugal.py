"""What little memory costs in time."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import memory, race, runtimes
from benchmarks.common import Settings, interleaved, least_ms, print_table, run_stats

FROM_THE_RACE = ["resnet18.a1_in1k", "unet", "yolov8n", "yolo11n"]
PLANS = {"default": [], "smallest": ["--smallest"], "whole": ["--whole-layers"]}
LIMIT = "16M"
MISSED_LIMIT = 1  # the status of dnn-run
PASSES = 6

Files = tuple[Path, Path]


def files_of(name: str, folder: Path) -> Files:
    """A model and one sample."""
    if name in memory.NETWORKS:
        return memory.onnx_files(name)
    model, samples = race.find_model(name)
    np.save(folder / f"{name}.npy", samples[:1])
    return model, folder / f"{name}.npy"


def pass_ms(files: Files, *options: object) -> float:
    return float(run_stats(*files, *options, "--repeat", PASSES)["latency_ms"]["min"])


def plan_row(files: Files, rounds: int) -> dict[str, object]:
    row: dict[str, object] = {}
    for threads in 1, 2:
        contestants = {
            plan: partial(pass_ms, files, *options, "--threads", threads)
            for plan, options in PLANS.items()
        }
        times = interleaved(contestants, rounds)
        default = times.pop("default")
        row |= {f"{plan}_{threads}": ms / default for plan, ms in times.items()}
    return row


def limit_row(files: Files, rounds: int) -> dict[str, object]:
    """A model that does not fit has no figures."""
    options = "--max-rss", LIMIT, "--threads", 1
    peer = runtimes.load_onnxruntime(files[0], np.load(files[1]), 1)
    contestants = {
        "ours": partial(pass_ms, files, *options),
        "onnxruntime": partial(least_ms, peer, PASSES),
    }
    try:
        times = interleaved(contestants, rounds)
        peak = run_stats(*files, *options, "--repeat", 2)["peak_rss_bytes"]
    except subprocess.CalledProcessError as error:
        if error.returncode != MISSED_LIMIT:
            raise
        return {}
    return {"ratio": times["onnxruntime"] / times["ours"], **times, "our_mib": peak / memory.MIB}


def run(settings: Settings) -> None:
    """A model that is named but not listed here is taken from timm or Ultralytics."""
    names = settings.models or [*FROM_THE_RACE, *memory.NETWORKS]
    with tempfile.TemporaryDirectory() as folder:
        models = {name.partition(".")[0]: files_of(name, Path(folder)) for name in names}
        for title, measure in {
            "Time over that of the default plan, on 1 and 2 threads": plan_row,
            f"ONNX Runtime's time over ours under --max-rss {LIMIT}, and each one's ms": limit_row,
        }.items():
            rows = [{"model": key, **measure(it, settings.rounds)} for key, it in models.items()]
            print_table(title, rows)
