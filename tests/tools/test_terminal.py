"""What a person at a shell gets: guesses, progress, timing, totals and completion."""

import json
import os
import re
import select
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from support import (
    FASHION,
    ROOT,
    assert_close,
    json_of,
    npy_bytes,
    refusal,
    run_onnxruntime,
    shell,
)
from terminals import on_screen, open_terminal

MODEL = FASHION / "model.onnx"
BAG = FASHION / "samples" / "bag.png"
CONV = "/net/block1/block1.2/block1.2.0/Conv"


@pytest.mark.parametrize(
    ("command", "meant"),
    [
        ("dnn-plan --smalest", "--smallest"),
        ("dnn-plan --bugdet=3K", "--budget"),
        ("dnn-run --max_rss 3M", "--max-rss"),
        ("dnn-run --rss 3M", "--max-rss"),
        ("dnn-plan --json -smallest", "--smallest"),
        ("dnn-plan --JSON", "--json"),
        ("dnn-plan --frobnicate", None),
        ("dnn-plan -x", None),
        (f"dnn-plan {MODEL} --to {CONV[:-1]}", f"'{CONV}'"),
        (f"dnn-plan {MODEL} --from block1.2.0/conv", f"'{CONV}'"),
        (f"dnn-plan {MODEL} --shape imgae=1x1x28x28", "'image'"),
        (f"dnn-plan {MODEL} --state score=image", "'scores'"),
        (f"dnn-profile {MODEL} {BAG} --layers images:3", "'image'"),
        (f"dnn-plan {MODEL} --to zzzz", None),
    ],
    ids=range(14),
)
def test_a_mistyped_name_gets_the_nearest(command, meant):
    guesses = re.findall(r"did you mean (.*)\?", refusal(command))
    assert guesses == ([meant] if meant else [])


@pytest.mark.parametrize("tool", ["dnn-run", "dnn-profile"])
def test_a_long_run_shows_progress_on_a_terminal_only(tool):
    np.save("x.npy", np.zeros((1, 1, 28, 28), np.float32))
    os.mkfifo("slow")
    # The pause starts only once the tool has opened the pipe, however slowly it starts.
    command = f"(cat x.npy; sleep 1; cat x.npy) > slow & {tool} {MODEL} slow x.npy x.npy"
    shown = on_screen(f"{command} -o out", columns=40)
    assert re.match(rf"\r{tool}: 2 of 4 passes, ", shown)
    assert all(len(line) < 40 for line in shown.replace("\33[K", "").split("\r"))
    assert shown.endswith("\r\33[K")
    assert shell(f"{command} -o out").stderr == b""
    if tool == "dnn-run":
        assert on_screen(f"{command} | cat > out") == ""


def test_repeating_says_how_long_a_pass_takes():
    run = f"dnn-run {MODEL} {BAG} --std 255 --threads 1 -o /dev/null"
    line = shell(f"{run} --repeat 7 --stats stats.json").stderr.decode()
    found = re.match(r"dnn-run: (\S+) ms a pass \(the median of 7, from (\S+) to (\S+)\)", line)
    latency = json.loads(Path("stats.json").read_text())["latency_ms"]
    expected = [latency[key] for key in ("median", "min", "max")]
    assert list(map(float, found.groups())) == pytest.approx(expected, rel=1e-3)
    assert shell(run).stderr == b""


def test_timed_layers_are_sorted_and_added_up():
    graph = Graph([1, 2, 10, 10])
    value = "input"
    for shape in (4, 2, 1, 1), (5, 4, 3, 3), (20, 5, 1, 1):
        value = graph.add("Conv", value, np.ones(shape))
    graph.save("m.onnx", value)
    np.save("x.npy", np.ones((1, 2, 10, 10), np.float32))
    rows = json_of("dnn-profile m.onnx x.npy --sort macs --json")
    assert [row["macs"] for row in rows] == [64 * 180, 64 * 100, 100 * 8, 0]
    result = shell("dnn-profile m.onnx x.npy --sort ms")
    header, *lines = (line.split() for line in result.stdout.decode().splitlines())
    times = [float(line[header.index("ms")]) for line in lines]
    assert times == sorted(times, reverse=True)
    total = re.search(r"total: (\S+) ms .*[Cc]onv \d+%.*, 18.7 k MACs", result.stderr.decode())
    assert float(total[1]) == pytest.approx(sum(times), rel=1e-3)


def test_the_manuals_python_reads_every_array_as_it_arrives():
    page = (ROOT / "man" / "dnn-run.1.scd").read_text()
    recipe = {}
    exec(page.partition("FROM PYTHON")[2].split("```")[1], recipe)
    graph = Graph([1, 2, 4, 4])
    graph.save("m.onnx", graph.add("Relu", "input"), graph.add("GlobalMaxPool", "input"))
    pipe = subprocess.PIPE
    with subprocess.Popen(["dnn-run", "m.onnx"], stdin=pipe, stdout=pipe) as run:
        results = recipe["arrays"](run.stdout)
        for sample in np.random.default_rng(0).normal(size=(3, 1, 2, 4, 4)).astype(np.float32):
            run.stdin.write(npy_bytes(sample))
            run.stdin.flush()
            assert_close([next(results), next(results)], run_onnxruntime("m.onnx", sample))
        run.stdin.close()
        assert list(results) == []


COMPLETIONS = {
    "dnn-plan --sma": "--smallest",
    "dnn-plan --weight-m": "--weight-mode",
    "dnn-run --weight-mode r": "resident",
    "dnn-plan --target cortex-m5": "cortex-m55",
    "dnn-quantize --no-tuning mod": "model.onnx",
    "dnn-run -o mod": "model.onnx",
}


@pytest.mark.release_only
def test_fish_completes():
    Path("model.onnx").touch()
    script = f"source {ROOT}/cmd/completion.fish; for line in $argv; complete -C $line; end"
    result = subprocess.run(
        ["fish", "--no-config", "-c", script, *COMPLETIONS],
        capture_output=True,
        text=True,
        check=True,
    )
    offers = [line.split("\t") for line in result.stdout.splitlines()]
    assert ([offer[0] for offer in offers], result.stderr) == (list(COMPLETIONS.values()), "")
    assert offers[1][1].startswith("read weights")


@pytest.mark.release_only
def test_zsh_completes():
    Path("model.onnx").touch()
    shutil.copy(ROOT / "cmd" / "completion.zsh", "_dnn-tools")
    Path(".zshrc").write_text(
        "fpath=($PWD $fpath); autoload compinit; compinit -u -D\n"
        'keep() { print -r -- $BUFFER >> lines; BUFFER= }; zle -N keep; bindkey "^T" keep\n'
        "PS1=ready\n"
    )
    ours, theirs = open_terminal(200)
    environment = {"PATH": os.environ["PATH"], "ZDOTDIR": ".", "TERM": "xterm"}
    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(["setsid", "-cw", "zsh", "-di"], env=environment, **ends):
        shown = b""
        while b"ready" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 4096)
        os.write(ours, "".join(f"{line}\t\x14" for line in COMPLETIONS).encode() + b"exit\n")
    os.close(ours)
    os.close(theirs)
    completed = [line.split()[-1].rstrip("=") for line in Path("lines").read_text().splitlines()]
    assert completed == list(COMPLETIONS.values())
