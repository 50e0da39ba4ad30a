"""The guide dnn-fpga(7), run as the page has it."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
from support import FASHION, ROOT, TUNED_IF_QUICK, arrays_of, shell, sqnr


def test_the_guide_leads_to_memory_files_in_the_wanted_formats():
    page = (ROOT / "man" / "dnn-fpga.7.scd").read_text()
    script = "".join(re.findall(r"```\n(.*?)```", page, re.DOTALL)).replace("\\\\", "\\")
    shutil.copytree(FASHION, ".", dirs_exist_ok=True)
    printed = shell("set -e\n" + script.replace("$design", f"$design {TUNED_IF_QUICK}")).stdout
    for column in re.findall(r"\*([a-z]+_[a-z]+|clipped|saturated|mark)\*", page):
        assert column.encode() in printed

    header, first = (line.split() for line in Path("formats.txt").read_text().splitlines()[1:3])
    row = dict(zip(header, first, strict=True))
    assert (row["frac_din"], row["bits_dout"]) == ("6", "12")
    manifest = json.loads(Path("memories/manifest.json").read_text())
    assert manifest["tensors"][manifest["inputs"][0]]["scale"] == 2**-6
    layer = manifest["layers"][0]
    shift = int(row["frac_w"]) + int(row["frac_din"]) - int(row["frac_dout"])
    words = Path("memories", layer["shifts"]["file"]).read_text().split()
    assert ({int(word, 16) for word in words}, layer["rounding"]) == ({shift}, "up")

    fixed, exact = (
        np.concatenate(arrays_of(f"dnn-run {name}.onnx samples")) for name in ("fixed", "net")
    )
    assert sqnr(fixed, exact) > 15
