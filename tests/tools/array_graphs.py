"""Seeded random models on arrays of one to five axes: signals, tokens and one-row images."""

from dataclasses import dataclass

import numpy as np
from graphs import Graph
from onnx import TensorProto

MOST_ELEMENTS = 20000


@dataclass(frozen=True)
class Array:
    name: str
    shape: tuple


class RandomArrays:
    OPSET = 21

    def __init__(self, seed, layers=10):
        self.random = np.random.default_rng(seed)
        self.shape = self.pick_shape(1 + seed % 5)
        self.graph = Graph(self.shape, self.OPSET)
        self.arrays = [Array("input", self.shape)]
        kinds = self.kinds()
        while len(self.arrays) <= layers:
            source = self.arrays[-1] if self.random.random() < 0.85 else self.pick(self.arrays)
            result = self.pick(kinds)(source)
            if result and 1 < np.prod(result.shape) <= MOST_ELEMENTS:
                self.arrays.append(result)
        self.outputs = list(dict.fromkeys([self.arrays[-1].name, self.pick(self.arrays[1:]).name]))

    def kinds(self):
        kinds = [self.activation, self.arithmetic, self.transpose, self.reshape, self.cast]
        kinds += [self.dense, self.product, self.attention, self.resize, self.normalize]
        kinds += [self.reduce, self.concat, self.crop, self.pad, self.choose]
        return [*kinds, self.conv, self.conv, self.pool]

    def save(self, path):
        self.graph.save(path, *self.outputs)

    def sample(self):
        return self.random.normal(size=self.shape).astype(np.float32)

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, items):
        return items[self.between(0, len(items) - 1)]

    def pick_shape(self, rank):
        few, many = self.between(1, 12), self.between(20, 60)
        shapes = {1: (many,), 2: (many, few + 1), 3: (1, few, many), 4: (1, few, 1, many)}
        return shapes.get(rank, (1, 2, few, 3, self.between(2, 9)))

    def weights(self, *shape, terms=1):
        return self.random.normal(size=shape) / np.sqrt(terms)

    def add(self, shape, kind, *inputs, **attributes):
        names = [item.name if isinstance(item, Array) else item for item in inputs]
        return Array(self.graph.add(kind, *names, **attributes), tuple(map(int, shape)))

    def axis_of(self, array):
        return self.between(0, len(array.shape) - 1)

    def resized(self, array, axis, size):
        return (*array.shape[:axis], size, *array.shape[axis + 1 :])

    def activation(self, array):
        return self.add(array.shape, self.pick(["Relu", "LeakyRelu", "Tanh", "Sigmoid"]), array)

    def arithmetic(self, array):
        spread = [self.pick([1, size]) for size in array.shape]
        twins = [other for other in self.arrays if other.shape == array.shape]
        other = self.pick([self.weights(*spread), self.pick(twins)])
        return self.add(array.shape, self.pick(["Add", "Mul"]), array, other)

    def choose(self, array):
        mask = self.weights(*[self.pick([1, size]) for size in array.shape]) > 0
        return self.add(array.shape, "Where", mask, array, self.activation(array))

    def transpose(self, array):
        order = self.random.permutation(len(array.shape)).tolist()
        return self.add([array.shape[axis] for axis in order], "Transpose", array, perm=order)

    def reshape(self, array):
        shape, left = [1] * self.between(0, 1), int(np.prod(array.shape))
        for _ in range(self.between(0, 3)):
            shape.append(self.pick([size for size in range(1, 13) if left % size == 0]))
            left //= shape[-1]
        return self.add([*shape, left], "Reshape", array, [*shape, left])

    def cast(self, array):
        """Of the input alone, whose truncation no earlier rounding error can move."""
        source = self.arrays[0]
        scaled = self.add(source.shape, "Mul", self.add(source.shape, "Abs", source), 16.0)
        narrow = self.pick([TensorProto.UINT8, TensorProto.UINT16])
        whole = self.add(source.shape, "Cast", scaled, to=narrow)
        again = self.add(source.shape, "Cast", whole, to=TensorProto.FLOAT)
        result = self.add(source.shape, "Mul", again, 1 / 16)
        return (
            result if array.shape != source.shape else self.add(array.shape, "Add", result, array)
        )

    def dense(self, array):
        *outer, depth = array.shape
        width = self.between(2, 40)
        stack = outer[:-1] if self.random.random() < 0.3 else []
        right = self.weights(*stack, depth, width, terms=depth)
        return self.add([*outer, width], "MatMul", array, right)

    def product(self, array):
        if len(array.shape) < 2:
            return None
        *stack, depth, width = array.shape
        left = self.weights(self.between(1, 30), depth, terms=depth)
        return self.add([*stack, len(left), width], "MatMul", left, array)

    def attention(self, array):
        if len(array.shape) < 2 or np.prod(array.shape[:-1]) * array.shape[-2] > MOST_ELEMENTS:
            return None
        *stack, tokens, depth = array.shape
        rank = len(array.shape)
        order = [*range(rank - 2), rank - 1, rank - 2]
        bounded = self.add(array.shape, "Tanh", array)
        keys = self.add([*stack, depth, tokens], "Transpose", bounded, perm=order)
        scores = self.add([*stack, tokens, tokens], "MatMul", bounded, keys)
        scores = self.add(scores.shape, "Mul", scores, depth**-0.5)
        return self.add(array.shape, "MatMul", self.add(scores.shape, "Softmax", scores), array)

    def resize(self, array):
        """ONNX Runtime blends only the last two of four axes; linearly, of three as well."""
        rank = len(array.shape)
        mode = self.pick(
            {3: ["nearest", "linear"], 4: ["nearest", "linear", "cubic"]}.get(rank, ["nearest"])
        )
        scales = [1.0] * (rank - 1) + [2.0]
        shape = self.resized(array, rank - 1, 2 * array.shape[-1])
        return self.add(shape, "Resize", array, "", scales, mode=mode)

    def normalize(self, array):
        width = array.shape[-1]
        if width > 7 and self.random.random() < 0.6:
            noisy = self.add(array.shape, "Add", array, self.weights(width))
            return self.add(array.shape, "LayerNormalization", noisy, *self.weights(2, width))
        return self.add(array.shape, "Softmax", array, axis=self.axis_of(array))

    def reduce(self, array):
        axis = self.axis_of(array)
        kind = self.pick(["ReduceMean", "ReduceMax"])
        reduced = self.add(self.resized(array, axis, 1), kind, array, [axis])
        return self.pick([reduced, self.add(array.shape, "Add", array, reduced)])

    def concat(self, array):
        axis = self.axis_of(array)
        shape = self.resized(array, axis, 2 * array.shape[axis])
        return self.add(shape, "Concat", array, self.activation(array), axis=axis)

    def crop(self, array):
        axis = self.axis_of(array)
        start = self.between(0, array.shape[axis] // 2)
        shape = self.resized(array, axis, array.shape[axis] - start)
        return self.add(shape, "Slice", array, [start], [array.shape[axis]], [axis])

    def pad(self, array):
        axis = self.axis_of(array)
        shape = self.resized(array, axis, array.shape[axis] + 3)
        return self.add(shape, "Pad", array, [1, 2], "", [axis])

    def window(self, array):
        """Along the last axis alone, and the length of its result."""
        before = len(array.shape) - 3
        size, stride = self.between(1, min(5, array.shape[-1])), self.pick([1, 1, 2])
        pad = self.between(0, size - 1)
        attributes = {
            "kernel_shape": [1] * before + [size],
            "strides": [1] * before + [stride],
            "pads": ([0] * before + [pad]) * 2,
        }
        return attributes, (array.shape[-1] + 2 * pad - size) // stride + 1

    def conv(self, array):
        if len(array.shape) not in (3, 4):
            return None
        attributes, length = self.window(array)
        samples, inputs, *rows, _ = array.shape
        groups = self.pick([1, 1, inputs])
        outputs = inputs if groups > 1 else self.between(1, 24)
        taps = attributes["kernel_shape"]
        filters = self.weights(outputs, inputs // groups, *taps, terms=inputs // groups * taps[-1])
        shape = [samples, outputs, *rows, length]
        return self.add(shape, "Conv", array, filters, group=groups, **attributes)

    def pool(self, array):
        if len(array.shape) not in (3, 4):
            return None
        if self.random.random() < 0.2:
            shape = [*array.shape[:2], *[1] * (len(array.shape) - 2)]
            return self.add(shape, "GlobalAveragePool", array)
        attributes, length = self.window(array)
        kind = self.pick(["MaxPool", "AveragePool"])
        return self.add([*array.shape[:-1], length], kind, array, **attributes)
