"""A failed allocation is an error or harmless: it loses nothing and leaves nothing behind."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import fuzz_answer_seeds
import fuzz_seeds
import numpy as np
import pytest
import tensorflow_cases
import test_batches
import test_caffe
import test_decoders
import test_detectors
import test_model_metadata
import test_recurrent
import test_subgraphs
import test_tflite_operators
import test_tflite_subgraphs
import test_torch
import test_variants
from answers import write_model
from caffe_files import write_caffemodel
from graphs import Graph
from onnx_models import add_input
from PIL import Image
from pipecnn_networks import random_chain
from support import BUILD, FASHION, ROOT, shell
from tensorflow_models import as_binary, as_text
from tflite_models import Model
from torch_files import Object, write_t7

pytestmark = pytest.mark.release_only  # the sanitizers have an allocator of their own

MODEL = FASHION / "model.onnx"
PHOTO = FASHION / "samples" / "bag.png"
KEPT = ROOT / "testdata" / "releases" / "0.1.0"
SMALL = f"{KEPT}/float.onnx {KEPT}/input.npy"
BOARD = "--pipecnn data --vec-size 1"
JUDGE = "dnn-decode {0}/net.onnx {0}/out.npy --names names.txt --json -o out/a --truth"

COMMANDS = {
    "onnx": f"dnn-fold {MODEL} --std 255 --labels {FASHION}/labels.txt -o out/a",
    "darknet": f"dnn-fold {ROOT}/testdata/fractions.cfg --random-weights -o out/a",
    "caffe": "dnn-fold net.prototxt -o out/a",
    "tensorflow": "dnn-fold net.pb -o out/a",
    "tensorflow-text": "dnn-fold net.pbtxt -o out/a",
    "tflite": "dnn-run model.tflite input0.npy --threads 1 -o out/a",
    "subgraphs": "dnn-fold nest.onnx -o out/a",
    "batch": "dnn-fold batch.onnx -o out/a",
    "tflite-loop": "dnn-fold loop.tflite -o out/a",
    "tflite-metadata": "dnn-fold described.tflite -o out/a",
    "torch": "dnn-fold net.t7 --shape 2x4x7x10 -o out/a",
    "cut": f"dnn-fold {KEPT}/shift.onnx --to relu1 -o out/a",
    "info": f"dnn-info {KEPT}/plan-smallest.onnx --json -o out/a",
    "info-tflite": "dnn-info described.tflite -o out/a",
    "baseline": f"dnn-plan {MODEL} --baseline small.json --allow 1M -o out/a",
    "plan": f"dnn-plan {MODEL} --smallest --plot out/b -o out/a",
    "memories": f"dnn-plan {MODEL} --memory a=20kB --memory b=20kB --plot out/a --json",
    "stored-memories": f"dnn-run spread.onnx {KEPT}/input.npy --threads 1 -o out/a",
    "recompute": "dnn-plan excited.onnx --smallest --stream-rows --recompute 100 -o out/a",
    "turned": "dnn-plan lstm.onnx --smallest --stream-rows --opset 13 -o out/a",
    "trade": f"dnn-plan {KEPT}/shift.onnx --target cortex-m4 --trade --stream-rows --plot out/a",
    "trade-host": f"dnn-plan {KEPT}/float.onnx --trade --recompute 30 --json --plot out/a",
    "state": "dnn-run state.onnx state.npy --reset-state sample --threads 1 -o out/a",
    "raw": f"dnn-run {KEPT}/float.onnx zeros.raw --input-format raw --threads 1 -o out/a",
    "crop": f"dnn-run {MODEL} clear.png --crop-fraction .8 --background 9 --threads 1 -o out/a",
    "run": f"dnn-run {KEPT}/plan-smallest.onnx {KEPT}/photo.png --threads 1 -o out/a",
    "max-rss": f"dnn-run {MODEL} {PHOTO} {PHOTO} --threads 1 --max-rss 1G -o out/a",
    "bf16": f"dnn-run {MODEL} {PHOTO} --precision bf16 --threads 1 -o out/a",
    "sort": f"dnn-profile {SMALL} --sort macs --threads 1 -o /dev/null --save out/a",
    "jpeg": f"dnn-run {MODEL} photo.jpg photo.jpg --threads 2 -o out/a",
    "photos": f"dnn-run {MODEL} frames x.npz x.csv --antialias --threads 1 -o out/a",
    "yaml": f"dnn-fold {MODEL} --labels data.yaml -o out/a",
    "dump": f"dnn-run {KEPT}/shift.onnx {KEPT}/input.npy --threads 1 --dump out -o /dev/null",
    "profile": f"dnn-profile {KEPT}/shift.onnx {KEPT}/input.npy --against {KEPT}/float.onnx"
    " --threads 1 --json -o out/a",
    "merge": f"dnn-profile {SMALL} --merge {KEPT}/float.profile --threads 1 --save - --plot out/a",
    "quantize": f"dnn-quantize {MODEL} {PHOTO} --threads 1 -o out/a",
    "tune": f"dnn-quantize {SMALL} {KEPT}/input.npy --min-sqnr 45 --threads 1 -o out/a",
    "mixed": f"dnn-quantize {SMALL} --mixed 60 --threads 1 -o out/a",
    "integer-only": "dnn-quantize excited.onnx excited.npy --integer-only --uniform --no-tuning"
    " --threads 1 -o out/a",
    "advice": f"dnn-quantize {SMALL} --weight-bits 4 --activation-bits 4 --threads 1 -o out/a",
    "formats": f"dnn-quantize {SMALL} --scheme qformat --formats {KEPT}/formats.txt --threads 1"
    " --write-formats out/b -o out/a",
    "classes": f"dnn-decode {MODEL} {FASHION}/sample-scores.npy -o out/a",
    "boxes": f"dnn-decode {KEPT}/region.onnx heads.npy --image photo.jpg --json --draw out/a",
    "masks": "dnn-decode masks.onnx masks.npy --top 2 --json -o out/a",
    "drawn-masks": "dnn-decode masks.onnx masks.npy --image photo.jpg --iou .6 --draw out/",
    "drawn-classes": "dnn-decode segmenter/net.onnx segmenter/out.npy --draw out/a",
    "text": "dnn-decode text.onnx text.npy --detector ctc -o out/a",
    "settings": "dnn-fold settings.tflite -o out/a",
    "ending": "dnn-fold ending.onnx -o out/a",
    "truth-classes": f"{JUDGE.format('classifier')} classes.txt",
    "truth-coco": f"{JUDGE.format('detector')} coco.json",
    "per-class": f"{JUDGE.format('detector')} coco.json --per-class --min-accuracy 0",
    "truth-yolo": f"{JUDGE.format('oriented')} truth",
    "truth-masks": f"{JUDGE.format('segmenter')} truth",
    "diff": f"dnn-diff {KEPT}/dump {KEPT}/dump -o out/a",
    "trace": "dnn-diff trace.log dump --trace -o out/a",
    "emit-floats": "dnn-emit state.onnx --memory a=300 --memory b=1M --self-test --json -o out",
    "emit-boxes": "dnn-emit detector/net.onnx --stream-rows -o out",
    "flash-budget": f"dnn-emit {KEPT}/affine.onnx --cpu rv32imc --flash-budget 1M --integer-only"
    " --layers -o out",
    "emit": f"dnn-emit {KEPT}/shift.onnx --cpu cortex-m4 --self-test -o out",
    "pipecnn": f"dnn-emit {KEPT}/pipecnn.onnx {KEPT}/input.npy --format pipecnn -o out",
    "rtl": f"dnn-emit {KEPT}/affine.onnx {KEPT}/input.npy --format rtl -o out",
    "rtl-words": f"dnn-emit {KEPT}/shift.onnx --format rtl --memory-format mif --word-bits 64"
    " --layout nchw -o out",
    "design": f"dnn-emit {KEPT}/pipecnn.onnx --format pipecnn --design 116eb73 -o out",
    "rewrite": "dnn-fold leaky.onnx --for pipecnn -o out/a",
    "board-diff": f"dnn-diff data/golden.dat golden {BOARD} -o out/a",
    "board-classes": f"dnn-decode {KEPT}/pipecnn.onnx data/golden.dat {BOARD} -o out/a",
}


def write_answer_files():
    test_decoders.write_segmenter()
    Path("net.onnx").rename("masks.onnx")
    Path("out.npy").rename("masks.npy")
    Path("settings.tflite").write_bytes(test_decoders.ultralytics_tflite())
    test_detectors.write_filtered_ending(5)
    Path("model.onnx").rename("ending.onnx")
    write_model(fuzz_answer_seeds.fractions(1, 5, 4))
    Path("net.onnx").rename("text.onnx")
    Path("out.npy").rename("text.npy")
    fuzz_answer_seeds.write_base()
    Path("classes.txt").write_text("photo.png nut\n")
    Path("coco.json").write_bytes(next(fuzz_answer_seeds.coco()))
    Path("truth/photo.txt").write_text("1 0 0 .5 0 .5 .5 0 .5\n")
    Path("truth/photo.png").write_bytes(next(fuzz_answer_seeds.masks()))


def write_planning_files():
    shell(f"dnn-plan {KEPT}/float.onnx --memory a=2K --memory b=1M -o spread.onnx")
    test_variants.save_excited()
    Path("m.onnx").rename("excited.onnx")
    Path("x.npy").rename("excited.npy")
    test_recurrent.save_stack("LSTM", 12)
    Path("model.onnx").rename("lstm.onnx")
    graph = Graph([1, 2, 5, 4])
    kept = graph.add("Tanh", graph.add("Add", "input", add_input(graph, "memory", [1, 2, 5, 4])))
    graph.save("model.onnx", kept, graph.add("Neg", kept))
    shell(f"dnn-fold model.onnx --state {kept}=memory -o state.onnx")
    np.save("state.npy", np.ones((2, 2, 5, 4), np.float32))


def write_files():
    write_answer_files()
    write_planning_files()
    shutil.copy(KEPT / "float.onnx", "base.onnx")
    np.save("samples.npy", np.zeros_like(np.load(KEPT / "input.npy")))
    np.load("samples.npy").tofile("zeros.raw")
    Path("trace.log").write_bytes(next(fuzz_seeds.trace()))
    Image.new("RGBA", (40, 30), (9, 9, 9, 99)).save("clear.png")
    Path("net.prototxt").write_text(test_caffe.V1)
    write_caffemodel(test_caffe.V1_WEIGHTS, "v1")
    graph = tensorflow_cases.built(next(iter(tensorflow_cases.CASES))).message()
    Path("net.pb").write_bytes(as_binary(graph))
    Path("net.pbtxt").write_text(as_text(graph))
    model = Model("int8")
    test_tflite_operators.conv(model)
    model.save()
    write_t7(Object("Sequential", next(iter(test_torch.AS_OPENCV.values())), Object("ReLU")))
    Image.open(PHOTO).convert("RGB").save("photo.jpg", progressive=True)
    for kind in "ppm", "bmp", "webp":
        Path("frames", kind).mkdir(parents=True)
        Image.new("RGB", (40, 30), "teal").save(f"frames/{kind}/photo.{kind}")
    # Not compressed, since minizip leaks its buffer if zlib cannot start.
    np.savez("x.npz", np.ones((28, 28), np.uint8))
    np.savetxt("x.csv", np.ones((28, 28)), "%d")
    Path("data.yaml").write_text("val: [a]\nnames:\n  1: dog\n  0: cat\n")
    shell(f"dnn-run {KEPT}/region.onnx photo.jpg -o heads.npy")
    test_subgraphs.save_random_nest(2)
    Path("model.onnx").rename("nest.onnx")
    test_batches.save(test_batches.class_token, 3)
    Path("model.onnx").rename("batch.onnx")
    Path("loop.tflite").write_bytes(test_tflite_subgraphs.recurrent_model().content())
    Path("described.tflite").write_bytes(test_model_metadata.described_model())
    shell(f"dnn-plan {MODEL} --smallest --json > small.json")
    random_chain(3, rewritten=True)
    Path("model.onnx").rename("leaky.onnx")
    shell(f"dnn-emit {KEPT}/pipecnn.onnx {KEPT}/photo.png --format pipecnn -o data")
    shell(f"dnn-run {KEPT}/pipecnn.onnx {KEPT}/photo.png --raw --dump golden -o /dev/null")


@pytest.fixture(name="inputs", scope="module")
def inputs_for_all(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_files()
    return folder


def run_failing(command, number):
    """The result, the files written, the allocations made, and the blocks left."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    environment = os.environ | {
        "LD_PRELOAD": str(BUILD / "tests" / "failing_malloc.so"),
        "FAILING_ALLOCATION": str(number),
    }
    result = subprocess.run(shlex.split(command), env=environment, capture_output=True, check=False)
    assert result.returncode in (0, 2), f"allocation {number}: status {result.returncode}"
    files = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    return result, files, *map(int, Path("allocations.txt").read_text().split())


