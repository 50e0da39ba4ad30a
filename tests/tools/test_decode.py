"""Masks, pictures and integer outputs. Boxes are compared with Darknet in test_darknet.py."""

from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from PIL import Image
from support import FASHION, PHOTOS, ROOT, ZOO, json_of, needs_zoo, refusal, shell

SCORES = np.random.default_rng(0).normal(size=(1, 5, 6, 8)).astype(np.float32)


def write_segmenter(scores=SCORES):
    graph = Graph(scores.shape)
    graph.save("net.onnx", graph.add("Neg", "input"))
    np.save("scores.npy", scores)
    np.save("input.npy", -scores)


def shares_of(command):
    return {item["index"]: item["score"] for item in json_of(f"{command} --json")["classes"]}


def shares_in(mask):
    classes, counts = np.unique(mask, return_counts=True)
    return pytest.approx(dict(zip(classes.tolist(), counts / mask.size, strict=True)))


@pytest.mark.parametrize("raw", ["", "--raw"])
def test_mask(raw):
    write_segmenter()
    expected = SCORES[0].argmax(0)
    command = f"dnn-run net.onnx input.npy {raw} | dnn-decode net.onnx --draw mask.png"
    assert shares_of(command) == shares_in(expected)
    assert Image.open("mask.png").mode == "P"
    np.testing.assert_array_equal(Image.open("mask.png"), expected)


def test_mask_of_one_plane():
    write_segmenter(SCORES[:, :1])
    assert shares_of("dnn-decode net.onnx scores.npy") == shares_in(1 * (SCORES[0, 0] >= 0.5))
    assert shares_of("dnn-decode net.onnx scores.npy --threshold 0") == shares_in(
        1 * (SCORES[0, 0] >= 0)
    )


def test_a_threshold_drops_the_rare_classes_of_a_mask():
    write_segmenter()
    shares = np.bincount(SCORES.argmax(1).ravel()) / SCORES[0, 0].size
    found = shares_of("dnn-decode net.onnx scores.npy --threshold 0.2")
    assert sorted(found) == np.flatnonzero(shares >= 0.2).tolist()
    assert 0 < len(found) < len(shares)


def test_one_photo_for_several_samples_gets_a_note():
    write_segmenter()
    Image.new("RGB", (32, 16)).save("photo.png")
    command = "dnn-decode net.onnx --image photo.png scores.npy"
    assert not shell(command).stderr
    notes = shell(f"{command} scores.npy scores.npy").stderr
    assert notes.count(b"every sample is of 32x16 pixels") == 1


def test_the_header_is_written_without_boxes():
    kept = ROOT / "testdata/releases/0.1.0"
    model = kept / "region.onnx"
    report = shell(f"dnn-run {model} {kept}/photo.png | dnn-decode {model} --threshold 2").stdout
    assert report == b"sample  index  score  x  y  width  height  label\n"


def test_blank_lines_are_no_names():
    np.save("scores.npy", np.eye(2, 10, dtype=np.float32))
    Path("names.txt").write_text("a\n \nb\n\n")
    report = shell(f"dnn-decode {FASHION}/model.onnx scores.npy --names names.txt --top 1").stdout
    assert [line.split()[:2] for line in report.splitlines()[1:]] == [[b"a", b"0"], [b"b", b"1"]]


def test_accuracy_and_a_picture_together():
    np.save("scores.npy", np.eye(1, 10, 3, dtype=np.float32))
    np.save("truth.npy", [3])
    options = f"--truth truth.npy --image {FASHION}/samples/bag.png --draw out.png --json"
    assert json_of(f"dnn-decode {FASHION}/model.onnx scores.npy {options}")["accuracy"] == 1
    assert Path("out.png").exists()


def test_mask_of_class_numbers():
    graph = Graph(SCORES.shape)
    graph.save("net.onnx", graph.add("ArgMax", "input", axis=1, keepdims=0))
    np.save("mask.npy", SCORES.argmax(1))
    assert shares_of("dnn-decode net.onnx mask.npy") == shares_in(SCORES.argmax(1))


