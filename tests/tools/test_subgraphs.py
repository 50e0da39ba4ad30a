"""ONNX's If, Loop and Scan, against ONNX Runtime."""

import shlex
import time

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import check_file, ints, kinds_in, noise
from support import arrays_of, assert_close, refusal, run_onnxruntime, shell

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


class Scope:
    """A graph or a subgraph. Its names start with its prefix."""

    def __init__(self, prefix="t"):
        self.prefix = prefix
        self.nodes, self.constants, self.inputs = [], [], []

    def input(self, name, shape=None, element_type=FLOAT):
        self.inputs.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def loop_inputs(self):
        number = self.input(f"{self.prefix}_number", [], INT64)
        return number, self.input(f"{self.prefix}_goes_on", [], BOOL)

    def name_of(self, item):
        if isinstance(item, str):
            return item
        array = np.asarray(item)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = f"{self.prefix}_constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def add(self, kind, *inputs, count=1, **attributes):
        name = f"{self.prefix}{len(self.nodes)}"
        outputs = [f"{name}_{index}" for index in range(count)]
        names = [self.name_of(item) for item in inputs]
        self.nodes.append(helper.make_node(kind, names, outputs, name, **attributes))
        return outputs[0] if count == 1 else outputs

    def graph(self, *outputs):
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        return helper.make_graph(self.nodes, self.prefix, self.inputs, ports, self.constants)

    def save(self, *outputs, opset=19):
        """Each output is a name and its rank."""
        graph = self.graph()
        for name, rank in outputs:
            graph.output.append(helper.make_tensor_value_info(name, FLOAT, [None] * rank))
        opsets = [helper.make_opsetid("", opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), "model.onnx")


def branch(kind, *inputs, prefix="b"):
    scope = Scope(prefix)
    return scope.graph(scope.add(kind, *inputs))


def save_squeeze_if_one(shape, rank=2):
    main = Scope()
    x = main.add("Relu", main.input("x", shape))
    is_one = main.add("Equal", main.add("Gather", main.add("Shape", x), np.int64(2)), np.int64(1))
    branches = {"then_branch": branch("Squeeze", x, ints(2)), "else_branch": branch("Neg", x)}
    main.save((main.add("If", is_one, **branches), rank))


@pytest.mark.parametrize("width", [1, 4])
def test_a_branch_on_a_shape_is_chosen_on_load(width):
    save_squeeze_if_one(["n", 3, "width"], 2 if width == 1 else 3)
    check_file([noise(5, 3, width)], options=f"--shape 5x3x{width}")
    assert not {"If", "Where"} & set(kinds_in("folded.onnx"))


def test_a_branch_on_an_open_shape_asks_for_it():
    save_squeeze_if_one([1, 3, "width"])
    assert refusal("dnn-fold model.onnx").endswith("which is 1x3x?: give --shape")


def test_a_branch_that_is_not_taken_need_not_be_supported():
    main = Scope()
    x = main.input("x", [1, 3, 3])
    branches = {"then_branch": branch("Tanh", x), "else_branch": branch("Det", x)}
    main.save((main.add("If", np.array([True]), **branches), 3))
    np.save("x.npy", noise(1, 3, 3))
    assert_close(arrays_of("dnn-run model.onnx x.npy"), [np.tanh(noise(1, 3, 3))])


def branch_on_data(if_true, if_false):
    main = Scope()
    main.input("x", [1, 6])
    flag = main.input("flag", [1], BOOL)
    main.save((main.add("If", flag, then_branch=if_true, else_branch=if_false), 2))


@pytest.mark.parametrize("flag", [False, True])
def test_a_branch_on_data_runs_both(flag):
    branch_on_data(branch("MatMul", "x", noise(6, 6)), branch("Sqrt", "x"))
    sample = noise(1, 6) if flag else np.abs(noise(1, 6))
    check_file([sample, np.array([flag])])


def test_a_branch_that_does_not_fit_the_shapes_gives_nan_with_a_note():
    branch_on_data(branch("Tanh", "x"), branch("MatMul", "x", noise(4, 6)))
    np.save("x.npy", noise(2, 6))
    np.save("flags.npy", np.array([True, False]))
    command = "dnn-run model.onnx x.npy flags.npy"
    assert "gives NaN whenever 'flag' is false" in shell(command).stderr.decode()
    (result,) = arrays_of(command)
    assert_close([result[0]], [np.tanh(noise(2, 6)[0])])
    assert np.isnan(result[1]).all()


