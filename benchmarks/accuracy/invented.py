"""The invented repository of invented.yaml, with its labelled reviews."""

import json
import subprocess
from itertools import count
from pathlib import Path

import yaml

from benchmarks.accuracy.corpus import Review
from review_backtest.git.clone import Clone
from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult

NAME = "invented"
_START, _DAY = 1_700_000_000, 86_400


def invented_reviews(folder, *, for_fitting=False):
    """Build the repository in `folder`. Each finding is a review alone, and once with the rest.

    Together they are also written in each form of `PROSE`, which no model is fitted on.
    """
    cases = yaml.safe_load(Path(__file__).with_name("invented.yaml").read_text(encoding="utf-8"))
    cases = [case for case in cases if case.get("fitted", True) or not for_fitting]
    shas = iter(_build(folder / NAME, list(_commits(cases)))[1:])
    history = History(Clone.around(folder / NAME), folder / f"{NAME}-cache")
    reviews = []
    for number, typed in enumerate(cases, 1):
        bug, *later = (next(shas) for _ in range(2 + len(typed["later"])))
        case = CaseResult(
            number=number,
            title=typed["title"],
            description=typed["description"],
            bug_commit=bug,
            fix_commit=later[0],
            change=history.change(bug),
        )
        labels = [_label(typed["file"], later, *found) for found in typed["findings"]]
        for reviewer, own in [("together", labels), *(("alone", [label]) for label in labels)]:
            reviews.append(Review(NAME, history, case, reviewer, _written(own), own))
        for reviewer, write in () if for_fitting else PROSE.items():
            reviews.append(Review(NAME, history, case, reviewer, write(labels), labels))
    return reviews


def _label(path, later, line, label, text):
    commit = later[label] if isinstance(label, int) else None
    return {
        "opening": text,
        "path": path if line else None,
        "line": line,
        "severity": "minor" if text.startswith("nit:") else "important",
        "match": "same" if label == "same" else "other",
        "forward": None if label == "same" else "validated" if commit else "unvalidated",
        "commit": commit,
        "sure": True,
    }


def _written(labels):
    names = {"file": "path", "line": "line", "severity": "severity", "description": "opening"}
    entries = [{name: label[key] for name, key in names.items()} for label in labels]
    return json.dumps({"findings": entries}, indent=1)


def _under_headings(labels):
    parts = ["# Review", "## Findings"]
    for number, label in enumerate(labels, 1):
        place = f"- **Location**: `{label['path']}:{label['line']}`\n" if label["line"] else ""
        rating = f"- **Severity**: {label['severity'].capitalize()}"
        parts.append(f"### {number}. {label['opening']}\n{place}{rating}")
    return "\n\n".join(parts)


def _in_one_paragraph(labels):
    return " ".join(["I read the change.", *(label["opening"] for label in labels)])


PROSE = {"headings": _under_headings, "paragraph": _in_one_paragraph}


def _commits(cases):
    yield "Start", "README.md", "An invented project.\n"
    for case in cases:
        code = case["code"]
        yield case["change"], case["file"], code
        for message, old, new in (case["fix"], *case["later"]):
            assert old in code, message
            code = code.replace(old, new)
            yield message, case["file"], code


def _build(root, commits):
    """The commits' hashes, which are the same on every machine."""

    def git(*args, stdin=""):
        done = subprocess.run(["git", *args], input=stdin.encode(), capture_output=True, check=True)
        return done.stdout.decode()

    stream = "".join(
        f"commit refs/heads/main\ncommitter Ann <ann@example.org> {time} +0000\n"
        f"data <<END\n{message}\nEND\nM 644 inline {path}\ndata <<END\n{code}END\n"
        for (message, path, code), time in zip(commits, count(_START, _DAY))
    )
    git("init", "-q", "-b", "main", str(root))
    git("-C", str(root), "fast-import", "--quiet", stdin=stream)
    return git("-C", str(root), "rev-list", "--reverse", "main").split()
