"""Emitted code that takes its inputs and gives its outputs a row at a time."""

import ctypes
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from benchmarks.firmware import Firmware
from emitted import Library
from graphs import Graph, RandomGraph
from onnx_models import add_input, noise
from support import (
    FASHION,
    arrays_of,
    assert_close,
    json_of,
    load_onnxruntime,
    needs_zoo,
    quoted,
    run_onnxruntime,
    shell,
)
from test_emit_boxes import BOX, OUTPUTS, save_passing_model
from test_emit_project import INT8, SNEAKER, rounded
from test_emit_results import CPUS, cases, check, check_quantized, tflite_case
from test_kept_rows import save_detector

STREAMED = ["--smallest", "--stream-rows"]
MOVE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, *[ctypes.c_int] * 4, ctypes.c_void_p)
SET_LENGTH = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_int64)


class Io(ctypes.Structure):
    _fields_ = (
        ("read", MOVE),
        ("write", MOVE),
        ("context", ctypes.c_void_p),
        ("set_length", SET_LENGTH),
    )


class Streamed(Library):
    """Its ports lie outside the arena. It declines every other call, as a slow camera would."""

    def __init__(self, model, *options, code=""):
        super().__init__(model, *STREAMED, *options, code=code)
        self.ports = np.zeros(self.port_bytes, np.uint8)
        self.calls, self.lengths, self.declined = [], {}, None
        self.io = ctypes.pointer(
            Io(
                MOVE(lambda _, index, *rest: self.move(f"INPUT{index}", *rest)),
                MOVE(lambda _, index, *rest: self.move(f"OUTPUT{index}", *rest)),
                None,
                SET_LENGTH(lambda _, index, length: self.lengths.update({index: length})),
            )
        )

    def port(self, name):
        return self.view(self.ports, name)

    def size(self, port, name):
        return int(self.macros[f"{port}_{name}"])

    def move(self, port, row, first_column, columns, elements):
        call = port, row, first_column, columns
        if self.declined != call:
            self.declined = call
            return 0
        self.declined = None
        self.calls.append(call)
        size = self.size(port, "COLUMN_BYTES")
        place = (
            self.port(port).ctypes.data + (row * self.size(port, "COLUMNS") + first_column) * size
        )
        ends = (elements, place) if port.startswith("INPUT") else (place, elements)
        ctypes.memmove(*ends, columns * size)
        return 2

    def run(self, in_steps=False):
        """Checks what the header promises of the calls."""
        self.calls.clear()
        progress = np.zeros(2, np.int32)
        while in_steps and self.call("net_step", self.io, progress.ctypes):
            pass
        if not in_steps:
            self.call("net_run", self.io)
        assert not progress.any()
        moved = defaultdict(list)
        for port, *window in self.calls:
            moved[port].append(window)
        assert len(moved) == int(self.macros["INPUTS"]) + int(self.macros["OUTPUTS"])
        assert self.macros["ROWS_IN_ORDER"] == "1"
        for port, windows in moved.items():
            rows, columns = self.size(port, "ROWS"), self.size(port, "COLUMNS")
            assert windows == [[row, 0, columns] for row in range(rows)]


def save_filter(height):
    """Two images in and two out, in floats. Nothing reads the second image's last rows."""
    graph = Graph([1, 3, height, 8])
    other = add_input(graph, "other", [1, 2, height + 3, 8])
    other = graph.add("Slice", other, [0], [height], [2])
    blurred = graph.add("Conv", "input", noise(2, 3, 3, 3), pads=[1, 1, 1, 1])
    total = graph.add("Add", blurred, other)
    graph.save(
        "model.onnx", total, graph.add("MaxPool", total, kernel_shape=[2, 2], strides=[2, 2])
    )


@pytest.mark.parametrize("in_steps", [False, True])
def test_several_ports_match_onnx_runtime(in_steps):
    save_filter(40)
    library = Streamed("model.onnx", "--self-test")
    assert library.call("net_self_test") == 0
    inputs = {"input": noise(1, 3, 40, 8), "other": noise(1, 2, 43, 8)}
    for index, array in enumerate(inputs.values()):
        library.put(f"INPUT{index}", array)
    library.run(in_steps)
    expected = load_onnxruntime("model.onnx").run(None, inputs)
    assert_close([library.get("OUTPUT0"), library.get("OUTPUT1")], expected)
    assert library.calls.index(("OUTPUT0", 0, 0, 8)) < library.calls.index(("INPUT0", 9, 0, 8))

    save_filter(400)
    taller = json_of(quoted("dnn-emit", "model.onnx", *STREAMED, "--json", "-o", "taller"))
    assert taller["ram_bytes"] < inputs["input"].nbytes / 2


