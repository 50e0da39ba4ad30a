"""Writes what the targets of tests/fuzz/ need into the current folder, and seeds/TARGET/ for each.

The seeds are the small files of the other tests. The tools must be on the PATH.
"""

import copy
import io
import json
import shutil
import zipfile
from pathlib import Path

import fuzz_answer_seeds
import numpy as np
import onnx
import tensorflow_cases
import test_batches
import test_caffe
import test_darknet
import test_detectors
import test_labels
import test_model_metadata
import test_photos
import test_state
import test_subgraphs
import test_tensorflow_values
import test_tflite_operators
import test_tflite_recurrent
import test_tflite_subgraphs
import test_torch
from caffe_files import layer, write_caffemodel, write_prototxt
from fuzz_onnx_seeds import onnx_seeds, saved
from graphs import Graph
from onnx_models import add_input, noise
from PIL import Image
from support import npy_bytes, shell
from tensorflow_models import as_binary, as_text
from tflite_models import Model
from tflite_models import options as tflite_options
from torch_files import write_t7

OUTPUT = "conv5"
MOST_BYTES = 10_000  # mutations of larger seeds would mostly hit weights


def write_base():
    graph = Graph((1, 3, 8, 8))
    first = graph.add("Relu", graph.add("Conv", "input", noise(2, 3, 3, 3), noise(2), pads=[1] * 4))
    summed = graph.add("Add", first, graph.add("Conv", first, noise(2, 2, 1, 1)))
    pooled = graph.add("MaxPool", summed, kernel_shape=[2, 2], strides=[2, 2])
    assert graph.add("Conv", pooled, noise(8, 2, 1, 1)) == OUTPUT
    graph.save("base.onnx", OUTPUT)
    np.save("samples.npy", noise(2, 3, 8, 8))
    np.save("base.npy", noise(1, 8, 4, 4))
    shell("dnn-profile base.onnx samples.npy --save base.profile")
    fuzz_answer_seeds.write_base()


def joined(*paths):
    return b"\n%%\n".join(Path(path).read_bytes() for path in paths)


def arrays():
    for dtype in ("<f4", ">f8", "<f2", "i1", "<i8", "?"):
        array = noise(2, 3, 2).astype(dtype)
        yield npy_bytes(array, np.asfortranarray(array))
    yield onnx.numpy_helper.from_array(noise(2, 3)).SerializeToString()
    yield onnx.helper.make_tensor("x", onnx.TensorProto.INT8, [2], [1, -2]).SerializeToString()
    for save in np.savez, np.savez_compressed:
        stream = io.BytesIO()
        save(stream, x=noise(2, 3), y=noise(1))
        yield stream.getvalue()
    yield b'# a comment\nx,y\n1.5,-2e3\n"3",4\n'
    yield b"Title\n;a;b\nfirst;1,25;2\n;;\nsecond;3;4\n"
    yield b"1 2\n3\t4\n"
    yield from photos()


def photos():
    photo = Image.new("RGBA", (5, 3), "teal")
    exif = Image.Exif()
    exif[0x112] = 7
    for kind, modes, options in (
        ("png", "RGBA P I;16", {"exif": exif}),
        ("jpeg", "RGB CMYK", {"exif": exif}),
        ("jpeg", "L", {"progressive": True}),
        ("mpo", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (2, 2))]}),
        ("ppm", "RGB L I;16", {}),
        ("bmp", "RGB P 1", {}),
        ("webp", "RGBA", {"exif": exif, "lossless": True}),
    ):
        for mode in modes.split():
            stream = io.BytesIO()
            photo.convert(mode).save(stream, kind, **options)
            yield 2 * stream.getvalue()
    yield test_photos.masked_bmp(np.zeros((3, 5), "<u2"), [0xF00, 0xF0, 0xF, 0xF000])
    yield b"P5 # a comment\n2 1 15\n\1\2"


