"""The manual lists the operators that dnn-fold lists."""

import re

from support import ROOT, shell


def test_the_manual_has_the_same_operators():
    header, *rows = shell("dnn-fold --list-operators").stdout.decode().splitlines()
    assert header.split() == ["format", "operator", "inputs"]
    page = (ROOT / "man" / "dnn-operators.7.scd").read_text()
    lists = page[page.index("# CAFFE") : page.index("# SEE ALSO")]
    documented = []
    for title, body in re.findall(r"^# (\w+)\n([^#]*)", lists, re.MULTILINE):
        always, _, limited = body.partition("On constants and shapes only:")
        for inputs, text in (("any", always), ("constant", limited)):
            kinds = text.strip().removesuffix(".").replace(",", " ").split()
            documented += [(title.lower(), kind, inputs) for kind in kinds]
    assert sorted(documented) == sorted(tuple(row.split()) for row in rows)
    assert ("onnx", "Conv", "any") in documented
