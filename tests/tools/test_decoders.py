"""Each kind of output, against OpenCV, pycocotools or its definition."""

import io
import json
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pycocotools.mask
import pytest
import test_detectors
from answers import (
    CELLS,
    HEIGHT,
    LABELS,
    WIDTH,
    assert_boxes,
    boxes_in,
    candidates,
    corners_of,
    lines_of,
    settings,
    write_model,
)
from graphs import Graph
from onnx_models import ints, noise
from PIL import Image
from support import PHOTOS, WILD, json_of, needs_zoo, refusal, shell
from tflite_models import Format, Model

BOXES, SCORES = candidates()
SIZE = np.float32([WIDTH, HEIGHT])


def kept_by_opencv(boxes, scores, iou=0.45, threshold=0.25):
    rectangles = np.hstack([corners_of(boxes)[:, :2], boxes[:, 2:]])
    return cv2.dnn.NMSBoxesBatched(rectangles, scores.max(1), scores.argmax(1), threshold, iou)


def assert_suppressed(found, boxes=BOXES, scores=SCORES, iou=0.45):
    """Returns the rows that are kept."""
    kept = kept_by_opencv(boxes, scores, iou)
    assert len(kept) < (scores.max(1) > 0.25).sum()
    assert_boxes(found, scores.argmax(1)[kept], scores.max(1)[kept], corners_of(boxes)[kept])
    return kept


def head(*extras, boxes=BOXES):
    return np.hstack([boxes, SCORES, *extras]).T[None]


@pytest.mark.parametrize("iou", [0.45, 0.2, 0.7])
def test_ultralytics_boxes(iou):
    write_model(head(), **settings("detect"))
    found = boxes_in("" if iou == 0.45 else f"--iou {iou}")
    assert_suppressed(found, iou=iou)
    assert all(box["label"] == LABELS[box["index"]] for box in found)
    assert boxes_in(f"--iou {iou} --top 3") == found[:3]


def test_fractions_and_swapped_axes_are_recognised():
    write_model(head(boxes=BOXES / np.tile(SIZE, 2)).swapaxes(1, 2))
    assert_suppressed(boxes_in("--detector yolov8"))


def test_boxes_leave_the_letterbox():
    write_model(head(), **settings("detect"))
    Image.new("RGB", (200, 400)).save("photo.png")
    kept = kept_by_opencv(BOXES, SCORES)
    corners = (corners_of(BOXES)[kept] - [32, 0, 32, 0]) * 400 / HEIGHT
    found = boxes_in("--image photo.png")
    assert_boxes(found, SCORES.argmax(1)[kept], SCORES.max(1)[kept], corners, (200, 400))


def test_an_open_size_is_the_exporters_unless_the_cells_belie_it():
    Image.new("RGB", (200, 400)).save("photo.png")
    write_model(head(), **settings("detect"))
    expected = boxes_in(), boxes_in("--image photo.png")
    write_model(head(), shape=(1, 3, "height", "width"), **settings("detect"))
    assert (boxes_in(), boxes_in("--image photo.png")) == expected
    write_model(head(), shape=(1, 3, "height", "width"), **settings("detect", imgsz=[32, 32]))
    assert max(box["x"] for box in boxes_in()) > 32
    assert "give --shape" in refusal("dnn-decode net.onnx out.npy --image photo.png")
    assert boxes_in(f"--image photo.png --shape 1x3x{HEIGHT}x{WIDTH}") == expected[1]


@pytest.mark.parametrize(("size", "unit"), [(3, 1), (2, 1), (3, SIZE)])
def test_key_points(size, unit):
    points = np.random.default_rng(1).random((CELLS, 6, size)) * [WIDTH + 9, HEIGHT, 1][:size]
    given = points.copy()
    given[..., :2] /= unit
    write_model(head(given.reshape(CELLS, -1)), **settings("pose", kpt_shape=[6, size]))
    found = boxes_in()
    expected = np.minimum(points[assert_suppressed(found)], WIDTH)
    np.testing.assert_allclose([box["keypoints"] for box in found], expected, atol=1e-3)


