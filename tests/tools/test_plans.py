"""Every kind of plan computes the same results, in the bytes that it reports."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from graphs import Graph, RandomGraph
from support import (
    FASHION,
    WILD,
    ZOO,
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    needs_zoo,
    quoted,
    refusal,
    run_onnxruntime,
    shell,
)

MODEL = quoted(FASHION / "model.onnx")
LAYOUT = WILD / "models/rapid-layout.onnx"

KINDS = [
    "",
    "--smallest",
    "--smallest --stream-rows",
    "--target device --smallest",
    "--target device --separate-buffers",
]

# The most MB for each of KINDS. The last are what OpenCV needed on a device in 2017.
CEILINGS = {
    "topologies/bvlc_alexnet.prototxt": [1.5, 0.76, 0.45, 1.3, 2.6],
    "topologies/bvlc_googlenet.prototxt --shape 1x3x227x227": [2.6, 1.15, 1.1, 2.6, 8.76],
    "topologies/inception5h_reconstructed.pb --shape 1x224x224x3": [2.6, 1.1, 1.05, 2.6, 8.65],
    "topologies/squeezenet_v1.1.prototxt": [2.0, 0.8, 0.4, 1.5, 5.07],
    "topologies/ResNet-50-deploy.prototxt": [4.8, 1.6, 1.6, 4.6, 10.43],
    "torch/enet-cityscapes/enet-model.net --shape 1x3x256x512": [11.8, 10.8, 1.9, 11.0, 26.24],
    "topologies/tiny-yolo-voc.cfg": [3.5, 2.4, 0.6, 3.8],
}


def planned_bytes(model, options=""):
    figures = json_of(f"dnn-plan {model} {options} --json")
    return figures["arena_bytes"] + figures["scratch_bytes"]


def run_poisoned(model, options, raw=""):
    """The outputs, after checking that the run took the bytes that dnn-plan reports."""
    figures = json_of(f"dnn-plan {model} {options} --json")
    outputs = arrays_of(
        f"DNN_POISON=1 dnn-run {model} input.npy {options} {raw} --stats stats.json"
    )
    stats = json.loads(Path("stats.json").read_text())
    assert stats["arena_bytes"] == figures["arena_bytes"] >= figures["lower_bound_bytes"]
    assert "--target" in options or stats["scratch_bytes"] == figures["scratch_bytes"]
    return outputs


def assert_plans_agree(model, kinds):
    """With the plan without reuse for the same target, bit for bit."""
    expected = {}
    for options in kinds:
        target = "".join(re.findall(r"--target \S+", options))
        raw = "--raw" if "generic" in target else ""
        if target not in expected:
            expected[target] = arrays_of(f"dnn-run {model} input.npy {target} {raw} --no-reuse")
        assert_same(run_poisoned(model, options, raw), expected[target])


def save_random(seed, layers=20):
    graph = RandomGraph(seed, layers=layers)
    graph.save("model.onnx")
    np.save("input.npy", graph.samples())


def save_input(*shape):
    sample = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    np.save("input.npy", sample)
    return sample


@pytest.mark.parametrize("seed", range(300, 320))
def test_random_graphs(seed):
    save_random(seed)
    if seed % 4 == 0:
        shell("dnn-quantize model.onnx input.npy -o model.onnx")
    smallest, default, whole = (
        planned_bytes("model.onnx", option) for option in ("--smallest", "", "--whole-layers")
    )
    assert smallest <= min(default, whole)
    budget = f"--budget {(smallest + whole) // 2}"
    assert_plans_agree("model.onnx", [*KINDS[1:], budget, "--target generic --smallest"])


@needs_zoo
@pytest.mark.parametrize("model", CEILINGS)
def test_published_networks_stay_below_their_ceilings(model):
    for options, ceiling in zip(KINDS, CEILINGS[model], strict=False):
        figures = json_of(f"dnn-plan {quoted(ZOO)}/{model} {options} --json")
        assert figures["arena_bytes"] + figures["scratch_bytes"] < ceiling * 1e6, options
        assert "device" not in options or figures["steps"] <= 250


@needs_zoo
@pytest.mark.parametrize(
    "model",
    [
        model if "squeezenet" in model else pytest.param(model, marks=pytest.mark.slow)
        for model in CEILINGS
    ],
)
def test_published_networks_give_the_results_without_reuse(model):
    weights = "" if "enet-model" in model else "--random-weights"
    shell(f"dnn-fold {quoted(ZOO)}/{model} {weights} -o model.onnx")
    save_input(
        *(
            dim.dim_value
            for dim in onnx.load("model.onnx").graph.input[0].type.tensor_type.shape.dim
        )
    )
    assert_plans_agree("model.onnx", [*KINDS, "--whole-layers"])


@pytest.mark.skipif(not LAYOUT.exists(), reason="needs the models that DNN_WILD names")
@pytest.mark.parametrize(
    ("options", "ceiling"),
    [("--stream-rows", 6.9), ("--smallest --stream-rows", 5.99)],
    ids=["the rough search stops short", "placement leaves a gap in one group"],
)
def test_a_percent_or_two_is_not_lost(options, ceiling):
    assert planned_bytes(quoted(LAYOUT), options) < ceiling * 1e6


@pytest.mark.parametrize("kind", ["GlobalAveragePool", "GlobalMaxPool"])
@pytest.mark.parametrize("bits", [0, 8, 16])
def test_a_global_pool_never_holds_its_input(kind, bits):
    graph = Graph([1, 1, 60, 40])
    filters = np.random.default_rng(1).normal(size=(300, 1, 3, 3))
    graph.save("model.onnx", graph.add(kind, graph.add("Conv", "input", filters)))
    sample = save_input(1, 1, 60, 40)
    if bits:
        shell(f"dnn-quantize model.onnx input.npy --activation-bits {bits} -o model.onnx")
    ours = run_poisoned("model.onnx", "--smallest")
    assert_close(ours, run_onnxruntime("model.onnx", sample), 2e-2 if bits else 1e-5)
    if bits:  # a device's program has the pool in one piece
        assert_same(ours, run_poisoned("model.onnx", "--target device"))
    assert planned_bytes("model.onnx", "--smallest") < 58 * 38 * 300 / 8


def test_operations_written_breadth_first_are_reordered():
    graph = Graph([1, 4, 16, 16])
    wide = [graph.add("Conv", "input", np.full((64, 4, 1, 1), i / 99)) for i in range(100)]
    narrow = [graph.add("Conv", value, np.ones((1, 64, 1, 1))) for value in wide]
    graph.save("model.onnx", graph.add("Concat", *narrow, axis=1))
    sample = save_input(1, 4, 16, 16)
    figures = json_of("dnn-plan model.onnx --whole-layers --json")
    assert figures["lower_bound_bytes"] == (4 + 64 + 100) * 16 * 16 * 4
    assert_close(run_poisoned("model.onnx", "--smallest"), run_onnxruntime("model.onnx", sample))


def test_the_branch_that_frees_most_goes_first():
    graph = Graph([1, 1, 10, 10])
    peaked = graph.add("Conv", "input", np.ones((50, 1, 1, 1)))
    peaked = graph.add("Conv", peaked, np.ones((1, 50, 1, 1)))
    level = graph.add("Conv", "input", np.ones((40, 1, 1, 1)))
    graph.nodes.insert(0, graph.nodes.pop())
    graph.save("model.onnx", level, peaked)
    figures = json_of("dnn-plan model.onnx --whole-layers --json")
    assert figures["lower_bound_bytes"] == (1 + 50 + 1) * 10 * 10 * 4


def test_a_batch_runs_one_image_after_another():
    batch = f"{MODEL} --shape 6x1x28x28"
    save_input(6, 1, 28, 28)
    assert_plans_agree(batch, KINDS)
    assert planned_bytes(batch, "--smallest") < 3 * planned_bytes(MODEL, "--smallest")


def test_streamed_rows_need_no_more_for_a_taller_image():
    graph = Graph([1, 3, "height", 32])
    value = graph.add("Conv", "input", np.ones((8, 3, 3, 3)))
    graph.save("model.onnx", graph.add("MaxPool", value, kernel_shape=[2, 2], strides=[2, 2]))
    short, tall = (
        planned_bytes("model.onnx", f"--shape 1x3x{height}x32 --smallest --stream-rows")
        for height in (100, 10_000)
    )
    assert tall < 1.1 * short


def test_budgets_trade_steps_for_bytes():
    smallest = planned_bytes(MODEL, "--smallest")
    steps = []
    for budget in smallest, smallest * 3 // 2, smallest * 10:
        figures = json_of(f"dnn-plan {MODEL} --budget {budget} --json")
        assert figures["arena_bytes"] + figures["scratch_bytes"] <= budget
        steps.append(figures["steps"])
    assert steps[0] > steps[1] > steps[2]


def test_a_missed_budget_is_explained_and_writes_no_model():
    smallest = planned_bytes(MODEL, "--smallest")
    Path("old.onnx").write_text("old")
    message = shell(f"dnn-plan {MODEL} --budget 1.5kB -o old.onnx", status=1).stderr.decode()
    assert f"needs {smallest} bytes, {smallest - 1500} over the budget of 1500" in message
    assert Path("old.onnx").read_text() == "old"
    missed = shell(f"dnn-plan {MODEL} --whole-layers --budget 1K --json", status=1)
    figures = json.loads(missed.stdout)
    shares = re.findall(r"(\S+) \((\d+) bytes\)", missed.stderr.decode())
    assert shares[0] == ("/net/stem/stem.0/Conv", str(16 * 28 * 28 * 4))
    assert sum(int(share) for _, share in shares) == figures["lower_bound_bytes"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--budget 1.5XB", "must be a size"),
        ("--budget 0", "must be a size"),
        ("--budget -1", "must be a size"),
        ("--smallest --whole-layers", "exclude each other"),
        ("--stream-rows --whole-layers", "needs a plan by rows"),
        ("--stream-rows --separate-buffers", "needs a plan by rows"),
        ("--separate-buffers --target host", "is for --target device"),
        ("--plot -", "a file of its own"),
        ("--plot absent/plot.svg", "absent/plot.svg"),
    ],
)
def test_bad_options(options, cause):
    assert cause in refusal(f"dnn-plan {MODEL} {options}")


def test_the_table_adds_up():
    header, *lines = shell(f"dnn-plan {MODEL} --smallest").stdout.decode().splitlines()
    *rows, total = (dict(zip(header.split(), line.split(), strict=True)) for line in lines)
    assert (rows[1]["shape"], rows[1]["macs"]) == ("28x28x16", str(28 * 28 * 16 * 9))
    assert rows[1]["weight_bytes"] == str(16 * 10 * 4)
    for column in "macs", "weight_bytes", "steps":
        assert sum(int(row[column]) for row in rows) == int(total[column])
    figures = json_of(f"dnn-plan {MODEL} --smallest --json")
    assert max(int(row["live_bytes"]) for row in rows) == figures["lower_bound_bytes"]
    assert [row["layer"] for row in figures["layers"]] == [row["layer"] for row in rows]


def test_the_plot_escapes_names_and_shows_every_layer():
    graph = Graph([1, 2, 9, 9])
    value = graph.add("Conv", graph.add("Tanh", "input"), np.ones((4, 2, 3, 3)))
    graph.nodes[0].name = "</title><a href='&'>\x01\ufffe" + "é" * 30
    graph.save("model.onnx", value)
    shell("dnn-plan model.onnx --smallest --plot plot.svg")
    titles = ElementTree.parse("plot.svg").findall(".//{*}title")
    names = {title.text.partition(": rows")[0] for title in titles}
    assert names == {"input", "conv1", "</title><a href='&'>????" + "é" * 30}


@pytest.mark.parametrize("options", [*KINDS, "--budget 50kB", "--target cortex-m4"])
def test_plans_are_repeatable_and_survive_storing(options):
    first, second = (
        shell(f"MALLOC_PERTURB_={fill} dnn-plan {MODEL} {options} -o -").stdout for fill in (1, 200)
    )
    assert first == second
    save_input(1, 1, 28, 28)
    raw = "--raw" if "cortex" in options else ""
    assert shell(f"dnn-run - input.npy {raw} --stats stats.json", stdin=first).stderr == b""
    stats = json.loads(Path("stats.json").read_text())
    assert stats["arena_bytes"] == json_of(f"dnn-plan {MODEL} {options} --json")["arena_bytes"]


def damaged(text, random):
    """The plan with two lines swapped, or a number replaced by its neighbour or by another."""
    lines = [line.split() for line in text.splitlines()]
    table = [line for line in lines if len(line) == 3]
    first, second = (table[i] for i in random.integers(len(table), size=2))
    column = random.integers(3)
    match random.integers(3):
        case 0:
            first[:], second[:] = list(second), list(first)
        case 1:
            first[column] = str(int(first[column]) + random.choice([-1, 1, 64]))
        case _:
            first[column] = second[column]
    return "".join(" ".join(line) + "\n" for line in lines)


@pytest.mark.parametrize("seed", range(400, 406))
def test_a_damaged_plan_is_replaced_or_harmless(seed):
    save_random(seed, layers=10)
    expected = arrays_of("dnn-run model.onnx input.npy --no-reuse")
    shell("dnn-plan model.onnx --smallest -o planned.onnx")
    model = onnx.load("planned.onnx")
    (entry,) = (entry for entry in model.metadata_props if entry.key == "dnn.plan")
    sound, random, rejections = entry.value, np.random.default_rng(seed), 0
    for _ in range(15):
        entry.value = damaged(sound, random)
        onnx.save(model, "damaged.onnx")
        assert_same(arrays_of("DNN_POISON=1 dnn-run damaged.onnx input.npy 2> notes"), expected)
        rejections += "planning again" in Path("notes").read_text()
    assert rejections > 0


@pytest.mark.release_only
def test_ten_thousand_layers():
    graph = Graph([1, 8, 8, 8])
    value, filters = "input", graph.constant(np.ones((8, 8, 3, 3)))
    for _ in range(5000):
        value = graph.add("Mul", value, graph.add("Conv", value, filters, pads=[1] * 4))
    graph.save("model.onnx", value)
    figures = json_of("dnn-plan model.onnx --smallest --json")
    assert figures["arena_bytes"] < 2 * 8 * 8 * 8 * 4


def test_a_plan_for_a_core_does_not_change_the_results():
    samples = FASHION / "samples"
    shell(f"dnn-quantize {FASHION}/model.onnx {samples} --std 255 -o int8.onnx")
    shell("dnn-plan int8.onnx --target cortex-m4 -o core.onnx")
    for raw in "", "--raw":
        expected = arrays_of(f"dnn-run int8.onnx {samples} {raw}")
        assert_same(arrays_of(f"dnn-run core.onnx {samples} {raw}"), expected)
        assert_same(arrays_of(f"dnn-run int8.onnx {samples} {raw} --target generic"), expected)
    assert b"planning for the host" in shell(f"dnn-run core.onnx {samples}").stderr
    assert not shell(f"dnn-run core.onnx {samples} --raw").stderr


def test_a_missed_budget_gives_the_layers_whole_names():
    message = shell(f"dnn-plan {MODEL} --budget 1K -o /dev/null", status=1).stderr.decode()
    named = re.findall(r"(/net/\S+) \(\d+ bytes\)", message)
    assert len(named) == 4
    assert set(named) <= {node.name for node in onnx.load(MODEL).graph.node}
