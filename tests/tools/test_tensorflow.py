"""Frozen graphs: operators against TensorFlow's recorded results, cuts, and refusals."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import arrays_of, assert_close, assert_same, refusal, run_onnxruntime, shell
from tensorflow_cases import CASES, RECORD, built
from tensorflow_models import Graph, Type, as_binary, as_text, varint


def save(graph):
    """Writes model.pb, model.pbtxt and input.npy."""
    Path("model.pb").write_bytes(as_binary(graph.message()))
    Path("model.pbtxt").write_text(as_text(graph.message()))
    for sample in graph.feeds.values():
        np.save("input.npy", sample)


def folded_kinds(graph, options=""):
    save(graph)
    shell(f"dnn-fold model.pb {options} -o folded.onnx")
    return [node.op_type for node in onnx.load("folded.onnx").graph.node]


@pytest.mark.parametrize("name", CASES)
def test_against_tensorflow(name):
    graph = built(name)
    record = np.load(RECORD)
    expected = [record[f"{name}.{index}"] for index in range(len(graph.outputs))]
    save(graph)
    for model in ("model.pb", "model.pbtxt"):
        assert_close(arrays_of(f"dnn-run {model} input.npy"), expected, 1e-5)
    shell("dnn-fold model.pb -o folded.onnx")
    assert_close(arrays_of("dnn-run folded.onnx input.npy"), expected, 1e-5)
    first = run_onnxruntime("folded.onnx", np.load("input.npy")[:1])
    assert_close(first, [array[:1] for array in expected], 1e-5)


@pytest.mark.parametrize(
    ("name", "inner"),
    [
        ("spelled_out_batch_norm", ["Conv", "Clip"]),
        ("dilation_by_batches", ["Conv"]),
        ("computed_block_paddings", ["Conv"]),
        ("training_leftovers", ["Tanh", "Mul"]),
    ],
)
def test_folding_leaves_only_the_layers(name, inner):
    assert folded_kinds(built(name)) == ["Transpose", *inner, "Transpose"]


@pytest.mark.parametrize(
    "name", ["convolutions", "flatten_and_dense", "channels_first", "dilation_by_batches"]
)
def test_no_elements_are_moved(name):
    save(built(name))
    assert "gather" not in shell("dnn-plan model.pb").stdout.decode()


@pytest.mark.parametrize("scales", [True, False])
def test_the_first_batch_norm(scales):
    """TensorFlow no longer runs it; this is the formula in its operator's definition."""
    g = Graph()
    x = g.input(1, 2, 3, 4)
    mean, variance, beta, gamma = g.normal(4), g.positive(4), g.normal(4), g.normal(4)
    g.op(
        "BatchNormWithGlobalNormalization",
        x,
        mean,
        variance,
        beta,
        gamma,
        variance_epsilon=0.001,
        scale_after_normalization=scales,
    )
    save(g)
    expected = (g.feeds[x] - mean) / np.sqrt(variance + 0.001) * (gamma if scales else 1) + beta
    assert_close(arrays_of("dnn-run model.pb input.npy"), [expected])


@pytest.mark.parametrize("suffix", ["", ":0"])
def test_cuts_have_tensorflows_layout(suffix):
    g = Graph()
    x = g.input(1, 2, 3, 4)
    filters = g.normal(1, 1, 4, 5)
    middle = g.op("Conv2D", x, filters, strides=[1, 1, 1, 1], padding="VALID") + suffix
    g.op("Relu", middle)
    save(g)
    expected = g.feeds[x] @ filters[0, 0]
    assert_close(arrays_of(f"dnn-run model.pb input.npy --to {middle}"), [expected])
    np.save("middle.npy", expected)
    assert_same(
        arrays_of(f"dnn-fold model.pb --from {middle} | dnn-run - middle.npy"),
        [np.maximum(expected, 0)],
    )


@pytest.mark.parametrize("op", ["Slice", "StridedSlice"])
def test_a_slice_as_long_as_the_batch_keeps_all_samples(op):
    g = Graph()
    x = g.input(3, 4, 5, 2)
    sizes = g.op("Sub", g.op("Shape", x, gives="int32"), [0, 1, 2, 0])
    g.op(op, x, [0] * 4, sizes, *([[1] * 4] if op == "StridedSlice" else []))
    save(g)
    assert_same(arrays_of("dnn-run model.pb input.npy"), [g.feeds[x][:, :3, :3]])


