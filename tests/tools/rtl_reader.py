"""Reads an RTL export and computes its layers as dnn-rtl(7) says, with no code of the tools."""

import json
import re
from pathlib import Path

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator


def words_of(path, array):
    text = path.read_text()
    if path.suffix == ".coe":
        head = "memory_initialization_radix=16;\nmemory_initialization_vector=\n"
        words = re.fullmatch(rf"{head}([^;]*);\n", text)[1].split(",\n")
    elif path.suffix == ".mif":
        head = f"DEPTH = {array['words']};\nWIDTH = {array['word_bits']};\n"
        head += "ADDRESS_RADIX = HEX;\nDATA_RADIX = HEX;\nCONTENT BEGIN\n"
        rows = re.findall(r"(\w+) : (\w+);\n", re.fullmatch(rf"{head}(.*)END;\n", text, re.S)[1])
        assert [int(address, 16) for address, _ in rows] == list(range(len(rows)))
        words = [word for _, word in rows]
    else:
        words = text.split()
    assert len(words) == array["words"]
    assert {len(word) for word in words} == {-(-array["word_bits"] // 4)}
    return [int(word, 16) for word in words]


def shift_rounded(product, shift, rounding):
    half, is_negative = 1 << (shift - 1), product < 0
    added = {
        "even": half - 1 + (product >> shift & 1),
        "up": half,
        "floor": 0,
        "away": half - is_negative,
        "twice": half + (shift > 31) * np.where(is_negative, -(2**30), 2**30),
    }
    return (product + added[rounding]) >> shift


def convolve(layer, image, weights, size):
    """Each tap is a matrix product between pixels of the input and of the output."""
    image, weights = (
        array.reshape(*array.shape[:2], -1, array.shape[-1]) for array in (image, weights)
    )
    sums = np.zeros((layer["groups"], len(weights) // layer["groups"], *size), np.int64)
    image = image.reshape(layer["groups"], -1, *image.shape[2:])
    weights = weights.reshape(*sums.shape[:2], *weights.shape[1:])
    transposed = layer["kind"] == "transposed_convolution"
    owners, covered = (image.shape[2:], size) if transposed else (size, image.shape[2:])
    for tap in np.ndindex(weights.shape[3:]):
        axes = []
        for axis in 0, 1:
            own = np.arange(owners[axis])
            reached = own * layer["strides"][axis] + tap[axis] * layer["dilations"][axis]
            reached -= layer["pads"][axis]
            inside = (reached >= 0) & (reached < covered[axis])
            axes.append((own[inside], reached[inside]))
        own, reached = ((..., *np.ix_(*pair)) for pair in zip(*axes, strict=True))
        source, target = (own, reached) if transposed else (reached, own)
        sums[target] += np.einsum("goi,giyx->goyx", weights[(..., *tap)], image[source])
    return sums


class Memories:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.manifest = json.loads((self.folder / "manifest.json").read_text())
        assert self.manifest["version"] == 1
        self.tensors, self.layers = self.manifest["tensors"], self.manifest["layers"]

    def load(self, array):
        """In the order of its shape."""
        dtype = np.dtype(array["type"])
        assert array["per_word"] == array["word_bits"] // (8 * dtype.itemsize)
        size = array["per_word"] * dtype.itemsize
        words = words_of(self.folder / array["file"], array)
        elements = np.frombuffer(b"".join(word.to_bytes(size, "little") for word in words), dtype)
        count = np.prod(array["shape"])
        assert len(elements) - count < array["per_word"]
        assert not elements[count:].any()
        stored = elements[:count].reshape([array["shape"][axis] for axis in array["order"]])
        return stored.transpose(np.argsort(array["order"])).astype(np.int64)

    def real(self, place, given=None):
        meaning = given or self.tensors[place]
        levels = self.load(self.tensors[place]) - meaning["zero_point"]
        return levels.astype(np.float32) * np.float32(meaning["scale"])

    def compute(self, layer):
        """From the golden inputs."""
        if layer["kind"] == "other":
            return self.evaluate_nodes(layer)
        output = self.tensors[layer["output"]]
        (source,) = layer["inputs"]
        image = self.load(self.tensors[source["tensor"]]) - source["zero_point"]
        weights = self.load(layer["weights"])
        if "weight_zero_points" in layer:
            weights = (weights.T - self.load(layer["weight_zero_points"])).T
        if layer["kind"] == "dense":
            sums = weights.reshape(len(weights), -1) @ image.ravel()
        else:
            sums = convolve(layer, image, weights, ([1] + output["shape"][2:])[-2:])
        sums = sums.reshape(len(weights), -1) + self.load(layer["biases"])[:, None]
        multipliers, shifts = (
            np.where(
                sums < 0,
                self.load(layer.get(f"negative_{name}", layer[name]))[:, None],
                self.load(layer[name])[:, None],
            )
            for name in ("multipliers", "shifts")
        )
        levels = shift_rounded(sums * multipliers, shifts, layer["rounding"]) + output["zero_point"]
        return np.clip(levels, layer["low"], layer["high"]).reshape(output["shape"])

    def evaluate_nodes(self, layer):
        """With ONNX's reference, in floats, and halves to even."""
        values = {
            self.tensors[given["tensor"]]["name"]: self.real(given["tensor"], given)
            for given in layer["inputs"]
        }
        result = next(iter(values.values()))
        for node in layer["nodes"]:
            operands = {
                f"input{number}": values[given]
                if isinstance(given, str)
                else np.reshape(given["values"], given["shape"])
                for number, given in enumerate(node["inputs"])
            }
            made = helper.make_node(
                node["operator"], operands, node["outputs"], **node["attributes"]
            )
            (result,) = ReferenceEvaluator(made).run(None, operands)
            values[node["outputs"][0]] = result
        output = self.tensors[layer["output"]]
        limits = np.iinfo(output["type"])
        levels = np.rint(result / output["scale"]) + output["zero_point"]
        return np.clip(levels, limits.min, limits.max)

    def assert_consistent(self, kinds=None):
        layers = [layer for layer in self.layers if not kinds or layer["kind"] in kinds]
        assert layers
        for layer in layers:
            golden = self.load(self.tensors[layer["output"]])
            assert np.array_equal(self.compute(layer), golden), layer["name"]
