"""A model's file that is replaced during a run never gives a mixture of the two."""

import io
import os
import shutil
import subprocess

import numpy as np
import pytest
from graphs import Graph
from onnx_models import noise
from support import assert_close, npy_bytes, run_onnxruntime


def run_while(replace):
    """Replaces the model between two samples. Returns the process and the right result."""
    for name, seed in (("live.onnx", 1), ("new.onnx", 2)):
        graph = Graph((1, 300))
        graph.save(name, graph.add("MatMul", "input", noise(300, 400, seed=seed)))
    os.utime("live.onnx", (0, 0))
    sample = noise(1, 300)
    expected = run_onnxruntime("live.onnx", sample)
    command = ["dnn-run", "live.onnx", "-", "--weight-mode", "stream"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(npy_bytes(sample))
        process.stdin.flush()
        first = process.stdout.read(len(npy_bytes(*expected)))
        assert_close([np.load(io.BytesIO(first))], expected)
        replace("new.onnx", "live.onnx")
        second, message = process.communicate(npy_bytes(sample))
    return process.returncode, second == first, message


@pytest.mark.parametrize("copy", [shutil.copyfile, shutil.copy2])
def test_copying_over_a_model_stops_the_run(copy):
    status, _, message = run_while(copy)
    assert status == 2
    assert b"live.onnx: was changed while in use" in message


def test_renaming_over_a_model_leaves_the_run_with_the_old_one():
    assert run_while(os.rename) == (0, True, b"")
