"""dnn-info against what each format's own tools say of a file."""

import collections
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from answers import CELLS, settings, write_model
from graphs import Graph
from onnx import TensorProto, helper
from support import FASHION, ZOO, json_of, load_onnxruntime, needs_zoo, refusal, shell
from terminals import on_screen
from test_model_metadata import signed_model

MODEL = FASHION / "model.onnx"


def ports(entries):
    return [(entry["name"], entry["type"], entry["shape"]) for entry in entries]


def test_an_onnx_file_is_described_as_onnx_sees_it():
    shell(f"dnn-fold {MODEL} --std 255 --labels {FASHION}/labels.txt -o net.onnx")
    for path in MODEL, Path("net.onnx"):
        info, model, session = (
            json_of(f"dnn-info {path} --json"),
            onnx.load(path),
            load_onnxruntime(path),
        )
        for key, theirs in ("inputs", session.get_inputs()), ("outputs", session.get_outputs()):
            assert ports(info[key]) == [(port.name, "float32", port.shape) for port in theirs]
        assert info["operators"] == collections.Counter(node.op_type for node in model.graph.node)
        assert info["parameters"] == sum(np.prod(tensor.dims) for tensor in model.graph.initializer)
        assert (info["opset"], info["file_bytes"]) == (
            model.opset_import[0].version,
            path.stat().st_size,
        )
        assert (info["unsupported"], info["state"], info["runs"]) == ([], [], True)
    assert info["labels"] == (FASHION / "labels.txt").read_text().splitlines()
    assert info["preprocessing"]["std"] == [255] * 3
    assert json_of("cat net.onnx | dnn-info --json") == info


def test_the_preprocessing_that_ultralytics_metadata_implies():
    write_model(np.zeros((1, 7, CELLS)), **settings("detect"))
    shown = json_of("dnn-info net.onnx --json")["preprocessing"]
    assert (shown["resize"], shown["letterbox_fill"]) == ("letterbox", 114)


def test_open_shapes_are_shown_and_can_be_given():
    graph = Graph(["batch", 3, "height", None])
    graph.save("m.onnx", graph.add("Conv", "input", np.ones((4, 3, 3, 3))))
    result = shell("dnn-info m.onnx")
    assert b"float32 1x3x?x?, declared as [batch]x3x[height]x?\n" in result.stdout
    assert b"give --shape" in result.stderr
    info = json_of("dnn-info m.onnx --json")
    assert (info["inputs"][0]["shape"], info["macs"], info["runs"]) == ([1, 3, -1, -1], None, None)
    info = json_of("dnn-info m.onnx --json --shape 1x3x7x12")
    assert (info["outputs"][0]["shape"], info["macs"]) == ([1, 4, 5, 10], 4 * 5 * 10 * 27)


def refused(kind):
    graph = Graph([1, 3, 8, 8], opset=99 if kind == "opset" else 21)
    value = graph.add("Relu", "input")
    if kind == "operator":
        value = graph.add("Mystery", graph.add("Det", value))
        graph.nodes[-1].domain = "com.example"
    elif kind == "attribute":
        value = graph.add("Softmax", value, colour=3)
    elif kind == "use":
        graph.inputs.append(helper.make_tensor_value_info("sizes", TensorProto.INT64, [2]))
        value = graph.add("Reshape", value, "sizes")
    elif kind == "strings":
        graph.inputs.append(helper.make_tensor_value_info("words", TensorProto.STRING, [2]))
    output = helper.make_tensor_value_info(value, TensorProto.FLOAT, [1, 192])
    body = helper.make_graph(graph.nodes, "test", graph.inputs, [output])
    onnx.save(
        helper.make_model(body, opset_imports=[helper.make_opsetid("", graph.opset)]), "m.onnx"
    )


