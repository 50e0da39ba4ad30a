"""What files say about themselves: TFLite's signatures and metadata, and Ultralytics' names."""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from graphs import Graph
from PIL import Image
from support import ZOO, arrays_of, assert_close, needs_zoo, shell
from tflite_models import Format, Model, options

AXIS_LABELS = 2
NAMES = {0: "person", 1: "l'été", 2: 'a "b" \\ c\'s', 3: "tab\there"}
LABELS = "person\nl'été\na \"b\" \\ c's\ntab here\n"


def signed_model():
    """Its signature lists the ends in another order than its subgraph."""
    model = Model(np.float32)
    right, left = model.input(1, 3), model.input(1, 3)
    ends = {"left": left, "right": right}
    results = {
        "sum": model.op("ADD", [left, right], options("Add")),
        "difference": model.op("SUB", [left, right], options("Sub")),
    }
    signature = schema.SignatureDefT()
    signature.signatureKey, signature.inputs, signature.outputs = "serving_default", [], []
    for entries, tensors in ((signature.inputs, ends), (signature.outputs, results)):
        for name in sorted(tensors):
            entries.append(schema.TensorMapT())
            entries[-1].name, entries[-1].tensorIndex = name, tensors[name]
    model.root.signatureDefs = [signature]
    return model


def test_a_signature_names_the_ends():
    model = signed_model()
    inputs = model.save()
    runner = Interpreter("model.tflite").get_signature_runner()
    expected = runner(left=model.samples[0], right=model.samples[1])
    command = f"dnn-run model.tflite {inputs} --from left --from right --to difference --to sum"
    assert_close(
        arrays_of(f"{command} --shape left=1x3"), [expected["difference"], expected["sum"]]
    )
    assert not shell(command).stderr


def test_unnamed_operands_keep_the_files_order_with_a_note():
    model = signed_model()
    command = f"dnn-run model.tflite {model.save()}"
    assert_close(arrays_of(command), model.reference())
    notes = shell(command).stderr.decode()
    assert "not the signature's: 'right', 'left' (--from sets another)" in notes
    assert "not the signature's: 'sum', 'difference' (--to sets another)" in notes


def test_a_tensors_own_name_comes_before_the_signatures():
    model = signed_model()
    model.graph.tensors[model.graph.operators[0].outputs[0]].name = "difference"
    command = f"dnn-run model.tflite {model.save()} --to difference"
    assert_close(arrays_of(command), [sum(model.samples)])


def pack(builder, item):
    """A dictionary is a table by field number, a list holds tables, and an integer is a byte."""
    if isinstance(item, str):
        return builder.CreateString(item)
    if isinstance(item, np.ndarray):
        return builder.CreateNumpyVector(item)
    if isinstance(item, list):
        offsets = [pack(builder, table) for table in item]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {field: pack(builder, x) for field, x in item.items() if not isinstance(x, int)}
    builder.StartObject(max(item, default=0) + 1)
    for field, value in item.items():
        if field in offsets:
            builder.PrependUOffsetTRelativeSlot(field, offsets[field], 0)
        else:
            builder.PrependInt8Slot(field, value, 0)
    return builder.EndObject()


def described_model(
    mean=(10, 20, 30), std=(50,), labels="a\r\n\r\n# c\r\nd", form=None, packing=zipfile.ZIP_STORED
):
    """Gives its 2x2 image as it gets it, as three lists of four scores."""
    model = Model(np.float32)
    form = form or model.format()
    model.op("RESHAPE", [model.input(1, 2, 2, 3, form=form), model.ints([1, 3, 4])], form=form)
    normalization = {0: np.array(mean, np.float32), 1: np.array(std, np.float32)}
    image = {0: "image", 4: [{0: 1, 1: normalization}]}
    scores = {6: [{0: "readme.txt", 2: 1}, {0: "labels.txt", 2: AXIS_LABELS}]}
    builder = flatbuffers.Builder()
    builder.Finish(pack(builder, {3: [{2: [image], 3: [scores]}]}), b"M001")
    entry = schema.MetadataT()
    entry.name, entry.buffer = "TFLITE_METADATA", len(model.root.buffers)
    model.root.metadata = [entry]
    model.root.buffers.append(schema.BufferT())
    model.root.buffers[-1].data = np.frombuffer(builder.Output(), np.uint8)
    file = io.BytesIO(model.content())
    with zipfile.ZipFile(file, "a", packing) as archive:
        archive.writestr(zipfile.ZipInfo("readme.txt"), "no labels")
        if labels is not None:
            archive.writestr(zipfile.ZipInfo("labels.txt"), labels, packing)
    return file.getvalue()


def stored(command):
    model = onnx.load_from_string(shell(command).stdout)
    return {entry.key: entry.value for entry in model.metadata_props}


def photo():
    pixels = np.arange(12, dtype=np.uint8).reshape(2, 2, 3) * 20
    Image.fromarray(pixels).save("photo.png")
    return pixels.astype(np.float32)


