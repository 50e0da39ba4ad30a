"""Trained models as their makers ship them, against ONNX Runtime and LiteRT."""

import json
import os
import sys
from pathlib import Path

import pytest
from support import ZOO, needs_zoo, quoted, shell

pytestmark = [needs_zoo, pytest.mark.release_only]

WILD = Path(os.environ.get("DNN_WILD", ZOO.parent / "wild"))


@pytest.mark.parametrize("options", [[], ["--smallest"]], ids=["default", "smallest"])
def test_every_model_matches_its_runtime(options):
    entries = json.loads((WILD / "models.json").read_text())
    for entry in entries:
        entry["flags"] += options
    Path("models.json").write_text(json.dumps(entries))
    command = quoted(sys.executable, WILD / "check_models.py", "models.json", WILD / "models")
    *rows, _ = shell(f"{command} || true").stdout.decode().splitlines()
    assert len(rows) == len(entries)
    assert [row for row in rows if row.split()[1] != "right"] == []
