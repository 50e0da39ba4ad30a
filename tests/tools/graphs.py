"""Small ONNX models for tests: built by hand, or at random from a seed."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Graph:
    """Collects nodes. Arrays given as a node's inputs become constants."""

    def __init__(self, shape, opset=21):
        self.opset = opset
        self.nodes = []
        self.constants = []
        self.inputs = [helper.make_tensor_value_info("input", TensorProto.FLOAT, shape)]

    def constant(self, array):
        name = f"constant{len(self.constants)}"
        array = np.asarray(array)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def add(self, kind, *inputs, **attributes):
        name = f"{kind.lower()}{len(self.nodes)}"
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def save(self, path, *outputs):
        graph = helper.make_graph(self.nodes, "test", self.inputs, [], self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        known = {
            info.name: info for info in onnx.shape_inference.infer_shapes(model).graph.value_info
        }
        for name in outputs:
            unknown = helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            model.graph.output.append(known.get(name, unknown))
        onnx.save(model, path)


@dataclass(frozen=True)
class Image:
    name: str
    channels: int
    height: int
    width: int


class RandomGraph:
    """Branches, shared readers, odd sizes and inner outputs.

    With `exact`, only layers whose quantized form ONNX Runtime computes without float error.
    """

    def __init__(self, seed, exact=False, layers=14):
        self.random = np.random.default_rng(seed)
        self.exact = exact
        first = Image("input", self.between(1, 5), self.between(7, 30), self.between(7, 30))
        self.shape = (1, first.channels, first.height, first.width)
        self.graph = Graph(self.shape)
        self.images = [first]
        kinds = [self.conv] * 3 + [self.depthwise, self.pool, self.add, self.add, self.concat]
        kinds += [self.activation, self.split, self.upsample, self.pad, self.batch_norm]
        if not exact:
            kinds += [self.deconv, self.excite, self.lrn, self.shuffle]
        for _ in range(layers):
            source = self.images[-1] if self.random.random() < 0.7 else self.pick(self.images)
            self.images.append(self.pick(kinds)(source))
        names = [self.images[-1].name, self.pick(self.images[1:]).name]
        if self.random.random() < 0.5:
            names.append(self.dense(self.pick(self.images)))
        self.outputs = list(dict.fromkeys(names))

    def save(self, path):
        self.graph.save(path, *self.outputs)

    def samples(self, count=1):
        return self.random.normal(size=(count, *self.shape[1:])).astype(np.float32)

    def between(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self, items):
        return items[self.between(0, len(items) - 1)]

    def weights(self, *shape):
        return self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    def like(self, image, kind, *inputs, **attributes):
        name = self.graph.add(kind, image.name, *inputs, **attributes)
        return Image(name, image.channels, image.height, image.width)

    def window(self, image, most_dilation):
        """Attributes of a window that fits, and the size of its result."""
        axes = []
        for size in (image.height, image.width):
            dilation = self.between(1, most_dilation)
            kernel = self.between(1, min(4, (size - 1) // dilation + 1))
            stride = self.pick([1, 1, 1, 2])
            before, after = self.between(0, kernel - 1), self.between(0, kernel - 1)
            result = (size + before + after - (kernel - 1) * dilation - 1) // stride + 1
            axes.append((kernel, stride, dilation, before, after, result))
        kernel, stride, dilation, before, after, result = zip(*axes, strict=True)
        attributes = {"kernel_shape": kernel, "strides": stride, "dilations": dilation}
        return {**attributes, "pads": before + after}, result

    def conv(self, image, groups=None, channels=None):
        groups = groups or self.pick([1, 1, 2 - image.channels % 2])
        channels = channels or groups * self.between(1, 36)
        attributes, size = self.window(image, 2)
        filters = self.weights(channels, image.channels // groups, *attributes["kernel_shape"])
        bias = [self.weights(channels) / 4] if self.random.random() < 0.7 else []
        name = self.graph.add("Conv", image.name, filters, *bias, group=groups, **attributes)
        result = Image(name, channels, *size)
        for follower in (self.batch_norm, self.activation):
            if self.random.random() < 0.2:
                self.images.append(result)
            if self.random.random() < 0.6:
                result = follower(result)
        return result

    def depthwise(self, image):
        return self.conv(image, image.channels, image.channels * self.pick([1, 1, 2]))

    def deconv(self, image):
        channels, kernel, stride = self.between(1, 20), self.between(2, 3), self.between(1, 2)
        filters = self.weights(image.channels, channels, kernel, kernel)
        name = self.graph.add("ConvTranspose", image.name, filters, strides=[stride] * 2)
        sizes = [(size - 1) * stride + kernel for size in (image.height, image.width)]
        return Image(name, channels, *sizes)

    def batch_norm(self, image):
        scale, variance = self.random.uniform(0.5, 1.5, (2, image.channels))
        sign = self.random.choice([1, 1, -1], image.channels)
        bias, mean = self.weights(2, image.channels)
        return self.like(image, "BatchNormalization", scale * sign, bias, mean, variance)

    def activation(self, image):
        slopes = self.random.uniform(-0.5, 0.5, (image.channels, 1, 1))
        choices = [("Relu",), ("LeakyRelu",), ("Clip", 0.0, 6.0), ("PRelu", slopes)]
        if not self.exact:
            choices += [("Sigmoid",), ("Tanh",), ("HardSwish",)]
        return self.like(image, *self.pick(choices))

    def pool(self, image):
        attributes, size = self.window(image, 1)
        if self.exact or self.random.random() < 0.5:
            name = self.graph.add("MaxPool", image.name, **attributes)
        else:
            counted = self.between(0, 1)
            name = self.graph.add(
                "AveragePool", image.name, count_include_pad=counted, **attributes
            )
        return Image(name, image.channels, *size)

    def partner(self, image):
        size = (image.height, image.width)
        return self.pick([other for other in self.images if (other.height, other.width) == size])

    def add(self, image):
        other = self.partner(image)
        name = other.name
        if other.channels != image.channels or self.random.random() < 0.3:
            name = self.graph.add("Conv", name, self.weights(image.channels, other.channels, 1, 1))
        return self.like(image, "Add", name)

    def concat(self, image):
        parts = [image] + [self.partner(image) for _ in range(self.between(1, 2))]
        name = self.graph.add("Concat", *[part.name for part in parts], axis=1)
        return Image(name, sum(part.channels for part in parts), image.height, image.width)

    def split(self, image):
        sizes = [image.channels, image.height, image.width]
        axis = self.pick([0, 0, 1, 2])
        start = self.between(0, sizes[axis] // 3)
        end = sizes[axis] - self.between(0, sizes[axis] // 3)
        sizes[axis] = end - start
        return Image(self.graph.add("Slice", image.name, [start], [end], [axis + 1]), *sizes)

    def upsample(self, image):
        if image.height * image.width > 400:
            return self.pool(image)
        mode = "nearest" if self.exact else self.pick(["nearest", "linear"])
        name = self.graph.add("Resize", image.name, "", [1.0, 1.0, 2.0, 2.0], mode=mode)
        return Image(name, image.channels, 2 * image.height, 2 * image.width)

    def pad(self, image):
        top, left, bottom, right = (self.between(0, 2) for _ in range(4))
        name = self.graph.add("Pad", image.name, [0, 0, top, left, 0, 0, bottom, right])
        padded = Image(
            name, image.channels, image.height + top + bottom, image.width + left + right
        )
        return self.pick([self.conv, self.pool])(padded)

    def excite(self, image):
        gate = self.graph.add("Sigmoid", self.graph.add("GlobalAveragePool", image.name))
        return self.like(image, "Mul", gate)

    def lrn(self, image):
        return self.like(image, "LRN", size=3, alpha=0.1)

    def shuffle(self, image):
        groups = 2 - image.channels % 2
        size = [image.height, image.width]
        name = self.graph.add("Reshape", image.name, [1, groups, image.channels // groups, *size])
        name = self.graph.add("Transpose", name, perm=[0, 2, 1, 3, 4])
        return Image(
            self.graph.add("Reshape", name, [1, image.channels, *size]), image.channels, *size
        )

    def dense(self, image):
        filters = self.weights(self.between(1, 20), image.channels * image.height * image.width)
        flat = self.graph.add("Flatten", image.name)
        return self.graph.add("Gemm", flat, filters, self.weights(len(filters)), transB=1)