def test_the_self_test_counts_wrong_and_missing_elements():
    save_filter(6)
    shell(quoted("dnn-emit", "model.onnx", *STREAMED, "--self-test", "-o", "net"))
    Path("main.c").write_text("""
        #include <stdio.h>
        #include "net.h"
        static NET_ARENA(arena);
        int main(void) { printf("%u", (unsigned)net_self_test(arena)); }""")
    source = Path("net/net.c").read_text()
    call = "return io->write(io->context, 1, row,"
    for fault, wrong in (
        (call.replace("row,", "0,"), 16),
        (call.replace("io->w", "row || io->w"), 16),
    ):
        Path("net/net.c").write_text(source.replace(call, fault))
        assert int(shell("cc -Inet main.c net/*.c && ./a.out").stdout) == wrong


def test_state_is_replaced_only_when_it_has_been_read():
    """The new state is the frame itself, which is there long before the old one is needed."""
    graph = Graph([1, 2, 6, 4])
    memory = rounded(graph, add_input(graph, "memory", [1, 2, 6, 4]), *INT8)
    frame = rounded(graph, "input", *INT8)
    brightest = rounded(graph, graph.add("GlobalMaxPool", frame), *INT8)
    graph.save("model.onnx", rounded(graph, graph.add("Sub", memory, brightest), *INT8), frame)
    library = Streamed("model.onnx", "--state", f"{frame}=memory", "--self-test")
    assert library.call("net_self_test") == 0
    session = load_onnxruntime("model.onnx")
    state = np.zeros((1, 2, 6, 4), np.float32)
    for number, sample in enumerate(noise(4, 1, 2, 6, 4)):
        expected, state = session.run(None, {"input": sample, "memory": state})
        library.arena[: -library.report["state_bytes"]] = 0x55
        library.put("INPUT0", sample)
        library.run(in_steps=number % 2)
        assert_close([library.get("OUTPUT0")], [expected], 0)


def test_an_output_that_varies_tells_its_length():
    graph = Graph([9, 2])
    keeps = graph.add("Greater", graph.add("ReduceMax", "input", [1], keepdims=0), np.float32(0.5))
    graph.save("model.onnx", graph.add("Compress", "input", keeps, axis=0))
    library = Streamed("model.onnx", "--self-test")
    assert library.call("net_self_test") == 0
    sample = noise(9, 2)
    library.put("INPUT0", sample)
    library.run()
    expected = sample[sample.max(1) > 0.5]
    assert library.lengths == {0: len(expected)}
    assert_close([library.get("OUTPUT0")[: len(expected)]], [expected], 0)


def test_a_line_of_pixels_becomes_a_row_in_place():
    graph = Graph([1, 3, 4, 5])
    graph.save("model.onnx", rounded(graph, "input", 2**-6, np.int8(-7)))
    code = "void convert(uint8_t *line) { net_input0_row_from_pixels(line, 5, line); }"
    library = Streamed(
        "model.onnx", "--mean", "124,116,104", "--std", "58,57,50", "--bgr", code=code
    )
    line = np.random.default_rng(0).integers(0, 256, (5, 3), np.uint8)
    reals = (line - np.float32([124, 116, 104])) / np.float32([58, 57, 50])
    library.functions.convert(line.ctypes)
    expected = np.clip(np.rint(reals[:, ::-1] * 64) - 7, -128, 127)
    assert line.view(np.int8).tolist() == expected.tolist()


DETECTING = """
    int detect(void *arena, const net_io *given, net_box *boxes)
    {
        static net_outputs outputs;
        const net_io io = {given->read, net_collect, &outputs};
        net_run(arena, &io);
        return net_find_boxes(&outputs, NET_THRESHOLD, NET_IOU, boxes, 300);
    }"""


@pytest.mark.parametrize("case", ["yolov8", "ssd lists"])
def test_a_detector_reads_the_collected_outputs(case):
    save_passing_model(OUTPUTS[case])
    shell(f"dnn-fold model.onnx --detector {case.split()[0]} -o detector.onnx")
    library = Streamed("detector.onnx", code=DETECTING)
    for number, values in enumerate(OUTPUTS[case], 1):
        library.put(f"INPUT{number}", values)
    check_boxes(library, "input.npy")


def check_boxes(library, sample):
    boxes = np.zeros(300, BOX)  # as many as dnn-decode gives
    boxes = boxes[: library.call("detect", library.io, boxes.ctypes)]
    wanted = json_of(f"dnn-run detector.onnx {sample} | dnn-decode detector.onnx --json")["boxes"]
    assert len(wanted) > 5
    assert boxes["index"].tolist() == [box["index"] for box in wanted]
    np.testing.assert_allclose(boxes["corners"][:, 0], [box["x"] for box in wanted], atol=0.02)


