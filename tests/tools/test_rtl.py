"""dnn-emit --format rtl, against Icarus Verilog, other runtimes and the manual's formula."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph, RandomGraph
from rtl_reader import Memories
from support import ROOT, ZOO, arrays_of, needs_zoo, quoted, refusal, run_onnxruntime, shell

EMIT = "dnn-emit fixed.onnx samples.npy --format rtl -o out"
WEIGHTED = {"convolution", "transposed_convolution", "dense"}
KEPT = ROOT / "testdata" / "releases" / "0.1.0"


def quantize(graph, result, shape, options=""):
    graph.save("model.onnx", result)
    np.save("samples.npy", np.random.default_rng(1).standard_normal((3, *shape[1:]), np.float32))
    shell(f"dnn-quantize model.onnx samples.npy --no-tuning {options} -o fixed.onnx")


def quantize_two_convolutions(options=""):
    random = np.random.default_rng(0)
    graph = Graph((1, 3, 9, 8))
    result = graph.add("Conv", "input", random.normal(size=(5, 3, 3, 2)), random.normal(size=5))
    weights, bias = random.normal(size=(7, 5, 3, 3)), random.normal(size=7)
    window = {"pads": [1, 0, 1, 2], "strides": [2, 2]}
    result = graph.add("Conv", graph.add("Relu", result), weights, bias, **window)
    quantize(graph, result, (1, 3, 9, 8), options)


def run_bench(export, layer):
    """The outputs that are wrong, and all."""
    source, output = export.tensors[layer["inputs"][0]["tensor"]], export.tensors[layer["output"]]
    arrays = {name: layer[name] for name in ("weights", "biases", "multipliers", "shifts")}
    arrays |= {"input": source, "golden": output}
    parameters = {name.upper(): f'"out/{array["file"]}"' for name, array in arrays.items()}
    for side, tensor in ("IN", source), ("OUT", output):
        names = [f"{side}PUTS", f"{side}_ROWS", f"{side}_COLUMNS", f"{side}_SIGNED", f"{side}_ZERO"]
        values = [*tensor["shape"][1:], int(tensor["type"] == "int8"), tensor["zero_point"]]
        parameters |= dict(zip(names, values, strict=True))
    parameters["KERNEL_ROWS"], parameters["KERNEL_COLUMNS"] = layer["weights"]["shape"][2:]
    parameters["PAD_TOP"], parameters["PAD_LEFT"] = layer["pads"][:2]
    parameters |= {"STRIDE": layer["strides"][0], "LOW": layer["low"], "HIGH": layer["high"]}
    parameters["WORD_BITS"] = source["word_bits"]
    options = quoted(*(f"-Pconv_bench.{name}={value}" for name, value in parameters.items()))
    printed = shell(
        f"iverilog {options} -o bench {ROOT}/tests/rtl/conv_bench.v && vvp -n bench 2>&1"
    )
    counts = re.fullmatch(rb"(\d+) of (\d+) outputs are wrong\n(.*\$finish.*\n)?", printed.stdout)
    assert counts, printed.stdout
    return int(counts[1]), int(counts[2])


@pytest.mark.parametrize(
    ("scheme", "words"),
    [("shift", ""), ("qformat", "--word-bits 18"), ("affine", "--word-bits 72")],
)
def test_a_verilog_bench_computes_the_golden_output(scheme, words):
    quantize_two_convolutions(f"--scheme {scheme}")
    shell(f"{EMIT} {words}")
    export = Memories("out")
    assert [run_bench(export, layer) for layer in export.layers] == [(0, 245), (0, 112)]
    weights = Path("out") / export.layers[1]["weights"]["file"]
    weights.write_text("\n".join(reversed(weights.read_text().split())))
    assert run_bench(export, export.layers[1])[0] > 50


def quantize_every_kind(seed, options=""):
    random = np.random.default_rng(seed)
    graph = Graph((1, 11, 10, 4))

    def weighted(kind, source, shape, outputs, **attributes):
        weights = random.normal(size=shape) / np.sqrt(np.prod(shape) / outputs)
        return graph.add(kind, source, weights, random.normal(size=outputs), **attributes)

    image = graph.add("Transpose", "input", perm=[0, 3, 1, 2])
    first = weighted("Conv", image, (6, 2, 3, 2), 6, group=2, pads=[2, 0, 2, 1], dilations=[2, 1])
    first = graph.add("LeakyRelu", first, alpha=0.1)
    second = weighted("Conv", first, (6, 1, 3, 3), 6, group=6, pads=[1] * 4)
    second = graph.add("PRelu", second, random.uniform(-0.5, 0.5, (6, 1, 1)))
    result = graph.add("Concat", graph.add("Add", first, second), first, axis=1)
    result = graph.add("MaxPool", result, kernel_shape=[3, 3], strides=[3, 3])
    result = weighted("ConvTranspose", result, (12, 3, 3, 2), 3, strides=[2, 1], pads=[1, 0, 0, 0])
    result = graph.add("Clip", result, np.float32(-0.5), np.float32(1.5))
    if seed % 2:
        result = graph.add("Transpose", result, perm=[0, 2, 3, 1])
    result = graph.add("Relu", weighted("Gemm", graph.add("Flatten", result), (9, 72), 9, transB=1))
    result = graph.add("MatMul", result, random.normal(size=(9, 5)))
    quantize(graph, result, (1, 11, 10, 4), options)


@pytest.mark.parametrize(
    ("seed", "options"),
    list(
        enumerate(
            [
                "",
                "--layout nchw",
                "--word-bits 36 --memory-format coe",
                "--word-bits 4096 --memory-format mif",
                "--word-bits 5 --layout nchw --memory-format mif",
                "--word-bits 128",
            ]
        )
    ),
)
def test_the_files_lead_from_the_sample_to_onnxruntimes_result(seed, options):
    quantize_every_kind(seed)
    assert not shell(f"{EMIT} {options}").stderr
    export = Memories("out")
    export.assert_consistent()
    assert {layer["kind"] for layer in export.layers} == {*WEIGHTED, "other"}
    sample = np.load("samples.npy")[:1]
    (first,), (last,) = export.manifest["inputs"], export.manifest["outputs"]
    source = export.tensors[first]
    levels = np.clip(np.rint(sample.transpose(0, 3, 1, 2) / source["scale"]), -128, 127)
    assert np.array_equal(export.load(source), levels)
    assert source["order"] == ([0, 1, 2, 3] if "nchw" in options else [0, 2, 3, 1])
    assert np.array_equal(export.real(last), run_onnxruntime("fixed.onnx", sample)[0])


@pytest.mark.parametrize(
    "options",
    [
        "--scheme affine",
        "--scheme pipecnn",
        "--scheme qformat --rounding floor",
        "--weight-bits 4 --activation-bits 6 --rounding up",
        "--weight-bits 16 --activation-bits 16",
        "--scheme affine --weight-bits 16 --activation-bits 16",
    ],
)
def test_every_scheme_follows_the_formula(options):
    quantize_every_kind(1, options)
    shell(EMIT)
    export = Memories("out")
    export.assert_consistent(WEIGHTED)
    result = arrays_of("dnn-run fixed.onnx samples.npy")[0][:1]
    assert np.array_equal(export.real(*export.manifest["outputs"]), result)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_graph_follows_the_formula(seed):
    graph = RandomGraph(seed, exact=seed % 2)
    graph.save("model.onnx")
    np.save("samples.npy", graph.samples(2))
    scheme = ["shift", "qformat", "affine"][seed % 3]
    shell(f"dnn-quantize model.onnx samples.npy --scheme {scheme} --no-tuning -o fixed.onnx")
    shell(f"{EMIT} && dnn-run fixed.onnx samples.npy --dump dump -o /dev/null")
    export = Memories("out")
    export.assert_consistent(WEIGHTED)
    index = json.loads(Path("dump/.layers.json").read_text())
    files = {layer["name"]: f"dump/{layer['file']}" for layer in index["layers"]}
    for layer in export.layers:
        dumped = np.load(files[export.tensors[layer["output"]]["name"]])
        assert np.array_equal(export.real(layer["output"]), dumped[:1])


def check_tflite(model, sample, expected):
    shell(f"dnn-emit {model} {sample} --format rtl -o out")
    export = Memories("out")
    export.assert_consistent(WEIGHTED)
    output = export.tensors[export.manifest["outputs"][0]]
    assert np.array_equal(export.load(output).transpose(output["order"]), np.load(expected)[:1])


def test_tflites_arithmetic():
    check_tflite(*(KEPT / "tflite" / name for name in ("model.onnx", "input.npy", "output.npy")))


@needs_zoo
@pytest.mark.release_only
@pytest.mark.parametrize(
    "name", ["mlperf-kws-int8", "mobilenet-v1-0.25-128-uint8", "derived-mobilenet-int16x8"]
)
def test_trained_tflite_models(name):
    folder = ZOO / "tflite" / name
    check_tflite(folder / "*.tflite", folder / "input.npy", folder / "expected.npy")


def test_a_deep_model_needs_few_open_files_and_keeps_its_names():
    graph = Graph((1, 2, 5))
    result = "input"
    for _ in range(20):
        result = graph.add("Conv", result, np.eye(2)[:, :, None] * [0.2, 0.5, 0.3], pads=[1, 1])
    graph.nodes[0].name = name = '../a "b"\n*/ é'
    graph.nodes[0].output[0] = graph.nodes[1].input[0] = name
    quantize(graph, graph.add("Softmax", result), (1, 2, 5))
    notes = shell(f"ulimit -n 20; {EMIT.replace('samples.npy', '')}").stderr.decode()
    assert re.search("left out, from 'softmax20' on\n.*noise", notes)
    export = Memories("out")
    export.assert_consistent()
    assert export.layers[0]["name"] == export.tensors[1]["name"] == name
    assert len(list(Path("out").iterdir())) == 1 + 20 * 5 + 1
    assert len(np.unique(export.load(export.tensors[0]))) > 5


def test_a_refusal_names_the_layer_and_leaves_the_folder_as_it_was():
    quantize_two_convolutions()
    shell(EMIT)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert "'conv0' (Conv) computes in floats" in refusal(EMIT.replace("fixed", "model"))
    assert "--word-bits must be at most 4096" in refusal(f"{EMIT} --word-bits 4097")
    assert "for --format rtl" in refusal("dnn-emit fixed.onnx --word-bits 8 -o out")
    graph = Graph((1, 2, 3, 4))
    result = graph.add("Conv", "input", np.ones((2, 2, 1, 1)))
    quantize(graph, graph.add("MatMul", result, np.ones((4, 2))), (1, 2, 3, 4))
    assert "'matmul1' (MatMul): it multiplies more than one row" in refusal(EMIT)
    assert before == {path: path.read_bytes() for path in Path("out").iterdir()}
    refusal(EMIT.replace("-o out", "-o new"))
    assert not Path("new").exists()
