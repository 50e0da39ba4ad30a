"""Layers of every kind that has an integer form, each as a function of a 1x4x6x8 tensor."""

import numpy as np
from onnx import helper
from onnx_models import ints, noise

SHAPE = (1, 4, 6, 8)
HEIGHT, WIDTH = SHAPE[2:]


def number(value):
    return np.array(value, np.float32)


def pointwise(graph, value, seed):
    return graph.add("Conv", value, noise(4, 4, 1, 1, seed=seed) / 2, noise(4, seed=seed) / 4)


def linear(graph, value, seed, outputs=WIDTH):
    product = graph.add("MatMul", value, noise(WIDTH, outputs, seed=seed) / 3)
    return graph.add("Add", noise(outputs, seed=seed) / 4, product)


def positive(graph, value):
    return graph.add("Add", graph.add("Abs", value), number(0.5))


FUTURE = np.triu(np.ones((HEIGHT, HEIGHT), bool), 1)


def added_mask(value):
    return lambda graph, scores: graph.add("Add", scores, np.where(FUTURE, value, 0))


def filled_mask(graph, scores):
    return graph.add("Where", FUTURE, number(-np.inf), scores)


def attention(graph, x, mask=None):
    keys = graph.add("Transpose", linear(graph, x, 1), perm=[0, 1, 3, 2])
    queries = graph.add("Mul", linear(graph, x, 2), number(0.6))
    scores = graph.add("Div", graph.add("MatMul", queries, keys), number(1.7))
    if mask:
        scores = mask(graph, scores)
    return graph.add("MatMul", graph.add("Softmax", scores), linear(graph, x, 3))


def spelled_gelu(graph, x):
    cube = graph.add("Mul", graph.add("Pow", x, number(3)), number(0.044715))
    gate = graph.add("Tanh", graph.add("Mul", graph.add("Add", x, cube), number(0.79788)))
    return graph.add("Mul", x, graph.add("Add", gate, number(1)))


def rms_norm(graph, x):
    mean = graph.add("ReduceMean", graph.add("Pow", x, number(2)), ints(-1))
    root = graph.add("Sqrt", graph.add("Add", mean, number(1e-3)))
    return graph.add("Mul", graph.add("Div", x, root), noise(WIDTH))


def unit_length(graph, x):
    return graph.add("Div", x, graph.add("ReduceL2", x, ints(2, 3)))


def gate_of_one_output(graph, x):
    return graph.add("Mul", x, graph.add("Sigmoid", linear(graph, x, 1, outputs=1)))


def batch_norm(graph, x, channels=4):
    scale, bias, mean = noise(3, channels)
    return graph.add("BatchNormalization", x, scale, bias, mean, 1 + mean**2)


def flat_batch_norm(graph, x):
    flat = graph.add("Flatten", graph.add("Relu", x))
    return graph.add("Reshape", batch_norm(graph, flat, np.prod(SHAPE)), ints(*SHAPE))


def add_recurrent(graph, kind, sequence, first_states=(), depth=WIDTH, units=WIDTH, **attributes):
    """Gives the names of all the layer's outputs."""
    ways = 2 if attributes.get("direction") == "bidirectional" else 1
    sums = units * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    constants = [noise(ways, sums, depth), noise(ways, sums, units, seed=1), noise(ways, 2 * sums)]
    inputs = [sequence, *(graph.constant(array / 4) for array in constants), "", *first_states]
    name = f"{kind.lower()}{len(graph.nodes)}"
    outputs = [f"{name}_{part}" for part in ("all", "hidden", "cell")[: 2 + (kind == "LSTM")]]
    graph.nodes.append(
        helper.make_node(kind, inputs, outputs, name, hidden_size=units, **attributes)
    )
    return outputs


