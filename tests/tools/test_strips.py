"""Strips of columns save memory, and leave every bit as it was."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from benchmarks.firmware import Firmware
from graphs import Graph, RandomGraph
from opencl import needs_opencl, on_device
from PIL import Image
from support import (
    ROOT,
    ZOO,
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    needs_zoo,
    quoted,
    refusal,
    run_onnxruntime,
    shell,
)
from test_emit_results import CPUS, cases, check_quantized
from test_variants import filters

STREAMED = "--smallest --stream-rows"
IN_STRIPS = f"{STREAMED} --recompute 40"


def stored_plan(path):
    return next(entry for entry in onnx.load(path).metadata_props if entry.key == "dnn.plan").value


def strips_of(path):
    lines = re.findall(r"^strips (.*)$", stored_plan(path), re.MULTILINE)
    return [[int(word) for word in line.split()] for line in lines]


def save_with_strips(source, path, lines):
    """The stored steps then no longer fit, so they are made anew for these strips."""
    model = onnx.load(source)
    [entry] = (entry for entry in model.metadata_props if entry.key == "dnn.plan")
    plain = re.sub(r"^strips .*\n", "", entry.value, flags=re.MULTILINE)
    entry.value = plain.replace(
        "\narena", "".join(f"\nstrips {line}" for line in lines) + "\narena"
    )
    onnx.save(model, path)


def conv(graph, image, inputs, outputs, size=3, **attributes):
    weights = filters(outputs, inputs // attributes.get("group", 1), size, size)
    result = graph.add("Conv", image, weights, pads=[size // 2] * 4, **attributes)
    return graph.add("Relu", result)


def save_with_sample(graph, output, shape):
    graph.save("m.onnx", output)
    np.save("x.npy", np.random.default_rng(0).normal(size=shape).astype("f"))


def save_unet(height=24, width=160):
    shape = [1, 3, height, width]
    graph = Graph(shape)
    skip = conv(graph, conv(graph, "input", 3, 16), 16, 16)
    low = graph.add("MaxPool", skip, kernel_shape=[2, 2], strides=[2, 2])
    low = conv(graph, conv(graph, low, 16, 16), 16, 16, group=16)
    high = graph.add("ConvTranspose", low, filters(16, 8, 2, 2), strides=[2, 2])
    joined = graph.add("Concat", skip, high, axis=1)
    save_with_sample(graph, conv(graph, conv(graph, joined, 24, 4), 4, 2, size=1), shape)


def save_classifier():
    """Inverted residuals, and a global pool that is wide enough to be in the strips."""
    shape = [1, 3, 20, 96]
    graph = Graph(shape)
    image = conv(graph, "input", 3, 6, strides=[2, 2])
    wide = conv(graph, conv(graph, image, 6, 40, size=1), 40, 40, size=5, group=40)
    image = graph.add("Add", image, conv(graph, wide, 40, 6, size=1))
    wide = conv(graph, conv(graph, image, 6, 48, size=1), 48, 48, group=48)
    save_with_sample(graph, graph.add("GlobalAveragePool", wide), shape)


def quantize():
    shell("dnn-quantize m.onnx x.npy --no-tuning -o q.onnx")


def test_a_unet_goes_by_strips_from_its_input_to_its_output():
    save_unet()
    plain = json_of(f"dnn-plan m.onnx {STREAMED} --json")
    cut = json_of(f"dnn-plan m.onnx {IN_STRIPS} --json")
    assert cut["arena_bytes"] < plain["arena_bytes"] / 3
    assert cut["weight_bytes"] == plain["weight_bytes"]

    shell(f"dnn-plan m.onnx {IN_STRIPS} -o planned.onnx")
    assert not shell("dnn-run planned.onnx x.npy --stats stats.json -o y.npy").stderr
    assert json.loads(Path("stats.json").read_text())["arena_bytes"] == cut["arena_bytes"]
    assert_same(arrays_of("cat y.npy"), arrays_of("dnn-run m.onnx x.npy --whole-layers"))
    assert_close(arrays_of("cat y.npy"), run_onnxruntime("m.onnx", np.load("x.npy")))


def test_macs_counts_the_halos():
    shape = [1, 1, 8, 64]
    graph = Graph(shape)
    save_with_sample(graph, conv(graph, conv(graph, "input", 1, 32), 32, 1), shape)
    shell(f"dnn-plan m.onnx {IN_STRIPS} -o planned.onnx")
    [[_, _, count, _]] = strips_of("planned.onnx")
    halo_columns = 2 * (count - 1)
    macs = json_of(f"dnn-plan m.onnx {IN_STRIPS} --json")["macs"]
    assert macs == 8 * 32 * 9 * (2 * 64 + halo_columns)


def test_more_allowance_buys_less_memory():
    save_unet()
    plans = {
        percent: json_of(f"dnn-plan m.onnx {STREAMED} --recompute {percent} --json")
        for percent in (0, 8, 15, 60)
    }
    for percent, plan in plans.items():
        assert plan["macs"] <= plans[0]["macs"] * (1 + percent / 100)
    arenas = [plan["arena_bytes"] for plan in plans.values()]
    assert arenas == sorted(set(arenas), reverse=True)


def test_a_budget_takes_only_the_strips_that_it_needs():
    save_unet()
    plain = json_of(f"dnn-plan m.onnx {STREAMED} --json")
    least = json_of(f"dnn-plan m.onnx {STREAMED} --recompute 100 --json")
    budget = f"--stream-rows --budget {plain['arena_bytes'] * 2 // 3}"
    fitted = json_of(f"dnn-plan m.onnx {budget} --recompute 100 --json")
    assert plain["macs"] < fitted["macs"] < least["macs"]

    message = shell(f"dnn-plan m.onnx {budget}", status=1).stderr.decode()
    percent = int(re.search(r"--recompute (\d+) would meet", message)[1])
    assert percent < 20
    shell(f"dnn-plan m.onnx {budget} --recompute {percent}")


def test_a_large_allowance_is_not_spent_where_placement_wastes_much():
    detector = ROOT / "testdata" / "detector"
    fold = f"dnn-fold {detector}/model.onnx --std 255"
    shell(f"{fold} | dnn-quantize - {detector}/samples --no-tuning -o m.onnx")
    plan = "dnn-plan m.onnx --target cortex-m4 --budget 10K --stream-rows --json --recompute"
    assert json_of(f"{plan} 1000")["macs"] < 1.1 * json_of(f"{plan} 40")["macs"]


def test_pipes_and_photos_serve_strips():
    save_unet()
    samples = np.random.default_rng(1).normal(size=(2, 3, 24, 160)).astype("f")
    np.save("x.npy", samples)
    expected = arrays_of(f"dnn-run m.onnx x.npy {STREAMED}")
    assert_same(arrays_of(f"cat x.npy | dnn-run m.onnx - {IN_STRIPS} | cat"), expected)
    pixels = np.random.default_rng(2).integers(0, 256, (40, 200, 3), np.uint8)
    Image.fromarray(pixels).save("photo.png")
    assert_same(
        arrays_of(f"dnn-run m.onnx photo.png photo.png {IN_STRIPS}"),
        arrays_of(f"dnn-run m.onnx photo.png photo.png {STREAMED}"),
    )


def test_interleaved_ports_are_moved_by_windows():
    shape = [1, 12, 80, 3]
    graph = Graph(shape)
    image = graph.add("Transpose", "input", perm=[0, 3, 1, 2])
    image = conv(graph, conv(graph, image, 3, 32), 32, 2)
    save_with_sample(graph, graph.add("Transpose", image, perm=[0, 2, 3, 1]), shape)
    shell(f"dnn-plan m.onnx {IN_STRIPS} -o planned.onnx")
    assert strips_of("planned.onnx")[0][:2] == [0, 4]
    results = arrays_of("cat x.npy | dnn-run planned.onnx - | cat")
    assert_same(results, arrays_of("dnn-run m.onnx x.npy --whole-layers"))


def save_upscaler(mode="DCR"):
    shape = [1, 2, 12, 120]
    graph = Graph(shape)
    image = conv(graph, graph.add("SpaceToDepth", "input", blocksize=2), 8, 24)
    image = graph.add("Reshape", image, [1, 2, 12, 6, 60])
    image = graph.add(
        "Reshape", graph.add("Transpose", image, perm=[0, 2, 1, 3, 4]), [1, 24, 6, 60]
    )
    image = graph.add("DepthToSpace", conv(graph, image, 24, 36), blocksize=3, mode=mode)
    save_with_sample(graph, conv(graph, image, 4, 3), shape)


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_shuffles_of_pixels_and_channels_go_by_strips(mode):
    save_upscaler(mode)
    plain = json_of(f"dnn-plan m.onnx {STREAMED} --json")
    cut = json_of(f"dnn-plan m.onnx {IN_STRIPS} --json")
    assert cut["arena_bytes"] < plain["arena_bytes"] / 3
    results = arrays_of(f"dnn-run m.onnx x.npy {IN_STRIPS}")
    assert_same(results, arrays_of("dnn-run m.onnx x.npy --whole-layers"))
    assert_close(results, run_onnxruntime("m.onnx", np.load("x.npy")))


def test_a_mirrored_image_is_not_cut_wrongly():
    shape = [1, 2, 12, 60]
    graph = Graph(shape)
    image = graph.add("Slice", conv(graph, "input", 2, 24), [-1], [-99], [3], [-1])
    save_with_sample(graph, conv(graph, image, 24, 2), shape)
    results = arrays_of(f"dnn-run m.onnx x.npy {IN_STRIPS}")
    assert_close(results, run_onnxruntime("m.onnx", np.load("x.npy")))


def test_resident_weights_are_held_once():
    save_unet()
    sizes = []
    for options in STREAMED, IN_STRIPS:
        shell(f"dnn-run m.onnx x.npy {options} --weight-mode resident --stats stats.json -o y.npy")
        sizes.append(json.loads(Path("stats.json").read_text())["resident_weight_bytes"])
    assert sizes[0] == sizes[1]


def test_integer_means_go_by_strips_and_float_ones_do_not():
    save_classifier()
    quantize()
    arenas = []
    for model in "m.onnx", "q.onnx":
        shell(f"dnn-plan {model} {IN_STRIPS} -o planned.onnx")
        arenas.append(json_of(f"dnn-plan {model} {IN_STRIPS} --json")["arena_bytes"])
        whole = arrays_of(f"dnn-run {model} x.npy --whole-layers")
        assert_same(arrays_of("dnn-run planned.onnx x.npy"), whole)
    assert_same(arrays_of("dnn-run planned.onnx x.npy --backend reference"), whole)
    assert arenas[1] < arenas[0] / 6


@pytest.mark.parametrize(("width", "options"), [(61, ""), (64, ""), (62, "--smallest")])
def test_winograds_patches_stay_where_they_were(width, options):
    shape = [1, 32, 16, width]
    graph = Graph(shape)
    image = conv(graph, conv(graph, "input", 32, 32), 32, 32, size=5)
    save_with_sample(graph, conv(graph, image, 32, 32), shape)
    shell(f"dnn-plan m.onnx --weight-mode resident {options} -o planned.onnx")
    save_with_strips("planned.onnx", "cut.onnx", ["1 4 3 19"])
    whole = arrays_of("dnn-run planned.onnx x.npy")
    assert not np.array_equal(whole[0], arrays_of("dnn-run m.onnx x.npy --direct")[0])
    assert b"planning again" in shell("dnn-run cut.onnx x.npy -o y.npy").stderr
    assert_same(arrays_of("cat y.npy"), whole)


def test_stored_strips_that_make_no_sense_are_left_out():
    save_unet()
    shell(f"dnn-plan m.onnx {IN_STRIPS} -o planned.onnx")
    whole = arrays_of("dnn-run m.onnx x.npy --whole-layers")
    senseless = ["3 2 2 1", "0 999 2 1", "1 3 0 0", "1 3 2147483647 2147483647", "1 3 30 9"]
    save_with_strips("planned.onnx", "cut.onnx", [*senseless, "1 3 2 1", "2 4 2 1"])
    assert_same(arrays_of("dnn-run cut.onnx x.npy"), whole)
    save_with_strips("planned.onnx", "cut.onnx", ["1 3 two"])
    assert "strips are malformed" in refusal("dnn-run cut.onnx x.npy")


def save_random(seed):
    """Returns the model's name. Every other one is quantized."""
    graph = RandomGraph(seed)
    graph.save("m.onnx")
    np.save("x.npy", graph.samples())
    if seed % 2:
        quantize()
    return "q.onnx" if seed % 2 else "m.onnx"


