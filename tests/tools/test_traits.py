"""What the quantizer assumes of each operator holds: its sign, its range and its gains."""

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto, numpy_helper
from onnx_models import ints, noise
from support import arrays_of, json_of, run_onnxruntime_on_each, shell, sqnr

SHAPE = (1, 4, 8, 8)
PADS = ints(0, 0, 1, 2, 0, 0, 2, 1)
TWICE = np.array([1.0, 1, 2, 2])

# Each follows a ReLU, so a wrong claim to keep the sign would cut off its negative results.
LAYERS = {
    **{
        f"{mode} resize": ("Resize", ["", TWICE], {"mode": mode})
        for mode in ("nearest", "linear", "cubic")
    },
    **{f"{mode} pad": ("Pad", [PADS], {"mode": mode}) for mode in ("reflect", "edge", "wrap")},
    **{f"pad with {fill}": ("Pad", [PADS, np.array(fill)], {}) for fill in (-3.0, 0.0, 40.0)},
    "shifted channels": ("Pad", [ints(0, 1, 0, 0, 0, -1, 0, 0)], {}),
    "clip below zero": ("Clip", [np.array(-2.0), np.array(-1.0)], {}),
    "gather": ("Gather", [ints(3, 0, 1, 2)], {"axis": 1}),
    "log softmax": ("LogSoftmax", [], {"axis": 1}),
    "lrn": ("LRN", [], {"size": 3}),
    "mean": ("ReduceMean", [ints(3)], {}),
    "negative factors": ("Mul", [-np.abs(noise(8, 8))], {}),
    "negative terms": ("Add", [-np.abs(noise(8, 8))], {}),
}


def quantize(graph, output, options):
    graph.save("model.onnx", output)
    samples = noise(10, *SHAPE[1:])
    np.save("samples.npy", samples)
    shell(f"dnn-quantize model.onnx samples.npy {options} -o fixed.onnx")
    return samples


def between_layers(middle):
    """The first layer's channels differ in range, so that equalising them pays."""
    graph = Graph(SHAPE)
    ranges = np.array([1, 0.5, 0.02, 0.1]).reshape(4, 1, 1, 1)
    first = graph.add("Conv", "input", noise(4, 4, 1, 1) * ranges)
    result = middle(graph, graph.add("Relu", first))
    return graph, graph.add("Conv", result, noise(3, 4, 1, 1) / ranges.reshape(1, 4, 1, 1))


def check_between_layers(middle):
    samples = quantize(*between_layers(middle), "--weight-bits 16 --activation-bits 16")
    expected = run_onnxruntime_on_each("model.onnx", samples)[0]
    assert sqnr(arrays_of("dnn-run fixed.onnx samples.npy")[0], expected) > 45


@pytest.mark.parametrize("name", LAYERS)
def test_wide_formats_follow_the_float_model(name):
    kind, constants, attributes = LAYERS[name]
    check_between_layers(lambda graph, value: graph.add(kind, value, *constants, **attributes))


def test_tuning_goes_through_tensors_that_are_not_floats():
    def through_integers(graph, value):
        levels = graph.add("Cast", graph.add("Mul", value, np.array(4e3)), to=TensorProto.UINT16)
        moved = graph.add("Transpose", levels, perm=[0, 1, 3, 2])
        return graph.add("Cast", moved, to=TensorProto.FLOAT)

    check_between_layers(through_integers)


def test_a_result_that_shares_its_inputs_format_keeps_to_a_narrow_width():
    graph = Graph(SHAPE)
    layer = graph.add("Conv", "input", noise(4, 4, 1, 1))
    joined = graph.add("Concat", "input", layer, axis=1)
    samples = quantize(graph, joined, "--scheme qformat --activation-bits 5")
    np.save("large.npy", samples * 8)
    constants = {item.name: item for item in onnx.load("fixed.onnx").graph.initializer}
    step = numpy_helper.to_array(constants[f"{layer}/scale"])
    levels = arrays_of(f"dnn-run fixed.onnx large.npy --to {layer}")[0] / step
    assert (levels.min(), levels.max()) == (-16, 15)


@pytest.mark.parametrize("name", ["nearest resize", "gather"])
def test_the_profile_knows_that_picked_levels_stay_narrow(name):
    kind, constants, attributes = LAYERS[name]
    graph = Graph(SHAPE)
    picked = graph.add(
        kind, graph.add("Conv", "input", noise(4, 4, 1, 1)), *constants, **attributes
    )
    quantize(graph, picked, "--scheme qformat --activation-bits 5")
    rows = json_of("dnn-profile fixed.onnx samples.npy --json")
    assert [row["type"] for row in rows if row["tensor"] == picked] == ["int5"]
