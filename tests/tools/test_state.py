"""State that lasts between passes: handed back by an ONNX model, or in TFLite's variables."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from graphs import Graph
from onnx_models import add_input, noise
from support import (
    arrays_of,
    assert_close,
    assert_same,
    json_of,
    load_onnxruntime,
    npy_bytes,
    refusal,
    shell,
    sqnr,
)
from tflite_models import Format, Model, options

FRAMES = noise(6, 2, 5, 4)


@pytest.fixture
def paired():
    """Writes a convolutional recurrence whose state is its first output, and gives the option."""
    graph = Graph([1, 2, 5, 4])
    memory = add_input(graph, "memory", [1, 3, 5, 4])
    joined = graph.add("Concat", "input", memory, axis=1)
    kept = graph.add("Tanh", graph.add("Conv", joined, noise(3, 5, 3, 3) / 5, pads=[1] * 4))
    graph.save("model.onnx", kept, graph.add("Conv", kept, noise(2, 3, 1, 1)))
    np.save("frames.npy", FRAMES)
    return f"--state {kept}=memory"


def step_through(frames, path="model.onnx"):
    """ONNX Runtime's results, with the state handed back from outside."""
    session = load_onnxruntime(path)
    ports = session.get_outputs()
    memory, results = np.zeros((1, 3, 5, 4), np.float32), []
    for frame in frames:
        outputs = session.run(None, {"input": frame[None], "memory": memory})
        by_width = {port.shape[1]: value for port, value in zip(ports, outputs, strict=True)}
        memory = by_width[3]
        results.append(by_width[2])
    return np.concatenate(results)


@pytest.mark.parametrize(
    "way", ["", "--smallest --stream-rows", "--repeat 3", "--backend opencl", "--dump layers"]
)
def test_state_carries_from_sample_to_sample(paired, way):
    actual = arrays_of(f"dnn-run model.onnx frames.npy {paired} {way}")
    assert_close(actual, [step_through(FRAMES)])


def test_when_it_is_reset(paired):
    run = f"dnn-run model.onnx frames.npy frames.npy {paired}"
    assert_close(arrays_of(run), [step_through(FRAMES)] * 2)
    alone = np.concatenate([step_through([frame]) for frame in FRAMES])
    assert_close(arrays_of(f"{run} --reset-state sample"), [alone] * 2)
    throughout = step_through([*FRAMES, *FRAMES])
    assert_close(arrays_of(f"{run} --reset-state never"), np.split(throughout, 2))


