"""Bad usage and bad input give status 2 and one line, and lose nothing."""

import json
import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from support import FASHION, ZOO, needs_zoo, npy_bytes, refusal, shell

MODEL = FASHION / "model.onnx"
SAMPLES = FASHION / "samples"
MODEL_TOOLS = ["dnn-fold", "dnn-profile", "dnn-quantize", "dnn-plan", "dnn-run", "dnn-decode"]


def refusal_that_keeps_the_output(command):
    Path("kept").write_text("old")
    before = sorted(os.listdir())
    line = refusal(f"{command} -o kept")
    assert Path("kept").read_text() == "old"
    assert sorted(os.listdir()) == before
    return line


def with_inputs(tool, model):
    return f"{tool} {model}" + ("" if tool in ("dnn-fold", "dnn-plan") else f" {SAMPLES}")


@pytest.mark.parametrize("tool", MODEL_TOOLS)
def test_missing_model(tool):
    line = refusal_that_keeps_the_output(with_inputs(tool, "absent.onnx"))
    assert line.startswith(f"{tool}: absent.onnx: ") and "No such file" in line


@pytest.mark.parametrize("tool", MODEL_TOOLS)
def test_unsupported_operator(tool):
    graph = Graph((1, 1, 28, 28))
    graph.save("odd.onnx", graph.add("Det", graph.add("Relu", "input")))
    line = refusal_that_keeps_the_output(with_inputs(tool, "odd.onnx"))
    assert "odd.onnx" in line and "det1" in line and "Det" in line


def test_unsupported_first_layer():
    graph = Graph((1, 1, 28, 28))
    graph.save("odd.onnx", graph.add("Relu", graph.add("Det", "input")))
    assert "--from can start" in refusal("dnn-fold odd.onnx")


@pytest.mark.parametrize("share", [0, 0.001, 0.1, 0.5, 0.99])
def test_truncated_onnx(share):
    data = MODEL.read_bytes()
    Path("cut.onnx").write_bytes(data[: int(len(data) * share)])
    assert "cut.onnx" in refusal_that_keeps_the_output("dnn-fold cut.onnx")


@needs_zoo
@pytest.mark.parametrize(
    ("case", "topology", "weights", "place"),
    [
        ("darknet/yolo-fastest-1.1", "*.cfg", "*.weights", "convolutional"),
        ("caffe/lenet-mnist", "*.prototxt", "*.caffemodel", "layer 'ip1'"),
    ],
)
def test_truncated_weights(case, topology, weights, place):
    data = next((ZOO / case).glob(weights)).read_bytes()
    Path("cut.bin").write_bytes(data[: len(data) // 2])
    line = refusal_that_keeps_the_output(f"dnn-fold {ZOO / case}/{topology} -w cut.bin")
    assert "cut.bin" in line and place in line


def test_unsupported_darknet_section():
    Path("net.cfg").write_text("[net]\nwidth=8\nheight=8\nchannels=3\n\n[lstm]\noutput=4\n")
    line = refusal("dnn-fold net.cfg --random-weights")
    assert "net.cfg" in line and "lstm0" in line


def test_unsupported_caffe_layer():
    Path("net.prototxt").write_text(
        'input: "x" input_shape { dim: [1, 3, 8, 8] }\n'
        'layer { name: "mine" type: "Python" bottom: "x" top: "y" }\n'
    )
    line = refusal("dnn-fold net.prototxt --random-weights")
    assert "net.prototxt" in line and "mine" in line and "Python" in line


def test_input_of_the_wrong_shape():
    np.save("small.npy", np.zeros((1, 1, 20, 20), np.float32))
    line = refusal_that_keeps_the_output(f"dnn-run {MODEL} small.npy")
    assert "small.npy" in line and "1x1x20x20" in line and "1x1x28x28" in line


def test_stream_cut_in_a_tensor():
    data = npy_bytes(np.zeros((2, 1, 28, 28), np.float32))
    assert "standard input" in refusal(f"dnn-run {MODEL} -o out.npy", stdin=data[:-100])
    assert not os.listdir()


def test_two_readers_of_standard_input():
    assert "standard input" in refusal("dnn-run - -", stdin=MODEL.read_bytes())


@pytest.mark.parametrize("option", ["--frobnicate", "--threads 0", "--threads x", "--shape 1xx2"])
def test_bad_option(option):
    assert option.split()[0] in refusal(f"dnn-run {MODEL} {SAMPLES} {option}")


def test_full_disk():
    assert "No space" in refusal(f"dnn-fold {MODEL} > /dev/full")


def test_closed_pipe_is_quiet():
    assert shell(f"set +o pipefail; dnn-fold {MODEL} | true").stderr == b""


def test_binary_never_reaches_a_terminal():
    ours, theirs = pty.openpty()
    result = subprocess.run(["dnn-fold", MODEL], stdout=theirs, stderr=subprocess.PIPE, check=False)
    os.close(ours)
    os.close(theirs)
    assert result.returncode == 2 and b"terminal" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        f"dnn-run {MODEL} {SAMPLES} --stats -",
        f"dnn-run {MODEL} {SAMPLES} --names /dev/stdout",
        f"dnn-run {MODEL} {SAMPLES} --stats both -o both",
        f"dnn-run {MODEL} {SAMPLES} --stats ./both -o $PWD/both",
        f"dnn-quantize {MODEL} {SAMPLES} --write-formats -",
        f"dnn-profile {MODEL} {SAMPLES} --save both --plot both",
        f"dnn-decode {MODEL} {FASHION}/sample-scores.npy --draw -",
    ],
    ids=range(7),
)
def test_two_results_cannot_share_a_file(command):
    assert "a file of its own" in refusal(command)
    assert not os.listdir()