@pytest.mark.parametrize("tries", [60, pytest.param(None, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_failed_allocation_is_an_error_or_harmless(inputs, name, tries):
    shutil.copytree(inputs, ".", dirs_exist_ok=True)
    usual, expected, count, usual_blocks = run_failing(COMMANDS[name], 0)
    assert usual.returncode == 0 and expected, usual.stderr
    numbers = [*range(1, count + 1), *range(-count, 0)]  # one failure, or no memory from then on
    refusals = 0
    for number in np.random.default_rng(0).permutation(numbers)[:tries]:
        result, files, _, blocks = run_failing(COMMANDS[name], number)
        place = f"allocation {number}: {result.stderr}"
        if result.returncode:
            refusals += 1
            assert result.stderr and files.items() <= expected.items(), place
        else:
            assert (files, result.stdout) == (expected, usual.stdout), place
        assert blocks <= usual_blocks, place
    assert refusals > 0


def test_a_json_string_whose_last_byte_gets_no_memory_is_an_error():
    Path("p.json").write_text('{"fourteen_bytes": 1}')  # the closing quote outgrows 16 bytes
    command = f"dnn-profile {KEPT}/float.onnx --merge p.json --threads 1"
    count = run_failing(command, 0)[2]
    messages = [run_failing(command, number)[0].stderr for number in range(1, count + 1)]
    assert all(messages)
    assert any(b"p.json: not a whole profile: out of memory" in line for line in messages)


def test_no_failed_allocation_costs_the_boxes_or_a_build_file_of_ones_own(inputs):
    Path("net").mkdir()
    Path("net/CMakeLists.txt").write_text("mine")
    command = f"dnn-emit {inputs}/detector/net.onnx -o net"
    for number in range(1, run_failing(command, 0)[2] + 1):
        run_failing(command, number)
        assert Path("net/CMakeLists.txt").read_text() == "mine", number
        assert Path("net/net_boxes.c").exists(), number
