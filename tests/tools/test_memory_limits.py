"""What limits a process's memory, and how a run fits into it. Cgroups are in tests/unit."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from PIL import Image
from support import FASHION, assert_close, json_of, run_onnxruntime_on_each, shell

pytestmark = pytest.mark.release_only  # the sanitizers take memory of their own

MIB = 1 << 20


@pytest.fixture(name="heavy", scope="module")
def heavy_model(tmp_path_factory):
    """34 MB of weights, most in twelve layers; some layers suit Winograd's method."""
    folder = tmp_path_factory.mktemp("heavy")
    random = np.random.default_rng(0)
    graph = Graph([1, 3, 32, 32])
    value, channels = "input", 3
    for width, stride in [(32, 1), (32, 1), (280, 2), (280, 2)] + [(280, 1)] * 11:
        weights = random.normal(size=(width, channels, 3, 3)) / np.sqrt(9 * channels)
        value = graph.add("Conv", value, weights, pads=[1] * 4, strides=[stride] * 2)
        channels = width
    graph.save(folder / "m.onnx", value)
    samples = random.normal(size=(2, 3, 32, 32)).astype(np.float32)
    np.save(folder / "two.npy", samples)
    np.save(folder / "one.npy", samples[:1])
    np.save(folder / "expected.npy", run_onnxruntime_on_each(folder / "m.onnx", samples)[0])
    return folder


def stats_of(command, status=0):
    result = shell(f"{command} --stats stats.json -o out.npy", status)
    return json.loads(Path("stats.json").read_text()) | {"stderr": result.stderr.decode()}


@pytest.mark.parametrize("threads", [1, 3])
def test_max_rss_holds_as_many_weights_as_fit(heavy, threads):
    run = f"dnn-run {heavy}/m.onnx {heavy}/two.npy --threads {threads} --max-rss"
    for limit in 20, 30, 40:
        stats = stats_of(f"{run} {limit}M")
        assert (limit - 16) * MIB < stats["resident_weight_bytes"] < stats["peak_rss_bytes"]
        assert (stats["weight_mode"], stats["stderr"]) == ("stream", "")
        assert_close([np.load("out.npy")], [np.load(heavy / "expected.npy")])
    assert stats_of(f"{run} 30M --weight-mode stream")["resident_weight_bytes"] == 0
    assert stats_of(f"{run} 30M --weight-mode resident", status=1)["weight_mode"] == "resident"


def test_a_pipe_gets_its_share_from_the_second_sample_on(heavy):
    stats = stats_of(f"cat {heavy}/one.npy{{,}} | dnn-run {heavy}/m.onnx --max-rss 30M")
    assert stats["resident_weight_bytes"] > 14 * MIB
    half = Path("out.npy").stat().st_size // 2
    assert Path("out.npy").read_bytes()[:half] == Path("out.npy").read_bytes()[half:]


def test_weights_make_way_for_a_photo_that_is_decoded_whole(heavy):
    Image.new("RGB", (32, 32), "red").save("small.png")
    Image.new("RGB", (2400, 2000), "red").save("large.jpg", progressive=True)
    run = f"dnn-run {heavy}/m.onnx --std 255 --threads 1 --max-rss 36M"
    alone = stats_of(f"{run} small.png small.png")["resident_weight_bytes"]
    for photos in "small.png large.jpg", "large.jpg small.png":
        assert stats_of(f"{run} {photos}")["resident_weight_bytes"] < alone - 10 * MIB


def test_max_rss_takes_a_smaller_plan_where_streaming_is_not_enough():
    random = np.random.default_rng(0)
    graph = Graph([1, 8, 400, 400])
    graph.save("m.onnx", graph.add("Conv", "input", random.normal(size=(8, 8, 3, 3))))
    np.save("x.npy", random.normal(size=(1, 8, 400, 400)).astype(np.float32))
    run = "dnn-run m.onnx x.npy --threads 1"
    limit = stats_of(run)["peak_rss_bytes"] - 2 * MIB
    expected = Path("out.npy").read_bytes()
    assert stats_of(f"{run} --max-rss {limit}")["stderr"] == ""
    assert Path("out.npy").read_bytes() == expected
    assert "over the limit" in stats_of(f"{run} --max-rss {limit} --whole-layers", 1)["stderr"]


@pytest.mark.parametrize(("limit", "threads"), [("-v 36000", 1), ("-d 24000", 1), ("-v 56000", 3)])
def test_a_ulimit_counts(heavy, limit, threads):
    run = f"ulimit -s 8192 {limit}; dnn-run {heavy}/m.onnx {heavy}/two.npy --threads {threads}"
    shell(f"{run} --weight-mode resident -o out.npy", status=2)
    assert "a ulimit or a cgroup" in stats_of(run)["stderr"]
    assert_close([np.load("out.npy")], [np.load(heavy / "expected.npy")])


def test_threads_whose_stacks_do_not_fit_are_not_started(heavy):
    run = f"ulimit -s 65536 -v 60000; dnn-run {heavy}/m.onnx {heavy}/one.npy"
    assert stats_of(run)["threads"] == 1


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs a tmpfs")
def test_a_model_that_is_spooled_to_ram_counts(heavy):
    run = f"dnn-run - {heavy}/one.npy --threads 1 --max-rss 16M"
    stats = stats_of(f"cat {heavy}/m.onnx | TMPDIR=/dev/shm {run}", status=1)
    assert stats["spooled_bytes"] == (heavy / "m.onnx").stat().st_size
    assert "set TMPDIR to a folder on a disk" in stats["stderr"]
    assert f"is {stats['peak_rss_bytes'] + stats['spooled_bytes']} bytes" in stats["stderr"]
    assert stats_of(f"TMPDIR=/dev/shm {run} < {heavy}/m.onnx")["spooled_bytes"] == 0


@pytest.mark.parametrize("options", ["", "--smallest", "--weight-mode resident"])
def test_the_plan_predicts_the_rss(heavy, options):
    np.save("x.npy", np.zeros((1, 1, 28, 28), np.float32))
    for model, sample in (heavy / "m.onnx", heavy / "one.npy"), (FASHION / "model.onnx", "x.npy"):
        predicted = json_of(f"dnn-plan {model} {options} --json")["rss_bytes"]
        run = f"dnn-run {model} {sample} {options} --threads 1"
        peak = np.median([stats_of(run)["peak_rss_bytes"] for _ in range(3)])
        assert predicted == pytest.approx(peak, rel=0.1)
