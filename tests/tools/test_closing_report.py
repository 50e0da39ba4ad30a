"""The figures with which dnn-quantize closes, against ONNX Runtime's results for both models."""

import re

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx_models import noise
from support import run_onnxruntime_on_each, shell, sqnr

COMMAND = "dnn-quantize model.onnx samples.npy --no-tuning -o fixed.onnx"


def report_and_results(samples, options=""):
    """Every fifth sample is held out."""
    np.save("samples.npy", samples)
    report = shell(f"{COMMAND} {options}").stderr.decode()
    models = "fixed.onnx", "model.onnx"
    return report, *(run_onnxruntime_on_each(model, samples[4::5]) for model in models)


def figure(report, label):
    return float(re.search(rf"{label}:? SQNR (\S+) dB", report)[1])


def detector():
    """Boxes of 12 pixels in 16 cells that lie 16 apart, so none overlap. There are two classes."""
    graph = Graph((1, 3, 64, 64))
    window = {"kernel_shape": [16, 16], "strides": [16, 16]}
    features = graph.add("Relu", graph.add("Conv", "input", noise(8, 3, 16, 16) / 28, **window))
    shifts = graph.add("Conv", features, noise(4, 8, 1, 1, seed=1) / 20)
    rows, columns = np.mgrid[8:64:16, 8:64:16]
    grid = np.stack([columns, rows, rows * 0 + 12, rows * 0 + 12]).reshape(1, 4, 16)
    boxes = graph.add("Add", graph.add("Reshape", shifts, [1, 4, 16]), grid.astype(np.float32))
    logits = graph.add("Conv", features, noise(2, 8, 1, 1, seed=2), np.array([-2.0, -2]))
    scores = graph.add("Sigmoid", graph.add("Reshape", logits, [1, 2, 16]))
    return graph, graph.add("Concat", boxes, scores, axis=1)


def objects_in(results):
    """The sample, cell and best class of each box that passes the usual threshold."""
    scores = results[:, 4:]
    return {(i, cell, scores[i, :, cell].argmax()) for i, cell in np.argwhere(scores.max(1) > 0.25)}


def test_boxes_do_not_hide_the_damage_to_scores():
    graph, joined = detector()
    graph.save("model.onnx", graph.add("Cast", joined, to=TensorProto.FLOAT))
    options = "--activation-bits 4 --detector yolov8"
    report, (fixed,), (exact,) = report_and_results(noise(40, 3, 64, 64), options)
    scores = sqnr(fixed[:, 4:], exact[:, 4:])
    assert sqnr(fixed, exact) > scores + 20
    assert figure(report, "boxes") == pytest.approx(sqnr(fixed[:, :4], exact[:, :4]), abs=0.1)
    assert figure(report, "scores") == figure(report, "output") == pytest.approx(scores, abs=0.1)

    ours, theirs = objects_in(fixed), objects_in(exact)
    assert 0 < len(ours & theirs) < len(theirs)
    counts = re.search(r"survive: (\d+) of (\d+) .* and (\d+) new", report).groups()
    assert list(map(int, counts)) == [len(ours & theirs), len(theirs), len(ours - theirs)]


def test_a_detector_that_sorts_its_boxes_is_measured_before_it_does():
    graph, joined = detector()
    graph.save("model.onnx", joined)
    unsorted = report_and_results(noise(10, 3, 64, 64))[0]
    first = graph.add("Slice", joined, [4], [5], [1])
    graph.nodes.append(helper.make_node("TopK", [first, graph.constant([5])], ["best", "places"]))
    places = graph.add("Expand", "places", [1, 6, 5])
    graph.save("model.onnx", graph.add("GatherElements", joined, places, axis=2))
    report = report_and_results(noise(10, 3, 64, 64))[0]
    for part in "boxes", "scores":
        assert figure(report, part) == figure(unsorted, part)


def test_each_output_has_its_own_figure():
    graph = Graph((1, 6))
    large, small = (graph.add("Gemm", "input", noise(6, 9) * size) for size in (100, 0.1))
    silent = graph.add("Relu", graph.add("Gemm", "input", noise(6, 2), np.array([-99.0, -99])))
    graph.save("model.onnx", large, small, silent)
    report, fixed, exact = report_and_results(noise(20, 6))
    for name, ours, theirs in zip((large, small), fixed, exact, strict=False):
        assert figure(report, f"'{name}'") == pytest.approx(sqnr(ours, theirs), abs=0.1)
    assert f"'{silent}': only zeros in the float model" in report
    assert "top-1" not in report


def test_a_classifier_gets_its_top_1_agreement():
    graph = Graph((1, 16))
    graph.save("model.onnx", graph.add("Softmax", graph.add("Gemm", "input", noise(16, 10))))
    report, (fixed,), (exact,) = report_and_results(noise(200, 16), "--weight-bits 4")
    kept = np.sum(fixed.argmax(1) == exact.argmax(1))
    assert kept < 40
    assert f"top-1 agreement with the float model: {kept} of 40 " in report