def random_strips(seed):
    """Short runs, since one operation that cannot be cut spoils a run."""
    random = np.random.default_rng(seed)
    bounds = np.cumsum([0, *random.integers(1, 6, 12)])
    return [f"{a} {b} {random.integers(2, 5)} 1" for a, b in zip(bounds, bounds[1:], strict=False)]


def seeds(quick, count):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, count))]


@pytest.mark.parametrize("seed", seeds(24, 200))
def test_random_graphs_keep_their_bits(seed):
    model = save_random(seed)
    whole = arrays_of(f"dnn-run {model} x.npy --whole-layers")
    shell(f"dnn-plan {model} {STREAMED} --recompute 100 -o planned.onnx")
    assert_same(arrays_of("dnn-run planned.onnx x.npy"), whole)
    save_with_strips("planned.onnx", "cut.onnx", random_strips(seed))
    assert_same(arrays_of("dnn-run cut.onnx x.npy"), whole)


@needs_opencl
@pytest.mark.release_only
@pytest.mark.parametrize("model", ["m.onnx", "q.onnx"])
def test_a_device_runs_strips(model):
    save_unet(height=8)
    quantize()
    shell(f"dnn-plan {model} {IN_STRIPS} --target device -o planned.onnx")
    assert strips_of("planned.onnx")
    assert_same(on_device("planned.onnx x.npy"), on_device(f"{model} x.npy --whole-layers"))


