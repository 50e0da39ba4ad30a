"""The OpenCL backend's memory, traffic, cache and failures, as the driver sees them."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from opencl import (
    HELPERS,
    needs_opencl,
    on_device,
    spied,
    with_spy,
)
from support import FASHION, arrays_of, assert_close, assert_same, json_of, quoted, refusal, shell

pytestmark = needs_opencl

MODEL = quoted(FASHION / "model.onnx")
RUN = f"dnn-run {MODEL} input.npy --backend opencl -o out.npy"
RUN_SMALL = "dnn-run small.onnx input.npy --backend opencl -o out.npy"


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    """An input for the sample model, and a model for it that needs only one program."""
    sample = np.random.default_rng(0).normal(size=(1, 1, 28, 28)).astype(np.float32)
    np.save("input.npy", sample)
    graph = Graph(sample.shape)
    graph.save("small.onnx", graph.add("Relu", "input"))


@pytest.fixture
def cache(monkeypatch):
    """An empty cache of ours. PoCL keeps its own, so building is quick."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    return Path("cache/dnn-tools/opencl")


def assert_small_result(path="out.npy"):
    assert_same([np.load(path)], [np.maximum(np.load("input.npy"), 0)])


@pytest.mark.parametrize(
    "plan", ["", "--smallest", "--smallest --stream-rows", "--separate-buffers", "--no-reuse"]
)
def test_activations_take_what_the_plan_says(plan):
    planned = json_of(f"dnn-plan {MODEL} --target device {plan} --json")
    assert spied(f"{RUN} {plan} --stats stats.json")["activations"] == planned["arena_bytes"]
    assert (Path("spy.log").read_text().count("activations") > 1) == (plan == "--separate-buffers")
    stats = json_of("cat stats.json")
    assert all(stats[key] == planned[key] for key in ("arena_bytes", "scratch_bytes"))
    assert_close([np.load("out.npy")], arrays_of(f"dnn-run {MODEL} input.npy"))


def test_only_inputs_and_outputs_cross_per_pass():
    once = spied(RUN)
    more = spied(f"{RUN} --repeat 3") - once
    del more["items"]
    assert more == {"write": 2 * 28 * 28 * 4, "read": 2 * 10 * 4}
    assert once["write"] == once["constants"] + 28 * 28 * 4


def test_views_cross_without_their_neighbours():
    graph = Graph([1, 1, 28, 28])
    positive = graph.add("Relu", "input")
    joined = graph.add("Concat", "input", positive, axis=1)
    graph.save("small.onnx", positive, graph.add("Relu", joined))
    assert spied(RUN_SMALL)["read"] == 3 * 28 * 28 * 4
    assert_same(arrays_of("cat out.npy"), arrays_of("dnn-run small.onnx input.npy"))


def test_a_stored_plan_serves_only_if_it_is_for_a_device():
    options = "--separate-buffers"
    planned = json_of(f"dnn-plan {MODEL} {options} --json")
    shell(f"dnn-plan {MODEL} {options} -o small.onnx")
    assert spied(RUN_SMALL)["activations"] == planned["arena_bytes"]
    shell(f"dnn-plan {MODEL} --stream-rows -o small.onnx")
    assert b"planning again" in shell(RUN_SMALL).stderr
    assert "--target device" in refusal(f"{RUN} --target cortex-m4")


@pytest.mark.release_only
@pytest.mark.parametrize("options", ["", "--raw"])
def test_every_layer_can_be_read_back(options):
    shell(f"dnn-quantize {MODEL} input.npy -o small.onnx" if options else f"cp {MODEL} small.onnx")
    shell(f"dnn-run small.onnx input.npy {options} --dump cpu -o out.npy")
    on_device(f"small.onnx input.npy {options} --dump device")
    assert sorted(os.listdir("device")) == sorted(os.listdir("cpu"))
    assert len(os.listdir("device")) > 10
    shell("dnn-diff device cpu" + ("" if options else " --tolerance 1e-4"))


@pytest.mark.release_only
def test_ranges_are_measured_on_the_device():
    profile = f"dnn-profile {MODEL} input.npy --json"
    assert spied(f"{profile} --backend opencl -o device.json")["read"] > 10 * 28 * 28 * 4
    for ours, theirs in zip(json_of("cat device.json"), json_of(profile), strict=True):
        assert ours["tensor"] == theirs["tensor"]
        extremes = [np.array([row["min"], row["max"]]) for row in (ours, theirs)]
        assert_close(extremes[:1], extremes[1:])


@pytest.mark.release_only
def test_a_fallback_is_named_and_counted():
    graph = Graph([1, 1, 28, 28])
    scale, zero = np.float32(0.03), np.int8(3)
    levels = graph.add("QuantizeLinear", graph.add("Relu", "input"), scale, zero)
    floats = graph.add("DequantizeLinear", levels, scale, zero)
    graph.save("small.onnx", graph.add("Add", floats, "input"))
    expected = arrays_of("dnn-run small.onnx input.npy")
    notes = shell(f"{with_spy('inexact-division')} {RUN_SMALL} --stats stats.json").stderr.decode()
    assert re.fullmatch(f"dnn-run: layer '{levels}' runs on the host: .* convert\n", notes)
    assert json_of("cat stats.json")["host_fallbacks"] == 1
    assert_same([np.load("out.npy")], expected)
    assert_same(on_device("small.onnx input.npy"), expected)


