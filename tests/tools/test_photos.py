"""Images are decoded and fitted to an input as Pillow, OpenCV and the definitions have it."""

import io
import json
import struct
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from graphs import Graph
from PIL import Image, ImageOps
from support import arrays_of, refusal, shell
from torch_files import Object, write_t7

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
PHOTO = Image.fromarray(PIXELS)
DEEP = np.random.default_rng(1).integers(0, 65536, (37, 53, 3), np.uint16)


def write_copier(height=37, width=53, **properties):
    graph = Graph((1, 3, height, width))
    graph.save("copy.onnx", graph.add("Abs", "input"))
    model = onnx.load("copy.onnx")
    onnx.helper.set_model_props(model, properties)
    onnx.save(model, "copy.onnx")


def seen(path, size=(37, 53), options="", **properties):
    """The H,W,C pixels that a model gets. The options are stored first."""
    write_copier(*size, **properties)
    command = f"dnn-fold copy.onnx --std 1 {options} | dnn-run - {path}"
    return arrays_of(command)[0][0].transpose(1, 2, 0)


def encoded(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def exif_for(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        *[("bmp", mode, {}) for mode in ("RGB", "L", "P", "1")],
        *[("ppm", mode, {}) for mode in ("RGB", "L")],
        ("webp", "RGB", {}),
        ("webp", "RGBA", {"lossless": True}),
    ],
)
def test_format(kind, mode, options):
    PHOTO.convert(mode).save("photo", kind, **options)
    np.testing.assert_array_equal(seen("photo"), Image.open("photo").convert("RGB"))


def masked_bmp(pixels, masks):
    """With a version 4 header, and the top row first."""
    height, width = pixels.shape
    rows = b"".join(row.tobytes() + bytes(-row.nbytes % 4) for row in pixels)
    info = struct.pack("<IiiHHI20x4I", 108, width, -height, 1, 8 * pixels.itemsize, 3, *masks)
    return b"BM" + struct.pack("<I4xI", 122 + len(rows), 122) + info.ljust(108, b"\0") + rows


@pytest.mark.parametrize(
    ("pixels", "masks"),
    [
        (DEEP[..., 0], [0xF800, 0x7E0, 0x1F, 0]),
        (DEEP[..., :2].copy().view("<u4")[..., 0], [0xFF0000, 0xFF00, 0xFF, 0xFF000000]),
    ],
)
def test_bmp_with_bit_masks(pixels, masks):
    Path("photo.bmp").write_bytes(masked_bmp(pixels, masks))
    np.testing.assert_allclose(seen("photo.bmp"), Image.open("photo.bmp").convert("RGB"), atol=1)


@pytest.mark.parametrize("name", ["photo.png", "photo.ppm"])
def test_sixteen_bits_are_kept(name):
    cv2.imwrite(name, DEEP[..., ::-1])
    np.testing.assert_allclose(seen(name), DEEP / 257, rtol=1e-6)


@pytest.mark.parametrize(("white", "dtype"), [(15, "u1"), (1023, ">u2")])
def test_pgm_of_any_depth(white, dtype):
    samples = (DEEP[..., 0] % (white + 1)).astype(dtype)
    Path("a.pgm").write_bytes(f"P5\r\n# note\n53  37\n{white}\n".encode() + samples.tobytes())
    np.testing.assert_allclose(seen("a.pgm")[..., 2], samples / white * 255, atol=0.002)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("kind", ["png", "webp"])
def test_a_turned_photo_is_fitted_like_an_upright_one(kind, orientation):
    PHOTO.save("turned", kind, exif=exif_for(orientation), lossless=True)
    ImageOps.exif_transpose(Image.open("turned")).save("upright.ppm")
    options = "--resize crop" + (" --antialias" if kind == "png" else "")
    turned, upright = (seen(name, (9, 14), options) for name in ("turned", "upright.ppm"))
    np.testing.assert_allclose(turned, upright, atol=0.005 if kind == "png" else 0)


