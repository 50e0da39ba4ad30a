"""The other runtimes. Each loads a model and returns a function that runs one pass."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmarks.common import Array

Pass = Callable[[Array], Array]


def import_peer(name: str) -> ModuleType:
    # Importing OpenVINO would otherwise start its converter's usage reporting.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    return importlib.import_module("cv2" if name == "opencv" else name)


def onnxruntime_session(model: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Between turns its threads would spin on the cores that the next contestant needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(str(model), options)


def load_onnxruntime(model: Path, threads: int) -> Pass:
    session = onnxruntime_session(model, threads)
    name = session.get_inputs()[0].name
    return lambda sample: session.run(None, {name: sample})[0]


def load_openvino(model: Path, threads: int) -> Pass:
    openvino = import_peer("openvino")

    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(str(model), "CPU", options).create_infer_request()
    return lambda sample: request.infer([sample], share_inputs=True, share_outputs=True)[0]


def load_opencv(model: Path, threads: int, target: int | None = None) -> Pass:
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(str(model))
    if target is not None:
        net.setPreferableTarget(target)

    def run(sample: Array) -> Array:
        net.setInput(sample)
        return net.forward()

    return run


PEERS: dict[str, Callable[[Path, int], Pass]] = {
    "onnxruntime": load_onnxruntime,
    "openvino": load_openvino,
    "opencv": load_opencv,
}