@pytest.mark.parametrize(
    ("kind", "unsupported"),
    [
        ("operator", ["Det", "com.example/Mystery"]),
        ("attribute", ["Softmax"]),
        ("use", ["Reshape"]),
        ("strings", []),
        ("opset", []),
    ],
)
def test_a_refused_model_is_still_described(kind, unsupported):
    refused(kind)
    reason = refusal("dnn-plan m.onnx").removeprefix("dnn-plan: ")
    assert shell("dnn-info m.onnx").stderr.decode() == f"dnn-info: {reason}\n"
    info = json_of("dnn-info m.onnx --json")
    assert (info["unsupported"], info["runs"], info["operators"]["Relu"]) == (unsupported, False, 1)
    assert ports(info["inputs"])[0] == ("input", "float32", [1, 3, 8, 8])
    assert info["outputs"][0]["declared_shape"] == [1, 192]


def test_bad_files_and_options_are_errors():
    Path("half.onnx").write_bytes(MODEL.read_bytes()[:4000])
    assert "truncated" in refusal("dnn-info half.onnx")
    assert "not a model" in refusal(f"dnn-info {FASHION}/samples/bag.png")
    assert "did you mean" in refusal(f"dnn-info {MODEL} --to score")
    assert "absent.txt" in refusal(f"dnn-info {MODEL} --labels absent.txt")


def test_state_is_set_apart():
    graph = Graph([1, 4])
    graph.inputs.append(helper.make_tensor_value_info("sum", TensorProto.FLOAT, [1, 4]))
    total = graph.add("Add", "input", "sum")
    graph.save("m.onnx", graph.add("Relu", total), total)
    info = json_of(f"dnn-info m.onnx --state {total}=sum --json")
    assert [len(info[key]) for key in ("inputs", "outputs")] == [1, 1]
    assert info["state"] == [{"name": "sum", "type": "float32", "shape": [1, 4], "output": total}]


def test_a_signature_has_its_own_names_and_order():
    signed_model().save()
    info = json_of("dnn-info model.tflite --json")
    interpreter = Interpreter("model.tflite")
    signature = interpreter.get_signature_list()["serving_default"]
    runner = interpreter.get_signature_runner()
    for key, details in (
        ("inputs", runner.get_input_details()),
        ("outputs", runner.get_output_details()),
    ):
        for port in info[key]:
            assert signature[key][port["signature_index"]] == port["signature_name"]
            assert details[port["signature_name"]]["name"] == port["name"]
    assert [port["signature_name"] for port in info["inputs"]] == ["right", "left"]
    assert info["operators"] == {"ADD": 1, "SUB": 1}


@needs_zoo
def test_a_quantized_tflite_file_is_described_as_litert_sees_it():
    path = ZOO / "tflite" / "mlperf-kws-int8" / "kws_ref_model.tflite"
    info, interpreter = json_of(f"dnn-info {path} --json"), Interpreter(str(path))
    theirs = interpreter.get_input_details() + interpreter.get_output_details()
    for port, details in zip(info["inputs"] + info["outputs"], theirs, strict=True):
        assert ports([port]) == [(details["name"], "int8", list(details["shape"]))]
        assert (port["scale"], port["zero_point"]) == pytest.approx(details["quantization"])


def test_a_topology_needs_no_weights_and_keeps_its_words():
    Path("net.cfg").write_text(
        "[net]\nwidth=8\nheight=8\nchannels=3\n[convolutional]\nfilters=2\nsize=1\nactivation=linear\n[crnn]\n"
    )
    info = json_of("dnn-info net.cfg --json")
    assert (info["format"], info["unsupported"]) == ("darknet", ["crnn"])
    assert (info["operators"], info["parameters"]) == ({"convolutional": 1, "crnn": 1}, 8)
    assert ports(info["outputs"])[0][1:] == (None, None)


def test_names_stay_text_and_lines_fit():
    graph = Graph([1, 4])
    graph.inputs[0].name = "a\33[2J\nb"
    graph.save("m.onnx", graph.add("Relu", graph.inputs[0].name))
    assert b"a?[2J?b" in shell("dnn-info m.onnx").stdout
    assert json_of("dnn-info m.onnx --json")["inputs"][0]["name"] == graph.inputs[0].name
    assert max(map(len, on_screen(f"dnn-info {MODEL}", columns=50).splitlines())) <= 50
