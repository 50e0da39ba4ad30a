"""What each release stored opens whole, and means what it meant. See keep_release.py."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import (
    BUILD,
    ROOT,
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    quoted,
    refusal,
    run_onnxruntime_on_each,
    shell,
)

RELEASES = sorted((ROOT / "testdata" / "releases").glob("*.*.*"))


def kept(pattern, is_wanted=None):
    found = (path for release in RELEASES for path in release.glob(pattern))
    paths = sorted(filter(is_wanted, found))
    assert paths, pattern
    return pytest.mark.parametrize("path", paths, ids=lambda path: "/".join(path.parts[-2:]))


def metadata_of(path):
    return {item.key: item.value for item in onnx.load(path).metadata_props}


def rows_of(table):
    lines = (line.split("#")[0].split() for line in Path(table).read_text().splitlines())
    return [line for line in lines if line]


def test_every_documented_key_is_kept():
    manual = (ROOT / "man" / "dnn-formats.5.scd").read_text()
    models = [path for release in RELEASES for path in release.rglob("*.onnx")]
    keys = {key for path in models for key in metadata_of(path)}
    assert keys == set(re.findall(r"^\*(dnn\.\w+)\*$", manual, re.MULTILINE))


def test_every_kind_of_plan_is_kept():
    models = [path for release in RELEASES for path in release.rglob("*.onnx")]
    plans = [metadata_of(path).get("dnn.plan", "") for path in models]
    words = {word for plan in plans for word in re.findall(r"^[a-z]+", plan, re.MULTILINE)}
    assert words >= {"recompute", "memory", "fused", "kept", "turned", "relieved", "strips"}


@kept("**/*.onnx")
def test_metadata_survives_a_tool(path):
    shell(f"dnn-plan {path} -o again.onnx")
    before, after = metadata_of(path), metadata_of("again.onnx")
    before.pop("dnn.plan", None)
    assert before.items() <= after.items()


@kept("*.onnx", lambda path: metadata_of(path).get("dnn.rounding", "even") == "even")
def test_a_model_that_rounds_as_onnx_gives_onnxruntimes_results(path):
    samples = path.parent / "input.npy"
    expected = run_onnxruntime_on_each(path, np.load(samples))
    assert_close(arrays_of(f"dnn-run {path} {samples}"), expected)


@kept("*.json")
def test_a_photo_is_preprocessed_rounded_and_decoded_as_it_was(path):
    model = path.with_suffix(".onnx")
    now = json_of(f"dnn-run {model} {path.parent}/photo.png | dnn-decode {model} --top 3 --json")
    then = json.loads(path.read_text())
    kind = "boxes" if "boxes" in then else "classes"
    assert len(then[kind]) == 3
    for ours, theirs in zip(now[kind], then[kind], strict=True):
        assert ours["label"] == theirs.pop("label")
        assert {key: ours[key] for key in theirs} == pytest.approx(theirs, rel=1e-4, abs=1e-6)


@kept("*", lambda path: (path / "output.npy").exists())
def test_a_model_gives_the_results_of_its_own_runtime(path):
    expected = np.load(path / "output.npy")
    check = assert_close if expected.dtype == np.float32 else assert_same
    check(arrays_of(f"dnn-run {path}/model.onnx {path}/input.npy"), [expected])


@kept("**/*.onnx", lambda path: "dnn.plan" in metadata_of(path))
def test_a_stored_plan_is_used(path):
    arena = int(re.search(r"^arena (\d+)$", metadata_of(path)["dnn.plan"], re.MULTILINE)[1])
    if "cortex" in path.name:
        result = shell(f"dnn-emit {path} --json -o net | tee figures.json")
    else:
        result = shell(f"dnn-run {path} {path.parent}/input.npy --stats figures.json")
    assert b"plan" not in result.stderr
    assert json.loads(Path("figures.json").read_text())["arena_bytes"] == arena


@kept("*.profile")
def test_a_profile_is_read_whole(path):
    shell(f"dnn-profile {path.with_suffix('.onnx')} --merge {path} --save again.profile")
    assert json.loads(Path("again.profile").read_text()) == json.loads(path.read_text())


@kept("formats*.txt")
def test_a_table_pins_every_format(path):
    np.save("other.npy", 50 * np.load(path.parent / "input.npy"))
    scheme = path.stem.partition("-")[2] or "qformat"
    options = f"--scheme {scheme} --formats {path} --write-formats again.txt"
    shell(f"dnn-quantize {path.parent}/float.onnx other.npy {options} -o /dev/null")
    assert rows_of("again.txt") == rows_of(path)


@kept("dump")
def test_a_dump_is_compared_layer_by_layer(path):
    shell(f"dnn-run {path.parent}/shift.onnx {path.parent}/input.npy --raw --dump now")
    assert len(json_of(f"dnn-diff now {path} --json")) == len(list(path.glob("*.npy")))


def is_same_word(now, then):
    """Floats differ a little between machines."""
    if all(re.fullmatch(r"-?\d+\.\d+", word) for word in (now, then)):
        return float(now) == pytest.approx(float(then), rel=1e-3)
    return now == then


def continues(now, then):
    return len(now) >= len(then) and all(map(is_same_word, now, then))


@kept("*.printed")
def test_a_program_and_a_script_print_what_they_did(path):
    """Lines may have been added, and so may columns at the end of a line."""
    version = path.parent.name
    command = {
        "program": BUILD / "tests" / f"program-{version}",
        "script": ROOT / "tests" / "releases" / version / "script.sh",
    }[path.stem]
    lines = map(str.split, shell(quoted(command, path.parent)).stdout.decode().splitlines())
    for then in map(str.split, path.read_text().splitlines()):
        assert any(continues(now, then) for now in lines), then


def test_later_versions_are_refused():
    release = RELEASES[-1]
    model = onnx.load(release / "float.onnx")
    onnx.helper.set_model_props(model, {"dnn.version": "99"})
    onnx.save(model, "later.onnx")
    assert "newer" in refusal("dnn-fold later.onnx")
    profile = json.loads((release / "float.profile").read_text()) | {"dnn_profile": 99}
    Path("later.profile").write_text(json.dumps(profile))
    assert "newer" in refusal(f"dnn-quantize {release}/float.onnx --profile later.profile")