def test_branches_on_data_must_agree_in_shape():
    branch_on_data(branch("Tanh", "x"), branch("MatMul", "x", noise(6, 2)))
    assert "If on data with branches of different shapes" in refusal("dnn-fold model.onnx")


def counting_loop(main, x, limit, until=None):
    """Carries a state, and stacks its negative. It reads `x` from outside."""
    body = Scope("body")
    number, goes_on = body.loop_inputs()
    row = body.add("Gather", x, number, axis=1)
    state = body.add("Tanh", body.add("Add", body.add("MatMul", body.input("h"), noise(4, 4)), row))
    if until is None:
        goes_on = body.add("Identity", goes_on)
    else:
        goes_on = body.add("Less", number, np.int64(until))
    graph = body.graph(goes_on, state, body.add("Neg", state))
    return main.add("Loop", limit, np.array(True), noise(1, 4), body=graph, count=2)


def save_counting_loop(length):
    main = Scope()
    x = main.input("x", [1, 5, 4])
    limit = {
        "constant": np.int64(4),
        "shape": main.add("Gather", main.add("Shape", x), np.int64(1)),
        "condition": "",
        "both": np.int64(2**63 - 1),
    }[length]
    last, stack = counting_loop(main, x, limit, 2 if length in ("condition", "both") else None)
    main.save((last, 2), (stack, 3))


@pytest.mark.parametrize("length", ["constant", "shape", "condition", "both"])
def test_a_loop_of_fixed_length_is_unrolled(length):
    save_counting_loop(length)
    check_file([noise(1, 5, 4)])
    weights = [t for t in onnx.load("folded.onnx").graph.initializer if t.dims == [4, 4]]
    assert len(weights) == 1


def random_layers(scope, random, values, depth):
    """Extends the list of 1x4 tensors in reach, and returns the last."""

    def pick():
        return values[random.integers(len(values))]

    for index in range(random.integers(1, 4)):
        kind = random.choice(["Add", "Tanh", "MatMul", "If", "Loop"][: 5 if depth else 3])
        prefix = f"{scope.prefix}_{index}"
        if kind == "If":
            sides = {}
            for side in ("then_branch", "else_branch"):
                inner = Scope(prefix + side[0])
                sides[side] = inner.graph(random_layers(inner, random, [*values], depth - 1))
            condition = np.array(random.random() < 0.5)
            if random.random() < 0.5:
                condition = "flag"
            result = scope.add("If", condition, **sides)
        elif kind == "Loop":
            body = Scope(prefix + "l")
            _, goes_on = body.loop_inputs()
            carried = body.input(prefix + "_carried")
            last = random_layers(body, random, [*values, carried], depth - 1)
            graph = body.graph(body.add("Identity", goes_on), body.add("Sub", last, carried))
            steps = np.int64(random.integers(4))
            result = scope.add("Loop", steps, np.array(True), pick(), body=graph)
        else:
            others = {"Add": [pick()], "Tanh": [], "MatMul": [noise(4, 4, seed=index) / 2]}
            result = scope.add(kind, values[-1], *others[kind])
        values.append(result)
    return values[-1]


def save_random_nest(seed):
    main = Scope()
    x = main.input("x", [1, 4])
    main.input("flag", [1], BOOL)
    random = np.random.default_rng(seed)
    values = [x]
    for _ in range(2):
        main.prefix += "t"
        random_layers(main, random, values, 3)
    main.save((main.add("Add", values[-1], x), 2))


@pytest.mark.parametrize("seed", range(16))
def test_random_nests_of_branches_and_loops(seed):
    save_random_nest(seed)
    check_file([noise(1, 4), np.array([seed % 2 == 0])])


SCANS = [
    {"scan_input_axes": [1, 1]},
    {"scan_input_axes": [1, -2], "scan_input_directions": [1, 0], "scan_output_axes": [1]},
    {"scan_input_axes": [1, 1], "scan_output_directions": [1], "scan_output_axes": [-1]},
]


