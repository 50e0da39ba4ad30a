"""Names and labels from a model stay text in reports, JSON, SVG, tables and messages."""

import json
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx_models import noise
from support import json_of, refusal, shell

NAMES = {
    "escape": "a\x1b[31m\x07b",
    "eight-bit escape": "a\x9b31m\x85b",
    "lines": "a\nb\rc\u2028d\te f",
    "direction": "a\u202eb\u2066c\u200fd\u061ce",
    "invisible": "a\u00a0b\ufeffc",
    "markup": "</text><x a='\"&amp;]]>\ufffe",
    "format": '%s%n\\"#,;',
    "long": "é" * 3000,
}
REPORTS = [
    "dnn-plan net.onnx",
    "dnn-profile net.onnx x.npy --time",
    "dnn-profile int8.onnx x.npy --against net.onnx",
    "dnn-run net.onnx x.npy | dnn-decode net.onnx",
    "dnn-diff dump dump",
]


@pytest.fixture(name="name", params=NAMES.values(), ids=NAMES)
def model_with_the_name(request):
    """Both layers, their results, their weights and the labels have it, each with a number."""
    name = request.param
    graph = Graph((1, 2, 3, 3))
    graph.save("net.onnx", graph.add("Conv", graph.add("Conv", "input", *weights(1)), *weights(3)))
    model = onnx.load("net.onnx")
    for item in (*model.graph.node, *model.graph.initializer, *model.graph.output):
        item.name = name + item.name
    for node in model.graph.node:
        node.input[:] = [old if old == "input" else name + old for old in node.input]
        node.output[:] = [name + old for old in node.output]
    label = name.replace("\n", "")
    onnx.helper.set_model_props(model, {"dnn.labels": f"{label}0\n{label}1"})
    onnx.save(model, "net.onnx")
    np.save("x.npy", noise(1, 2, 3, 3))
    shell("dnn-quantize net.onnx x.npy --write-formats table.txt -o int8.onnx")
    shell("dnn-run net.onnx x.npy --dump dump")
    return name


def weights(size):
    return noise(2, 2, size, size), noise(2, seed=size)


def harmless_lines(data):
    text = data.decode()
    kinds = {unicodedata.category(letter) for letter in text.replace("\n", "")}
    assert not kinds & {"Cc", "Cf", "Zl", "Zp", "Cn"}, text
    return text.splitlines()


def test_reports_keep_their_columns_and_json_the_exact_name(name):
    for command in REPORTS:
        header, *rows = harmless_lines(shell(command).stdout)
        assert rows and all(len(row.split()) >= len(header.split()) for row in rows)
        (line,) = harmless_lines(shell(f"{command} --json").stdout)
        shown = name.replace("\n", "") if "decode" in command else name
        assert json.dumps(shown)[:-1] in json.dumps(json.loads(line)), command


def test_plots_are_well_formed(name):
    for command in "dnn-plan net.onnx", "dnn-profile net.onnx x.npy":
        shell(f"{command} --plot plot.svg")
        harmless_lines(Path("plot.svg").read_bytes())
        picture = ElementTree.parse("plot.svg").getroot()
        assert not any(element.tag.endswith("}x") for element in picture.iter())
        assert "conv1" in "".join(picture.itertext()), name


def test_messages_are_one_line(name):
    _, _, miss, _ = harmless_lines(shell("dnn-plan net.onnx --budget 1 >/dev/null", 1).stderr)
    assert name[0] in miss
    model = onnx.load("net.onnx")
    model.graph.node[0].op_type = name
    onnx.save(model, "odd.onnx")
    assert len(harmless_lines(refusal("dnn-fold odd.onnx").encode())) == 1


def test_stored_tables_and_profiles_are_read_back(name):
    harmless_lines(Path("table.txt").read_bytes())
    shell("dnn-quantize net.onnx x.npy --formats table.txt --write-formats again.txt -o /dev/null")
    assert Path("again.txt").read_text() == Path("table.txt").read_text()
    rows = json_of("dnn-profile net.onnx x.npy --json --save saved")
    assert json_of("dnn-profile net.onnx --merge saved --json") == rows, name


def test_a_file_name_takes_one_line():
    graph = Graph((1, 2))
    graph.save("net.onnx", graph.add("Relu", "input"))
    Path("in").mkdir()
    np.save("in/a\nb.npy", noise(1, 2))
    shell("dnn-run net.onnx in --names names")
    assert Path("names").read_text() == "in/a?b.npy\n"
