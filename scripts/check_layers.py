"""Reject includes that point up the layers, and tests of operator names. Run from the root."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder of lib/ may use, along with all that those may use.
USES = {
    "base": [],
    "tensor": ["base"],
    "io": ["tensor"],
    "graph": ["io"],
    "import": ["report"],
    "program": ["tensor"],
    "ops": ["program"],
    "fold": ["graph", "program"],
    "lower": ["graph", "ops"],
    "plan": ["program"],
    "backends": ["lower", "plan"],
    "export": ["run", "fold", "decode"],
    "run": ["backends", "report"],
    "quant": ["run", "fold", "decode"],
    "report": ["graph", "ops", "plan"],
    "profile": ["quant", "report"],
    "decode": ["report"],
    "info": ["import", "fold", "lower"],
    "trade": ["export"],
    "api": ["info", "trade", "export", "profile", "decode"],
}

# Elsewhere a pass asks an operator for its role and traits, which a new operator then states.
MAY_TEST_NAMES = (
    "lib/export/",
    "lib/graph/byte_bias.c",  # recognises the nodes that it builds
    "lib/graph/node.",
    "lib/graph/operators/",
    "lib/import/",
    "lib/lower/rules/rules.c",  # looks up the rules for a node
)
NAME_TEST = re.compile(r"\bdnn_node_is\(|\b(dnn_text_lists|strn?cmp)\([^;]*?(?<!row)->kind\b")


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, USES[layer]))


def allowed_in(path: Path) -> set[str]:
    return reachable(path.parts[1]) if path.parts[0] == "lib" else set()


def violations(path: Path) -> Iterator[str]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = re.match(r'\s*#\s*include\s*["<](\.\.|\w+)/', line)
        if match and (match[1] == ".." or match[1] in USES) and match[1] not in allowed_in(path):
            yield f"{path}:{number}: may not include from {match[1]}/"


def name_tests(path: Path) -> Iterator[str]:
    text = "" if str(path).startswith(MAY_TEST_NAMES) else path.read_text()
    for match in NAME_TEST.finditer(text):
        number = text.count("\n", 0, match.start()) + 1
        yield f"{path}:{number}: tests an operator's name; ask for its role or a trait"


def main() -> int:
    paths = [path for top in ("cmd", "include", "lib") for path in Path(top).rglob("*.[ch]")]
    found = [
        message for path in sorted(paths) for message in (*violations(path), *name_tests(path))
    ]
    for message in found:
        print(message, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
