"""Whatever stops a tool, its outputs are the old ones or the new ones, and nothing else is left."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, FASHION, ROOT, npy_bytes, refusal, shell

MODEL = FASHION / "model.onnx"
SAMPLES = FASHION / "samples"
KEPT = ROOT / "testdata" / "releases" / "0.1.0"
SAMPLE = npy_bytes(np.zeros((1, 1, 28, 28), np.float32))
FILE_FAULTS = {
    "LD_PRELOAD": str(BUILD / "tests" / "file_faults.so"),
    "ASAN_OPTIONS": "verify_asan_link_order=0",
}
WRITERS = {
    "fold": f"dnn-fold {MODEL} -o out/a",
    "plan": f"dnn-plan {MODEL} --plot out/b -o out/a",
    "memories": f"dnn-plan {MODEL} --memory a=20K --memory b=1M --plot out/b -o out/a",
    "trade": f"dnn-plan {MODEL} --trade --plot out/a",
    "info": f"dnn-info {MODEL} -o out/a",
    "profile": f"dnn-profile {MODEL} {SAMPLES} --save out/b --plot out/c -o out/a",
    "quantize": f"dnn-quantize {MODEL} {SAMPLES}/bag.png --write-formats out/b -o out/a",
    "run": f"dnn-run {MODEL} {SAMPLES} --names out/b --stats out/c -o out/a",
    "dump": f"dnn-run {MODEL} {SAMPLES}/bag.png --threads 2 --dump out -o /dev/null",
    "decode": f"dnn-decode {MODEL} one.npy --image {SAMPLES}/bag.png --draw out/b -o out/a",
    "drawings": f"dnn-decode {MODEL} one.npy --image {SAMPLES}/bag.png --draw out/ -o out/a",
    "diff": "dnn-diff one.npy one.npy -o out/a",
    "emit": "dnn-emit int8.onnx --cpu cortex-m4 --self-test -o out",
    "emit-rows": "dnn-emit int8.onnx --stream-rows --memory a=1K --memory b=1M -o out",
    "rtl": f"dnn-emit {KEPT}/affine.onnx --format rtl -o out",
    "pipecnn": f"dnn-emit {KEPT}/pipecnn.onnx --format pipecnn -o out",
}


@pytest.fixture(name="file_system", params=["tmpfile", "no-tmpfile"])
def _file_system(request, monkeypatch):
    if request.param == "no-tmpfile":
        monkeypatch.setenv("FAULT_NO_TMPFILE", "1")


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def old_outputs(command):
    """Leaves the files that the command writes, but with other content."""
    shell(f"dnn-quantize {MODEL} {SAMPLES}/bag.png -o int8.onnx; mkdir out")
    shell(f"dnn-run {MODEL} {SAMPLES}/bag.png -o one.npy; {command}")
    for path, content in files_in("out").items():
        path.write_bytes(content + b"\n\n")
    return files_in("out")


def with_fault(command, **fault):
    environment = os.environ | FILE_FAULTS | {name: str(value) for name, value in fault.items()}
    return subprocess.run(
        command.split(), env=environment, capture_output=True, check=False, preexec_fn=interruptible
    )


def interruptible():
    """A shell's background jobs inherit SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("name", WRITERS)
def test_files_that_cannot_grow_keep_their_old_content(name):
    old = old_outputs(WRITERS[name])
    limit = min(map(len, old.values())) // 2
    assert "cannot write" in shell(f"prlimit --fsize={limit} {WRITERS[name]}", 2).stderr.decode()
    assert files_in("out") == old


@pytest.mark.usefixtures("file_system")
@pytest.mark.parametrize("name", ["fold", "dump", "emit", "trade", "rtl", "pipecnn"])
def test_a_disk_that_is_full_for_the_last_file_keeps_all_the_old_ones(name):
    old = old_outputs(WRITERS[name])
    result = with_fault(WRITERS[name], FAULT_FULL_AT_NAME=len(old))
    assert result.returncode == 2 and b"No space left" in result.stderr
    assert files_in("out") == old


@pytest.mark.usefixtures("file_system")
@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("name", ["fold", "dump", "emit", "rtl"])
def test_a_signal_while_files_take_their_places_waits_for_them_all(name, kind):
    old = old_outputs(WRITERS[name])
    assert with_fault(WRITERS[name], FAULT_SIGNAL_AT_RENAME=int(kind)).returncode == -kind
    new = files_in("out")
    assert new.keys() == old.keys()
    assert all(new[path] != old[path] and len(new[path]) > 0 for path in old)


