"""Caffe's layers against OpenCV's importer, or against Caffe's rule where OpenCV has none."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from caffe_files import layer, write_caffemodel, write_prototxt
from support import assert_close, assert_same, refusal, shell
from ways import run_every_way


def signed(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def run(options=""):
    return run_every_way(f"net.prototxt {options}")


def run_opencv(sample):
    net = cv2.dnn.readNetFromCaffe("net.prototxt", "net.caffemodel")
    net.setInput(sample)
    return [net.forward()]


def pooling(options, **wiring):
    return layer("Pooling", f"pooling_param {{ {options} }}", **wiring)


HALF = pooling("pool: AVE kernel_size: 2 stride: 2", tops="half", name="half")
MEANS = pooling("pool: AVE global_pooling: true", tops="means", name="means")
TANH = layer("TanH", tops="t", name="t")
TINY = np.geomspace(1e-7, 3, 4)

AS_OPENCV = {
    "convolution": (
        "Convolution",
        "convolution_param { num_output: 6 group: 2 kernel_h: 3 kernel_w: 2 pad_h: 2 pad_w: 1"
        " stride_h: 1 stride_w: 2 dilation: 2 }",
        [signed(6, 2, 3, 2), signed(6)],
    ),
    "deconvolution": (
        "Deconvolution",
        "convolution_param { num_output: 6 group: 2 kernel_size: 3 stride: 2 pad: 1 }",
        [signed(4, 3, 3, 3), signed(6)],
    ),
    "inner product": (
        "InnerProduct",
        "inner_product_param { num_output: 3 axis: 2 bias_term: false }",
        [signed(3, 70)],
    ),
    "pooling rounds up": ("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", []),
    "a last window in the padding is dropped": (
        "Pooling",
        "pooling_param { kernel_size: 2 stride: 2 pad: 1 }",
        [],
    ),
    "the divisor counts padding but no overhang": (
        "Pooling",
        "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",
        [],
    ),
    "average overhang": ("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 }", []),
    "ceil_mode": ("Pooling", "pooling_param { kernel_size: 3 stride: 2 ceil_mode: false }", []),
    "batch norm": ("BatchNorm", "", [signed(4), TINY, [999.0]]),
    "scale without a bias": ("Scale", "", [signed(4)]),
    "scale": ("Scale", "scale_param { bias_term: true }", [signed(4), signed(4)[::-1]]),
    "lrn": ("LRN", "lrn_param { local_size: 3 alpha: 2 beta: 0.6 }", []),
    "lrn within": ("LRN", "lrn_param { local_size: 3 alpha: 2 norm_region: WITHIN_CHANNEL }", []),
    "negative slope": ("ReLU", "relu_param { negative_slope: 0.3 }", []),
    "prelu": ("PReLU", "", [signed(4)]),
    "power": ("Power", "power_param { power: 2 scale: 3 shift: -1 }", []),
    "exp": ("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }", []),
    "bnll": ("BNLL", "", []),
    "dropout": ("Dropout", "dropout_param { dropout_ratio: 0.3 }", []),
    "mvn": ("MVN", "", []),
    "mvn across": ("MVN", "mvn_param { across_channels: true normalize_variance: false }", []),
    "normalize": (
        "Normalize",
        "norm_param { across_spatial: false channel_shared: false }",
        [signed(4)],
    ),
    "shuffle": ("ShuffleChannel", "shuffle_channel_param { group: 2 }", []),
    "permute": ("Permute", "permute_param { order: 0 order: 2 order: 3 order: 1 }", []),
    "reshape": ("Reshape", "reshape_param { shape { dim: 0 dim: -1 dim: 5 } }", []),
    "interp": ("Interp", "interp_param { height: 9 width: 23 }", []),
    "softmax": ("Softmax", "", []),
}


@pytest.mark.parametrize("name", AS_OPENCV)
def test_layer(name):
    kind, options, blobs = AS_OPENCV[name]
    sample = write_prototxt(layer(kind, options))
    write_caffemodel({"it": blobs})
    assert_close(run(), run_opencv(sample))


@pytest.mark.parametrize(
    "layers",
    [
        [TANH, layer("Eltwise", "eltwise_param { coeff: 2 coeff: -0.5 }", "x t")],
        [TANH, layer("Eltwise", "eltwise_param { operation: MAX }", "x t")],
        [HALF, layer("Crop", "crop_param { offset: 1 offset: 3 }", "x half")],
        [
            MEANS,
            layer("Flatten", "", "means", "flat", "flat"),
            layer("Scale", "scale_param { axis: 0 }", "x flat"),
        ],
    ],
    ids=["coeff", "max", "crop", "scale"],
)
def test_several_bottoms(layers):
    sample = write_prototxt(*layers)
    write_caffemodel({})
    assert_close(run(), run_opencv(sample))


SLOPES = signed(4)[:, None, None]

BY_RULE = {
    "transpose": (
        layer("InnerProduct", "inner_product_param { num_output: 3 transpose: true }"),
        [signed(280, 3), signed(3)],
        lambda x: x.reshape(1, -1) @ signed(280, 3) + signed(3),
    ),
    "round_mode": (
        pooling("kernel_size: 2 stride: 2 round_mode: FLOOR"),
        [],
        lambda x: x[:, :, :6].reshape(1, 4, 3, 2, 5, 2).max((3, 5)),
    ),
    "a window outside is kept without padding": (
        pooling("kernel_size: 1 stride: 2"),
        [],
        lambda x: np.pad(
            x[..., ::2, ::2], [(0, 0)] * 3 + [(0, 1)], constant_values=np.finfo("f4").min
        ),
    ),
    "a third blob of zero": (
        layer("BatchNorm"),
        [signed(4), TINY, [0.0]],
        lambda x: x / np.float32(1e-5**0.5),
    ),
    "k within a channel": (
        layer("LRN", "lrn_param { local_size: 1 k: 9 beta: 1 norm_region: WITHIN_CHANNEL }"),
        [],
        lambda x: x / (1 + x * x),
    ),
    "BN": (
        layer("BN", "bn_param { bn_mode: INFERENCE }"),
        [signed(4), signed(4)[::-1]],
        lambda x: x * SLOPES + SLOPES[::-1],
    ),
    "depthwise": (
        layer("ConvolutionDepthwise", "convolution_param { num_output: 4 kernel_size: 1 }"),
        [signed(4), signed(4)],
        lambda x: x * SLOPES + SLOPES,
    ),
    "upsample": (
        layer("Upsample", "upsample_param { scale: 3 }"),
        [],
        lambda x: x.repeat(3, 2).repeat(3, 3),
    ),
    "axpy": (
        TANH + MEANS + layer("Axpy", "", "means x t"),
        [],
        lambda x: x.mean((2, 3), keepdims=True) * x + np.tanh(x),
    ),
    "log": (layer("Log", "log_param { base: 10 shift: 9 }"), [], lambda x: np.log10(x + 9)),
    "swish": (layer("Swish", "swish_param { beta: 2 }"), [], lambda x: x / (1 + np.exp(-2 * x))),
    "clip": (layer("Clip", "clip_param { min: -1 max: 0.5 }"), [], lambda x: x.clip(-1, 0.5)),
    "relu6": (layer("ReLU6"), [], lambda x: x.clip(0, 6)),
    "tile": (layer("Tile", "tile_param { axis: 2 tiles: 3 }"), [], lambda x: np.tile(x, (3, 1))),
    "reduction": (
        layer("Reduction", "reduction_param { axis: 2 operation: ASUM coeff: 2 }"),
        [],
        lambda x: 2 * np.abs(x).sum((2, 3)),
    ),
}


@pytest.mark.parametrize("name", BY_RULE)
def test_layer_by_rule(name):
    text, blobs, rule = BY_RULE[name]
    sample = write_prototxt(text)
    write_caffemodel({"it": blobs})
    assert_close(run(), [rule(sample)])


def test_a_third_blob_of_zero_gets_a_note():
    write_prototxt(layer("BatchNorm"))
    write_caffemodel({"it": [signed(4), TINY, [0.0]]})
    assert b"third blob is 0" in shell("dnn-fold net.prototxt -o net.onnx").stderr


def test_unpooling():
    sample = write_prototxt(
        pooling("kernel_size: 2 stride: 2", tops="best mask", name="pool"),
        layer("Upsample", "upsample_param { scale: 2 pad_out_h: true }", "best mask"),
    )
    blocks = np.pad(sample, [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=-9)
    best = blocks.reshape(1, 4, 4, 2, 5, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)[:, :, :7]
    assert_same(run(), [np.where(sample == best, sample, 0)])


def test_later_readers_get_what_was_written_in_place():
    sample = write_prototxt(
        TANH,
        layer("Power", "power_param { scale: 2 }", "t", "before", "before"),
        layer("ReLU", "", "t", "t"),
        layer("Eltwise", "", "before t", "y", "sum"),
    )
    assert_close(run(), [2 * np.tanh(sample) + np.tanh(sample).clip(0)])


V1 = """
input: "x" input_dim: 1 input_dim: 4 input_dim: 7 input_dim: 10
layers { name: "conv" type: CONVOLUTION bottom: "x" top: "conv" blobs_lr: 1 weight_decay: 0
         convolution_param { num_output: 3 kernel_size: 3 } }
