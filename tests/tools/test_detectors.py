"""Detectors with their own ending, against ONNX Runtime, LiteRT and OpenCV."""

import cv2
import numpy as np
import onnx
import pytest
from caffe_files import layer, write_caffemodel, write_prototxt
from flatbuffers import flexbuffers
from graphs import Graph
from onnx import TensorProto
from onnx_models import add_input, check_file, ints, noise
from support import arrays_of, assert_close, assert_same, json_of, refusal, run_onnxruntime, shell
from tflite_models import Format, Model


def suppression(seed, images=1):
    """Few scores differ, so that ties are frequent. Some boxes are turned over, or empty."""
    random = np.random.default_rng(seed)
    count, classes = int(random.integers(1, 200)), int(random.integers(1, 5))
    graph = Graph([images, count, 4])
    scores = add_input(graph, "scores", [images, classes, count])
    settings = [
        ints(random.choice([0, 3, 20, 2**62])),
        random.random(1) * 0.7,
        random.normal(size=1),
    ]
    picks = graph.add(
        "NonMaxSuppression",
        *["input", scores, *settings[: random.integers(1, 4)]],
        center_point_box=int(random.integers(2)),
    )
    samples = [noise(images, count, 4, seed=seed), noise(images, classes, count, seed=seed)]
    return graph, picks, [np.round(4 * sample) / 4 for sample in samples]


@pytest.mark.parametrize("seed", range(16))
def test_suppression(seed):
    graph, picks, samples = suppression(seed, images=1 + seed % 3)
    graph.save("model.onnx", graph.add("Identity", picks), graph.add("Relu", "scores"))
    check_file(samples, tolerance=0)


def small_detector():
    graph = Graph([1, 3, 8, 8])
    rows = graph.add("Reshape", graph.add("Conv", "input", noise(6, 3, 3, 3)), ints(1, 6, -1))
    boxes = graph.add(
        "Transpose", graph.add("Slice", rows, ints(0), ints(4), ints(1)), perm=[0, 2, 1]
    )
    scores = graph.add("Slice", rows, ints(4), ints(6), ints(1))
    return graph, graph.add("NonMaxSuppression", boxes, scores, ints(30), [0.3], [4.0])


def test_each_sample_gets_results_of_its_own_length():
    graph, picks = small_detector()
    graph.save("model.onnx", picks, "conv0")
    samples = noise(3, 3, 8, 8) * np.float32([1, 0, 2]).reshape(3, 1, 1, 1)
    np.save("input.npy", samples)
    expected = [y for sample in samples for y in run_onnxruntime("model.onnx", sample[None])]
    assert len({len(picked) for picked in expected[::2]}) == 3
    for way in ("", "--smallest --repeat 2", "--backend opencl", "--dump layers"):
        assert_close(arrays_of(f"dnn-run model.onnx input.npy {way}"), expected)
    shell("dnn-quantize model.onnx input.npy --no-tuning -o model8.onnx")
    expected = [y for sample in samples for y in run_onnxruntime("model8.onnx", sample[None])]
    assert_same(arrays_of("dnn-run model8.onnx input.npy"), expected)


@pytest.mark.parametrize("reader", ["Shape", "Neg", "Slice"])
def test_a_reader_of_varying_length_is_refused_with_a_cut(reader):
    graph, picks = small_detector()
    if reader == "Slice":  # takes more rows than the padding guarantees
        padded = graph.add("Concat", picks, np.full((2, 3), -1), axis=0)
        graph.save("model.onnx", graph.add("Slice", padded, ints(0), ints(3), ints(0)))
    else:
        graph.save("model.onnx", graph.add(reader, picks))
    np.save("input.npy", noise(1, 3, 8, 8))
    assert f"--to '{picks}'" in refusal("dnn-run model.onnx input.npy")
    graph.save("cut.onnx", picks)
    expected = run_onnxruntime("cut.onnx", noise(1, 3, 8, 8))
    assert_same(arrays_of(f"dnn-run model.onnx input.npy --to {picks}"), expected)


