"""Runs the chosen suites. A suite is a module with a `run(settings)`."""

import argparse
import importlib

from benchmarks.common import Settings

SUITES = [
    "speed",
    "race",
    "cold",
    "memory",
    "arenas",
    "frugal",
    "opencl",
    "integer",
    "recurrent",
    "accuracy",
    "cortex-m",
    "cycles",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Compare with the peers.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(SUITES)}")
    parser.add_argument("--model", action="append", default=[], help="only this one; repeatable")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each contestant gets")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    settings = Settings(arguments.model, arguments.rounds)
    for name in arguments.suites or SUITES:
        importlib.import_module("benchmarks." + name.replace("-", "_")).run(settings)


if __name__ == "__main__":
    main()