def recurrent(kind, has_first_states=False, **attributes):
    def build(graph, x):
        sequence = graph.add("Reshape", x, ints(4, HEIGHT, WIDTH))
        first_states = []
        if has_first_states:
            computed = graph.add("Slice", sequence, ints(1), ints(2), ints(0))
            first_states = [computed, graph.constant(3 * noise(1, HEIGHT, WIDTH))]
        outputs = add_recurrent(
            graph, kind, sequence, first_states[: 1 + (kind == "LSTM")], **attributes
        )
        result = outputs[0]
        for last in outputs[1:]:
            result = graph.add("Add", result, last)
        return graph.add("Reshape", result, ints(1, 4, -1, WIDTH))

    return build


def single(kind, *constants, **attributes):
    return lambda graph, x: graph.add(kind, x, *constants, **attributes)


def pair(kind):
    return lambda graph, x: graph.add(kind, x, pointwise(graph, x, 5))


# OpenCL leaves these to the host.
SELECTIONS = {
    "attention with a filled mask": lambda graph, x: attention(graph, x, filled_mask),
    "smallest of a row": single("ReduceMin", ints(3)),
}

PADS = ints(0, 0, 1, 0, 0, 0, 0, 2)
LAYERS = {
    "layer norm": single("LayerNormalization", noise(WIDTH), noise(WIDTH, seed=1)),
    "layer norm over two axes": single("LayerNormalization", noise(HEIGHT, WIDTH), axis=2),
    "instance norm": single("InstanceNormalization", noise(4), noise(4, seed=1)),
    "rms norm": rms_norm,
    "unit length": unit_length,
    "sum of squares": single("ReduceSumSquare", ints(3)),
    "sum of magnitudes": single("ReduceL1", ints(2)),
    "softmax": single("Softmax"),
    "softmax over channels": single("Softmax", axis=1),
    "log softmax": single("LogSoftmax", axis=2),
    "attention": attention,
    "attention with a large mask": lambda graph, x: attention(graph, x, added_mask(-1e9)),
    "attention with an infinite mask": lambda graph, x: attention(graph, x, added_mask(-np.inf)),
    "dense layer with a bias": lambda graph, x: graph.add("Relu", linear(graph, x, 1)),
    "dense layer with one output": gate_of_one_output,
    "constant on the left": lambda graph, x: graph.add("MatMul", noise(5, HEIGHT), x),
    "stack of matrices": single("MatMul", noise(4, WIDTH, 3)),
    "maximum": pair("Max"),
    "minimum": pair("Min"),
    "maximum with a number": single("Max", number(-0.3)),
    "minimum per position": single("Min", noise(HEIGHT, WIDTH)),
    "quotient": lambda graph, x: graph.add("Div", x, positive(graph, pointwise(graph, x, 5))),
    "square": single("Pow", number(2)),
    "power": lambda graph, x: graph.add("Pow", positive(graph, x), number(0.3)),
    "logarithm": lambda graph, x: graph.add("Log", positive(graph, x)),
    "spelled-out gelu": spelled_gelu,
    "terms per position": single("Add", noise(*SHAPE)),
    "factors per position": single("Mul", noise(HEIGHT, WIDTH)),
    "divisors per position": single("Div", 1 + noise(WIDTH) ** 2),
    "difference from constants": lambda graph, x: graph.add("Sub", noise(HEIGHT, 1), x),
    "class token": lambda graph, x: graph.add("Concat", noise(1, 4, 1, WIDTH), x, axis=2),
    "padding with a number": single("Pad", PADS, number(0.123)),
    "scatter": single("ScatterND", np.array([[0, 2]]), noise(1, HEIGHT, WIDTH)),
    "batch norm after an activation": lambda graph, x: batch_norm(graph, graph.add("Relu", x)),
    "batch norm of a vector": flat_batch_norm,
    "rnn": recurrent("RNN", direction="reverse"),
    "gru": recurrent("GRU", has_first_states=True),
    "gru that resets its product": recurrent(
        "GRU", linear_before_reset=1, direction="bidirectional"
    ),
    "lstm": recurrent("LSTM", has_first_states=True),
    "lstm both ways": recurrent("LSTM", direction="bidirectional", clip=1.5, input_forget=1),
}
