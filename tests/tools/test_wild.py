"""Trained models as their makers ship them, against ONNX Runtime and LiteRT."""

import importlib
import json
import multiprocessing
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import WILD, needs_zoo

pytestmark = [needs_zoo, pytest.mark.release_only]

ENTRIES = json.loads((WILD / "models.json").read_text()) if WILD.is_dir() else [{"name": "absent"}]

# The inputs that hold weights and their zero points.
INTEGER_WEIGHTS = {"MatMulInteger": (1, 3), "DynamicQuantizeLSTM": (1, 2, 9, 11)}


def with_unsigned_weights(path):
    """The same function. Without VNNI, ONNX Runtime's products of uint8 and int8 saturate."""
    model = onnx.load(path)
    names = {
        node.input[i] for node in model.graph.node for i in INTEGER_WEIGHTS.get(node.op_type, ())
    }
    for tensor in model.graph.initializer:
        if tensor.name in names and tensor.data_type == onnx.TensorProto.INT8:
            levels = onnx.numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(onnx.numpy_helper.from_array(levels.astype(np.uint8), tensor.name))
    del model.graph.value_info[:]
    onnx.save(model, "unsigned.onnx")
    return Path("unsigned.onnx")


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["name"])
def test_model_matches_its_runtime(entry, monkeypatch):
    monkeypatch.syspath_prepend(WILD)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    checker = importlib.import_module("check_models")
    model = WILD / "models" / (entry["name"] + Path(entry["source"]["path"]).suffix)
    is_dynamic = model.suffix == ".onnx" and entry["numbers"] == "dynamic-int8"
    source = with_unsigned_weights(model) if is_dynamic else model
    try:
        expected = checker.expected(entry, source)
    except RuntimeError:  # LiteRT can fail to prepare a custom operator in a well-used process
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            expected = fresh.apply(checker.expected, (entry, source))
    for options in ([], ["--smallest"]):
        actual = checker.actual(entry | {"flags": entry["flags"] + options}, model)
        outcome = checker.judge(entry, expected, actual)
        assert outcome.verdict == "right", f"{options}: {outcome.detail}"