def test_the_cpu_never_starts_opencl():
    run = "dnn-run small.onnx input.npy -o out.npy"
    assert not spied(run)
    assert b"libOpenCL" not in shell(f"LD_DEBUG=libs {run}").stderr
    assert b"libOpenCL" in shell("LD_DEBUG=libs dnn-run --list-devices").stderr


def test_a_build_without_opencl_says_so():
    run = f"{quoted(HELPERS / 'dnn-run-without-opencl')} small.onnx input.npy -o out.npy"
    assert "-Dopencl=enabled" in refusal(f"{run} --backend opencl")
    assert "-Dopencl=enabled" in refusal(f"{run} --list-devices")
    shell(run)
    assert_small_result()


def test_devices_are_listed_and_chosen():
    header, *rows = shell("dnn-run --list-devices").stdout.decode().splitlines()
    assert [row.split()[0] for row in rows] == [str(n) for n in range(len(rows))]
    shell("dnn-run small.onnx input.npy --device 0 --stats stats.json -o out.npy")
    name = rows[0].split(maxsplit=len(header.split()) - 1)[-1]
    assert json.loads(Path("stats.json").read_text())["isa"] == name
    assert "--list-devices" in refusal(f"{RUN_SMALL} --device {len(rows)}")
    assert b"--backend opencl" in shell("dnn-run --backend cpu --device 0", status=2).stderr


@pytest.mark.parametrize("command", ["dnn-run --list-devices", RUN_SMALL])
def test_no_platform(command):
    assert "pocl-opencl-icd" in refusal(f"mkdir none && OCL_ICD_VENDORS=$PWD/none {command}")


@pytest.mark.parametrize("kind", ["activations", "constants"])
def test_a_failed_allocation(kind):
    Path("out.npy").write_text("old")
    assert re.search("out of device memory; try --smallest", refusal(f"{with_spy(kind)} {RUN}"))
    assert Path("out.npy").read_text() == "old"


def test_separate_buffers_fit_where_one_is_too_large():
    graph = Graph([1, 1, 28, 28])
    graph.save("small.onnx", *[graph.add("Mul", "input", float(n)) for n in range(2, 6)])
    run = f"{with_spy()} SPY_LARGEST_BUFFER=4096 {RUN_SMALL}"
    assert re.search("allows at most 4096; .*--separate-buffers", refusal(run))
    shell(f"{run} --separate-buffers")
    assert_same(arrays_of("cat out.npy"), arrays_of("dnn-run small.onnx input.npy"))


def test_a_failed_build(cache):
    # The compiler may count its errors on a line of its own.
    message = shell(f"{with_spy('compile')} {RUN_SMALL}", status=2).stderr.decode().splitlines()[-1]
    assert re.search("layer 'relu0': .*the spy was here.*--backend cpu", message)
    assert not cache.exists()


def test_a_second_start_builds_nothing(cache, monkeypatch):
    monkeypatch.delenv("POCL_WORK_GROUP_SPECIALIZATION")
    assert spied(RUN_SMALL)["compile"] == 1
    # Without a cache of its own, PoCL would run its linker for any kernel that it had to finish.
    monkeypatch.setenv("POCL_CACHE_DIR", str(Path("empty").resolve()))
    assert spied(f"POCL_DEBUG=llvm {RUN_SMALL} 2> debug.log")["compile"] == 0
    assert "Temporary kernel.so" not in Path("debug.log").read_text()
    assert_small_result()


@pytest.mark.parametrize("fault", ["other-driver", "binary"])
def test_an_entry_serves_only_the_driver_that_made_it(cache, fault):
    shell(RUN_SMALL)
    assert spied(RUN_SMALL, fault)["compile"] == 1
    assert_small_result()


def test_a_damaged_entry_is_built_again(cache):
    shell(RUN_SMALL)
    (entry,) = cache.iterdir()
    sound = entry.read_bytes()
    flipped = [sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :] for at in (8, 500, -2)]
    for damaged in [b"", sound[: len(sound) // 2], *flipped]:
        entry.write_bytes(damaged)
        assert spied(RUN_SMALL)["compile"] == 1
        assert_small_result()
    assert spied(RUN_SMALL)["compile"] == 0


def test_a_cache_that_cannot_be_written_costs_a_note(cache):
    Path("cache").write_text("a file, which stops even root")
    assert b"not cached" in shell(RUN_SMALL).stderr
    assert_small_result()


def test_runs_share_an_empty_cache(cache):
    run = "dnn-run small.onnx input.npy --backend opencl -o {}.npy"
    assert shell(f"seq 4 | xargs -P 4 -I {{}} {run}").stderr == b""
    for number in range(1, 5):
        assert_small_result(f"{number}.npy")
    assert len(list(cache.iterdir())) == 1
    assert spied(RUN_SMALL)["compile"] == 0