@pytest.mark.usefixtures("file_system")
@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_the_work_leaves_the_old_output_and_no_other_file(kind):
    Path("out.npy").write_text("old")
    with subprocess.Popen(
        ["dnn-run", MODEL, "-", "-o", "out.npy"],
        stdin=subprocess.PIPE,
        env=os.environ | FILE_FAULTS,
        preexec_fn=interruptible,
    ) as process:
        # More than a pipe holds, so the tool has run samples by the time that this returns.
        process.stdin.write(SAMPLE * 100)
        process.stdin.flush()
        process.send_signal(kind)
        assert process.wait() == -kind
    assert files_in(".") == {Path("out.npy"): b"old"}


@pytest.mark.usefixtures("file_system")
def test_the_output_may_be_the_input_and_keeps_its_mode():
    shutil.copy(MODEL, "net.onnx")
    Path("net.onnx").chmod(0o640)
    assert with_fault("dnn-fold net.onnx -o net.onnx").returncode == 0
    assert files_in(".") == {Path("net.onnx"): shell(f"dnn-fold {MODEL}").stdout}
    assert Path("net.onnx").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("exists", [False, True])
def test_a_symlink_stays_and_its_file_is_written(exists):
    Path("models").mkdir()
    Path("models/link").symlink_to("../target")
    if exists:
        Path("target").write_text("old")
    shell(f"dnn-fold {MODEL} -o models/link")
    assert Path("models/link").is_symlink()
    assert Path("target").read_bytes() == shell(f"dnn-fold {MODEL}").stdout


@pytest.mark.parametrize("options", ["--trade", "--trade --json", "--memory a=1K --memory b=1M"])
def test_a_report_that_cannot_be_written_takes_its_plot_with_it(options):
    assert "No space" in refusal(f"dnn-plan {MODEL} {options} --plot plan.svg > /dev/full")
    assert not os.listdir()


@pytest.mark.parametrize(
    "command",
    [
        "dnn-run net photo.png --stats ./net -o /dev/null",
        "dnn-run net --names photo.png other.png -o /dev/null",
        "dnn-plan net --plot net",
        "dnn-plan net --plot other.png",
        "dnn-plan net --baseline text --plot text",
        "dnn-quantize net --profile text --write-formats text -o /dev/null",
        "dnn-profile net photo.png --save net",
    ],
)
def test_a_side_result_does_not_replace_a_model_or_a_photo(command):
    photo = FASHION / "samples" / "bag.png"
    originals = {"net": FASHION / "model.onnx", "photo.png": photo, "other.png": photo}
    originals["text"] = FASHION / "labels.txt"
    for name, original in originals.items():
        shutil.copy(original, name)
    assert "a file of its own" in refusal(command)
    for name, original in originals.items():
        assert Path(name).read_bytes() == original.read_bytes()


def test_a_loop_of_symlinks():
    Path("link").symlink_to("link")
    assert "link: cannot write" in refusal(f"dnn-fold {MODEL} -o link")


def test_a_fifo_and_a_device_are_written_in_place():
    os.mkfifo("fifo")
    received = shell(f"cat fifo & dnn-fold {MODEL} -o fifo && wait").stdout
    assert received == shell(f"dnn-fold {MODEL}").stdout
    assert shell(f"dnn-fold {MODEL} -o /dev/null").stdout == b""
    assert Path("fifo").is_fifo() and Path("/dev/null").is_char_device()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_model_that_is_truncated_while_it_streams(threads):
    shutil.copy(MODEL, "net.onnx")
    command = f"dnn-run net.onnx - --weight-mode stream --threads {threads} -o out.npy"
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command.split(), **pipes) as process:
        process.stdin.write(SAMPLE * 100)
        process.stdin.flush()
        os.truncate("net.onnx", MODEL.stat().st_size // 2)
        message = process.communicate(SAMPLE)[1].decode()
    assert process.returncode == 2 and "net.onnx" in message and "truncated" in message
    assert os.listdir() == ["net.onnx"]


@pytest.mark.parametrize("closed", ["2>&-", "<&- 2>&-", "<&- >&- 2>&-"])
def test_a_note_never_lands_in_the_result(closed):
    command = f"dnn-run {FASHION}/model.onnx {FASHION}/samples/bag.png"
    assert b"assuming" in shell(f"{command} -o usual.npy").stderr
    shell(f"{command} -o quiet.npy {closed}")
    assert Path("quiet.npy").read_bytes() == Path("usual.npy").read_bytes()


@pytest.mark.parametrize("words", ["{} >&-", "{} -o /dev/stdout >&-", "- -o out.onnx <&-"])
def test_using_a_closed_stream_is_an_error(words):
    assert "cannot" in refusal("dnn-fold " + words.format(FASHION / "model.onnx"))
