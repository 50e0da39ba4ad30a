"""The recipes of dnn-tools(7), run as the page has them."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import FASHION, ROOT, ZOO, json_of, needs_zoo, quoted, refusal, shell

PAGE = (ROOT / "man" / "dnn-tools.7.scd").read_text()
SETUP, FIX, FIRMWARE = (
    "".join(re.findall(r"```\n(.*?)```", part, re.DOTALL)).replace("\\\\", "\\")
    for part in PAGE.partition("\n# RECIPES\n")[2].partition("\n# ")[0].split("\n## ")
)


def follow(recipe, status=0):
    return shell(f"set -e; src={quoted(ROOT)}\n{recipe}", status)


@pytest.fixture(autouse=True)
def in_a_copy_of_the_example(in_scratch_folder):
    shutil.copytree(FASHION, ".", dirs_exist_ok=True)
    follow(SETUP)


def test_the_ruinous_layer_is_found_and_fixed():
    follow(FIX)
    layer = Path("formats.txt").read_text().split()[2]
    ruined, fixed, widened = (
        json_of(f"dnn-profile {model}.onnx samples --against net.onnx --json")
        for model in ("int8", "fixed", "widened")
    )
    worst = min((row for row in ruined if row["mark"]), key=lambda row: row["own_sqnr"])
    assert (worst["layer"], worst["clipped"] > 0.1) == (layer, True)
    logits = -2
    for repaired in fixed, widened:
        assert repaired[logits]["cumulative_sqnr"] > ruined[logits]["cumulative_sqnr"] + 15


@needs_zoo
@pytest.mark.release_only
def test_the_same_recipe_fixes_a_swish_of_a_yolo():
    wild = Path(os.environ.get("DNN_WILD", ZOO.parent / "wild"))
    shutil.rmtree("samples")
    Path("samples").mkdir()
    for photo in sorted((wild / "coco/calibration").iterdir())[:5]:
        shutil.copy(photo, "samples")
    model = quoted(wild / "models/yolox-nano-onnx.onnx")
    shell(f"dnn-fold {model} --shape 1x3x96x96 --std 1 --bgr -o net.onnx")
    swish = "687"
    recipe = re.sub("layer=.*", f"layer={swish}", FIX.rpartition("dnn-quantize")[0])
    said = follow(recipe).stderr.decode()
    assert f"the most harm at '{swish}'" in said
    ruined, fixed = (
        json_of(f"dnn-profile {name}.onnx samples --against net.onnx --json")
        for name in ("int8", "fixed")
    )
    worst = min((row for row in ruined if row["mark"]), key=lambda row: row["own_sqnr"])
    assert (worst["tensor"], worst["kind"]) == (swish, "Swish")
    assert next(row for row in fixed if row["tensor"] == swish)["own_sqnr"] > 50
    assert fixed[-1]["cumulative_sqnr"] > ruined[-1]["cumulative_sqnr"] + 5


@pytest.mark.release_only
def test_the_firmware_names_the_sneaker():
    assert b"wrong_outputs 0\nclass 7\n" in follow(FIRMWARE).stdout


@needs_zoo
@pytest.mark.release_only
def test_a_keyword_model_takes_the_classifiers_place():
    folder = ZOO / "tflite" / "mlperf-kws-int8"
    operands = quoted(folder / "kws_ref_model.tflite", folder / "input.npy")
    recipe = FIRMWARE.partition("\n")[2].replace("int8.onnx samples/sneaker.png", operands)
    word = np.load(folder / "expected.npy")[0].argmax()
    assert f"wrong_outputs 0\nclass {word}\n" in follow(recipe).stdout.decode()


def test_the_scripts_explain_their_usage():
    scripts = quoted(ROOT / "scripts")
    assert b"cortex-m0" in shell(f"{scripts}/run-firmware --help").stdout
    for command in "demo --help", "demo-cortex-m m4", "run-firmware", "run-firmware m4 main.c":
        assert re.search("Usage|see --help", refusal(f"{scripts}/{command}"))
    shell(f"{scripts}/run-firmware generic absent.c", status=2)
