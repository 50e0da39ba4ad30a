"""Comparisons, arithmetic in every type, casts and computed indices, against ONNX Runtime."""

import os

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto, helper, numpy_helper
from onnx_models import add_input, ints, kinds_in, noise
from support import (
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    npy_bytes,
    refusal,
    run_onnxruntime,
    run_onnxruntime_on_each,
    shell,
)

SEEDS = int(os.environ.get("DNN_SEEDS", "12"))
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
IMAGE = [1, 3, 9, 5]


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def assert_alike(actual, expected, tolerance=1e-5):
    """Integers must be equal, and floats close or the same special value."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if theirs.dtype.kind == "f":
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * largest)
        else:
            np.testing.assert_array_equal(ours, theirs)


class Fed(Graph):
    """A graph whose inputs are the arrays that are fed to it."""

    def __init__(self, opset=21):
        super().__init__([], opset)
        self.inputs, self.samples = [], []

    def feed(self, array):
        array = np.asarray(array)
        self.samples.append(array)
        return add_input(self, f"input{len(self.inputs)}", array.shape, code_of(array.dtype))

    def write(self, *outputs):
        self.save("model.onnx", *outputs)
        with open("input.npy", "wb") as file:
            file.write(npy_bytes(*self.samples))

    def check(self, *outputs, expected=None, tolerance=1e-5):
        """Under two plans, and with the inputs as constants, which are worked out on load."""
        self.write(*outputs)
        expected = expected or run_onnxruntime("model.onnx", *self.samples)
        ours = arrays_of("dnn-run model.onnx input.npy")
        assert_alike(ours, expected, tolerance)
        banded = "dnn-fold model.onnx | DNN_POISON=1 dnn-run - input.npy --smallest"
        assert_alike(arrays_of(banded), ours, 0)
        model = onnx.load("model.onnx")
        for port, sample in zip(self.inputs, self.samples, strict=True):
            model.graph.initializer.append(numpy_helper.from_array(sample, port.name))
        model.graph.ClearField("input")
        model.graph.input.append(helper.make_tensor_value_info("idle", TensorProto.FLOAT, [1]))
        model.graph.node.append(helper.make_node("Neg", ["idle"], ["other"]))
        model.graph.output.append(helper.make_tensor_value_info("other", TensorProto.FLOAT, [1]))
        onnx.save(model, "constant.onnx")
        np.save("idle.npy", np.float32([0]))
        assert_alike(arrays_of("dnn-run constant.onnx idle.npy")[:-1], expected, tolerance)


def whole_range(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    array = np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype)
    array.flat[:2] = limits.min, limits.max
    return array


def between(low, high, *shape, dtype=np.int64):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap(dtype):
    a, b = whole_range(dtype, *IMAGE), whole_range(dtype, 3, 1, 5, seed=1) | 1
    b.flat[-1] = a[0, -1, 0, -1] = 7
    b[b.astype(np.int64) == -1] = 3
    rest = np.fmod(a, b)
    by_definition = {
        "Add": a + b,
        "Sub": a - b,
        "Mul": a * b,
        "Div": (a - rest) // b,
        "Mod": a % b,
        "Max": np.maximum(a, b),
        "Min": np.minimum(a, b),
        "Equal": a == b,
        "Less": a < b,
        "LessOrEqual": a <= b,
        "Greater": a > b,
        "GreaterOrEqual": a >= b,
        "BitwiseAnd": a & b,
        "BitwiseOr": a | b,
        "BitwiseXor": a ^ b,
    }
    graph = Fed()
    x, y = graph.feed(a), graph.feed(b)
    outputs = [graph.add(kind, x, y) for kind in by_definition]
    outputs += [graph.add("Mod", x, y, fmod=1), graph.add("Abs", x), graph.add("BitwiseNot", x)]
    limits = np.array([5, np.iinfo(dtype).max - 1], dtype)
    outputs += [graph.add("Clip", x, *limits), graph.add("ReduceMax", x, ints(2))]
    others = [rest, np.abs(a), ~a, np.clip(a, *limits), a.max(2, keepdims=True)]
    graph.check(*outputs, expected=[*by_definition.values(), *others])


def test_special_floats_and_logic():
    graph = Fed()
    special = np.float32([0, -0.0, 1, -1.5, np.inf, -np.inf, np.nan])
    x, y = graph.feed(special[None, :, None]), graph.feed(special[None, None])
    tests = ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]
    outputs = [graph.add(kind, x, y) for kind in tests]
    outputs += [graph.add(kind, outputs[2], outputs[4]) for kind in ("And", "Or", "Xor")]
    outputs += [graph.add("Not", outputs[0]), graph.add("IsNaN", x), graph.add("IsInf", x)]
    outputs += [graph.add("IsInf", x, detect_negative=0), graph.add("IsInf", x, detect_positive=0)]
    graph.check(*outputs, graph.add("Mod", x, y, fmod=1))


@pytest.mark.parametrize("source", [*INTEGERS, "bool", "float32", "float64"])
def test_casts(source):
    graph = Fed()
    if source in INTEGERS:
        x = graph.feed(whole_range(source, *IMAGE))
    else:
        x = graph.feed((40 * np.maximum(noise(*IMAGE), 0)).astype(source))
    targets = [*INTEGERS, "bool", "float32", "float64"]
    outputs = [graph.add("Cast", x, to=code_of(target)) for target in targets]
    doubled = [graph.add("Add", outputs[index], outputs[index]) for index in (4, 6, 9, 10)]
    graph.check(*outputs, *doubled, graph.add("CastLike", 2.5, outputs[4]), tolerance=0)


def test_doubles_keep_their_digits():
    graph = Fed()
    x = graph.add("Mul", graph.feed(np.float64(noise(*IMAGE))), graph.feed(np.float64([np.pi])))
    outputs = [graph.add(kind, x, axis=1) for kind in ("Softmax", "LogSoftmax")]
    outputs += [graph.add("ReduceMean", x, ints(1, 3)), graph.add("Exp", x)]
    graph.check(*outputs, tolerance=1e-13)


def test_functions_on_the_cpu_and_on_a_device():
    graph = Fed(opset=19)
    x = graph.feed(np.tanh(noise(*IMAGE)))
    kinds = ["Acos", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan"]
    outputs = [graph.add(kind, x) for kind in kinds]
    outputs += [graph.add("Acosh", graph.add("Add", x, 2.0)), graph.add("Shrink", x, bias=0.2)]
    outputs += [graph.add("CumSum", x, np.int64(2)), graph.add("Less", x, 0.0)]
    outputs += [graph.add("GatherElements", x, graph.add("ArgMax", x, axis=2), axis=2)]
    graph.check(*outputs)
    on_device = arrays_of("dnn-run model.onnx input.npy --backend opencl --smallest")
    assert_alike(on_device, run_onnxruntime("model.onnx", *graph.samples))


@pytest.mark.parametrize("dtype", ["float32", "int32", "float64"])
def test_reductions_and_running_sums(dtype):
    graph = Fed()
    x = graph.feed(between(-2, 4, *IMAGE, dtype=dtype))
    kinds = ["Prod", "Sum", "Min", "Max", "L1", "SumSquare"] + ["LogSumExp"] * (dtype != "int32")
    outputs = [
        graph.add(f"Reduce{kind}", x, axes, keepdims=len(axes) % 2)
        for kind in kinds
        for axes in (ints(1), ints(-2), ints(0, 1, 3), ints(0, 3))
    ]
    for axis, flag in [(1, 0), (1, 1), (2, 1), (-1, 0)]:
        outputs += [
            graph.add("ArgMax", x, axis=axis, select_last_index=flag),
            graph.add("ArgMin", x, axis=axis, select_last_index=flag, keepdims=0),
            graph.add("CumSum", x, np.int64(axis), exclusive=flag, reverse=axis % 2),
        ]
    graph.check(*outputs)


def test_log_sum_exp_of_huge_and_infinite_terms():
    graph = Fed()
    x = graph.feed(np.float32([[[1000, 1000], [-np.inf, -np.inf], [-np.inf, 3], [np.inf, 1]]]))
    expected = np.float32([[1000 + np.log(2), -np.inf, 3, np.inf]])
    graph.check(graph.add("ReduceLogSumExp", x, ints(2), keepdims=0), expected=[expected])


def test_position_on_a_long_axis():
    graph = Fed()
    graph.check(graph.add("ArgMax", graph.feed(np.arange(70000.0, dtype="f")[None]), axis=1))


@pytest.mark.parametrize(("opset", "axis"), [(11, 2), (13, 1), (13, -1)])
def test_hardmax_with_ties(opset, axis):
    graph = Fed(opset)
    graph.check(graph.add("Hardmax", graph.feed(between(0, 3, *IMAGE, dtype="f")), axis=axis))


def test_clip_with_computed_limits_is_no_epilogue():
    graph = Fed()
    features = graph.add("Conv", graph.feed(noise(*IMAGE)), noise(4, 3, 1, 1))
    low, high = graph.feed(np.float32(0.25)), graph.feed(np.float32(1.5))
    outputs = [graph.add("Clip", graph.add("Relu", graph.add("Add", features, 1.0)), low, high)]
    outputs += [graph.add("Clip", graph.add("Mul", features, 2.0), "", high)]
    graph.write(*outputs, graph.add("Clip", features, high, low))
    assert_alike(
        arrays_of("dnn-run model.onnx input.npy"), run_onnxruntime("model.onnx", *graph.samples)
    )


@pytest.mark.parametrize("shape", [[4, 7], [1, 1, 6], [1, 6, 1], IMAGE])
def test_triangles(shape):
    graph = Fed()
    x, k = graph.feed(noise(*shape)), graph.feed(np.int64(-1))
    outputs = [graph.add("Trilu", x), graph.add("Trilu", x, k), graph.add("Trilu", x, k, upper=0)]
    signs = graph.add("Cast", graph.add("Sign", x), to=TensorProto.INT64)
    graph.check(*outputs, graph.add("Trilu", signs, np.int64(2), upper=0))


@pytest.mark.parametrize(
    ("shape", "axis"), [([1, 9, 5], 1), ([1, 9], -1), ([6], 0), ([1, 4, 3], -2)]
)
def test_one_hot_leaves_out_what_is_out_of_range(shape, axis):
    graph = Fed()
    indices = graph.feed(between(-6, 7, *shape))
    graph.check(graph.add("OneHot", indices, np.int64(4), [-1.0, 2.5], axis=axis))


def random_view(graph, random, array):
    """Feeds the array so that its elements lie in another order, some axes backwards."""
    if array.ndim == 0:
        return graph.feed(array)
    order = random.permutation(array.ndim)
    axis = int(random.integers(array.ndim))
    stored = graph.feed(np.flip(array, axis).transpose(order).copy())
    flipped = graph.add("Transpose", stored, perm=np.argsort(order).tolist())
    return graph.add("Slice", flipped, ints(-1), ints(-99), ints(axis), ints(-1))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_gathers_and_scatters(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 6, random.integers(1, 5)).tolist()
    rank, axis = len(shape), int(random.integers(len(shape)))
    dtype = random.choice(["float32", "int64", "int32"])
    graph = Fed()

    def numbers(sizes):
        return random_view(graph, random, random.integers(-3, 4, sizes).astype(dtype))

    def places(outer, sizes):
        sizes = np.array(sizes)
        return random_view(graph, random, random.integers(-sizes, sizes, [*outer, *sizes.shape]))

    data = numbers(shape)
    outer = random.integers(1, 4, random.integers(0, 3)).tolist()
    outputs = [graph.add("Gather", data, places(outer, shape[axis]), axis=axis)]
    part = [int(random.integers(1, size + 1)) for size in shape]
    part[axis] = int(random.integers(1, 7))
    indices = places(part, shape[axis])
    outputs += [graph.add("GatherElements", data, indices, axis=axis - rank)]
    depth = int(random.integers(1, rank - axis + 1))
    slices = places(shape[:axis] + outer, shape[axis : axis + depth])
    outputs += [graph.add("GatherND", data, slices, batch_dims=axis)]
    slices = places(outer, shape[:depth])
    for how in ("none", "add", "mul", "max", "min"):
        outputs += [
            graph.add("ScatterElements", data, indices, numbers(part), axis=axis, reduction=how),
            graph.add("ScatterND", data, slices, numbers(outer + shape[depth:]), reduction=how),
        ]
    graph.check(*outputs, tolerance=0)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_chains_of_masks_and_indices(seed):
    """Whole numbers, so that no rounding decides a comparison."""
    random = np.random.default_rng(seed)
    shape = random.integers(2, 7, random.integers(2, 5)).tolist()
    shape[0] = 1
    graph = Fed()
    values = [graph.feed(random.integers(-9, 10, shape).astype(np.float32))]

    def cast(name, dtype):
        return graph.add("Cast", name, to=code_of(dtype))

    for _ in range(8):
        x, y = values[-1], random.choice(values).item()
        axis = int(random.integers(1, len(shape)))
        reduced = graph.add("ReduceMax", y, ints(axis))
        spread = graph.add("Expand", reduced, ints(*shape))
        best = graph.add("ArgMin", y, axis=axis)
        places = graph.add("Mod", graph.add("Add", cast(x, "int64"), best), ints(shape[axis]))
        sums = graph.add("CumSum", cast(x, "int32"), np.int64(axis))
        flags = graph.add("Less", graph.add("Expand", best, ints(*shape)), ints(1))
        choices = [
            graph.add("Where", graph.add("Equal", y, spread), y, graph.add("Neg", x)),
            graph.add("Add", x, cast(flags, "float32")),
            graph.add("GatherElements", y, places, axis=axis),
            graph.add("ScatterElements", x, best, reduced, axis=axis, reduction="add"),
            cast(graph.add("Div", sums, np.int32(-2)), "float32"),
            graph.add("Sub", graph.add("Trilu", x), spread),
        ]
        values.append(random.choice(choices).item())
    graph.check(values[-1], values[4], tolerance=0)


@pytest.mark.parametrize("options", ["", "--smallest", "--backend opencl"])
@pytest.mark.parametrize("index", [5, -6, 2**40, -(2**63)])
def test_an_index_out_of_range_fails_the_run(index, options):
    graph = Fed()
    graph.write(graph.add("Gather", noise(5, 3), graph.feed(ints(0, 4, index)[None])))
    message = shell(f"dnn-run model.onnx input.npy {options}", status=2).stderr.decode()
    assert f"layer 'gather0': index {index} is outside an axis of 5" in message


def test_a_scatter_out_of_range_fails_the_run():
    graph = Fed()
    graph.write(graph.add("ScatterND", noise(3, 4), graph.feed(ints(2, 4)[None]), [1.0]))
    assert "index 4 is outside an axis of 4" in refusal("dnn-run model.onnx input.npy")


@pytest.mark.parametrize("kind", ["Div", "Mod"])
def test_an_integer_division_by_zero_fails_the_run(kind):
    graph = Fed()
    graph.write(graph.add(kind, ints(7), graph.feed(ints(3, 0)[None])))
    assert "an integer is divided by zero" in refusal("dnn-run model.onnx input.npy")


def test_the_lowest_integer_divided_by_minus_one_wraps():
    graph = Fed()
    x, y = graph.feed(ints(-(2**63))), graph.feed(ints(-1))
    graph.check(graph.add("Div", x, y), graph.add("Mod", x, y), expected=[ints(-(2**63)), ints(0)])


def test_a_fill_that_float32_would_round_is_refused():
    graph = Fed()
    graph.write(graph.add("Pad", graph.feed(ints(1, 2)), ints(1, 0), np.int64(2**31 - 1)))
    assert "float32 cannot hold" in refusal("dnn-run model.onnx input.npy")


def test_a_palette_is_looked_up_by_bands():
    graph = Graph([1, 3, 24, 8])
    classes = graph.add("ArgMax", graph.add("Conv", "input", noise(6, 3, 3, 3)), axis=1, keepdims=0)
    graph.save("model.onnx", graph.add("Gather", noise(6, 64), classes))
    layers = json_of("dnn-plan model.onnx --smallest --json")["layers"]
    assert next(layer["steps"] for layer in layers if layer["operation"] == "take") > 1


def test_samples_look_up_a_table_one_at_a_time():
    graph = Fed()
    add_input(graph, "tokens", ["batch", 6], TensorProto.INT64)
    graph.save("model.onnx", graph.add("Gather", noise(9000, 4), "tokens"))
    tokens = between(0, 9000, 5, 6)
    np.save("input.npy", tokens)
    ours = arrays_of("dnn-run model.onnx input.npy --smallest")
    assert_same(ours, run_onnxruntime_on_each("model.onnx", tokens))
    layers = json_of("dnn-plan model.onnx --smallest --json")["layers"]
    assert next(layer["steps"] for layer in layers if layer["operation"] == "take") == 1


def test_samples_stay_together_if_their_number_is_computed_with():
    graph = Fed()
    add_input(graph, "counts", ["batch", 2], TensorProto.INT64)
    graph.save("model.onnx", graph.add("Mul", "counts", graph.add("Shape", "counts", end=1)))
    counts = between(1, 9, 5, 2)
    np.save("input.npy", counts)
    assert_same(arrays_of("dnn-run model.onnx input.npy"), [5 * counts])


def test_in_a_quantized_model():
    graph = Graph(IMAGE)
    x = graph.add("Conv", "input", noise(4, 3, 1, 1))
    best = graph.add("ArgMax", x, axis=1)
    peaks = graph.add("Cast", graph.add("Greater", x, 0.5), to=TensorProto.FLOAT)
    floor = graph.add("ReduceMean", x, keepdims=0)
    colours = graph.add("Gather", noise(4), best)
    outputs = [graph.add("GatherElements", x, best, axis=1), graph.add("Mul", x, peaks)]
    outputs += [graph.add("Clip", x, floor), graph.add("CumSum", x, np.int64(3))]
    outputs += [graph.add("Conv", colours, noise(2, 1, 1, 1)), graph.add("Trilu", x)]
    outputs += [graph.add("ScatterElements", x, best, colours, axis=1), graph.add("Atan", x)]
    graph.save("model.onnx", *outputs)
    sample = noise(*IMAGE)
    np.save("input.npy", sample)
    shell("dnn-quantize model.onnx input.npy -o model8.onnx")
    assert "QuantizeLinear" in kinds_in("model8.onnx")
    ours = arrays_of("dnn-run model8.onnx input.npy --smallest")
    assert_close(ours, run_onnxruntime("model8.onnx", sample), 0.01)
    assert_close(ours[:1], run_onnxruntime("model.onnx", sample)[:1], 0.05)
    shell("dnn-profile model8.onnx input.npy")
