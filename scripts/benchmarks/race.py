"""Today's networks against the strongest CPU runtimes, in floats, bfloat16 and 8 bits."""

import io
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from benchmarks import runtimes
from benchmarks.common import (
    CACHE,
    ZOO,
    Array,
    Settings,
    geometric_mean,
    interleaved,
    least_ms,
    print_table,
    run_stats,
    tool,
)
from benchmarks.peers import import_peer

NETWORKS = [
    "resnet18.a1_in1k",
    "mobilenetv3_large_100.ra_in1k",
    "efficientnet_b0.ra_in1k",
    "shufflenet_v2",
    "unet",
    "espcn",
    "yolov8n",
    "yolo11n",
    "yunet",
]
ONLY_IN_FLOATS = ["convnext_atto", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"]
OTHERS = [  # of which only the first two were ever profiled
    "regnety_004",
    "efficientvit_b0",
    "mobilenetv4_conv_small",
    "rexnet_100",
    "dla46_c",
    "fasternet_t0",
    "mobilevitv2_050",
    "pit_ti_224",
    "tiny_vit_5m_224",
    "yolov9t",
]
TINY = [
    f"mlperf-{name}"
    for name in ("kws-int8", "vww-int8", "resnet8-int8", "vww-float", "resnet8-float")
]
TURN_MS, LEAST_PASSES, MOST_PASSES = 60, 3, 200
LEAST_FLOAT_SQNR, LEAST_INTEGER_SQNR = 50, 5  # in dB; one level apart spreads through integers

Loader = Callable[[Path, Array, int], runtimes.Pass]


@dataclass(frozen=True)
class Entry:
    """A runtime, or without one ours, on a file. Its outputs are held to another file's."""

    name: str
    model: Path
    load: Loader | None = None
    reference: Path | None = None
    options: tuple[str, ...] = ()  # for ours


def find_model(name: str) -> tuple[Path, Array]:
    if name == "yunet" or name in TINY:
        folder = ZOO / ("onnx/yunet-n-320" if name == "yunet" else f"tflite/{name}")
        (model,) = [*folder.glob("*.onnx"), *folder.glob("*.tflite")]
        return model.resolve(), np.load(folder / "input.npy")
    model = CACHE / "race" / f"{name.partition('.')[0]}.onnx"
    if not model.exists():
        from benchmarks.networks import export

        export(name, model)
    return model, np.load(model.with_suffix(".npy"))


def quantize_with_onnxruntime(model: Path, samples: Array, target: Path) -> None:
    from onnxruntime import quantization

    network = onnx.load(model)
    if network.opset_import[0].version < 13:  # scales per channel need it
        network = onnx.version_converter.convert_version(network, 13)
    feeds = iter([{network.graph.input[0].name: sample[None]} for sample in samples])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, Array] | None:
            return next(feeds, None)

    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        network, target, Reader(), per_channel=True, activation_type=unsigned
    )


def quantize_with_nncf(model: Path, samples: Array, target: Path) -> None:
    os.environ["NNCF_CI"] = "1"  # which turns its telemetry off
    openvino = import_peer("openvino")
    import nncf

    network = openvino.Core().read_model(model)
    result = nncf.quantize(network, nncf.Dataset(samples[:, None]), subset_size=len(samples))
    openvino.save_model(result, target, compress_to_fp16=False)


def float_entries(model: Path, samples: Array, _folder: Path) -> Iterator[Entry]:
    yield Entry("ours", model)
    yield Entry("openvino", model, runtimes.load_openvino)
    if samples.dtype == np.float32:
        yield Entry("mnn", model, runtimes.load_mnn)
    if model.suffix == ".tflite":
        yield Entry("litert", model, runtimes.load_litert)
    else:
        yield Entry("onnxruntime", model, runtimes.load_onnxruntime)
        yield Entry("ncnn", model, runtimes.load_ncnn)


def integer_entries(model: Path, samples: Array, folder: Path) -> Iterator[Entry]:
    own = folder / "own.onnx"
    np.save(folder / "calibration.npy", samples)
    tool("dnn-quantize", model, folder / "calibration.npy", "--no-tuning", "-o", own)
    qdq = runtimes.derived(model, ".qdq.onnx", partial(quantize_with_onnxruntime, model, samples))
    xml = runtimes.derived(model, ".nncf.xml", partial(quantize_with_nncf, model, samples))
    yield Entry("ours", own)
    yield Entry("ours_on_qdq", qdq)
    yield Entry("onnxruntime", qdq, runtimes.load_onnxruntime)
    yield Entry("openvino", qdq, runtimes.load_openvino)
    yield Entry("openvino_nncf", xml, runtimes.load_openvino, reference=model)


def worst_sqnr(outputs: list[Array], expected: list[Array]) -> float:
    """Runtimes order their outputs differently, so each takes its best match."""

    def sqnr(output: Array, wanted: Array) -> float:
        if output.size != wanted.size:
            return -math.inf
        signal = wanted.ravel().astype(float)
        noise = output.ravel() - signal
        return 10 * math.log10((signal @ signal + 1e-30) / (noise @ noise + 1e-30))

    return min(max(sqnr(output, wanted) for output in outputs) for wanted in expected)