layers { name: "relu" type: RELU bottom: "conv" top: "conv" }
layers { name: "pool" type: POOLING bottom: "conv" top: "pool"
         pooling_param { pool: MAX kernel_size: 2 stride: 2 } }
layers { name: "dense" type: INNER_PRODUCT bottom: "pool" top: "dense"
         inner_product_param { num_output: 5 } }
layers { name: "drop" type: DROPOUT bottom: "dense" top: "dense" }
layers { name: "prob" type: SOFTMAX bottom: "dense" top: "prob" }
"""
V1_WEIGHTS = {"dense": [signed(5, 36) / 9, signed(5)], "conv": [signed(3, 4, 3, 3), signed(3)]}


@pytest.mark.parametrize("style", ["v0", "v1", "v2", "double"])
def test_v1_prototxt_with_any_caffemodel(style):
    sample = write_prototxt()
    Path("net.prototxt").write_text(V1)
    write_caffemodel(V1_WEIGHTS)
    expected = run_opencv(sample)
    write_caffemodel({"unused": [signed(2)]} | V1_WEIGHTS, style)
    assert_close(run(), expected)


@pytest.mark.parametrize("style", ["v1", "v2"])
def test_truncated_caffemodel_names_the_layer_where_it_ends(style):
    Path("net.prototxt").write_text(V1)
    write_caffemodel(V1_WEIGHTS, style)
    Path("net.caffemodel").write_bytes(Path("net.caffemodel").read_bytes()[:300])
    line = refusal("dnn-fold net.prototxt")
    assert "net.caffemodel: layer 'dense': truncated" in line and "conv" not in line


@pytest.mark.parametrize("blobs", [[], [signed(5)], [signed(4), signed(4)]])
def test_weights_that_do_not_fit(blobs):
    write_prototxt(layer("Scale"))
    write_caffemodel({"it": blobs})
    assert "layer 'it' (Scale): net.caffemodel does not fit" in refusal("dnn-fold net.prototxt")


def test_weights_of_two_layers_with_one_name_are_refused():
    write_prototxt(layer("Scale", tops="t"), layer("Scale", bottoms="t"))
    write_caffemodel({"it": [signed(4)]})
    Path("net.caffemodel").write_bytes(Path("net.caffemodel").read_bytes() * 2)
    assert "net.caffemodel has several layers of this name" in refusal("dnn-fold net.prototxt")


def test_a_layer_without_weights_may_share_a_name():
    sample = write_prototxt(layer("Scale"), layer("ReLU", bottoms="y"))
    write_caffemodel({"it": [signed(4)]})
    assert_close(run(), [(sample * SLOPES).clip(0)])


@pytest.mark.parametrize(("phase", "runs"), [("0", False), ("1", True)])
def test_a_phase_may_be_a_number(phase, runs):
    sample = write_prototxt(TANH, layer("ReLU", f"include {{ phase: {phase} }}", "t", "t"))
    assert_close(run(), [np.tanh(sample).clip(0 if runs else -1)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (layer("BatchNorm", "batch_norm_param { use_global_stats: false }"), "use_global_stats"),
        (layer("BN"), "bn_mode"),
        (layer("ReLU", "include { phase: test }"), "must be TRAIN or TEST"),
        (layer("Dropout", "phase: TRAIN"), "phase: TRAIN"),
        (layer("BatchNorm", "phase: TRAIN"), "phase: TRAIN"),
        (pooling("pool: STOCHASTIC kernel_size: 2"), "STOCHASTIC"),
        (pooling("pool: AVE kernel_size: 1 stride: 2"), "outside"),
        (layer("ReLU", "relu_param { made_up: 1 }"), "made_up"),
        (TANH + layer("Upsample", "", "x t"), "no indices"),
    ],
)
def test_refusal(text, cause):
    write_prototxt(text)
    assert cause in refusal("dnn-fold net.prototxt --random-weights")


def test_a_training_file_runs_with_the_cut_that_is_named():
    sample = write_prototxt()
    Path("net.prototxt").write_text(
        layer("Data", "include { phase: TRAIN }", "", "x label", "train")
        + layer("Data", "include { phase: TEST }", "", "x label", "test")
        + TANH
        + layer("Accuracy", "", "t label", "accuracy", "accuracy")
        + layer("SoftmaxWithLoss", "", "t label", "loss", "loss")
    )
    assert "--shape" in refusal("dnn-fold net.prototxt")
    line = refusal("dnn-fold net.prototxt --shape 1x4x7x10")
    assert "Accuracy" in line and "SoftmaxWithLoss" in line and line.endswith("--to t")
    assert_close(run("--shape 1x4x7x10 --to t"), [np.tanh(sample)])