def write_filtered_ending(threshold, rows=12):
    """As Ultralytics exports with nms=True: filtered by score, suppressed, and padded."""
    graph = Graph([1, 3, 8, 8])
    head = graph.add("Reshape", graph.add("Conv", "input", noise(5, 3, 3, 3)), ints(5, -1))
    boxes = graph.add("Transpose", graph.add("Slice", head, ints(0), ints(4), ints(0)))
    scores = graph.add("Gather", head, np.int64(4))
    is_good = graph.add("Greater", scores, np.float32(threshold))
    good = graph.add("Transpose", graph.add("NonZero", is_good))
    boxes, scores = (graph.add("GatherND", part, good) for part in (boxes, scores))
    picks = graph.add(
        "NonMaxSuppression",
        graph.add("Unsqueeze", boxes, ints(0)),
        graph.add("Unsqueeze", scores, ints(0, 1)),
        ints(2**63 - 1),
        [0.3],
    )
    kept = graph.add("Squeeze", graph.add("Gather", picks, ints(2), axis=1), ints(1))
    kept = graph.add("Slice", kept, ints(0), ints(rows), ints(0))
    column = graph.add("Unsqueeze", graph.add("Gather", scores, kept), ints(1))
    table = graph.add("Concat", graph.add("Gather", boxes, kept), column, axis=1)
    missing = graph.add("Sub", ints(rows), graph.add("Shape", kept))
    padded = graph.add("Pad", table, graph.add("Concat", ints(0, 0), missing, ints(0), axis=0))
    graph.save("model.onnx", graph.add("Reshape", padded, ints(1, rows, 5)))
    model = onnx.load("model.onnx")
    onnx.helper.set_model_props(model, {"task": "detect", "names": "{0: 'a'}"})
    onnx.save(model, "model.onnx")


@pytest.mark.parametrize(("threshold", "least", "most"), [(-9, 12, 12), (5, 1, 11), (99, 0, 0)])
def test_ultralytics_own_suppression_gets_fixed_shapes(threshold, least, most):
    write_filtered_ending(threshold)
    check_file([noise(1, 3, 8, 8)])
    (found,) = run_onnxruntime("model.onnx", noise(1, 3, 8, 8))
    assert least <= found[0].any(1).sum() <= most


@pytest.mark.parametrize("attributes", [{"axis": 1}, {"axis": -2}, {}], ids=str)
def test_compress(attributes):
    graph = Graph([1, 9, 4])
    condition = add_input(graph, "condition", [7], TensorProto.BOOL)
    graph.save("model.onnx", graph.add("Compress", "input", condition, **attributes))
    check_file([noise(1, 9, 4), noise(7) > 0], tolerance=0)


def tflite_detector(dtype, seed, **changes):
    m = Model(dtype, seed)
    count, classes = m.between(3, 150), m.between(2, 6)
    settings = {
        "num_classes": classes,
        "max_detections": m.between(1, 30),
        "max_classes_per_detection": m.choice(1, 1, 2) if m.is_float else 1,
        "detections_per_class": m.between(1, 10),
        "use_regular_nms": m.choice(True, False),
        "nms_iou_threshold": m.choice(0.25, 0.5),
        "nms_score_threshold": m.choice(-9.0, 0.0, 1.5, 9.0),
        **{"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    levels = m.random.integers(20, 200, (count, 4))
    form = Format(np.float32) if m.is_float else Format(np.uint8, 1 / 256)
    anchors = m.tensor(form, levels.shape, (levels / 256 if m.is_float else levels).astype(dtype))
    # With this scale, many scores equal the threshold and each other.
    form = form if m.is_float else Format(np.uint8, 1 / 64, 128)
    boxes = m.input(1, count, m.choice(4, 6))
    scores = m.input(1, count, classes + m.between(0, 1), form=form)
    m.op("TFLite_Detection_PostProcess", [boxes, scores, anchors], None, Format(np.float32), 4)
    content = flexbuffers.Dumps(settings | changes)
    m.graph.operators[-1].customOptions = np.frombuffer(content, np.uint8)
    m.use_usual_kernels()
    return m, settings


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_tflites_ending(dtype, seed):
    m, settings = tflite_detector(dtype, seed)
    expected = m.reference()
    per_box = 1 if settings["use_regular_nms"] else settings["max_classes_per_detection"]
    for result in expected[:3]:  # LiteRT leaves the rest unwritten
        result[:, int(expected[3][0]) * per_box :] = 0
    inputs = m.save()
    shell("dnn-fold model.tflite -o folded.onnx")
    for command in ("model.tflite", "folded.onnx --smallest"):
        assert_close(arrays_of(f"dnn-run {command} {inputs}"), expected, 1e-5)
    assert_close(run_onnxruntime("folded.onnx", *m.samples), expected, 1e-5)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"max_detections": 2**40}, "max_detections must be"),
        ({"num_classes": 50}, "do not fit"),
        ({"nms_iou_threshold": "high"}, "no map of numbers"),
    ],
)
def test_bad_options_of_tflites_ending(changes, words):
    tflite_detector("float32", 0, **changes)[0].save()
    assert words in refusal("dnn-fold model.tflite -o folded.onnx")


PRIORS = {
    "min_size: 9 max_size: 15 aspect_ratio: 2 aspect_ratio: 3 flip: true clip: false": 6,
    "min_size: 14 aspect_ratio: 2 flip: false clip: true step: 5 offset: 0.3": 2,
}


