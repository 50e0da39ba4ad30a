"""Frames on a pipe are answered one by one, as the same files would be."""

import io
import re
import select
import subprocess
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
from graphs import Graph
from PIL import Image
from support import arrays_of, assert_same, npy_bytes, refusal, shell
from test_photos import encoded, write_copier

FRAMES = np.random.default_rng(0).integers(0, 256, (3, 6, 9, 3), np.uint8)
RUN = "dnn-run copy.onnx --std 1"
KINDS = ["png", "jpeg", "ppm", "bmp", "webp", "raw"]


def frames_as(kind, frames=FRAMES):
    """The bytes of each, what a model should see of each, and the command that reads them."""
    if kind == "raw":
        return [frame.tobytes() for frame in frames], planar(frames), f"{RUN} --input-format raw"
    files = [encoded(Image.fromarray(frame), kind) for frame in frames]
    return files, planar([np.array(Image.open(io.BytesIO(file))) for file in files]), RUN


def planar(frames):
    return [frame.transpose(2, 0, 1)[None].astype(np.float32) for frame in frames]


@pytest.mark.parametrize("kind", KINDS)
def test_each_frame_is_answered_before_the_next_comes(kind):
    write_copier(6, 9)
    files, expected, command = frames_as(kind)
    with subprocess.Popen(command.split(), stdin=PIPE, stdout=PIPE, bufsize=0) as run:
        for file, frame in zip(files, expected, strict=True):
            run.stdin.write(file)
            assert select.select([run.stdout], [], [], 60)[0]
            np.testing.assert_allclose(np.load(io.BytesIO(run.stdout.read(4096))), frame, atol=1)
    assert run.returncode == 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("via", ["film", "< film", "<(cat film)"])
def test_frames_that_outgrow_every_buffer(kind, via):
    write_copier(70, 91)
    frames = np.random.default_rng(1).integers(0, 256, (4, 70, 91, 3), np.uint8)
    files, expected, command = frames_as(kind, frames)
    Path("film").write_bytes((b"" if kind == "raw" else b"\0\0\n").join(files))
    np.testing.assert_allclose(arrays_of(f"{command} {via}"), expected, atol=1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_last_frame_that_is_cut_short(kind):
    write_copier(6, 9)
    files, _, command = frames_as(kind)
    line = refusal(command, b"".join(files)[:-20])
    assert "truncated" in line and (kind == "raw" or "frame 3" in line)


def test_damage_between_frames():
    write_copier(6, 9)
    files = frames_as("ppm")[0]
    assert "is no npy array and no image" in refusal(RUN, b"".join([*files, b"?", *files]))


def test_a_phones_gain_map_is_no_frame():
    write_copier(6, 9)
    photo = Image.fromarray(FRAMES[0])
    data = encoded(photo, "mpo", save_all=True, append_images=[photo.resize((3, 2))])
    first = planar([np.array(Image.open(io.BytesIO(data)))])
    np.testing.assert_allclose(arrays_of(RUN, 2 * data), 2 * first, atol=1)


@pytest.mark.release_only
@pytest.mark.parametrize("kind", ["png", "jpeg", "ppm", "raw"])
def test_ten_thousand_frames_take_no_more_memory_than_a_hundred(kind):
    write_copier(6, 9)
    files, expected, command = frames_as(kind)
    batch, answer_bytes = 25 * files[0], 25 * len(npy_bytes(expected[0]))
    peaks = []
    with subprocess.Popen([*command.split(), "--threads", "1"], stdin=PIPE, stdout=PIPE) as run:
        for count in 100, 9_900:
            for _ in range(count // 25):
                run.stdin.write(batch)
                run.stdin.flush()
                assert len(run.stdout.read(answer_bytes)) == answer_bytes
            status = Path(f"/proc/{run.pid}/status").read_text()
            peaks.append(int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]))
    assert peaks[1] <= peaks[0] + 64


@pytest.mark.parametrize(
    ("shape", "options"),
    [((1, 5), "raw"), ((1, 1, 4, 5), "raw"), ((1, 3, 4, 5), "tensor --std 255")],
)
def test_raw_tensors(shape, options):
    graph = Graph(shape)
    graph.save("net.onnx", graph.add("Neg", "input"))
    samples = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    command = f"dnn-run net.onnx --input-format {options}"
    assert_same(arrays_of(command, samples.tobytes()), list(-samples))
    Path("short.bin").write_bytes(samples.tobytes()[:-1])
    assert f"has {samples[0].nbytes}" in refusal(f"{command} short.bin")


def test_raw_grey_frames():
    write_copier(6, 9)
    grey = FRAMES[..., :1]
    assert_same(arrays_of(f"{RUN} --input-format grey", grey.tobytes()), planar(grey.repeat(3, 3)))


def test_raw_frames_say_what_they_assume_and_need_a_size():
    write_copier(6, 9)
    command = "dnn-run copy.onnx --input-format raw"
    assert b"9x6 pixels of RGB bytes" in shell(command, stdin=FRAMES.tobytes()).stderr
    write_copier("h", "w")
    assert refusal(command, FRAMES.tobytes()).endswith("give --shape")
