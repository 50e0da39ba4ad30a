"""QDQ models of convolutions side by side, each with an integer NHWC input and output."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.common import Array


@dataclass(frozen=True)
class Layer:
    """The zero points are scalars of the input's, the filters' and the output's type."""

    shape: tuple[int, int, int]  # height, width, channels
    filters: Array  # output channel, input channel of the group, row, column
    bias: Array  # int32 or int64
    factors: Array  # from a channel's sum to its output
    zero_points: tuple[Array, Array, Array]
    attributes: dict[str, object]  # of ONNX's Conv
    activation: str | None = None  # Relu, LeakyRelu or Clip
    kind: str = "Conv"


def _nodes(layer: Layer, prefix: str, constants: list[onnx.TensorProto]) -> list[onnx.NodeProto]:
    nodes: list[onnx.NodeProto] = []

    def add(kind: str, *inputs: object, **attributes: object) -> str:
        names = []
        for item in inputs:
            names.append(item if isinstance(item, str) else f"constant{len(constants)}")
            if not isinstance(item, str):
                constants.append(numpy_helper.from_array(np.asarray(item), names[-1]))
        name = f"{prefix}/{kind.lower()}{len(nodes)}"
        nodes.append(helper.make_node(kind, names, [name], name))
        nodes[-1].attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        return name

    one, scales = np.float32(1), layer.factors.astype(np.float32)
    in_zero, filter_zero, out_zero = layer.zero_points
    filter_zeros = np.full(len(scales), filter_zero)
    value = add("Transpose", f"{prefix}/in", perm=[0, 3, 1, 2])
    value = add("DequantizeLinear", value, one, in_zero)
    axis = int(layer.kind == "ConvTranspose")
    filters = add("DequantizeLinear", layer.filters, scales, filter_zeros, axis=axis)
    if layer.bias.dtype == np.int64:  # stored as the sum of two int32 terms
        high, low = (part.astype(np.int32) for part in np.divmod(layer.bias, 2**16))
        high_term = add("DequantizeLinear", high, scales * 2**16, axis=0)
        bias = add("Add", high_term, add("DequantizeLinear", low, scales, axis=0))
    else:
        bias = add("DequantizeLinear", layer.bias, scales, axis=0)
    value = add(layer.kind, value, filters, bias, **layer.attributes)
    if layer.activation:
        limits = [np.float32(-20), np.float32(90)] if layer.activation == "Clip" else []
        value = add(layer.activation, value, *limits)
    add("Transpose", add("QuantizeLinear", value, one, out_zero), perm=[0, 2, 3, 1])
    return nodes


def save_layers(path: Path, layers: list[Layer], rounding: str) -> None:
    nodes, inputs, outputs = [], [], []
    constants: list[onnx.TensorProto] = []
    for index, layer in enumerate(layers):
        nodes += _nodes(layer, f"layer{index}", constants)
        types = [helper.np_dtype_to_tensor_dtype(zero.dtype) for zero in layer.zero_points]
        inputs.append(
            helper.make_tensor_value_info(f"layer{index}/in", types[0], [1, *layer.shape])
        )
        outputs.append(helper.make_tensor_value_info(nodes[-1].output[0], types[2], None))
    graph = helper.make_graph(nodes, "layers", inputs, outputs, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    helper.set_model_props(model, {"dnn.version": "1", "dnn.rounding": rounding})
    onnx.save(model, path)
