"""Streamed weights, and the process's memory."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, RandomGraph
from PIL import Image
from support import (
    FASHION,
    TUNED_IF_QUICK,
    arrays_of,
    assert_close,
    assert_same,
    npy_bytes,
    run_onnxruntime,
    shell,
)

MIB = 1 << 20


@pytest.fixture(name="heavy", scope="module")
def heavy_model(tmp_path_factory):
    """25 MB of weights in layers of every size, and one sample."""
    folder = tmp_path_factory.mktemp("heavy")
    random = np.random.default_rng(0)
    graph = Graph([1, 8, 6, 6])
    value = "input"
    for shape in (70, 8, 3, 3), (333, 70, 3, 3), (500, 333, 1, 1), (50, 500, 3, 3):
        weights = random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        value = graph.add("Relu", graph.add("Conv", value, weights, pads=[shape[2] // 2] * 4))
    value = graph.add(
        "Gemm", graph.add("Flatten", value), random.normal(size=(3100, 1800)), transB=1
    )
    graph.save(folder / "m.onnx", value)
    np.save(folder / "x.npy", random.normal(size=(1, 8, 6, 6)).astype(np.float32))
    return folder / "m.onnx", folder / "x.npy"


def stats_of(command, status=0, stdin=b""):
    result = shell(f"{command} --stats stats.json -o out.npy", status, stdin)
    return json.loads(Path("stats.json").read_text()) | {"stderr": result.stderr.decode()}


@pytest.mark.parametrize("threads", [1, 3])
def test_tiles_give_onnxruntimes_results(heavy, threads):
    model, sample = heavy
    streamed = arrays_of(f"dnn-run {model} {sample} --weight-mode stream --threads {threads}")
    assert_close(streamed, run_onnxruntime(model, np.load(sample)))


@pytest.mark.parametrize("seed", range(6))
def test_both_modes_give_the_same_integers(seed):
    graph = RandomGraph(seed)
    graph.save("float.onnx")
    np.save("x.npy", graph.samples(3))
    shell(f"dnn-quantize float.onnx x.npy {TUNED_IF_QUICK} -o m.onnx")
    expected = arrays_of("dnn-run m.onnx x.npy --weight-mode resident --whole-layers --raw")
    for options in "", "--smallest", "--smallest --stream-rows":
        run = f"cat x.npy | dnn-run m.onnx --raw --weight-mode stream --threads 2 {options}"
        assert_close(arrays_of(run), expected, tolerance=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_bands_pass_through_pipes(seed):
    graph = RandomGraph(seed)
    graph.save("m.onnx")
    np.save("x.npy", graph.samples(2))
    run = "dnn-run m.onnx --smallest --stream-rows"
    expected = arrays_of("dnn-run m.onnx x.npy --whole-layers") * 2
    assert_close(arrays_of(f"cat x.npy x.npy | {run}"), expected)


def test_bands_reread_the_weights_that_are_too_many_to_keep():
    random = np.random.default_rng(0)
    graph = Graph([1, 256, 24, 3])
    value = "input"
    for _ in range(7):  # 16.5 MB, all in one fused group
        value = graph.add("Conv", value, random.normal(size=(256, 256, 3, 3)) / 48, pads=[1] * 4)
    graph.save("m.onnx", value)
    np.save("x.npy", random.normal(size=(1, 256, 24, 3)).astype(np.float32))
    stats = stats_of("dnn-run m.onnx x.npy --smallest --stream-rows --threads 2")
    assert stats["arena_bytes"] < 256 * 24 * 3 * 4
    assert_close([np.load("out.npy")], run_onnxruntime("m.onnx", np.load("x.npy")))


def test_the_mode_follows_the_number_of_samples(heavy):
    model, sample = heavy
    np.save("two.npy", np.concatenate([np.load(sample)] * 2))
    for command, mode in {
        f"dnn-run {model} {sample}": "stream",
        f"cat {sample} | dnn-run {model}": "stream",
        f"dnn-run {model} {sample} --repeat 2": "resident",
        f"dnn-run {model} {sample} {sample}": "resident",
        f"dnn-run {model} two.npy": "resident",
        f"dnn-run {model} two.npy --weight-mode stream": "stream",
        f"cat {sample} {sample} | dnn-run {model}": "resident",
    }.items():
        assert stats_of(command)["weight_mode"] == mode, command
    first, second = arrays_of("cat out.npy")
    assert_same([second], [first])


@pytest.mark.release_only
def test_weights_stay_out_of_memory(heavy):
    model, sample = heavy
    from_file = stats_of(f"dnn-run {model} {sample} --threads 1")["peak_rss_bytes"]
    piped = stats_of(f"cat {model} | dnn-run - {sample} --threads 1")["peak_rss_bytes"]
    assert from_file < 8 * MIB
    assert piped < from_file + MIB / 2
    assert stats_of(f"dnn-run {model} {sample} --threads 32")["peak_rss_bytes"] < 12 * MIB
    shell(f"cat {model} | /usr/bin/time -f %M -o peak dnn-fold > folded.onnx")
    assert int(Path("peak").read_text()) * 1024 < 8 * MIB


@pytest.mark.release_only
def test_max_rss_streams_and_reports_a_miss(heavy):
    model, sample = heavy
    run = f"dnn-run {model} {sample} {sample} --threads 2 --max-rss"
    assert stats_of(f"{run} 60M")["weight_mode"] == "resident"
    assert stats_of(f"{run} 20M")["weight_mode"] == "stream"
    piped = stats_of(f"cat {sample} {sample} | dnn-run {model} --threads 2 --max-rss 20M")
    assert piped["weight_mode"] == "stream"
    missed = stats_of(f"{run} 1M", status=1)
    assert f"{missed['peak_rss_bytes'] - MIB} over" in missed["stderr"]
    assert "conv" in missed["stderr"] or "relu" in missed["stderr"]
    assert len(arrays_of("cat out.npy")) == 2
    assert "over the budget" in stats_of(f"dnn-run {model} {sample} --budget 1kB", 1)["stderr"]


@pytest.mark.release_only
def test_the_peak_is_the_one_that_time_sees(heavy):
    model, sample = heavy
    for options in "", "--repeat 2":
        stats = stats_of(f"/usr/bin/time -f %M -o peak dnn-run {model} {sample} {options}")
        assert abs(stats["peak_rss_bytes"] - int(Path("peak").read_text()) * 1024) < MIB / 2


@pytest.mark.release_only
@pytest.mark.parametrize("in_one_array", [False, True])
def test_memory_does_not_grow_with_the_samples(in_one_array):
    graph = Graph([1, 2, 12, 12])
    value = graph.add("Conv", "input", np.ones((4, 2, 3, 3)))
    graph.save("m.onnx", value, graph.add("Relu", value))
    peaks = []
    for count in 10, 10_000:
        samples = np.ones((count, 2, 12, 12), np.float32)
        data = npy_bytes(samples) if in_one_array else npy_bytes(samples[:1]) * count
        stats = stats_of("dnn-run m.onnx", stdin=data)
        assert stats["passes"] == count
        peaks.append(stats["peak_rss_bytes"])
    assert peaks[1] < peaks[0] + MIB / 2


def test_threads_follow_the_affinity_and_sleep_on_an_idle_pipe():
    model = FASHION / "model.onnx"
    sample = npy_bytes(np.zeros((1, 1, 28, 28), np.float32))
    cpu = min(os.sched_getaffinity(0))
    assert stats_of(f"taskset -c {cpu} dnn-run {model}", stdin=sample)["threads"] == 1

    command = ["dnn-run", model, "--threads", "3"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        for _ in range(3):  # each answer comes before the next question
            run.stdin.write(sample)
            run.stdin.flush()
            assert len(run.stdout.read(128 + 40)) == 128 + 40
        deadline = time.monotonic() + 20
        while any(state != "S" for state in thread_states(run.pid)):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        assert len(thread_states(run.pid)) >= 3
        run.stdin.close()
    assert run.returncode == 0


def test_reading_ahead_keeps_results_and_errors_in_order():
    shell(f"cp -r {FASHION}/samples photos")
    photos = sorted(Path("photos").iterdir())
    run = f"dnn-run {FASHION}/model.onnx photos --mean 0 --std 255 --threads"
    expected = shell(f"{run} 1").stdout
    assert shell(f"{run} 2").stdout == expected
    photos[3].write_bytes(photos[3].read_bytes()[:60])
    alone, overlapped = (shell(f"{run} {threads}", status=2) for threads in (1, 2))
    assert photos[3].name.encode() in overlapped.stderr
    assert overlapped.stderr == alone.stderr
    assert overlapped.stdout == expected[: 3 * len(expected) // len(photos)]


def thread_states(pid):
    return [path.read_text().split()[2] for path in Path(f"/proc/{pid}/task").glob("*/stat")]


@pytest.mark.release_only
def test_a_photo_is_freed_before_the_pass_needs_its_memory():
    graph = Graph([1, 3, 256, 256])
    wide = graph.add("Conv", "input", np.ones((48, 3, 1, 1)))
    graph.save("m.onnx", graph.add("GlobalMaxPool", wide))
    peaks = []
    for side in 8, 1600:
        Image.new("RGB", (side, side), "red").save("photo.png")
        peaks.append(
            stats_of("env -u DNN_POISON dnn-run m.onnx photo.png --no-reuse")["peak_rss_bytes"]
        )
    assert peaks[1] - peaks[0] < 1600 * 1600 * 3 / 2


@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_filters_too_deep_to_stage_whole(isa):
    random = np.random.default_rng(0)
    graph = Graph([1, 1301, 4, 4])
    graph.save("m.onnx", graph.add("Conv", "input", random.normal(size=(37, 1301, 3, 3))))
    np.save("x.npy", random.normal(size=(1, 1301, 4, 4)).astype(np.float32))
    expected = run_onnxruntime("m.onnx", np.load("x.npy"))
    assert_close(arrays_of(f"DNN_ISA={isa} dnn-run m.onnx x.npy"), expected)


@pytest.mark.release_only
def test_weights_of_4_bits_stay_packed():
    random = np.random.default_rng(0)
    graph = Graph([1, 2048])
    graph.save("m.onnx", graph.add("MatMul", "input", random.normal(size=(2048, 2048))))
    np.save("x.npy", random.normal(size=(2, 2048)).astype(np.float32))
    peaks = {}
    for bits in 4, 8:
        shell(f"dnn-quantize m.onnx x.npy --no-tuning --weight-bits {bits} -o q.onnx")
        peaks[bits] = stats_of("dnn-run q.onnx x.npy --weight-mode resident")["peak_rss_bytes"]
        assert_close(
            arrays_of("cat out.npy"), arrays_of("dnn-run q.onnx x.npy --backend reference")
        )
    assert peaks[4] < peaks[8] - 1.5 * MIB


@pytest.mark.parametrize("threads", [1, 3])
def test_filters_in_columns_take_few_reads(threads):
    """As a dense layer of TensorFlow has them. Eight at a time, they would take 189,000."""
    random = np.random.default_rng(0)
    graph = Graph([1, 1500])
    graph.save("m.onnx", graph.add("MatMul", "input", random.normal(size=(1500, 1001))))
    sample = random.normal(size=(1, 1500)).astype(np.float32)
    np.save("x.npy", sample)
    run = f"dnn-run m.onnx x.npy --threads {threads}"
    for mode in "stream", "resident":
        assert_close(arrays_of(f"{run} --weight-mode {mode}"), run_onnxruntime("m.onnx", sample))
    reads = shell(f"{run} -o /dev/null && grep syscr /proc/$$/io && true").stdout.split()[1]
    assert 1500 < int(reads) < 25_000
