"""The zoo's cases: real models with outputs from their own frameworks."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from support import ZOO, quoted

CASES = json.loads((ZOO / "cases.json").read_text()) if ZOO.is_dir() else {}


@dataclass(frozen=True)
class Case:
    model: str  # the operand with its options, quoted for the shell
    input: Path
    expected: list


def case_names(*formats):
    """Without a zoo, one name that cannot load, so that its test is skipped or fails."""
    return [name for name in CASES if name.split("/")[0] in formats] or ["absent"]


def load_case(name):
    entry, folder = CASES[name], ZOO / name
    words = [folder / entry["model"]]
    if "weights" in entry:
        words += ["-w", folder / entry["weights"]]
    if "from" in entry:
        words += ["--from", entry["from"]]
    for tensor in entry.get("to", []):
        words += ["--to", tensor]
    if name.startswith("darknet/"):
        words += ["--darknet-bn", "cpu"]
    expected = [np.load(folder / file) for file in entry["expected"]]
    return Case(quoted(*words), folder / "input.npy", expected)
