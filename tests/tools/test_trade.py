"""dnn-plan --trade lists a front of memory against time, whose options make each plan again."""

from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import FASHION, json_of, refusal, shell
from terminals import on_screen
from test_memories import save_random, total_of
from test_variants import save_excited

MODEL = FASHION / "model.onnx"
ALLOWED = "--stream-rows --recompute 30"


def checked_trade(model, options=""):
    points = json_of(f"dnn-plan {model} --trade {options} --json")
    assert points[0]["relative_time"] == 1
    for faster, smaller in pairwise(points):
        assert smaller["bytes"] < faster["bytes"]
        assert smaller["relative_time"] > faster["relative_time"]
    for point in points:
        plan = json_of(f"dnn-plan {model} {point['options']} --json")
        assert point["bytes"] == total_of(plan)
        assert all(plan[key] == point[key] for key in ("arena_bytes", "macs", "steps"))
    smallest = json_of(f"dnn-plan {model} {options} --smallest --json")
    assert points[-1]["bytes"] <= total_of(smallest)
    return points


@pytest.mark.parametrize(
    ("seed", "options"),
    list(enumerate(["", ALLOWED, "--weight-mode resident", "--target device", "--target rv32imc"])),
)
def test_random_graphs(seed, options):
    save_random(seed)
    assert {point["estimated_cycles"] for point in checked_trade("m.onnx", options)} == {None}


def test_only_what_is_allowed_is_used():
    save_excited()
    plain, allowed = checked_trade("m.onnx"), checked_trade("m.onnx", ALLOWED)
    assert not any(word in point["options"] for point in plain for word in ALLOWED.split()[:2])
    assert plain[-1]["macs"] == allowed[0]["macs"] < allowed[-1]["macs"] <= 1.3 * plain[0]["macs"]
    assert allowed[-1]["bytes"] < plain[-1]["bytes"] / 2
    assert any("--budget" in point["options"] for point in allowed)


def test_the_cycles_are_those_of_the_emitted_code():
    save_excited()
    shell("dnn-quantize m.onnx x.npy --no-tuning -o q.onnx")
    points = checked_trade("q.onnx", f"--target cortex-m4 {ALLOWED}")
    assert len(points) > 2
    for point in points:
        report = json_of(f"dnn-emit q.onnx {point['options']} --json -o net")
        assert report["ram_bytes"] == point["bytes"]
        assert report["estimated_cycles"] == point["estimated_cycles"]
        cycles = point["relative_time"] * points[0]["estimated_cycles"]
        assert cycles == pytest.approx(point["estimated_cycles"])


def test_the_table_and_the_plot_have_every_point():
    command = f"dnn-plan {MODEL} --trade --stream-rows --direct"
    points = json_of(f"{command} --json")
    options = [point["options"] for point in points]
    lines = shell(f"{command} --plot trade.svg").stdout.decode().splitlines()
    assert lines[0].split() == list(points[0])
    assert [line.split(maxsplit=7)[-1] for line in lines[1:]] == options
    marks = ElementTree.parse("trade.svg").findall("{*}g")[::2]  # the others are in the key
    assert [mark.find("{*}title").text for mark in marks] == options
    circles = [mark.find("{*}circle") for mark in marks]
    for faster, smaller in pairwise(circles):
        assert all(0 < float(smaller.get(axis)) <= float(faster.get(axis)) for axis in ("cx", "cy"))
    rows = on_screen(command, 80).splitlines()[-len(points) :]
    assert all(row.endswith(end) and len(row) <= 80 for row, end in zip(rows, options, strict=True))


@pytest.mark.parametrize("option", ["--smallest", "--budget 1M", "--memory a=1M", "-o out.onnx"])
def test_options_for_one_plan_are_refused(option):
    assert option.split()[0] in refusal(f"dnn-plan {MODEL} --trade {option} --plot trade.svg")
    assert not list(Path().iterdir())