def test_an_orientation_after_the_pixels_is_noted():
    data = encoded(PHOTO, "png", exif=exif_for(6))
    start, end = data.index(b"eXIf") - 4, data.index(b"IDAT") - 4
    Path("late.png").write_bytes(data[:start] + data[end:-12] + data[start:end] + data[-12:])
    write_copier()
    assert b"late.png: is not turned upright" in shell("dnn-run copy.onnx late.png").stderr


def test_transparency():
    image = Image.fromarray(np.dstack([PIXELS, PIXELS[::-1, :, 0]]))
    image.save("ink.png")
    PHOTO.convert("RGBA").save("opaque.png")
    expected = Image.alpha_composite(Image.new("RGBA", image.size, (200,) * 3), image)
    np.testing.assert_allclose(
        seen("ink.png", options="--background 200"), expected.convert("RGB"), atol=1
    )
    run = "dnn-run copy.onnx opaque.png ink.png ink.png --std 1"
    [note] = shell(run).stderr.decode().splitlines()
    assert "ink.png: its transparency is dropped" in note and "--background 255" in note
    assert not shell(f"{run} --background 255").stderr


def zero_spectral_range(data):
    end = data.index(b"\xff\xda") + 14
    return data[: end - 2] + b"\0" + data[end - 1 :]


