"""dnn-plan against a baseline, and on a terminal."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from support import FASHION, ROOT, ZOO, json_of, needs_zoo, refusal, shell
from terminals import on_screen

MODEL = FASHION / "model.onnx"
CHECK = "dnn-plan m.onnx --whole-layers --baseline memory.json"


def save_chain(*widths, path="m.onnx"):
    graph = Graph([1, 4, 16, 16])
    value = "input"
    for before, width in zip((4, *widths), widths, strict=False):
        value = graph.add("Conv", value, np.ones((width, before, 1, 1)))
    graph.save(path, value)


@pytest.fixture(name="baseline")
def small_baseline():
    save_chain(4, 16, 4)
    shell("dnn-plan m.onnx --whole-layers --json > memory.json")
    return Path("memory.json")


def test_the_layer_that_grew_is_named_first(baseline):
    assert b"as in the baseline" in shell(CHECK).stderr
    save_chain(4, 32, 4)
    growth = 16 * 16 * 16 * 4
    lines = shell(f"{CHECK} --json", status=1).stderr.decode().splitlines()
    assert f"grew by {growth} bytes" in lines[0]
    assert "'conv1' grew: its result is 16x16x32, was 16x16x16" in lines[1]
    assert [re.search("'(.*)'", line)[1] for line in lines[1:]] == ["conv1", "conv2"]
    shell(f"{CHECK} --allow {growth - 1} -o planned.onnx", status=1)
    assert not Path("planned.onnx").exists()
    shell(f"{CHECK} --allow {growth} -o planned.onnx")
    assert Path("planned.onnx").exists()
    save_chain(4, 16, 4, 64)
    assert b"'conv3' is new" in shell(f"{CHECK} --allow 0", status=1).stderr
    save_chain(4, 8, 4)
    assert b"shrank by" in shell(CHECK).stderr


def test_a_baseline_may_be_saved_in_other_ways(baseline):
    report = json.loads(baseline.read_text())
    save_chain(4, 32, 4)
    expected = shell(CHECK, status=1).stderr
    for encoding in "utf-8-sig", "utf-16":
        baseline.write_text(json.dumps(report, indent=2, sort_keys=True), encoding, newline="\r\n")
        assert shell(CHECK, status=1).stderr == expected
    del report["layers"]
    baseline.write_text(json.dumps(report))
    assert b"lists no layers" in shell(CHECK, status=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("operation shape\n", "not a plan's report from --json"),
        ('{"arena_bytes": 5}', "'scratch_bytes'"),
        ('{"arena_bytes": -5, "scratch_bytes": 0}', "'arena_bytes'"),
        ('{"arena_bytes": 5, "scratch_bytes": 0, "layers": [3]}', "entry 1 of 'layers'"),
    ],
)
def test_a_bad_baseline_is_no_pass(baseline, text, cause):
    baseline.write_text(text)
    assert re.search(f"memory.json: .*{cause}", refusal(CHECK))


def test_the_manuals_recipe_passes_and_can_fail():
    page = (ROOT / "man" / "dnn-plan.1.scd").read_text()
    record, check = re.findall(r"^dnn-plan yolo8.onnx .*", page, re.MULTILINE)
    save_chain(4, 16, 4, path="yolo8.onnx")
    shell(f"{record} && {check}")
    save_chain(4, 16, 8, path="yolo8.onnx")
    assert b"'conv2' grew" in shell(check, status=1).stderr
    assert "is for --baseline" in refusal("dnn-plan yolo8.onnx --allow 1K")


@pytest.mark.parametrize("columns", [32, 60, 80, 200])
def test_the_table_fits_and_marks_the_peak(columns):
    command = f"dnn-plan {MODEL} --whole-layers"
    layers = json_of(f"{command} --json")["layers"]
    lines = on_screen(command, columns, NO_COLOR="1").splitlines()
    assert max(map(len, lines)) <= columns
    rows = lines[1 : 1 + len(layers)]
    peak = max(layer["live_bytes"] for layer in layers)
    longest = max(row.count("█") for row in rows)
    for row, layer in zip(rows, layers, strict=True):
        assert layer["layer"].endswith(row.split()[0].removeprefix("..."))
        assert row.endswith(" peak") == (layer["live_bytes"] == peak)
        assert row.count("█") == pytest.approx(layer["live_bytes"] / peak * longest, abs=1)
        number, unit = re.findall(r"([\d.]+) (k?B)", row)[-1]
        shown = float(number) * {"B": 1, "kB": 1000}[unit]
        assert shown == pytest.approx(layer["live_bytes"], rel=0.005)
    assert columns < 80 or "1x16x28x28" in rows[1]


def test_the_terminals_habits_count():
    command = f"dnn-plan {MODEL}"
    assert on_screen(command, LANG="C").isascii()
    assert all(("\33[31m" in line) == ("peak" in line) for line in on_screen(command).splitlines())
    assert on_screen(f"{command} 2>&1 | cat") == shell(f"{command} 2>&1").stdout.decode()
    assert json.loads(on_screen(f"{command} --json")) == json_of(f"{command} --json")


@needs_zoo
def test_a_tflite_model_shows_its_channels_last():
    assert " 1x25x5x64 " in on_screen(f"dnn-plan {ZOO}/tflite/mlperf-kws-int8/*.tflite")
