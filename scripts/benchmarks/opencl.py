"""The OpenCL backend beside OpenCV's OpenCL target on the same device, and our CPU backend."""

import io
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import (
    CACHE,
    Settings,
    benchmark_model,
    interleaved,
    least_ms,
    print_table,
    run_stats,
    tool,
)
from benchmarks.peers import Pass, load_opencv

MODELS = ["squeezenet1.1", "mobilenet_v2", "resnet50"]
PASSES = 8
KERNEL_CACHE = CACHE.resolve() / "kernels"


def share_device_with_opencv() -> str:
    """Points OpenCV at our device 0, and returns the device's name."""
    header, first, *_ = tool("dnn-run", "--list-devices").decode().splitlines()
    columns = header.split()
    device = dict(zip(columns, first.split(maxsplit=len(columns) - 1), strict=True))
    os.environ["OPENCV_OPENCL_DEVICE"] = f":{device['type'].upper()}:"
    os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"
    import cv2

    theirs = cv2.ocl.Device.getDefault().name() if cv2.ocl.useOpenCL() else "the CPU"
    if theirs != device["name"]:
        raise SystemExit(f"OpenCV would run on {theirs}, not on {device['name']}")
    return device["name"]


def opencv_on_device(model: Path, sample: Path) -> Pass:
    """After a first pass, which builds its kernels and must give our output."""
    import cv2

    one_pass = load_opencv(model, len(os.sched_getaffinity(0)), cv2.dnn.DNN_TARGET_OPENCL)
    theirs = one_pass(np.load(sample))
    if not any(KERNEL_CACHE.glob("opencv/**/dnn--*")):
        raise SystemExit("OpenCV has built no kernels: it must have fallen back to the CPU")
    ours = np.load(io.BytesIO(tool("dnn-run", model, sample, "--backend", "opencl")))
    if np.abs(ours - theirs).max() > 1e-3 * np.abs(theirs).max():
        raise SystemExit(f"{model.name}: our output differs from OpenCV's")
    return one_pass


def our_ms(model: Path, sample: Path, backend: str) -> float:
    stats = run_stats(model, sample, "--backend", backend, "--repeat", PASSES)
    if stats["host_fallbacks"]:
        raise SystemExit(f"{model.name}: some layers ran on the host")
    return float(stats["latency_ms"]["min"])


def steady(name: str, rounds: int) -> dict[str, object]:
    model, sample = benchmark_model(name)
    timers = {
        "opencl": partial(our_ms, model, sample, "opencl"),
        "cpu": partial(our_ms, model, sample, "cpu"),
        "opencv": partial(least_ms, partial(opencv_on_device(model, sample), np.load(sample)), 1),
    }
    times = interleaved(timers, rounds)
    ratios = {"opencv_opencl": times["opencv"], "our_cpu": times["cpu"]}
    ours = times["opencl"]
    return {"model": name, "our_ms": ours, **{key: ms / ours for key, ms in ratios.items()}}


def starts(name: str) -> dict[str, object]:
    """Every program that is built is written to the cache, as a new file."""
    row: dict[str, object] = {"model": name}
    with tempfile.TemporaryDirectory() as folder:
        known: set[tuple[Path, int]] = set()
        for start in ("first", "second"):
            environment = {"XDG_CACHE_HOME": folder, "POCL_CACHE_DIR": f"{folder}/pocl"}
            stats = run_stats(*benchmark_model(name), "--backend", "opencl", env=environment)
            entries = {(file, file.stat().st_ino) for file in Path(folder).glob("dnn-tools/*/*")}
            row[f"{start}_ms"] = stats["load_ms"] + stats["latency_ms"]["min"]
            row[f"{start}_builds"] = len(entries - known)
            known = entries
    return row


def run(settings: Settings) -> None:
    names = settings.choose(MODELS)
    if not names:
        return
    KERNEL_CACHE.mkdir(parents=True, exist_ok=True)
    os.environ["XDG_CACHE_HOME"] = str(KERNEL_CACHE)
    device = share_device_with_opencv()
    rows = [steady(name, settings.rounds) for name in names]
    print_table(f"Steady fp32 on {device}: the others' time over ours", rows)
    print_table("Load and one pass, starting from an empty cache", [starts(name) for name in names])
