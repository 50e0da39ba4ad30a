"""Files as people really have them give the clean file's result, or a message with the cause."""

import csv
import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from caffe_files import layer, write_caffemodel, write_prototxt
from graphs import Graph
from PIL import Image, ImageOps
from support import FASHION, arrays_of, assert_close, assert_same, json_of, refusal, shell
from torch_files import Object, write_t7

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
PHOTO = Image.fromarray(PIXELS)

TEXT_HABITS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: ("\t" + text.replace("\n", "\t\n\t").replace("=", "\t=\t")).encode(),
    "comments": lambda text: ("# größe\n" + text.replace("\n", "\n# für später\n")).encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}
habits = pytest.mark.parametrize("habit", TEXT_HABITS)


def rewrite(path, habit, name):
    Path(name).write_bytes(TEXT_HABITS[habit](Path(path).read_text()))


@habits
def test_cfg(habit):
    Path("net.cfg").write_text(
        "[net]\nwidth=9\nheight=6\nchannels=3\n[convolutional]\nfilters=2\nactivation=leaky\n"
        "[maxpool]\nsize=2\n[route]\nlayers=-1, 0\n"
    )
    rewrite("net.cfg", habit, "größe 模型.CFG")
    PHOTO.save("photo.png")
    expected = arrays_of("dnn-run net.cfg photo.png --random-weights")
    assert_same(arrays_of("dnn-run 'größe 模型.CFG' photo.png --random-weights"), expected)


@habits
def test_prototxt(habit):
    sample = write_prototxt(layer("Scale", name="größe", tops="模型").replace("} ", "}\n"))
    write_caffemodel({"größe": [np.arange(4)]})
    rewrite("net.prototxt", habit, "net.prototxt")
    expected = sample * np.arange(4, dtype=np.float32)[:, None, None]
    assert_same(arrays_of("dnn-fold net.prototxt --to 模型 | dnn-run - input.npy"), [expected])


def test_weights_with_an_upper_case_extension():
    sample = write_prototxt(layer("Scale"))
    write_caffemodel({"it": [np.full(4, 2)]})
    Path("net.prototxt").rename("NET.PROTOTXT")
    Path("net.caffemodel").rename("NET.CAFFEMODEL")
    assert_same(arrays_of("dnn-run NET.PROTOTXT input.npy"), [2 * sample])


LABELS = ["T-shirt, top", "#", "größe", "模型", "ankle boot", "C#", "7", "g", "h", "i"]


def labels_read(path):
    np.save("scores.npy", -np.arange(10, dtype=np.float32)[None])
    command = f"dnn-decode {FASHION}/model.onnx scores.npy --labels {path} --top 10 --json"
    return [item["label"] for item in json_of(command)["classes"]]


@habits
def test_labels(habit):
    Path("labels.txt").write_text("\n".join(LABELS) + "\n")
    rewrite("labels.txt", habit, "labels.txt")
    assert labels_read("labels.txt") == LABELS


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("classes,targets", '"{1}",1'),
        ("id;Name", "{0};{1}"),
        ("label\tid", "{1}\t{0}"),
        ("\tname\tcount", "{0}\t{1}\t5"),
        ("id, name", '{0}, "{1}"'),
    ],
)
def test_labels_in_a_table(header, row):
    rows = [row.format(*entry) for entry in enumerate(LABELS)]
    rows[1] = rows[1].replace("#", "b")
    Path("labels.csv").write_text("\n".join([header, *rows]))
    assert labels_read("labels.csv") == [LABELS[0], "b", *LABELS[2:]]


def test_quotes_and_hashes_in_a_table_of_labels():
    labels = ['12" pizza', "size #2", *LABELS[2:]]
    with Path("labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("index", "name"), *enumerate(labels)])
    assert labels_read("labels.csv") == labels


def write_copier(height=6, width=9):
    graph = Graph((1, 3, height, width))
    graph.save("copy.onnx", graph.add("Abs", "input"))


def pixels_read(path, size=(6, 9)):
    write_copier(*size)
    return arrays_of(f"dnn-run copy.onnx {path} --mean 0 --std 1")[0][0].transpose(1, 2, 0)


ARRAY = PIXELS.transpose(2, 0, 1)[None].astype(np.float32) / 4


@pytest.mark.parametrize("via", ["input.NPY", "< input.NPY", "<(cat input.NPY)"])
@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [
        ("<f8", "C", 1),
        ("<f2", "C", 1),
        ("<f4", "F", 1),
        (">f4", "C", 1),
        ("<f4", "C", 2),
        (">f8", "F", 3),
    ],
)
def test_npy(dtype, order, version, via):
    write_copier()
    samples = np.concatenate([ARRAY, ARRAY[:, ::-1]])
    with open("input.NPY", "wb") as file:
        np.lib.format.write_array(file, samples.astype(dtype, order=order), (version, 0))
    assert_same(arrays_of(f"dnn-run copy.onnx {via}"), [samples])


