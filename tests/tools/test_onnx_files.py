"""Opsets, shapes, storage and refusals of ONNX files."""

import os
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto, helper, numpy_helper
from onnx_models import check, check_file, check_node, ints, kinds_in, noise, samples_for
from support import arrays_of, assert_close, assert_same, json_of, refusal, run_onnxruntime, shell

IMAGE = [1, 4, 5, 7]


@pytest.mark.parametrize(
    ("opset", "kind", "constants", "attributes"),
    [
        (11, "Softmax", [], {}),
        (12, "LogSoftmax", [], {"axis": 2}),
        (13, "Softmax", [], {}),
        (9, "Slice", [], {"starts": [1, -4], "ends": [3, 99], "axes": [1, 3]}),
        (10, "Clip", [], {"max": 0.5}),
        (11, "Clip", ["", 0.5], {}),
        (10, "Pad", [], {"pads": [0, 0, 1, 2, 0, 0, 3, 0], "value": 2.0}),
        (12, "Squeeze", [], {"axes": [0]}),
        (17, "ReduceMean", [], {"axes": [2], "keepdims": 0}),
        (17, "ReduceL2", [], {"axes": [1]}),
        (7, "Upsample", [], {"scales": [1.0, 1, 2, 3]}),
        (9, "Upsample", [[1.0, 1, 2, 3]], {"mode": "linear"}),
        (10, "Resize", [[1.0, 1, 0.6, 0.6]], {}),
        (21, "Resize", ["", [1.0, 1, 0.5, 1.5]], {}),
        (21, "Conv", [noise(3, 4, 2, 4)], {"auto_pad": "SAME_UPPER"}),
        (21, "Conv", [noise(3, 4, 2, 4)], {"auto_pad": "SAME_LOWER"}),
        (21, "AveragePool", [], {"kernel_shape": [3, 3], "pads": [1, 2, 0, 1]}),
        (22, "MaxPool", [], {"kernel_shape": [2, 2], "strides": [3, 4], "ceil_mode": 1}),
        (22, "AveragePool", [], {"kernel_shape": [2, 2], "strides": [2, 4], "ceil_mode": 1}),
        (21, "DepthToSpace", [], {"blocksize": 2}),
        (21, "DepthToSpace", [], {"blocksize": 2, "mode": "CRD"}),
        (21, "Reshape", [ints(0, 0, -1)], {}),
        (21, "LeakyRelu", [], {}),
        (21, "HardSigmoid", [], {}),
        (21, "Gelu", [], {"approximate": "tanh"}),
        (21, "Mean", [noise(7), noise(5, 1)], {}),
        (24, "Swish", [], {}),
        (24, "Swish", [], {"alpha": 1.7}),
    ],
)
def test_defaults_and_older_forms(opset, kind, constants, attributes):
    check_node(kind, IMAGE, *constants, opset=opset, **attributes)


@pytest.mark.parametrize("rounding", ["floor", "round_prefer_floor"])
def test_tensorflows_nearest_rule(rounding):
    options = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": rounding}
    check_node("Resize", IMAGE, np.float32([]), [1.0, 1, 2, 0.5], opset=11, **options)


def test_a_ceil_mode_window_never_starts_in_the_padding():
    graph = Graph([1, 1, 4], opset=11)
    graph.add("MaxPool", "input", kernel_shape=[2], strides=[2], pads=[0, 1], ceil_mode=1)
    graph.save("model.onnx", "maxpool0")
    np.save("input.npy", np.float32([[[1, 2, 4, 3]]]))
    assert_same(arrays_of("dnn-run model.onnx input.npy"), [np.float32([[[2, 4]]])])


def test_opset_6_lines_operands_up_by_axis():
    graph = Graph([1, 4, 4, 4], opset=6)
    terms, slopes = noise(4, 4), noise(4)
    result = graph.add("PRelu", graph.add("Add", "input", terms, broadcast=1, axis=1), slopes)
    total = samples_for(graph)[0] + terms[:, :, None]
    check(graph, result, expected=[np.where(total < 0, total * slopes[:, None, None], total)])


def test_quantizing_rounds_halves_to_even():
    graph = Graph([1, 6])
    graph.save("model.onnx", graph.add("QuantizeLinear", "input", 2.0, np.int8(1)))
    check_file([np.float32([[1, 3, 5, -1, -3, 999]])], [np.int8([[1, 3, 3, 1, -1, 127]])], 0)


