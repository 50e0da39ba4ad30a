"""What the tools write is valid in its opset, and loads in other runtimes as they come."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from benchmarks.peers import load_opencv, load_openvino
from graphs import Graph, RandomGraph
from onnx import TensorProto, helper
from onnx_models import ints, kinds_in, noise
from support import FASHION, arrays_of, assert_close, refusal, run_onnxruntime, shell, sqnr

SHAPE = (1, 4, 6, 9)
TWICE = np.array([1.0, 1, 2, 2])


def load_default_onnxruntime(path, _threads):
    session = onnxruntime.InferenceSession(path)
    return lambda sample: session.run(None, {session.get_inputs()[0].name: sample})[0]


RUNTIMES = [load_default_onnxruntime, load_openvino, load_opencv]


def opset_of(path):
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == helper.find_min_ir_version_for(model.opset_import)
    return model.opset_import[0].version


def layer(kind, *constants, **attributes):
    return lambda graph: graph.add(kind, "input", *constants, **attributes)


def uneven_split(graph):
    graph.nodes.append(helper.make_node("Split", ["input"], ["a", "b"], axis=3, num_outputs=2))
    return graph.add("Concat", "b", "a", axis=3)


def round_trip_without_zero_point(graph):
    scale = np.array(0.1)
    levels = graph.add("QuantizeLinear", "input", scale, output_dtype=TensorProto.INT8, saturate=1)
    return graph.add("DequantizeLinear", levels, scale, block_size=0)


RESPELLED = {
    "average pool": layer("AveragePool", kernel_shape=[2, 2], dilations=[1, 1]),
    "batch norm": layer("BatchNormalization", *np.abs(noise(4, 4)), training_mode=0),
    "gelu": layer("Gelu"),
    "gelu by tanh": layer("Gelu", approximate="tanh"),
    "hard swish": layer("HardSwish"),
    "layer norm": layer("LayerNormalization", noise(9), noise(9, seed=1), epsilon=0.1),
    "layer norm of planes": layer("LayerNormalization", noise(6, 9), axis=2),
    "mish": layer("Mish"),
    "pad": layer("Pad", ints(1, 0, 2, 3), "", ints(-1, 2)),
    "quantize": round_trip_without_zero_point,
    "reduce": layer("ReduceMean", ints(-1, 2), noop_with_empty_axes=1),
    "reduce all": layer("ReduceMax"),
    "reshape": layer("Reshape", ints(1, 24, 9), allowzero=1),
    "resize by scales": layer("Resize", "", np.array([1.5, 2]), axes=[3, 2], mode="linear"),
    "resize to sizes": layer("Resize", "", "", ints(5), axes=[2], antialias=0),
    "split": uneven_split,
    "swish": lambda graph: graph.add("Mul", "input", graph.add("Sigmoid", "input")),
}


def save(build):
    graph = Graph(SHAPE)
    graph.save("model.onnx", build(graph))
    np.save("input.npy", noise(*SHAPE))
    return noise(*SHAPE)


@pytest.mark.parametrize("name", RESPELLED)
def test_every_opset_means_the_same(name):
    sample = save(RESPELLED[name])
    expected = run_onnxruntime("model.onnx", sample)
    for opset in range(13, 23):
        shell(f"dnn-fold model.onnx --opset {opset} -o written.onnx")
        assert opset_of("written.onnx") == opset
        assert_close(run_onnxruntime("written.onnx", sample), expected)
        assert_close(arrays_of("dnn-run written.onnx input.npy"), expected)


def test_the_latest_opsets_are_valid():
    RandomGraph(0).save("model.onnx")
    for opset in range(23, min(onnx.defs.onnx_opset_version(), 29) + 1):
        shell(f"dnn-fold model.onnx --opset {opset} -o written.onnx")
        assert opset_of("written.onnx") == opset


@pytest.mark.parametrize("name", ["gelu", "hard swish", "layer norm", "mish"])
def test_what_is_spelled_out_folds_back(name):
    save(RESPELLED[name])
    shell("dnn-fold model.onnx --opset 13 | dnn-fold --opset 21 -o again.onnx")
    assert kinds_in("again.onnx") == kinds_in("model.onnx")


@pytest.mark.parametrize(
    ("build", "least"),
    [
        (layer("AveragePool", kernel_shape=[2, 2], dilations=[2, 1]), 19),
        (layer("Pad", ints(0, 0, 1, 1, 0, 0, 1, 1), mode="wrap"), 19),
        (layer("Resize", "", TWICE, coordinate_transformation_mode="half_pixel_symmetric"), 19),
        (layer("Resize", "", 1 / TWICE, mode="linear", antialias=1), 18),
        (layer("ReduceL1", noop_with_empty_axes=1), 18),
        (layer("QuantizeLinear", np.array(0.1), np.array(0, np.int16)), 21),
    ],
)
def test_what_an_opset_lacks_is_refused_with_the_one_that_has_it(build, least):
    save(build)
    line = refusal(f"dnn-fold model.onnx --opset {least - 1} -o written.onnx")
    assert "model.onnx: layer '" in line
    assert line.endswith(f"needs --opset {least} or more")
    shell(f"dnn-fold model.onnx --opset {least} -o written.onnx")
    assert opset_of("written.onnx") == least
    shell("dnn-fold model.onnx -o written.onnx")
    assert opset_of("written.onnx") == max(least, 19)


@pytest.mark.parametrize("opset", [12, 30])
def test_an_opset_out_of_range_is_refused(opset):
    assert "from 13 to 29" in refusal(f"dnn-fold {FASHION}/model.onnx --opset {opset} -o a.onnx")


def test_a_name_of_another_format_gets_a_note():
    assert b"the .onnx format" in shell(f"dnn-fold {FASHION}/model.onnx -o net.tflite").stderr


@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
def test_a_dilated_pool_in_ceil_mode_loads_in_onnxruntime(kind):
    window = {"kernel_shape": [2, 2], "dilations": [3, 1], "strides": [2, 2], "pads": [0, 1, 1, 1]}
    sample = save(layer(kind, ceil_mode=1, **window))
    expected = load_default_onnxruntime("model.onnx", 1)(sample)
    shell("dnn-fold model.onnx -o written.onnx")
    assert_close(run_onnxruntime("written.onnx", sample), [expected])


@pytest.mark.parametrize("load", RUNTIMES)
def test_a_resize_without_a_mode_loads(load):
    sample = save(layer("Resize", "", TWICE))
    shell("dnn-fold model.onnx -o written.onnx")
    assert_close([load("written.onnx", 1)(sample)], [sample.repeat(2, 2).repeat(2, 3)])


def test_an_unpooling_loads_in_opencv():
    def unpool(graph):
        window = {"kernel_shape": [3, 3], "strides": [3, 3], "pads": [0, 0, 0, 0]}
        graph.nodes.append(helper.make_node("MaxPool", ["input"], ["most", "places"], **window))
        return graph.add("MaxUnpool", "most", "places", **window)

    sample = save(unpool)
    shell("dnn-fold model.onnx -o written.onnx")
    assert_close([load_opencv("written.onnx", 1)(sample)], run_onnxruntime("model.onnx", sample))


@pytest.mark.parametrize("load", RUNTIMES)
@pytest.mark.parametrize("opset", ["", "--opset 13", "--opset 17"])
@pytest.mark.parametrize("scheme", [None, "shift", "qformat", "affine"])
def test_a_classifier_runs_in_other_runtimes(scheme, opset, load):
    command = f"dnn-fold {FASHION}/model.onnx --mean 0 --std 255"
    if scheme:
        command += f" | dnn-quantize - {FASHION}/samples --no-tuning --scheme {scheme}"
    shell(f"{command} | dnn-plan {opset} -o written.onnx")
    assert opset_of("written.onnx") == int(opset[-2:] or 19)
    sample = np.abs(noise(1, 1, 28, 28)) / 4
    np.save("input.npy", sample)
    result = shell("dnn-run written.onnx input.npy -o ours.npy")
    assert b"planning again" not in result.stderr
    theirs = load("written.onnx", 1)(sample)
    assert theirs.shape == (1, 10)
    if not scheme:  # their integer kernels can saturate, so those are only run
        assert sqnr(theirs, np.load("ours.npy")) > 80


@pytest.mark.parametrize("weight_bits", [8, 32])
def test_a_quantized_token_layer_loads_in_onnxruntime(weight_bits):
    graph = Graph((1, 7, 6))
    bias = graph.constant(noise(6, seed=1))
    tokens = "input"
    for seed in (2, 3):
        tokens = graph.add("Add", graph.add("MatMul", tokens, noise(6, 6, seed=seed)), bias)
        tokens = graph.add("Relu", tokens)
    graph.save("model.onnx", tokens)
    samples = noise(20, 7, 6)
    np.save("samples.npy", samples)
    Path("table.txt").write_text(f"layer bits_w\n2 {weight_bits}\n")
    shell("dnn-quantize model.onnx samples.npy --formats table.txt --opset 21 -o written.onnx")
    theirs = load_default_onnxruntime("written.onnx", 1)(samples[:1])
    assert sqnr(theirs, run_onnxruntime("model.onnx", samples[:1])[0]) > 20
