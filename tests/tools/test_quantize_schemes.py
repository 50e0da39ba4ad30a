"""Every scheme and width gives a standard model that keeps to its formats."""

import numpy as np
import onnx
import pytest
from graphs import Graph, RandomGraph
from onnx import numpy_helper
from support import arrays_of, assert_same, run_onnxruntime, shell, sqnr


def prepare(seed, exact=True):
    graph = RandomGraph(seed, exact)
    graph.save("model.onnx")
    samples = graph.samples(4)
    np.save("samples.npy", samples)
    np.save("input.npy", samples[:1])
    return samples[:1]


def constants_of(path):
    return {item.name: numpy_helper.to_array(item) for item in onnx.load(path).graph.initializer}


@pytest.mark.parametrize(
    ("seed", "weight_bits", "activation_bits"),
    [(300, 4, 4), (301, 5, 7), (302, 8, 6), (303, 6, 10), (304, 10, 5), (305, 4, 12)],
)
def test_narrow_widths_are_kept_and_match_onnxruntime(seed, weight_bits, activation_bits):
    sample = prepare(seed) * 3  # far enough to saturate
    np.save("input.npy", sample)
    shell(
        "dnn-quantize model.onnx samples.npy --scheme qformat -o narrow.onnx"
        f" --weight-bits {weight_bits} --activation-bits {activation_bits}"
    )
    outputs = arrays_of("dnn-run narrow.onnx input.npy")
    assert_same(outputs, run_onnxruntime("narrow.onnx", sample))
    constants = constants_of("narrow.onnx")
    for port, output in zip(onnx.load("narrow.onnx").graph.output, outputs, strict=True):
        if f"{port.name}/scale" in constants:
            levels = output / constants[f"{port.name}/scale"]
            assert -(2 ** (activation_bits - 1)) <= levels.min()
            assert levels.max() < 2 ** (activation_bits - 1)
    weights = [array for array in constants.values() if array.ndim == 4]
    assert max(np.abs(array).max() for array in weights) in range(
        2 ** (weight_bits - 2), 2 ** (weight_bits - 1)
    )


@pytest.mark.parametrize(("bits", "least_sqnr"), [(8, 15), (16, 50)])
@pytest.mark.parametrize("seed", range(310, 316))
def test_affine_follows_float_and_onnxruntime(seed, bits, least_sqnr):
    sample = prepare(seed, exact=False)
    shell(
        "dnn-quantize model.onnx samples.npy --scheme affine -o affine.onnx"
        f" --weight-bits {bits} --activation-bits {bits}"
    )
    ours = arrays_of("dnn-run affine.onnx input.npy")
    assert_same(arrays_of("dnn-run affine.onnx input.npy --backend reference"), ours)
    for model, least in (("model.onnx", least_sqnr), ("affine.onnx", least_sqnr + 10)):
        for output, theirs in zip(ours, run_onnxruntime(model, sample), strict=True):
            assert sqnr(output, theirs) > least or not theirs.any()


@pytest.mark.parametrize("scheme", ["shift", "qformat", "affine"])
def test_dead_channels_and_huge_biases_get_safe_formats(scheme):
    random = np.random.default_rng(0)
    weights = random.standard_normal((4, 3, 3, 3))
    weights[0] = 0
    weights[1] *= 1e-20
    graph = Graph((1, 3, 8, 8))
    graph.save("model.onnx", graph.add("Conv", "input", weights, np.array([5.0, -7, 0, 1])))
    samples = random.standard_normal((6, 3, 8, 8), np.float32)
    np.save("samples.npy", samples)
    shell(f"dnn-quantize model.onnx samples.npy --scheme {scheme} -o int8.onnx")
    for channel, expected in enumerate(run_onnxruntime("model.onnx", samples[:1])[0][0]):
        assert sqnr(run_onnxruntime("int8.onnx", samples[:1])[0][0, channel], expected) > 25
        assert sqnr(arrays_of("dnn-run int8.onnx samples.npy")[0][0, channel], expected) > 25