def test_npy_keys_in_another_order():
    write_copier()
    header = b'{"shape": (1, 3, 6, 9), "fortran_order": False, "descr": "<f4"}\n'
    data = b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + ARRAY.tobytes()
    assert_same(arrays_of("dnn-run copy.onnx", stdin=data), [ARRAY])


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (
            lambda file: np.save(file, ARRAY.transpose(0, 2, 3, 1)),
            "it is NHWC, and the model takes NCHW",
        ),
        (
            lambda file: np.save(file, ARRAY[0].transpose(1, 2, 0)),
            "it is NHWC, and the model takes NCHW",
        ),
        (lambda file: np.save(file, np.array([{}])), "pickled"),
        (lambda file: file.write(LFS_POINTER), "Git LFS pointer"),
    ],
)
def test_array_that_is_refused(save, cause):
    write_copier()
    with open("input.npy", "wb") as file:
        save(file)
    assert cause in refusal("dnn-run copy.onnx input.npy")


@pytest.mark.parametrize("model", ["open.onnx", "net.t7"])
def test_nhwc_array_for_a_model_of_any_size(model):
    weights = np.ones((2, 3, 5, 5), np.float32)
    graph = Graph(("n", 3, "h", "w"))
    graph.save("open.onnx", graph.add("Conv", "input", weights))
    write_t7(
        Object("SpatialConvolution", nInputPlane=3, nOutputPlane=2, kH=5, kW=5, weight=weights)
    )
    np.save("input.npy", ARRAY.transpose(0, 2, 3, 1))
    assert "it is NHWC, and the model takes NCHW" in refusal(f"dnn-run {model} input.npy")


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


@pytest.mark.parametrize(
    ("model", "pointer"),
    [("net.cfg", "net.weights"), ("net.prototxt", "net.caffemodel"), ("net.t7", "net.t7")],
)
def test_git_lfs_pointer(model, pointer):
    Path("net.cfg").write_text("[net]\nwidth=9\nheight=6\nchannels=3\n[conv]\n")
    write_prototxt(layer("Scale"))
    Path(pointer).write_bytes(LFS_POINTER)
    assert f"{pointer}: is a Git LFS pointer" in refusal(f"dnn-fold {model}")


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def write_png(samples, is_interlaced=False, extra=b""):
    """RGB at the samples' depth, in the forms that Pillow cannot write."""
    adam7 = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    passes = [samples[y::dy, x::dx] for y, x, dy, dx in adam7] if is_interlaced else [samples]
    rows = b"".join(b"\0" + row.tobytes() for part in passes for row in part if row.size)
    header = struct.pack(">IIBBBBB", 9, 6, 8 * samples.itemsize, 2, 0, 0, is_interlaced)
    chunks = png_chunk(b"IHDR", header) + extra + png_chunk(b"IDAT", zlib.compress(rows))
    Path("photo.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks + png_chunk(b"IEND", b""))


@pytest.mark.parametrize(
    "form",
    [
        (PIXELS, True),
        (((PIXELS.astype(np.uint16) * 257).astype(">u2")), False),
        (PIXELS, False, png_chunk(b"gAMA", struct.pack(">I", 100000))),
    ],
    ids=["interlaced", "16-bit", "gamma"],
)
def test_png_keeps_its_samples(form):
    write_png(*form)
    np.testing.assert_array_equal(pixels_read("photo.png"), PIXELS)


def with_alpha(image):
    image = image.copy()
    image.putalpha(Image.fromarray(PIXELS[::-1, :, 0]))
    return image


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (PHOTO.convert("L"), {}),
        (PHOTO.convert("1"), {}),
        (with_alpha(PHOTO), {}),
        (with_alpha(PHOTO.convert("L")), {}),
        (PHOTO.quantize(16), {"bits": 4}),
        (PHOTO.quantize(50), {"transparency": 3}),
    ],
    ids=["grey", "1-bit", "alpha", "grey alpha", "palette", "transparent palette"],
)
def test_png(image, options):
    image.save("photo.PNG", **options)
    np.testing.assert_array_equal(pixels_read("photo.PNG"), image.convert("RGB"))


@pytest.mark.parametrize(
    ("mode", "options"), [("RGB", {}), ("RGB", {"progressive": True}), ("L", {}), ("CMYK", {})]
)
def test_jpeg(mode, options):
    PHOTO.convert(mode).save("photo.JPEG", **options)
    expected = Image.open("photo.JPEG").convert("RGB")
    np.testing.assert_allclose(pixels_read("photo.JPEG"), expected, atol=1)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_orientation(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    PHOTO.save("photo.jpg", exif=exif)
    expected = np.array(ImageOps.exif_transpose(Image.open("photo.jpg")))
    np.testing.assert_allclose(pixels_read("photo.jpg", expected.shape[:2]), expected, atol=1)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_truncated_photo(kind):
    write_copier()
    data = io.BytesIO()
    PHOTO.save(data, kind)
    Path("photo").write_bytes(data.getvalue()[:-30])
    assert refusal("dnn-run copy.onnx photo").endswith(f"photo: {kind.upper()}: truncated")


def test_folder_with_strays():
    write_copier()
    Path("photos/thumbs").mkdir(parents=True)
    PHOTO.save("photos/a.PNG")
    ImageOps.mirror(PHOTO).save("photos/größe.png")
    for stray in ["Thumbs.db", "a.txt", ".DS_Store", "._a.PNG"]:
        Path("photos", stray).write_text("0 0.5 0.5 0.1 0.1\n")
    command = "dnn-run copy.onnx photos --std 4"
    assert_close(arrays_of(command), [ARRAY, ARRAY[..., ::-1]])
    notes = shell(command).stderr.decode().splitlines()
    assert [note.split(": ")[1:3] for note in notes] == [
        [f"photos/{name}", "skipped"] for name in ["Thumbs.db", "a.txt", "thumbs"]
    ]
