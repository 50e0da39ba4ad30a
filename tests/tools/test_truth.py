"""Accuracy, against pycocotools and the definitions."""

import contextlib
import io
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from answers import HEIGHT, LABELS, WIDTH, candidates, corners_of, lines_of, settings, write_model
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import WILD, json_of, needs_zoo, refusal, shell

JUDGE = "dnn-decode net.onnx out.npy --names names.txt"
CATEGORY_IDS = [3, 17, 40]


def write_photos(names, sizes=None):
    for name, size in zip(names, sizes or [(8, 6)] * len(names), strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(name)
    Path("names.txt").write_text("".join(f"{name}\n" for name in names))


# Classes

TRUE, GUESSED = [0, 0, 0, 1, 2, 2], [0, 0, 1, 1, 0, 2]
FILES = [f"val/{['Nut', 'hex_bolt', 'washer'][c]}/photo {i}.png" for i, c in enumerate(TRUE)]
PAIRS = [(Path(file).name, c) for file, c in zip(FILES, TRUE, strict=True)][::-1]
CLASS_LISTS = {
    "numbers": "".join(f"{c}\n" for c in TRUE),
    "numpy": "".join(f"{c:.18e}\r\n" for c in TRUE),
    "labels": "\n\n".join(LABELS[c].upper() for c in TRUE),
    "pairs": "".join(f"{file} {c}\n" for file, c in PAIRS),
    "stems": "".join(f"{file[:-4]}\t{LABELS[c]}\n" for file, c in PAIRS),
    "ids": "id,label\n" + "".join(f"{file[:-4]},{c}\n" for file, c in PAIRS),
    "other words": "Bild;Width;ClassId\n" + "".join(f"{file};9;{c}\n" for file, c in PAIRS),
    "table": "Set 1\nLabel;size;File name\n" + "".join(f'{c};9;"{f}"\n' for f, c in PAIRS) + ";;\n",
}


def write_classifier(**properties):
    write_model(np.zeros((1, 3)), **properties)
    np.save("out.npy", np.eye(3, dtype=np.float32)[GUESSED])
    write_photos(FILES)


def assert_accuracy(report):
    assert (report["samples"], report["correct"]) == (6, 4)
    assert [row["accuracy"] for row in report["classes"]] == pytest.approx([2 / 3, 1, 1 / 2])


@pytest.mark.parametrize("form", CLASS_LISTS)
def test_classes_in_a_text_file(form):
    write_classifier(names=dict(enumerate(LABELS)))
    Path("truth.txt").write_text(CLASS_LISTS[form])
    assert_accuracy(json_of(f"{JUDGE} --truth truth.txt --json"))


def test_classes_in_an_npz_file():
    write_classifier()
    np.savez("set.npz", x=np.zeros(3), y=np.uint8(TRUE))
    assert_accuracy(json_of(f"{JUDGE} --truth set.npz:y --json"))
    assert "must be integers" in refusal(f"{JUDGE} --truth set.npz:x")
    assert "FILE.npz:NAME" in refusal(f"{JUDGE} --truth set.npz")


def test_class_folders_go_by_name_or_else_by_order():
    write_classifier(names=dict(enumerate(LABELS)))
    Path("val/Nut").rename("val/nut")  # now after hex_bolt
    write_photos([file.replace("Nut", "nut") for file in FILES])
    assert_accuracy(json_of(f"{JUDGE} --truth $PWD/val/ --json"))
    Path("other.txt").write_text("nut\nscrew\nwasher\n")
    assert "no label is 'hex_bolt'" in refusal(f"{JUDGE} --truth val --labels other.txt")
    shell("rm -r val")
    write_classifier()
    assert_accuracy(json_of(f"{JUDGE} --truth val --json"))
    assert b"assuming that the folders are in the model's" in shell(f"{JUDGE} --truth val").stderr


def test_labels_that_are_numbers():
    write_classifier(names={0: "1", 1: "2", 2: "3"})
    Path("truth.txt").write_text("".join(f"{c + 1}\n" for c in TRUE))
    assert_accuracy(json_of(f"{JUDGE} --truth truth.txt --json"))
    Path("truth.txt").write_text(CLASS_LISTS["numbers"])
    assert "line 4: some numbers are labels" in refusal(f"{JUDGE} --truth truth.txt")


def test_a_miss_is_status_1_and_the_report_is_kept():
    write_classifier()
    np.save("truth.npy", TRUE)
    command = "dnn-decode net.onnx out.npy --truth truth.npy"
    assert shell(f"{command} --min-accuracy 0.66").stdout.split()[:5] == (
        b"samples correct accuracy top top_accuracy".split()
    )
    assert b"0.666667" in shell(f"{command} --min-accuracy 0.67 --per-class -o rows", 1).stderr
    rows = [line.split()[:3] for line in Path("rows").read_text().splitlines()[1:]]
    assert rows == [["0", "3", "2"], ["1", "1", "1"], ["2", "2", "1"]]
    assert "from 0 to 1" in refusal(f"{command} --min-accuracy 67")
    assert "needs --truth" in refusal("dnn-decode net.onnx out.npy --min-accuracy 0.5")


def test_a_pipe_waits_for_its_own_names():
    write_classifier(names=dict(enumerate(LABELS)))
    run = "(cat out.npy; sleep 0.2; cp right.txt names.txt)"
    shell("mv names.txt right.txt && tac right.txt > names.txt")
    assert_accuracy(json_of(f"{run} | dnn-decode net.onnx --names names.txt --truth val --json"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n1\n", "has 2 class numbers, but there are 6 samples"),
        ("0\nscrew\n", "line 2: 'screw' is no class number"),
        ("0\n\n3\n", "line 3: has class 3, but the model's are 0 to 2"),
        ("0\na.png 1\n", "line 2: names a file, unlike"),
        ("a.png 0\na.png 1\n", "line 2: gives 'a.png' a second class"),
        ("a.png,0\n", "has no line for val/Nut/photo 0.png"),
    ],
)
def test_bad_class_lists(text, cause):
    write_classifier()
    Path("truth.txt").write_text(text)
    assert cause in refusal(f"{JUDGE} --truth truth.txt")


# Boxes


def write_detections(seed, photos=6, crowds=True):
    """Whole pixels and coarse scores, so that ties are frequent. Returns the truth."""
    random = np.random.default_rng(seed)
    names = [f"val/images/{i // 3}/{i % 3}.png" for i in range(photos)]
    scales = random.integers(1, 4, photos).tolist()
    ids = random.permutation(photos).tolist() if crowds else range(photos)
    truth = {"info": {}, "images": [], "annotations": []}
    truth["categories"] = [{"id": i, "name": n} for i, n in zip(CATEGORY_IDS, LABELS, strict=True)]
    tables = []
    for number, name, scale in zip(ids, names, scales, strict=True):
        size = {"width": WIDTH * scale, "height": HEIGHT * scale}
        truth["images"].append({"id": number, "file_name": name[11:], **size})
        objects = np.clip(corners_of(candidates(9, random)[0]), 0, [WIDTH, HEIGHT] * 2).round()
        classes = random.choice(3, 9, p=[0.6, 0.2, 0.2])
        for corners, index in list(zip(objects * scale, classes, strict=True))[: number * 3]:
            box = [*corners[:2].tolist(), *(corners[2:] - corners[:2]).tolist()]
            entry = {"image_id": number, "category_id": CATEGORY_IDS[index], "bbox": box}
            entry |= {"area": box[2] * box[3], "iscrowd": int(crowds and random.random() < 0.2)}
            truth["annotations"].append(entry | {"id": len(truth["annotations"]) + 1})
        rows = random.integers(0, 9, 200)
        shifts = random.normal(size=(200, 4)) * random.uniform(0, 2, (200, 1)) ** 3
        scores = random.integers(1, 40, 200) / 40 / (1 + np.abs(shifts).max(1).round())
        found = np.clip(objects[rows] + shifts.round(), 0, None)
        tables.append(np.column_stack([found, scores, classes[rows]]))
    write_model(tables[0][None], **settings("detect", end2end=True))
    np.save("out.npy", np.float32(tables))
    write_photos(names, [(WIDTH * scale, HEIGHT * scale) for scale in scales])
    Path("truth.json").write_text(json.dumps(truth))
    return truth


def write_yolo_labels(truth, as_polygons=False):
    images = {image["id"]: image for image in truth["images"]}
    for entry in truth["annotations"]:
        image = images[entry["image_id"]]
        x, y, width, height = np.divide(entry["bbox"], [image["width"], image["height"]] * 2)
        numbers = [x + width / 2, y + height / 2, width, height]
        if as_polygons:
            numbers = [x, y, x + width, y + height / 2, x + width / 3, y + height]
        path = Path("val/labels", image["file_name"]).with_suffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            print(CATEGORY_IDS.index(entry["category_id"]), *numbers, file=file)


def by_pycocotools(truth, lines):
    """AP by least overlap and class, of the boxes that dnn-decode prints."""
    found = [
        {
            "image_id": image["id"],
            "category_id": truth["categories"][box["index"]]["id"],
            "score": box["score"],
            "bbox": [box[key] for key in ("x", "y", "width", "height")],
        }
        for image, line in zip(truth["images"], lines, strict=True)
        for box in line["boxes"]
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = truth
        coco.createIndex()
        judge = COCOeval(coco, coco.loadRes(found), "bbox")
        judge.evaluate()
        judge.accumulate()
    precisions = judge.eval["precision"][..., 0, -1].mean(1)
    return precisions[:, precisions[0] >= 0]


def assert_precisions(report, theirs):
    assert 0.02 < theirs.mean() < 0.9
    for key, figures in ("map50_95", theirs.mean(0)), ("map50", theirs[0]):
        assert report[key] == pytest.approx(figures.mean(), abs=1e-6)
        assert [row[key] for row in report["classes"]] == pytest.approx(figures, abs=1e-6)


PRINTED = "dnn-decode net.onnx out.npy --image val/images --threshold 0.001"


def printed_boxes(truth):
    lines = {line["sample"]: line for line in lines_of(PRINTED)}
    return [lines[f"val/images/{image['file_name']}"] for image in truth["images"]]


@pytest.mark.parametrize("seed", range(4))
def test_map_from_coco_json(seed):
    truth = write_detections(seed)
    report = json_of(f"{JUDGE} --truth truth.json --json")
    assert_precisions(report, by_pycocotools(truth, printed_boxes(truth)))
    assert json_of(f"{PRINTED} --truth truth.json --json") == report


@pytest.mark.parametrize("as_polygons", [False, True])
def test_map_from_yolo_labels(as_polygons):
    truth = write_detections(5, crowds=False)
    write_yolo_labels(truth, as_polygons)
    result = shell(f"{JUDGE} --truth val/labels --json")
    assert_precisions(json.loads(result.stdout), by_pycocotools(truth, printed_boxes(truth)))
    assert b"1 of 6 photos have no label file" in result.stderr
    shell(f"{JUDGE} --truth val/labels --min-accuracy 0.9", status=1)


def test_categories_go_by_name_and_those_that_the_model_lacks_are_left_out():
    truth = write_detections(0)
    expected = json_of(f"{JUDGE} --truth truth.json --json")
    truth["categories"].append({"id": "1", "name": "rivet"})
    truth["annotations"].append({"image_id": 1.0, "category_id": 1, "bbox": [1, 2, 3, 4]})
    Path("truth.json").write_text(json.dumps(truth))
    assert json_of(f"{JUDGE} --truth truth.json --json") == expected
    Path("other.txt").write_text("a\nb\nc\n")
    assert "give --labels" in refusal(f"{JUDGE} --truth truth.json --labels other.txt")


def test_oriented_boxes_and_key_points_in_labels():
    write_photos(["a.png"], [(WIDTH, HEIGHT)])
    Path("labels").mkdir()
    corners = cv2.boxPoints(((40, 30), (50, 10), 30)) / [WIDTH, HEIGHT]
    Path("labels/a.txt").write_text(" ".join(map(str, [1, *corners.ravel()])))
    for degrees, expected in (30, 1), (210, 1), (-30, 0):
        row = [40, 30, 50, 10, 0.9, 1, np.radians(degrees)]
        write_model(np.array([[row]]), **settings("obb", end2end=True))
        assert json_of(f"{JUDGE} --truth labels --json")["map50_95"] == expected
    Path("labels/a.txt").write_text("1 0.5 0.5 0.5 0.5 0.1 0.1 0.9 0.9")
    row = [24, 16, 72, 48, 0.9, 1, 9, 9, 9, 9]
    write_model(np.array([[row]]), **settings("pose", end2end=True, kpt_shape=[2, 2]))
    assert json_of(f"{JUDGE} --truth labels --json")["map50_95"] == 1


@pytest.mark.parametrize(
    "numbers",
    [
        "0.5 0.5 0.5 0.5 0.1 0.1 2 0.9 0.9 0",
        "0.5 0.5 0.5 0.5" + " 0 0 0" * 4,
        "0.5 0.5 0.5 0.5" + " 0.1 0.1 1" * 17,
        "0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75 0.25 0.5",
    ],
    ids=["two points", "hidden points", "odd count", "polygon"],
)
def test_key_points_in_labels_for_a_model_without_them(numbers):
    write_photos(["a.png"], [(WIDTH, HEIGHT)])
    Path("labels").mkdir()
    Path("labels/a.txt").write_text(f"1 {numbers}")
    write_model(np.array([[[24, 16, 72, 48, 0.9, 1]]]), **settings("detect", end2end=True))
    assert json_of(f"{JUDGE} --truth labels --json")["map50_95"] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nut 0.5 0.5 0.1 0.1", "'nut' is no number"),
        ("3 0.5 0.5 0.1 0.1", "has class 3, but the model's are 0 to 2"),
        ("0 50 50 10 10", "has 50, but its numbers must be fractions"),
        ("0 0.5 0.5 0.1 0.1 0.9", "has 5 numbers after the class"),
        ("0 0.5 0.5 -0.1 0.1", "has a negative size"),
    ],
)
def test_bad_yolo_labels(line, cause):
    write_detections(0, photos=1)
    Path("labels").mkdir()
    assert "no label file NAME.txt" in refusal(f"{JUDGE} --truth labels")
    Path("labels/0.txt").write_text(f"\n{line}\n")
    assert f"labels/0.txt: line 2: {cause}" in refusal(f"{JUDGE} --truth labels")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"images"', '"photos"', 'no list of "images"'),
        ('"annotations"', '"notes"', "has no object in any"),
        ('"id": 17', '"id": 3', "two categories have the id 3"),
        ('"id": 17', '"id": 17.5', "categories[1]: needs a whole number"),
        ('"bbox": [', '"bbox": [1, ', 'annotations[0]: needs a "bbox"'),
        ('"category_id": ', '"category_id": 9', 'its "category_id" is not listed'),
        ("0/0.png", "0/9.png", "for val/images/0/0.png"),
        ("]}", "", "line 1"),
    ],
)
def test_bad_coco_json(old, new, cause):
    Path("bad.json").write_text(json.dumps(write_detections(0, photos=2)).replace(old, new))
    assert cause in refusal(f"{JUDGE} --truth bad.json")
    assert "give --names" in refusal("dnn-decode net.onnx out.npy --truth truth.json")


