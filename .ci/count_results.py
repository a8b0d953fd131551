"""Prints how many test cases of one `bazel test` passed, and how many failed.

The argument is that run's --build_event_json_file. It names the run's own
test.xml files, so the results of earlier runs are never counted. A further line
names each test binary that did not pass. Given pytest's --junitxml file, it counts that.
"""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def count_cases(report: Path) -> Counter[str]:
    """Counts the cases of a test.xml. Skipped and disabled ones count as neither."""
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            counts["failed"] += 1
        elif case.find("skipped") is None and case.get("status") != "notrun":
            counts["passed"] += 1
    return counts


def count_binary(result: dict[str, Any]) -> Counter[str]:
    """Counts the cases of one run of a test binary."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            try:
                counts += count_cases(Path(unquote(urlparse(output["uri"]).path)))
            except (OSError, ElementTree.ParseError):
                counts["failed"] += 1
    # A binary can fail after its last case has passed, as it does on a leak.
    if result.get("status") != "PASSED" and not counts["failed"]:
        counts["failed"] = 1
    return counts


def count_run(events: list[dict[str, Any]]) -> Counter[str]:
    """Counts the cases of every test. One that never ran is one failure."""
    counts: Counter[str] = Counter()
    expected, ran = set(), set()
    for event in events:
        if "testSize" in event.get("configured", {}):
            expected.add(event["id"]["targetConfigured"]["label"])
        elif "testResult" in event:
            ran.add(event["id"]["testResult"]["label"])
            counts += count_binary(event["testResult"])
    counts["failed"] += len(expected - ran)
    return counts


def main() -> None:
    if sys.argv[1].endswith(".xml"):
        counts = count_cases(Path(sys.argv[1]))
        print(counts["passed"], counts["failed"])
        return
    lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
    events = [json.loads(line) for line in lines]
    counts = count_run(events)
    print(counts["passed"], counts["failed"])
    for event in events:
        if (status := event.get("testSummary", {}).get("overallStatus", "PASSED")) != "PASSED":
            print(status, event["id"]["testSummary"]["label"])


if __name__ == "__main__":
    main()