def test_symbolic_sizes_and_shape_arithmetic():
    graph = Graph(["batch", 4, "height", "width"])
    shape = graph.add("Shape", "input")
    width = graph.add("Gather", shape, np.int64(3))
    odd = graph.add("Mod", graph.add("Slice", shape, ints(2), ints(4)), ints(2))
    padded = graph.add("Pad", "input", graph.add("Concat", ints(*[0] * 6), odd, axis=0))
    padded = graph.add("Conv", padded, noise(2, 4, 1, 1))
    ramp = graph.add("Cast", graph.add("Range", np.int64(0), width, np.int64(1)), to=1)
    wanted = ints(-1, 4, -1, -1)
    sizes = graph.add("Where", graph.add("Less", wanted, ints(0)), shape, wanted)
    area = graph.add("ReduceProd", graph.add("Shape", "input", start=1))
    summed = graph.add("Add", "input", graph.add("Expand", ramp, sizes))
    flat = graph.add("Reshape", summed, graph.add("Concat", ints(-1), area, axis=0))
    graph.save("model.onnx", padded, flat)
    model = onnx.load("model.onnx")
    model.graph.output[1].CopyFrom(helper.make_tensor_value_info(flat, 1, [None, None]))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(padded, 1, [None] * 4))
    onnx.save(model, "model.onnx")
    check_file([noise(1, 4, 5, 6)])
    check_file([noise(3, 4, 2, 7)])
    assert "give --shape" in refusal("dnn-plan model.onnx")
    shell("dnn-fold model.onnx --shape 1x4x5x6 -o fixed.onnx")
    assert sorted(kinds_in("fixed.onnx")) == ["Add", "Conv", "Reshape"]