def caffe():
    cases = [(layer(kind, text), blobs) for kind, text, blobs in test_caffe.AS_OPENCV.values()]
    for text, blobs in cases + [case[:2] for case in test_caffe.BY_RULE.values()]:
        write_prototxt(text)
        write_caffemodel({"it": blobs})
        yield joined("net.prototxt")
        if blobs:
            yield joined("net.prototxt", "net.caffemodel")
    Path("net.prototxt").write_text(test_caffe.V1)
    for style in ("v0", "v1", "double"):
        write_caffemodel(test_caffe.V1_WEIGHTS, style)
        yield joined("net.prototxt", "net.caffemodel")
    test_detectors.write_ssd("keep_top_k: 5 nms_param { nms_threshold: 0.4 top_k: 9 }")
    yield joined("net.prototxt")


def darknet():
    for layers, count, _ in test_darknet.ORIGINAL.values():
        test_darknet.write_net(layers, test_darknet.signed(count))
        yield joined("net.cfg")
        if 0 < count < 200:
            yield joined("net.cfg", "net.weights")
    for last in (
        "yolo classes=3 num=3 mask=2,0 anchors=3,2,9,9,2,5",
        "region classes=3 num=2 anchors=1.5,1,0.7,2 softmax=1",
        "connected output=52 detection classes=3 coords=4 num=2 side=2 sqrt=1",
        "route layers=-1 groups=2 group_id=1 batchnorm reorg3d stride=2",
        "avgpool scale_channels from=-2 sam from=-1",
    ):
        test_darknet.write_net(["conv filters=16 batch_normalize=1", last], [])
        yield joined("net.cfg")
    test_darknet.write_tree()
    layers = ["conv filters=9", "avgpool", "softmax tree=net.tree"]
    test_darknet.write_net(layers, test_darknet.signed(36))
    yield joined("net.cfg", "net.weights", "net.tree")


def dump():
    shell("dnn-quantize base.onnx samples.npy | dnn-run - samples.npy --raw --dump dump")
    shutil.copytree("dump", "changed", dirs_exist_ok=True)
    yield joined("dump/.layers.json")


def trace():
    np.save("sample.npy", np.load("samples.npy")[:1])
    shell("dnn-quantize base.onnx samples.npy -o traced.onnx && dnn-emit traced.onnx -o traced")
    shell("dnn-run traced.onnx sample.npy --raw --dump dump")
    Path("send.c").write_text("""
        #include <stdio.h>
        #include "net.h"
        static void send(const char *text) { fputs(text, stdout); }
        static uint32_t read_clock(void) { static uint32_t now; return now += 7; }
        int main(void) { static NET_ARENA(arena); net_trace(arena, send, read_clock); }""")
    yield shell("cc -DNET_TRACE -Itraced send.c traced/net.c -o send && ./send").stdout


def formats():
    for options in ("--scheme qformat", "--weight-bits 4 --activation-bits 16"):
        shell(f"dnn-quantize base.onnx --profile base.profile {options} --write-formats table")
        yield joined("table")
    yield "layer,frac_w,frac_din,frac_dout\r\nconv0,5,4,3\r\n".encode("utf-16")
    yield b"layer bits_w bits_dout\nconv0 32 -\nrelu1 - 32\ninput - 12\n"
    yield b"layer;scale_din;zero_din;scale_dout\n1;0,04;-3;2.5e-2"


def labels():
    yield "".join(f"class {i}\n" for i in range(8)).encode()
    yield ("index,name\n" + "".join(f'{i},"a, {i}"\n' for i in range(8))).encode("utf-16")
    for write in test_labels.FORMS.values():
        yield write([f"class {i}" for i in range(8)]).encode()


def metadata():
    preprocess = {"mean": [0] * 3, "std": [1] * 3, "resize": "letterbox"}
    preprocess |= {"bgr": True, "align_corners": False, "crop_fraction": 0.9, "letterbox_fill": 9}
    head = {"classes": 3, "softmax": True, "activated": False, "root_sizes": False}
    head |= {"scale_xy": 1, "anchors": [[2, 3]]}
    for properties in (
        {"detector": {"kind": "fomo", "keypoints": [17, 3]}},
        {"version": 1, "preprocess": preprocess, "gains": {"relu1": [0.5, 2]}},
        {"heads": {OUTPUT: head | {"kind": "yolo"}}},
        {"heads": {OUTPUT: head | {"kind": "region"}}, "trees": {OUTPUT: [-1, -1, 0]}},
        {"heads": {OUTPUT: head | {"kind": "detection"}}},
    ):
        yield "".join(f"dnn.{k}|{json.dumps(value)}|" for k, value in properties.items()).encode()
    yield f"dnn.state|{json.dumps({'input': {'output': OUTPUT, 'start': 0}})}|".encode()
    yield b"dnn.rounding|floor|dnn.labels|a\nb\nc\nd\ne\nf\ng\nh|"


