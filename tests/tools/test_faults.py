"""Failed allocations and signals lose nothing and leave nothing behind."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, FASHION, npy_bytes, shell

MODEL = FASHION / "model.onnx"
PHOTO = FASHION / "samples" / "bag.png"

CFG = """[net]
width=8
height=8
channels=3
[convolutional]
batch_normalize=1
filters=6
size=3
activation=leaky
[yolo]
classes=1
num=1
anchors=2,2
"""

COMMANDS = {
    "fold": f"dnn-fold {MODEL} --std 255 --labels {FASHION}/labels.txt",
    "darknet": "dnn-fold net.cfg --random-weights",
    "plan": f"dnn-plan {MODEL} --smallest",
    "run": f"dnn-run int8.onnx {PHOTO} --threads 1",
    "profile": f"dnn-profile {MODEL} {PHOTO} --threads 1",
    "quantize": f"dnn-quantize {MODEL} {PHOTO} --threads 1",
    "decode": "dnn-decode int8.onnx scores.npy",
    "diff": "dnn-diff scores.npy scores.npy",
}


def run_failing(command, number):
    """The result, the allocations made, and the blocks left."""
    Path("out").write_text("old")
    environment = os.environ | {
        "LD_PRELOAD": str(BUILD / "tests" / "failing_malloc.so"),
        "FAILING_ALLOCATION": str(number),
    }
    words = [*shlex.split(command), "-o", "out"]
    result = subprocess.run(words, env=environment, capture_output=True, check=False)
    assert result.returncode in (0, 2), f"allocation {number}: status {result.returncode}"
    return result, *map(int, Path("allocations.txt").read_text().split())


@pytest.mark.release_only  # the sanitizers have an allocator of their own
@pytest.mark.parametrize("tries", [120, pytest.param(None, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_failed_allocation_is_an_error_or_harmless(name, tries):
    Path("net.cfg").write_text(CFG)
    shell(f"dnn-quantize {MODEL} {PHOTO} --std 255 | dnn-plan -o int8.onnx")
    shell(f"dnn-run int8.onnx {PHOTO} -o scores.npy")
    _, count, usual_blocks = run_failing(COMMANDS[name], 0)
    expected = Path("out").read_bytes()
    refusals = 0
    for number in np.random.default_rng(0).permutation(count)[:tries] + 1:
        result, _, blocks = run_failing(COMMANDS[name], number)
        refusals += result.returncode == 2
        place = f"allocation {number}: {result.stderr}"
        assert Path("out").read_bytes() == (b"old" if result.returncode else expected), place
        assert result.stderr or not result.returncode, place
        assert blocks <= usual_blocks, place
    assert refusals > 0


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_old_output_and_no_other_file(kind):
    Path("out.npy").write_text("old")
    command = ["dnn-run", MODEL, "-", "-o", "out.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, preexec_fn=allow_interrupts) as process:
        # More than a pipe holds, so the tool has run samples by the time that this returns.
        process.stdin.write(npy_bytes(np.zeros((1, 1, 28, 28), np.float32)) * 100)
        process.stdin.flush()
        process.send_signal(kind)
        assert process.wait() == -kind
    assert os.listdir() == ["out.npy"]
    assert Path("out.npy").read_text() == "old"


def allow_interrupts():
    """A shell's background jobs inherit SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
