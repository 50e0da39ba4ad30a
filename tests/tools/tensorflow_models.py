"""Small frozen graphs, written as text or binary without TensorFlow."""

import struct

import numpy as np

TYPES = {
    "float32": ("DT_FLOAT", 1),
    "int32": ("DT_INT32", 3),
    "uint8": ("DT_UINT8", 4),
    "int64": ("DT_INT64", 9),
    "bool": ("DT_BOOL", 10),
    "qint8": ("DT_QINT8", 11),
    "quint8": ("DT_QUINT8", 12),
    "float16": ("DT_HALF", 19),
}
FIELD_NUMBERS = {
    "graph": {"node": 1, "versions": 4},
    "versions": {"producer": 1},
    "node": {"name": 1, "op": 2, "input": 3, "device": 4, "attr": 5},
    "attr": {"key": 1, "value": 2},
    "value": {"list": 1, "s": 2, "i": 3, "f": 4, "b": 5, "type": 6, "shape": 7, "tensor": 8},
    "list": {"i": 3},
    "shape": {"dim": 2},
    "tensor_shape": {"dim": 2},
    "dim": {"size": 1},
    "tensor": {
        "dtype": 1,
        "tensor_shape": 2,
        "tensor_content": 4,
        "float_val": 5,
        "int_val": 7,
        "bool_val": 11,
        "half_val": 13,
    },
}


class Type(str):
    """A key of TYPES."""


def fields_of(message):
    """A message is a dictionary, in which a list is a repeated field."""
    for name, values in message.items():
        for value in values if isinstance(values, list) else [values]:
            yield name, value


def as_text(message):
    def show(value):
        if isinstance(value, Type):
            return TYPES[value][0]
        if isinstance(value, bytes):
            return '"' + "".join(f"\\{byte:03o}" for byte in value) + '"'
        return f'"{value}"' if isinstance(value, str) else str(value).lower()

    return "".join(
        f"{name} {{\n{as_text(value)}}}\n"
        if isinstance(value, dict)
        else f"{name}: {show(value)}\n"
        for name, value in fields_of(message)
    )


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def as_binary(message, kind="graph"):
    def encode(name, value):
        tag = FIELD_NUMBERS[kind][name] << 3
        if isinstance(value, Type | int):
            return varint(tag) + varint(TYPES[value][1] if isinstance(value, Type) else value)
        if isinstance(value, float):
            return varint(tag | 5) + struct.pack("<f", value)
        if isinstance(value, dict):
            value = as_binary(value, name)
        data = value.encode() if isinstance(value, str) else value
        return varint(tag | 2) + varint(len(data)) + data

    return b"".join(encode(name, value) for name, value in fields_of(message))


def shape_message(shape):
    return {"dim": [{"size": int(size)} for size in shape]}


def attribute(value):
    kinds = {Type: "type", str: "s", bool: "b", int: "i", float: "f"}
    if isinstance(value, list):
        return {"list": {"i": value}}
    return value if isinstance(value, dict) else {kinds[type(value)]: value}


class Graph:
    """Tensors are names. Attributes that TensorFlow derives from the inputs' types are left out."""

    def __init__(self):
        self.random = np.random.RandomState(0)  # the one generator that never changes
        self.nodes, self.types, self.feeds, self.outputs = [], {}, {}, []

    def op(self, op, *inputs, name=None, gives=None, **attributes):
        """Inputs that are no names become constants."""
        inputs = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = name or f"{op}_{len(self.nodes)}"
        entries = [{"key": key, "value": attribute(value)} for key, value in attributes.items()]
        self.nodes.append({"name": name, "op": op, "input": inputs, "attr": entries})
        self.types[name] = gives or self.types[inputs[0].split(":")[0]]
        return name

    def listed(self, dtype, shape, *controls, **values):
        tensor = {"dtype": Type(dtype), "tensor_shape": shape_message(shape), **values}
        return self.op("Const", *controls, gives=dtype, dtype=Type(dtype), value={"tensor": tensor})

    def constant(self, array, dtype=None):
        array = np.asarray(array)
        array = array.astype(
            {"float64": "float32", "int64": "int32"}.get(array.dtype.name, array.dtype)
        )
        return self.listed(dtype or array.dtype.name, array.shape, tensor_content=array.tobytes())

    def normal(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def positive(self, *shape):
        return self.random.uniform(0.001, 0.01, shape).astype(np.float32)

    def placeholder(self, shape, dtype="float32", name=None):
        return self.op(
            "Placeholder",
            name=name,
            gives=dtype,
            dtype=Type(dtype),
            shape={"shape": shape_message(shape)},
        )

    def input(self, *shape, declared=None):
        name = self.placeholder(declared or [-1, *shape[1:]])
        self.feeds[name] = self.normal(*shape)
        return name

    def conv(self, x, *shape, op="Conv2D", strides=(1, 1), padding="SAME", **attributes):
        return self.op(
            op, x, self.normal(*shape), strides=[1, *strides, 1], padding=padding, **attributes
        )

    def output(self, *names):
        self.outputs += names

    def message(self):
        return {"node": self.nodes, "versions": {"producer": 27}}
