"""Seeded chains of the layers that PipeCNN has, or that dnn-fold rewrites for it."""

import numpy as np
from graphs import Graph


def random_chain(seed, rewritten=False):
    """Writes model.onnx and samples.npy. With `rewritten`, has leaky ReLUs and stride-1 pools."""
    random = np.random.default_rng(seed)
    channels, height = int(random.integers(1, 5)), int(random.integers(12, 44))
    width = height if seed % 4 else int(random.integers(12, 44))
    np.save("samples.npy", random.standard_normal((6, channels, height, width), np.float32))
    graph = Graph((1, channels, height, width))

    def weighted(kind, source, shape, **attributes):
        weights = random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        bias = random.standard_normal(shape[0]) * random.choice([0, 0.1, 1])
        return graph.add(kind, source, weights, bias, **attributes)

    def activated(source, slope_shape):
        kind = random.choice(["LeakyRelu", "PRelu", "Relu", ""] if rewritten else ["Relu", ""])
        if kind == "LeakyRelu":
            return graph.add(kind, source, alpha=random.choice([0.1, 0.3, -0.2]))
        if kind == "PRelu":
            return graph.add(kind, source, random.uniform(0, 0.5, slope_shape))
        return graph.add(kind, source) if kind else source

    result = "input"
    for number in range(random.integers(2, 6)):
        padding, stride = int(random.integers(0, 2)), int(random.choice([1, 1, 1, 2, 3]))
        kernel = [min(int(random.choice([1, 2, 3, 3, 5])), height, width)] * 2
        if height != width:
            kernel[0] = min(int(random.integers(1, 4)), height)
        padding = padding if min(kernel) > 2 else 0
        groups = 2 if number and random.random() < 0.3 else 1
        outputs = 2 * int(random.choice([3, 8, 11, 16]))
        shape = (outputs, channels // groups, *kernel)
        window = {"pads": [padding] * 4, "strides": [stride] * 2}
        result = weighted("Conv", result, shape, group=groups, **window)
        channels = outputs
        height, width = (
            (size + 2 * padding - taps) // stride + 1
            for size, taps in zip((height, width), kernel, strict=True)
        )
        result = activated(result, (channels, 1, 1))
        if height == width > 3 and random.random() < 0.6:
            size = int(random.integers(2, 4))
            result = graph.add("MaxPool", result, kernel_shape=[size] * 2, strides=[2, 2])
            height = width = (height - size) // 2 + 1
        elif rewritten and min(height, width) > 1:
            top, left = random.integers(0, 2, 2).tolist()
            pads = [top, left, 1 - top, 1 - left]
            result = graph.add("MaxPool", result, kernel_shape=[2, 2], pads=pads)
    if height * width < 64 and seed % 2:
        flat = graph.add("Flatten", result)
        result = activated(weighted("Gemm", flat, (20, channels * height * width), transB=1), 20)
        result = weighted("Gemm", result, (7, 20), transB=1)
    graph.save("model.onnx", result)