@needs_zoo
@pytest.mark.slow
def test_yolox_nano_on_coco():
    model, folder = WILD / "models" / "yolox-nano-onnx.onnx", WILD / "coco"
    shell(f"dnn-fold {model} --detector yolox --bgr --std 1 --letterbox-fill 114 -o net.onnx")
    shell(f"dnn-run net.onnx {folder}/images --names names.txt -o out.npy")
    report = json_of(f"{JUDGE} --truth {folder}/labels --json")
    assert report["map50_95"] == pytest.approx(0.34, abs=0.015)
    lines = lines_of(f"dnn-decode net.onnx out.npy --image {folder}/images --threshold 0.001")
    truth = {"info": {}, "categories": [{"id": i} for i in range(80)], "annotations": []}
    truth["images"] = [{"id": i} for i in range(len(lines))]
    for number, line in enumerate(lines):
        photo = Path(line["sample"])
        for row in (folder / "labels" / f"{photo.stem}.txt").read_text().splitlines():
            index, *fractions = map(float, row.split())
            x, y, width, height = np.multiply(fractions, Image.open(photo).size * 2)
            entry = {"id": len(truth["annotations"]) + 1, "image_id": number, "iscrowd": 0}
            entry |= {"category_id": int(index), "area": width * height}
            entry["bbox"] = [x - width / 2, y - height / 2, width, height]
            truth["annotations"].append(entry)
    assert_precisions(report, by_pycocotools(truth, lines))


