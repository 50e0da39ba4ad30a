"""The accuracy of fixed point on the zoo's models and on today's, beside other quantizers."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np
import onnx
from PIL import Image

from benchmarks import accuracy_modern
from benchmarks.common import ZOO, Array, Settings, print_table, tool
from benchmarks.quantizers import Trial, quantize_ours, quantize_with_peer, run_peer, sqnr


@dataclass(frozen=True)
class Subject:
    """A model, cut at its logits or raw heads, and how its samples are made."""

    file: str
    options: tuple[str, ...]
    data: str
    offset: float = 0
    divisor: float = 255
    first_label: int = 0  # the output that label 0 stands for


SUBJECTS = {
    "tiny-darknet": Subject("darknet/tiny-darknet/tiny.cfg", ("--to", "avgpool20"), "imagenet224"),
    "yolo-fastest-1.1": Subject("darknet/yolo-fastest-1.1/yolo-fastest-1.1.cfg", (), "imagenet224"),
    "yolo-lite-voc": Subject("darknet/yolo-lite-voc/tiny-yolov2-trial3.cfg", (), "imagenet224"),
    "ultraface-slim-320": Subject(
        "caffe/ultraface-slim-320/slim-320.prototxt",
        ("-w", f"{ZOO}/caffe/ultraface-slim-320/slim-320.caffemodel", "--to=boxes", "--to=374"),
        "imagenet224",
        127,
        128,
    ),
    "mobilenet-v1": Subject(
        "tensorflow/mobilenet-v1-0.25-128/frozen_graph.pb",
        ("--to", "MobilenetV1/Predictions/Reshape"),
        "imagenet128",
        127.5,
        127.5,
        first_label=1,
    ),
    "lenet-mnist": Subject(
        "caffe/lenet-mnist/lenet.prototxt",
        ("-w", f"{ZOO}/caffe/lenet-mnist/lenet_iter_10000.caffemodel", "--to", "ip2"),
        "mnist",
        0,
        256,
    ),
    "mnist-8": Subject("onnx/mnist-8/model.onnx", (), "mnist"),
    "keywords": Subject(
        "tflite/mlperf-kws-hybrid/kws_ref_model_float32.tflite",
        ("--to", "functional_1/dense/BiasAdd"),
        "kws01",
        83,
        1 / 0.584702909,
    ),
}
LABELLED = list(SUBJECTS)[4:]

CONTESTANTS = {
    "qformat": ("--scheme", "qformat"),
    "shift": ("--scheme", "shift"),
    "affine": ("--scheme", "affine"),
    "16-bit": ("--weight-bits", "16", "--activation-bits", "16"),
}
MOST_CALIBRATION_SAMPLES = 100


def fit_samples(subject: Subject, shape: Sequence[int]) -> Array:
    stored: Array = np.load(ZOO / "data" / subject.data / "inputs.npy")
    is_planar = shape[1] in (1, 3)
    height, width = shape[2:] if is_planar else shape[1:3]
    if stored.shape[1:3] != (height, width):
        images = (Image.fromarray(one) for one in stored)
        resized = (image.resize((width, height), Image.Resampling.BILINEAR) for image in images)
        stored = np.stack([np.asarray(image) for image in resized])
    samples = ((stored.astype(np.float32) - subject.offset) / subject.divisor).astype(np.float32)
    return np.ascontiguousarray(samples.transpose(0, 3, 1, 2)) if is_planar else samples


def prepare(subject: Subject, folder: Path) -> Trial:
    """Every other sample calibrates, or fewer, spread evenly; the rest are measured."""
    model, calibration, measured = folder / "float.onnx", folder / "a.npy", folder / "b.npy"
    tool("dnn-fold", ZOO / subject.file, *subject.options, "-o", model)
    dims = onnx.load(model).graph.input[0].type.tensor_type.shape.dim
    samples = fit_samples(subject, [dim.dim_value for dim in dims])
    labels = np.load(ZOO / "data" / subject.data / "labels.npy") + subject.first_label
    calibrates = np.arange(len(samples)) % max(2, len(samples) // MOST_CALIBRATION_SAMPLES) == 0
    np.save(calibration, samples[calibrates])
    np.save(measured, samples[~calibrates])
    return Trial(model, calibration, measured, labels[~calibrates], run_peer(model, measured))


def compete(trial: Trial) -> dict[str, list[Array]]:
    peers = [quantize_with_peer(trial, calibrator) for calibrator in ("MinMax", "Percentile")]
    results = {"peer": max(peers, key=lambda outputs: sqnr(outputs, trial.reference))}
    return results | {name: quantize_ours(trial, *words) for name, words in CONTESTANTS.items()}


def top_class_shares(results: dict[str, list[Array]], wanted: Array) -> dict[str, object]:
    return {
        name: 100 * float(np.mean(outputs[0].reshape(len(wanted), -1).argmax(1) == wanted))
        for name, outputs in results.items()
    }


def run_zoo(settings: Settings) -> None:
    figures: dict[str, dict[str, float]] = {}
    right, kept = [], []
    for name in settings.choose(SUBJECTS):
        with tempfile.TemporaryDirectory() as folder:
            trial = prepare(SUBJECTS[name], Path(folder))
            results = compete(trial)
            figures[name] = {key: sqnr(value, trial.reference) for key, value in results.items()}
            if name == "keywords":
                widened = quantize_ours(trial, "--min-sqnr", "30")
                figures[name]["min-sqnr-30"] = sqnr(widened, trial.reference)
        if name in LABELLED:
            floats = trial.reference[0].reshape(len(trial.labels), -1).argmax(1)
            with_float = {"float": trial.reference, **results}
            right.append({"model": name, **top_class_shares(with_float, trial.labels)})
            kept.append({"model": name, **top_class_shares(results, floats)})
    if set(SUBJECTS) <= set(figures):
        figures["mean"] = {
            key: mean(figures[name][key] for name in SUBJECTS) for key in ("peer", *CONTESTANTS)
        }
    if figures:
        print_table("SQNR in dB", [{"model": name, **row} for name, row in figures.items()])
    if right:
        print_table("Top-1 in percent", right)
        print_table("The float model's top class kept, in percent", kept)


def run(settings: Settings) -> None:
    run_zoo(settings)
    accuracy_modern.run(settings)
