"""Exports on a model of each version of PipeCNN: its buffers, its reader and its limits."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from pipecnn_networks import random_chain
from pipecnn_reader import DESIGNS, Export, WrongOnTheBoardError
from support import ROOT, arrays_of, refusal, shell

QUANTIZE = "dnn-quantize model.onnx samples.npy --scheme pipecnn --no-tuning -o fixed.onnx"
EMIT = "dnn-emit fixed.onnx samples.npy --format pipecnn -o out"


def export_for(design, options=""):
    notes = shell(f"{EMIT} --design {design} {options}").stderr.decode()
    return Export("out", notes, design)


def runs_right(export):
    try:
        return np.array_equal(export.run(export.image[None])[0], export.golden)
    except WrongOnTheBoardError:
        return False


def header_takes(export, *more):
    """Whether it compiles after an hw_param.cl with the export's settings."""
    settings = dict(export.settings)
    for name in "WIN_BUF_SIZE", "WEIGHT_BUF_SIZE":
        settings[name] = f"{settings[name]}/VEC_SIZE"
    macros = " ".join([*(f"-D{name}={value}" for name, value in settings.items()), *more])
    return b"error" not in shell(f"cc -E {macros} -x c out/layer_config.h 2>&1 || true").stdout


def quantize_chain(shape, *layers):
    """A layer is its weights' shape and its attributes, or None for a pool."""
    random = np.random.default_rng(0)
    graph = Graph((1, *shape))
    result = "input"
    for layer in layers:
        if layer:
            weights = random.standard_normal(layer[0]) / np.sqrt(np.prod(layer[0][1:]))
            result = graph.add("Conv", result, weights, **layer[1])
        else:
            result = graph.add("MaxPool", result, kernel_shape=[2, 2], strides=[2, 2])
    graph.save("model.onnx", result)
    np.save("samples.npy", random.standard_normal((1, *shape), np.float32))
    shell(QUANTIZE)


