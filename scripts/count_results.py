"""Print "N passed, N failed" for some JUnit reports."""

import sys
from xml.etree import ElementTree


def main() -> None:
    passed = failed = 0
    for path in sys.argv[1:]:
        for case in ElementTree.parse(path).iter("testcase"):
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                failed += 1
            elif "skipped" not in outcomes:
                passed += 1
    print(f"{passed} passed, {failed} failed")


if __name__ == "__main__":
    main()
