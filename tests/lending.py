"""A small library's history with two bugs, and a scripted reviewer that logs its calls."""

import shlex
import sys

FINES = """\
def late_fee(days_late, daily_rate):
    if days_late {} 0:
        return 0
    return days_late * daily_rate


def receipt(patron, amount):
    return f"{{patron}} paid {{amount}}"
"""
HOLDS = """\
def next_hold(queue):
    {}
"""
FEE_FOUND = "- [Important] src/fines.py:2 late_fee charges a negative fee for an early return"


def plant(site):
    """Two cases. Returns the first one's bug and fix."""
    repo = site.repo
    repo.commit(
        "Start", {"src/fines.py": FINES.format("<="), "src/holds.py": HOLDS.format("return None")}
    )
    bug = repo.commit("Simplify fees", {"src/fines.py": FINES.format("==")})
    second = repo.commit("Serve holds", {"src/holds.py": HOLDS.format("return queue[0]")})
    fix = repo.commit("Stop negative fees on early returns", {"src/fines.py": FINES.format("<=")})
    guarded = HOLDS.format("return queue[0] if queue else None")
    second_fix = repo.commit("Survive an empty hold queue", {"src/holds.py": guarded})
    site.add_case("Negative fee", bug, fix, "late_fee charges a negative fee for an early return.")
    site.add_case("Empty queue", second, second_fix, "next_hold crashes when the queue is empty.")
    return bug, fix


def script_reviewer(site, body=f"print({FEE_FOUND!r})", *, config=None, **options):
    """Make `body` the project's reviewer. Returns a function that counts its calls."""
    log = site.root.parent / "calls.log"
    head = f"import os, subprocess, sys, time\nopen({str(log)!r}, 'a').write(sys.argv[1] + '\\n')\n"
    site.write({"review.py": head + body + "\n"})
    run = f"{shlex.quote(sys.executable)} review.py {{commit}} {{stage}}"
    site.configure(reviewers={"team": {"kind": "command", "run": run, **options}}, **config or {})
    return lambda: len(log.read_text().splitlines()) if log.exists() else 0


def outcomes(record):
    return [trial["outcome"] for case in record["cases"] for trial in case["trials"]]


def error_of(record, case=0):
    return record["cases"][case]["trials"][0]["error"]
