"""Real TFLite models against TFLite's reference kernels."""

import numpy as np
import pytest
from support import arrays_of, assert_close, assert_same, needs_zoo, run_onnxruntime, shell
from zoo import case_names, load_case

pytestmark = needs_zoo


@pytest.mark.parametrize("name", case_names("tflite"))
def test_case(name):
    case = load_case(name)
    shell(f"dnn-fold {case.model} -o folded.onnx")
    results = [
        arrays_of(f"dnn-run {case.model} {case.input}"),
        arrays_of(f"cat folded.onnx | dnn-run - {case.input}"),
    ]
    elsewhere = run_onnxruntime("folded.onnx", np.load(case.input))
    if case.expected[0].dtype != np.float32:
        for result in results:
            assert_same(result, case.expected)
        # Another rounding, so only the meaning is the same.
        span = np.ptp(case.expected[0].astype(int))
        assert np.abs(elsewhere[0].astype(int) - case.expected[0]).max() <= span / 8
    elif "hybrid" in name:
        assert {result[0].argmax() for result in [*results, elsewhere]} == {
            case.expected[0].argmax()
        }
    else:
        for result in [*results, elsewhere]:
            assert_close(result, case.expected)
