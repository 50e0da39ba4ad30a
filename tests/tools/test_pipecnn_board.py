"""The way back from a board: its buffers, as the tests' model of the design leaves them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from pipecnn_networks import random_chain
from pipecnn_reader import Export, in_vectors
from support import ROOT, arrays_of, json_of, refusal, shell

PAGE = (ROOT / "man" / "dnn-pipecnn.7.scd").read_text()
RECIPE = re.search(r"```\n(dnn-run [^`]*dnn-diff [^`]*)```", PAGE)[1].replace("dog.jpg", "one.npy")
DIFF = "dnn-diff board golden --pipecnn data --vec-size 16"
DECODE = "dnn-decode yolo8.onnx last.bin --pipecnn data --vec-size 16"


def emit(options="", design="392692b"):
    np.save("one.npy", np.load("samples.npy")[:1])
    shell(f"dnn-quantize model.onnx samples.npy --scheme pipecnn {options} -o yolo8.onnx")
    notes = shell(f"dnn-emit yolo8.onnx one.npy --format pipecnn --design {design} -o data").stderr
    return Export("data", notes.decode(), design)


def run_board(export, faulty=None, channel=0, vec_size=16):
    """Saves each buffer with stale bytes after it. Later layers read what a faulty one wrote."""
    Path("board").mkdir(exist_ok=True)
    for number, maps in enumerate(export.results(export.image[None]), 1):
        if number == faulty:
            maps[0, channel] ^= 0x21
        for path in f"board/{number}.bin", "last.bin":
            Path(path).write_bytes(in_vectors(maps[0], vec_size) + b"\x55" * 99)


@pytest.mark.parametrize("seed", range(6))
def test_the_recipe_traces_a_fault_to_its_layer(seed):
    random_chain(seed)
    export = emit("--no-tuning")
    run_board(export)
    assert shell(f"set -e; {RECIPE}").stdout.count(b" ok ") == len(export.layers)
    for faulty in range(1, len(export.layers) + 1):
        run_board(export, faulty)
        message = shell(RECIPE, status=1).stderr.decode()
        assert f"(board/{faulty}.bin) is the first that differs: element 0," in message


def test_byte_biases_and_the_forks_narrow_vectors():
    random_chain(3)
    emit("--write-formats table.txt")
    Path("table.txt").write_text(Path("table.txt").read_text().replace("wide", "-"))
    export = emit("--formats table.txt --write-formats again.txt", "qwik")
    assert "byte" in Path("again.txt").read_text()
    run_board(export, vec_size=8)
    shell(RECIPE, status=1)
    assert len(json_of(f"{DIFF.replace('16', '8')} --json")) == len(export.layers)


def save_classifier(transposed=False):
    random = np.random.default_rng(0)
    graph = Graph((1, 2, 7, 7))
    result = graph.add("Conv", "input", random.normal(size=(6, 2, 3, 3)), pads=[1] * 4)
    weights, bias = random.normal(size=(10, 3, 1, 1)), random.normal(size=10)
    result = graph.add("Conv", graph.add("Relu", result), weights, bias, group=2)
    if transposed:
        result = graph.add("Transpose", result, perm=[0, 2, 3, 1])
    graph.save("model.onnx", graph.add("Softmax", graph.add("Flatten", result)))
    np.save("samples.npy", random.standard_normal((4, 2, 7, 7), np.float32))


def test_a_wrong_constant_channel_is_the_fault_of_the_layer_that_made_it():
    save_classifier()
    run_board(emit(), faulty=1, channel=3)
    message = shell(RECIPE, status=1).stderr.decode()
    assert "(board/1.bin) is the first that differs: padding channel 3 holds" in message


def test_one_buffer_is_chosen_by_number_or_name_or_is_the_last():
    save_classifier()
    run_board(emit())
    shell(RECIPE)
    first, last = (row["layer"] for row in json_of(f"{DIFF} --json"))
    for operands, layer in [
        ("board/1.bin --layer 1", first),
        (f"board --layer {first}", first),
        ("- < last.bin", last),
    ]:
        rows = json_of(f"{DIFF.replace('board', operands)} --json")
        assert [row["layer"] for row in rows] == [layer]


@pytest.mark.parametrize("transposed", [False, True])
def test_the_last_buffer_decodes_as_the_model_does(transposed):
    save_classifier(transposed)
    run_board(emit())
    scores = arrays_of("dnn-run yolo8.onnx one.npy")[0][0]
    for command in DECODE, DECODE.replace("last.bin", "data/golden.dat").replace("16", "1"):
        found = json_of(f"{command} --top 490 --json")["classes"]
        ours = [item["score"] for item in sorted(found, key=lambda item: item["index"])]
        assert ours == pytest.approx(scores, rel=1e-4, abs=1e-30)
    assert shell(f"{DECODE} --text").stdout.startswith(b"# float32 1x490\n")


def test_what_is_no_such_buffer_is_refused():
    save_classifier()
    run_board(emit())
    shell(RECIPE)
    assert "at --vec-size 8: padding channel" in refusal(DECODE.replace("16", "8"))
    assert "--vec-size must divide the 32 channels" in refusal(DECODE.replace("16", "5"))
    assert "go together" in refusal(DECODE.replace("--vec-size 16", ""))
    assert "another model" in refusal(f"{DECODE} --to relu1")
    assert "leave out --type" in refusal(f"{DIFF} --type int8")
    assert "has no layer '3'" in refusal(f"{DIFF} --layer 3")
    Path("last.bin").write_text("z=0\nx=0: 12(12) -3(-3)\n" * 999)
    assert "last.bin: is text" in refusal(DECODE)
    Path("board/2.bin").write_bytes(bytes(100))
    assert "board/2.bin: holds 100 bytes" in refusal(DIFF)
    Path("board/2.bin").rename("board/0.bin")
    assert "board/0.bin: is named after no layer" in refusal(DIFF)
    Path("board/0.bin").unlink()
    shell("dnn-run yolo8.onnx samples.npy --raw --dump golden -o /dev/null")
    assert "dump one sample" in refusal(DIFF)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda index: index.update(version=2), "in version 1"),
        (lambda index: index["layers"][1].update(parts=3), "layer 2: 'parts' must be"),
        (lambda index: index["layers"][0].pop("padding"), "layer 1: 'padding' must be"),
        (lambda index: index.update(output_order=[490] * 490), "from 0 to 489"),
    ],
)
def test_a_damaged_index_is_refused(change, cause):
    save_classifier()
    run_board(emit("--no-tuning"))
    index = json.loads(Path("data/buffers.json").read_text())
    change(index)
    Path("data/buffers.json").write_text(json.dumps(index))
    assert re.search(f"data/buffers.json: .*{cause}", refusal(DECODE))
