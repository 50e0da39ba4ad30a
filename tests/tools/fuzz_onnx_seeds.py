"""Small ONNX models that between them hold most of the operators."""

from pathlib import Path

import numpy as np
import onnx
from graphs import Graph, RandomGraph
from onnx_models import ints, noise
from support import shell
from test_onnx_dialects import MICROSOFT, QONNX, nibbles, save
from test_onnx_operators import SPELLINGS
from test_recurrent import add_layer, save_as_dynamic, weights

X = "input"
SHAPE = [1, 4, 4, 6]
PLANES = noise(4)
SMALL = ints(1, 0, 2, 3, 1, 2).reshape(2, 3)
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1], "dilations": [1, 1]}
UNIT = (np.float32(0.1), np.int8(1))

# Kind, operands, attributes. Those without X are computed while the model is read.
NODES = [
    ("ArgMax", [X], {"axis": 1, "keepdims": 0}),
    ("AveragePool", [X], WINDOW | {"ceil_mode": 1, "count_include_pad": 1}),
    ("BatchNormalization", [X, PLANES, PLANES, PLANES, PLANES**2], {"epsilon": 0.1}),
    ("Cast", [noise(3)], {"to": onnx.TensorProto.INT64}),
    ("Clip", [X, 0.0, 6.0], {}),
    ("Concat", [X, noise(1, 4, 1, 6), X], {"axis": 2}),
    ("Concat", [SMALL, SMALL], {"axis": -1}),
    ("ConstantOfShape", [ints(2, 3)], {}),
    ("Conv", [X, noise(2, 2, 3, 2), noise(2)], WINDOW | {"group": 2}),
    ("Conv", [X, noise(1, 4, 3, 3)], {"auto_pad": "SAME_LOWER"}),
    ("ConvTranspose", [X, noise(4, 1, 3, 2)], WINDOW | {"output_padding": [1, 0]}),
    ("CumSum", [SMALL, np.int64(1)], {"reverse": 1}),
    ("CumSum", [X, np.int64(1)], {"exclusive": 1}),
    ("DepthToSpace", [X], {"blocksize": 2, "mode": "CRD"}),
    ("Div", [SMALL, ints(2)], {}),
    ("Expand", [X, ints(2, 1, 1, 1)], {}),
    ("Flatten", [X], {"axis": 2}),
    ("Gather", [X, SMALL], {"axis": 1}),
    ("Gather", [SMALL, ints(-1)], {"axis": 1}),
    ("GatherElements", [X, SMALL.reshape(1, 2, 3, 1)], {"axis": 2}),
    ("GatherND", [X, SMALL.reshape(1, 2, 3)], {"batch_dims": 1}),
    ("Gemm", [noise(2, 3), noise(2, 3), noise(2)], {"transB": 1, "alpha": 2.0}),
    ("GroupNormalization", [X, PLANES, PLANES], {"num_groups": 2}),
    ("Hardmax", [X], {"axis": 1}),
    ("InstanceNormalization", [X, PLANES, PLANES], {}),
    ("LRN", [X], {"size": 3}),
    ("LayerNormalization", [X, noise(6), noise(6)], {"axis": -1}),
    ("LpNormalization", [X], {"p": 2, "axis": 1}),
    ("MatMul", [X, noise(6, 2)], {}),
    ("MaxPool", [X], WINDOW),
    ("Mod", [SMALL, ints(2)], {}),
    ("Mul", [SMALL, SMALL], {}),
    ("OneHot", [X, np.int64(3), [0.0, 1.0]], {"axis": 1}),
    ("PRelu", [X, noise(4, 1, 1)], {}),
    ("Pad", [X, ints(0, 0, 1, 2, 0, 1, -1, 1)], {"mode": "constant"}),
    ("Pad", [X, ints(1, 2, 2, 1), "", ints(2, 3)], {"mode": "reflect"}),
    ("Pow", [X, 2.0], {}),
    ("QuantizeLinear", [X, *UNIT], {}),
    ("Range", [np.int64(1), np.int64(9), np.int64(2)], {}),
    ("ReduceMean", [X, ints(2, 3)], {"keepdims": 1}),
    ("ReduceProd", [SMALL, ints(0)], {}),
    ("Reshape", [X, ints(0, -1, 3)], {}),
    ("Resize", [X, "", [1.0, 1, 0.5, 2]], {"mode": "cubic", "antialias": 1}),
    ("Resize", [X, "", "", ints(1, 4, 7, 3)], {"mode": "nearest"}),
    ("ScatterElements", [X, SMALL.reshape(1, 2, 3, 1), noise(1, 2, 3, 1)], {"axis": 3}),
    ("ScatterND", [X, ints(0, 2).reshape(1, 2), noise(1, 4, 6)], {}),
    ("Shape", [X], {"start": 1, "end": -1}),
    ("Slice", [X, ints(3, 1), ints(-9, 5), ints(2, 3), ints(-1, 2)], {}),
    ("Softmax", [X], {"axis": 1}),
    ("SpaceToDepth", [X], {"blocksize": 2}),
    ("Split", [X, ints(4)], {"axis": 1}),
    ("Squeeze", [X, ints(0)], {}),
    ("Tile", [X, ints(1, 2, 1, 3)], {}),
    ("Transpose", [X], {"perm": [0, 3, 1, 2]}),
    ("Trilu", [X, np.int64(1)], {"upper": 0}),
    ("Unsqueeze", [X, ints(1)], {}),
    ("Where", [SMALL > 1, SMALL, ints(7)], {}),
]
OPSET_7_NODES = [
    ("Clip", [X], {"min": 0.0, "max": 1.0}),
    ("Pad", [X], {"pads": [0, 0, 1, 1, 0, 0, 1, 1]}),
    ("ReduceSum", [X], {"axes": [1]}),
    ("Slice", [X], {"starts": [1], "ends": [3], "axes": [2]}),
    ("Softmax", [X], {"axis": 2}),
    ("Upsample", [X], {"scales": [1.0, 1.0, 2.0, 2.0]}),
]


