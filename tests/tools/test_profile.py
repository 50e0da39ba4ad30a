"""dnn-profile's figures against NumPy and ONNX Runtime, and its looks on a terminal."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import numpy_helper
from opencl import needs_opencl
from support import FASHION, json_of, refusal, run_onnxruntime, shell, sqnr
from terminals import on_screen

MODEL = FASHION / "model.onnx"
SAMPLES = FASHION / "samples"
RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(6, 3, 9, 11)).astype(np.float32)
FIRST, SECOND = RANDOM.normal(size=(8, 3, 3, 3)), RANDOM.normal(size=(4, 8, 1, 1))


def write_net(second=SECOND, path="net.onnx"):
    graph = Graph((1, 3, 9, 11))
    hidden = graph.add("Relu", graph.add("Conv", "input", FIRST, np.arange(8.0)))
    pooled = graph.add("MaxPool", hidden, kernel_shape=[2, 2])
    graph.save(path, graph.add("Conv", pooled, second))
    np.save("input.npy", INPUTS)


def rows_of(command):
    return {row["tensor"]: row for row in json_of(f"dnn-profile {command} --json")}


def tensors_of(path, names, samples=INPUTS):
    """Inner tensors from ONNX Runtime, over all the samples."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    known = {info.name: info for info in [*model.graph.value_info, *model.graph.output]}
    outputs = [onnx.ValueInfoProto.FromString(known[name].SerializeToString()) for name in names]
    del model.graph.output[:]
    model.graph.output.extend(outputs)
    onnx.save(model, "opened.onnx")
    runs = [run_onnxruntime("opened.onnx", sample[None]) for sample in samples]
    return [np.concatenate(parts) for parts in zip(*runs, strict=True)]


def constants_of(path):
    return {item.name: numpy_helper.to_array(item) for item in onnx.load(path).graph.initializer}


def test_ranges():
    write_net()
    rows = rows_of("net.onnx input.npy")
    names = ["relu1", "maxpool2", "conv3"]
    for name, values in zip(names, tensors_of("net.onnx", names), strict=True):
        row = rows[name]
        assert [row["min"], row["max"]] == pytest.approx([values.min(), values.max()], rel=1e-5)
        assert row["median"] == pytest.approx(np.median(values), rel=1 / 16)


@pytest.mark.parametrize(
    ("given", "numbers"),
    [("conv0:maxpool2", [2, 3, 4, 5]), (":relu1", [1, 2, 3, 4]), ("6:", [6, 7]), ("input", [1])],
)
def test_layers(given, numbers):
    write_net()
    assert [
        row["row"] for row in rows_of(f"net.onnx input.npy --layers {given}").values()
    ] == numbers


@pytest.mark.parametrize("bits", [8, 5])
def test_saturations_and_accumulators(bits):
    write_net()
    shell(f"dnn-quantize net.onnx input.npy --activation-bits {bits} -o q.onnx")
    np.save("loud.npy", 3 * INPUTS)
    rows, constants = rows_of("q.onnx loud.npy"), constants_of("q.onnx")
    names = ["relu1/unrounded", "conv3/unrounded", "conv0"]
    hidden, last, sums = tensors_of("q.onnx", names, 3 * INPUTS)
    for name, values in [("input", 3 * INPUTS), ("relu1", hidden), ("conv3", last)]:
        levels = np.rint(values / constants[f"{name}/scale"])
        lowest = 0 if name == "relu1" else -(1 << bits - 1)
        expected = np.count_nonzero((levels < lowest) | (levels >= lowest + (1 << bits)))
        assert rows[name]["saturated"] == expected > 0
        assert rows[name]["type"] == ("uint" if name == "relu1" else "int") + str(bits)
    assert rows["maxpool2"]["saturated"] == 0
    levels = sums / constants["input/scale"] / constants["constant0/scale"][:, None, None]
    needed = 1 + int(max(levels.max(), -levels.min() - 1)).bit_length()
    assert rows["relu1"]["acc_seen"] == needed <= rows["relu1"]["acc_bits"]


def test_cumulative_sqnr():
    write_net()
    shell("dnn-quantize net.onnx input.npy -o q.onnx")
    rows = rows_of("q.onnx input.npy --against net.onnx")
    ours, theirs = (tensors_of(path, ["conv3"])[0] for path in ["q.onnx", "net.onnx"])
    assert rows["conv3"]["cumulative_sqnr"] == pytest.approx(sqnr(ours, theirs), abs=0.01)
    assert rows["relu1"]["cumulative_sqnr"] > 30  # whatever gains it was given
    assert rows["maxpool2"]["own_sqnr"] == "inf"


def test_own_sqnr_blames_the_layer_at_fault():
    write_net(SECOND * 1.1, "off.onnx")
    write_net()
    model = onnx.load("off.onnx")
    model.graph.initializer[1].CopyFrom(
        numpy_helper.from_array(np.zeros(8, np.float32), "constant1")
    )
    onnx.save(model, "off.onnx")
    rows = rows_of("off.onnx input.npy --against net.onnx")
    ours, theirs = (tensors_of(path, ["relu1"])[0] for path in ["off.onnx", "net.onnx"])
    assert rows["relu1"]["own_sqnr"] == pytest.approx(sqnr(ours, theirs), abs=0.01)
    assert rows["conv3"]["own_sqnr"] == pytest.approx(20, abs=0.01)
    assert rows["conv3"]["cumulative_sqnr"] < 10
    assert [name for name, row in rows.items() if row["mark"] == "worst"] == ["relu1"]


