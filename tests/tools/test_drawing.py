"""Drawings of folders and of streams, and the recipes of dnn-decode(1)."""

import io
import json
import os
import re
import select
import subprocess
from pathlib import Path

import numpy as np
import pytest
import test_decoders
from answers import HEIGHT, WIDTH, boxes_in, lines_of, settings, write_model
from PIL import Image
from support import ROOT, refusal, shell
from test_truth import write_photos

PAGE = (ROOT / "man" / "dnn-decode.1.scd").read_text()
VIDEO, DRAWN_VIDEO, GATE = (
    block.replace("\\\\", "\\")
    for block in re.findall(r"```\n(.*?)```", PAGE.partition("\n# RECIPES\n")[2], re.DOTALL)[:3]
)
BOX = [24, 16, 72, 48, 0.9, 1]
PNG_START = b"\x89PNG\r\n"


def write_detector(*extras, task="detect", **properties):
    write_model(np.array([[[*BOX, *extras]]]), **settings(task, end2end=True, **properties))


def drawn(options=""):
    """Which pixels of a black photo are painted."""
    Image.new("RGB", (WIDTH, HEIGHT)).save("photo.png")
    shell(f"dnn-decode net.onnx out.npy --image photo.png --draw drawn.png {options}")
    return np.array(Image.open("drawn.png")).any(2)


def test_key_points_are_drawn_if_they_are_likely():
    write_detector(40, 30, 0.9, 60, 40, 0.2, task="pose", kpt_shape=[2, 3])
    painted = drawn()
    assert painted[28:32, 38:42].all() and not painted[36:44, 56:64].any()


def test_an_oriented_box_is_drawn_turned():
    write_model(np.array([[[48, 36, 30, 30, 0.9, 1, np.pi / 4]]]), **settings("obb", end2end=True))
    painted = drawn()
    assert painted[36, 69] and painted[46, 58] and not painted[50, 62] and not painted[36, 48]


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_an_instance_mask_is_drawn():
    test_decoders.write_segmenter()
    (box,) = boxes_in("--top 1")
    x, y, width, height = (int(box[key]) for key in ("x", "y", "width", "height"))
    inside = np.s_[max(y + 3, 10) : y + height - 3, x + 3 : x + width - 3]
    expected = test_decoders.pixels_of(box)[inside]
    assert 0 < expected.mean() < 1
    np.testing.assert_array_equal(drawn("--top 1")[inside], expected)


@pytest.mark.parametrize("photos", ["--image photos", "--names names.txt"])
def test_a_folder_gets_a_drawing_of_each_photo(photos):
    write_detector()
    sizes = [(192, 128), (48, 32), (96, 64)]
    write_photos(["photos/a.jpg", "photos/a.png", "photos/b.c.png"], sizes)
    command = f"dnn-run net.onnx photos | dnn-decode net.onnx {photos} --draw"
    lines = lines_of(f"{command} drawn/")
    assert [line["boxes"][0]["x"] for line in lines] == [48, 12, 24]
    assert lines[0]["sample"] == "photos/a.jpg"
    assert [Image.open(f"drawn/{name}.png").size for name in ("a", "a-1", "b.c")] == sizes
    command = f"dnn-decode net.onnx out.npy out.npy out.npy {photos} --draw"
    assert "a folder of its own" in refusal(f"{command} photos")
    assert "with / at its end" in refusal(f"{command} one.png")
    assert not Path("one.png").exists()


@pytest.mark.parametrize(("samples", "cause"), [(1, "more photos than"), (3, "has 2 photos")])
def test_photos_and_samples_must_pair_up(samples, cause):
    write_detector()
    write_photos(["photos/a.png", "photos/b.png"])
    assert cause in refusal(f"dnn-decode net.onnx {'out.npy ' * samples} --image photos")


def test_names_must_agree_with_a_folder_of_photos():
    write_detector()
    write_photos(["photos/b.png", "photos/a.png"], [(192, 128), (48, 32)])
    command = "dnn-decode net.onnx out.npy out.npy --names names.txt --image photos"
    assert "sample 0 is photos/b.png, but --image has photos/a.png" in refusal(command)
    Path("names.txt").write_text("small/a.jpg\nsmall/b.jpg\n")
    assert [line["boxes"][0]["x"] for line in lines_of(command)] == [12, 48]


