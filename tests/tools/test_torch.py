"""Torch7's files and modules, against OpenCV's importer or the rule in nn's source."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from support import ZOO, arrays_of, assert_close, needs_zoo, refusal, run_onnxruntime, shell
from torch_files import Closure, Object, Storage, View, write_t7
from ways import run_every_way


def signed(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


X = signed(2, 4, 7, 10)
PLANES = signed(4)[:, None, None]
TANH, RELU, SAME = Object("Tanh"), Object("ReLU"), Object("Identity")
IN_PLACE = Object("ReLU", inplace=True)
PAIR = Object("ConcatTable", TANH, RELU)


def run(model, sample=X, **style):
    write_t7(model, **style)
    np.save("input.npy", sample)
    return run_every_way(f"net.t7 --shape {'x'.join(map(str, sample.shape))}")


def chain(*modules):
    return Object("Sequential", *modules)


def window(kind, size, stride=(1, 1), pad=(0, 0), **fields):
    sizes = zip(["kH", "kW", "dH", "dW", "padH", "padW"], [*size, *stride, *pad], strict=True)
    return Object(kind, **dict(sizes), **fields)


def conv(kind="SpatialConvolution", shape=(3, 4, 3, 2), **fields):
    sizes = {"nInputPlane": 4, "nOutputPlane": 3, "weight": signed(*shape), "bias": signed(3)}
    return window(kind, (3, 2), (2, 1), (1, 0), **sizes | fields)


def per_plane(**fields):
    """A 1x1 convolution that multiplies each plane by its number in PLANES."""
    return Object(fields.pop("kind"), kW=1, kH=1, nInputPlane=4, nOutputPlane=4, **fields)


def sizes(*numbers):
    return Storage(np.array(numbers))


def norm(**fields):
    return Object("SpatialBatchNormalization", running_mean=signed(4), eps=1e-3, **fields)


AVERAGE = {"divide": True, "count_include_pad": True}
AS_OPENCV = {
    "convolution": conv(),
    "dilated": conv("SpatialDilatedConvolution", dilationH=2, dilationW=2),
    "full": conv("SpatialFullConvolution", (4, 3, 3, 2), adjH=1, adjW=0),
    "floor": window("SpatialMaxPooling", (3, 3), (2, 2), ceil_mode=False),
    "ceil": window("SpatialMaxPooling", (3, 3), (2, 2), ceil_mode=True),
    "last window": window("SpatialMaxPooling", (2, 2), (2, 2), (1, 1), ceil_mode=True),
    "average": window("SpatialAveragePooling", (3, 3), (2, 2), (1, 1), ceil_mode=True, **AVERAGE),
    "norm": norm(running_var=np.geomspace(1e-6, 2, 4), weight=signed(4), bias=signed(4)),
    "norm without weights": norm(running_var=np.geomspace(1e-6, 2, 4)),
    "running_std": norm(running_std=np.geomspace(0.5, 30, 4)),
    "lrn": Object("SpatialCrossMapLRN", size=3, alpha=2, beta=0.6, k=1),
    "spatial dropout": Object("SpatialDropout", p=0.3),
    "reflection": Object("SpatialReflectionPadding", pad_l=1, pad_r=2, pad_t=3, pad_b=0),
    "zeros": Object("SpatialZeroPadding", pad_l=1, pad_r=2, pad_t=3, pad_b=0),
    "nearest": Object("SpatialUpSamplingNearest", scale_factor=2),
    "shave": Object("ShaveImage", size=2),
    "instance": Object(
        "InstanceNormalization", nOutput=4, eps=1e-5, weight=signed(4), bias=signed(4)
    ),
    "depth concat": Object(
        "DepthConcat", TANH, window("SpatialMaxPooling", (3, 5), ceil_mode=False), dimension=2
    ),
}


@pytest.mark.parametrize("name", AS_OPENCV)
def test_module(name):
    ours = run(chain(AS_OPENCV[name]), X[:1])
    net = cv2.dnn.readNetFromTorch("net.t7")
    net.setInput(X[:1])
    assert_close(ours, [net.forward()])


def window_sums(x):
    return x[:, :, :6].reshape(2, 4, 3, 2, 5, 2).sum((3, 5))


def pad(x, axis, before, after, **how):
    return np.pad(x, [(before, after) if i == axis else (0, 0) for i in range(4)], **how)


def graph_of_sum():
    """tanh(x) - relu(x) as nngraph stores it."""
    source = {"mapindex": []}
    left, right = ({"module": module, "mapindex": [source]} for module in (TANH, RELU))
    last = {"module": Object("CSubTable"), "mapindex": [left, right]}
    steps = [source, right, left, last, {"mapindex": [last]}]
    nodes = [Object("nngraph.Node", data=data) for data in steps]
    return Object("gModule", forwardnodes=nodes, outnode=nodes[-1], nInputs=1)


T, R = np.tanh(X), X.clip(0)
LINKS = np.array([[1.0, 2], [4, 1], [3, 2]])
BY_RULE = {
    "old convolution": (
        per_plane(kind="SpatialConvolutionMM", weight=np.diag(signed(4)), padding=1),
        pad(pad(X * PLANES, 2, 1, 1), 3, 1, 1),
    ),
    "groups": (per_plane(kind="cudnn.SpatialConvolution", weight=PLANES, groups=4), X * PLANES),
    "map": (
        Object(
            "SpatialConvolutionMap",
            kW=1,
            kH=1,
            nInputPlane=4,
            nOutputPlane=2,
            connTable=LINKS,
            weight=np.array([2.0, 3, 5]),
        ),
        np.stack([3 * X[:, 3], 2 * X[:, 0] + 5 * X[:, 2]], 1),
    ),
    "no divide": (window("SpatialAveragePooling", (2, 2), (2, 2)), window_sums(X)),
    "cudnn divides": (window("cudnn.SpatialAveragePooling", (2, 2), (2, 2)), window_sums(X) / 4),
    "padding not counted": (
        window(
            "SpatialAveragePooling", (7, 12), (1, 1), (0, 1), divide=True, count_include_pad=False
        ),
        X.mean((2, 3), keepdims=True),
    ),
    "subsampling": (
        window("SpatialSubSampling", (2, 2), (2, 2), nInputPlane=4, weight=PLANES, bias=PLANES),
        (window_sums(X) + 1) * PLANES,
    ),
    "adaptive": (
        Object("SpatialAdaptiveMaxPooling", H=1, W=2),
        X.reshape(2, 4, 1, 7, 2, 5).max((3, 5)),
    ),
    "old dropout": (Object("Dropout", p=0.25), X * 0.75),
    "dropout": (Object("Dropout", p=0.25, v2=True), X),
    "threshold": (Object("Threshold", threshold=0.5, val=0.5), X.clip(0.5)),
    "hard tanh": (Object("HardTanh"), X.clip(-1, 1)),
    "rrelu": (Object("RReLU", lower=0.125, upper=0.375), np.maximum(X, X / 4)),
    "soft plus": (Object("SoftPlus", beta=2), np.log1p(np.exp(2 * X)) / 2),
    "soft sign": (Object("SoftSign"), X / (1 + np.abs(X))),
    "cmul": (Object("CMul", weight=PLANES[None]), X * PLANES),
    "add": (Object("Add", bias=signed(280)), X + signed(280).reshape(4, 7, 10)),
    "normalize": (
        chain(Object("View", size=sizes(-1), numInputDims=3), Object("Normalize", p=2)),
        X.reshape(2, -1) / np.linalg.norm(X.reshape(2, -1), axis=1, keepdims=True),
    ),
    "view": (Object("View", size=sizes(7, 10)), X.reshape(8, 7, 10)),
    "view of all": (Object("View", size=sizes(-1)), X.ravel()),
    "reshape": (Object("Reshape", size=sizes(56, 10)), X.reshape(56, 10)),
    "transpose": (Object("Transpose", permutations=[[2, 3], [3, 4]]), X.transpose(0, 2, 3, 1)),
    "narrow": (Object("Narrow", dimension=4, index=2, length=-3), X[..., 1:-2]),
    "select": (Object("Select", dimension=-2, index=-1), X[:, :, -1]),
    "mean": (Object("Mean", dimension=2, nInputDims=3), X.mean(2)),
    "squeeze": (chain(Object("Unsqueeze", pos=2), Object("Squeeze")), X),
    "padding": (
        Object("Padding", dim=1, nInputDim=3, pad=-2, value=5),
        pad(X, 1, 2, 0, constant_values=5),
    ),
    "pixel shuffle": (
        Object("PixelShuffle", upscaleFactor=2),
        X.reshape(2, 2, 2, 7, 10).transpose(0, 3, 1, 4, 2).reshape(2, 1, 14, 20),
    ),
    "join": (chain(PAIR, Object("JoinTable", dimension=3)), np.concatenate([T, R], 2)),
    "join in a batch": (
        chain(PAIR, Object("JoinTable", dimension=3, nInputDims=3)),
        np.concatenate([T, R], 3),
    ),
    "parallel table": (
        chain(PAIR, Object("ParallelTable", RELU, SAME), Object("CMulTable")),
        T.clip(0) * R,
    ),
    "nested tables": (
        chain(
            Object("ConcatTable", SAME, PAIR),
            Object("FlattenTable"),
            Object("NarrowTable", offset=2, length=2),
            Object("MapTable", Object("Square")),
            Object("SelectTable", index=-2),
        ),
        T * T,
    ),
    "split": (chain(Object("SplitTable", dimension=2), Object("CMaxTable")), X.max(1)),
    "in place after the other readers": (
        chain(Object("ConcatTable", TANH, IN_PLACE), Object("CSubTable")),
        T - R,
    ),
    "nngraph": (graph_of_sum(), T - R),
    "several gpus": (Object("DataParallelTable", TANH, gpuAssignments=[1, 2]), T),
    "checkpoint": ({"epoch": 3, "model": TANH, "criterion": Object("MSECriterion")}, T),
}


@pytest.mark.parametrize("name", BY_RULE)
def test_module_by_rule(name):
    model, expected = BY_RULE[name]
    assert_close(run(model), [expected])
    assert_close(arrays_of("dnn-run net.t7 input.npy"), [expected])


def test_a_table_gives_several_outputs():
    assert_close(run(PAIR), [T, R])


def test_a_parallel_table_takes_several_inputs():
    write_t7(chain(Object("ParallelTable", TANH, RELU), Object("CSubTable")))
    np.save("a.npy", X)
    np.save("b.npy", -X)
    assert_close(arrays_of("dnn-run net.t7 a.npy b.npy"), [T - (-X).clip(0)])


def test_dimensions_count_without_a_batch_for_a_lone_sample():
    scaled = per_plane(kind="SpatialConvolution", weight=np.diag(signed(4)))
    model = Object("Concat", chain(scaled, scaled), TANH, dimension=1)
    assert_close(run(model, X[0]), [np.concatenate([X[0] * PLANES**2, T[0]])])


def test_unpooling_at_any_size():
    pool = window("SpatialMaxPooling", (2, 2), (2, 2))
    write_t7(chain(pool, Object("SpatialMaxUnpooling", pooling=pool)))
    shell("dnn-fold net.t7 -o net.onnx")
    np.save("input.npy", X)
    best = X[:, :, :6].reshape(2, 4, 3, 2, 5, 2).max((3, 5)).repeat(2, 2).repeat(2, 3)
    expected = [np.where(pad(best, 2, 0, 1) == X, X, 0)]
    assert_close(arrays_of("dnn-run net.onnx input.npy"), expected)
    assert_close(run_onnxruntime("net.onnx", X), expected)


STYLES = [{}, {"text": True}, {"long": "i"}, {"versions": False}, {"cuda": True}]


@pytest.mark.parametrize("style", STYLES, ids=str)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_storage(style, dtype):
    """Strided views of one storage, beside cycles, functions and empty things."""
    flat = signed(40).astype(dtype)
    storage = Storage(flat)
    linear = Object(
        "Linear", weight=View(storage, (3, 5), (1, 4), 2), bias=View(storage, (3,), (0,), 39)
    )
    closure = Closure(8, [{"name": "model", "value": linear}])
    linear |= {"hooks": [Closure(6, []), Closure(7, [""]), closure, closure], "self": linear}
    linear["output"] = View(Storage(np.zeros(0, dtype)), (), ())
    model = chain(Object("Reshape", size=sizes(5)), linear)
    weights = flat.astype(np.float32)
    expected = signed(2, 5) @ weights[2:22].reshape(5, 4)[:, :3] + weights[39]
    assert_close(run(model, signed(2, 5), **style), [expected])


def test_text_with_windows_line_ends():
    expected = run(conv(), text=True)
    Path("net.t7").write_bytes(
        b"\xef\xbb\xbf" + Path("net.t7").read_bytes().replace(b"\n", b"\r\n")
    )
    assert_close(arrays_of("dnn-run net.t7 input.npy"), expected)


def endless():
    model = chain(TANH)
    model["modules"].append(model)
    return model


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (
            Object("Linear", weight=View(Storage(signed(14)), (3, 5), (5, 1))),
            "larger than its storage",
        ),
        (conv(shape=(3, 4, 3, 3)), "108 elements where 3x4x3x2"),
        (Object("Threshold", threshold=1, val=0), "jump"),
        (Object("cudnn.SoftMax"), "cudnn.SoftMax"),
        (Object("CAddTable"), "needs a table"),
        (Object("ConcatTable", IN_PLACE, TANH), "'ReLU1' works in place"),
        (chain(TANH, Object("ConcatTable", SAME, IN_PLACE), Object("CAddTable")), "in place"),
        (Object("ConcatTable", TANH, SAME, IN_PLACE), "in place"),
        (Object("ConcatTable", chain(Object("View", size=sizes(-1)), IN_PLACE), TANH), "in place"),
        (chain(PAIR, TANH), "gets a table"),
        (endless(), "contain themselves"),
        ({"data": signed(3)}, "holds 0 networks"),
    ],
)
def test_refusal(model, cause):
    write_t7(model)
    assert cause in refusal("dnn-fold net.t7")


@pytest.mark.parametrize("text", [False, True])
def test_truncated(text):
    write_t7(conv(), text=text)
    data = Path("net.t7").read_bytes()
    for length in range(20, len(data) - 10, 97):
        Path("net.t7").write_bytes(data[:length])
        assert "net.t7: truncated" in refusal("dnn-fold net.t7")


def test_unsupported_classes_are_named_at_once():
    write_t7(chain(TANH, Object("LookupTable"), PAIR, Object("CAddTable"), Object("my.ReLU")))
    line = refusal("dnn-fold net.t7")
    assert "nn.LookupTable" in line and "my.ReLU" in line and line.endswith("--to Tanh1")
    np.save("input.npy", X)
    assert_close(arrays_of("dnn-run net.t7 input.npy --to Tanh1"), [T])


@needs_zoo
@pytest.mark.parametrize("name", ["enet-cityscapes/enet-model.net", "mnist-mlp/model.t7"])
def test_what_is_folded_without_a_shape_runs_in_onnxruntime(name):
    path = ZOO / "torch" / name
    shell(f"dnn-fold {path} -o net.onnx")
    outputs = run_onnxruntime("net.onnx", np.load(path.with_name("input.npy")))
    assert_close(outputs, [np.load(path.with_name("expected.npy"))])