@pytest.mark.parametrize(
    "backend", ["cpu", pytest.param("opencl", marks=[needs_opencl, pytest.mark.release_only])]
)
def test_time(backend):
    write_net()
    rows = rows_of(f"net.onnx input.npy --time --backend {backend}")
    macs = {"input": 0, "relu1": 7 * 9 * FIRST.size, "maxpool2": 0, "conv3": 6 * 8 * SECOND.size}
    assert {name: row["macs"] for name, row in rows.items()} == macs
    assert rows["relu1"]["weight_bytes"] == 4 * (FIRST.size + 8)
    assert rows["relu1"]["ms"] > 0
    assert sum(row["time_share"] for row in rows.values()) == pytest.approx(1, abs=0.01)
    assert rows["conv3"]["max"] == pytest.approx(
        tensors_of("net.onnx", ["conv3"])[0].max(), rel=1e-5
    )


@pytest.mark.parametrize("is_quantized", [False, True])
def test_parts_from_gnu_parallel_merge_exactly(is_quantized):
    shell(
        f"dnn-quantize {MODEL} {SAMPLES}/bag.png -o net.onnx"
        if is_quantized
        else f"cp {MODEL} net.onnx"
    )
    table = shell(f"dnn-profile net.onnx {SAMPLES} --save whole.json").stdout
    shell(
        f"find {SAMPLES} -type f | HOME=$PWD parallel -N2"
        " dnn-profile net.onnx {} --threads 1 --save part{#}.json -o /dev/null"
    )
    merged = shell("dnn-profile net.onnx $(printf -- '--merge %s ' part*.json) --save all.json")
    assert merged.stdout == table
    shell(
        "dnn-profile net.onnx --merge part3.json --merge part1.json --save -"
        " | dnn-profile net.onnx --merge part2.json --merge - --save other.json"
    )
    assert Path("all.json").read_bytes() == Path("whole.json").read_bytes()
    assert Path("other.json").read_bytes() == Path("whole.json").read_bytes()


def on_terminal(options, columns=200, **settings):
    return on_screen(f"dnn-profile {options} 2>/dev/null", columns, **settings).splitlines()


def test_terminal():
    write_net()
    np.save("two.npy", np.where(INPUTS > 2, 5, -1).astype(np.float32))
    header, row = on_terminal("net.onnx two.npy --layers input")
    assert re.fullmatch("█·{10}[▁-▇]", row.split()[header.split().index("histogram")])
    assert on_terminal("net.onnx two.npy", LANG="C")[1].isascii()
    assert max(map(len, on_terminal("net.onnx two.npy", columns=80, NO_COLOR="1"))) <= 80
    piped = shell("dnn-profile net.onnx two.npy").stdout
    assert piped.isascii() and len({len(line.split()) for line in piped.splitlines()}) == 1


def test_colour_marks_the_worst_unless_it_is_unwanted():
    write_net()
    shell("dnn-quantize net.onnx input.npy -o q.onnx")
    options = "q.onnx input.npy --against net.onnx"
    lines = on_terminal(options)
    assert [line for line in lines if "\33[" in line] == [line for line in lines if "worst" in line]
    assert on_terminal(options, NO_COLOR="1") == [re.sub("\33.*?m", "", line) for line in lines]
    assert (
        "worst" in "".join(lines) and "\33" not in shell(f"dnn-profile {options}").stdout.decode()
    )


def test_a_narrow_terminal_keeps_the_clipping_beside_the_errors():
    write_net()
    shell("dnn-quantize net.onnx input.npy -o q.onnx")
    lines = on_terminal("q.onnx input.npy --against net.onnx", columns=64)
    header = next(line.split() for line in lines if line.startswith("row"))
    assert "clipped" in header and "type" not in header


def test_plot():
    graph = Graph((1, 3, 9, 11))
    graph.nodes.append(onnx.helper.make_node("Relu", ["input"], ["a<b>&c"]))
    graph.save("net.onnx", "a<b>&c")
    np.save("input.npy", INPUTS)
    np.save("loud.npy", 4 * INPUTS)
    shell("dnn-quantize net.onnx input.npy -o q.onnx")
    shell("set +o pipefail; dnn-profile q.onnx loud.npy --plot plot.svg | true")
    root = ElementTree.parse("plot.svg").getroot()
    texts = list(root.itertext())
    assert "a<b>&c" in texts and any("% clipped" in text for text in texts)
    assert len([item for item in root if item.get("fill") == "#d62728"]) > 1


def test_an_error_in_the_data_is_one_line_about_the_data():
    write_net()
    np.save("small.npy", INPUTS[..., :5])
    Path("cut.png").write_bytes((SAMPLES / "bag.png").read_bytes()[:100])
    for name in ["small.npy", "cut.png"]:
        line = refusal(f"dnn-profile net.onnx {name} --save kept --plot plot")
        assert line.startswith(f"dnn-profile: {name}: ") and "net.onnx" not in line
    assert not Path("kept").exists() and not Path("plot").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--layers conv0:nothing", "'nothing' is no tensor"),
        ("--layers 5:2", "row 5 comes after row 2"),
        (f"--against {MODEL}", "model.onnx: takes float32 1x1x28x28"),
        ("--save - --plot -", "standard output"),
    ],
)
def test_refusal_comes_before_the_run(options, cause):
    write_net()
    assert cause in refusal(f"dnn-profile net.onnx {SAMPLES} {options}")
