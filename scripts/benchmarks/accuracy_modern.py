"""The accuracy of networks with Swish, squeeze-and-excite and attention, and of detectors."""

import os
import resource
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from benchmarks import coco
from benchmarks.common import CACHE, ZOO, Array, Settings, print_table
from benchmarks.quantizers import (
    Trial,
    quantize_ours,
    quantize_with_nncf,
    quantize_with_peer,
    run_ours,
    sqnr,
)

CLASSIFIERS = {
    "efficientnet-b0": "efficientnet_b0.ra_in1k",
    "mobilenet-v3-large": "mobilenetv3_large_100.ra_in1k",
    "vit-tiny": "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
}
DETECTOR = "yolox-nano"
OURS = {"shift": (), "mixed-25": ("--mixed", "25")}

Row = dict[str, object]


def export_classifier(name: str, path: Path) -> None:
    """Downloads timm's trained weights."""
    import onnxslim
    import timm
    import torch

    network = timm.create_model(CLASSIFIERS[name], pretrained=True, exportable=True).eval()
    path.parent.mkdir(parents=True, exist_ok=True)
    sample = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(network, sample, path, input_names=["input"], opset_version=17, dynamo=False)
    onnx.save(onnxslim.slim(onnx.load(path)), path)


def make_trial(model: Path, calibration: Array, samples: Array, folder: Path) -> Trial:
    files = folder / "float.onnx", folder / "a.npy", folder / "b.npy"
    network = onnx.load(model)
    if network.opset_import[0].version < 13:  # the peers' scales per channel need it
        network = onnx.version_converter.convert_version(network, 13)
    onnx.save(network, files[0])
    np.save(files[1], calibration)
    np.save(files[2], samples)
    return Trial(*files, labels=np.empty(0), reference=run_ours(files[0], files[2]))


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compete(name: str, trial: Trial, judge: Callable[[list[Array]], float]) -> tuple[Row, Row]:
    """The figures, and the CPU seconds that our quantizer and the run of its result take."""
    figures: dict[str, object] = {"model": name}
    seconds: dict[str, object] = {"model": name}
    figures["onnxruntime"] = judge(quantize_with_peer(trial, "MinMax"))
    for column, preset in (("nncf-symmetric", "performance"), ("nncf-asymmetric", "mixed")):
        figures[column] = judge(quantize_with_nncf(trial, preset, name == "vit-tiny"))
    for column, options in OURS.items():
        start = child_seconds()
        outputs = quantize_ours(trial, *options)
        seconds[column] = child_seconds() - start
        figures[column] = judge(outputs)
    return figures, seconds


def measure_classifier(name: str, folder: Path) -> tuple[Row, Row]:
    """The even photos calibrate, and the odd ones are measured."""
    model = CACHE / f"{CLASSIFIERS[name]}.onnx"
    if not model.exists():
        export_classifier(name, model)
    photos = np.load(ZOO / "data" / "imagenet224" / "inputs.npy").transpose(0, 3, 1, 2)
    samples = np.ascontiguousarray((photos / 255 - 0.45) / 0.225, np.float32)
    trial = make_trial(model, samples[::2], samples[1::2], folder)
    return compete(name, trial, lambda outputs: sqnr(outputs, trial.reference))


def measure_detector(folder: Path) -> tuple[Row, Row]:
    wild = Path(os.environ.get("DNN_WILD", ZOO.parent / "wild"))
    photos = sorted((wild / "coco" / "images").iterdir())
    calibration = coco.yolox_samples(sorted((wild / "coco" / "calibration").iterdir()))
    model = wild / "models" / "yolox-nano-onnx.onnx"
    trial = make_trial(model, calibration, coco.yolox_samples(photos), folder)

    def judge(outputs: list[Array]) -> float:
        return 100 * coco.yolox_map(outputs[0], photos, wild / "coco" / "labels")

    figures, seconds = compete(DETECTOR, trial, judge)
    return {"model": DETECTOR, "float": judge(trial.reference), **figures}, seconds


def run(settings: Settings) -> None:
    classifiers, detectors, times = [], [], []
    for name in settings.choose([*CLASSIFIERS, DETECTOR]):
        with tempfile.TemporaryDirectory() as folder:
            if name == DETECTOR:
                figures, seconds = measure_detector(Path(folder))
                detectors.append(figures)
            else:
                figures, seconds = measure_classifier(name, Path(folder))
                classifiers.append(figures)
        times.append(seconds)
    for title, rows in (
        ("SQNR of today's classifiers in dB", classifiers),
        ("COCO mAP50-95 in percent", detectors),
        ("CPU seconds to quantize and run", times),
    ):
        if rows:
            print_table(title, rows)