def test_quantizing_refuses_a_terminal_before_it_reads_a_sample():
    Path("bad.png").write_text("not a picture")
    ours, theirs = pty.openpty()
    line = refusal(f"dnn-quantize {MODEL} {SAMPLES} bad.png -o {os.ttyname(theirs)}")
    os.close(ours)
    os.close(theirs)
    assert "is a terminal" in line


def test_text_does_not_pass_over_other_requests():
    decode = f"dnn-decode {MODEL} {FASHION}/sample-scores.npy --text"
    for option in "--json", "--draw out.png", "--truth labels.npy":
        assert "--text excludes" in refusal(f"{decode} {option}")


def test_weights_in_place_of_the_model_get_a_hint():
    Path("net.weights").write_bytes(np.int32([0, 2, 0, 0, 0, 1]).tobytes())
    assert "go in --weights" in refusal("dnn-fold net.weights")


def test_a_link_does_not_hide_a_shared_file():
    Path("first").write_text("old")
    Path("second").symlink_to("first")
    assert "a file of its own" in refusal(f"dnn-run {MODEL} {SAMPLES} -o first --stats second")


def test_no_table_follows_a_profile_on_standard_output():
    saved = shell(f"dnn-profile {MODEL} {SAMPLES} --save /dev/stdout").stdout
    assert json.loads(saved)["samples"] == len(list(SAMPLES.iterdir()))


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("dnn-run", "needs a model"),
        (f"dnn-quantize {SAMPLES} < {MODEL}", "comes first, or - for a pipe"),
        (f"dnn-run {SAMPLES}/bag.png < {MODEL}", "comes first, or - for a pipe"),
        ("dnn-run net.cfg net.weights dog.jpg", "go in --weights"),
        ("dnn-fold net.prototxt net.caffemodel", "go in --weights"),
        (f"dnn-fold {MODEL} out.onnx", "goes in -o"),
        ("dnn-plan --budget 64KB", "kB, MB, GB, K, M, G"),
        ("dnn-run --raw=yes", "--raw takes no argument"),
        ("dnn-fold --verbose=2", "--verbose takes no argument"),
        ("dnn-run --st=x", "--st could be --stats or --stream-rows"),
        ("dnn-run -x", "unknown option -x"),
    ],
    ids=range(11),
)
def test_usual_mistakes_get_advice(command, advice):
    assert advice in refusal(command)


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ("--json -o plan.json", "plan.json: -o writes the .onnx format"),
        ("--plot arena.png", "arena.png: --plot writes the .svg format"),
        ("--mean 0.485,0.456,0.406 --std 0.229,0.224,0.225", "multiplied by 255"),
        ("--std 1 --plot arena.SVG -o planned.model", None),
    ],
)
def test_doubtful_requests_get_a_note(options, note):
    lines = shell(f"dnn-plan {MODEL} {options}").stderr.decode().splitlines()
    notes = [line for line in lines if line.startswith("dnn-plan:")]
    assert [note in line for line in notes] == ([True] if note else [])
