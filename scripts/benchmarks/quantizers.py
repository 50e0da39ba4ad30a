"""Our quantizer and its peers. Each quantizes a trial's model and gives its outputs."""

import contextlib
import io
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from benchmarks.common import Array, tool


@dataclass(frozen=True)
class Trial:
    """The files and float results of one subject."""

    model: Path
    calibration: Path
    samples: Path
    labels: Array
    reference: list[Array]


def run_ours(model: Path, samples: Path) -> list[Array]:
    data = tool("dnn-run", model, samples)
    stream = io.BytesIO(data)
    outputs = []
    while stream.tell() < len(data):
        outputs.append(np.load(stream))
    return outputs


def run_peer(model: Path, samples: Path) -> list[Array]:
    """As written: its fused int8 kernels saturate on CPUs without VNNI."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(model), options)
    name = session.get_inputs()[0].name
    results = [session.run(None, {name: sample[None]}) for sample in np.load(samples)]
    return [np.concatenate(output) for output in zip(*results, strict=True)]


def sqnr(outputs: list[Array], reference: list[Array]) -> float:
    pairs = [(a, b.astype(np.float64)) for a, b in zip(outputs, reference, strict=True)]
    noise = sum(np.sum((a - b) ** 2) for a, b in pairs)
    return float(10 * np.log10(sum(np.sum(b**2) for _, b in pairs) / noise))


def quantize_with_peer(trial: Trial, calibrator: str) -> list[Array]:
    from onnxruntime import quantization

    name = onnx.load(trial.model).graph.input[0].name

    class Reader(quantization.CalibrationDataReader):
        def __init__(self) -> None:
            self.samples: Iterator[Array] = iter(np.load(trial.calibration))

        def get_next(self) -> dict[str, Array] | None:
            sample = next(self.samples, None)
            return None if sample is None else {name: sample[None]}

    quantized = trial.model.with_name("peer.onnx")
    logging.disable(logging.WARNING)
    with contextlib.redirect_stdout(io.StringIO()):
        quantization.quantize_static(
            trial.model,
            quantized,
            Reader(),
            per_channel=True,
            calibrate_method=quantization.CalibrationMethod[calibrator],
        )
    return run_peer(quantized, trial.samples)


def quantize_ours(trial: Trial, *options: str) -> list[Array]:
    quantized = trial.model.with_name("ours.onnx")
    tool("dnn-quantize", trial.model, trial.calibration, *options, "-o", quantized)
    return run_ours(quantized, trial.samples)


def quantize_with_nncf(trial: Trial, preset: str, is_transformer: bool = False) -> list[Array]:
    os.environ["NNCF_CI"] = "1"  # which turns its telemetry off
    import nncf

    nncf.set_log_level(logging.ERROR)
    model = onnx.load(trial.model)
    name = model.graph.input[0].name
    samples = [{name: sample[None]} for sample in np.load(trial.calibration)]
    with contextlib.redirect_stdout(io.StringIO()):
        result = nncf.quantize(
            model,
            nncf.Dataset(samples),
            subset_size=len(samples),
            preset=nncf.QuantizationPreset(preset),
            model_type=nncf.ModelType.TRANSFORMER if is_transformer else None,
        )
    quantized = trial.model.with_name("peer.onnx")
    onnx.save(result, quantized)
    return run_peer(quantized, trial.samples)
