"""check_skips.py DIRECTORY: fails if a JUnit report there has a skip that is not allowed."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import tomllib

ALLOWED_MESSAGES = tomllib.loads(Path(__file__).with_name("allowed_skips.toml").read_text())


def find_unexpected_skips(report):
    for case in ElementTree.parse(report).iter("testcase"):
        for skip in case.iter("skipped"):
            message = f"{skip.get('message')} {skip.text}"
            if not any(allowed in message for allowed in ALLOWED_MESSAGES):
                yield f"{case.get('classname')}.{case.get('name')} was skipped: {message}"


if __name__ == "__main__":
    reports = sorted(Path(sys.argv[1]).glob("*.xml"))
    if not reports:
        sys.exit(f"{sys.argv[1]} has no test report")
    sys.exit("\n".join(skip for report in reports for skip in find_unexpected_skips(report)) or 0)
