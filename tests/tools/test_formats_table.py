"""The table of formats: written, edited as people do, and read back."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import numpy_helper
from support import arrays_of, assert_close, refusal, run_onnxruntime_on_each, shell, sqnr

QUANTIZE = "dnn-quantize model.onnx samples.npy"
HEADER = "layer frac_w frac_din frac_dout\n"


@pytest.fixture(autouse=True)
def model(in_scratch_folder):
    """conv0 feeds conv3 through a pool, and conv3 feeds conv4."""
    random = np.random.default_rng(0)
    gains = np.geomspace(0.02, 1, 6)
    graph = Graph((1, 2, 8, 8))
    weights = random.standard_normal((6, 2, 3, 3)) * gains[:, None, None, None]
    result = graph.add("Relu", graph.add("Conv", "input", weights / 4, gains / 4))
    result = graph.add("MaxPool", result, kernel_shape=[2, 2], strides=[2, 2])
    weights = random.standard_normal((4, 6, 1, 1)) / gains[:, None, None]
    result = graph.add("Conv", result, weights / 40)
    graph.save("model.onnx", graph.add("Conv", result, random.standard_normal((3, 4, 1, 1)) / 4))
    np.save("samples.npy", random.standard_normal((20, 2, 8, 8), np.float32))


def fractions_in(path):
    """Per layer, from the scales that the ONNX nodes around it read."""
    graph = onnx.load(path).graph
    constants = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
    makers = {node.output[0]: node for node in graph.node}
    readers = {node.input[0]: node for node in graph.node}
    rows = {}
    for node in (node for node in graph.node if node.op_type == "Conv"):
        after = node
        while after.op_type != "QuantizeLinear":
            after = readers[after.output[0]]
        sources = (makers[node.input[1]], makers[node.input[0]], after)
        rows[node.name] = [int(-np.log2(constants[source.input[1]])) for source in sources]
    return rows


def test_the_table_says_what_the_model_holds():
    shell(f"{QUANTIZE} --scheme qformat --write-formats table.txt -o fixed.onnx")
    header, *rows = (line.split() for line in Path("table.txt").read_text().splitlines()[1:])
    assert header[:4] == HEADER.split()
    assert {row[0]: list(map(int, row[1:4])) for row in rows} == fractions_in("fixed.onnx")


@pytest.mark.parametrize(
    "options",
    [
        "--scheme qformat",
        "--scheme pipecnn",
        "--scheme affine",
        "",
        "--no-tuning",
        "--activation-bits 6",
    ],
)
def test_an_unchanged_table_gives_the_same_model(options):
    first = shell(f"{QUANTIZE} {options} --write-formats table.txt").stdout
    assert shell(f"{QUANTIZE} {options}").stdout == first
    assert shell(f"{QUANTIZE} {options} --formats table.txt").stdout == first


def test_widened_formats_survive_the_table():
    first = shell(f"{QUANTIZE} --min-sqnr 42 --write-formats table.txt")
    assert b"widened" in first.stderr
    assert shell(f"{QUANTIZE} --formats table.txt").stdout == first.stdout


@pytest.mark.parametrize(
    "text",
    [
        "layer frac_w frac_din frac_dout\nconv3 5 4 2\n",
        "\ufefffrac_w\r\n\r\nLayer;FRAC_DOUT;Frac_W;frac_din\r\nconv3;2;5;4\r\n;;",
        'frac_din,frac_dout,layer,frac w,remark\n# tried 3\n 4 , 2 ,"conv3",5.0,"low, but safe"\n',
        "layer\tfrac_w\tfrac_din\tfrac_dout\nconv0\t\t\t4\nconv3   +5  auto  2  // typed\n",
        "frac_w frac_din frac_dout\n- - -\n5 4 -\n- 2 -\n",
        "layer frac_w frac_din frac_dout\n2 5 4 2",
        "layer frac_w frac_din frac_dout\nmaxpool2 - 4 -\nconv3 5 - 2",
        "Board 2 in May\nlayer frac_w frac_din frac_dout\nconv3 5 4 2",
    ],
)
def test_tables_as_people_write_them(text):
    Path("table.txt").write_text(text, newline="")
    shell(f"{QUANTIZE} --scheme qformat --formats table.txt -o fixed.onnx")
    rows = fractions_in("fixed.onnx")
    assert rows["conv3"] == [5, 4, 2]
    assert (rows["conv0"][2], rows["conv4"][1]) == (4, 2)


@pytest.mark.parametrize(
    ("scheme", "text", "message"),
    [
        (
            "qformat",
            HEADER + "conv0 7 5 4\n\nconv3 7 3 4",
            "line 4: .* do not chain: frac_din is 3.* 'conv0' on line 2 is 4.* write 4 here",
        ),
        ("qformat", HEADER + "conv3 2 1 6", "line 2: .*shift .* is -3.* frac_dout 3 or less"),
        ("qformat", HEADER + "conv3 30 20 1", "line 2: .*shift .* is 49.* frac_dout 18 or more"),
        ("pipecnn", HEADER + "conv3 3 7 4", "line 2: .*of the bias.* is -1.* frac_dout 2 or less"),
        ("pipecnn", HEADER + "conv3 7 -4 3", "line 2: .*shift .* is 0.* frac_dout 2 or less"),
        ("pipecnn", "layer frac_w frac_dout bias\nconv0 12 3 byte", "'conv0'.* frac_w 8 or less"),
        ("qformat", HEADER + "conv9 7 4 3", "line 2: no layer with weights is named 'conv9'"),
        ("qformat", HEADER + "conv3 7 4 3\nconv3 7 4 3", "line 3: .* on line 2 too"),
        ("qformat", HEADER + "conv3 7 4.5 3", "line 2: frac_din is '4.5': write a whole"),
        ("qformat", "layer,frac_w\nconv3,#REF!", "line 2: frac_w is '#REF!'"),
        ("qformat", HEADER + "conv3 7 4", "line 2 has 3 cells, and the header 4"),
        ("qformat", HEADER + '"conv3 7 4 3', "line 2 .* quote open"),
        ("qformat", "layer frac_w frac_out\nconv3 7 3", "line 1: there is no column 'frac_out'"),
        ("qformat", "conv3 7 4 3\n" + HEADER, "line 1 is a row above the header on line 2"),
        ("qformat", "frac_w\n7", "line 2: the row names no layer"),
        ("qformat", "conv3 7 4 3", "no line is a header"),
        ("qformat", "# dnn-quantize formats 3\n" + HEADER, "line 1: .* newer"),
        ("affine", HEADER + "conv3 7 4 3", "line 2: .*affine .* no fractional bits"),
        ("shift", "layer scale_dout\nconv3 0.1", "line 2: scale_dout needs --scheme affine"),
        ("affine", "layer scale_dout\nconv3 -1", "line 2: scale_dout is '-1': write a number"),
        ("affine", "layer zero_dout\nconv3 4", "line 2: zero_dout needs a scale"),
        ("affine", "layer scale_din zero_din\n1 0.1 128", "line 2: zero_din is 128.* -128 to 127"),
        ("affine", "layer scale_din scale_dout\n2 - 0.5\n3 0.25 -", "line 3: .* write 0.5 here"),
        ("shift", "layer bits_w\nmaxpool2 16", "line 2: 'maxpool2' has no weights"),
        ("shift", "layer bits_din\ninput 16", "line 2: 'input' has no input"),
        ("shift", "layer bits_w bits_din\nconv3 8 32", "line 2: .*make bits_w 32 or -"),
        ("shift", "layer bits_w\nconv3 24", "line 2: .* from 4 to 16, or 32 for floats"),
        ("pipecnn", "layer bits_w\nconv3 32", "line 2: .* all that PipeCNN has"),
    ],
)
def test_a_wrong_table_is_refused_with_the_line_and_the_fix(scheme, text, message):
    Path("table.txt").write_text(text)
    line = refusal(f"{QUANTIZE} --scheme {scheme} --formats table.txt -o fixed.onnx")
    assert re.search(message, line), line
    assert not Path("fixed.onnx").exists()


def test_a_format_that_clips_much_gets_a_note():
    Path("table.txt").write_text(HEADER + "conv0 - 7 -")
    notes = shell(f"{QUANTIZE} --scheme qformat --formats table.txt -o fixed.onnx").stderr
    clipped = float(re.search(rb"'input' clips ([\d.]+)%", notes)[1])
    assert abs(clipped - 100 * np.mean(np.abs(np.load("samples.npy")) > 1)) < 1


@pytest.mark.parametrize("name", ['a;b, "c" #d', "//x", "two\nlines", "-"])
def test_any_layer_name_survives(name):
    model = onnx.load("model.onnx")
    model.graph.node[0].name = name
    onnx.save(model, "model.onnx")
    first = shell(f"{QUANTIZE} --write-formats table.txt").stdout
    assert shell(f"{QUANTIZE} --formats table.txt").stdout == first


def rounding_of(path, tensor):
    """The scale and the zero point that a tensor is rounded with, or None."""
    constants = {item.name: item for item in onnx.load(path).graph.initializer}
    names = [f"{tensor}/{part}" for part in ("scale", "zero_point")]
    if names[0] not in constants:
        return None
    return tuple(numpy_helper.to_array(constants[name]) for name in names)


def test_the_affine_scheme_keeps_a_scale_and_a_zero_point():
    Path("table.txt").write_text("Layer;Scale din;zero_din;scale_dout\nconv0;0,04;-3;2.5E-2\n")
    shell(f"{QUANTIZE} --scheme affine --formats table.txt -o fixed.onnx")
    assert rounding_of("fixed.onnx", "input") == (np.float32(0.04), -3)
    assert rounding_of("fixed.onnx", "relu1") == (np.float32(0.025), -128)


@pytest.mark.parametrize("scheme", ["shift", "affine"])
@pytest.mark.parametrize(
    ("row", "float_layers", "float_tensors"),
    [
        ("conv3 32 - -", {"conv3"}, set()),
        ("conv0 32 32 -", {"conv0"}, {"input"}),
        ("conv0 - - 32", {"conv3"}, {"relu1", "maxpool2"}),
        ("conv4 - - 32", set(), {"conv4"}),
    ],
)
def test_a_width_of_32_leaves_floats(scheme, row, float_layers, float_tensors):
    Path("table.txt").write_text(f"layer bits_w bits_din bits_dout\n{row}")
    command = f"{QUANTIZE} --scheme {scheme}"
    shell(f"{command} --formats table.txt --write-formats all.txt -o fixed.onnx")
    graph = onnx.load("fixed.onnx").graph
    stored = {item.name for item in graph.initializer}
    layers = (node for node in graph.node if node.op_type == "Conv")
    assert {node.name for node in layers if node.input[1] in stored} == float_layers
    tensors = "input", "relu1", "maxpool2", "conv3", "conv4"
    assert {name for name in tensors if not rounding_of("fixed.onnx", name)} == float_tensors
    ours, samples = arrays_of("dnn-run fixed.onnx samples.npy"), np.load("samples.npy")
    assert_close(ours, run_onnxruntime_on_each("fixed.onnx", samples), 0.02)
    assert sqnr(ours[0], run_onnxruntime_on_each("model.onnx", samples)[0]) > 12
    assert Path("all.txt").read_text().startswith("# dnn-quantize formats 2\n")
    assert shell(f"{command} --formats all.txt").stdout == Path("fixed.onnx").read_bytes()


@pytest.mark.parametrize("scheme", ["shift", "affine"])
def test_a_row_can_name_a_swish(scheme):
    """It feeds a sum, so no layer with weights has it as its input or its result."""
    random = np.random.default_rng(1)
    graph = Graph((1, 2, 8, 8))
    sums = graph.add("Conv", "input", random.standard_normal((2, 2, 3, 3)), pads=[1] * 4)
    swish = graph.add("Mul", sums, graph.add("Sigmoid", sums))
    joined = graph.add("Add", swish, "input")
    graph.save("model.onnx", graph.add("Conv", joined, random.standard_normal((3, 2, 1, 1))))
    Path("table.txt").write_text(f"layer bits_dout\n{swish} 16")
    command = f"{QUANTIZE} --scheme {scheme}"
    shell(f"{command} --formats table.txt --write-formats all.txt -o fixed.onnx")
    assert rounding_of("fixed.onnx", swish)[1].itemsize == 2
    assert rounding_of("fixed.onnx", joined)[1].itemsize == 1
    assert shell(f"{command} --formats all.txt").stdout == Path("fixed.onnx").read_bytes()


def save_attention():
    random = np.random.default_rng(2)
    graph = Graph((1, 5, 4))
    product = graph.add("MatMul", "input", random.standard_normal((4, 4)) / 2)
    queries = graph.add("Add", product, random.standard_normal(4))
    scores = graph.add("MatMul", queries, graph.add("Transpose", "input", perm=[0, 2, 1]))
    shares = graph.add("Softmax", graph.add("Div", scores, np.array(2.8)))
    mixed = graph.add("MatMul", shares, "input")
    graph.save("model.onnx", graph.add("MatMul", mixed, random.standard_normal((4, 3))))
    np.save("samples.npy", random.standard_normal((20, 5, 4), np.float32))


@pytest.mark.parametrize("name", ["1", "matmul0", "add1"])
def test_a_token_layer_has_its_result_after_its_bias(name):
    save_attention()
    Path("table.txt").write_text(f"layer frac_dout\n{name} 2\n")
    shell(f"{QUANTIZE} --formats table.txt --write-formats all.txt -o fixed.onnx")
    assert rounding_of("fixed.onnx", "add1") == (0.25, 0)
    assert Path("all.txt").read_text().splitlines()[2].split()[3] == "2"


def test_a_scaling_may_have_the_row_of_a_layer():
    """Release 0.1.0 made a depthwise layer of every scaling."""
    save_attention()
    Path("table.txt").write_text(f"{HEADER}matmul0 7 5 4\ndiv4 8 2 4\n")
    result = shell(f"{QUANTIZE} --formats table.txt -o fixed.onnx")
    assert b"'div4' needs no weights" in result.stderr
    assert rounding_of("fixed.onnx", "add1") == (1 / 16, 0)


@pytest.mark.parametrize(
    "table",
    ["layer frac_dout\n3 1\n", "frac_w frac_dout\n7 4\n8 4\n6 1\n"],
    ids=["numbers", "order"],
)
def test_a_scaling_counts_among_the_numbered_layers(table):
    """As in release 0.1.0, although the scaling is now part of a table with its Tanh."""
    random = np.random.default_rng(0)
    graph = Graph([1, 4, 6, 6])
    first = graph.add("Conv", "input", random.normal(size=(4, 4, 1, 1)) / 4)
    scaled = graph.add("Mul", graph.add("Tanh", first), 0.3)
    second = graph.add("Conv", graph.add("Tanh", scaled), random.normal(size=(4, 4, 1, 1)) / 4)
    graph.save("m.onnx", graph.add("Relu", second))
    np.save("x.npy", random.normal(size=(2, 4, 6, 6)).astype(np.float32))
    Path("table.txt").write_text(table)
    shell("dnn-quantize m.onnx x.npy --scheme qformat --formats table.txt -o fixed.onnx")
    assert rounding_of("fixed.onnx", "relu5") == (0.5, 0)