def write_ssd(ending):
    """Two heads of four classes. Returns a sample."""
    layers, weights = [], {}
    variances = "variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"
    for head, (text, count) in enumerate(PRIORS.items()):
        for role in ("loc", "conf"):
            name = f"{role}{head}"
            window = f"num_output: {4 * count} kernel_size: {4 + head} stride: 4"
            order = "permute_param { order: 0 order: 2 order: 3 order: 1 }"
            layers += [
                layer("Convolution", f"convolution_param {{ {window} }}", "x", name, name),
                layer("Permute", order, name, f"{name}p", f"{name}p"),
                layer("Flatten", "", f"{name}p", f"{name}f", f"{name}f"),
            ]
            filters = noise(4 * count, 3, 4 + head, 4 + head, seed=len(weights))
            weights[name] = [filters / 5, noise(4 * count)]
        text = f"prior_box_param {{ {text} {variances} }}"
        layers.append(layer("PriorBox", text, f"loc{head} x", f"prior{head}", f"prior{head}"))
    shared = "num_classes: 4 share_location: true code_type: CENTER_SIZE"
    layers += [
        layer("Concat", "", "loc0f loc1f", "loc", "loc"),
        layer("Concat", "", "conf0f conf1f", "logits", "logits"),
        layer("Sigmoid", "", "logits", "conf", "conf"),
        layer("Concat", "concat_param { axis: 2 }", "prior0 prior1", "priors", "priors"),
        layer(
            "DetectionOutput", f"detection_output_param {{ {shared} {ending} }}", "loc conf priors"
        ),
    ]
    write_caffemodel(weights)
    return write_prototxt(*layers, shape=(1, 3, 20, 28))


@pytest.mark.parametrize(
    ("background", "top", "kept", "threshold"),
    [(0, 100, 200, 0.8), (0, 20, 200, 0.1), (0, 400, 15, 0.3), (2, 30, 1, 0.5), (0, 50, 20, 2)],
)
def test_caffes_ending(background, top, kept, threshold):
    sample = write_ssd(
        f"background_label_id: {background} nms_param {{ nms_threshold: 0.4 top_k: {top} }}"
        f" keep_top_k: {kept} confidence_threshold: {threshold}"
    )
    net = cv2.dnn.readNetFromCaffe("net.prototxt", "net.caffemodel")
    net.setInput(sample)
    rows = net.forward()
    rows = rows[:, :, rows[0, 0, :, 2] > 0]  # OpenCV fills up with zeros
    rows = rows[:, :, np.argsort(rows[0, 0, :, 1], kind="stable")]  # Caffe lists class by class
    expected = [rows if rows.size else np.float32([[[[0, -1, -1, -1, -1, -1, -1]]]])]
    shell("dnn-fold net.prototxt -o folded.onnx")
    for command in ("net.prototxt", "folded.onnx --smallest"):
        assert_close(arrays_of(f"dnn-run {command} input.npy"), expected, 1e-5)
    assert_close(run_onnxruntime("folded.onnx", sample), expected, 1e-5)


def test_caffes_priors_as_an_output():
    sample = write_ssd("background_label_id: 0 keep_top_k: 5 nms_param { nms_threshold: 0.4 }")
    net = cv2.dnn.readNetFromCaffe("net.prototxt", "net.caffemodel")
    net.setInput(sample)
    actual = arrays_of("dnn-run net.prototxt input.npy --to priors")
    assert_close(actual, [net.forward("priors")], 1e-6)


def test_a_quantized_ssd_keeps_its_ending_in_floats():
    sample = write_ssd("keep_top_k: 9 nms_param { nms_threshold: 0.4 top_k: 30 }")
    shell("dnn-quantize net.prototxt input.npy --no-tuning -o model8.onnx")
    (rows,) = arrays_of("dnn-run model8.onnx input.npy")
    assert_close([rows], run_onnxruntime("model8.onnx", sample), 1e-5)
    (exact,) = arrays_of("dnn-run net.prototxt input.npy")
    assert_close([np.sort(rows[..., 2])], [np.sort(exact[..., 2])], 0.01)


@pytest.mark.parametrize("way", ["", "--smallest", "--whole-layers"])
def test_64_bit_indices_are_aligned_on_a_32_bit_target(way):
    write_ssd("keep_top_k: 5 nms_param { nms_threshold: 0.4 top_k: 9 }")
    planned = f"dnn-plan net.prototxt --target cortex-m4 {way} --json"
    assert json_of(planned)["arena_bytes"] > 0  # every plan is checked before it is shown
