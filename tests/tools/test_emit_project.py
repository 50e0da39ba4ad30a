"""Emitted code in a firmware project: its inputs, its state, its steps, its trace and its build."""

import ctypes
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from emitted import Library
from graphs import Graph
from onnx_models import add_input, noise
from support import (
    FASHION,
    ROOT,
    assert_close,
    json_of,
    load_onnxruntime,
    quoted,
    refusal,
    shell,
)

RUN_FIRMWARE = quoted(ROOT / "scripts" / "run-firmware")
SNEAKER = quoted(FASHION / "samples" / "sneaker.png")


@pytest.fixture
def model():
    source = quoted(FASHION / "model.onnx", FASHION / "samples")
    shell(f"dnn-quantize {source} --mean 0 --std 255 --no-tuning -o int8.onnx")
    return "int8.onnx"


def rounded(graph, value, scale, zero_point):
    form = np.float32(scale), zero_point
    return graph.add("DequantizeLinear", graph.add("QuantizeLinear", value, *form), *form)


WRAPPERS = """
    void from_pixels(void *arena, uint32_t first, uint32_t count, const uint8_t *pixels)
    { net_input0_from_pixels(arena, first, count, pixels); }
    int from_real(float value) { return net_input0_from_real(value); }
    const char *label(int index)
    { static const char *const labels[NET_LABEL_COUNT] = NET_LABELS; return labels[index]; }"""


def test_the_header_preprocesses_and_has_the_labels():
    """The input is NHWC and float, and is rounded only after a Transpose, as TFLite's is."""
    graph = Graph([1, 4, 5, 3])
    planar = graph.add("Transpose", "input", perm=[0, 3, 1, 2])
    graph.save("model.onnx", rounded(graph, planar, 2**-6, np.int8(-7)))
    labels = ['say "hi" \\', "??/ */ %s $ @", "crème brûlée"]
    Path("labels.txt").write_text("\n".join(labels))
    options = ["--mean", "124,116,104", "--std", "58,57,50", "--bgr", "--labels", "labels.txt"]
    library = Library("model.onnx", "--integer-only", *options, code=WRAPPERS)

    def levels(reals):
        return np.clip(np.rint(reals * 64) - 7, -128, 127)

    pixels = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    for y, line in enumerate(pixels):
        library.call("from_pixels", 5 * y, 5, line.ctypes)
    reals = (pixels - np.float32([124, 116, 104])) / np.float32([58, 57, 50])
    assert library.port("INPUT0")[0].tolist() == levels(reals[..., ::-1]).tolist()

    readings = np.append(np.arange(-300, 300) / 128, [np.inf, -1e30, 0.3, -0.3])
    ours = [library.functions.from_real(ctypes.c_float(value)) for value in readings]
    assert ours == levels(readings).tolist()
    library.functions.label.restype = ctypes.c_char_p
    assert [library.functions.label(i).decode() for i in range(3)] == labels


INT8, INT16 = (2**-5, np.int8(3)), (2**-9, np.int16(0))


@pytest.mark.parametrize(
    ("before", "after"),
    [(INT8, INT8), (INT8, (2**-4, np.uint8(100))), (INT8, INT16), (None, INT8), (INT8, None)],
    ids=["alike", "by table", "through floats", "float input", "float output"],
)
def test_state_matches_onnx_runtime_over_ten_steps(before, after):
    """Weights and formats are powers of two, so that ONNX Runtime's floats are exact."""
    graph = Graph([1, 2, 3, 4])
    memory = add_input(graph, "memory", [1, 2, 3, 4])
    frame = rounded(graph, "input", *INT8)
    kept = graph.add("Sub", frame, rounded(graph, memory, *before) if before else memory)
    kept = rounded(graph, kept, *after) if after else kept
    graph.save("model.onnx", rounded(graph, graph.add("Add", kept, frame), *INT8), kept)
    options = ["--state", f"{kept}=memory", "--smallest", "--self-test"]
    library = Library("model.onnx", *options)
    session = load_onnxruntime("model.onnx")
    assert library.call("net_self_test") == 0

    state_bytes = library.report["state_bytes"]
    assert state_bytes == 24 * (1 if before else 4)
    for _stream in range(2):
        library.call("net_reset")
        state = np.zeros((1, 2, 3, 4), np.float32)
        for sample in noise(10, 1, 2, 3, 4):
            expected, state = session.run(None, {"input": sample, "memory": state})
            library.arena[:-state_bytes] = 0x55
            library.put("INPUT0", sample)
            library.call("net_run")
            assert_close([library.get("OUTPUT0")], [expected], 0)

    plan = json_of(quoted("dnn-plan", "model.onnx", "--target", "generic", "--json", *options[:3]))
    needed = plan["arena_bytes"] + plan["scratch_bytes"] + plan["state_bytes"]
    assert needed == library.report["ram_bytes"]
    shell(
        f"dnn-emit model.onnx {quoted(*options)} --budget {needed - state_bytes} -o net", status=1
    )


