"""ONNX's conformance cases: each one passes or is refused by name."""

import io
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
from support import ROOT

DATA = Path("/usr/share/libonnx-testdata/data")
CASES = sorted(
    case
    for folder in ("node", "pytorch-converted", "pytorch-operator")
    for case in (DATA / folder).iterdir()
)


def numbered(folder, role):
    return sorted(folder.glob(f"{role}_*.pb"), key=lambda path: int(path.stem.split("_")[1]))


def check_outputs(data, paths):
    """With the suite's own tolerance, but for results that cancel to nearly nothing."""
    stream = io.BytesIO(data)
    for path in paths:
        expected = onnx.numpy_helper.to_array(onnx.load_tensor(path))
        actual = np.load(stream)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind == "f":
            largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7 + 1e-6 * largest)
        else:
            np.testing.assert_array_equal(actual, expected)
    assert stream.tell() == len(data)


def kinds_in(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from kinds_in(attribute.g)


def check_refusal(result, model):
    """One line that names an operator, a tensor, the opset or the lack of inputs."""
    assert (result.returncode, result.stdout) == (2, b"")
    (line,) = result.stderr.decode().splitlines()
    graph = onnx.load(model).graph
    names = list(kinds_in(graph)) + [f"'{port.name}'" for port in (*graph.input, *graph.output)]
    cause = line.split(".onnx: ")[-1]
    assert any(name in cause for name in [*names, "opset", "no inputs"]), line


def passes(case):
    model = case / "model.onnx"
    for folder in sorted(case.glob("test_data_set_*")):
        command = ["dnn-run", "--threads", "1", model, *numbered(folder, "input")]
        result = subprocess.run(command, input=b"", capture_output=True, check=False, timeout=60)
        if result.returncode != 0:
            check_refusal(result, model)
            return False
        check_outputs(result.stdout, numbered(folder, "output"))
    return True


def test_every_case_passes_or_is_refused_and_the_manual_counts_them():
    passed, faults = 0, []
    for case in CASES:
        try:
            passed += passes(case)
        except (AssertionError, ValueError) as fault:
            faults.append(f"{case.name}: {' '.join(str(fault).split())[:300]}")
    assert not faults, "\n".join(faults)
    manual = " ".join((ROOT / "man" / "dnn-onnx.7.scd").read_text().split())
    assert re.search(rf"\b{passed} of the {len(CASES)}\b", manual), (passed, len(CASES))
    assert passed >= 300
