"""What OpenCL does for GPUs: large launches, timed variants, teams, and short loops."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from opencl import needs_opencl, on_device, spied, with_spy
from support import (
    ROOT,
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    quoted,
    refusal,
    run_onnxruntime,
    shell,
)

pytestmark = [needs_opencl, pytest.mark.release_only]

AS_GPU = "DNN_OPENCL_TUNING=gpu"
ON_LLVMPIPE = "OCL_ICD_VENDORS=rusticl.icd RUSTICL_ENABLE=llvmpipe"
RUN = "dnn-run model.onnx input.npy --backend opencl -o out.npy"

needs_rusticl = pytest.mark.skipif(
    not Path("/etc/OpenCL/vendors/rusticl.icd").exists() and not os.environ.get("CI"),
    reason="Mesa's rusticl is not installed",
)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def save(shape, build):
    """Returns ONNX Runtime's outputs for the model whose outputs `build` gives."""
    graph = Graph(shape)
    graph.save("model.onnx", *build(graph))
    np.save("input.npy", noise(*shape))
    return run_onnxruntime("model.onnx", noise(*shape))


def deep_convolution(graph):
    sums = graph.add("Conv", "input", noise(256, 64, 3, 3) / 20, pads=[1] * 4)
    return [graph.add("HardSigmoid", sums, alpha=0.3, beta=0.4)]


def test_a_layer_with_few_outputs_still_fills_a_gpu():
    """Its 12,544 outputs are fewer than the work items."""
    expected = save([1, 64, 7, 7], deep_convolution)
    shell(f"{AS_GPU} {RUN}")
    once = spied(f"{AS_GPU} {RUN}")
    assert (spied(f"{AS_GPU} {RUN} --repeat 2") - once)["items"] >= 16384
    assert_close([np.load("out.npy")], expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2"])
def test_most_multiplications_are_in_large_launches(name):
    shell(quoted(sys.executable, ROOT / "scripts" / "make_models.py", ".", name))
    Path(f"{name}.onnx").rename("model.onnx")
    np.save("input.npy", noise(1, 3, 224, 224))
    spied(f"{AS_GPU} {RUN}")
    assert_close([np.load("out.npy")], run_onnxruntime("model.onnx", np.load("input.npy")))
    layers = json_of("dnn-plan model.onnx --target device --json")["layers"]
    macs = np.array([layer["macs"] for layer in layers if layer["kernel"] != "port"])
    launches = re.findall(r"items (\d+)", Path("spy.log").read_text())[-len(macs) :]
    share = macs[np.array(launches, int) >= 16384].sum() / macs.sum()
    print(f"{name}: {share:.1%}")
    assert share >= 0.95


def test_variants_are_timed_once(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    expected = save([1, 64, 7, 7], deep_convolution)
    first, second = (spied(f"{AS_GPU} {RUN}") for _ in range(2))
    assert first["compile"] > 1 and first["timed"] >= first["compile"]
    assert second["compile"] == second["timed"] == 0
    assert_close([np.load("out.npy")], expected)


def reductions(graph):
    channels = graph.inputs[0].type.tensor_type.shape.dim[-1].dim_value
    return [
        graph.add("Softmax", "input"),
        graph.add("LayerNormalization", "input", noise(channels), noise(channels)),
        graph.add("GlobalAveragePool", "input"),
        graph.add("GlobalMaxPool", "input"),
    ]


def assert_same_levels(prefix, formats=""):
    shell(f"dnn-quantize model.onnx input.npy --integer-only --no-tuning {formats} -o levels.onnx")
    arguments = "levels.onnx input.npy --raw"
    assert_same(on_device(arguments, prefix), arrays_of(f"dnn-run {arguments}"))


def test_teams_share_reductions():
    expected = save([1, 5, 3, 77], reductions)
    oclgrind = f"{AS_GPU} oclgrind --data-races --uniform-writes --log oclgrind.log"
    assert_close(on_device("model.onnx input.npy", oclgrind), expected)
    assert Path("oclgrind.log").read_text() == ""
    assert_same_levels(oclgrind)
    assert Path("oclgrind.log").read_text() == ""


def dense(graph):
    return [graph.add("MatMul", "input", noise(100_000, 3))]


def long_sequence(graph):
    return [graph.add("RNN", "input", noise(1, 32, 2), noise(1, 32, 32) / 16, hidden_size=32)]


def thick_convolution(graph):
    return [graph.add("Conv", "input", noise(2000, 600, 1, 1) / 20)]


def slow(*values):
    """llvmpipe takes long to compile some kernels."""
    return pytest.param(*values, marks=pytest.mark.slow)


@needs_rusticl
@pytest.mark.parametrize("tuning", ["cpu", slow("gpu")])
@pytest.mark.parametrize(
    ("shape", "build"),
    [
        ([1, 100_000], dense),
        ([1, 1, 1, 100_000], reductions),
        ([1, 1, 1, 400_000], lambda graph: [graph.add("MaxPool", "input", kernel_shape=[1, 2])]),
        slow([1, 600, 2, 99], thick_convolution),
        slow([3000, 1, 2], long_sequence),
    ],
)
def test_no_loop_passes_the_limit_of_llvmpipe(tuning, shape, build):
    expected = save(shape, build)
    prefix = f"{ON_LLVMPIPE} DNN_OPENCL_TUNING={tuning}"
    assert_close(on_device("model.onnx input.npy", prefix), expected)
    assert "llvmpipe" in Path("device.json").read_text()


@needs_rusticl
def test_a_loop_that_cannot_be_cut_runs_on_the_host():
    expected = save([1, 9000, 1, 1], lambda graph: [graph.add("LRN", "input", size=8999)])
    assert b"runs on the host" in shell(f"{ON_LLVMPIPE} {RUN}").stderr
    assert_close([np.load("out.npy")], expected)


def test_a_device_is_refused_for_what_it_lacks():
    save([1, 4], lambda graph: [graph.add("Relu", "input")])
    assert "lacks 64-bit integers" in refusal(f"{with_spy('embedded')} {RUN}")