def test_images_are_normalized_as_the_metadata_says():
    Path("model.tflite").write_bytes(described_model())
    expected = ((photo() - np.float32([10, 20, 30])) / 50).reshape(1, 3, 4)
    assert_close(arrays_of("dnn-run model.tflite photo.png"), [expected])
    assert not shell("dnn-run model.tflite photo.png").stderr
    assert_close(arrays_of("dnn-run model.tflite photo.png --std 25"), [2 * expected])


@pytest.mark.parametrize("form", [Format(np.uint8, 0.02, 10), Format(np.uint8)])
def test_a_quantized_input_is_normalized_if_it_has_a_scale(form):
    Path("model.tflite").write_bytes(described_model(mean=[5], form=form))
    expected = (photo() + (5 if form.scale else 0)).astype(np.uint8).reshape(1, 3, 4)
    assert_close(arrays_of("dnn-run model.tflite photo.png"), [expected], 0)


@pytest.mark.parametrize("form", [Format(np.uint8, 1 / 128, 128), Format(np.int8, 1 / 127.5, -1)])
def test_bytes_that_are_meant_to_be_the_pixels_stay_exact(form):
    Path("model.tflite").write_bytes(described_model(mean=[127.5], std=[127.5], form=form))
    expected = (photo() + np.iinfo(form.dtype).min).astype(form.dtype).reshape(1, 3, 4)
    assert_close(arrays_of("dnn-run model.tflite photo.png"), [expected], 0)


@pytest.mark.parametrize("packing", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_labels_come_from_the_zip_file_and_keep_their_places(packing):
    Path("model.tflite").write_bytes(described_model(packing=packing))
    assert stored("cat model.tflite | dnn-fold -")["dnn.labels"] == "a\n\n# c\nd\n"
    Path("own.txt").write_text("own\n")
    assert stored("dnn-fold model.tflite --labels own.txt")["dnn.labels"] == "own\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_labels_in_the_zip_file_as_windows_saves_them(encoding):
    labels = "größe\r\nb\r\nc\r\nd\r\n \r\n\r\n".encode(encoding)
    Path("model.tflite").write_bytes(described_model(labels=labels))
    assert stored("dnn-fold model.tflite")["dnn.labels"] == "größe\nb\nc\nd\n"


def test_ultralytics_settings_stand_for_labels():
    Path("model.tflite").write_bytes(described_model(labels=str({"stride": 32, "names": NAMES})))
    assert stored("dnn-fold model.tflite")["dnn.labels"] == LABELS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: described_model(std=[0]), "it normalizes by 0"),
        (lambda: described_model(mean=[1, 2]), "it normalizes 2 channels"),
        (lambda: described_model(labels=None), "no zip file that holds 'labels.txt'"),
        (lambda: described_model()[:-30], "no zip file that holds 'labels.txt'"),
        (lambda: described_model(labels=b"a\0"), "'labels.txt': is not text"),
        (lambda: described_model().replace(b"# c", b"# x"), "'labels.txt' cannot be unpacked"),
        (
            lambda: described_model(labels="a" * (2**24 + 1), packing=zipfile.ZIP_DEFLATED),
            "which is the limit",
        ),
    ],
)
def test_damaged_metadata_is_skipped_with_a_note(content, cause):
    Path("model.tflite").write_bytes(content())
    assert cause in shell("dnn-fold model.tflite").stderr.decode()
    assert "dnn.labels" not in stored("dnn-fold model.tflite")


@needs_zoo
def test_googles_mobilenet():
    path = next((ZOO / "tflite" / "mobilenet-v1-0.25-128-uint8").glob("*.tflite"))
    properties = stored(f"dnn-fold {path}")
    expected = zipfile.ZipFile(path).read("imagenet_labels.txt").decode()
    assert properties["dnn.labels"].splitlines() == expected.splitlines()
    pixels = np.random.default_rng(0).integers(0, 256, (1, 128, 128, 3), np.uint8)
    Image.fromarray(pixels[0]).save("photo.png")
    np.save("pixels.npy", pixels)
    assert not shell(f"dnn-run {path} photo.png").stderr
    assert_close(arrays_of(f"dnn-run {path} photo.png"), arrays_of(f"dnn-run {path} pixels.npy"), 0)


def save_with_names(names, shape):
    graph = Graph(shape)
    graph.save("model.onnx", graph.add("Relu", "input"))
    model = onnx.load("model.onnx")
    onnx.helper.set_model_props(model, {"names": names})
    onnx.save(model, "model.onnx")


@pytest.mark.parametrize("shape", [[1, 4], [1, 8, 21], [1, 4, 5, 5]])
def test_ultralytics_names_become_labels(shape):
    save_with_names(str(NAMES), shape)
    assert stored("dnn-fold model.onnx")["dnn.labels"] == LABELS


@pytest.mark.parametrize(
    "names", ["a, b", "{0: 'a', 2: 'b', 1: 'c', 3: 'd'}", "{0: 'a\\", "{0: 'a', 1: 'b'}"]
)
def test_other_names_are_left_alone(names):
    save_with_names(names, [1, 4])
    assert "dnn.labels" not in stored("dnn-fold model.onnx")
