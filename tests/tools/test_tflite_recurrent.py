"""TFLite's LSTM and SVDF, whose state lasts between passes, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from support import arrays_of, assert_close, assert_same, npy_bytes, refusal, shell
from tflite_models import Format, Model, options

ACTIVATIONS = schema.ActivationFunctionType
PASSES = 6
ABSENT = -1


def add_state(model, form, *shape):
    tensor = model.tensor(form, shape)
    model.graph.tensors[tensor].isVariable = True
    return tensor


def add_gates(model, source, shape):
    """The weights of four gates, and their biases."""
    pairs = [model.weights(source, shape, per_channel=False) for _ in range(4)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def add_lstm(model, shape, units, time_major=False, peepholes=False, **fields):
    """In integers, the hidden state has three formats, as it may in a file."""
    source = model.input(*shape)
    batch = shape[time_major]
    hidden = add_state(model, model.format(1), batch, units)
    step = 2.0 ** -model.between(9, 15)
    cell = add_state(
        model, model.format() if model.is_float else Format(np.int16, step), batch, units
    )
    input_weights, biases = add_gates(model, source, (units, shape[2]))
    state_weights, _ = add_gates(model, hidden, (units, units))
    looks = [model.constant(units) if peepholes else ABSENT for _ in range(3)]
    inputs = [source, *input_weights, *state_weights, *looks, *biases, ABSENT, ABSENT, hidden, cell]
    fields = {"fusedActivationFunction": ACTIVATIONS.TANH, "timeMajor": time_major, **fields}
    table = options("UnidirectionalSequenceLSTM", **fields)
    model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs + [ABSENT] * 4, table, model.format(1))
    operator = model.graph.operators[-1]
    if not model.is_float:
        operator.intermediates = [model.tensor(model.format(1)) for _ in range(5)]
    return operator


def run_passes(model):
    """Saves the model and its frames. Returns LiteRT's result for each."""
    model.save()
    frames = [model.values(model.dtype, model.samples[0].shape) for _ in range(PASSES)]
    with open("frames.npy", "wb") as file:
        file.write(npy_bytes(*frames))
    interpreter = Interpreter(
        model_content=model.content(),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    interpreter.allocate_tensors()
    results = []
    for frame in frames:
        interpreter.set_tensor(model.graph.inputs[0], frame)
        interpreter.invoke()
        results.append(interpreter.get_tensor(model.graph.outputs[0]))
    return np.concatenate(results)


def results_of(path, flags=""):
    return np.concatenate(arrays_of(f"dnn-run {path} frames.npy {flags}"))


def check_passes(model):
    expected = run_passes(model)
    check = assert_close if model.is_float else assert_same
    shell("dnn-fold model.tflite -o folded.onnx")
    check([results_of("model.tflite")], [expected])
    check([results_of("model.tflite", "--backend reference")], [expected])
    check([results_of("folded.onnx", "--smallest")], [expected])
    return expected


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_random_lstm(dtype, seed):
    model = Model(dtype, seed)
    shape = [model.choice(1, 1, 3), model.choice(1, 2, 25), model.between(1, 40)]
    floats_only = {}
    if model.is_float:
        activation = model.choice(ACTIVATIONS.TANH, ACTIVATIONS.TANH, ACTIVATIONS.RELU)
        floats_only = {"peepholes": seed % 3 == 0, "fusedActivationFunction": activation}
    clip = model.choice(0.0, 0.7, 10.0) if not model.is_float or seed % 3 else 2.0
    add_lstm(model, shape, model.between(1, 70), seed % 2 == 1, cellClip=clip, **floats_only)
    check_passes(model)


def test_a_cell_state_that_grows_to_its_limit():
    """Large biases keep every gate open, so the whole range of tanh is passed through."""
    for seed in range(7):
        model = Model(np.int8, seed)
        lstm = add_lstm(model, [1, 40, 3], 33)
        model.graph.tensors[lstm.inputs[19]].quantization.scale = [2.0 ** -(9 + seed)]
        for bias in lstm.inputs[12:16]:
            buffer = model.root.buffers[model.graph.tensors[bias].buffer]
            levels = buffer.data.view(np.int32)
            buffer.data = (8 * (levels if bias == lstm.inputs[14] else abs(levels))).view(np.uint8)
        check_passes(model)


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_lstm_on_a_device(dtype):
    model = Model(dtype)
    add_lstm(model, [1, 9, 5], 12, cellClip=0.7)
    expected = run_passes(model)
    assert_close([results_of("model.tflite", "--backend opencl --smallest")], [expected])


def test_folding_says_that_only_we_limit_the_cell_state():
    model = Model(np.float32)
    add_lstm(model, [1, 4, 5], 3, cellClip=0.5)
    model.save()
    notes = shell("dnn-fold model.tflite -o folded.onnx").stderr.decode()
    assert "keeps its cell state within 0.5, which other runtimes will not do" in notes


@pytest.mark.parametrize(
    ("dtype", "place", "replacement", "message"),
    [
        (np.float32, 1, None, "without an input gate"),
        (np.float32, 16, 2, "with a projection"),
        (np.float32, 21, 13, "with layer normalization"),
        (np.float32, 6, 2, "input 7 must be a constant of shape 3x3"),
        (np.float32, 14, None, "input 15 must be a constant of shape 3"),
        (np.float32, 18, 0, "input 19 must be a variable tensor of its own"),
        (np.float32, 19, 18, "input 20 must be a variable tensor of its own"),
        (np.int8, 10, 13, "in integers with peepholes"),
    ],
)
def test_lstm_refusals(dtype, place, replacement, message):
    model = Model(dtype)
    inputs = add_lstm(model, [1, 4, 5], 3).inputs
    inputs[place] = ABSENT if replacement is None else inputs[replacement]
    model.save()
    assert message in refusal("dnn-plan model.tflite")


def add_svdf(model, batch, units, rank, memory, activation=ACTIVATIONS.RELU):
    source = model.input(batch, 13)
    filters = units * rank
    features, _ = model.weights(source, (filters, 13), per_channel=False)
    state = add_state(
        model, model.format(12, None if model.is_float else np.int16), batch, memory * filters
    )
    if model.is_float:
        times, bias = model.constant(filters, memory), model.constant(units)
    else:
        form = Format(np.int16, np.float32(1e-4))
        levels = model.random.integers(-4000, 4000, (filters, memory), np.int16)
        times = model.tensor(form, levels.shape, levels)
        unit = form.scale * model.formats[state].scale
        levels = (model.random.normal(size=units) / unit).astype(np.int32)
        bias = model.tensor(Format(np.int32, unit), [units], levels)
    table = options("SVDF", rank=rank, fusedActivationFunction=activation)
    model.op("SVDF", [source, features, times, bias, state], table)


SVDF_SIZES = [(1, 8, 1, 4), (2, 5, 3, 3), (1, 1, 2, 1), (1, 20, 2, 9)]


@pytest.mark.parametrize("activation", [ACTIVATIONS.NONE, ACTIVATIONS.RELU])
@pytest.mark.parametrize("sizes", SVDF_SIZES, ids=str)
def test_float_svdf(sizes, activation):
    model = Model(np.float32)
    add_svdf(model, *sizes, activation)
    check_passes(model)


@pytest.mark.parametrize("sizes", SVDF_SIZES, ids=str)
def test_integer_svdf_is_within_a_step(sizes):
    model = Model(np.int8)
    add_svdf(model, *sizes)
    expected = run_passes(model)
    results = results_of("model.tflite")
    assert len(np.unique(expected)) > 3
    assert np.abs(results.astype(int) - expected).max() <= 1
    assert_same([results_of("model.tflite", "--smallest")], [results])
