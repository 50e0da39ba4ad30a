"""A plan over several memories fits them, and computes what a plan in one does."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from graphs import Graph, RandomGraph
from opencl import needs_opencl
from support import FASHION, arrays_of, assert_same, json_of, quoted, refusal, shell
from terminals import on_screen
from test_variants import save_excited

MODEL = FASHION / "model.onnx"
PHOTO = FASHION / "samples" / "bag.png"
ODD_NAMES = ['a "b" */ \\', "<é&>=$@^%s??/ "]


def total_of(figures):
    return figures["arena_bytes"] + figures["scratch_bytes"]


def memory_options(sizes, names="abc"):
    return quoted(*(f"--memory={name}={size}" for name, size in zip(names, sizes, strict=False)))


def just_enough(command, *faster_sizes):
    """Options whose last memory has the size that the message about too small a one gives."""
    message = shell(f"{command} {memory_options([*faster_sizes, 1])}", status=1).stderr.decode()
    return memory_options([*faster_sizes, re.search(r"needs (\d+) bytes of '.'", message)[1]])


def check_sizes(figures):
    assert all(memory["bytes"] <= memory["limit_bytes"] for memory in figures["memories"])
    assert sum(memory["bytes"] for memory in figures["memories"]) == total_of(figures)


def save_random(seed):
    graph = RandomGraph(seed, layers=16)
    graph.save("m.onnx")
    np.save("x.npy", graph.samples())


WAYS = ["", "--smallest --recompute 100", "--stream-rows", "--whole-layers", "--no-reuse"]


def tightest(way):
    return way if way in ("--whole-layers", "--no-reuse") else f"{way} --smallest"


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_keep_their_bits(seed):
    save_random(seed)
    way = WAYS[seed % len(WAYS)]
    expected = arrays_of(f"dnn-run m.onnx x.npy {way}")
    least = total_of(json_of(f"dnn-plan m.onnx --json {tightest(way)}"))
    faster = [least // 3] if seed % 2 else [least // 7, least // 4]
    for memories in memory_options([*faster, "1G"]), just_enough(f"dnn-plan m.onnx {way}", *faster):
        figures = json_of(f"dnn-plan m.onnx {way} {memories} --json")
        check_sizes(figures)
        assert_same(arrays_of(f"dnn-run m.onnx x.npy {way} {memories}"), expected)
        shell(f"dnn-plan m.onnx {way} {memories} -o planned.onnx")
        assert not shell("dnn-run planned.onnx x.npy --stats stats.json -o y.npy").stderr
        assert json.loads(Path("stats.json").read_text())["arena_bytes"] == figures["arena_bytes"]
        assert_same(arrays_of("cat y.npy"), expected)


@pytest.mark.parametrize("backend", ["reference", pytest.param("opencl", marks=needs_opencl)])
def test_other_backends(backend):
    run = f"dnn-run {MODEL} {PHOTO} --backend {backend}"
    assert_same(arrays_of(f"{run} --memory a=20K --memory b=1M"), arrays_of(run))


@pytest.mark.parametrize("busy_first", [False, True])
def test_the_busier_of_two_tensors_gets_the_fast_memory(busy_first):
    graph = Graph([1, 1, 16, 16])
    first, second = (graph.add("Conv", "input", np.full((16, 1, 1, 1), i)) for i in (1.0, 2.0))
    busy, idle = (first, second) if busy_first else (second, first)
    reduced = graph.add("Conv", busy, np.ones((1, 16, 7, 7)), pads=[3] * 4)
    graph.save("m.onnx", reduced, graph.add("Conv", idle, np.ones((1, 16, 1, 1))))
    plan = "dnn-plan m.onnx --target generic --no-reuse --json"
    figures = json_of(f"{plan} --memory fast=16K --memory slow=1M")
    homes = [layer["memory"] for layer in figures["layers"] if layer["shape"] == "16x16x16"]
    assert homes == (["fast", "slow"] if busy_first else ["slow", "fast"])
    assert figures["memories"][0]["accesses"] == 16 * 16 * 16 * (1 + 7 * 7)


def test_the_layers_of_emitted_code_work_in_the_fast_memory_while_the_input_waits():
    graph = Graph([1, 4, 64, 16])
    value = "input"
    for _ in range(3):
        value = graph.add("Conv", value, np.ones((4, 4, 3, 3)), pads=[1] * 4)
    graph.save("m.onnx", graph.add("GlobalAveragePool", value))
    figures = json_of("dnn-plan m.onnx --target generic --memory a=4K --memory b=1M --json")
    assert figures["memories"][1]["bytes"] == 4 * 64 * 16 * 4
    assert {layer["memory"] for layer in figures["layers"][1:]} == {"a"}


def test_a_first_memory_that_is_large_enough_changes_nothing():
    plain = json_of(f"dnn-plan {MODEL} --json")
    spread = json_of(f"dnn-plan {MODEL} --json {memory_options([total_of(plain), '1M'])}")
    assert [memory["bytes"] for memory in spread["memories"]] == [total_of(plain), 0]
    assert spread["steps"] == plain["steps"]


def test_nothing_is_recomputed_if_all_fits_the_fastest_memory():
    save_excited()
    plain = json_of("dnn-plan m.onnx --json")
    plan = "dnn-plan m.onnx --json --recompute 30"
    roomy = json_of(f"{plan} {memory_options([total_of(plain), '1M'])}")
    tight = json_of(f"{plan} {memory_options([total_of(plain) // 2, '1M'])}")
    assert plain["macs"] == roomy["macs"] < tight["macs"]


def test_the_plan_shrinks_to_fit_and_keeps_a_budget():
    default, least = (total_of(json_of(f"dnn-plan {MODEL} --json {x}")) for x in ("", "--smallest"))
    room = (default + least) // 2
    assert room < default
    check_sizes(json_of(f"dnn-plan {MODEL} --json {memory_options([room // 2] * 2)}"))
    roomy = memory_options([room // 2, "1M"])
    assert total_of(json_of(f"dnn-plan {MODEL} --json {roomy} --budget {room}")) <= room
    assert b"over the budget" in shell(f"dnn-plan {MODEL} {roomy} --budget 1K", status=1).stderr


@pytest.mark.parametrize(
    "command", ["dnn-plan m.onnx -o out", "dnn-emit m.onnx -o out", "dnn-run m.onnx x.npy -o out"]
)
def test_the_advice_on_memories_that_are_too_small_works(command):
    save_excited()
    memories = "--memory a=40kB --memory b=60kB"
    message = shell(f"{command} {memories}", status=1).stderr.decode()
    if "dnn-run" not in command:
        assert not Path("out").exists()
        shell(f"{command} {memories} {re.search(r'(--recompute [0-9]+) would fit', message)[1]}")
    needed = re.search(r"needs (\d+) bytes of 'b'", message)[1]
    shell(f"{command} --memory a=40kB --memory b={needed}")


def test_names_stay_text():
    plan = f"dnn-plan {MODEL} {memory_options(['20K', '1M'], ODD_NAMES)}"
    figures = json_of(f"{plan} --json --plot arena.svg")
    assert [memory["name"] for memory in figures["memories"]] == ODD_NAMES
    texts = list(ElementTree.parse("arena.svg").getroot().itertext())
    assert all(any(text.startswith(f"{name}: ") for text in texts) for name in ODD_NAMES)
    piped = shell(plan)
    for table in piped.stdout, piped.stderr:
        assert len({len(line.split(maxsplit=10)) for line in table.decode().splitlines()}) == 1
    screen = on_screen(plan, 120)
    assert all(f"{m['name']}: {m['bytes']} of" in screen for m in figures["memories"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--memory 64K", "like sram=256K"),
        ("--memory =64K", "like sram=256K"),
        ("--memory a=0", "a size"),
        (f"--memory {'a' * 64}=1M", "63 bytes"),
        ("--memory $'a\\nb=1M'", "printable"),
        ("--memory a=1M --memory a=2M", "'a' is given twice"),
        (memory_options(["1M"] * 9, "abcdefghi"), "at most 8"),
        ("--memory a=1M --separate-buffers", "--memory and --separate-buffers"),
    ],
)
def test_senseless_memories_are_refused(options, cause):
    assert cause in refusal(f"dnn-plan {MODEL} {options}")


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"memories\n0\n\d+", "memories\n0\n64", "lies in two memories"),
        (r"memories\n0\n\d+", "memories\n0\n65", "in the wrong place"),
        (r"memory \d+ a", "memory 9000 a", "'a' is overfilled"),
        (r"homes \d", "homes 2", "in no memory"),
        (r"homes", "", "memories are malformed"),
    ],
)
def test_the_checker_finds_a_damaged_plan(pattern, replacement, cause):
    shell(f"dnn-plan {MODEL} --memory a=20K --memory b=1M -o planned.onnx")
    model = onnx.load("planned.onnx")
    (plan,) = (item for item in model.metadata_props if item.key == "dnn.plan")
    plan.value = re.sub(pattern, replacement, plan.value)
    onnx.save(model, "planned.onnx")
    assert cause in shell(f"dnn-run planned.onnx {PHOTO} -o y.npy").stderr.decode()
    assert_same(arrays_of("cat y.npy"), arrays_of(f"dnn-run {MODEL} {PHOTO}"))
