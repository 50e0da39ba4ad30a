"""Reject an include that points up the layers of dnn-architecture(7). Run from the root."""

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
    "export": ["run", "fold"],
    "run": ["backends", "report"],
    "quant": ["run", "fold"],
    "report": ["graph", "ops", "plan"],
    "profile": ["quant", "report"],
    "decode": ["report"],
    "api": ["import", "export", "profile", "decode"],
}


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, USES[layer]))


def allowed_in(path: Path) -> set[str]:
    return reachable(path.parts[1]) if path.parts[0] == "lib" else set()


def violations(path: Path) -> Iterator[str]:
    for number, line in enumerate(path.read_text().splitlines(), 1):
        match = re.match(r'\s*#\s*include\s*["<](\.\.|\w+)/', line)
        if match and (match[1] == ".." or match[1] in USES) and match[1] not in allowed_in(path):
            yield f"{path}:{number}: may not include from {match[1]}/"


def main() -> int:
    paths = [path for top in ("cmd", "include", "lib") for path in Path(top).rglob("*.[ch]")]
    found = [message for path in sorted(paths) for message in violations(path)]
    for message in found:
        print(message, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
