"""The tools together, on the shipped classifier."""

import gzip
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from support import (
    FASHION,
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    npy_bytes,
    run_onnxruntime,
    shell,
)

MODEL = FASHION / "model.onnx"
SAMPLES = FASHION / "samples"


def fashion(part, count):
    """Images shaped N,H,W,C, and their classes."""
    folder = Path("/usr/share/datasets/fashion-mnist")
    with gzip.open(folder / f"{part}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(16 + 784 * count)[16:], np.uint8)
    with gzip.open(folder / f"{part}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(8 + count)[8:], np.uint8)
    return images.reshape(count, 28, 28, 1), labels


def kinds_in(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def test_images_give_pytorchs_scores():
    scores = np.concatenate(arrays_of(f"dnn-run {MODEL} {SAMPLES}"))
    assert_close([scores], [np.load(FASHION / "sample-scores.npy")])


def test_labels_and_preprocessing_travel_with_the_model():
    shell(
        f"dnn-fold {MODEL} --mean 0 --std 255 --labels {FASHION}/labels.txt"
        f" | dnn-quantize - {SAMPLES} | dnn-plan -o int8.onnx"
    )
    result = shell(f"dnn-run int8.onnx {SAMPLES} | dnn-decode int8.onnx --top 1 --json")
    found = [json.loads(line)["classes"][0]["label"] for line in result.stdout.splitlines()]
    assert found == sorted(path.stem for path in SAMPLES.iterdir())
    assert result.stderr == b""


@pytest.mark.parametrize("scheme", ["shift", "qformat"])
def test_int8_keeps_the_accuracy(scheme):
    images, labels = fashion("t10k", 500)
    np.save("images.npy", images)
    np.save("labels.npy", labels)
    np.save("calibration.npy", fashion("train", 50)[0])
    planar = images.transpose(0, 3, 1, 2).astype(np.float32) / 255
    shell(f"dnn-quantize {MODEL} calibration.npy --scheme {scheme} -o int8.onnx")
    report = json_of(
        "dnn-run int8.onnx images.npy | dnn-decode int8.onnx --truth labels.npy --json"
    )
    scores = arrays_of(f"dnn-run {MODEL}", stdin=npy_bytes(planar))[0]
    assert_close([scores[:1]], run_onnxruntime(MODEL, planar[:1]))
    assert abs(report["accuracy"] - np.mean(scores.argmax(1) == labels)) <= 0.012


def test_fold_removes_batch_norm_and_is_repeatable():
    shell(f"dnn-fold {MODEL} -o first.onnx")
    assert "BatchNormalization" in kinds_in(MODEL)
    assert "BatchNormalization" not in kinds_in("first.onnx")
    assert shell(f"cat {MODEL} | dnn-fold").stdout == Path("first.onnx").read_bytes()


def test_batch_norm_stays_after_a_layer_that_is_an_output():
    graph = Graph((1, 2, 4, 4))
    conv = graph.add("Conv", "input", np.ones((2, 2, 1, 1)))
    graph.save("model.onnx", conv, graph.add("BatchNormalization", conv, *[np.full(2, 2.0)] * 4))
    notes = shell("dnn-fold -v model.onnx -o folded.onnx").stderr.decode()
    assert "batchnormalization1" in notes
    sample = np.ones((1, 2, 4, 4), np.float32)
    assert_close(run_onnxruntime("folded.onnx", sample), run_onnxruntime("model.onnx", sample))


def test_run_allocates_the_stored_plan():
    unshared = json_of(f"dnn-plan {MODEL} --no-reuse --json")["arena_bytes"]
    planned = json_of(f"dnn-plan {MODEL} --json")["arena_bytes"]
    assert planned < unshared
    for options, expected in (("--no-reuse", unshared), ("", planned)):
        shell(f"dnn-plan {MODEL} {options} -o - | dnn-run - {SAMPLES} --stats stats.json")
        assert json.loads(Path("stats.json").read_text())["arena_bytes"] == expected


def test_a_plan_that_no_longer_fits_is_made_again():
    shell(f"dnn-plan {MODEL} --std 255 -o planned.onnx")
    options = f"{SAMPLES} --to /net/Relu_1_output_0"
    assert b"plan" in shell(f"dnn-run planned.onnx {options}").stderr
    assert_same(
        arrays_of(f"dnn-run planned.onnx {options}"), arrays_of(f"dnn-run {MODEL} {options}")
    )


def test_profiles_merge_exactly():
    images = fashion("train", 12)[0]
    for name, part in (("all", images), ("a", images[:5]), ("b", images[5:])):
        shell(f"dnn-profile {MODEL} --save {name}.json", stdin=npy_bytes(part))
    shell(f"dnn-profile {MODEL} --merge b.json --merge a.json --save merged.json")
    assert Path("merged.json").read_bytes() == Path("all.json").read_bytes()


def test_profile_ranges_are_numpys():
    samples = np.random.default_rng(1).normal(1, 3, (20, 1, 28, 28)).astype(np.float32)
    np.save("samples.npy", samples)
    (row,) = json_of(f"dnn-profile {MODEL} samples.npy --layers :1 --json")
    assert [row["min"], row["max"]] == pytest.approx([samples.min(), samples.max()])
    assert row["median"] == pytest.approx(np.median(samples), rel=1 / 16)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("", 1),
        ("--tolerance 0.011", 0),
        ("--tolerance 0.009", 1),
        ("--min-sqnr 39", 0),
        ("--min-sqnr 41", 1),
    ],
)
def test_diff(options, status):
    np.save("reference.npy", np.array([0, 100, 0], np.float32))
    np.save("actual.npy", np.array([0, 100, 1], np.float32))
    result = shell(f"dnn-diff actual.npy reference.npy --json {options}", status)
    (row,) = json.loads(result.stdout)
    assert (row["max_error"], row["sqnr_db"], row["first_at"]) == (1, pytest.approx(40), "2")
