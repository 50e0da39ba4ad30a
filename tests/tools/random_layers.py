"""Seeded integer convolutions of every shape and type, with extreme values."""

import numpy as np
from benchmarks.integer_layers import Layer

LEVEL_TYPES = [np.int8, np.int8, np.int8, np.uint8, np.int16, np.int16, np.uint16]


class RandomLayers:
    def __init__(self, seed, rounding):
        self.random = np.random.default_rng(seed)
        self.rounding = rounding

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, items):
        return items[self.between(0, len(items) - 1)]

    def levels(self, dtype, shape=()):
        """A third of them are the least or the greatest."""
        limits = np.iinfo(dtype)
        uniform = self.random.integers(limits.min, limits.max + 1, shape)
        extreme = self.random.choice([limits.min, limits.max], shape)
        return np.where(self.random.random(shape) < 1 / 3, extreme, uniform).astype(dtype)

    def zero_point(self, dtype):
        is_zero = self.random.random() < 0.3 or (self.rounding == "tflite" and dtype == np.int16)
        return np.array(0, dtype) if is_zero else self.levels(dtype)

    def filters(self, dtype, shape):
        """Signed bytes are now and then of 4 bits, mostly zeros, or without their least value."""
        filters = self.levels(dtype, shape)
        if dtype != np.int8:
            return filters
        filters = self.pick([filters, filters >> 4, np.maximum(filters, -127)])
        return filters * (self.random.random(shape) < self.pick([1, 1, 1, 0.1, 0.005]))

    def axis(self, sizes, most_length):
        """Window size, stride, dilation, the two paddings, and an input length that fits."""
        size, dilation = self.pick(sizes), self.pick([1, 1, 1, 2, 3])
        reach = (size - 1) * dilation + 1
        before, after = (self.pick([0, reach // 2, self.between(0, reach)]) for _ in range(2))
        length = max(self.between(1, most_length), reach - before - after)
        return size, self.pick([1, 1, 2, 3]), dilation, before, after, length

    def factors(self, typical, count):
        """Powers of two or any, alike or far apart, and now and then far too large or small."""
        spread = self.pick([0, 2, 2, 9])
        exponents = (
            np.log2(typical) + self.pick([0] * 6 + [-12, 9]) - self.random.random(count) * spread
        )
        return 2 ** (np.round(exponents) if self.random.random() < 0.3 else exponents)

    def layer(self, groups, inputs, outputs, sizes, kind="Conv"):
        size, stride, dilation, before, after, length = zip(
            self.axis(sizes, 6), self.axis(sizes, 30), strict=True
        )
        from_type = self.pick(LEVEL_TYPES)
        to_type = from_type if self.random.random() < 0.7 else self.pick(LEVEL_TYPES)
        filter_type = self.pick([np.int8] * 5 + [np.uint8, np.int16])
        shape = (groups * outputs, inputs, *size)
        attributes = {"group": groups, "strides": stride, "dilations": dilation}
        if kind == "Conv":
            attributes["pads"] = before + after
        else:
            shape = (inputs, outputs, *size)
        filter_zero = self.levels(np.uint8) if filter_type == np.uint8 else np.array(0, filter_type)
        bits = [np.iinfo(dtype).bits for dtype in (from_type, filter_type, to_type)]
        spread = 2.0 ** (bits[0] + bits[1] - 3) * np.sqrt(inputs * size[0] * size[1])
        most_bias = int(min(spread, 2**30))
        bias_type = np.int64 if bits[0] == 16 and self.random.random() < 0.5 else np.int32
        return Layer(
            (*length, groups * inputs),
            self.filters(filter_type, shape),
            self.random.integers(-most_bias, most_bias, groups * outputs, bias_type),
            self.factors(2 ** (bits[2] - 2) / spread, groups * outputs),
            (self.zero_point(from_type), filter_zero, self.zero_point(to_type)),
            attributes,
            self.pick([None, None, None, "Relu", "Relu", "Clip", "LeakyRelu"]),
            kind,
        )

    def depthwise(self):
        channels = self.pick([1, 2, 3, 4, 4, 8, 12, 40, 700])
        multiplier = self.pick([1, 1, 1, 2, 3]) if channels < 100 else 1
        return self.layer(channels, 1, multiplier, [1, 2, 3, 3, 3, 4, 5, 7, 8])

    def general(self):
        inputs = self.pick([1, 2, 3, 4, 8, 16, 21, 32, 70, 300])
        return self.layer(self.pick([1, 1, 1, 2]), inputs, self.between(1, 19), [1, 1, 1, 2, 3])

    def transposed(self):
        return self.layer(1, self.between(1, 4), self.between(1, 4), [1, 2, 3], "ConvTranspose")

    def sample(self, layer):
        return self.levels(layer.zero_points[0].dtype, (1, *layer.shape))
