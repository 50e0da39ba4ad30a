"""Writes Torch7 files, as File.lua lays them out."""

import struct
from pathlib import Path

import numpy as np

TYPE_NAMES = {"float32": "Float", "float64": "Double", "int64": "Long", "float16": "Half"}


class Object(dict):
    def __init__(self, class_name, *modules, **fields):
        super().__init__(fields | ({"modules": list(modules)} if modules else {}))
        self.class_name = class_name if "." in class_name else f"nn.{class_name}"


class Storage:
    def __init__(self, elements):
        self.elements = np.ravel(elements)


class View:
    """A tensor whose strides and offset are given."""

    def __init__(self, storage, shape, strides, offset=0):
        self.storage, self.shape, self.strides, self.offset = storage, shape, strides, offset


class Closure:
    def __init__(self, tag, upvalues):
        self.tag, self.upvalues = tag, upvalues


class Writer:
    def __init__(self, text=False, long="q", versions=True, cuda=False):
        self.text, self.long, self.versions, self.cuda = text, long, versions, cuda
        self.parts, self.indices, self.kept = [], {}, []

    def numbers(self, code, *values):
        if not self.text:
            self.parts.append(struct.pack(f"<{len(values)}{code}", *values))
        elif values:
            self.parts.append(" ".join(f"{value:.17g}" for value in values).encode() + b"\n")

    def string(self, data):
        self.numbers("i", len(data))
        self.parts.append(data + b"\n" * (self.text and len(data) > 0))

    def start(self, tag, value):
        """Whether the body has yet to be written."""
        is_new = id(value) not in self.indices
        self.kept.append(value)
        self.numbers("i", tag)
        self.numbers("i", self.indices.setdefault(id(value), len(self.indices) + 1))
        return is_new

    def class_name(self, name, version=1):
        if self.versions:
            self.string(f"V {version}".encode())
        self.string(name.encode())

    def torch_class(self, storage, ending):
        word = TYPE_NAMES[storage.elements.dtype.name]
        word = "Cuda" + word.replace("Float", "") if self.cuda else word
        self.class_name(f"torch.{word}{ending}")

    def body(self, value):
        if isinstance(value, View):
            self.torch_class(value.storage, "Tensor")
            self.numbers("i", len(value.shape))
            for numbers in (value.shape, value.strides, [value.offset + 1]):
                self.numbers(self.long, *numbers)
            self.write(value.storage)
        elif isinstance(value, Storage):
            self.torch_class(value, "Storage")
            self.numbers(self.long, value.elements.size)
            code = value.elements.dtype.char.replace("l", self.long)
            self.numbers(code, *value.elements.tolist())
        elif isinstance(value, Object):
            self.class_name(value.class_name, 3 if "gpuAssignments" in value else 1)
            if "gpuAssignments" in value:
                self.write(value["gpuAssignments"])
            self.write(dict(value))
        else:
            items = value if isinstance(value, dict) else dict(enumerate(value, 1))
            self.numbers("i", len(items))
            for key, item in items.items():
                self.write(key)
                self.write(item)

    def write(self, value):
        if isinstance(value, np.ndarray):
            strides = [int(np.prod(value.shape[axis + 1 :])) for axis in range(value.ndim)]
            value = View(Storage(value), value.shape, strides)
        if isinstance(value, bool):
            self.numbers("i", 5)
            self.numbers("i", value)
        elif isinstance(value, int | float):
            self.numbers("i", 1)
            self.numbers("d", value)
        elif isinstance(value, str):
            self.numbers("i", 2)
            self.string(value.encode())
        elif isinstance(value, Closure):
            if value.tag == 6:
                self.numbers("i", 6)
            if value.tag == 6 or self.start(value.tag, value):
                self.string(b"\x1bLJ\x00\n\xff 3\n")
                self.write(value.upvalues)
        elif self.start(3 if type(value) in (dict, list) else 4, value):
            self.body(value)


def write_t7(value, **style):
    writer = Writer(**style)
    writer.write(value)
    Path("net.t7").write_bytes(b"".join(writer.parts))
