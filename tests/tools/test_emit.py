"""dnn-emit as a tool: its files, its interface and its refusals."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from benchmarks.firmware import CORES
from graphs import Graph
from support import FASHION, ROOT, arrays_of, json_of, quoted, refusal, shell

RUN_FIRMWARE = quoted(ROOT / "scripts" / "run-firmware")
CLASSIFY = quoted(ROOT / "scripts" / "firmware" / "classify.c")
SNEAKER = quoted(FASHION / "samples" / "sneaker.png")


@pytest.fixture
def model():
    source = quoted(FASHION / "model.onnx", FASHION / "samples")
    shell(f"dnn-quantize {source} --mean 0 --std 255 -o int8.onnx")
    return "int8.onnx"


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def figures(text):
    return {name: int(figure) for name, figure in map(str.split, text.decode().splitlines())}


@pytest.mark.release_only
def test_the_example_names_its_picture():
    output = shell(quoted(ROOT / "scripts" / "demo-cortex-m")).stdout.decode()
    assert "wrong_outputs 0" in output
    assert output.splitlines()[-1].lower() == "class 7 is: sneaker"


@pytest.mark.release_only
@pytest.mark.parametrize("cpu", CORES)
def test_the_board_counts_instructions_and_stack_exactly(cpu):
    Path("main.c").write_text(r"""
        #include "board.h"
        __attribute__((naked)) static void loop(__attribute__((unused)) void *turns)
        {
            __asm__(".syntax unified\n push {r4-r6}\n 1: subs r0, #1\n bne 1b\n"
                    "pop {r4-r6}\n bx lr");
        }
        int main(void)
        {
            board_cost cost = board_measure(loop, (void *)123457);
            return cost.instructions != 2 * 123457 + 2 || cost.stack_bytes != 12;
        }""")
    shell(f"{RUN_FIRMWARE} {cpu} main.c")


def test_the_self_test_stores_the_input_and_notices_a_wrong_weight(model):
    shell(f"dnn-emit {model} - --self-test -o net < {SNEAKER}")
    stored = re.search(r"output0\[\] = \{(.*?)\}", Path("net/net_self_test.c").read_text(), re.S)
    [expected] = arrays_of(f"dnn-run {model} {SNEAKER} --raw")
    assert [int(level) for level in stored[1].split(",")[:-1]] == expected.ravel().tolist()

    run = f"{RUN_FIRMWARE} generic -O0 -Inet {CLASSIFY} net/*.c"
    assert figures(shell(run).stdout)["wrong_outputs"] == 0
    constants = Path("net/net_constants.h")
    constants.write_text(re.sub(r"(_bias\[\] = \{\s+)-?\d+", r"\g<1>99999", constants.read_text()))
    assert figures(shell(run, status=1).stdout)["wrong_outputs"] > 0


@pytest.mark.parametrize("optimization", ["-O0", "-Os"])
def test_two_models_link_into_one_image_with_cplusplus(model, optimization):
    for name, plan in ("first", "--smallest"), ("Second_2", "--whole-layers"):
        shell(f"dnn-emit {model} --self-test --cpu cortex-m4 --name {name} {plan} -o both")
    Path("main.cc").write_text("""
        #include "board.h"
        #include "first.h"
        #include "Second_2.h"
        static_assert(FIRST_ARENA_BYTES < SECOND_2_ARENA_BYTES, "each has its own plan");
        static uint32_t arena[SECOND_2_ARENA_BYTES / 4 + 1];
        int main()
        {
            const int shape[FIRST_INPUT0_RANK] = FIRST_INPUT0_SHAPE;
            return first_self_test(arena) + Second_2_self_test(arena) + (shape[1] != 28) +
                   (board_measure(first_run, arena).stack_bytes >= 1000);
        }""")
    shell(f"{RUN_FIRMWARE} cortex-m4 {optimization} -fno-exceptions -Iboth main.cc both/*.[cS]")
    sizes = shell("arm-none-eabi-size first*.o").stdout.decode().splitlines()[1:]
    assert [line.split()[1:3] for line in sizes] == [["0", "0"]] * 3  # no data and no bss


def test_names_from_the_model_stay_harmless(model):
    tricks = ["*/\n#error escaped\n/*", "ends in a backslash \\", "??/", '/* "é" %s%n', "x" * 5000]
    graph = onnx.load(model)
    for index, node in enumerate(graph.graph.node):
        node.name = f"{tricks[index % len(tricks)]}{index}"
    old, new = graph.graph.input[0].name, tricks[0]
    graph.graph.input[0].name = new
    for node in graph.graph.node:
        node.input[:] = [new if name == old else name for name in node.input]
    onnx.save(graph, "tricky.onnx")
    shell("dnn-emit tricky.onnx --self-test --cpu cortex-m3 -o net")
    assert "error escaped" in Path("net/net.h").read_text()
    assert all(data.isascii() for data in files_in("net").values())
    shell(f"{RUN_FIRMWARE} cortex-m3 -O0 -Inet {CLASSIFY} net/*.[cS]")


def test_reports_notes_and_stored_plans(model):
    result = shell(f"dnn-emit {model} --cpu cortex-m4 --smallest --json -o direct")
    report = json.loads(result.stdout)
    plan = json_of(f"dnn-plan {model} --target cortex-m4 --smallest --json")
    assert report["ram_bytes"] == plan["arena_bytes"] + plan["scratch_bytes"]
    assert report["flash_data_bytes"] > report["weight_bytes"] == plan["weight_bytes"]
    assert b"floats are left out" in result.stderr
    assert b"softmax" in result.stderr

    shell(f"dnn-plan {model} --target cortex-m4 --smallest -o - | dnn-emit -o stored")
    shell(f"dnn-plan {model} --smallest -o - | dnn-emit --cpu cortex-m4 -o again")
    for name in "net.h", "net.c", "net_constants.h", "net_kernels.S":
        assert (
            len({Path(folder, name).read_text() for folder in ("direct", "stored", "again")}) == 1
        )


def test_a_second_run_leaves_nothing_stale_to_compile(model):
    shell(f"dnn-emit {model} --cpu cortex-m0 --self-test -o net")
    shell(f"dnn-emit {model} -o net")
    assert [path.name for path in Path("net").glob("*.[cS]")] == ["net.c"]
    Path("net/net_self_test.c").write_text("/* The user's own. */")
    shell(f"dnn-emit {model} -o net")
    assert Path("net/net_self_test.c").exists()


def test_a_failure_changes_no_file(model):
    needed = json_of(f"dnn-emit {model} --smallest --json -o net")["ram_bytes"]
    shell(f"dnn-emit {model} --budget {needed} -o net")
    before = files_in("net")
    missed = shell(f"dnn-emit {model} --cpu cortex-m4 --budget 100 -o net", status=1)
    assert b"over the budget of 100" in missed.stderr
    Path("net/net_self_test.c").mkdir()
    assert "net_self_test.c" in refusal(f"dnn-emit {model} --cpu cortex-m4 --self-test -o net")
    assert files_in("net") == before


def test_refusals(model):
    graph = Graph([1, 3, 4, 4])
    graph.save("lrn.onnx", graph.add("Relu", graph.add("LRN", "input", size=3)))
    np.save("samples.npy", np.ones((1, 3, 4, 4), np.float32))
    shell("dnn-quantize lrn.onnx samples.npy -o lrn8.onnx")
    expectations = {
        quoted(FASHION / "model.onnx", "--integer-only", "-o", "net"): "dnn-quantize",
        "lrn8.onnx --integer-only -o net": "'lrn0' (lrn) works on floats, which --integer-only",
        model: "-o DIR",
        f"{model} -o net --name 9lives": "9lives",
        f"{model} -o net --name ../up": "../up",
        f"{model} -o net --cpu cortex-m4 --target cortex-m0": "differ",
        f"{model} -o net --target device": "device",
        f"{model} -o net {SNEAKER}": "--self-test",
        f"{model} -o net --self-test samples.npy": "samples.npy",
        f"{model} -o absent/net": "absent/net",
        f"{model} -o {model}": model,
    }
    for arguments, words in expectations.items():
        assert words in refusal(f"dnn-emit {arguments}")
    assert not Path("net").exists()
