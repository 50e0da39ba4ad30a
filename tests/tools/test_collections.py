"""Samples as people keep many: in nested and paired folders, npz files, byte arrays and tables."""

from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from PIL import Image
from support import arrays_of, assert_same, refusal, shell
from test_frames import FRAMES, RUN, frames_as, planar
from test_photos import write_copier
from torch_files import Object, write_t7


def save_frames(*paths, frames=FRAMES):
    for path, frame in zip(paths, frames, strict=False):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(path)


def test_class_folders():
    write_copier(6, 9)
    paths = ["val/cat/b.png", "val/dog/more/a.bmp", "val/eel/a.ppm"]
    save_frames(*paths)
    Path("val/dog/loop").symlink_to("..")
    for index in range(20):
        Path(f"val/cat/{index}.csv").write_text("1,2\n")
    assert_same(arrays_of(f"{RUN} val --names names.txt"), planar(FRAMES))
    assert Path("names.txt").read_text().split() == paths
    assert shell(f"{RUN} val").stderr.decode().splitlines()[5:] == ["dnn-run: val: skipped 16 more"]


def write_difference(shape=(1, 3, 6, 9)):
    graph = Graph(shape)
    graph.inputs.append(helper.make_tensor_value_info("other", TensorProto.FLOAT, shape))
    graph.save("copy.onnx", graph.add("Sub", "input", "other"))


DIFFERENCES = [a - b for a, b in zip(planar(FRAMES), planar(FRAMES[::-1]), strict=True)]


@pytest.mark.parametrize("shape", [(1, 3, 6, 9), ("n", 3, "h", "w")])
@pytest.mark.parametrize(
    "operands",
    ["left right", "left right --threads 2", "<(cat left/*) <(cat right/*)", "<(cat left/*) right"],
)
def test_two_inputs_pair_across_their_operands(operands, shape):
    write_difference(shape)
    save_frames(*(f"left/{i}.png" for i in range(3)))
    save_frames(*(f"right/r{i}.ppm" for i in range(3)), frames=FRAMES[::-1])
    assert_same(arrays_of(f"{RUN} {operands}"), DIFFERENCES)


@pytest.mark.parametrize("shape", [(1, 3, 6, 9), ("n", 3, "h", "w")])
def test_two_inputs_take_turns_on_one_pipe(shape):
    write_difference(shape)
    files = frames_as("png")[0]
    film = b"".join(a + b for a, b in zip(files, files[::-1], strict=True))
    assert_same(arrays_of(RUN, film), DIFFERENCES)


@pytest.mark.parametrize("operands", ["left right", "<(cat left/*) <(cat right/*)"])
def test_pairing_for_an_importer_that_looks_at_the_first_photos_early(operands):
    write_t7(
        Object(
            "Sequential",
            Object("ParallelTable", Object("ReLU"), Object("ReLU")),
            Object("CSubTable"),
        )
    )
    save_frames(*(f"left/{i}.png" for i in range(3)))
    save_frames(*(f"right/{i}.png" for i in range(3)), frames=FRAMES[::-1])
    command = f"dnn-run net.t7 --std 1 {operands}"
    if "<" in operands:
        assert refusal(command).endswith("give --shape")
        command += " --shape input1=1x3x6x9 --shape input2=1x3x6x9"
    assert_same(arrays_of(command), DIFFERENCES)


@pytest.mark.parametrize(
    ("right", "operands", "cause"),
    [
        ("01", "left right", "left has 3 files and right has 2"),
        ("023", "left right", "left/2.png: would be paired with right/3.png"),
        ("01", "left <(cat right/*)", "ends before left"),
        ("01", "right <(cat left/*)", "right ends before"),
    ],
)
def test_operands_that_do_not_pair(right, operands, cause):
    write_difference()
    save_frames(*(f"left/{i}.png" for i in range(3)))
    save_frames(*(f"right/{i}.png" for i in right))
    assert cause in refusal(f"{RUN} {operands}")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("via", ["a.npz", "<(cat a.npz)"])
def test_npz_arrays_go_to_the_inputs_of_their_names(save, via):
    write_difference()
    save("a.npz", labels=np.arange(3), other=FRAMES[::-1], input=np.concatenate(planar(FRAMES)))
    assert_same(arrays_of(f"{RUN} {via}"), [np.concatenate(DIFFERENCES)])


def test_npz_arrays_of_other_names():
    write_copier(6, 9)
    np.savez("a.npz", *planar(FRAMES))
    assert_same(arrays_of(f"{RUN} a.npz"), planar(FRAMES))
    np.savez("mnist.npz", y_test=np.arange(3), x_test=FRAMES[0])
    said = shell(f"{RUN} mnist.npz", 2).stderr.decode()
    assert "mnist.npz:NAME takes one" in said and "mnist.npz:y_test: an array of int64" in said
    assert_same(arrays_of(f"{RUN} mnist.npz:x_test"), planar(FRAMES[:1]))
    assert "only y_test, x_test" in refusal(f"{RUN} mnist.npz:x")


