"""The manual, --help and the completion agree, and the layer check can fail."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, json_of, shell

TOOLS = sorted(path.stem for path in (ROOT / "cmd").glob("dnn-*.c"))


def helped_options(tool):
    text = shell(f"{tool} --help").stdout.decode()
    return set(re.findall(r"^  (?:-., |    )(--[a-z0-9-]+)", text, re.MULTILINE))


def documented_options(page):
    """Those that head a paragraph."""
    text = (ROOT / "man" / f"{page}.scd").read_text()
    heads = re.findall(r"^\*-.*(?=\n\t)", text, re.MULTILINE)
    return set(re.findall(r"\*(--[a-z0-9-]+)\*", "\n".join(heads)))


@pytest.mark.parametrize("tool", TOOLS)
def test_help_and_manual_list_the_same_options(tool):
    own = documented_options(f"{tool}.1")
    shared = documented_options("dnn-tools.7")
    if "plan options" in (ROOT / "man" / f"{tool}.1.scd").read_text().replace("\n", " "):
        shared |= documented_options("dnn-plan.1")
    assert own <= helped_options(tool)
    assert helped_options(tool) <= own | shared


def test_shared_options_exist():
    assert documented_options("dnn-tools.7") <= helped_options("dnn-run")


def test_readme_pipeline_gives_what_it_shows():
    readme = (ROOT / "README.md").read_text()
    shutil.copytree(ROOT / "testdata" / "detector", ".", dirs_exist_ok=True)
    printed = shell("set -e\n" + readme.split("```sh\n")[1].split("```")[0]).stdout.decode()
    found = [line.split()[-1] for line in printed.splitlines()[1:]]
    # The data set's labels of the items, as scripts/train_detector.py prints them.
    items = "sneaker sandal ankle-boot sandal dress ankle-boot dress coat"
    assert sorted(found) == sorted(items.split())
    assert Path("boxes.png").read_bytes().startswith(b"\x89PNG")
    assert Path("arena.svg").read_text().count("<rect") > 10

    before, after = (int(size) * 1000 for size in re.findall(r"needs (\d+) kB", readme))
    whole = json_of("dnn-plan model.onnx --whole-layers --json")
    assert whole["arena_bytes"] == pytest.approx(before, abs=500)
    assert json_of("dnn-plan int8.onnx --smallest --json")["arena_bytes"] <= after


def test_readme_lists_every_page():
    listed = set(re.findall(r"\(man/(\S+\.scd)\)", (ROOT / "README.md").read_text()))
    assert listed == {path.name for path in (ROOT / "man").glob("*.scd")}


@pytest.mark.parametrize(
    ("words", "expected"),
    [("--sm model.onnx", ["--smallest"]), ("r --weight-mode", ["resident"]), ("mod dnn-plan", [])],
)
def test_completion(words, expected):
    script = (
        f'source {ROOT}/cmd/completion.bash; _dnn_tools dnn-plan {words}; echo "${{COMPREPLY[@]}}"'
    )
    assert shell(script).stdout.decode().split() == expected


@pytest.mark.parametrize(
    ("path", "header", "status"),
    [
        ("lib/plan/a.c", "program/op.h", 0),
        ("lib/ops/a.c", "plan/plan.h", 1),
        ("cmd/a.c", "base/map.h", 1),
    ],
)
def test_layer_check(path, header, status):
    Path(path).parent.mkdir(parents=True)
    Path(path).write_text(f'#include "{header}"\n')
    shell(f"{sys.executable} {ROOT}/scripts/check_layers.py", status)


@pytest.mark.parametrize(
    ("path", "code", "status"),
    [
        ("lib/import/a.c", 'dnn_node_is(node, "Pad");', 0),
        ("lib/quant/a.c", 'dnn_build_node(builder, "Pad", name, input);', 0),
        ("lib/quant/a.c", 'dnn_node_is(node, "Pad");', 1),
        ("lib/fold/a.c", 'dnn_text_lists("Pad Resize",\n node->kind);', 1),
    ],
)
def test_name_check(path, code, status):
    Path(path).parent.mkdir(parents=True)
    Path(path).write_text(code)
    shell(f"{sys.executable} {ROOT}/scripts/check_layers.py", status)
