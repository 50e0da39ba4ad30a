"""Hand-built ONNX models, compared with ONNX Runtime on every path through the tools."""

import numpy as np
import onnx
from graphs import Graph
from support import arrays_of, assert_close, npy_bytes, run_onnxruntime, shell


def ints(*numbers):
    return np.array(numbers, np.int64)


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def add_input(graph, name, shape, element_type=onnx.TensorProto.FLOAT):
    graph.inputs.append(onnx.helper.make_tensor_value_info(name, element_type, shape))
    return name


def samples_for(graph):
    shapes = [[d.dim_value for d in port.type.tensor_type.shape.dim] for port in graph.inputs]
    return [noise(*shape, seed=seed + 1) for seed, shape in enumerate(shapes)]


def kinds_in(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def check_file(samples, expected=None, tolerance=1e-4, options=""):
    """Runs model.onnx directly and folded; leaves folded.onnx and input.npy."""
    with open("input.npy", "wb") as file:
        file.write(npy_bytes(*samples))
    expected = expected or run_onnxruntime("model.onnx", *samples)
    assert_close(arrays_of("dnn-run model.onnx input.npy"), expected, tolerance)
    shell(f"dnn-fold model.onnx {options} -o folded.onnx")
    assert_close(arrays_of("dnn-run folded.onnx input.npy --smallest"), expected, tolerance)
    assert_close(run_onnxruntime("folded.onnx", *samples), expected, tolerance)


def check(graph, *outputs, expected=None):
    graph.save("model.onnx", *outputs)
    samples = samples_for(graph)
    shapes = [
        f"--shape {port.name}={'x'.join(map(str, sample.shape))}"
        for port, sample in zip(graph.inputs, samples, strict=True)
    ]
    check_file(samples, expected, options=" ".join(shapes))


def check_node(kind, shape, *constants, opset=21, **attributes):
    graph = Graph(shape, opset)
    check(graph, graph.add(kind, "input", *constants, **attributes))