def test_damaged_npz():
    write_copier(6, 9)
    np.savez("a.npz", FRAMES)
    data = Path("a.npz").read_bytes()
    assert "cannot be unpacked" in refusal(RUN, data.replace(FRAMES[1].tobytes(), bytes(162)))
    assert "truncated or damaged" in refusal(RUN, data[:-30])


@pytest.mark.parametrize("size", [(6, 9), ("h", "w")])
def test_arrays_of_bytes_are_images(size):
    write_copier(*size)
    np.save("colour.npy", FRAMES[0])
    assert_same(arrays_of(f"{RUN} colour.npy"), planar(FRAMES[:1]))
    grey = FRAMES[:2, ..., :1]
    np.save("grey.npy", grey[..., 0])
    assert_same(arrays_of(f"{RUN} grey.npy"), [np.concatenate(planar(grey.repeat(3, 3)))])


@pytest.mark.parametrize(
    "shape", [(3, 6, 9), (10, 54), (6, 9, 4)], ids=["planes", "flattened", "alpha"]
)
def test_bytes_that_may_be_something_else(shape):
    write_copier(6, 9)
    np.save("x.npy", np.zeros(shape, np.uint8))
    assert "must be shaped N,H,W,C" in refusal(f"{RUN} x.npy")


NUMBERS = np.array([[1.5, -2, 3e3], [0.25, 5, 6]], np.float32)


def write_negation(shape):
    graph = Graph(shape)
    graph.save("net.onnx", graph.add("Neg", "input"))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3e3\n.25,5,6",
        '\ufeffx,y,z\r\n"1.5", -2, 3000,\r\n,,\r\n0.25,5,+6,\r\n',
        "Run 7, 2024-05-01\nx;y;z\n1,5;-2;3000\n0,25;5;6\n",
        ",0,1,2\n0,1.5,-2,3000\n1,0.25,5,6\n",
        "\tx\ty\tz\nfirst\t1.5\t-2\t3000\nsecond\t0.25\t5\t6\n",
        "# x y z\n  1.5e+00 -2  3000\n 0.25 5 6\n",
    ],
)
def test_table(text):
    write_negation((1, 3))
    assert_same(arrays_of("dnn-run net.onnx", text.encode()), [-NUMBERS])


@pytest.mark.parametrize(("shape", "columns"), [((1, 2, 3), 3), ((1, 1, 2, 3), 6), ((1, 3), 1)])
def test_a_table_fills_samples_by_rows(shape, columns):
    write_negation(shape)
    Path("tables").mkdir()
    np.savetxt("tables/a.csv", NUMBERS.reshape(-1, columns), delimiter=",")
    assert_same(arrays_of("dnn-run net.onnx tables"), [-NUMBERS.reshape(-1, *shape[1:])])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,NA,3\n4,5,6\n", "line 1: column 2: 'NA' is no number"),
        ("NA,2,3\n4,5,6\n", "line 1: column 1: 'NA' is no number"),
        ("NaN NaN NaN\n4 5 6\n", "line 1: column 1: 'NaN' is no number"),
        ("1,2,3\n#N/A,5,6\n", "line 2: column 1: '#N/A' is no number"),
        (",2,3\n4,5,6\n", "line 1: column 1 is empty"),
        ("1,2,3\n4,,6\n", "line 2: column 2 is empty"),
        ("1,2,3\n4,5\n", "line 2: has 2 numbers, but line 1 has 3"),
        ("1,234;2;3\n", "may have a separator of thousands"),
        ("1,2,3,0\n", "remove the column of labels"),
        ("1,2\n3,4\n5,6\n", "3 rows and 2 columns does not fit"),
    ],
)
def test_table_that_is_refused(text, cause):
    write_negation((1, 3))
    assert cause in refusal("dnn-run net.onnx", text.encode())


@pytest.mark.parametrize("shape", [(1, "t"), ("n", "t"), (1, 1, "t"), (1, "t", 1)])
def test_a_column_gives_an_open_length(shape):
    write_negation(shape)
    (result,) = arrays_of("dnn-run net.onnx", b"level\n1\n2\n3\n")
    assert result.shape == tuple({"t": 3, "n": 1}.get(size, size) for size in shape)
    assert result.ravel().tolist() == [-1, -2, -3]


def test_a_gap_in_a_single_column_is_noted():
    write_negation((1, 1))
    assert b"line 3 has no number" in shell("dnn-run net.onnx", stdin=b'v\n1\n""\n3\n').stderr
    assert not shell("dnn-run net.onnx", stdin=b"v\n\n1\n3\n\n").stderr


@pytest.mark.parametrize("source", ["printf 'light blue of the sky\\0'", "printf '\\1\\2'", "yes"])
def test_raw_samples_without_their_option(source):
    write_negation((1, 3))
    assert "need --input-format" in refusal(f"dnn-run net.onnx <({source})")


def test_a_table_for_an_input_of_integers():
    graph = Graph((1, 2))
    graph.inputs[0].type.tensor_type.elem_type = TensorProto.INT8
    graph.save("net.onnx", graph.add("Cast", "input", to=TensorProto.FLOAT))
    assert_same(arrays_of("dnn-run net.onnx", b"-128,7"), [np.float32([[-128, 7]])])
    for text in b"128,7", b"0.5,7":
        assert "is int8" in refusal("dnn-run net.onnx", text)
