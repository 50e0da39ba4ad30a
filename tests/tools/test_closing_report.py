"""The figures with which dnn-quantize closes, against ONNX Runtime's results for both models."""

import re

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx_models import noise
from support import FASHION, run_onnxruntime_on_each, shell, sqnr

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


@pytest.mark.parametrize(("last", "is_classifier"), [("Sigmoid", False), ("Softmax", True)])
def test_a_mask_over_the_input_has_no_top_class(last, is_classifier):
    graph = Graph((1, 16))
    graph.save("model.onnx", graph.add(last, graph.add("Gemm", "input", noise(16, 16))))
    report, _, _ = report_and_results(noise(20, 16))
    assert ("top-1" in report) == is_classifier


def network_with_one_bad_tensor():
    """A Swish holds a loud channel that nothing needs, beside the quiet ones that matter."""
    graph = Graph((1, 8, 6, 6))
    value = graph.add("Conv", "input", noise(8, 8, 1, 1) / 3, np.array([300.0] + [0] * 7))
    swish = graph.add("Mul", value, graph.add("Sigmoid", value))
    weights = noise(4, 8, 1, 1, seed=1)
    weights[:, 0] = 0
    narrow = graph.add("Conv", swish, weights)
    graph.save("model.onnx", graph.add("Conv", narrow, noise(16, 4, 3, 3, seed=2)))
    return value, swish


def advised_options(report):
    return re.findall(r"[,;] (--[^;]*?) gave (\S+) dB", report)


def test_a_poor_result_names_its_cause_and_options_that_help():
    culprits = network_with_one_bad_tensor()
    samples = noise(20, 8, 6, 6)
    report, (fixed,), (exact,) = report_and_results(samples)
    poor = sqnr(fixed, exact)
    assert poor < 15
    warning = re.search("warning: the result is poor.*", report)[0]
    assert set(re.findall("'(.*?)'", warning)) == set(culprits)
    assert "--mixed 25" in dict(advised_options(report))
    for options, promised in advised_options(report):
        _, (fixed,), _ = report_and_results(samples, options)
        assert poor + 1 < float(promised) == pytest.approx(sqnr(fixed, exact), abs=0.5)


def test_narrow_weights_are_blamed_and_widened():
    graph = Graph((1, 64))
    weights = noise(64, 10)
    weights[0] *= 40
    graph.save("model.onnx", graph.add("Gemm", "input", weights))
    samples = noise(20, 64)
    samples[:, 0] = 0
    report = report_and_results(samples, "--weight-bits 4")[0]
    assert "the most harm at the weights of 'gemm0'" in report
    assert "--weight-bits 8" in dict(advised_options(report))


def test_a_fair_result_hears_of_the_affine_scheme_only_where_that_is_better():
    """Powers of two, with a sign, waste three quarters of the levels on inputs from -0.1 to 1.1."""
    graph = Graph((1, 16))
    graph.save("model.onnx", graph.add("Gemm", "input", noise(16, 10)))
    samples = np.random.default_rng(0).uniform(-0.1, 1.1, (40, 16)).astype(np.float32)
    report = report_and_results(samples)[0]
    assert "warning" not in report
    ((options, promised),) = advised_options(report)
    report, (fixed,), (exact,) = report_and_results(samples, options)
    assert options == "--scheme affine"
    assert float(promised) == pytest.approx(sqnr(fixed, exact), abs=0.1)
    assert not advised_options(report)


def test_advice_for_an_old_opset_says_that_it_must_go():
    network_with_one_bad_tensor()
    assert "16 bits need --opset 21" in report_and_results(noise(20, 8, 6, 6), "--opset 13")[0]
    assert "--opset" not in report_and_results(noise(20, 8, 6, 6), "--uniform --mixed 25")[0]


@pytest.mark.parametrize("option", ["--mixed 25", "--min-sqnr 40"])
def test_widening_for_an_old_opset_names_both_options(option):
    command = f"dnn-quantize {FASHION}/model.onnx {FASHION}/samples --no-tuning -o model8.onnx"
    messages = shell(f"{command} {option} --opset 13", status=2).stderr.decode()
    assert f"{option.split()[0]} has chosen 16 bits" in messages and "needs --opset 21" in messages
