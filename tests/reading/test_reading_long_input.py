"""Reading takes linear time. At these sizes, quadratic time would not end."""

import json
import random

import pytest

from review_backtest.reading.reader import read_review

pytestmark = pytest.mark.timeout(120)

RUNS = [
    *("-", " ", "a", "a.", "a/", "*", "**a ", "`", "[", "(", "<a ", "<table><th>", "```a\n", "_"),
    *("1", "L1", '"https://x.io/a/b",', "http://x/", "no ", "but ", "\\", "\x1b]", "@a ", ":", "{"),
]
FRAMES = {
    "prose": lambda run: f"It is wrong.\n{run}!",
    "list": lambda run: f"- [High] a.py:3 Wrong {run}!",
    "field": lambda run: f"### 1. Wrong\nFile: {run}!",
    "annotation": lambda run: f"::error file=a.py,{run}::Wrong",
    "comments": lambda run: json.dumps([{"user": {}, "body": f"x {run}!"}]),
    "json": lambda run: json.dumps([dict.fromkeys(("path", "line", "text"), f"x{run}!")]),
}


@pytest.mark.parametrize("run", RUNS)
def test_a_long_run_changes_nothing_around_it(run):
    long = run * (60_000 // len(run))
    (finding,) = read_review(FRAMES["list"](long), ["a.py"]).findings
    assert (finding.location, finding.severity) == ("a.py:3", "important")
    frame = FRAMES[random.Random(run).choice(sorted(FRAMES))]
    assert outline(read_review(frame(long), ["a.py"])) == outline(
        read_review(frame(run * 40), ["a.py"])
    )


def outline(reading):
    return reading.readable, reading.in_doubt, len(reading.findings)


def test_thousands_of_findings_with_the_same_words_are_located():
    text = "".join(f"a.py:{n}: error: the import is not used\n" for n in range(1, 3001))
    assert len({finding.span for finding in read_review(text).findings}) == 3000


def test_a_finding_may_quote_thousands_of_addresses():
    addresses = json.dumps([f"https://x.io/{n}/a" for n in range(8000)], separators=(",", ":"))
    (finding,) = read_review(f"- [High] a.py:3 It sends {addresses} {'-' * 200_000}").findings
    assert finding.location == "a.py:3"


def test_a_long_table_is_matched_with_its_details():
    rows = "".join(f"| a.py:{n} | High | Fault {n} |\n" for n in range(1, 1001))
    details = "".join(f"- a.py:{n} It is wrong.\n" for n in range(1, 1001))
    reading = read_review(f"| Where | Severity | Issue |\n|-|-|-|\n{rows}\n{details}")
    assert len(reading.findings) == 1000