NETWORKS = {"unet": save_unet, "classifier": save_classifier, "upscaler": save_upscaler}


@pytest.mark.parametrize(
    ("network", "cpu"),
    cases(
        [(network, cpu) for network in NETWORKS for cpu in CPUS],
        [("unet", "cortex-m0"), ("classifier", "cortex-m4"), ("upscaler", "rv32imc")],
    ),
)
def test_firmware_runs_strips(network, cpu):
    NETWORKS[network]()
    quantize()
    check_quantized("q.onnx", cpu, *IN_STRIPS.split())
    assert "#define NET_REREADS_ROWS 1" in Path("net/net.h").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 60, 2))
def test_firmware_runs_random_strips(seed):
    graph = RandomGraph(seed, exact=seed % 4 == 1)
    graph.save("m.onnx")
    np.save("x.npy", graph.samples())
    quantize()
    check_quantized("q.onnx", CPUS[seed // 2 % len(CPUS)], *STREAMED.split(), "--recompute", "200")


@pytest.mark.parametrize("cpu", ["generic", "cortex-m4", "rv32imc"])
def test_strips_share_their_weights_and_code(cpu):
    shape = [1, 3, 6, 200]
    graph = Graph(shape)
    image = conv(graph, conv(graph, "input", 3, 64), 64, 64)
    save_with_sample(graph, conv(graph, image, 64, 2), shape)
    quantize()
    emit = f"dnn-emit q.onnx --cpu {cpu} --json -o net"
    plain = json_of(f"{emit} {STREAMED}")
    assert "#define NET_REREADS_ROWS 0" in Path("net/net.h").read_text()
    result = shell(f"{emit} {IN_STRIPS}")
    assert b"give each row again" in result.stderr
    cut = json.loads(result.stdout)
    assert cut["ram_bytes"] < plain["ram_bytes"] / 4
    assert cut["flash_data_bytes"] < 1.1 * plain["flash_data_bytes"]
    bodies = re.findall(r"mcu_\w+_rows\(arena", Path("net/net.c").read_text())
    assert len(bodies) <= 3 * 3


def test_a_self_test_covers_strips():
    save_unet(height=8)
    quantize()
    firmware = Firmware(Path("q.onnx"), Path("net"), "generic", *IN_STRIPS.split(), "--self-test")
    assert firmware.macros["ROWS_IN_ORDER"] == "0"
    Path("main.c").write_text(
        '#include "net/net.h"\n'
        "static _Alignas(NET_ARENA_ALIGNMENT) char arena[NET_ARENA_BYTES];\n"
        "int main(void) { return net_self_test(arena) != 0; }\n"
    )
    shell("gcc -Wall -Wextra -Werror main.c net/*.c -lm -o main && ./main")


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(
    ("network", "percent", "record"),
    [("mbv2-0.35-144", 68, 8600), ("mcunet-vww5", 96, 12000), ("mcunet-320k", 169, 40000)],
)
def test_the_published_records_are_beaten(network, percent, record):
    model = ZOO.parent / "modern" / "mcu" / f"{network}.onnx"
    if not model.exists():
        pytest.skip(f"{model} is missing")
    options = f"{STREAMED} --target cortex-m4 --recompute {percent} --json"
    assert json_of(f"dnn-plan {quoted(model)} {options}")["arena_bytes"] <= record