def write_segmenter():
    weights, prototypes = noise(CELLS, 5), noise(1, 5, HEIGHT // 4, WIDTH // 4, seed=1)
    write_model(head(weights), prototypes, **settings("segment"))
    return weights, prototypes[0]


def pixels_of(box):
    return pycocotools.mask.decode(pycocotools.mask.frPyObjects(box["mask"], *box["mask"]["size"]))


@pytest.mark.filterwarnings("ignore:__array__ implementation")
@pytest.mark.parametrize("scale", [1, 3])
def test_instance_masks(scale):
    weights, prototypes = write_segmenter()
    Image.new("RGB", (WIDTH * scale, HEIGHT * scale)).save("photo.png")
    found = boxes_in("--image photo.png")
    y, x = np.mgrid[: HEIGHT * scale, : WIDTH * scale]
    for box, row in zip(found, kept_by_opencv(BOXES, SCORES), strict=True):
        sums = cv2.resize(np.tensordot(weights[row], prototypes, 1), x.shape[::-1])
        left, top, right, bottom = corners_of(BOXES)[row] * scale
        inside = (x >= left) & (x < right) & (y >= top) & (y < bottom)
        is_clear = np.abs(sums) > 1e-4
        assert (pixels_of(box) == (sums > 0) & inside)[is_clear].all()
        assert box["area"] == pixels_of(box).sum() > 0


def test_a_box_without_pixels_is_dropped():
    write_model(head(np.ones((CELLS, 2))), -np.ones((1, 2, 16, 24)), **settings("segment"))
    assert shell("dnn-decode net.onnx out.npy").stdout.split()[-2:] == [b"label", b"area"]


def probiou(first, second):
    """1 minus the Hellinger distance of two Gaussians, for a centre, a size and an angle each."""

    def covariance(box):
        turn = np.array([[np.cos(box[4]), -np.sin(box[4])], [np.sin(box[4]), np.cos(box[4])]])
        return turn @ np.diag(box[2:4] ** 2 / 12) @ turn.T

    a, b, shift = covariance(first), covariance(second), first[:2] - second[:2]
    mean, det = (a + b) / 2, np.linalg.det
    coefficient = (det(a) * det(b)) ** 0.25 / det(mean) ** 0.5
    return 1 - np.sqrt(1 - coefficient * np.exp(-shift @ np.linalg.solve(mean, shift) / 8))


def test_oriented_boxes():
    angles = np.random.default_rng(2).uniform(-0.7, 2.3, (CELLS, 1))
    write_model(head(angles), **settings("obb"))
    boxes, classes = np.hstack([BOXES, angles]), SCORES.argmax(1)
    order = [row for row in np.argsort(-SCORES.max(1)) if SCORES[row].max() > 0.25]
    kept = [
        row
        for place, row in enumerate(order)
        if all(
            classes[better] != classes[row] or probiou(boxes[better], boxes[row]) <= 0.45
            for better in order[:place]
        )
    ]
    Image.new("RGB", (2 * WIDTH, 2 * HEIGHT)).save("photo.png")
    for box, row in zip(boxes_in("--image photo.png"), kept, strict=True):
        x, y, width, height, angle = boxes[row]
        theirs = cv2.boxPoints(((x, y), (width, height), np.degrees(angle)))
        np.testing.assert_allclose(box["corners"], 2 * np.roll(theirs, -1, 0), atol=1e-3)
        assert (box["angle"], box["width"]) == pytest.approx((angle, 2 * width), abs=1e-4)


def chosen(boxes):
    """With rows of zeros at the end, as suppression within a model leaves them."""
    rows = np.column_stack([boxes, SCORES.max(1), SCORES.argmax(1)])
    return np.vstack([rows, np.zeros((4, 6))])[None]


def assert_all_kept(found):
    order = [row for row in np.argsort(-SCORES.max(1)) if SCORES[row].max() > 0.25]
    assert_boxes(found, SCORES.argmax(1)[order], SCORES.max(1)[order], corners_of(BOXES)[order])


@pytest.mark.parametrize(
    ("table", "properties"),
    [
        (chosen(corners_of(BOXES)), {"end2end": True}),
        (chosen(corners_of(BOXES)), {"end2end": False, "args": {"half": False, "nms": True}}),
        (chosen(BOXES / np.tile(SIZE, 2)), {"head": "RTDETRDecoder"}),
        (head(boxes=BOXES / np.tile(SIZE, 2)).swapaxes(1, 2), {"description": "An rtdetr-l"}),
    ],
)
def test_models_that_choose_their_own_boxes(table, properties):
    write_model(table, **settings("detect", **properties))
    assert_all_kept(boxes_in())
    assert_suppressed(boxes_in("--iou 0.45"))


@pytest.mark.parametrize("full", [1, 100])
def test_yolov5(full):
    objectness = np.float32(np.random.default_rng(3).uniform(0.5, 1, (CELLS, 1)))
    write_model(np.hstack([BOXES, objectness * full, SCORES * full])[None])
    assert_suppressed(boxes_in("--detector YOLOv5"), scores=SCORES * objectness)


def test_yolox():
    cells = [(x, y, s) for s in (8, 16, 32) for y in range(HEIGHT // s) for x in range(WIDTH // s)]
    places, strides = np.split(np.float32(cells), [2], 1)
    raw = np.hstack([BOXES[:, :2] / strides - places, np.log(BOXES[:, 2:] / strides)])
    write_model(np.hstack([raw, np.full((CELLS, 1), 0.5), SCORES])[None])
    assert_suppressed(boxes_in("--detector yolox"), scores=SCORES / 2)
    for wrong in "yolov5", "yolov8":
        assert "such as yolox" in refusal(f"dnn-decode net.onnx out.npy --detector {wrong}")


def test_an_objectness_is_not_taken_for_a_class():
    """Only one cell has an object, but all have class scores."""
    objectness = np.eye(CELLS, 1)
    write_model(np.hstack([BOXES, objectness, np.full_like(SCORES, 0.3)])[None])
    assert "such as yolov5" in refusal("dnn-decode net.onnx out.npy --detector yolov8")
    assert len(boxes_in("--detector yolov5")) == 1


FRACTIONS = corners_of(BOXES) / np.tile(SIZE, 2)
Y_FIRST = FRACTIONS[None, :, [1, 0, 3, 2]]
BEST, CLASSES, COUNT = SCORES.max(1)[None], SCORES.argmax(1)[None] * 1.0, np.float32([CELLS])
SSD_LAYOUTS = {
    "tensorflow-1": [Y_FIRST, CLASSES, BEST, COUNT],
    "tensorflow-2": [BEST, Y_FIRST, COUNT, CLASSES],
    "scores-second": [Y_FIRST, BEST, CLASSES, COUNT],
    "torchvision": [corners_of(BOXES), BEST[0], SCORES.argmax(1)],
    "caffe": [np.column_stack([0 * BEST[0], CLASSES[0], BEST[0], FRACTIONS])[None, None]],
}


@pytest.mark.parametrize("layout", SSD_LAYOUTS)
def test_ssd(layout):
    write_model(*SSD_LAYOUTS[layout])
    assert_all_kept(boxes_in("--detector ssd"))


def test_ssd_rows_past_the_count_are_left_out():
    write_model(Y_FIRST, CLASSES, BEST, np.float32([9]))
    assert len(boxes_in("--detector ssd --threshold 0")) == 9


def test_ssd_with_scores_for_each_anchor():
    write_model(np.dstack([1 - BEST, BEST]), FRACTIONS[None])
    Path("labels.txt").write_text("face\n")
    found = boxes_in("--detector ssd --labels labels.txt")
    kept = kept_by_opencv(BOXES, BEST.T)
    assert_boxes(found, [1] * len(kept), BEST[0, kept], corners_of(BOXES)[kept])
    assert found[0]["label"] == "face"


def test_an_ssd_with_its_ending_needs_no_option():
    sample = test_detectors.write_ssd("keep_top_k: 9 nms_param { nms_threshold: 0.4 }")
    np.save("input.npy", sample)
    shell("dnn-run net.prototxt input.npy -o out.npy")
    rows = np.load("out.npy")[0, 0]
    rows = rows[np.argsort(-rows[:, 2])]
    size = sample.shape[:1:-1]
    found = boxes_in("--threshold 0", "net.prototxt")
    assert_boxes(found, rows[:, 1], rows[:, 2], rows[:, 3:] * (size * 2), size)


def test_the_task_survives_the_tools_but_not_a_cut():
    graph = Graph([1, 3, 8, 8])
    rows = graph.add("Reshape", graph.add("Conv", "input", noise(7, 3, 3, 3) / 5), ints(1, 7, -1))
    graph.save("plain.onnx", graph.add("Sigmoid", rows))
    np.save("input.npy", noise(1, 3, 8, 8))
    shell("dnn-fold plain.onnx --detector yolov8 | dnn-quantize - input.npy --no-tuning -o q.onnx")
    shell("dnn-run q.onnx input.npy -o real.npy && dnn-run q.onnx input.npy --raw -o raw.npy")
    expected = boxes_in("--detector yolov8", "plain.onnx", "real.npy")
    assert expected == boxes_in("", "q.onnx", "real.npy") == boxes_in("", "q.onnx", "raw.npy") != []
    write_model(head(), **settings("detect"))
    shell("dnn-fold net.onnx --to add2 -o cut.onnx")
    assert "give --detector" in refusal("dnn-decode cut.onnx out.npy")


def tflite_with_settings(name, text):
    """Of int8. Its table has as many values as its image."""
    model, form = Model(np.int8), Format(np.int8, 1 / 250, -125)
    image = model.input(1, 21, 14, 3, form=form)
    model.op("RESHAPE", [image, model.ints([1, 7, CELLS])], form=form)
    file = io.BytesIO(model.content())
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def ultralytics_tflite():
    names = {"names": {0: "écrou", 1: "task", 2: 'a "b"'}}
    return tflite_with_settings("metadata.json", json.dumps(names | settings("detect") | names))


@pytest.mark.parametrize("model", ["net.tflite", "folded.onnx"])
def test_an_int8_tflite_export(model):
    Path("net.tflite").write_bytes(ultralytics_tflite())
    shell("dnn-fold net.tflite -o folded.onnx")
    levels = np.round(head(boxes=BOXES / np.tile(SIZE, 2)) * 250)
    np.save("out.npy", np.int8(levels - 125))
    (best,) = boxes_in("--top 1", model)
    row = levels[0, :, levels[0, 4:].max(0).argmax()] / 250
    corners = corners_of(row[None, :4] * [14, 21, 14, 21])
    assert_boxes([best], [row[4:].argmax()], [row[4:].max()], corners, (14, 21))
    assert {box["label"] for box in boxes_in("", model)} == {"écrou", "task", 'a "b"'}
    assert '\\"letterbox\\"' in json.dumps(shell(f"dnn-fold {model} --rgb").stdout.decode("latin1"))


@pytest.mark.parametrize("as_logits", [False, True])
def test_fomo(as_logits):
    logits = noise(1, 3, 8, 12) * 2 + np.float32([2, 0, 0]).reshape(3, 1, 1)
    scores = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    write_model(logits if as_logits else scores)
    rows = []
    for index in 1, 2:
        count, parts, bounds, _ = cv2.connectedComponentsWithStats(np.uint8(scores[0, index] > 0.5))
        for part, (x, y, width, height, _) in zip(range(1, count), bounds[1:], strict=True):
            best = scores[0, index][parts == part].max()
            rows.append([best, index, *np.multiply([x, y, x + width, y + height], 8)])
    rows = np.array(sorted(rows, reverse=True))
    assert_boxes(boxes_in("--detector fomo"), rows[:, 1], rows[:, 0], rows[:, 2:])
    assert (rows[:, 4] - rows[:, 2]).max() > 8


def steps(*classes):
    return np.log(np.eye(5)[list(classes)] * 0.75 + 0.05)


@pytest.mark.parametrize(
    ("kind", "labels", "expected"),
    [
        ("ctc", "a\nb\né\nd\n", "aaébd"),
        ("ctc", "-\na\nb\né\nd\n", "aaébd"),
        ("ctc", "a\nb\né\n", "aaéb "),
        ("ctc-last", "a\nb\né\nd\n", "ababdéa"),
        ("ctc", None, "1 1 3 2 4"),
    ],
)
@pytest.mark.parametrize("batch_axis", [0, 1])
def test_ctc(kind, labels, expected, batch_axis):
    write_model(np.expand_dims(steps(0, 1, 1, 0, 1, 3, 3, 2, 4, 0), batch_axis))
    Path("labels.txt").write_text(labels or "")
    command = f"dnn-decode net.onnx out.npy out.npy --detector {kind}"
    for line in lines_of(command + (" --labels labels.txt" if labels else "")):
        assert (line["text"], line["score"]) == (expected, pytest.approx(0.8))
    assert shell(command).stdout.count(b"\n") == 3


def test_characters_in_the_metadata_are_labels():
    write_model(steps(2, 4, 1, 3)[None], character="a\n#\nc")
    assert json_of("dnn-decode net.onnx out.npy --detector ctc --json")["text"] == "# ac"


@pytest.mark.parametrize(("shape", "mode"), [((1, 3, 6, 8), "RGB"), ((1, 6, 8, 1), "L")])
def test_an_image_comes_back_as_it_went_in(shape, mode):
    graph = Graph(shape)
    graph.save("net.onnx", graph.add("Identity", "input"))
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(pixels).convert(mode).save("photo.png")
    shell("dnn-fold net.onnx --mean 9,90,200 --std 50,60,70 --bgr --detector image -o sr.onnx")
    line = json_of("dnn-run sr.onnx photo.png | dnn-decode sr.onnx --draw out.png --json")
    assert line == {"sample": 0, "width": 8, "height": 6}
    np.testing.assert_array_equal(Image.open("out.png"), Image.open("photo.png"))


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ([head()], "", "give --detector"),
        ([head()], "--detector yolo9000", "must be one of yolov5, yolov8, "),
        ([head()], "--detector yolov8 --iou 45", "--iou must be from 0 to 1"),
        ([head()], "--detector end2end", "gives 1x7x126, but --detector end2end needs one table"),
        ([head()], "--detector yolov8-pose --labels 3.txt", "numbers for each key point"),
        ([head()], "--detector ssd", "needs boxes with lists"),
        ([head()], "--detector fomo", "needs one grid"),
        ([head()[:, :6]], "--detector yolov8 --labels 3.txt", "3 labels, but the model has 2"),
        ([head(BOXES)], "--detector yolov8", "which are no probabilities"),
        ([head() * np.inf], "--detector yolov8", "an infinity"),
        ([head().swapaxes(1, 2)], "--detector yolox", "in pixels already"),
        ([head().swapaxes(1, 2)[:, 1:]], "--detector yolox", "a box for each cell"),
        ([chosen(BOXES) * 1.5], "--detector end2end", "1.5 is no class number"),
        ([chosen(BOXES) * 2], "--detector end2end --labels 3.txt", "the model gives class 4"),
        ([noise(1, 9, 4), noise(1, 9, 2)], "--detector ssd", "offsets from anchors"),
        ([noise(1, 3, 4, 4)], "--detector image", "write it with --draw"),
    ],
)
def test_refusal(arrays, options, cause):
    write_model(*arrays)
    Path("3.txt").write_text("\n".join(LABELS))
    assert cause in refusal(f"dnn-decode net.onnx out.npy {options}")


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("st-yolo11n-int8.tflite", "--detector yolov8"),
        ("st-yolov8n-w4-qdq.onnx", "--detector yolov8"),
        ("st-yolov8n-seg-int8.tflite", ""),
        ("st-yolo26n-pose-qdq.onnx", ""),
    ],
)
def test_trained_models_find_the_person(model, options):
    """The box is model-labelled: YOLOX-Nano gives it."""
    model, photo = WILD / "models" / model, PHOTOS / "person.jpg"
    shell(f"dnn-run {model} {photo} --threads 1 -o out.npy")
    (box,) = (b for b in boxes_in(f"{options} --image {photo}", model) if b["index"] == 0)
    place = [box[key] for key in ("x", "y", "width", "height")]
    np.testing.assert_allclose(place, [193, 96, 84, 282], atol=12)
    if "seg" in model.name:
        assert 0.5 < box["area"] / (box["width"] * box["height"]) < 0.85
    if "pose" in model.name:
        nose, shoulder, hip, ankle = (box["keypoints"][i][1] for i in (0, 6, 12, 16))
        assert 96 < nose < shoulder < hip < ankle < 378


@pytest.mark.parametrize(
    ("shape", "kind"),
    [((7, CELLS), "yolov8"), ((3 * CELLS, 8), "yolov5"), ((CELLS, 8), "yolox")],
)
def test_the_kind_that_a_shape_suggests_works(shape, kind):
    write_model(np.full((1, *shape), 0.9))
    assert f"give --detector, such as {kind}," in refusal("dnn-decode net.onnx out.npy")
    assert boxes_in(f"--detector {kind}")


@pytest.mark.parametrize("kind", ["yolov5", "rtdetr-scores"])
def test_a_table_is_not_read_along_the_wrong_axis(kind):
    write_model(np.full((1, 7, CELLS), 0.9))
    assert "such as yolov8" in refusal(f"dnn-decode net.onnx out.npy --detector {kind}")


def test_an_image_of_another_range_is_noted():
    write_model(np.full((1, 3, 4, 4), 100.0))
    command = "dnn-decode net.onnx out.npy --detector image --draw out.png"
    assert b"another --mean and --std" in shell(command).stderr
    assert not shell(f"{command} --std 1").stderr