def test_names_find_each_frame_of_a_file():
    write_detector()
    sizes = [(192, 128), (48, 32)]
    write_photos(["a.ppm", "b.ppm"], sizes)
    shell("cat a.ppm b.ppm > film.ppm")
    run = "dnn-run net.onnx --names names.txt -o out.npy"
    decode = "dnn-decode net.onnx out.npy --names names.txt --draw drawn/"
    lines = lines_of(f"{run} film.ppm film.ppm && {decode}")
    assert [line["boxes"][0]["x"] for line in lines] == [48, 12, 48, 12]
    assert "give the frames as --image" in refusal(f"{run} < film.ppm && {decode}")


def test_an_open_size_is_that_of_the_first_photo():
    write_model(np.array([[BOX]]), shape=(1, 3, "height", "width"))
    write_photos(["photos/a.png", "photos/b.png"], [(100, 50), (50, 100)])
    command = "dnn-run net.onnx photos | dnn-decode net.onnx --detector end2end"
    places = [
        (b["x"], b["y"]) for line in lines_of(f"{command} --image photos") for b in line["boxes"]
    ]
    assert places == [(24, 16), (12, 32)]


def test_a_stream_of_frames_is_drawn_as_a_stream():
    write_detector()
    write_photos(["a.png", "b.ppm"], [(192, 128), (48, 32)])
    command = "cat a.png b.ppm | dnn-decode net.onnx out.npy out.npy --image - --draw - -o report"
    frames = shell(command).stdout.split(PNG_START)[1:]
    assert [Image.open(io.BytesIO(PNG_START + f)).size for f in frames] == [(192, 128), (48, 32)]


def peak_after_frames(count, options):
    """Sends each frame only once the one before is answered. Returns the peak RSS in kB."""
    os.mkfifo(fifo := f"frames{count}")
    words = f"dnn-decode net.onnx --json --top 2 {options.format(fifo)}".split()
    tensors, frame = Path("out.npy").read_bytes(), Path("photo.ppm").read_bytes()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(words, **pipes) as process, open(fifo, "r+b", 0) as frames:
        answers = io.BufferedReader(process.stdout)
        for number in range(count):
            if options:
                frames.write(frame)
            process.stdin.write(tensors)
            assert select.select([process.stdout], [], [], 30)[0]
            assert json.loads(answers.readline())["sample"] == number
        status = Path(f"/proc/{process.pid}/status").read_text()
    assert process.returncode == 0
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1])


@pytest.mark.release_only
@pytest.mark.parametrize(
    "options", ["", pytest.param("--image {} --draw /dev/null", marks=pytest.mark.slow)]
)
def test_frames_are_answered_at_once_in_constant_memory(options):
    test_decoders.write_segmenter()
    write_photos(["photo.ppm"], [(12, 8)])
    assert peak_after_frames(10_000, options) < peak_after_frames(100, options) + 300


def test_the_video_recipes():
    write_detector()
    shell("mv net.onnx yolo11n.onnx")
    shell("ffmpeg -v error -f lavfi -i testsrc=size=384x256:duration=0.2 street.mp4")
    lines = shell(VIDEO).stdout.splitlines()
    assert [json.loads(line)["boxes"][0]["x"] for line in lines] == [24] * 5
    shell(f"set -e\n{DRAWN_VIDEO}")
    lines = Path("boxes.json").read_text().splitlines()
    assert [json.loads(line)["boxes"][0]["x"] for line in lines] == [96] * 5
    assert shell("ffmpeg -i drawn.mp4 -f image2pipe -c:v png -").stdout.count(PNG_START) == 5


def test_the_accuracy_recipe_passes_and_can_fail():
    write_detector()
    shell("mv net.onnx yolo8.onnx && mkdir -p val/labels")
    write_photos(["val/images/a.jpg"], [(192, 128)])
    for line, status in ("1 0.5 0.5 0.5 0.5", 0), ("1 0.5 0.5 0.2 0.5", 1):
        Path("val/labels/a.txt").write_text(line)
        assert b"map50_95" in shell(f"set -e\n{GATE}", status).stdout
