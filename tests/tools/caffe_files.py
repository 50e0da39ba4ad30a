"""Writes small prototxts and caffemodels."""

from pathlib import Path

import numpy as np


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def delimited(field, payload):
    return varint(field << 3 | 2) + varint(len(payload)) + payload


def blob(array, style):
    if style in ("v0", "v1"):  # four dimensions, aligned at the end
        sizes = (1,) * (4 - array.ndim) + array.shape
        shape = b"".join(varint(i + 1 << 3) + varint(size) for i, size in enumerate(sizes))
    else:
        shape = delimited(7, delimited(1, b"".join(map(varint, array.shape))))
    if style == "double":
        return shape + delimited(8, array.astype("<f8").tobytes())
    return shape + delimited(5, array.astype("<f4").tobytes())


def write_caffemodel(layers, style="v2"):
    """`layers` maps names to lists of arrays."""
    name_field, blob_field = {"v0": (1, 50), "v1": (4, 6)}.get(style, (1, 7))
    data = delimited(1, b"net")
    for name, arrays in layers.items():
        layer = delimited(name_field, name.encode())
        layer += b"".join(delimited(blob_field, blob(np.asarray(a), style)) for a in arrays)
        layer = delimited(1, layer) if style == "v0" else layer
        data += delimited(2 if style in ("v0", "v1") else 100, layer)
    Path("net.caffemodel").write_bytes(data)


def layer(kind, options="", bottoms="x", tops="y", name="it"):
    wiring = [f'bottom: "{blob}"' for blob in bottoms.split()]
    wiring += [f'top: "{blob}"' for blob in tops.split()]
    return f'layer {{ name: "{name}" type: "{kind}" {" ".join(wiring)} {options} }}\n'


def write_prototxt(*layers, shape=(1, 4, 7, 10)):
    """Returns a sample for the input x, which is also in input.npy."""
    dims = " ".join(f"dim: {size}" for size in shape)
    Path("net.prototxt").write_text(f'input: "x" input_shape {{ {dims} }}\n' + "".join(layers))
    sample = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    np.save("input.npy", sample)
    return sample
