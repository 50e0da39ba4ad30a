"""Class names in the forms that data sets and frameworks keep them."""

import json
from pathlib import Path

import onnx
import pytest
from support import FASHION, refusal, shell

NAMES = ["zebra", "no", "größe", "jack-o'-lantern", "12", "T-shirt, top", *"fedcba"]
FOLD = f"dnn-fold {FASHION}/model.onnx --labels"


def by_name(names, first=0):
    return sorted(enumerate(names, first), key=lambda entry: entry[1])


def lines(head, row, entries):
    return head + "".join(row.format(*entry) + "\n" for entry in entries)


FORMS = {
    "list": json.dumps,
    "by number": lambda names: json.dumps(dict(by_name(names))),
    "by name": lambda names: json.dumps({name: i for i, name in by_name(names)}),
    "keras": lambda names: json.dumps({i: [f"n0{i}", name] for i, name in by_name(names)}),
    "hugging face": lambda names: json.dumps({"depths": [2], "id2label": dict(by_name(names))}),
    "coco": lambda names: json.dumps(
        {"images": [], "categories": [{"id": i, "name": name} for i, name in by_name(names, 1)]}
    ),
    "python": lambda names: str(dict(by_name(names))),
    "yaml": lambda names: lines(
        "path: ../data # root\ndownload: |\n  names: 3\nnames:\n", "  {}: {}", by_name(names)
    ),
    "yaml list": lambda names: lines("nc: 8\nnames:\n", "- {1}", enumerate(names)),
    "roboflow": lambda names: f"train: ../train\n\nnames: {names}\n\nroboflow:\n  version: 1\n",
    "table": lambda names: lines("id,name\n", '{},"{}"', by_name(names)),
    "table from 1": lambda names: lines("Class Name;Label\n", "{1};{0}", by_name(names, 1)),
    "numbers called class": lambda names: lines("class\tlabel\n", "{}\t{}", by_name(names)),
    "title": lambda names: lines("Our classes, 2024\n;\nindex;name\n;\n", "{};{}", by_name(names)),
    "sorted by pandas": lambda names: lines(
        ";label;name\n", "{};{};{}", [(row, *entry) for row, entry in enumerate(by_name(names))]
    ),
    "camel case": lambda names: lines("ClassId;Name\n", "{};{}", by_name(names, 1)),
    "ids as floats": lambda names: lines("name;id\n", "{1};{0}.0", by_name(names)),
    "header in other words": lambda names: lines("Nr;Art\n", "{};{}", by_name(names)),
    "series of pandas": lambda names: lines(";0\n", "{};{}", by_name(names)),
    "no header": lambda names: lines("", "{};{}", by_name(names)),
    "no header, names first": lambda names: lines("", "{1}\t{0}", by_name(names)),
}


def labels_of(text, path="labels"):
    Path(path).write_text(text)
    result = shell(f"{FOLD} {path}")
    stored = {item.key: item.value for item in onnx.load_from_string(result.stdout).metadata_props}
    return stored["dnn.labels"].splitlines(), result.stderr.decode()


@pytest.mark.parametrize("form", FORMS)
def test_form(form):
    assert labels_of(FORMS[form](NAMES)) == (NAMES, "")


def test_class_folders_that_are_named_by_digits():
    names = ["0", "1", "10", "2"]
    assert labels_of(FORMS["by name"](names), "classes.JSON")[0] == names


@pytest.mark.parametrize(
    "names",
    [
        ["[PAD]", "a", "[UNK]"],
        ["[0, 10)", "[10, 20)", "[20, 30]"],
        ["1,000", "2,000", "3,000"],
        ["1", "2", "0"],
        ["cat", "label, tag", "dog"],
        ["20 km/h", "100 km/h", "30 km/h"],
    ],
)
def test_a_plain_list_stays_as_it_is(names):
    assert labels_of("\n".join(names)) == (names, "")


def test_numbers_that_could_mean_another_order_are_noted():
    labels, said = labels_of("1 cat\n0 dog\n")
    assert labels == ["1 cat", "0 dog"] and "numbered by the order of the" in said
    labels, said = labels_of("id,name\n90,cat\n1,dog\n")
    assert labels == ["dog", "cat"] and "from 1 to 90" in said
    labels, said = labels_of("name,code\ncat,2\ndog,1\n")
    assert labels == ["cat", "dog"] and "if column 2 has the classes' numbers" in said
    assert labels_of("name,row\ncat,1\ndog,2\n") == (["cat", "dog"], "")
    labels, said = labels_of("0  cat\n1  dog\n3  eel\n")
    assert len(labels) == 3 and "have gaps" in said


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("a.csv", "id,name\n1,cat\n0,dog\n1,ant\n", "'cat' and 'ant' both have the number 1"),
        ("a.csv", "index,label,name\n0,1,cat\n1,0,dog\n", "columns 1 and 2 number the classes"),
        ("a.csv", "id,name\n2,cat\n,dog\n0,ant\n", "line 3: has no class number"),
        ("a.json", '{"model": "vit"}', "has no list called names"),
        ("a.json", '["cat",\n', "line 1"),
        ("a.json", "[null]", "entry 1 has no name"),
        ("a.yaml", "names:\n  0: cat\n  0: dog\n", "line 3: this key was given before"),
        ("a.yaml", "names: [cat\nnc: 1\n", "line 2"),
        ("a.yaml", "names: &a [*a]\n", "entry 1 has no name"),
        pytest.param("a.yaml", "[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_refusal(path, text, cause):
    Path(path).write_text(text)
    line = refusal(f"{FOLD} {path}")
    assert f"{path}: " in line and cause in line


@pytest.mark.parametrize("head", ["name", "Label", '"Class name"'])
def test_a_csv_file_of_one_column_may_have_a_header(head):
    assert labels_of(lines(f"{head}\n", '"{1}"', enumerate(NAMES)), "labels.csv") == (NAMES, "")
    assert labels_of("label\ntag\n", "labels.txt") == (["label", "tag"], "")


@pytest.mark.parametrize("count", [9, 10, 11])
def test_firmware_gets_only_labels_that_match_its_scores(count):
    Path("labels.txt").write_text("".join(f"class {index}\n" for index in range(count)))
    notes = shell(f"dnn-emit {FASHION}/model.onnx --labels labels.txt -o net").stderr.decode()
    assert ("NET_LABELS" in Path("net/net.h").read_text()) == (count == 10)
    assert (f"left out: there are {count} labels" in notes) == (count != 10)


def test_a_line_of_one_space_counts_only_in_an_alphabet():
    assert labels_of("<blank>\nä\n \nb\nc\n")[0] == ["<blank>", "ä", "", "b", "c"]
    assert labels_of("cat\n \ndog\n \n \nbee\n")[0] == ["cat", "dog", "bee"]


def test_a_detectors_firmware_gets_no_labels_of_another_count():
    Path("labels.txt").write_text("cat\ndog\n")
    model = FASHION.parent / "detector" / "model.onnx"
    notes = shell(f"dnn-emit {model} --detector yolov8 --labels labels.txt -o net").stderr
    assert b"there are 2 labels" in notes and "NET_LABELS" not in Path("net/net.h").read_text()
