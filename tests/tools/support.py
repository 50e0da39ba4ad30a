"""Running the tools, and the independent runtime that they are compared with."""

import io
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("DNN_BUILD", "build")).resolve()
FASHION = ROOT / "testdata" / "fashion"
ZOO = Path(os.environ.get("DNN_ZOO", ROOT.parent / "shared" / "zoo"))
WILD = Path(os.environ.get("DNN_WILD", ZOO.parent / "wild"))
PHOTOS = Path("/usr/share/darknet/data")

IS_SANITIZED = any(b"__asan_init" in path.read_bytes() for path in BUILD.glob("cmd/dnn-diff"))
# For tests that are about something else: the sanitizers make tuning some twenty times slower.
TUNED_IF_QUICK = "--no-tuning" if IS_SANITIZED else ""

needs_zoo = pytest.mark.skipif(
    not ZOO.is_dir() and not os.environ.get("CI"), reason=f"no model zoo in {ZOO}"
)


def quoted(*words):
    return shlex.join(str(word) for word in words)


def shell(command, status=0, stdin=b""):
    """Runs a pipeline, which must end with that status."""
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command], input=stdin, capture_output=True, check=False
    )
    assert result.returncode == status, f"{command}\n{result.stderr.decode(errors='replace')}"
    return result


def refusal(command, stdin=b""):
    """The one line with which a command fails."""
    lines = shell(command, status=2, stdin=stdin).stderr.decode().splitlines()
    assert len(lines) == 1, lines
    return lines[0]


def json_of(command):
    return json.loads(shell(command).stdout)


def arrays_of(command, stdin=b""):
    """The npy arrays that a pipeline writes."""
    data = shell(command, stdin=stdin).stdout
    stream = io.BytesIO(data)
    arrays = []
    while stream.tell() < len(data):
        arrays.append(np.load(stream))
    return arrays


def npy_bytes(*arrays):
    stream = io.BytesIO()
    for array in arrays:
        np.save(stream, array)
    return stream.getvalue()


def load_onnxruntime(path):
    """Checks the file, and loads it as written: without ONNX Runtime's rewrites."""
    onnx.checker.check_model(str(path), full_check=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options)


def run_onnxruntime(path, *inputs):
    session = load_onnxruntime(path)
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def run_onnxruntime_on_each(path, samples):
    """For a model that takes one sample at a time."""
    session = load_onnxruntime(path)
    name = session.get_inputs()[0].name
    results = [session.run(None, {name: sample[None]}) for sample in samples]
    return [np.concatenate(output) for output in zip(*results, strict=True)]


def assert_close(actual, expected, tolerance=1e-4):
    """Compares lists of arrays, each within a share of its reference's largest magnitude."""
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), f"output {index}"
        reference = theirs.astype(np.float64)
        error = np.abs(ours - reference).max(initial=0)
        assert error <= tolerance * np.abs(reference).max(initial=0), f"output {index}: {error}"


def assert_same(actual, expected):
    assert_close(actual, expected, tolerance=0)


def sqnr(actual, reference):
    reference = reference.astype(np.float64)
    return 10 * np.log10(np.sum(reference**2) / max(np.sum((actual - reference) ** 2), 1e-300))
