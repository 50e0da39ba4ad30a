"""Running on OpenCL device 0, which is PoCL unless the machine has a GPU."""

import json
import os
from collections import Counter
from pathlib import Path

import pytest
from support import BUILD, arrays_of, quoted, shell

HELPERS = BUILD / "tests" / "opencl"
SPY = HELPERS / "libspy.so"

needs_opencl = pytest.mark.skipif(
    not SPY.exists() and not os.environ.get("CI"), reason="built without OpenCL"
)


def on_device(arguments, prefix=""):
    """The outputs of a run that leaves nothing to the host."""
    arrays = arrays_of(f"{prefix} dnn-run {arguments} --backend opencl --stats device.json")
    stats = json.loads(Path("device.json").read_text())
    assert (stats["backend"], stats["host_fallbacks"]) == ("opencl", 0)
    return arrays


def with_spy(fault=""):
    """What to put before a command to preload tests/opencl/spy.c."""
    return f"LD_PRELOAD={quoted(SPY)} SPY_LOG=spy.log SPY_FAULT={fault}"


def spied(command, fault=""):
    """Runs a command. For each kind of call to OpenCL, the sum of its amounts."""
    log = Path("spy.log")
    log.write_text("")
    shell(f"{with_spy(fault)} {command}")
    totals = Counter()
    for line in log.read_text().splitlines():
        event, amount = line.split()
        totals[event] += int(amount)
    return totals