def convolution_model(dtype=np.float32):
    """With its weights listed as an input too, and its bias in a Constant node."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    weights = numpy_helper.from_array(noise(30, 4, 3, 3).astype(dtype), "weights")
    bias = helper.make_tensor("", element, [30], noise(30).astype(dtype))
    nodes = [
        helper.make_node("Constant", [], ["bias"], value=bias),
        helper.make_node("Conv", ["input", "weights", "bias"], ["sums"]),
        helper.make_node("Sigmoid", ["sums"], ["output"]),
    ]
    shapes = {"input": IMAGE, "weights": [30, 4, 3, 3], "sums": [1, 30, 3, 5]}
    shapes["output"] = shapes["sums"]
    ports = [helper.make_tensor_value_info(name, element, shapes[name]) for name in shapes]
    graph = helper.make_graph(nodes, "test", ports[:2], ports[2:], [weights])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def test_float16_is_computed_in_float32_and_keeps_its_ends():
    onnx.save(convolution_model(np.float16), "model.onnx")
    check_file([noise(*IMAGE).astype(np.float16)], tolerance=1e-3)


def test_floats_round_to_float16_as_in_numpy():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[:-1] + halves[1:]) / 2
    numbers = np.concatenate([halves, ties, np.nextafter(ties, 0), [65519, 65520, 1e9, np.inf]])
    numbers = np.concatenate([numbers, -numbers]).astype(np.float32)
    graph = Graph([1, len(numbers)])
    graph.save("model.onnx", graph.add("Cast", "input", to=TensorProto.FLOAT16))
    np.save("input.npy", numbers)
    with np.errstate(over="ignore"):
        expected = numbers.astype(np.float16)
    assert arrays_of("dnn-run model.onnx input.npy")[0].tobytes() == expected.tobytes()


def test_a_tensorproto_is_an_input():
    onnx.save(convolution_model(), "model.onnx")
    sample = noise(*IMAGE)
    onnx.save_tensor(numpy_helper.from_array(sample), "raw.pb")
    onnx.save_tensor(helper.make_tensor("input", TensorProto.FLOAT, IMAGE, sample), "typed.pb")
    expected = run_onnxruntime("model.onnx", sample)
    assert_close(arrays_of("dnn-run model.onnx raw.pb typed.pb"), expected * 2)
    assert_close(arrays_of("cat raw.pb | dnn-run model.onnx"), expected)


def save_with_external_data(**entries):
    """Writes net/model.onnx and net/data/weights.bin, then overrides some entries."""
    Path("net/data").mkdir(parents=True)
    model = convolution_model()
    onnx.save(model, "whole.onnx")
    weights = model.graph.initializer[0]
    Path("net/data/weights.bin").write_bytes(b"odd" + weights.raw_data)
    entries = {"location": "data/weights.bin", "offset": 3, **entries}
    for key, value in entries.items():
        weights.external_data.add(key=key, value=str(value))
    weights.data_location = TensorProto.EXTERNAL
    weights.ClearField("raw_data")
    Path("net/model.onnx").write_bytes(model.SerializeToString())


def test_external_data_is_found_beside_the_model():
    save_with_external_data()
    whole = shell("dnn-fold whole.onnx").stdout
    assert shell("dnn-fold net/model.onnx").stdout == whole
    assert shell("cd net && dnn-fold model.onnx").stdout == whole
    assert shell("ln -s net link && dnn-fold link/model.onnx").stdout == whole
    assert "piped model" in refusal("cd net && dnn-fold < model.onnx")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../net-outside.bin"}, "not a path inside"),
        ({"location": "data/../../net-outside.bin"}, "not a path inside"),
        ({"location": "{here}/net-outside.bin"}, "not a path inside"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "up/net-outside.bin"}, "outside the model's folder"),
        ({"location": "fifo"}, "not a regular file"),
        ({"location": "absent.bin"}, "No such file"),
        ({"offset": 4}, "truncated"),
        ({"offset": -1}, "no number of bytes"),
        ({"length": 12}, "length does not fit"),
    ],
)
def test_bad_external_data_is_refused(entries, cause):
    save_with_external_data(**{k: str(v).format(here=Path.cwd()) for k, v in entries.items()})
    shell("cp net/data/weights.bin net-outside.bin")
    os.symlink("../net-outside.bin", "net/link.bin")
    os.symlink("..", "net/up")
    os.mkfifo("net/fifo")
    message = refusal("timeout 20 dnn-fold net/model.onnx")
    assert "tensor 'weights'" in message
    assert cause in message


def save_past_2_gib():
    """Sparse on disk: all its weights are zero but the last."""
    graph = Graph([1, 1 << 15])
    graph.save("model.onnx", graph.add("MatMul", "input", np.zeros((1 << 15, 1))))
    model = onnx.load("model.onnx")
    weights = model.graph.initializer[0]
    weights.dims[1] = model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = (1 << 14) + 1
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")
    with open("weights.bin", "wb") as file:
        file.seek(4 * (weights.dims[0] * weights.dims[1] - 1))
        file.write(np.float32(3).tobytes())
    Path("model.onnx").write_bytes(model.SerializeToString())


def test_a_model_past_2_gib_needs_a_file():
    save_past_2_gib()
    assert "-o FILE" in refusal("dnn-fold model.onnx")


@pytest.mark.slow
def test_a_model_past_2_gib_is_written_with_external_data():
    save_past_2_gib()
    shell("mkdir out && dnn-fold model.onnx -o out/big.onnx")
    assert sorted(os.listdir("out")) == ["big.onnx", "big.onnx.data"]
    sample = noise(1, 1 << 15)
    np.save("input.npy", sample)
    expected = np.zeros((1, (1 << 14) + 1), np.float32)
    expected[0, -1] = 3 * sample[0, -1]
    assert_same(run_onnxruntime("out/big.onnx", sample), [expected])
    assert_same(arrays_of("dnn-run out/big.onnx input.npy"), [expected])
    os.remove("out/big.onnx.data")


def test_all_unsupported_operators_are_named_with_a_cut_that_works():
    graph = Graph(IMAGE)
    trunk = graph.add("Conv", "input", noise(3, 4, 1, 1))
    graph.nodes.append(helper.make_node("Relu", [trunk], ["it's a head"]))
    scores = graph.add("ReduceMax", trunk, keepdims=0)
    chosen = graph.add("Range", 0.0, scores, 1.0)
    found = graph.add("NonZero", chosen)
    size = graph.add("Shape", trunk)
    graph.save("model.onnx", found, graph.add("Det", graph.add("Reshape", "it's a head", size)))
    message = refusal("dnn-fold model.onnx")
    for kind in ("Range on computed values (layer 'range3')", "NonZero", "Det"):
        assert kind in message
    cut = message.split("works with ")[1]
    assert shlex.split(cut) == ["--to", scores, "--to", "reshape6"]
    np.save("input.npy", noise(*IMAGE))
    assert len(arrays_of(f"dnn-run model.onnx input.npy {cut}")) == 2


def test_dropouts_mask_cannot_be_an_output():
    graph = Graph(IMAGE)
    result = graph.add("Dropout", "input")
    graph.nodes[-1].output.append("mask")
    check(graph, result)
    assert "'mask' is not computed" in refusal("dnn-fold model.onnx --to mask")


def test_an_odd_name_in_the_cut_is_quoted_for_the_shell():
    graph = Graph(IMAGE)
    graph.nodes.append(helper.make_node("Relu", ["input"], ["it's $(a) head"]))
    graph.save("model.onnx", graph.add("Det", "it's $(a) head"))
    cut = refusal("dnn-fold model.onnx").split("works with ")[1]
    assert json_of(f"dnn-plan model.onnx --json {cut}")["arena_bytes"] > 0


@pytest.mark.parametrize("on_weights", [False, True])
def test_long_chains_do_not_overflow_the_stack(on_weights):
    graph = Graph(IMAGE)
    weights = noise(4, 4, 1, 1)
    value = graph.constant(weights) if on_weights else graph.add("Conv", "input", weights)
    minus_one = graph.constant(-1.0)
    backwards = [graph.constant(ints(n)) for n in (-1, -9, 0, -1)]
    for _ in range(2001):
        step = ["Slice", value, *backwards] if on_weights else ["Mul", value, minus_one]
        value = graph.add(*step)
    graph.save("model.onnx", graph.add("Conv", "input", value) if on_weights else value)
    sample = noise(*IMAGE)
    np.save("input.npy", sample)
    final = weights[::-1] if on_weights else -weights
    expected = np.einsum("oi,nihw->nohw", final[:, :, 0, 0], sample)
    assert_close(arrays_of("dnn-run model.onnx input.npy"), [expected])


def test_a_suggested_cut_ends_before_layers_that_would_not_run():
    graph = Graph(IMAGE)
    good = graph.add("Relu", "input")
    odd = graph.add("Tanh", good, novelty=1)
    cannot_infer = graph.add("Resize", good, "", [1.0, 1, 2, 2], mode="lanczos")
    pooled = graph.add("MaxPool", good, kernel_shape=[1, 1])
    graph.nodes[-1].output.append("places")
    cannot_run = graph.add("Neg", graph.add("Cast", "places", to=onnx.TensorProto.FLOAT))
    ends = [graph.add("Det", value) for value in (odd, cannot_infer, cannot_run, pooled)]
    graph.save("model.onnx", *ends)
    message = refusal("dnn-fold model.onnx")
    for fault in ("Det", "Tanh [attribute 'novelty'", "Resize [mode 'lanczos'"):
        assert fault in message
    np.save("input.npy", noise(*IMAGE))
    assert arrays_of(f"dnn-run model.onnx input.npy {message.split('works with ')[1]}")


@pytest.mark.parametrize("kind", ["Softmax", "Mean"])
def test_a_layer_that_is_read_as_several_nodes_stands_for_its_result(kind):
    graph = Graph(IMAGE, opset=11)
    inputs = ["input"] * (1 if kind == "Softmax" else 3)
    graph.nodes.append(helper.make_node(kind, inputs, ["result"], "layer"))
    graph.save("model.onnx", graph.add("Det", "result"))
    np.save("input.npy", noise(*IMAGE))
    command = "dnn-run model.onnx input.npy --to"
    assert_same(arrays_of(f"{command} layer"), arrays_of(f"{command} result"))


def test_a_suggested_cut_reads_no_state_that_cannot_be_renewed():
    graph = Graph(IMAGE)
    graph.inputs.append(helper.make_tensor_value_info("before", onnx.TensorProto.FLOAT, IMAGE))
    first = graph.add("Relu", "input")
    total = graph.add("Add", first, "before")
    after = graph.add("Novelty", total)
    graph.save("model.onnx", graph.add("Neg", total), after)
    command = f"dnn-fold model.onnx --state {after}=before"
    assert refusal(command).endswith(f"works with --to {first}")
    shell(f"{command} --to {first}")
