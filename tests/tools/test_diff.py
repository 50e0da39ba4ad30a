"""dnn-diff on dumps, and on a board's memory."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import FASHION, refusal, shell, sqnr

IMAGE = next(iter(sorted((FASHION / "samples").iterdir())))


@pytest.fixture(name="made", scope="module")
def make_dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    shell(
        f"cd {folder} && dnn-quantize {FASHION}/model.onnx {FASHION}/samples --scheme qformat -o q"
        f" && dnn-run {FASHION}/model.onnx {IMAGE} --dump float -o /dev/null"
        f" && dnn-run q {IMAGE} --dump real -o /dev/null"
        f" && dnn-run q {IMAGE} --raw --dump raw -o /dev/null"
    )
    return folder


@pytest.fixture(name="layers")
def link_dumps(made):
    """The raw dump's layers, each with its integers."""
    for name in "float", "real", "raw":
        Path(name).symlink_to(made / name)
    layers = json.loads(Path("raw/.layers.json").read_text())["layers"]
    return [layer | {"levels": np.load(f"raw/{layer['file']}")} for layer in layers]


def planar(levels):
    return np.ascontiguousarray(levels.transpose(0, 3, 1, 2) if levels.ndim == 4 else levels)


def report(arguments, status=0):
    result = shell(f"dnn-diff {arguments} --json", status)
    return json.loads(result.stdout), result.stderr.decode()


def test_a_raw_dump_means_what_the_plain_one_holds(layers):
    for pair in "raw real", "real raw":
        rows, _ = report(pair)
        assert [row["layer"] for row in rows] == [layer["name"] for layer in layers]


def test_layers_are_paired_by_name(layers):
    rows, note = report("raw float --min-sqnr 200", status=1)
    index = json.loads(Path("float/.layers.json").read_text())["layers"]
    floats = {layer["name"]: np.load(f"float/{layer['file']}") for layer in index}
    expected = {
        layer["name"]: sqnr(planar(layer["levels"]) * layer["scale"], floats[layer["name"]])
        for layer in layers
        if layer["name"] in floats
    }
    assert len(expected) > 3
    assert {row["layer"]: row["sqnr_db"] for row in rows} == pytest.approx(expected, abs=0.01)
    assert f"layer '{next(iter(expected))}'" in note


def test_a_boards_files_show_the_first_wrong_element(layers):
    Path("board").mkdir()
    for number, layer in enumerate(layers[1:], 1):
        levels = planar(layer["levels"])
        if number >= 2:
            levels.flat[-1] ^= 1
        if number == 2:
            levels[0, 3, 1, 2] = 77
        stem = Path(layer["file"]).stem
        levels.tofile(f"board/{stem if number % 2 else stem[4:]}.bin")
    rows, note = report("board raw --type int8 --layout nchw", status=1)
    assert [row["differing"] for row in rows[:3]] == [0, 2, 1]
    was = layers[2]["levels"][0, 1, 2, 3]
    assert f"layer '{layers[2]['name']}'" in note
    assert f"element 0,1,2,3 is 77, not {was};" in note


def test_one_file_holds_a_layer_or_all(layers):
    Path("all.bin").write_bytes(b"".join(layer["levels"].tobytes() for layer in layers))
    assert len(report("all.bin raw --type int8")[0]) == len(layers)

    layer = layers[1]
    bits = int(-np.log2(layer["scale"]))
    layer["levels"].astype(np.int16).tofile("one.bin")
    one = f"--type int16 --layer '{layer['name']}'"
    report(f"one.bin raw {one}")
    report(f"- real {one} --layout nhwc --frac-bits {bits} < <(cat one.bin)")
    report(f"one.bin raw/{layer['file']} --type int16")
    report(f"one.bin real {one} --layout nhwc --frac-bits {bits + 1}", status=1)
    report(f"one.bin raw {one} --frac-bits {bits + 1}", status=1)
    report(f"one.bin raw {one} --layout nchw", status=1)


def test_npy_arrays_of_another_layout(layers):
    np.save("nchw.npy", planar(layers[1]["levels"]))
    report(f"- raw/{layers[1]['file']} --layout nchw < <(cat nchw.npy)")
    report(f"raw/{layers[1]['file']} nchw.npy --layout nhwc --reference-layout nchw")


def test_what_does_not_fit_is_refused(layers):
    layer = layers[1]
    layer["levels"].tofile("one.bin")
    one = f"--layer '{layer['name']}'"
    Path("empty").mkdir()
    for arguments, cause in {
        f"one.bin raw {one} --type int16": "truncated",
        f"<(cat one.bin one.bin) raw {one} --type int8": "accounts for",
        "one.bin raw --type int8": "--layer",
        f"one.bin real {one} --type int8": "--frac-bits",
        "one.bin raw --layer none --type int8": "has no layer 'none'",
        f"raw/{layer['file']} raw {one} --type int8": "is an npy array",
        "empty raw": "no file for any layer",
        "real real --frac-bits 2": "holds floats",
    }.items():
        assert cause in refusal(f"dnn-diff {arguments}"), arguments


@pytest.mark.parametrize(
    ("old", "new"), [('"version": 1', '"version": 2'), ('"file": "', '"file": "../'), ("[", "")]
)
def test_a_damaged_index_is_refused(layers, old, new):
    del layers
    shell("cp -rL raw bad")
    index = Path("bad/.layers.json")
    index.write_text(index.read_text().replace(old, new))
    assert "bad/.layers.json" in refusal("dnn-diff raw bad")


def test_integers_that_a_double_cannot_tell_apart():
    np.save("even.npy", np.array([2**53, 2**60]))
    np.save("odd.npy", np.array([2**53 + 1, 2**60]))
    shell("dnn-diff odd.npy odd.npy")
    assert b"element 0 is" in shell("dnn-diff odd.npy even.npy", status=1).stderr