def start(
    entry: Entry, sample_file: Path, threads: int
) -> tuple[list[Array], Callable[[int], float]]:
    """The entry's outputs, and a function that gives the least time of so many passes."""
    if entry.load:
        one_pass = entry.load(entry.model, np.load(sample_file), threads)
        return [np.array(output) for output in one_pass()], partial(least_ms, one_pass)
    arguments = entry.model, sample_file, *entry.options, "--threads", threads, "--repeat"
    stream, outputs = io.BytesIO(tool("dnn-run", *arguments, 2)), []
    while stream.tell() < len(stream.getbuffer()):
        outputs.append(np.load(stream))
    return outputs, lambda passes: float(run_stats(*arguments, passes)["latency_ms"]["min"])


def one_turn(timer: Callable[[int], float]) -> Callable[[], float]:
    return partial(timer, int(np.clip(TURN_MS / timer(2), LEAST_PASSES, MOST_PASSES)))


def race(name: str, in_integers: bool, threads: int, rounds: int, folder: Path) -> dict[str, float]:
    model, samples = find_model(name)
    np.save(folder / "sample.npy", samples[:1])
    is_exact = not in_integers and samples.dtype == np.float32
    timers = {}
    for entry in (integer_entries if in_integers else float_entries)(model, samples, folder):
        judge = runtimes.load_litert if model.suffix == ".tflite" else runtimes.load_onnxruntime
        try:
            outputs, timer = start(entry, folder / "sample.npy", threads)
        except Exception as error:
            print(f"{entry.name} cannot run {name}: {type(error).__name__}", file=sys.stderr)
            continue
        sqnr = worst_sqnr(outputs, judge(entry.reference or entry.model, samples[:1], threads)())
        if sqnr < (LEAST_FLOAT_SQNR if is_exact else LEAST_INTEGER_SQNR):
            print(f"{entry.name} does not count on {name}: {sqnr:.1f} dB", file=sys.stderr)
            continue
        timers[entry.name] = one_turn(timer)
    times = interleaved(timers, rounds)
    ours = [ms for key, ms in times.items() if key.startswith("ours")]
    theirs = [ms for key, ms in times.items() if not key.startswith("ours")]
    if not ours or not theirs:
        raise SystemExit(f"{name}: there is no right result to compare")
    return {"ratio": min(theirs) / min(ours), **times}


def has_bf16() -> bool:
    return bool({"avx512_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split()))


def race_in_bf16(name: str, rounds: int, folder: Path) -> dict[str, float]:
    model, samples = find_model(name)
    np.save(folder / "sample.npy", samples[:1])
    expected = runtimes.load_onnxruntime(model, samples[:1], 1)()
    sqnrs, timers = {}, {}
    for entry in (
        Entry("ours", model, options=("--precision", "bf16")),
        Entry("openvino", model, partial(runtimes.load_openvino, precision="bf16")),
    ):
        outputs, timer = start(entry, folder / "sample.npy", 1)
        sqnrs[f"{entry.name}_db"] = worst_sqnr(outputs, expected)
        if has_bf16():
            timers[entry.name] = one_turn(timer)
    if not timers:
        return sqnrs
    times = interleaved(timers, rounds)
    return {"ratio": times["openvino"] / times["ours"], **times, **sqnrs}


def print_race(heading: str, rows: dict[str, dict[str, float]]) -> None:
    table: list[dict[str, object]] = [
        {"model": name.partition(".")[0], **row} for name, row in rows.items()
    ]
    if ratios := [row["ratio"] for row in rows.values() if "ratio" in row]:
        table.append({"model": "geometric_mean", "ratio": geometric_mean(ratios)})
    if table:
        print_table(heading, table)


def run_bf16(names: list[str], rounds: int) -> None:
    heading = "bf16, 1 thread: OpenVINO's time over ours, each one's ms, and each one's SQNR"
    if not has_bf16():
        heading = "bf16: each one's SQNR. This CPU has no bf16 instructions, so there are no times"
    with tempfile.TemporaryDirectory() as folder:
        print_race(heading, {name: race_in_bf16(name, rounds, Path(folder)) for name in names})


def run(settings: Settings) -> None:
    """A model that is named but not listed here is taken from timm or Ultralytics."""
    networks = (
        [name for name in settings.models if name not in TINY]
        if settings.models
        else NETWORKS + ONLY_IN_FLOATS
    )
    races = [
        ("fp32, 1 thread", networks, False, 1),
        ("fp32, 2 threads", networks, False, 2),
        ("fp32, 1 thread, other networks", [] if settings.models else OTHERS, False, 1),
        ("int8, 1 thread", [name for name in networks if name not in ONLY_IN_FLOATS], True, 1),
        ("MLPerf Tiny's files, 1 thread", settings.choose(TINY), False, 1),
    ]
    for title, names, in_integers, threads in races:
        with tempfile.TemporaryDirectory() as folder:
            rows = {
                name: race(name, in_integers, threads, settings.rounds, Path(folder))
                for name in names
            }
        print_race(f"{title}: the fastest peer's time over ours, and each one's ms", rows)
    run_bf16(networks, settings.rounds)