def assert_runs_as_the_model(export):
    assert runs_right(export)
    expected = arrays_of("dnn-run fixed.onnx samples.npy")[0]
    outputs = export.run_floats(np.load("samples.npy"))
    halves = np.split(outputs, export.layers[-1]["conv_split"] + 1, 1)
    real = np.concatenate([half[:, : expected.shape[1] // len(halves)] for half in halves], 1)
    assert np.array_equal(real.reshape(expected.shape), expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_chain_runs_on_every_design(seed):
    random_chain(seed, rewritten=seed >= 7)
    shell(f"dnn-fold model.onnx --for pipecnn | {QUANTIZE.replace('model.onnx', '-')}")
    for design in DESIGNS:
        export = export_for(design)
        assert_runs_as_the_model(export)
        assert header_takes(export)


@pytest.mark.parametrize(
    ("design", "group_size", "fault"),
    [
        ("392692b", 7, "surplus data"),
        ("392692b", 1, "writes the buffer that it reads"),
        ("116eb73", 7, "writes the buffer that it reads"),
        ("qwik", 7, "reads a buffer that nothing wrote"),
    ],
)
def test_the_reader_rejects_the_first_releases_lenet(design, group_size, fault):
    """Its faults are in the header, so zeros stand for its other files."""
    header = shutil.copy(ROOT / "testdata/pipecnn/lenet-06281c2.txt", "layer_config.h")
    for name, size in re.findall(r"#define (\w+)_FILE_SIZE (\d+)", Path(header).read_text()):
        Path(f"{name.lower()}.dat").write_bytes(bytes(int(size)))
    Path("golden.dat").write_bytes(bytes(16))
    export = Export(".", f"set CONV_GP_SIZE_X to {group_size}", design)
    with pytest.raises(WrongOnTheBoardError, match=fault):
        export.run(export.image[None])


@pytest.mark.parametrize(("design", "added"), [("392692b", 2), ("116eb73", 2), ("qwik", 0)])
def test_a_layer_is_added_only_between_pools_that_share_a_buffer(design, added):
    conv = ((4, 4, 3, 3), {"pads": [1] * 4})
    quantize_chain((4, 16, 16), conv, None, conv, None, conv, None, conv)
    export = export_for(design)
    assert len(export.layers) == 4 + added
    assert_runs_as_the_model(export)


@pytest.mark.parametrize(
    ("size", "kernel", "stride"),
    [
        ((3, 14), (1, 1), 1),
        ((3, 12), (1, 1), 1),
        ((5, 10), (3, 3), 1),
        ((5, 9), (3, 3), 1),
        ((5, 27), (1, 1), 2),
        ((5, 16), (1, 3), 1),
        ((5, 43), (2, 2), 3),
        ((4, 53), (3, 40), 1),
    ],
)
def test_the_header_takes_just_the_group_sizes_that_work(size, kernel, stride):
    quantize_chain((2, *size), ((4, 2, *kernel), {"strides": [stride] * 2}))
    for design in DESIGNS:
        export = export_for(design)
        asked = export.settings["CONV_GP_SIZE_X"]
        working = []
        for group_size in range(1, 8):
            export.settings["CONV_GP_SIZE_X"] = group_size
            working += [group_size] if runs_right(export) else []
            assert header_takes(export) == (group_size in working), (design, group_size)
        assert asked == max(working)


def test_two_groups_with_one_pixel_become_one():
    quantize_chain((2, 3, 3), ((8, 2, 1, 1), {}), ((6, 4, 3, 3), {"group": 2}))
    for design in DESIGNS:
        assert_runs_as_the_model(export_for(design))


@pytest.mark.parametrize(
    ("design", "shape", "layers", "setting"),
    [
        ("392692b", (400, 9, 9), [((2, 400, 3, 3), {})], "WIN_BUF_SIZE"),
        ("116eb73", (400, 5, 5), [((2, 400, 5, 5), {})], "WEIGHT_BUF_SIZE"),
        ("qwik", (2, 8, 8), [((2, 2, 1, 1), {})] * 17, "MAX_LAYER_NUM"),
        ("qwik", (9, 258, 258), [((2, 9, 2, 2), {"strides": [2, 2]})], "VEC_SIZE"),
        ("116eb73", (1, 250, 250), [((144, 1, 1, 1), {})], "OUT_BUF_SIZE"),
    ],
)
def test_a_limit_that_must_be_raised_is_named(design, shape, layers, setting):
    quantize_chain(shape, *layers)
    export = export_for(design)
    needed = export.settings[setting]
    assert runs_right(export)
    assert re.search(
        rf"{setting} must be at least {needed}\S*: raise it", Path("out/layer_config.h").read_text()
    )
    export.settings[setting] = needed // 2
    assert not runs_right(export)
    assert header_takes(export) == (setting in ("MAX_LAYER_NUM", "OUT_BUF_SIZE"))


def test_the_header_stops_a_build_that_does_not_suit():
    quantize_chain((2, 7, 7), ((2, 2, 1, 1), {}))
    export = export_for("392692b")
    assert header_takes(export)
    assert not header_takes(export, "-DRESNET")
    export.settings["LANE_NUM"] = 32
    assert not header_takes(export)


def test_what_a_design_cannot_run_is_refused():
    quantize_chain((1, 256, 256), ((2, 1, 1, 1), {}), None)
    assert refusal(EMIT).endswith("255 in 'conv0', 'maxpool1'; --design qwik takes the model")
    assert_runs_as_the_model(export_for("qwik"))
    quantize_chain((1, 256, 256), ((2, 1, 1, 1), {}))
    assert "--design" not in refusal(EMIT)
    assert "'conv0': PipeCNN writes no map wider" in refusal(f"{EMIT} --design qwik")
    quantize_chain((1, 5, 3), ((2, 1, 3, 3), {}))
    assert re.search(
        "'conv0': the reader of qwik.*--design 392692b", refusal(f"{EMIT} --design qwik")
    )
    assert_runs_as_the_model(export_for("392692b"))
    assert "--format pipecnn" in refusal("dnn-emit fixed.onnx --design qwik -o out")


def test_the_advice_for_a_large_image_of_many_channels_works():
    quantize_chain((17, 258, 258), ((2, 17, 2, 2), {"strides": [2, 2]}))
    advice = re.search(r"give (--.*)", refusal(f"{EMIT} --design qwik"))[1]
    export = export_for("qwik", advice)
    assert runs_right(export)
    assert header_takes(export)
