"""Integer speed: QDQ models beside ONNX Runtime, and depthwise layers beside our reference."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization

from benchmarks.common import (
    Array,
    Settings,
    benchmark_model,
    geometric_mean,
    interleaved,
    least_ms,
    print_table,
    run_stats,
    tool,
)

MODELS = ["resnet50", "mobilenet_v2", "tiny_yolo_voc"]
PASSES = 20
CALIBRATION_SAMPLES = 4
LEAST_SQNR_DB = 20  # the peer scales its sums in floats, so single levels differ and spread


class Depthwise(NamedTuple):
    height: int
    width: int
    channels: int
    kernel: tuple[int, int]
    stride: int = 1
    multiplier: int = 1

    def __str__(self) -> str:
        size = f"{self.height}x{self.width}x{self.channels}"
        return f"{size}_k{self.kernel[0]}x{self.kernel[1]}_s{self.stride}_m{self.multiplier}"


DEPTHWISE = [
    Depthwise(48, 48, 8, (3, 3)),
    Depthwise(48, 48, 16, (3, 3), stride=2),
    Depthwise(24, 24, 32, (3, 3)),
    Depthwise(6, 6, 128, (3, 3)),
    Depthwise(25, 5, 64, (3, 3)),
    Depthwise(16, 16, 32, (5, 5)),
    Depthwise(16, 16, 32, (1, 7)),
    Depthwise(49, 40, 1, (10, 8), stride=2, multiplier=8),
]


class Calibration:
    """The reader that ONNX Runtime's quantizer takes."""

    def __init__(self, name: str, shape: tuple[int, ...]) -> None:
        samples = np.random.default_rng(1).standard_normal(
            (CALIBRATION_SAMPLES, *shape), np.float32
        )
        self.feeds: Iterator[dict[str, Array]] = ({name: sample} for sample in samples)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def quantized_model(name: str) -> tuple[Path, Path]:
    """Per channel, with uint8 activations and int8 weights: what ONNX Runtime is fastest on.

    A softmax stays in floats: in 8 bits, a thousand classes would leave too few levels to compare.
    """
    model, sample = benchmark_model(name)
    quantized = model.with_suffix(".qdq.onnx")
    if not quantized.exists():
        with tempfile.NamedTemporaryFile(suffix=".onnx") as folded:
            tool("dnn-fold", model, "-o", folded.name)
            graph = onnx.load(folded.name).graph
            quantization.quantize_static(
                folded.name,
                quantized,
                Calibration(graph.input[0].name, np.load(sample).shape),
                quant_format=quantization.QuantFormat.QDQ,
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                nodes_to_exclude=[node.name for node in graph.node if node.op_type == "Softmax"],
            )
    return quantized, sample


def our_ms(model: Path, sample: Path, *options: object) -> float:
    stats = run_stats(model, sample, "--threads", 1, "--repeat", PASSES, *options)
    return float(stats["latency_ms"]["min"])


def load_peer(model: Path, sample: Path, avoids_saturation: bool) -> Callable[[], list[Array]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", str(int(avoids_saturation)))
    session = onnxruntime.InferenceSession(str(model), options)
    return partial(session.run, None, {session.get_inputs()[0].name: np.load(sample)})


def exact_peer(model: Path, sample: Path) -> Callable[[], list[Array]]:
    """Its default kernels are twice as fast, and count wherever they are exact, as with VNNI."""
    default, exact = load_peer(model, sample, False), load_peer(model, sample, True)
    return default if np.array_equal(default()[0], exact()[0]) else exact


def measure_model(name: str, rounds: int) -> tuple[dict[str, object], float]:
    model, sample = quantized_model(name)
    peer = exact_peer(model, sample)
    theirs = peer()[0].astype(np.float64)
    noise = np.sum((np.load(io.BytesIO(tool("dnn-run", model, sample))) - theirs) ** 2)
    if noise > np.sum(theirs**2) * 10 ** (-LEAST_SQNR_DB / 10):
        raise SystemExit(f"{model.name}: our output differs from ONNX Runtime's")
    timers = {"ours": partial(our_ms, model, sample), "peer": partial(least_ms, peer, PASSES)}
    times = interleaved(timers, rounds)
    ratio = times["peer"] / times["ours"]
    return {"model": name, "our_ms": times["ours"], "onnxruntime": ratio}, ratio


def write_depthwise(layer: Depthwise, kind: type[np.int8 | np.int16], folder: Path) -> None:
    """One layer between NHWC integers, with int8 weights scaled per channel, and its input."""
    random = np.random.default_rng(0)
    outputs = layer.channels * layer.multiplier
    shape = (1, layer.height, layer.width, layer.channels)
    constants = {
        "filters": random.integers(-127, 128, (outputs, 1, *layer.kernel), np.int8),
        "scales": (random.uniform(0.5, 1, outputs) / 127 / max(layer.kernel)).astype(np.float32),
        "scale": np.array(0.03, np.float32),
        "zero": np.array(-5 if kind is np.int8 else 0, kind),
    }
    window = {"group": layer.channels, "strides": [layer.stride] * 2, "auto_pad": "SAME_UPPER"}
    nodes = [
        helper.make_node("Transpose", ["x"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("DequantizeLinear", ["planes", "scale", "zero"], ["real"]),
        helper.make_node("DequantizeLinear", ["filters", "scales"], ["weights"], axis=0),
        helper.make_node("Conv", ["real", "weights"], ["sums"]),
        helper.make_node("QuantizeLinear", ["sums", "scale", "zero"], ["levels"]),
        helper.make_node("Transpose", ["levels"], ["y"], perm=[0, 2, 3, 1]),
    ]
    nodes[3].attribute.extend(helper.make_attribute(*item) for item in window.items())
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    graph = helper.make_graph(
        nodes,
        "depthwise",
        [helper.make_tensor_value_info("x", element, shape)],
        [helper.make_tensor_value_info("y", element, None)],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, folder / "model.onnx")
    limits = np.iinfo(kind)
    np.save(folder / "x.npy", random.integers(limits.min, limits.max, shape, kind))


def depthwise_speedup(layer: Depthwise, kind: type[np.int8 | np.int16], rounds: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write_depthwise(layer, kind, Path(folder))
        files = Path(folder, "model.onnx"), Path(folder, "x.npy")
        if tool("dnn-run", *files) != tool("dnn-run", *files, "--backend", "reference"):
            raise SystemExit(f"{layer}: the tuned kernel differs from the reference")
        timers = {name: partial(our_ms, *files, "--backend", name) for name in ("cpu", "reference")}
        times = interleaved(timers, rounds)
    return times["reference"] / times["cpu"]


def run(settings: Settings) -> None:
    results = [measure_model(name, settings.rounds) for name in settings.choose(MODELS)]
    if results:
        mean = {"model": "geometric_mean", "onnxruntime": geometric_mean([r for _, r in results])}
        rows = [*(row for row, _ in results), mean]
        print_table("Steady int8, 1 thread: ONNX Runtime's time over ours", rows)
    rows = [
        {
            "layer": layer,
            "int8": depthwise_speedup(layer, np.int8, settings.rounds),
            "int16": depthwise_speedup(layer, np.int16, settings.rounds),
        }
        for layer in DEPTHWISE
    ]
    print_table("Depthwise layers: the reference kernel's time over the tuned one's", rows)