def test_steps_give_what_a_run_does(model):
    library = Library(model, "--whole-layers")
    sample = np.abs(noise(1, 1, 28, 28))
    library.put("INPUT0", sample)
    library.call("net_run")
    expected = library.get("OUTPUT0")
    progress = np.zeros(2, np.int32)
    for _ in range(2):
        library.arena[:] = 0
        library.put("INPUT0", sample)
        calls = 1
        while library.call("net_step", progress.ctypes):
            calls += 1
        assert calls > 28
        assert_close([library.get("OUTPUT0")], [expected], 0)


# It also checks that the assembly kernels give the same a row at a time.
TRACING = """
    #include <string.h>
    #include "board.h"
    #include "net.h"
    static NET_ARENA(arena);
    static uint32_t read_clock(void) { static uint32_t now = 4294967200U; return now += 7; }
    int main(void)
    {
        board_read_file("input.bin", (uint8_t *)arena + NET_INPUT0_OFFSET, NET_INPUT0_BYTES);
        board_print("booting\\n");
        net_trace(arena, board_print, read_clock);

        uint8_t outputs[NET_OUTPUT0_BYTES];
        memcpy(outputs, (uint8_t *)arena + NET_OUTPUT0_OFFSET, sizeof outputs);
        memset(arena, 0, sizeof arena);
        board_read_file("input.bin", (uint8_t *)arena + NET_INPUT0_OFFSET, NET_INPUT0_BYTES);
        net_progress progress = {0, 0};
        while (net_step(arena, &progress))
            continue;
        return memcmp(outputs, (uint8_t *)arena + NET_OUTPUT0_OFFSET, sizeof outputs) != 0;
    }"""


@pytest.mark.parametrize(
    "cpu", ["generic", pytest.param("cortex-m4", marks=pytest.mark.release_only)]
)
def test_dnn_diff_reads_a_trace(model, cpu):
    shell(f"dnn-run {model} {SNEAKER} --raw --dump golden -o /dev/null")
    np.load(min(Path("golden").glob("*.npy"))).tofile("input.bin")
    shell(f"dnn-emit {model} --cpu {cpu} --budget 16kB -o net")
    Path("main.c").write_text(TRACING)
    run = f"{RUN_FIRMWARE} {cpu} -O0 -DNET_TRACE -Inet main.c net/*.[cS]"
    log = shell(run).stdout.decode()
    diff = "dnn-diff log golden --trace --json"

    Path("log").write_text("".join(f"[12:00:01] {line}\r\n" for line in log.splitlines()))
    rows = json_of(diff)
    layers = [node for node in onnx.load(model).graph.node if node.op_type in ("Conv", "Gemm")]
    assert len(rows) > len(layers) > 1
    assert sum(row["cycles"] for row in rows) == 7 * log.count("dnn-cycles") > 0

    line = re.search(r"dnn-bytes 2 0 (..).*\n", log)
    Path("log").write_text(
        log[: line.start(1)] + f"{int(line[1], 16) ^ 1:02x}" + log[line.end(1) :]
    )
    assert f"layer '{rows[2]['layer']}'" in shell(diff, status=1).stderr.decode()
    for damaged, cause in {
        log.replace(line[0], ""): "data was lost",
        log.replace(line[0], line[0][:-2] + "x\n"): "damaged",
        log.replace("dnn-end", ""): "cut short",
        log.replace("dnn-trace 1", "dnn-trace 2"): "version",
        "booting\n": "no trace",
    }.items():
        Path("log").write_text(damaged)
        assert cause in refusal(diff)