@pytest.mark.parametrize(
    "habit",
    [
        zero_spectral_range,
        lambda data: data[:-2],
        lambda data: data[:-2] + bytes(99) + data[-2:],
        lambda data: data + b"\0\0\0\x18ftypmp42" + data,
    ],
    ids=["scan header", "no end marker", "padding", "trailer"],
)
@pytest.mark.parametrize("path", ["photo.jpg", "<(cat photo.jpg)"])
def test_jpegs_of_phones(habit, path):
    data = encoded(PHOTO, "jpeg")
    Path("photo.jpg").write_bytes(habit(data))
    np.testing.assert_allclose(seen(path), Image.open(io.BytesIO(data)), atol=1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        *[(encoded(PHOTO, kind)[:-9], "truncated") for kind in ("jpeg", "ppm", "bmp", "webp")],
        (encoded(PHOTO, "jpeg", progressive=True).rpartition(b"\xff\xc4")[0], "truncated"),
        (encoded(PHOTO, "webp", save_all=True, append_images=[PHOTO.rotate(9)]), "animations"),
        (encoded(PHOTO, "gif"), "PNG, JPEG, PPM, BMP or WebP"),
        (b"P3 1 1 255 1 2 3", "P3 is not supported"),
        (b"P5 1 1 9 z", "above the header's maximum"),
        (b"P6 99999 99999 255 ", "99999x99999 pixels is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("path", ["photo", "<(cat photo)"])
def test_refusal(data, cause, path):
    Path("photo").write_bytes(data)
    write_copier()
    assert cause in refusal(f"dnn-run copy.onnx {path} --std 1")


def resized_by_pillow(height, width):
    planes = [Image.fromarray(plane) for plane in PIXELS.astype(np.float32).transpose(2, 0, 1)]
    return np.dstack([plane.resize((width, height), Image.BILINEAR) for plane in planes])


def resized_by_opencv(height, width):
    return cv2.resize(PIXELS.astype(np.float32), (width, height))


@pytest.mark.parametrize("size", [(1, 1), (5, 7), (36, 52), (11, 80), (90, 53)])
def test_resampling(size):
    PHOTO.save("photo.png")
    np.testing.assert_allclose(seen("photo.png", size), resized_by_opencv(*size), atol=0.005)
    filtered = seen("photo.png", size, "--antialias")
    np.testing.assert_allclose(filtered, resized_by_pillow(*size), atol=0.005)


def boxed(inner, fill, top, bottom):
    return np.pad(inner, [(top, bottom), (0, 0), (0, 0)], constant_values=fill)


# 37 * 20 / 53 is 13.96, and 53 * 23 / 37 is 32.9.
FITS = {
    "fill": ("--letterbox-fill 0", {}, lambda: boxed(resized_by_opencv(13, 20), 0, 3, 4)),
    "fraction": ("--crop-fraction 0.869", {}, lambda: resized_by_opencv(23, 32)[2:22, 6:26]),
    "detect": ("", {"task": "pose"}, lambda: boxed(resized_by_opencv(14, 20), 114, 3, 3)),
    "classify": ("", {"task": "classify"}, lambda: resized_by_pillow(20, 28)[:, 4:24]),
    "rt-detr": ("", {"task": "detect", "head": "RTDETRDecoder"}, lambda: resized_by_opencv(20, 20)),
    "overruled": (
        "--resize stretch --no-antialias",
        {"task": "classify"},
        lambda: resized_by_opencv(20, 20),
    ),
}


@pytest.mark.parametrize("name", FITS)
def test_fit(name):
    options, properties, expected = FITS[name]
    PHOTO.save("photo.png")
    actual = seen("photo.png", (20, 20), options, imgsz="[20, 20]", **properties)
    np.testing.assert_allclose(actual, expected(), atol=0.005)


@pytest.mark.parametrize("option", ["--crop-fraction 0", "--crop-fraction 87", "--background -1"])
def test_option_out_of_range(option):
    write_copier()
    assert f"{option.split()[0]} must be" in refusal(f"dnn-fold copy.onnx {option}")


def test_open_size():
    PHOTO.save("a.png")
    PHOTO.resize((20, 10)).save("b.png")
    write_copier("h", "w")
    write_t7(Object("ReLU"))
    for model in "copy.onnx", "net.t7":
        said = shell(f"dnn-run {model} a.png a.png b.png --std 1").stderr
        assert said.startswith(b"dnn-run: b.png: is resized from 20x10 to 53x37")
    assert not shell("dnn-run copy.onnx a.png b.png --std 1 --shape 1x3x8x8").stderr
    write_copier("h", "w", task="detect", imgsz="[32, 64]")
    assert arrays_of("dnn-run copy.onnx a.png")[0].shape == (1, 3, 32, 64)


def test_a_size_that_the_graph_cannot_take():
    PHOTO.save("a.png")
    graph = Graph((1, 3, "h", "w"))
    half = graph.add("MaxPool", "input", kernel_shape=[2, 2], strides=[2, 2])
    double = graph.add("Resize", half, "", np.array([1.0, 1, 2, 2]))
    graph.save("net.onnx", graph.add("Add", "input", double))
    line = refusal("dnn-run net.onnx a.png --std 1")
    assert "53x37 pixels of a.png" in line and line.endswith("give --shape")
    shell("dnn-run net.onnx a.png --std 1 --shape 1x3x36x52")


def peak_rss(arguments):
    shell(f"dnn-run copy.onnx {arguments} --std 1 --threads 1 --stats stats.json -o /dev/null")
    return json.loads(Path("stats.json").read_text())["peak_rss_bytes"]


@pytest.mark.release_only
def test_large_photos_are_decoded_by_rows():
    write_copier(64, 64)
    large = Image.new("RGB", (2400, 1800), "teal")
    names = ["a.jpg", "a.png", "a.ppm", "a.bmp"]
    for name in names:
        large.save(name, exif=exif_for(6))
    PHOTO.save("small.jpg")
    usual = peak_rss("small.jpg")
    assert peak_rss(" ".join(names)) < usual + 1e6
    assert peak_rss("<(cat a.jpg) --antialias") < usual + 1e6


@pytest.mark.release_only
@pytest.mark.parametrize("name", ["large.jpg", "large.webp"])
def test_a_photo_that_is_decoded_whole_takes_the_blame(name):
    write_copier()
    Image.new("RGB", (2400, 1800), "teal").save(name, progressive=True, method=0)
    PHOTO.save("small.jpg")
    said = shell(f"dnn-run copy.onnx small.jpg {name} small.jpg --max-rss 12M", 1).stderr.decode()
    assert f"{name}, a " in said and "arena" not in said