def save_scan(attributes):
    main, body = Scope(), Scope("body")
    x = main.input("x", [1, 5, 4])
    state = body.add("Add", body.input("sum"), body.add("Mul", body.input("a"), body.input("b")))
    graph = body.graph(state, body.add("Tanh", state))
    last, stack = main.add(
        "Scan", noise(1, 4), x, noise(1, 5, 4), body=graph, num_scan_inputs=2, count=2, **attributes
    )
    main.save((last, 2), (stack, 3))


@pytest.mark.parametrize("attributes", SCANS)
def test_scan(attributes):
    save_scan(attributes)
    check_file([noise(1, 5, 4, seed=1)])


def test_old_operators_are_upgraded_inside_subgraphs():
    main = Scope()
    x = main.input("x", [1, 3, 4])
    branches = {"then_branch": branch("Softmax", x), "else_branch": branch("Neg", x)}
    main.save((main.add("If", np.array(True), **branches), 3), opset=11)
    check_file([noise(1, 3, 4)])


def test_a_refusal_looks_inside_subgraphs_and_cuts_before_them():
    main, body = Scope(), Scope("body")
    x = main.add("Relu", main.input("x", [1, 4]))
    _, goes_on = body.loop_inputs()
    state = body.add("Det", body.add("Add", body.input("h"), x))
    sides = {"then_branch": branch("NonZero", state), "else_branch": branch("Unique", state)}
    graph = body.graph(goes_on, body.add("If", body.add("Cast", state, to=BOOL), **sides))
    main.save((main.add("Loop", np.int64(3), "", x, body=graph), 2))
    message = refusal("dnn-fold model.onnx")
    assert all(kind in message for kind in ("Det", "NonZero", "Unique"))
    assert shlex.split(message.split("works with ")[1]) == ["--to", x]


def test_a_loop_whose_length_depends_on_the_data_is_refused():
    main = Scope()
    x = main.add("Relu", main.input("x", [1, 5, 4]))
    last, _ = counting_loop(main, x, main.input("count", [1], INT64))
    main.save((last, 2))
    message = refusal("dnn-fold model.onnx")
    assert "Loop whose length depends on the data (layer 't1')" in message
    assert message.endswith(f"works with --to {x}")
    assert "cannot be cut inside a loop" in refusal("dnn-fold model.onnx --to body3_0")


def test_a_result_of_varying_length_cannot_be_read_after_a_branch():
    main = Scope()
    x = main.input("x", [6])
    kept = branch("Compress", x, main.add("Greater", x, 0.0))
    kept.node[0].attribute.append(helper.make_attribute("axis", 0))
    result = main.add("If", np.array(True), then_branch=kept, else_branch=branch("Neg", x))
    main.save((main.add("Exp", result), 1))
    assert "depends on the data" in refusal("dnn-fold model.onnx")


def nest_of_loops(depth, steps):
    inner = None
    for level in range(depth, 0, -1):
        body = Scope(f"level{level}_")
        _, goes_on = body.loop_inputs()
        state = body.input(f"state{level}")
        state = body.add("Loop", steps, "", state, body=inner) if inner else body.add("Neg", state)
        inner = body.graph(body.add("Identity", goes_on), state)
    main = Scope()
    main.save((main.add("Loop", steps, "", main.input("x", [1, 4]), body=inner), 2))


def test_the_deepest_nest_runs():
    nest_of_loops(8, np.int64(1))
    np.save("x.npy", noise(1, 4))
    assert_close(arrays_of("dnn-run model.onnx x.npy"), run_onnxruntime("model.onnx", noise(1, 4)))


@pytest.mark.parametrize(
    ("depth", "steps", "cause"),
    [
        (1, "", "more than 4096 steps"),
        (1, np.int64(4097), "more than 4096 steps"),
        (8, np.int64(100), "more than 4096 steps"),
        (9, np.int64(1), "nested more than 8 deep"),
        (20, np.int64(1), "nested more than"),
    ],
)
def test_limits(depth, steps, cause):
    nest_of_loops(depth, steps)
    start = time.monotonic()
    assert cause in refusal("dnn-fold model.onnx")
    assert time.monotonic() - start < 10


def test_a_subgraph_cannot_read_its_siblings_names():
    branch_on_data(branch("Tanh", "x"), branch("Neg", "b0_0", prefix="other"))
    assert "nothing defines 'b0_0'" in refusal("dnn-fold model.onnx")
