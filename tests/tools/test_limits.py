"""Files past a limit, or that promise more than they hold, are refused at little cost."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from caffe_files import delimited
from graphs import Graph
from onnx_models import ints, noise
from PIL import Image
from support import FASHION, arrays_of, assert_close, npy_bytes, refusal
from tensorflow_models import Graph as TensorFlowGraph
from tensorflow_models import as_binary
from tflite_models import Model
from torch_files import Object, write_t7

pytestmark = pytest.mark.release_only  # the sanitizers need terabytes of address space

PLAN = "dnn-plan --random-weights file"
RUN = f"dnn-run {FASHION}/model.onnx file"
NODES = 1 << 17
MANY = (1 << 21) + 1
CASES = {}


def cheap_refusal(command):
    """Within 256 MB. The cap on CPU time is far above the need, and only stops a runaway."""
    return refusal(f"ulimit -t 10 -v 250000; {command}")


def case(command, cause):
    def register(build):
        CASES[build.__name__] = (build, command, cause)
        return build

    return register


def saved(graph, output):
    graph.save("file", output)
    return Path("file").read_bytes()


def one_node(kind, *constants, shape=(1, 2)):
    graph = Graph(shape)
    return saved(graph, graph.add(kind, "input", *constants))


def cfg(layers, height=8):
    return f"[net]\nchannels=3\nwidth=8\nheight={height}\n{layers}".encode()


def npy_header(*shape):
    stream = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


def png(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)]
    chunks += [b"IDAT" + zlib.compress(bytes(9)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(f">I{len(chunk)}sI", len(chunk) - 4, chunk, zlib.crc32(chunk))
        for chunk in chunks
    )


@case(PLAN, "9 dimensions, where 8 is the limit")
def rank():
    return one_node("Relu", shape=[1] * 9)


@case(PLAN, "is too large")
def declared_shape_that_overflows():
    return one_node("Relu", shape=[1 << 30] * 4)


@case(PLAN, "is too large")
def computed_shape_that_overflows():
    return one_node("Tile", ints(1 << 30, 1 << 29))


@case(PLAN, "only 1 to 2^31 - 1 elements")
def elements():
    return one_node("Relu", shape=[1, 1 << 16, 1 << 15])


@case(PLAN, "rows in all, where 2097152 is the limit")
def rows():
    return cfg("[maxpool]\nsize=3\nstride=1\n" * 32, height=65536)


@case(PLAN, "positions, where 16777216 is the limit")
def positions():
    return one_node("Pad", ints(0, 0, 0, 1 << 30))


def save_wide_pool(kind, size):
    graph = Graph([1, 2, 9, 9])
    return saved(graph, graph.add(kind, "input", kernel_shape=[size] * 2, auto_pad="SAME_UPPER"))


@case(PLAN, "more than 2^31 - 1 taps")
def taps():
    return save_wide_pool("MaxPool", 50_000)


@case(PLAN, "has a cycle")
def onnx_cycle():
    graph = Graph([1, 2])
    return saved(graph, graph.add("Relu", graph.add("Add", "input", "relu1")))


@case(PLAN, "loops (layer 'Add_1')")
def tensorflow_cycle():
    graph = TensorFlowGraph()
    graph.op("Tanh", graph.op("Relu", graph.op("Add", graph.input(1, 2), "Relu_2")))
    return as_binary(graph.message())


@case(PLAN, f"more than {NODES} nodes")
def onnx_nodes():
    start = delimited(1, b"input") + delimited(4, b"Relu")
    nodes = (delimited(1, start + delimited(2, b"%d" % index)) for index in range(NODES))
    return one_node("Relu") + delimited(7, b"".join(nodes))


@case(PLAN, f"more than {NODES} nodes")
def darknet_nodes():
    return cfg("[maxpool]\n" * (NODES + 1))


@case(PLAN, "more than 4096 inputs")
def inputs_of_a_node():
    return one_node("Sum", *["input"] * 4096)


@case(PLAN, "more than 524288 lines")
def darknet_lines():
    return cfg("[maxpool]\n" * MANY)


@case(PLAN, "more than 2097152 messages")
def protobuf_messages():
    return one_node("Relu") + delimited(7, delimited(1, b"") * MANY)


@case(PLAN, "more than 2097152 fields")
def text_fields():
    return b"layer {}\n" * MANY


@case(PLAN, "nested more than 32 deep")
def text_nesting():
    return b"layer {" * 100_000


@case(PLAN, "nested too deep")
def torch_nesting():
    return b"".join(struct.pack("<3i", 3, index, 1) for index in range(1, 5000))


@case(PLAN, "a computed constant of shape 65536x8192 is too large")
def computed_constant():
    graph = Graph([1, 2])
    tall, wide = noise(1 << 16, 1), noise(1, 1 << 13)
    return saved(
        graph, graph.add("Add", "input", graph.add("ReduceMax", graph.add("Mod", tall, wide)))
    )


@case(PLAN, "64 MiB at most")
def text_size():
    return cfg("#" * (64 << 20))


def torch(module):
    write_t7(module)
    return Path("net.t7").read_bytes()


@case(PLAN, "nested more than 64 deep")
def torch_module_nesting():
    module = Object("ReLU")
    for _ in range(65):
        module = Object("Sequential", module)
    return torch(module)


@case(PLAN, "more than 65536 modules")
def torch_modules():
    module = Object("Identity")
    for _ in range(17):
        module = Object("Sequential", module, module)
    return torch(module)


@case(PLAN, "limit of 2^21")
def torch_entries():
    return struct.pack("<3i", 3, 1, MANY) + bytes(8 * MANY)


@case(PLAN, "truncated")
def torch_promise():
    return struct.pack("<3i", 3, 1, 2**31 - 1)


@case(PLAN, "truncated")
def protobuf_promise():
    return one_node("Relu") + b"\x3a\xff\xff\xff\xff\x07"


@case("dnn-plan file", "has 2 elements, and a shape of 536870912x2")
def tflite_promise():
    model = Model("float32")
    model.op("ADD", [model.input(1, 2), model.constant(1, 2)])
    model.graph.tensors[1].shape = [1 << 29, 2]
    return model.content()


@case("dnn-plan file --weights file", "does not fit this cfg")
def darknet_promise():
    return cfg("[connected]\noutput=16000000\n")


@case(RUN, "truncated")
def npy_promise():
    return npy_header(1 << 20, 1, 28, 28)


@case(f"cat file | dnn-run {FASHION}/model.onnx -", "truncated")
def piped_npy_promise():
    return npy_header(1 << 20, 1, 28, 28)


@case(RUN, "is too large")
def npy_shape_that_overflows():
    return npy_header(1 << 31, 1 << 31, 4)


@case(RUN, "claims 10001 bytes")
def npy_header_size():
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", 10001) + b" " * 10001


@case(RUN, "too short")
def jpeg_promise():
    stream = io.BytesIO()
    Image.new("RGB", (17, 19)).save(stream, "jpeg", progressive=True)
    return stream.getvalue().replace(struct.pack(">2H", 19, 17), struct.pack(">2H", 16000, 16000))


@case(RUN, "too short")
def png_promise():
    return png(16000, 16000)


@case(RUN, "20000x20000 pixels is not supported")
def pixels():
    return png(20000, 20000) + bytes(2 << 20)


@case(f"dnn-quantize {FASHION}/model.onnx file", "finite")
def calibration_data_with_a_nan():
    samples = noise(4, 1, 28, 28)
    samples[2, 0, 3, 3] = np.nan
    return npy_bytes(samples)


@pytest.mark.parametrize("name", CASES)
def test_refusal(name):
    build, command, cause = CASES[name]
    Path("file").write_bytes(build())
    assert cause in cheap_refusal(f"{command} >/dev/null")


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("kind", "rule"), [("MaxPool", np.max), ("AveragePool", np.mean)])
def test_padding_in_a_window_takes_no_time(kind, rule, backend):
    save_wide_pool(kind, 40_000)
    sample = noise(1, 2, 9, 9)
    actual = arrays_of(f"ulimit -t 10; dnn-run file --backend {backend}", npy_bytes(sample))
    assert_close(actual, [np.broadcast_to(rule(sample, (2, 3), keepdims=True), sample.shape)])


@pytest.mark.parametrize("tool", ["dnn-run", "dnn-profile", "dnn-quantize"])
def test_empty_folder(tool):
    Path("photos").mkdir()
    assert "photos: " in cheap_refusal(f"{tool} {FASHION}/model.onnx photos")
