"""Reading takes linear time. At these sizes, quadratic time would not end."""

import json
import random

import pytest

from review_backtest.reading.reader import read_review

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
def test_a_long_run_is_read_or_refused(run):
    chance = random.Random(run)
    for frame in ("list", chance.choice(sorted(FRAMES))):
        reading = read_review(FRAMES[frame](run * (60_000 // len(run))), ["a.py"])
        assert reading.readable or not reading.findings


def test_a_finding_may_quote_thousands_of_addresses():
    addresses = json.dumps([f"https://x.io/{n}/a" for n in range(8000)], separators=(",", ":"))
    (finding,) = read_review(f"- [High] a.py:3 It sends {addresses} {'-' * 200_000}").findings
    assert finding.location == "a.py:3"


def test_a_long_table_is_matched_with_its_details():
    rows = "".join(f"| a.py:{n} | High | Fault {n} |\n" for n in range(1, 1001))
    details = "".join(f"- a.py:{n} It is wrong.\n" for n in range(1, 1001))
    reading = read_review(f"| Where | Severity | Issue |\n|-|-|-|\n{rows}\n{details}")
    assert len(reading.findings) == 1000
