"""Tuning helps on other samples, checks itself, and is repeatable."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph, RandomGraph
from support import arrays_of, assert_same, run_onnxruntime, run_onnxruntime_on_each, shell, sqnr
from terminals import on_screen


def smooth_samples(count, shape, seed):
    """Like photos, their neighbouring pixels and channels are alike."""
    random = np.random.default_rng(seed)
    coarse = random.standard_normal((count, 1, shape[2] // 4 + 1, shape[3] // 4 + 1))
    images = coarse.repeat(4, 2).repeat(4, 3)[:, :, : shape[2], : shape[3]]
    return (images + 0.2 * random.standard_normal((count, *shape[1:]))).astype(np.float32)


def uneven_network(activation=("Relu",)):
    """Its channels differ a hundredfold in range, as they do once batch norm is folded."""
    random = np.random.default_rng(1)
    gains = np.geomspace(0.01, 1, 16)
    graph = Graph((1, 3, 16, 16))
    weights = random.standard_normal((16, 3, 3, 3)) * gains[:, None, None, None]
    result = graph.add("Conv", "input", weights, random.standard_normal(16) * gains, pads=[1] * 4)
    result = graph.add(activation[0], result, *activation[1:])
    weights = random.standard_normal((16, 1, 3, 3)) / gains[:, None, None, None]
    result = graph.add("Relu", graph.add("Conv", result, weights, group=16))
    result = graph.add("MaxPool", result, kernel_shape=[2, 2], strides=[2, 2])
    result = graph.add("ConvTranspose", result, random.standard_normal((16, 4, 2, 2)), group=2)
    result = graph.add("Flatten", graph.add("LeakyRelu", result, alpha=0.125))
    graph.save("model.onnx", graph.add("Gemm", result, random.standard_normal((512, 10))))
    return (1, 3, 16, 16)


def fresh_sqnr(options, shape, calibration=30):
    """On samples that the quantizer has not seen, against ONNX Runtime's floats."""
    np.save("calibration.npy", smooth_samples(calibration, shape, 2))
    samples = smooth_samples(20, shape, 3)
    np.save("samples.npy", samples)
    summary = shell(f"dnn-quantize model.onnx calibration.npy {options} -o fixed.onnx").stderr
    expected = run_onnxruntime_on_each("model.onnx", samples)[0]
    return sqnr(arrays_of("dnn-run fixed.onnx samples.npy")[0], expected), summary.decode()


@pytest.mark.parametrize("activation", [("Relu",), ("Clip", 0.0, 6.0)])
@pytest.mark.parametrize("scheme", ["shift", "qformat", "affine"])
def test_equalising_rescues_uneven_channels(scheme, activation):
    shape = uneven_network(activation)
    untuned, _ = fresh_sqnr(f"--scheme {scheme} --no-tuning", shape)
    tuned, summary = fresh_sqnr(f"--scheme {scheme}", shape)
    assert tuned > untuned + 4
    assert "tuned and equalised" in summary
    np.save("held_out.npy", np.load("calibration.npy")[4::5])
    expected = run_onnxruntime_on_each("model.onnx", np.load("held_out.npy"))[0]
    measured = sqnr(arrays_of("dnn-run fixed.onnx held_out.npy")[0], expected)
    assert abs(float(re.search(r"SQNR ([\d.]+) dB on 6 held-out", summary)[1]) - measured) < 0.1
    if scheme != "affine":
        sample = np.load("samples.npy")[:1]
        ours = arrays_of("dnn-run fixed.onnx samples.npy")[0][:1]
        assert_same([ours], run_onnxruntime("fixed.onnx", sample))


@pytest.mark.parametrize(
    ("kind", "shape", "weights", "attributes"),
    [
        ("Conv", (1, 6, 16, 16), (8, 3, 3, 3), {"group": 2, "pads": [1, 0, 1, 2]}),
        ("Conv", (1, 4, 16, 16), (4, 4, 3, 3), {"strides": [2, 1], "dilations": [1, 2]}),
        pytest.param("Conv", (1, 300, 12, 12), (4, 300, 3, 3), {}, marks=pytest.mark.release_only),
        ("ConvTranspose", (1, 12, 8, 8), (12, 3, 4, 4), {"strides": [2, 2]}),
        ("MatMul", (1, 5, 12, 16), (16, 7), {}),
    ],
)
def test_every_kind_of_layer_makes_up_for_narrow_weights(kind, shape, weights, attributes):
    graph = Graph(shape)
    values = np.random.default_rng(0).standard_normal(weights)
    graph.save("model.onnx", graph.add(kind, graph.add("Abs", "input"), values, **attributes))
    untuned, _ = fresh_sqnr("--weight-bits 4 --no-tuning", shape)
    assert fresh_sqnr("--weight-bits 4", shape)[0] > untuned + 3


