"""The three ways in which an imported model must give the same result."""

import numpy as np
from support import arrays_of, assert_close, run_onnxruntime, shell


def run_every_way(model):
    """The outputs for input.npy: directly, folded into net.onnx, and in ONNX Runtime."""
    ours = arrays_of(f"dnn-run {model} input.npy")
    shell(f"dnn-fold {model} -o net.onnx")
    assert_close(arrays_of("dnn-run net.onnx input.npy"), ours)
    assert_close(run_onnxruntime("net.onnx", np.load("input.npy")), ours)
    return ours
