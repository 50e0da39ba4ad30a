"""Operators that are built from others, and GridSample, against ONNX Runtime or the definition."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx_models import add_input, check, check_file, check_node, kinds_in, noise
from support import arrays_of, assert_close, refusal, run_onnxruntime, shell
from tflite_models import SAME, VALID, Model, options


def random_window(random):
    kernel = random.integers(1, 4, 3)
    window = {"kernel_shape": kernel.tolist(), "strides": random.integers(1, 3, 3).tolist()}
    if random.random() < 0.3:
        return window | {"auto_pad": "VALID"}
    return window | {"pads": random.integers(0, np.tile(kernel, 2)).tolist()}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_convolutions_of_volumes(kind, seed):
    random = np.random.default_rng(seed)
    window = random_window(random)
    groups = 1 + seed % 2
    filters = noise(4, 4 // groups, *window["kernel_shape"])
    window["dilations"] = random.integers(1, 3, 3).tolist()
    check_node(kind, [1 + seed // 4, 4, 6, 7, 5], filters, noise(4), group=groups, **window)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", ["AveragePool", "MaxPool"])
def test_pools_of_volumes(kind, seed):
    window = random_window(np.random.default_rng(seed))
    if kind == "AveragePool":
        window["count_include_pad"] = seed % 2
    check_node(kind, [1 + seed // 4, 3, 6, 7, 5], ceil_mode=seed // 2 % 2, **window)


@pytest.mark.parametrize("kind", ["GlobalAveragePool", "GlobalMaxPool"])
def test_global_pools_of_volumes(kind):
    check_node(kind, [2, 3, 4, 5, 6])


def test_a_volume_is_quantized_one_sample_at_a_time():
    graph = Graph(["N", 2, 5, 8, 8])
    features = graph.add("Conv", "input", noise(4, 2, 3, 3, 3), noise(4), auto_pad="SAME_UPPER")
    pooled = graph.add("MaxPool", graph.add("Relu", features), kernel_shape=[2, 2, 2])
    graph.save("model.onnx", pooled)
    samples = noise(3, 2, 5, 8, 8)
    np.save("input.npy", samples)
    shell("dnn-quantize model.onnx input.npy -o model8.onnx")
    results = np.concatenate(arrays_of("dnn-run model8.onnx input.npy"))
    assert_close([results], run_onnxruntime("model.onnx", samples), 0.03)
    assert_close([results[:1]], run_onnxruntime("model8.onnx", samples[:1]), 0.01)


@pytest.mark.parametrize("padding", [SAME, VALID])
def test_tflite_convolution_of_a_volume(padding):
    m = Model("float32")
    x = m.input(1, 7, 8, 9, 3)
    steps = {"strideD": 2, "strideH": 1, "strideW": 3}
    gaps = {"dilationDFactor": 1, "dilationHFactor": 2, "dilationWFactor": 1}
    table = options("Conv3D", padding=padding, fusedActivationFunction=1, **steps, **gaps)
    m.op("CONV_3D", [x, *m.weights(x, [2, 3, 4, 3, 5], axis=4)], table)
    assert_close(arrays_of(f"dnn-run model.tflite {m.save()}"), m.reference())


def check_einsum(equation, shapes):
    graph = Graph(shapes[0])
    others = [add_input(graph, f"other{i}", shape) for i, shape in enumerate(shapes[1:])]
    result = graph.add("Einsum", "input", *others, equation=equation)
    operands = [noise(*shape, seed=seed + 1) for seed, shape in enumerate(shapes)]
    check(graph, result, expected=[np.asarray(np.einsum(equation, *operands))])


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bmchw,bnmc->bmhwn", [[1, 2, 3, 4, 5], [1, 6, 2, 3]]),
        ("...ij, ...jk", [[3, 1, 2, 4], [5, 4, 3]]),
        ("...ii ->...i", [[3, 4, 4]]),
        ("aB", [[2, 3]]),
        ("i,i", [[5], [5]]),
    ],
)
def test_einsum(equation, shapes):
    check_einsum(equation, shapes)


@pytest.mark.parametrize("seed", range(24))
def test_random_einsum(seed):
    random = np.random.default_rng(seed)
    sizes = dict(zip("abcde", random.integers(1, 5, 5).tolist(), strict=True))
    terms = [
        "".join(random.choice(list(sizes), random.integers(1, 5))) for _ in range(1 + seed % 3)
    ]
    letters = random.permutation(sorted(set("".join(terms))))
    output = "".join(letters[: random.integers(len(letters) + 1)])
    check_einsum(f"{','.join(terms)}->{output}", [[sizes[x] for x in term] for term in terms])


@pytest.mark.parametrize("equation", ["ij,jk", "i,j", "ij,ik->ii", "ij,ik->z", "i1,ik", "ij,ik-i"])
def test_einsum_that_does_not_fit(equation):
    graph = Graph([2, 3])
    graph.save("model.onnx", graph.add("Einsum", "input", noise(2, 4), equation=equation))
    assert f"the equation '{equation}' does not fit" in refusal("dnn-fold model.onnx")


@pytest.mark.parametrize(
    ("equation", "others"), [("ii->i", []), ("ij,->i", []), ("ij->i", [np.float32(2)])]
)
def test_einsum_with_other_operands_than_its_terms(equation, others):
    graph = Graph([1, 3])
    graph.save("model.onnx", graph.add("Einsum", "input", *others, equation=equation))
    assert f"the equation '{equation}' does not fit" in refusal("dnn-fold model.onnx")


def test_a_composite_layer_keeps_its_name():
    graph = Graph([1, 2, 4, 5, 3])
    features = graph.add("Conv", "input", noise(3, 2, 2, 2, 2))
    graph.save("first.onnx", features)
    graph.save("model.onnx", graph.add("Tanh", features))
    sample = noise(1, 2, 4, 5, 3)
    np.save("input.npy", sample)
    expected = run_onnxruntime("first.onnx", sample)
    shell("dnn-run model.onnx input.npy --dump layers -o /dev/null")
    assert_close([np.load(path) for path in Path("layers").glob(f"*-{features}.npy")], expected)
    assert_close(arrays_of(f"dnn-fold model.onnx | dnn-run - input.npy --to {features}"), expected)


@pytest.mark.parametrize("axis", [-1, 1])
def test_rms_normalization(axis):
    check_node("RMSNormalization", [2, 3, 4, 5], noise(5), opset=23, axis=axis, epsilon=0.1)


@pytest.mark.parametrize("mask", [None, "bool", "float"])
@pytest.mark.parametrize("past", [0, 3])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"is_causal": 1, "scale": 0.3},
        {"q_num_heads": 4, "kv_num_heads": 2, "softcap": 1.5},
    ],
)
def test_attention(attributes, past, mask):
    shapes = [[2, 4, 5, 6], [2, 2, 7, 6], [2, 2, 7, 3]]
    if "q_num_heads" in attributes:
        shapes = [[n, length, heads * size] for n, heads, length, size in shapes]
    graph = Graph(shapes[0], 23)
    names = ["input", add_input(graph, "key", shapes[1]), add_input(graph, "value", shapes[2]), ""]
    samples = [noise(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    if mask:
        bias = noise(5, 7 + past)
        bias[1] = -np.inf
        samples.append(bias > 0 if mask == "bool" else bias)
        element_type = TensorProto.BOOL if mask == "bool" else TensorProto.FLOAT
        names[3] = add_input(graph, "mask", bias.shape, element_type)
    for name, size in (("past_key", 6), ("past_value", 3)) if past else ():
        samples.append(noise(2, 2, past, size))
        names.append(add_input(graph, name, samples[-1].shape))
    outputs = ["result", "keys", "values"] if past else ["result"]
    graph.nodes.append(helper.make_node("Attention", names, outputs, **attributes))
    graph.save("model.onnx", *outputs)
    feeds = dict(zip(filter(None, names), samples, strict=True))
    expected = ReferenceEvaluator(onnx.load("model.onnx")).run(None, feeds)
    check_file(samples, expected, options=f"--shape input={'x'.join(map(str, shapes[0]))}")
    assert "Attention" not in kinds_in("folded.onnx")


@pytest.mark.parametrize(
    ("samples", "mask"), [(2, [3, 5]), (1, [2, 1, 3, 5]), (1, [1, 3, 3, 5]), (1, [1, 1, 1, 3, 5])]
)
def test_attention_that_does_not_fit(samples, mask):
    graph = Graph([1, 1, 3, 4], 23)
    keys = noise(samples, 1, 5, 4)
    graph.save("model.onnx", graph.add("Attention", "input", keys, keys, noise(*mask)))
    cause = "does not fit the queries" if samples == 1 else "the samples of the queries"
    assert cause in refusal("dnn-fold model.onnx")


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_grid_sample_halfway_between_pixels(padding_mode):
    graph = Graph([1, 2, 4, 8], 20)
    places = np.arange(-16, 17, dtype=np.float32) / 4
    grid = np.stack(np.meshgrid(places, places), axis=-1)[None]
    check(graph, graph.add("GridSample", "input", grid, mode="nearest", padding_mode=padding_mode))


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "opset"), [("nearest", 16), ("bilinear", 16), ("linear", 20), ("cubic", 20)]
)
def test_grid_sample(mode, opset, padding_mode, align_corners):
    graph = Graph([2, 3, 6, 7], opset)
    grid = add_input(graph, "grid", [2, 9, 5, 2])
    image = graph.add("Conv", "input", noise(4, 3, 3, 3), pads=[1] * 4)
    settings = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    check(graph, graph.add("GridSample", image, grid, **settings))
