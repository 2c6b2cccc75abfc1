"""A stored review is evidence: it is kept as it came, and reading never buys it again."""

import json
import shlex
import sys

import pytest

from lending import FEE_FOUND, error_of, outcomes, plant, script_reviewer

UNFINISHED = json.dumps({"findings": [], "finished": False})
JUDGE = {"kind": "command", "run": shlex.join([sys.executable, "-c", f"print({UNFINISHED!r})"])}


def stored(site):
    return {path: path.read_bytes() for path in site.root.glob("reviews/team/*/[!.]*/*")}


@pytest.mark.parametrize(
    ("said", "outcome", "code"),
    [
        (f"{FEE_FOUND}\n\nCould you clarify whether that is intended?", "detected", 0),
        ("I did not review it, as permission was denied.", "error", 3),
        ("- [x] Security pass: no issues found\n- [ ] Correctness pass", "error", 3),
    ],
)
def test_with_no_judge_no_wording_buys_a_review_again(site, said, outcome, code):
    plant(site)
    calls = script_reviewer(site, f"print({said!r})")
    for _ in range(2):
        record = site.json("run", "--limit", 1, code=code)
        assert (outcomes(record), calls()) == ([outcome], 1)
    assert not code or "needs a judge" in error_of(record)
    assert any("recall may be too high" in each for each in record["warnings"]) == bool(code)


@pytest.mark.parametrize(
    ("said", "config"), [("Let me start.", {"judge": JUDGE}), ('{"findings": [{"path":', {})]
)
def test_an_unfinished_review_is_replaced_once_and_kept(site, said, config):
    plant(site)
    calls = script_reviewer(site, f"print({said!r})", config=config)
    assert "next run asks" in error_of(site.json("run", "--limit", 1, code=3))
    first = stored(site)
    for _ in range(2):
        assert "--fresh" in error_of(site.json("run", "--limit", 1, code=3))
        assert calls() == 2
    assert first.items() < stored(site).items()


def test_a_judge_cannot_discard_a_review_with_a_located_finding(site):
    plant(site)
    said = f"I have one concern.\n\n{FEE_FOUND}"
    calls = script_reviewer(site, f"print({said!r})", config={"judge": JUDGE})
    for _ in range(2):
        assert (outcomes(site.json("run", "--limit", 1)), calls()) == (["detected"], 1)


def test_a_review_that_an_earlier_release_rejected_counts_again(site):
    plant(site)
    calls = script_reviewer(site)
    site.cli("run", "--limit", 1)
    (review,) = site.root.glob("reviews/team/*/*/review.md")
    review.with_name(".rejected").write_text("the reviewer stopped to ask a question\n")
    assert (outcomes(site.json("run", "--limit", 1)), calls()) == (["detected"], 1)