@pytest.mark.release_only
def test_cmake_builds_each_model_with_its_sections(model):
    for name in "first", "second":
        shell(f"dnn-emit {model} --cpu cortex-m4 --name {name} --self-test -o models")
    Path("main.c").write_text('#include "first.h"\nFIRST_ARENA(arena);\n')
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(firmware C)
        add_compile_definitions(FIRST_CONSTANTS_SECTION=".qspi" FIRST_ARENA_SECTION=".dtcm")
        add_subdirectory(models)
        add_library(main main.c)
        target_link_libraries(main PRIVATE first second)""")
    toolchain = (
        "-DCMAKE_C_COMPILER=arm-none-eabi-gcc -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"
    )
    flags = "-DCMAKE_SYSTEM_NAME=Generic '-DCMAKE_C_FLAGS=-mcpu=cortex-m4 -mthumb'"
    shell(f"cmake -B build {toolchain} {flags} -DDNN_OPTIMIZATION=-O0 && cmake --build build")
    sections = shell(
        "arm-none-eabi-size -A build/libmain.a build/models/libfirst.a"
    ).stdout.decode()
    report = json_of(f"dnn-emit {model} --cpu cortex-m4 --json -o .")
    assert int(re.search(r"\.qspi +(\d+)", sections)[1]) >= report["weight_bytes"]
    assert int(re.search(r"\.dtcm +(\d+)", sections)[1]) >= report["ram_bytes"]
    assert "project(firmware C)" in Path("CMakeLists.txt").read_text()
    defined = shell("arm-none-eabi-nm -g --defined-only build/models/libsecond.a").stdout.decode()
    assert {"second_run", "second_self_test"} < set(defined.split())
    assert "second_kernels.S" in defined


@pytest.mark.parametrize(
    ("cpu", "options"),
    [
        ("cortex-m4", "-mcpu=cortex-m3"),
        ("cortex-m3", "-mcpu=cortex-m0"),
        ("cortex-m33", "-mcpu=cortex-m33+nodsp"),
        ("cortex-m55", "-mcpu=cortex-m55 -mfloat-abi=soft"),
        ("cortex-m0", "-mcpu=cortex-m0 -mbig-endian"),
        ("rv32imc", "-mcpu=cortex-m4"),
    ],
)
def test_a_wrong_core_gives_one_error(model, cpu, options):
    shell(f"dnn-emit {model} --cpu {cpu} -o net")
    for source in "net.c", "net_kernels.S":
        errors = shell(f"arm-none-eabi-gcc -mthumb {options} -c net/{source}", status=1).stderr
        (error,) = re.findall(r"(?i)error: .*", errors.decode())
        assert f"={cpu}," in error


@pytest.mark.parametrize("cpu", ["generic", "cortex-m4", "rv32imc"])
def test_the_sources_compile_as_cplusplus(model, cpu):
    shell(f"dnn-emit {model} --cpu {cpu} --self-test -o net")
    compiler = {
        "generic": "clang++ -Wno-c++20-designator",
        "cortex-m4": "arm-none-eabi-g++ -mthumb -mcpu=cortex-m4",
        "rv32imc": "riscv64-unknown-elf-g++ --specs=picolibc.specs -march=rv32imc -mabi=ilp32",
    }[cpu]
    shell(f"{compiler} -Wall -Wextra -Werror -DNET_TRACE -fsyntax-only -x c++ net/*.c")


@pytest.mark.release_only
def test_the_guide_leads_to_firmware_that_names_the_bag():
    page = (ROOT / "man" / "dnn-firmware.7.scd").read_text()
    script = "".join(re.findall(r"```\n(.*?)```", page, re.DOTALL)).replace("\\\\", "\\")
    shutil.copytree(FASHION, ".", dirs_exist_ok=True)
    printed = shell(f"set -e; src={quoted(ROOT)}\n{script}").stdout.decode()
    assert re.search(r"^bag.*max_error", printed, re.MULTILINE)
    assert printed.endswith("\nbag")