def test_a_loop_before_a_cut_does_not_matter():
    g = Graph()
    entered = g.op("Enter", g.input(1, 2, 3, 4), frame_name="loop")
    merged = g.op("Merge", entered, "again")
    g.op("NextIteration", g.op("Neg", merged), name="again")
    g.op("Abs", g.op("Exit", merged, name="image"))
    save(g)
    assert "Enter" in refusal("dnn-fold model.pb")
    assert_same(
        arrays_of("dnn-run model.pb --from image input.npy"), [np.abs(np.load("input.npy"))]
    )


def test_all_unsupported_operators_are_named_with_a_cut_that_works():
    g = Graph()
    y = g.op("Relu", g.input(1, 2, 3, 4), name="features")
    g.op("NthElement", g.op("Abs", g.op("Erfc", y)), 2)
    save(g)
    message = refusal("dnn-fold model.pb")
    assert all(word in message for word in ("Erfc", "NthElement", "--to features"))
    assert_same(
        arrays_of("dnn-run model.pb input.npy --to features"), [np.maximum(np.load("input.npy"), 0)]
    )


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda g, x: g.op("Add", x, "absent"), "reads 'absent', which is not in the graph"),
        (lambda g, x: g.op("Add", x, g.op("VariableV2", gives="float32")), "not frozen"),
        (lambda g, x: g.op("Add", x, g.listed("float32", [4], float_val=[1.0] * 5)), "5 values"),
        (lambda g, x: g.op("Add", x, g.listed("float32", [4], tensor_content=b"1234")), "1 values"),
        (
            lambda g, x: g.op(
                "Conv2D", x, g.normal(1, 1, 4, 4), strides=[1, 1, 1, 2], padding="SAME"
            ),
            "strides",
        ),
        (lambda g, x: g.conv(x, 1, 1, 4, 4, data_format="NCHW_VECT_C"), "NCHW_VECT_C"),
        (lambda g, x: g.conv(x, 1, 1, 3, 4), "layer 'Conv2D_2' (Conv2D)"),
        (
            lambda g, x: g.op(
                "Conv2DBackpropInput", [1, 2, 3, 6], g.normal(1, 1, 3, 4), x, padding="SAME"
            ),
            "groups are not supported",
        ),
        (lambda g, x: g.op("Relu", g.op("Relu", x) + ":1"), "result 1"),
        (lambda g, x: g.op("Relu", x, name=x), "two nodes are named"),
        (
            lambda g, x: g.op("Relu", g.op("Switch", x, g.op("Cast", x, DstT=Type("bool")))),
            "Switch on a computed value",
        ),
    ],
)
def test_refusals(build, cause):
    g = Graph()
    build(g, g.input(1, 2, 3, 4))
    save(g)
    assert cause in refusal("dnn-fold model.pb")
    assert cause in refusal("dnn-fold model.pbtxt")


def test_a_saved_model_is_named():
    graph = as_binary(built("batch_norms").message())
    meta_graph = b"\x12" + varint(len(graph)) + graph
    saved_model = b"\x08\x01\x12" + varint(len(meta_graph)) + meta_graph
    assert "is a SavedModel" in refusal("dnn-fold", stdin=saved_model)


def test_text_errors_have_their_line():
    Path("model.pbtxt").write_text('node {\n  name: "x"\n  inptu: "y"\n}\n')
    assert "line 3: unknown field 'inptu'" in refusal("dnn-fold model.pbtxt")
    Path("model.pbtxt").write_text("node { attr {\n value { i: many } } }\n")
    assert "line 2: 'i' has the wrong kind of value" in refusal("dnn-fold model.pbtxt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_an_editor_saves_it(encoding):
    save(built("batch_norms"))
    text = "# réseau\n\n" + Path("model.pbtxt").read_text().replace(": ", ":\t")
    Path("saved.PBTXT").write_text(text, encoding, newline="\r\n")
    assert shell("dnn-fold saved.PBTXT").stdout == shell("dnn-fold model.pb").stdout
