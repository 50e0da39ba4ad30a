"""Emitted code for several memories stays within each, and gives the bits of one."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest
import test_emit_boxes
from emitted import Library
from PIL import Image
from support import FASHION, ROOT, ZOO, arrays_of, assert_same, json_of, needs_zoo, shell
from test_emit_floats import save_every_family
from test_emit_results import SANITIZERS
from test_memories import ODD_NAMES, just_enough, memory_options, save_random, tightest
from test_state import paired  # noqa: F401

pytestmark = pytest.mark.release_only  # it is the emitted code that gets the sanitizers here

RUN_FIRMWARE = ROOT / "scripts" / "run-firmware"

ON_THE_HEAP = """
    #include <stdlib.h>
    #include "net.h"
    int main(void)
    {
        void *arena[NET_MEMORIES] = {%s};
        uint32_t wrong = net_self_test(arena);
        for (int i = 0; i < NET_MEMORIES; i++)
            free(arena[i]);
        return wrong != 0;
    }
"""

IN_TWO_REGIONS = """
    #include "board.h"
    #include "net.h"
    static NET_MEMORY0(fast);
    static NET_MEMORY1(slow) __attribute__((section(".psram")));
    int main(void)
    {
        static void *const arena[] = {fast, slow};
        board_print_number((uintptr_t)slow >> 24);
        return net_self_test(arena) != 0;
    }
"""


def stored_outputs(folder):
    return re.findall(r"output\d+\[\] = \{[^}]*", Path(folder, "net_self_test.c").read_text())


def emit_both_ways(arguments, memories):
    """The self-test in net/ then expects what the plan in one memory computes."""
    shell(f"dnn-emit {arguments} --self-test -o one")
    report = json_of(f"dnn-emit {arguments} {memories} --self-test --json -o net")
    assert stored_outputs("net") == stored_outputs("one") != []
    assert sum(memory["bytes"] for memory in report["memories"]) == report["ram_bytes"]
    return report["memories"]


def check_on_the_heap(arguments, memories):
    used = emit_both_ways(arguments, memories)
    assert all(memory["bytes"] <= memory["limit_bytes"] for memory in used)
    assert sum(memory["bytes"] > 0 for memory in used) > 1
    allocations = ", ".join(f"malloc({memory['bytes']})" for memory in used)
    Path("main.c").write_text(ON_THE_HEAP % allocations)
    shell(f"{RUN_FIRMWARE} generic {' '.join(SANITIZERS)} -O0 -Inet main.c net/*.c")


def ram_of(arguments):
    return json_of(f"dnn-emit {arguments} --json -o one")["ram_bytes"]


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 40))]
)
def test_random_graphs(seed):
    save_random(seed)
    shell("dnn-quantize m.onnx x.npy --no-tuning -o m.onnx")
    way = ["", "--stream-rows", "--smallest --recompute 100", "--whole-layers"][seed % 4]
    least = ram_of(f"m.onnx {tightest(way)}")
    faster = [least // 2] if seed % 3 else [least // 4, least // 3]
    tight = just_enough(f"dnn-emit m.onnx {way} -o net", *faster)
    check_on_the_heap(f"m.onnx {way}", tight if seed % 8 > 0 else memory_options([*faster, "1M"]))


def test_reference_kernels():
    save_every_family()
    check_on_the_heap("model.onnx", memory_options([ram_of("model.onnx") // 3, "1M"]))
    shell("c++ -x c++ -fsyntax-only -Wall -Wextra -Werror -DNET_TRACE net/*.c")


@pytest.mark.parametrize("way", ["", "--stream-rows"])
def test_state_and_scratch_have_homes(paired, way):  # noqa: F811
    arguments = f"model.onnx {paired} {way}"
    check_on_the_heap(arguments, memory_options([200, "1M"]))
    assert "#define NET_STATE_MEMORY 1\n" in Path("net/net.h").read_text()


def test_boxes():
    outputs = test_emit_boxes.OUTPUTS["ssd lists"]
    test_emit_boxes.save_passing_model(outputs)
    shell("dnn-fold model.onnx --detector ssd -o detector.onnx")
    library = Library("detector.onnx", "--memory", "a=200", "--memory", "b=1M")
    assert {library.macros[f"OUTPUT{i}_MEMORY"] for i in range(4)} == {"0", "1"}
    for number, values in enumerate(outputs, 1):
        library.put(f"INPUT{number}", values)
    test_emit_boxes.check(library, "detector.onnx")


def test_a_stored_plan_with_odd_names_takes_pixels_and_traces():
    photo = FASHION / "samples" / "bag.png"
    shell(f"dnn-quantize {FASHION}/model.onnx {photo} --no-tuning -o q.onnx")
    memories = memory_options([700, "1M"], ODD_NAMES)
    shell(f"dnn-plan q.onnx --target generic {memories} -o planned.onnx")
    code = """
        const char *names[] = {NET_MEMORY0_NAME, NET_MEMORY1_NAME};
        void fill(void *const *arena, const uint8_t *pixels)
        {
            net_input0_from_pixels(arena, 0, 28 * 28, pixels);
        }"""
    library = Library("planned.onnx", code=code)
    names = (ctypes.c_char_p * 2).in_dll(library.functions, "names")
    assert [name.decode() for name in names] == ODD_NAMES
    assert library.macros["INPUT0_MEMORY"] == "1"
    library.call("fill", np.array(Image.open(photo).convert("L")).ctypes)
    log = []
    library.call("net_trace", ctypes.CFUNCTYPE(None, ctypes.c_char_p)(log.append), None)
    Path("log").write_bytes(b"".join(log))
    assert_same([library.port("OUTPUT0")], arrays_of(f"dnn-run q.onnx {photo} --raw --dump golden"))
    shell("dnn-diff log golden --trace")


@needs_zoo
@pytest.mark.parametrize("fast_bytes", [16384, pytest.param(512, marks=pytest.mark.slow)])
def test_visual_wake_words_in_two_regions_of_a_cortex_m4(fast_bytes):
    arguments = f"{ZOO}/tflite/mlperf-vww-int8/*.tflite --cpu cortex-m4"
    fast, slow = emit_both_ways(arguments, f"--memory sram={fast_bytes} --memory psram=1M")
    assert 0 < fast["bytes"] <= fast_bytes and slow["bytes"] >= 96 * 96 * 3
    Path("main.c").write_text(IN_TWO_REGIONS)
    assert int(shell(f"{RUN_FIRMWARE} cortex-m4 -Inet main.c net/*.[cS]").stdout) == 0x21