def baseline():
    for options in "", "--smallest":
        yield shell(f"dnn-plan base.onnx {options} --json").stdout


def plan():
    memories = "--memory 'a b=600' --memory c=1K --memory d=1M"
    for options in ("", "--smallest --stream-rows", "--target device --separate-buffers", memories):
        model = onnx.load_from_string(shell(f"dnn-plan base.onnx {options} -o -").stdout)
        yield from (item.value.encode() for item in model.metadata_props if item.key == "dnn.plan")


def profile():
    whole = json.loads(Path("base.profile").read_text())
    for tensor in whole["tensors"]:
        tensor["positive"], tensor["negative"] = tensor["positive"][-2:], tensor["negative"][-2:]
    yield json.dumps(whole).encode()
    yield joined("base.profile")


def tensorflow_graphs():
    graphs = [tensorflow_cases.built(name) for name in tensorflow_cases.CASES]
    graphs += [test_tensorflow_values.built(name)[0] for name in test_tensorflow_values.CASES]
    return (graph.message() for graph in graphs)


def part_of(whole, last):
    """A TFLite model with only one operator and what it depends on."""
    used, operators = set(last.outputs), []
    for operator in reversed(whole.graph.operators):
        if used & set(operator.outputs):
            used |= {*operator.inputs, *operator.outputs}
            operators.insert(0, copy.copy(operator))
    part = Model(whole.dtype)
    numbers = {-1: -1}
    for old in sorted(used - {-1}):
        numbers[old] = len(part.graph.tensors)
        tensor = copy.copy(whole.graph.tensors[old])
        part.graph.tensors.append(tensor)
        if tensor.buffer:
            part.root.buffers.append(whole.root.buffers[tensor.buffer])
            tensor.buffer = len(part.root.buffers) - 1
    for index, operator in enumerate(operators):
        part.root.operatorCodes.append(whole.root.operatorCodes[operator.opcodeIndex])
        operator.opcodeIndex = index
        operator.inputs = [numbers[old] for old in operator.inputs]
        operator.outputs = [numbers[old] for old in operator.outputs]
    part.graph.operators = operators
    part.graph.inputs = [numbers[old] for old in whole.graph.inputs if old in used]
    return part


def tflite_volume():
    model = Model("float32")
    volume = model.input(1, 3, 4, 4, 2)
    window = tflite_options("Conv3D", strideD=2, strideH=1, strideW=1)
    model.op("CONV_3D", [volume, *model.weights(volume, [2, 2, 1, 2, 3], axis=4)], window)
    return model


def tflite():
    """Each kind of operator, once for each type; and subgraphs, a signature and metadata."""
    parts = {}
    for seed, (build, dtype) in enumerate(test_tflite_operators.CASES.values()):
        model = Model(dtype, seed)
        build(model)
        for operator in model.graph.operators:
            code = model.root.operatorCodes[operator.opcodeIndex].builtinCode
            parts.setdefault((code, dtype), (model, operator))
    yield from (part_of(*choice).content() for choice in parts.values())
    yield tflite_volume().content()
    for dtype, initial in ((np.float32, None), (np.int8, -7)):
        yield test_state.streaming_model(dtype, initial).content()
    yield test_tflite_subgraphs.recurrent_model().content()
    yield test_tflite_subgraphs.nested_model(2, 2).content()
    for is_on_data in (False, True):
        yield test_tflite_subgraphs.branching_model(True, is_on_data).content()
    for seed, dtype in enumerate(["float32", "uint8"] * 2):
        yield test_detectors.tflite_detector(dtype, seed, use_regular_nms=seed < 2)[0].content()
    yield test_model_metadata.signed_model().content()
    yield test_model_metadata.described_model()
    yield test_model_metadata.described_model(
        labels=str({"names": test_model_metadata.NAMES}), packing=zipfile.ZIP_DEFLATED
    )
    yield from tflite_with_state()