def test_mask_of_an_nhwc_model():
    scores = SCORES[:, :3].transpose(0, 2, 3, 1)
    write_segmenter(scores)
    shell("dnn-decode net.onnx scores.npy --draw mask.png")
    np.testing.assert_array_equal(Image.open("mask.png"), scores[0].argmax(2))


def test_mask_on_a_letterboxed_photo():
    write_segmenter()
    Image.new("RGB", (320, 160), (0, 0, 0)).save("photo.png")
    shell("dnn-decode net.onnx scores.npy --draw mask.png")
    command = "dnn-decode net.onnx scores.npy --resize letterbox --image photo.png --draw over.png"
    assert shares_of(command) == shares_in(SCORES[0, :, 1:5].argmax(0))
    colours = np.array(Image.open("mask.png").convert("RGB"))[1:5].repeat(40, 0).repeat(40, 1)
    beside_legend = np.s_[:, 60:]
    np.testing.assert_array_equal(
        np.array(Image.open("over.png"))[beside_legend], colours[beside_legend] // 2
    )


def test_raw_integers_get_their_scale_and_softmax():
    graph = Graph((1, 5, 6, 8))
    means = graph.add("Flatten", graph.add("GlobalMaxPool", "input"))
    graph.save(
        "net.onnx", graph.add("Softmax", graph.add("Gemm", means, graph.constant(SCORES[0, :, 0])))
    )
    np.save("input.npy", SCORES)
    shell("dnn-quantize net.onnx input.npy --scheme affine -o q.onnx")
    shell("dnn-run q.onnx input.npy --raw -o raw.npy && dnn-run q.onnx input.npy -o real.npy")
    assert np.load("raw.npy").dtype.itemsize == 1
    expected = dict(enumerate(np.load("real.npy")[0]))
    assert shares_of("dnn-decode q.onnx raw.npy --top 8") == pytest.approx(expected, rel=1e-4)


@needs_zoo
def test_int8_scores_are_probabilities():
    folder = next((ZOO / "tflite").glob("*kws*int8*"))
    model = next(folder.glob("*.tflite"))
    levels = np.load(folder / "expected.npy")[0].astype(int)
    found = shares_of(f"dnn-run {model} {folder}/input.npy | dnn-decode {model} --top 99")
    assert found == dict(enumerate((levels + 128) / 256))


@needs_zoo
def test_labels_are_drawn_above_their_boxes():
    cfg = ZOO / "darknet/yolo-lite-voc/tiny-yolov2-trial3.cfg"
    shell(f"dnn-run {cfg} {PHOTOS}/dog.jpg -o heads.npy")
    Image.new("RGB", (768, 576), "white").save("blank.png")
    command = f"dnn-decode {cfg} heads.npy --image blank.png --top 1 --json --draw drawn.png"
    captions = []
    for label in ["i", "www"]:
        Path("labels.txt").write_text(f"{label}\n" * 20)
        box = json_of(f"{command} --labels labels.txt")["boxes"][0]
        drawn = np.array(Image.open("drawn.png"))
        left, top, bottom = int(box["x"]), int(box["y"]), int(box["y"] + box["height"])
        assert (drawn[top:bottom, left] != 255).any(1).all()
        rows, _ = np.nonzero((drawn == 0).all(2))
        assert top - 20 <= rows.min() and rows.max() < top
        captions.append(len(rows))
    assert captions[0] < captions[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--draw out.png", "needs --image"),
        ("--labels two.txt", "2 labels, but the model has 10"),
        ("--truth ten.npy", "sample 0 has class 10, but the model's are 0 to 9"),
    ],
)
def test_refusal(options, cause):
    np.save("ten.npy", [10])
    Path("two.txt").write_text("a\nb\n")
    np.save("scores.npy", np.zeros((1, 10), np.float32))
    assert cause in refusal(f"dnn-decode {FASHION}/model.onnx scores.npy {options}")
    assert not Path("out.png").exists()
