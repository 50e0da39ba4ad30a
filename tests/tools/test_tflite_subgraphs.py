"""TFLite's IF and WHILE, against LiteRT."""

import shlex
import time

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from support import arrays_of, assert_close, refusal, run_onnxruntime, shell
from tflite_models import Format, Model, options

FLOAT, INT, BOOL = Format(np.float32), Format(np.int32), Format(np.bool_)
STEPS, UNITS = 5, 4


def subgraph(model, *forms):
    """Returns a model that writes a new subgraph of the same file, and that subgraph's inputs."""
    inner = Model(model.dtype, seed=len(model.root.subgraphs))
    inner.root = model.root
    inner.index = len(model.root.subgraphs)
    model.root.subgraphs.append(inner.graph)
    inner.graph.inputs = [inner.tensor(form, shape) for form, shape in forms]
    return inner, inner.graph.inputs


def op(model, name, *inputs, form=FLOAT, **fields):
    kind = {"ADD": "Add", "SUB": "Sub", "GATHER": "Gather", "CONCATENATION": "Concatenation"}
    table = options(kind[name], **fields) if name in kind else None
    return model.op(name, inputs, table, form)


def dense(model, source, is_hybrid=False):
    filters = model.values(np.float32, (UNITS, UNITS)) / 2
    form = Format(np.int8, 0.01) if is_hybrid else FLOAT
    weights = model.tensor(form, filters.shape, (filters / (form.scale or 1)).astype(form.dtype))
    return model.op("FULLY_CONNECTED", [source, weights, -1], options("FullyConnected"))


def loop(model, forms, inputs, steps, build_body):
    """The first value counts. `build_body` gives the next of the others."""
    forms = [(INT, []), *forms]
    test, (count, *_) = subgraph(model, *forms)
    left = op(test, "SUB", steps(test) if callable(steps) else test.ints(steps), count, form=INT)
    test.graph.outputs = [op(test, "CAST", left, form=BOOL)]
    body, (count, *carried) = subgraph(model, *forms)
    results = build_body(body, count, *carried)
    body.graph.outputs = [op(body, "ADD", count, body.ints(1), form=INT), *results]
    table = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    outputs = model.op("WHILE", [model.ints(0), *inputs], table, count=len(forms))
    for index, (form, _) in zip(outputs, forms, strict=True):
        model.graph.tensors[index].type = body.graph.tensors[body.tensor(form)].type
    return outputs[1:]


def set_item(body, items, position, item):
    """A list with one item replaced, as TensorFlow's converter spells it."""
    index = op(body, "RESHAPE", position, body.ints([1]), form=INT)
    following = op(body, "ADD", index, body.ints([1]), form=INT)
    sizes = op(body, "CONCATENATION", index, body.ints([-1, -1]), form=INT)
    starts = op(body, "CONCATENATION", following, body.ints([0, 0]), form=INT)
    before = op(body, "SLICE", items, body.ints([0, 0, 0]), sizes)
    after = op(body, "SLICE", items, starts, body.ints([-1, -1, -1]))
    return op(body, "CONCATENATION", before, op(body, "EXPAND_DIMS", item, body.ints(0)), after)


def recurrent_model(is_hybrid=False, activation="TANH"):
    """Keras's SimpleRNN, which returns its sequences."""
    model = Model(np.float32)
    model.use_usual_kernels()
    source = op(model, "RELU", model.input(1, STEPS, UNITS))
    sequence = op(model, "TRANSPOSE", source, model.ints([1, 0, 2]))

    def step(body, count, state, results, items):
        sums = op(body, "ADD", dense(body, state, is_hybrid), op(body, "GATHER", items, count))
        state = op(body, activation, sums)
        return state, set_item(body, results, count, state), items

    list_form = (FLOAT, [STEPS, 1, UNITS])
    inputs = [model.constant(1, UNITS), model.constant(STEPS, 1, UNITS), sequence]
    _, results, _ = loop(model, [(FLOAT, [1, UNITS]), list_form, list_form], inputs, STEPS, step)
    model.outputs = [op(model, "TRANSPOSE", results, model.ints([1, 0, 2]))]
    return model


def check(model, tolerance=1e-5):
    inputs = model.save()
    expected = model.reference()
    assert_close(arrays_of(f"dnn-run model.tflite {inputs}"), expected, tolerance)
    assert_close(arrays_of(f"dnn-run model.tflite {inputs} --smallest"), expected, tolerance)
    shell("dnn-fold model.tflite -o folded.onnx")
    assert_close(run_onnxruntime("folded.onnx", *model.samples), expected, tolerance)


