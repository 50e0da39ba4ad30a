"""RNN, GRU and LSTM from ONNX, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import helper
from onnx_models import add_input, check_file, ints, noise
from support import (
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    refusal,
    run_onnxruntime,
    shell,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {"RNN": 1, "GRU": 2, "LSTM": 3}


def add_layer(graph, kind, source, inputs, **attributes):
    """`inputs` are those after the sequence. Returns the outputs."""
    name = f"{kind.lower()}{len(graph.nodes)}"
    names = [item if isinstance(item, str) else graph.constant(item) for item in inputs]
    outputs = [f"{name}_{part}" for part in ("all", "hidden", "cell")[: 2 + (kind == "LSTM")]]
    graph.nodes.append(helper.make_node(kind, [source, *names], outputs, name, **attributes))
    return outputs


def weights(kind, features, units, directions=1, random=None):
    random = random or np.random.default_rng(0)
    rows = GATES[kind] * units
    return [
        random.normal(size=(directions, rows, features)) / np.sqrt(features),
        random.normal(size=(directions, rows, units)) / np.sqrt(units) / 2,
        random.normal(size=(directions, 2 * rows)) / 2,
    ]


def random_attributes(random, kind, directions):
    attributes = {}
    if random.random() < 0.3:
        attributes["clip"] = 0.8
    if kind == "GRU":
        attributes["linear_before_reset"] = int(random.integers(2))
    if kind == "LSTM" and random.random() < 0.3:
        attributes["input_forget"] = 1
    if random.random() < 0.4:
        gates = ["Sigmoid", "HardSigmoid"]
        others = ["Tanh", "Relu", "Softsign", "LeakyRelu", "Elu"]
        lists = [others] if kind == "RNN" else [gates, others, others][: FUNCTIONS[kind]]
        names = [str(random.choice(choices)) for choices in lists * directions]
        attributes["activations"] = names
        # ONNX Runtime's RNN has a number per direction, which a function may not need.
        count = directions if kind == "RNN" else len(names)
        spread = 0 if kind == "RNN" else 0.05
        attributes["activation_alpha"] = [0.15 + spread * i for i in range(count)]
        attributes["activation_beta"] = [0.4 + spread * i for i in range(count)]
    return attributes


@pytest.mark.parametrize("seed", range(45))
def test_random_layers(seed):
    """Any input may be absent or computed, and any output unused."""
    random = np.random.default_rng(seed)
    kind = list(GATES)[seed % 3]
    direction = ["forward", "reverse", "bidirectional"][seed // 3 % 3]
    directions = 1 + (direction == "bidirectional")
    steps, batch = (int(random.choice(sizes)) for sizes in ([1, 2, 9, 30], [1, 1, 3]))
    features, units = (int(size) for size in random.integers(1, 40, 2))
    state = (directions, batch, units)
    arrays = [*weights(kind, features, units, directions, random), None, random.normal(size=state)]
    if kind == "LSTM":
        arrays += [random.normal(size=state), random.normal(size=(directions, 3 * units)) / 2]
    graph = Graph([steps, batch, features])
    samples = [noise(steps, batch, features)]
    inputs = []
    for index, array in enumerate(arrays):
        if index > 1 and random.random() < 0.3:
            inputs.append("")
        elif array is None:
            inputs.append(np.full(batch, steps, np.int32))
        elif random.random() < 0.3:
            inputs.append(add_input(graph, f"input{index}", array.shape))
            samples.append(array.astype(np.float32))
        else:
            inputs.append(array)
    attributes = random_attributes(random, kind, directions)
    outputs = add_layer(
        graph, kind, "input", inputs, hidden_size=units, direction=direction, **attributes
    )
    graph.save("model.onnx", *([name for name in outputs if random.random() < 0.7] or outputs))
    check_file(samples)
    whole = arrays_of("dnn-run model.onnx input.npy")
    assert_same(arrays_of("dnn-run model.onnx input.npy --smallest --stream-rows"), whole)
    assert_close(arrays_of("dnn-run model.onnx input.npy --backend reference --smallest"), whole)


@pytest.mark.parametrize("kind", GATES)
def test_batch_first(kind):
    """ONNX Runtime lacks this layout, so it gets the other."""
    sequence, state = noise(5, 3, 4), noise(2, 3, 6)
    attributes = {"hidden_size": 6, "direction": "bidirectional"}
    graph = Graph(sequence.shape)
    inputs = [*weights(kind, 4, 6, 2), ""]
    graph.save("model.onnx", *add_layer(graph, kind, "input", [*inputs, state], **attributes))
    every, *last = run_onnxruntime("model.onnx", sequence)
    expected = [every.transpose(2, 0, 1, 3), *(array.swapaxes(0, 1) for array in last)]
    graph = Graph([3, 5, 4])
    inputs.append(state.swapaxes(0, 1))
    graph.save("model.onnx", *add_layer(graph, kind, "input", inputs, layout=1, **attributes))
    np.save("input.npy", sequence.swapaxes(0, 1))
    assert_close(arrays_of("dnn-run model.onnx input.npy"), expected)
    assert "needs --opset 14" in refusal("dnn-fold model.onnx --opset 13 -o folded.onnx")


def save_stack(kind, steps, direction="forward", **attributes):
    """A dense layer, two recurrent ones and another dense layer."""
    directions = 1 + (direction == "bidirectional")
    graph = Graph([steps, 1, 8])
    value = graph.add("MatMul", "input", noise(8, 16 * directions) / 3)
    for _ in range(2):
        inputs = weights(kind, 16 * directions, 16, directions)
        value = add_layer(
            graph, kind, value, inputs, hidden_size=16, direction=direction, **attributes
        )[0]
        value = graph.add("Reshape", value, ints(steps, 1, -1))
    graph.save(
        "model.onnx", graph.add("MatMul", graph.add("Relu", value), noise(16 * directions, 3))
    )
    np.save("input.npy", noise(steps, 1, 8))
    return run_onnxruntime("model.onnx", np.load("input.npy"))


@pytest.mark.parametrize("kind", GATES)
def test_memory_does_not_grow_with_the_sequence(kind):
    arenas = []
    for steps in (20, 200):
        expected = save_stack(kind, steps)
        assert_close(arrays_of("dnn-run model.onnx input.npy --smallest --stream-rows"), expected)
        arenas.append(json_of("dnn-plan model.onnx --smallest --stream-rows --json")["arena_bytes"])
    assert arenas[1] < 1.5 * arenas[0]


@pytest.mark.parametrize("options", ["", "--smallest"])
@pytest.mark.parametrize(
    ("kind", "attributes"),
    [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})],
)
def test_on_a_device(kind, attributes, options):
    expected = save_stack(kind, 12, "bidirectional", **attributes)
    command = f"dnn-run model.onnx input.npy --backend opencl {options} --stats stats.json"
    assert_close(arrays_of(command), expected)
    assert json_of("cat stats.json")["host_fallbacks"] == 0


def test_between_quantized_layers():
    expected = save_stack("LSTM", 12)
    shell("dnn-quantize model.onnx input.npy -o model8.onnx")
    levels = arrays_of("dnn-run model8.onnx input.npy")
    assert_close(levels, run_onnxruntime("model8.onnx", np.load("input.npy")), 0.02)
    assert_close(levels, expected, 0.1)


@pytest.mark.parametrize(
    ("more_inputs", "attributes", "message"),
    [
        ([np.array([3, 2], np.int32)], {}, "sequence_lens 'constant3' may end a sequence early"),
        (["", np.zeros((1, 3, 5))], {}, "'constant3' has the shape 1x3x5, where 1x2x5 is needed"),
        ([], {"activations": ["Sigmoid", "Affine"]}, "the activation 'Affine' is not supported"),
        ([], {"activations": ["Sigmoid"]}, "has 1 activations, but needs 2"),
        ([], {"activations": ["Sigmoid Tanh", ""]}, "attribute 'activations' is not supported"),
        ([], {"direction": "up"}, "the direction 'up' is not supported"),
        ([], {"hidden_size": 4}, "where 1x12x4 is needed"),
        ([], {"clip": -1.0}, "clip must be above 0"),
    ],
)
def test_refusals(more_inputs, attributes, message):
    graph = Graph([3, 2, 4])
    inputs = weights("GRU", 4, 5) + more_inputs
    graph.save("model.onnx", add_layer(graph, "GRU", "input", inputs, **attributes)[0])
    assert message in refusal("dnn-plan model.onnx")


def save_as_dynamic(graph, output, shape):
    """Its one node becomes a DynamicQuantizeLSTM."""
    graph.nodes[0].op_type, graph.nodes[0].domain = "DynamicQuantizeLSTM", "com.microsoft"
    port = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, shape)
    body = helper.make_graph(graph.nodes, "test", graph.inputs, [port], graph.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(body, opset_imports=opsets, ir_version=8), "model.onnx")


@pytest.mark.parametrize("seed", range(8))
def test_dynamically_quantized_lstm(seed):
    """Without VNNI, ONNX Runtime's sums would saturate if signed weights had their full range."""
    random = np.random.default_rng(seed)
    direction = ["forward", "reverse", "bidirectional"][seed % 3]
    directions = 1 + (direction == "bidirectional")
    steps, batch, features, units = (int(random.integers(1, most)) for most in (9, 4, 40, 30))
    dtype, lowest, highest = (np.uint8, 0, 255) if seed % 2 else (np.int8, -64, 63)
    formats = (directions, 4 * units) if seed % 4 < 2 else (directions,)
    inputs = [
        random.integers(lowest, highest, (directions, depth, 4 * units), dtype, endpoint=True)
        for depth in (features, units)
    ]
    state = noise(directions, batch, units) if seed < 5 else ""
    inputs += [noise(directions, 8 * units), "", state, state, ""]
    for _ in range(2):
        inputs += [random.uniform(1e-3, 3e-3, formats), np.full(formats, 120 * (seed % 2), dtype)]
    graph = Graph([steps, batch, features])
    outputs = add_layer(graph, "LSTM", "input", inputs, hidden_size=units, direction=direction)
    save_as_dynamic(graph, outputs[0], [steps, directions, batch, units])
    check_file([noise(steps, batch, features)])
    results = arrays_of("dnn-run model.onnx input.npy")
    assert_same(arrays_of("dnn-run model.onnx input.npy --smallest"), results)
    assert_close(arrays_of("dnn-run model.onnx input.npy --backend reference"), results)
    if seed == 0:
        assert_close(arrays_of("dnn-run model.onnx input.npy --backend opencl --smallest"), results)