# Masks


def write_masks(classes, save):
    """Returns what is true and what is found, in photos of twice the model's size."""
    random = np.random.default_rng(0)
    scores = random.normal(size=(2, classes, 6, 8))
    write_model(scores[:1], shape=(1, 3, 6, 8))
    np.save("out.npy", np.float32(scores))
    write_photos(["images/a.jpg", "images/b.jpg"], [(16, 12)] * 2)
    found = scores.argmax(1).repeat(2, 1).repeat(2, 2)
    true = np.where(random.random(found.shape) < 0.3, 0, found)
    Path("masks").mkdir(exist_ok=True)
    for name, mask in zip("ab", true, strict=True):
        save(mask).save(f"masks/{name}.png")
    return true, found


def with_palette(mask):
    image = Image.fromarray(np.uint8(mask))
    image.putpalette([200, 9, 9, 0, 0, 0, 7, 90, 7, 1, 2, 3])
    return image


def assert_ious(true, found):
    report = json_of(f"{JUDGE} --truth masks --json")
    ious = [
        ((true == c) & (found == c)).sum() / ((true == c) | (found == c)).sum()
        for c in np.unique(found)
    ]
    assert [row["iou"] for row in report["classes"]] == pytest.approx(ious)
    assert report["miou"] == pytest.approx(np.mean(ious))
    assert report["pixel_accuracy"] == pytest.approx((true == found).mean())