@pytest.mark.parametrize("is_hybrid", [False, True])
def test_a_recurrent_loop_is_unrolled_and_shares_its_weights(is_hybrid):
    check(recurrent_model(is_hybrid), 0.03 if is_hybrid else 1e-5)
    constants = onnx.load("folded.onnx").graph.initializer
    assert [list(tensor.dims) for tensor in constants].count([UNITS, UNITS]) == 1


@pytest.mark.parametrize("starts", [[0, 0, 0], [0, 1, 2], [5, 9, -1]])
@pytest.mark.parametrize("shape", [(1, 2, 3), (2, 4, 6)])
def test_updating_a_slice(shape, starts):
    model = Model(np.float32)
    model.use_usual_kernels()
    op(model, "DYNAMIC_UPDATE_SLICE", model.input(2, 4, 6), model.input(*shape), model.ints(starts))
    inputs = model.save()
    assert_close(arrays_of(f"dnn-run model.tflite {inputs}"), model.reference(), 0)


def nested_model(depth, steps):
    def nest(model, source, depth):
        if depth == 0:
            return op(model, "TANH", dense(model, source))
        forms = [(FLOAT, [1, UNITS])]
        return loop(model, forms, [source], steps, lambda body, _, x: [nest(body, x, depth - 1)])[0]

    model = Model(np.float32)
    model.use_usual_kernels()
    model.outputs = [nest(model, model.input(1, UNITS), depth)]
    return model


@pytest.mark.parametrize(("depth", "steps"), [(1, 0), (2, 3), (8, 1)])
def test_nested_loops(depth, steps):
    check(nested_model(depth, steps))


@pytest.mark.parametrize(
    ("depth", "steps", "cause"),
    [(1, -1, "more than 4096 steps"), (8, 9, "more than 4096 steps"), (9, 1, "more than 8 deep")],
)
def test_limits(depth, steps, cause):
    nested_model(depth, steps).save()
    start = time.monotonic()
    assert cause in refusal("dnn-fold model.tflite")
    assert time.monotonic() - start < 10


def test_a_subgraph_cannot_call_itself():
    model = nested_model(2, 1)
    model.root.subgraphs[2].operators[0].builtinOptions.bodySubgraphIndex = 2
    model.save()
    assert "subgraph 2 calls itself" in refusal("dnn-fold model.tflite")


def branching_model(flag, is_on_data, dtype=np.float32):
    model = Model(dtype)
    model.use_usual_kernels()
    shape, form = [1, 3, 5, 2], model.format()
    image = model.input(*shape, form=form)
    if is_on_data:
        condition = model.tensor(BOOL, [1])
        model.graph.inputs.append(condition)
        model.samples.append(np.array([flag]))
    else:
        condition = model.tensor(BOOL, [], np.array(flag))
    if_true, (x,) = subgraph(model, (form, shape))
    if_true.graph.outputs = [op(if_true, "ADD", x, x, form=form)]
    if_false, (x,) = subgraph(model, (form, shape))
    backwards = op(if_false, "RESHAPE", x, if_false.ints([1, 5, 3, 2]), form=form)
    if_false.graph.outputs = [
        op(if_false, "TRANSPOSE", backwards, if_false.ints([0, 2, 1, 3]), form=form)
    ]
    table = options("If", thenSubgraphIndex=if_true.index, elseSubgraphIndex=if_false.index)
    model.op("IF", [condition, image], table, form)
    return model


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("is_on_data", [False, True])
@pytest.mark.parametrize("flag", [False, True])
def test_branches(flag, is_on_data, dtype):
    model = branching_model(flag, is_on_data, dtype)
    inputs = model.save()
    assert_close(arrays_of(f"dnn-run model.tflite {inputs}"), model.reference(), 1e-6)


def test_a_refusal_looks_inside_subgraphs_and_cuts_before_them():
    model = recurrent_model(activation="UNIQUE")
    model.root.operatorCodes[-1].builtinCode = schema.BuiltinOperator.MATRIX_DIAG
    inputs = model.save()
    message = refusal("dnn-fold model.tflite")
    assert "UNIQUE" in message and "MATRIX_DIAG" in message
    cut = shlex.join(shlex.split(message.split("works with ")[1]))
    expected = np.maximum(model.samples[0], 0).transpose(1, 0, 2)
    assert_close(arrays_of(f"dnn-run model.tflite {inputs} {cut}"), [expected])


def test_a_loop_whose_length_depends_on_the_data_is_refused():
    model = Model(np.float32)
    inputs = [model.input(1, form=INT)]
    model.outputs = loop(model, [(INT, [1])], inputs, lambda test: 1, lambda body, _, x: [x])
    model.save()
    assert "WHILE whose length depends on the data" in refusal("dnn-fold model.tflite")