def test_each_frame_on_a_pipe_is_answered_before_the_next(paired):
    shell(f"dnn-fold model.onnx {paired} -o kept.onnx")
    command = ["dnn-run", "kept.onnx", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for frame, expected in zip(FRAMES, step_through(FRAMES), strict=True):
            process.stdin.write(npy_bytes(frame[None]))
            process.stdin.flush()
            assert np.lib.format.read_magic(process.stdout) == (1, 0)
            shape, _, _ = np.lib.format.read_array_header_1_0(process.stdout)
            result = np.frombuffer(process.stdout.read(expected.nbytes), np.float32)
            assert_close([result.reshape(shape)], [expected[None]])
        process.stdin.close()
    assert process.returncode == 0


def test_plans_and_statistics_count_it(paired):
    assert json_of(f"dnn-plan model.onnx {paired} --json")["state_bytes"] == 4 * 3 * 5 * 4
    shell(f"dnn-run model.onnx frames.npy {paired} --stats stats.json -o /dev/null")
    assert json.loads(Path("stats.json").read_text())["state_bytes"] == 4 * 3 * 5 * 4


def test_a_cut_keeps_the_state_that_it_needs(paired):
    kept = paired.split()[1].split("=")[0]
    (memories,) = arrays_of(f"dnn-run model.onnx frames.npy {paired} --to {kept}")
    weights = onnx.numpy_helper.to_array(onnx.load("model.onnx").graph.initializer[-1])
    assert_close(
        [np.einsum("oi,nihw->nohw", weights[:, :, 0, 0], memories)], [step_through(FRAMES)]
    )


def test_a_cut_drops_the_state_that_it_replaces(paired):
    kept = paired.split()[1].split("=")[0]
    memories = noise(6, 3, 5, 4)
    np.save("memories.npy", memories)
    weights = onnx.numpy_helper.to_array(onnx.load("model.onnx").graph.initializer[-1])
    expected = np.einsum("oi,nihw->nohw", weights[:, :, 0, 0], memories)
    assert_close(arrays_of(f"dnn-run model.onnx memories.npy {paired} --from {kept}"), [expected])


def test_a_cut_from_the_state_takes_it_as_an_input(paired):
    memory = noise(1, 3, 5, 4)
    Path("both.npy").write_bytes(npy_bytes(memory, FRAMES[:1]))
    _, expected = load_onnxruntime("model.onnx").run(None, {"input": FRAMES[:1], "memory": memory})
    run = f"dnn-run model.onnx both.npy {paired} --from memory --from input"
    assert_close(arrays_of(run), [expected])


def test_quantizing_and_profiling_see_the_state(paired):
    """With a state of zeros, its range would be empty and the later frames wrong."""
    shell(f"dnn-quantize model.onnx frames.npy {paired} -o model8.onnx")
    (actual,) = arrays_of("dnn-run model8.onnx frames.npy")
    assert_same([actual], [step_through(FRAMES, "model8.onnx")])
    assert sqnr(actual, step_through(FRAMES)) > 25
    (raw,) = arrays_of("dnn-run model8.onnx frames.npy --raw")
    assert np.corrcoef(raw.transpose(0, 3, 1, 2).ravel(), actual.ravel())[0, 1] > 0.999999
    table = shell(f"dnn-profile model.onnx frames.npy {paired} --json").stdout.decode()
    rows = json.loads(table)
    rows = rows["layers"] if isinstance(rows, dict) else rows
    assert next(row["max"] for row in rows if "memory" in row.values()) > 0.5


def save_slow_decay(lengths):
    """A recurrence that keeps its errors for some hundred frames, and a file for each length."""
    graph = Graph([1, 16])
    memory = add_input(graph, "memory", [1, 16])
    rotation = 0.99 * np.linalg.qr(noise(16, 16))[0]
    fresh = graph.add("MatMul", "input", noise(16, 16, seed=1) / 4)
    kept = graph.add("Add", graph.add("MatMul", memory, rotation), fresh)
    result = graph.add("MatMul", kept, noise(16, 16, seed=2))
    graph.save("plain.onnx", result, kept)
    shell(f"dnn-fold plain.onnx --state {kept}=memory -o model.onnx")
    for index, length in enumerate(lengths):
        np.save(f"frames{index}.npy", noise(length, 16, seed=3 + index))
    return result, kept


def sqnr_on_own_state(path):
    """By ONNX Runtime, over all the files."""

    def results_of(model):
        session = load_onnxruntime(model)
        for file in sorted(Path().glob("frames*.npy")):
            memory = np.zeros((1, 16), np.float32)
            for frame in np.load(file):
                result, memory = session.run(None, {"input": frame[None], "memory": memory})
                yield result

    return sqnr(np.array(list(results_of(path))), np.array(list(results_of("plain.onnx"))))


@pytest.mark.parametrize("lengths", [[300], [8] * 30, [900, 500]], ids=["one", "short", "many"])
def test_reported_errors_include_those_that_add_up_in_the_state(lengths):
    result, _ = save_slow_decay(lengths)
    report = shell("dnn-quantize model.onnx frames*.npy --no-tuning -o model8.onnx").stderr
    expected = sqnr_on_own_state("model8.onnx")
    assert float(re.search(rb"output SQNR (\S+) dB", report)[1]) == pytest.approx(expected, abs=1)
    rows = json_of("dnn-profile model8.onnx frames*.npy --against model.onnx --json")
    row = next(row for row in rows if result in row.values())
    assert row["cumulative_sqnr"] == pytest.approx(expected, abs=0.1)


def test_an_sqnr_is_reached_on_the_models_own_state():
    save_slow_decay([300])
    shell("dnn-quantize model.onnx frames0.npy --min-sqnr 30 -o model8.onnx")
    assert sqnr_on_own_state("model8.onnx") > 29


def test_samples_that_are_not_judged_are_owned_up_to():
    save_slow_decay([4096, 4])
    quantize = "dnn-quantize model.onnx --no-tuning -o model8.onnx"
    assert b"the first 4096 of 4100 samples" in shell(f"{quantize} frames*.npy").stderr
    assert b"the first" not in shell(f"{quantize} frames0.npy").stderr
    np.save("frames0.npy", np.zeros((4096, 16), np.float32))
    messages = shell(f"{quantize} frames*.npy --min-sqnr 20", status=2).stderr
    assert b"no SQNR to reach" in messages


def test_the_float_models_states_are_paired_by_name():
    graph = Graph([1, 8])
    states = [add_input(graph, name, [1, 8]) for name in ("first", "second")]
    kept = [
        graph.add("Add", graph.add("MatMul", state, noise(8, 8, seed=seed) / 5), "input")
        for seed, state in enumerate(states)
    ]
    graph.save("model.onnx", graph.add("Sub", *kept), *kept)
    np.save("frames.npy", noise(30, 8))
    pairs = [f"--state {after}={before}" for after, before in zip(kept, states, strict=True)]
    shell(f"dnn-quantize model.onnx frames.npy {pairs[1]} {pairs[0]} -o model8.onnx")
    for given in "", " ".join(pairs):
        rows = json_of(f"dnn-profile model8.onnx frames.npy --against model.onnx {given} --json")
        figures = [row[key] for row in rows for key in ("own_sqnr", "cumulative_sqnr")]
        assert min(float(figure) for figure in figures if figure is not None) > 20


def test_a_float_model_without_its_state_gets_a_note():
    _, kept = save_slow_decay([20])
    shell("dnn-quantize model.onnx frames0.npy --no-tuning -o model8.onnx")
    command = "dnn-profile model8.onnx frames0.npy --json --against"
    assert b"give --state" in shell(f"{command} plain.onnx").stderr
    advised = json_of(f"{command} plain.onnx --state {kept}=memory")
    assert advised == json_of(f"{command} model.onnx")


def test_what_cannot_be_paired(paired):
    run = "dnn-run model.onnx frames.npy --state"
    kept = paired.split()[1].split("=")[0]
    assert "'memory' is no output" in refusal(f"{run} memory={kept}")
    assert "cannot be the next value" in refusal(f"{run} {kept}=input")
    assert "one other input only" in refusal(f"{run} {kept}=input {paired}")
    assert "the input 'memory' twice" in refusal(f"{run} {kept}=memory {paired}")


def add_handle(model):
    handle = model.op("VAR_HANDLE", [], options("VarHandle", sharedName="ring"), Format(np.int32))
    model.graph.tensors[handle].type = schema.TensorType.RESOURCE
    return handle


def streaming_model(dtype, initial):
    """Joins each frame to the last two, as streaming wake-word models do."""
    model = Model(dtype)
    form = model.format()
    main, formats = model.graph, model.formats
    model.graph, model.formats = schema.SubGraphT(), []
    model.graph.tensors, model.graph.operators, model.graph.inputs = [], [], []
    model.graph.outputs = []
    model.root.subgraphs.append(model.graph)
    first = (
        model.values(dtype, (1, 2, 1, 4))
        if initial is None
        else np.full((1, 2, 1, 4), initial, dtype)
    )
    model.op(
        "ASSIGN_VARIABLE", [add_handle(model), model.tensor(form, first.shape, first)], count=0
    )
    model.graph, model.formats = main, formats

    frame = model.input(1, 1, 1, 4, form=form)
    model.op("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=1), count=0)
    handle = add_handle(model)
    ring = model.op("READ_VARIABLE", [handle], form=form)
    model.graph.tensors[ring].shape = [1, 2, 1, 4]
    joined = model.op("CONCATENATION", [ring, frame], options("Concatenation", axis=1), form)
    newest = model.op(
        "SLICE", [joined, model.ints([0, 1, 0, 0]), model.ints([1, 2, 1, 4])], form=form
    )
    model.op("ASSIGN_VARIABLE", [handle, newest], count=0)
    window = options("Conv2D", padding=schema.Padding.VALID, strideW=1, strideH=1)
    model.op("CONV_2D", [joined, *model.weights(joined, (5, 3, 1, 4))], window)
    return model


@pytest.mark.parametrize("initial", [0, -7, None])
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_tflites_variables(dtype, initial):
    model = streaming_model(dtype, initial)
    model.save()
    frames = model.values(dtype, (5, 1, 1, 4))
    np.save("frames.npy", frames)
    interpreter = Interpreter(
        "model.tflite", experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    expected = []
    for frame in frames:
        interpreter.set_tensor(model.graph.inputs[0], frame[None])
        interpreter.invoke()
        expected.append(interpreter.get_tensor(model.graph.outputs[0]))
    tolerance = 1e-5 if dtype == np.float32 else 0
    for command in ("dnn-run model.tflite", "dnn-fold model.tflite | dnn-run - --smallest"):
        assert_close(arrays_of(f"{command} frames.npy"), [np.concatenate(expected)], tolerance)
