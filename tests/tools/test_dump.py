"""dnn-run --raw and --dump."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph, RandomGraph
from support import arrays_of, assert_close, assert_same, refusal, run_onnxruntime, shell


def layers_in(folder):
    return json.loads(Path(folder, ".layers.json").read_text())["layers"]


def with_outputs(path, names):
    """A copy of the model that gives those tensors."""
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    known = {port.name: port for port in (*model.graph.value_info, *model.graph.output)}
    ports = [onnx.ValueInfoProto.FromString(known[name].SerializeToString()) for name in names]
    del model.graph.output[:]
    model.graph.output.extend(ports)
    onnx.save(model, "opened.onnx")
    return "opened.onnx"


def quantized_conv(path):
    """Returns the names of the convolution's integers, and of their real values."""
    graph = Graph([1, 3, 4, 5])
    scale, zero = graph.constant(np.float32(1 / 16)), graph.constant(np.int8(3))
    image = graph.add(
        "DequantizeLinear", graph.add("QuantizeLinear", "input", scale, zero), scale, zero
    )
    filters = np.random.default_rng(1).integers(-9, 9, (6, 3, 1, 1)).astype(np.int8)
    weights = graph.add("DequantizeLinear", graph.constant(filters), scale)
    levels = graph.add("QuantizeLinear", graph.add("Conv", image, weights), scale, zero)
    real = graph.add("DequantizeLinear", levels, scale, zero)
    graph.save(path, graph.add("Softmax", real, axis=1))
    np.save("in.npy", np.random.default_rng(2).normal(size=(1, 3, 4, 5)).astype(np.float32))
    return levels, real


def test_raw_gives_nhwc_integers_before_the_softmax():
    levels, _ = quantized_conv("m.onnx")
    [expected] = run_onnxruntime(with_outputs("m.onnx", [levels]), np.load("in.npy"))
    assert_same(arrays_of("dnn-run m.onnx in.npy --raw"), [expected.transpose(0, 2, 3, 1)])


def test_a_raw_dump_has_the_integers_and_their_formats():
    _, real = quantized_conv("m.onnx")
    [output] = arrays_of("dnn-run m.onnx in.npy --raw --dump d")
    first, last = layers_in("d")
    assert (last["name"], last["scale"], last["zero_point"]) == (real, 1 / 16, 3)
    assert_same([np.load(f"d/{last['file']}")], [output])
    image = np.rint(np.load("in.npy").transpose(0, 2, 3, 1) * 16) + 3
    assert_same([np.load(f"d/{first['file']}")], [image.astype(np.int8)])


@pytest.mark.parametrize("seed", range(4))
def test_every_dumped_layer_is_onnxruntimes(seed):
    graph = RandomGraph(seed)
    graph.save("m.onnx")
    samples = [graph.samples(), graph.samples()]
    np.save("a.npy", samples[0])
    np.save("b.npy", samples[1])
    dumped = arrays_of("dnn-run m.onnx a.npy b.npy --no-fold --dump d")
    assert_close(dumped, arrays_of("dnn-run m.onnx a.npy b.npy --no-fold"))
    layers = layers_in("d")
    assert [layer["file"] for layer in layers] == sorted(p.name for p in Path("d").glob("*.npy"))
    assert len(layers) > 5
    opened = with_outputs("m.onnx", [layer["name"] for layer in layers[1:]])
    expected = zip(*(run_onnxruntime(opened, sample) for sample in samples), strict=True)
    assert_close(
        [np.load(f"d/{layer['file']}") for layer in layers[1:]],
        [np.concatenate(pair) for pair in expected],
    )


def test_names_stay_in_the_folder_and_apart():
    names = ["../up", "a/b", "a_b", "A_B", "/root\n", "é" * 300]
    nodes = [
        onnx.helper.make_node("Neg", [before], [name])
        for before, name in zip(["x", *names], names, strict=False)
    ]
    ports = [onnx.helper.make_tensor_value_info(name, 1, [1, 2]) for name in ("x", names[-1])]
    graph = onnx.helper.make_graph(nodes, "g", ports[:1], ports[1:])
    opsets = [onnx.helper.make_opsetid("", 21)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets), "m.onnx")
    np.save("in.npy", np.float32([[1, 2]]))
    shell("dnn-run m.onnx in.npy --no-fold --dump d -o /dev/null")
    assert sorted(path.name for path in Path().iterdir()) == ["d", "in.npy", "m.onnx"]
    assert [layer["name"] for layer in layers_in("d")] == ["x", *names]
    assert [np.load(path)[0, 0] for path in sorted(Path("d").glob("*.npy"))] == [1, -1] * 3 + [1]


def test_a_dump_replaces_the_last_one_and_nothing_else():
    quantized_conv("m.onnx")
    shell("dnn-run m.onnx in.npy --dump d -o /dev/null && cp in.npy d/900-mine.npy")
    before = sorted(Path("d").iterdir())
    assert "truncated" in refusal("head -c 200 in.npy | dnn-run m.onnx --raw --dump d")
    assert sorted(Path("d").iterdir()) == before
    shell("dnn-run m.onnx in.npy --raw --dump d -o /dev/null")
    files = [layer["file"] for layer in layers_in("d")]
    assert sorted(path.name for path in Path("d").glob("*.npy")) == [*files, "900-mine.npy"]
    assert len(files) < len(before) - 2
    assert "is not a folder" in refusal("dnn-run m.onnx in.npy --dump in.npy")


@pytest.mark.parametrize("raw", ["", "--raw"])
def test_a_quantized_input_keeps_its_name(raw):
    quantized_conv("m.onnx")
    shell(f"dnn-run m.onnx in.npy {raw} --dump d -o /dev/null")
    assert layers_in("d")[0]["name"] == "input"
    assert Path("d/000-input.npy").exists()


def test_a_cut_that_loses_a_format_names_the_one_that_keeps_it():
    levels, real = quantized_conv("m.onnx")
    assert f"--from '{levels}'" in shell(f"dnn-fold m.onnx --from {real}").stderr.decode()
    assert not shell(f"dnn-fold m.onnx --from {levels}").stderr


def test_a_dump_of_many_layers():
    graph = Graph([1, 2])
    result = "input"
    for _ in range(150):
        result = graph.add("Neg", result)
    graph.save("m.onnx", result)
    np.save("in.npy", np.float32([[1, -2]]))
    shell("dnn-run m.onnx in.npy --dump d -o out.npy")
    dumped = [np.load(f"d/{layer['file']}") for layer in layers_in("d")]
    assert_same(dumped, [np.load("in.npy") * (-1) ** depth for depth in range(151)])
    assert len(list(Path("d").iterdir())) == len(dumped) + 1


def test_a_broken_old_index_stops_the_run_before_it_starts():
    quantized_conv("m.onnx")
    Path("d").mkdir()
    Path("d/.layers.json").write_text("{")
    result = shell("dnn-run m.onnx in.npy --dump d", status=2)
    assert b".layers.json" in result.stderr
    assert not result.stdout