def test_a_detector_hands_over_its_table_by_anchors():
    table_bytes = save_detector()
    shell("dnn-fold m.onnx --detector yolov8 -o detector.onnx")
    library = Streamed("detector.onnx", "--self-test", code=DETECTING)
    assert library.report["ram_bytes"] < table_bytes / 4
    assert library.call("net_self_test") == 0
    library.put("INPUT0", np.load("x.npy"))
    library.run()
    [expected] = run_onnxruntime("m.onnx", np.load("x.npy"))
    assert library.macros["OUTPUT0_IS_TRANSPOSED"] == "1"
    assert_close([library.get("OUTPUT0")], [expected.transpose(0, 2, 1)])
    raw = quoted("dnn-run", "m.onnx", "x.npy", "--raw", "--target", "generic", *STREAMED)
    assert_close(arrays_of(raw), [expected])
    check_boxes(library, "x.npy")


@pytest.fixture
def model():
    source = quoted(FASHION / "model.onnx", FASHION / "samples")
    shell(f"dnn-quantize {source} --mean 0 --std 255 --no-tuning -o int8.onnx")
    return "int8.onnx"


def test_dnn_diff_reads_a_trace(model):
    shell(f"dnn-run {model} {SNEAKER} --raw --dump golden -o /dev/null")
    library = Streamed(model)
    library.port("INPUT0")[...] = np.load(min(Path("golden").glob("*.npy")))
    texts = []
    send = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(texts.append)
    library.call("net_trace", library.io, send, None)
    Path("log").write_bytes(b"".join(texts))
    shapes = [row["shape"] for row in json_of("dnn-diff log golden --trace --json")]
    assert (shapes[0], shapes[-1]) == ("1x28x28x1", "1x10")


def test_only_a_plan_for_a_core_lends_its_streaming(model):
    for target, streams in ("host", False), ("cortex-m0", True):
        shell(f"dnn-plan {model} --stream-rows --target {target} -o planned.onnx")
        assert Firmware(Path("planned.onnx"), Path("net"), "cortex-m4").streams == streams


@pytest.mark.parametrize("limit", ["--budget 12kB", "--memory sram=12kB"])
def test_a_stored_limit_that_is_missed_without_its_streaming_gets_advice(limit):
    save_filter(200)
    shell(f"dnn-plan model.onnx --stream-rows {limit} -o planned.onnx")
    command = "dnn-emit planned.onnx --cpu cortex-m4 -o net"
    messages = shell(command, status=1).stderr
    assert b"--stream-rows would" in messages and b"stored plan" in messages
    assert b"no longer holds" not in shell(f"{command} {limit} --stream-rows").stderr
    assert b"--budget or --memory no longer holds" in shell(f"{command} --stream-rows").stderr


def test_a_missed_budget_suggests_streaming():
    save_filter(40)
    command = "dnn-emit model.onnx --cpu cortex-m4 --budget 3kB -o net"
    assert b"--stream-rows would meet the budget" in shell(command, status=1).stderr
    shell(f"{command} --stream-rows --self-test")
    shell(
        "arm-none-eabi-g++ -mthumb -mcpu=cortex-m4 -Wall -Wextra -Werror -DNET_TRACE "
        "-fsyntax-only -x c++ net/*.c"
    )


@pytest.mark.parametrize(
    ("seed", "cpu"),
    cases(
        [(seed, CPUS[seed % len(CPUS)]) for seed in range(42)],
        [(0, "generic"), (1, "cortex-m0"), (6, "rv32imc")],
    ),
)
def test_random_graphs(seed, cpu):
    graph = RandomGraph(seed + 100, exact=True)
    graph.outputs += [graph.dense(image) for image in graph.images if image.name in graph.outputs]
    graph.save("float.onnx")
    np.save("samples.npy", graph.samples(4))
    bits = 16 if seed % 5 == 3 else 8
    shell(f"dnn-quantize float.onnx samples.npy --activation-bits {bits} --no-tuning -o int.onnx")
    check_quantized("int.onnx", cpu, *STREAMED)


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(("cpu",), cases([(cpu,) for cpu in CPUS], [("cortex-m4",)]))
def test_visual_wake_words_match_tflite_in_13_kb(cpu):
    model, sample, expected = tflite_case("mlperf-vww-int8")
    firmware = Firmware(model, Path("net"), cpu, *STREAMED)
    check(firmware, [sample], [np.load(expected)])
    assert firmware.report["ram_bytes"] <= 13_000