def saved(graph, output):
    graph.save("seed.onnx", output)
    return Path("seed.onnx").read_bytes()


def quantized_operators():
    graph = Graph(SHAPE)
    levels = graph.add("QuantizeLinear", X, *UNIT)
    filters = (np.ones((2, 4, 1, 1), np.int8), np.float32(0.1), np.int8(0))
    levels = graph.add("QLinearConv", levels, *UNIT, *filters, *UNIT, np.int32([1, 2]))
    return saved(graph, graph.add("DequantizeLinear", levels, *UNIT))


def recurrent_layers():
    functions = {"activations": ["HardSigmoid", "Tanh"] * 2, "activation_alpha": [0.3], "clip": 2.0}
    for kind, attributes in (("RNN", {"layout": 1}), ("GRU", functions), ("LSTM", {})):
        graph = Graph([2, 2, 3])
        inputs = [*weights(kind, 3, 2, 2), np.int32([2, 2]), noise(2, 2, 2)]
        inputs += [noise(2, 2, 2), noise(2, 6)] if kind == "LSTM" else []
        attributes |= {"hidden_size": 2, "direction": "bidirectional"}
        yield saved(graph, add_layer(graph, kind, X, inputs, **attributes)[0])
    graph = Graph([2, 1, 3])
    levels = [np.ones((1, 3, 8), np.int8), np.ones((1, 2, 8), np.int8)]
    formats = [np.full((1, 8), 0.1), np.zeros((1, 8), np.int8), [0.1], np.int8([0])]
    output = add_layer(graph, "LSTM", X, [*levels, *[""] * 5, *formats], hidden_size=2)[0]
    save_as_dynamic(graph, output, [2, 1, 1, 2])
    yield Path("model.onnx").read_bytes()


def external_data():
    graph = Graph(SHAPE)
    graph.save("seed.onnx", graph.add("Conv", X, noise(2, 4, 1, 1), noise(2)))
    Path("data").unlink(missing_ok=True)  # onnx would append to it
    model = onnx.load("seed.onnx")
    onnx.save(model, "seed.onnx", save_as_external_data=True, location="data", size_threshold=0)
    return Path("seed.onnx").read_bytes()


def other_tools():
    """What the reader spells with other operators, and results of varying length."""
    graph = Graph(SHAPE)
    halves = nibbles(graph, np.ones((6, 3), np.int8))
    blocks = graph.add("DequantizeLinear", halves, noise(2, 3), axis=0, block_size=4)
    narrow = graph.add("QuantizeLinear", X, UNIT[0], nibbles(graph, np.array(1, np.int8)))
    graph.nodes.append(onnx.helper.make_node("DynamicQuantizeLinear", [X], ["q", "scale", "zero"]))
    packed = (np.ones((2, 1, 8), np.uint8), noise(2), np.ones(2, np.uint8))
    boxes = graph.add("Reshape", X, ints(1, -1, 4))
    outputs = [
        graph.add("MatMul", X, blocks),
        graph.add("Clip", narrow, np.int8(0), np.int8(3)),
        graph.add("MatMulInteger", "q", np.ones((6, 2), np.int8), "zero"),
        graph.add("MatMulNBits", X, *packed, K=6, N=2, bits=4, block_size=16, domain=MICROSOFT),
        graph.add("FusedMatMul", X, X, transB=1, domain=MICROSOFT),
        graph.add("FusedConv", X, noise(2, 4, 1, 1), activation="Relu", domain=MICROSOFT),
        graph.add("Quant", X, 0.5, 0.0, 4.0, signed=1, narrow=1, domain=QONNX),
        graph.add("NonMaxSuppression", boxes, noise(1, 2, 24), ints(3), [0.5], [0.1]),
        graph.add("Compress", X, PLANES > 0, axis=1),
    ]
    for output in outputs:
        save(graph, {output: 0})
        yield Path("model.onnx").read_bytes()


def onnx_seeds():
    yield from other_tools()
    for opset, nodes in ((21, NODES), (7, OPSET_7_NODES)):
        for kind, operands, attributes in nodes:
            graph = Graph(SHAPE, opset)
            yield saved(graph, graph.add(kind, *operands, **attributes))
    for spell, *_ in SPELLINGS.values():
        graph = Graph([1, 6, 7, 9])
        yield saved(graph, spell(graph, X))
    for seed in range(8):
        RandomGraph(seed, layers=3).save("seed.onnx")
        yield Path("seed.onnx").read_bytes()
    yield quantized_operators()
    yield from recurrent_layers()
    yield external_data()
    for options in ("--scheme shift", "--scheme affine", "--activation-bits 16"):
        yield shell(f"dnn-quantize base.onnx samples.npy {options} | dnn-plan -o -").stdout