def test_a_dump_has_the_float_models_units():
    assert "equalised" in fresh_sqnr("", uneven_network())[1]
    shell("dnn-run fixed.onnx calibration.npy --dump fixed -o /dev/null")
    shell("dnn-run model.onnx calibration.npy --dump floats -o /dev/null")
    for name in ("relu1", "maxpool4", "flatten7"):
        ours, theirs = (np.load(*Path(top).glob(f"*-{name}.npy")) for top in ("fixed", "floats"))
        assert sqnr(ours, theirs) > 20
    notes = shell("dnn-run fixed.onnx calibration.npy --to relu1 --dump cut -o /dev/null").stderr
    assert b"'relu1' is equalised" in notes


def test_tuning_makes_up_for_rounding_down():
    shape = uneven_network()
    assert fresh_sqnr("--rounding floor", shape)[0] > fresh_sqnr("", shape)[0] - 2


@pytest.mark.release_only
@pytest.mark.parametrize("count", [1, 2, 3, 5])
@pytest.mark.parametrize("seed", [400, 401, 402])
def test_a_handful_of_samples_does_no_harm(seed, count):
    graph = RandomGraph(seed)
    graph.graph.save("model.onnx", graph.dense(graph.images[-1]))
    untuned, _ = fresh_sqnr("--no-tuning", graph.shape, count)
    assert fresh_sqnr("", graph.shape, count)[0] > untuned - 0.5


@pytest.mark.release_only
def test_the_bytes_do_not_depend_on_the_threads():
    graph = Graph((1, 40, 20, 20))
    random = np.random.default_rng(0)
    result = graph.add("Relu", graph.add("Conv", "input", random.standard_normal((100, 40, 3, 3))))
    graph.save("model.onnx", graph.add("Conv", result, random.standard_normal((8, 100, 1, 1))))
    np.save("samples.npy", smooth_samples(10, (1, 40, 20, 20), 0))
    runs = [shell(f"dnn-quantize model.onnx samples.npy --threads {n}") for n in (1, 1, 2, 3)]
    assert b"; tuned" in runs[0].stderr
    assert len({run.stdout for run in runs}) == 1


def test_more_samples_than_tuning_holds_all_count_for_the_ranges():
    graph = Graph((1, 4))
    graph.save("model.onnx", graph.add("Gemm", "input", np.eye(4)))
    samples = np.random.default_rng(0).standard_normal((3000, 4), np.float32)
    samples[2500] = 1000
    np.save("samples.npy", samples)
    shell("dnn-quantize model.onnx samples.npy -o fixed.onnx")
    assert np.allclose(run_onnxruntime("fixed.onnx", samples[2500:2501]), 1000, rtol=0.02)


def wide_tensors(path):
    graph = onnx.load(path).graph
    return [item.name for item in graph.initializer if item.data_type in (4, 5)]


def test_min_sqnr_widens_only_what_limits_the_model():
    random = np.random.default_rng(0)
    gains = np.array([100, 1, 1, 1], np.float32)[:, None, None]
    graph = Graph((1, 4, 8, 8))
    weights = random.standard_normal((8, 4, 1, 1))
    weights[:, 0] = 0
    result = graph.add("Relu", graph.add("Conv", "input", weights))
    graph.save("model.onnx", graph.add("Conv", result, random.standard_normal((4, 8, 3, 3))))
    samples = random.standard_normal((21, 4, 8, 8), np.float32) * gains
    np.save("samples.npy", samples[1:])
    summary = shell("dnn-quantize model.onnx samples.npy --min-sqnr 28 -o fixed.onnx").stderr
    assert b"1 widened" in summary
    assert wide_tensors("fixed.onnx") == ["input/zero_point"]
    ours, theirs = (run_onnxruntime(f"{name}.onnx", samples[:1])[0] for name in ("fixed", "model"))
    assert sqnr(ours, theirs) > 28

    shell("dnn-quantize model.onnx samples.npy --min-sqnr 3 -o fixed.onnx")
    assert wide_tensors("fixed.onnx") == []
    missed = shell("dnn-quantize model.onnx samples.npy --min-sqnr 150 -o no.onnx", status=1)
    assert b"150 dB is out of reach" in missed.stderr
    assert not Path("no.onnx").exists()


def test_progress_shows_on_a_terminal_only():
    np.save("samples.npy", smooth_samples(5, uneven_network(), 0))
    command = "dnn-quantize model.onnx samples.npy -o fixed.onnx"
    assert "\rdnn-quantize: tuning, 0%" in on_screen(command)
    assert b"\r" not in shell(command).stderr
