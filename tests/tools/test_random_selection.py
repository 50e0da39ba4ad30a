"""Seeded random models that mix selection, integers, recurrence and branches with other layers."""

import numpy as np
import pytest
from array_graphs import RandomArrays
from onnx import TensorProto, helper
from support import arrays_of, assert_close, assert_same, run_onnxruntime

SEEDS = range(80)
RECURRENT = {"LSTM": 4, "GRU": 3, "RNN": 1}
REDUCTIONS = ["ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2", "ReduceLogSumExp"]
TRIGONOMETRY = ["Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh"]
COMPARISONS = ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]


class RandomSelection(RandomArrays):
    """Indices and masks come from the input alone, so that no rounding error can move them."""

    OPSET = 23

    def kinds(self):
        kinds = [self.mask, self.gather, self.gather_elements, self.gather_rows, self.scatter]
        kinds += [self.one_hot, self.clip, self.branch, self.top, self.running_sum, self.einsum]
        kinds += [self.grid, self.attend, self.rms_norm, self.triangle, self.other_reduction]
        kinds += [self.trigonometry, self.recur, self.recur, self.volume]
        return [*kinds, self.transpose, self.reshape, self.reshape, self.dense, self.concat]

    def from_input(self, shape):
        count = int(np.prod(self.shape))
        flat = self.add([count], "Reshape", self.arrays[0], [count])
        return self.add(shape, "Gather", flat, self.random.integers(0, count, shape))

    def indices(self, shape, limit):
        scaled = self.add(shape, "Mul", self.add(shape, "Abs", self.from_input(shape)), 64.0)
        whole = self.add(shape, "Cast", scaled, to=TensorProto.INT32)
        moved = self.add(shape, self.pick(["Add", "Mul"]), whole, np.int32(3))
        within = self.add(shape, "Mod", moved, np.int32(limit))
        return self.add(shape, "Cast", within, to=TensorProto.INT64)

    def bounded(self, array):
        return self.add(array.shape, "Mul", self.add(array.shape, "Tanh", array), 0.9)

    def condition(self, shape):
        return self.add(shape, self.pick(COMPARISONS), self.indices(shape, 3), np.int64(1))

    def mask(self, array):
        spread = [self.pick([1, size]) for size in array.shape]
        inverse = self.add(spread, "Not", self.condition(spread))
        logic = self.pick(["And", "Or", "Xor"])
        both = self.add(array.shape, logic, inverse, self.condition(array.shape))
        return self.add(array.shape, "Where", both, array, self.activation(array))

    def gather(self, array):
        axis, count = self.axis_of(array), self.between(2, 9)
        places = self.indices([count], array.shape[axis])
        return self.add(self.resized(array, axis, count), "Gather", array, places, axis=axis)

    def gather_elements(self, array):
        axis = self.axis_of(array)
        shape = self.resized(array, axis, self.between(1, 4))
        places = self.indices(shape, array.shape[axis])
        return self.add(shape, "GatherElements", array, places, axis=axis)

    def gather_rows(self, array):
        return self.add(
            [3, *array.shape[1:]], "GatherND", array, self.indices([3, 1], array.shape[0])
        )

    def scatter(self, array):
        if self.random.random() < 0.5:
            places = self.indices([2, 1], array.shape[0])
            updates = self.from_input([2, *array.shape[1:]])
            return self.add(array.shape, "ScatterND", array, places, updates, reduction="add")
        axis = self.axis_of(array)
        shape = self.resized(array, axis, 1)
        places = self.indices(shape, array.shape[axis])
        return self.add(
            array.shape, "ScatterElements", array, places, self.from_input(shape), axis=axis
        )

    def one_hot(self, array):
        if len(array.shape) < 2:
            return None
        *outer, depth = array.shape
        hot = self.add(array.shape, "OneHot", self.indices(outer, depth), [depth], [0.0, 1.0])
        return self.add(array.shape, "Add", array, hot)

    def clip(self, array):
        high = self.add([], "ReduceMax", self.bounded(self.arrays[0]), keepdims=0)
        return self.add(array.shape, "Clip", array, self.add([], "Sub", high, 1.0), high)

    def branch(self, array):
        def body(kind):
            name = f"{kind}{len(self.graph.nodes)}"
            result = helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)
            return helper.make_graph(
                [helper.make_node(kind, [array.name], [name])], name, [], [result]
            )

        test = self.condition([1])
        return self.add(array.shape, "If", test, then_branch=body("Neg"), else_branch=body("Tanh"))

    def top(self, array):
        axis = self.axis_of(array)
        count = self.between(1, array.shape[axis])
        result = self.add(self.resized(array, axis, count), "TopK", array, [count], axis=axis)
        self.graph.nodes[-1].output.append(f"{result.name}_places")
        return result

    def running_sum(self, array):
        flags = {"exclusive": self.between(0, 1), "reverse": self.between(0, 1)}
        return self.add(array.shape, "CumSum", array, np.int64(self.axis_of(array)), **flags)

    def einsum(self, array):
        *outer, depth = array.shape
        right = self.from_input([5, depth])
        return self.add([*outer, 5], "Einsum", self.bounded(array), right, equation="...d,ed->...e")

    def grid(self, array):
        if len(array.shape) != 4:
            return None
        places = self.bounded(self.from_input([array.shape[0], 3, 4, 2]))
        return self.add([*array.shape[:2], 3, 4], "GridSample", array, places)

    def attend(self, array):
        if len(array.shape) != 4:
            return None
        keys = self.bounded(array)
        return self.add(array.shape, "Attention", keys, keys, array, is_causal=self.between(0, 1))

    def rms_norm(self, array):
        noisy = self.add(array.shape, "Add", array, self.weights(array.shape[-1]))
        return self.add(
            array.shape, "RMSNormalization", noisy, self.weights(array.shape[-1]), epsilon=0.1
        )

    def triangle(self, array):
        if len(array.shape) < 2:
            return None
        return self.add(
            array.shape, "Trilu", array, np.int64(self.between(-1, 1)), upper=self.between(0, 1)
        )

    def other_reduction(self, array):
        axis = self.axis_of(array)
        reduced = self.add(
            self.resized(array, axis, 1), self.pick(REDUCTIONS), self.bounded(array), [axis]
        )
        return self.add(array.shape, "Add", array, reduced)

    def trigonometry(self, array):
        return self.add(array.shape, self.pick(TRIGONOMETRY), self.bounded(array))

    def recur(self, array):
        depth = array.shape[-1]
        steps = int(np.prod(array.shape)) // depth
        if steps > 100 or depth > 200:
            return None
        kind, units, ways = self.pick(list(RECURRENT)), self.between(2, 9), self.between(1, 2)
        gates = RECURRENT[kind] * units
        sequence = self.add([steps, 1, depth], "Reshape", self.bounded(array), [steps, 1, depth])
        weights = [self.weights(ways, gates, size, terms=4 * size) for size in (depth, units)]
        direction = "bidirectional" if ways == 2 else self.pick(["forward", "reverse"])
        return self.add(
            [steps, ways, 1, units],
            kind,
            sequence,
            *weights,
            hidden_size=units,
            direction=direction,
        )

    def volume(self, array):
        if len(array.shape) != 5:
            return None
        if min(array.shape[2:]) > 1 and self.random.random() < 0.5:
            shape = [*array.shape[:2], *(size - 1 for size in array.shape[2:])]
            return self.add(shape, "MaxPool", array, kernel_shape=[2] * 3)
        filters = self.weights(2, array.shape[1], 3, 3, 3, terms=27 * array.shape[1])
        return self.add(self.resized(array, 1, 2), "Conv", array, filters, pads=[1] * 6)


@pytest.mark.parametrize("seed", SEEDS)
def test_against_onnxruntime(seed):
    graph = RandomSelection(seed, layers=6)
    graph.outputs = [array.name for array in graph.arrays[2::2]]
    graph.save("model.onnx")
    sample = graph.sample()
    np.save("input.npy", sample)
    model = f"model.onnx input.npy --shape {'x'.join(map(str, graph.shape))}"
    whole = arrays_of(f"dnn-run {model} --whole-layers")
    assert_close(whole, run_onnxruntime("model.onnx", sample))
    assert_same(arrays_of(f"dnn-run {model} --smallest"), whole)


def test_every_kind_is_drawn():
    drawn = {node.op_type for seed in SEEDS for node in RandomSelection(seed, 6).graph.nodes}
    wanted = """And Or Xor Not Where Mod Gather GatherElements GatherND ScatterND ScatterElements
        OneHot Clip If TopK CumSum Einsum GridSample Attention RMSNormalization Trilu Conv
        MaxPool"""
    assert {*wanted.split(), *RECURRENT, *REDUCTIONS, *COMPARISONS} <= drawn
    assert len(drawn & set(TRIGONOMETRY)) > 6