@pytest.mark.parametrize(
    ("classes", "save"),
    [
        (4, with_palette),
        (4, lambda mask: Image.fromarray(np.uint16(mask))),
        (4, lambda mask: Image.fromarray(np.uint8(mask)).convert("RGBA")),
        (2, lambda mask: Image.fromarray(np.uint8(mask * 255))),
        (2, lambda mask: Image.fromarray(mask > 0)),
    ],
)
def test_miou(classes, save):
    assert_ious(*write_masks(classes, save))


@pytest.mark.parametrize("classes", [2, 4])
def test_unlabelled_pixels_do_not_count(classes):
    is_labelled = np.arange(16) > 4
    true, found = write_masks(
        classes, lambda mask: Image.fromarray(np.uint8(np.where(is_labelled, mask, 255)))
    )
    assert_ious(true[..., is_labelled], found[..., is_labelled])


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda mask: with_palette(mask).convert("RGB"), "has colours"),
        (lambda mask: with_palette(mask[1:]), "has 16x11 pixels, but its photo has 16x12"),
        (lambda mask: Image.fromarray(np.uint8(mask + 1)), "has class 4"),
    ],
)
def test_bad_masks(save, cause):
    write_masks(4, save)
    assert f"masks/a.png: {cause}" in refusal(f"{JUDGE} --truth masks")
    Path("masks/a.png").unlink()
    assert "no PNG of the same name as images/a.jpg" in refusal(f"{JUDGE} --truth masks")


@pytest.mark.parametrize("shape", [(1, 3, 6, 8), (1, 6, 8, 3)])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_a_mask_need_not_have_the_inputs_order(shape, order):
    true, found = write_masks(4, with_palette)
    scores = np.load("out.npy").transpose(order).copy()
    write_model(scores[:1], shape=shape)
    np.save("out.npy", scores)
    assert_ious(true, found)


def test_a_raw_mask_whose_axes_were_moved_twice_is_refused():
    write_masks(4, with_palette)
    write_model(np.ones((1, 6, 8, 4)), shape=(1, 3, 6, 8))
    np.save("out.npy", np.ones((2, 8, 4, 6), np.float32))
    assert "without --raw" in refusal(f"{JUDGE} --truth masks")