def tflite_with_state():
    for dtype in (np.float32, np.int8):
        lstm, svdf = Model(dtype), Model(dtype)
        test_tflite_recurrent.add_lstm(lstm, [1, 2, 3], 2, peepholes=lstm.is_float, cellClip=1.0)
        test_tflite_recurrent.add_svdf(svdf, 1, 2, 2, 3)
        yield from (lstm.content(), svdf.content())


def onnx_composites():
    image, volume, past = [1, 2, 3, 4], [1, 2, 3, 4, 2], noise(1, 2, 1, 4)
    window = {"kernel_shape": [2, 2, 1], "strides": [2, 1, 1], "pads": [1, 0, 0, 0, 1, 0]}
    for kind, shape, operands, attributes in (
        ("Attention", image, ["input", "input", noise(3, 4) > 0, past, past], {"is_causal": 1}),
        ("Attention", [1, 3, 4], ["input"] * 2, {"q_num_heads": 2, "kv_num_heads": 2}),
        ("AveragePool", volume, [], window),
        ("Conv", volume, [noise(3, 2, 2, 2, 1), noise(3)], window),
        ("ConvTranspose", volume, [noise(2, 3, 2, 2, 1)], window),
        ("Einsum", image, [noise(4, 2, 2)], {"equation": "...ij,jkk->...ki"}),
        ("GridSample", image, [noise(1, 2, 2, 2)], {"mode": "cubic", "padding_mode": "border"}),
        ("RMSNormalization", image, [noise(4)], {"axis": -1}),
    ):
        graph = Graph(shape, 23)
        yield saved(graph, graph.add(kind, "input", *operands, **attributes))


def onnx_with_state():
    graph = Graph([1, 4])
    total = graph.add("Add", "input", add_input(graph, "memory", [1, 4]))
    graph.save("model.onnx", total, graph.add("Relu", total))
    return shell(f"dnn-fold model.onnx --state {total}=memory").stdout


def onnx_files():
    yield from onnx_seeds()
    yield from onnx_composites()
    yield onnx_with_state()
    for save in (
        lambda: test_subgraphs.save_squeeze_if_one([1, 3, 1]),
        lambda: test_subgraphs.save_counting_loop("both"),
        lambda: test_subgraphs.save_scan(test_subgraphs.SCANS[1]),
        lambda: test_subgraphs.save_random_nest(1),
        lambda: test_subgraphs.save_random_nest(2),
        lambda: test_subgraphs.nest_of_loops(2, np.int64(2)),
        lambda: test_batches.save(test_batches.packed_attention, "n"),
        lambda: test_batches.save(test_batches.class_token, 3),
        lambda: test_detectors.write_filtered_ending(5),
        lambda: test_model_metadata.save_with_names(str(test_model_metadata.NAMES), [1, 4]),
    ):
        save()
        yield joined("model.onnx")


def torch():
    modules = [*test_torch.AS_OPENCV.values(), *(case[0] for case in test_torch.BY_RULE.values())]
    for index, module in enumerate(modules):
        for style in ({}, test_torch.STYLES[1 + index % 4]):
            write_t7(module, **style)
            yield joined("net.t7")


SEEDS = {
    "arrays": arrays,
    "caffe": caffe,
    "darknet": darknet,
    "dump": dump,
    "formats": formats,
    "labels": labels,
    "metadata": metadata,
    "onnx": onnx_files,
    "baseline": baseline,
    "photos": photos,
    "plan": plan,
    "profile": profile,
    "tensorflow": lambda: map(as_binary, tensorflow_graphs()),
    "tensorflow-text": lambda: (as_text(graph).encode() for graph in tensorflow_graphs()),
    "tflite": tflite,
    "trace": trace,
    "torch": torch,
    **fuzz_answer_seeds.SEEDS,
}


def write_seeds(target):
    """Needs the base files. Returns the seeds' paths."""
    folder = Path("seeds", target)
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[target]()):
        if len(seed) <= MOST_BYTES:
            (folder / f"{index:03}").write_bytes(seed)
    return sorted(folder.iterdir())


if __name__ == "__main__":
    write_base()
    for name in SEEDS:
        write_seeds(name)
