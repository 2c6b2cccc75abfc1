"""The judge splits prose reviews, and cannot put words in the reviewer's mouth."""

import json
import shlex
import sys
from dataclasses import replace

import pytest

from review_backtest.llm.model import JudgeChoice, Model
from review_backtest.project.config import ModelConfig
from review_backtest.reading.reader import read_review, read_reviews

REVIEW = """\
## Worth a look

### 1. **High**: `settle` ignores the answer

A declined card is recorded as paid (pay.py:70).

The cache key omits the **user** id. Also, `due` skips a day.

I suspected a race, but the lock covers it.
"""
PROGRAM = """\
import sys
print(repr(sys.stdin.read()), file=open("asked", "a"))
print(open("answer").read())
"""


@pytest.fixture
def judge(tmp_path):
    def answering(*findings, finished=True):
        (tmp_path / "answer").write_text(json.dumps({"findings": findings, "finished": finished}))
        config = ModelConfig(kind="command", run=shlex.join([sys.executable, "-c", PROGRAM]))
        return Model(JudgeChoice(config), tmp_path, tmp_path / "answers")

    return answering


def test_findings_are_cut_from_the_review(judge):
    model = judge(
        {"rows": [[2, 3]], "path": "pay.py", "line": 70, "rating": "High", "severity": "critical"},
        {"rows": [[4, 4]], "quote": "The cache key omits the user id."},
        {"rows": [[4, 4]], "quote": "due skips a day."},
        {"rows": [[5, 5]], "withdrawn": True},
    )
    reading = read_review(REVIEW, ["src/pay.py"], model)
    first, second, third = reading.findings
    assert (first.location, first.severity) == ("src/pay.py:70", "important")
    assert first.title == "`settle` ignores the answer"
    assert "recorded as paid" in first.text
    assert (second.text, third.text) == ("The cache key omits the user id.", "`due` skips a day.")
    assert len(reading.dropped) == 1
    assert REVIEW[third.span.start : third.span.end] == "due` skips a day"
    assert (reading.by_judge, reading.in_doubt, reading.warnings) == (True, False, [])


def test_what_the_reviewer_did_not_give_is_left_out(judge):
    made_up = {"path": "cache.py", "line": 4, "rating": "Blocker", "perspective": "security"}
    model = judge({"rows": [[4, 4]], "severity": "critical", **made_up})
    (found,) = read_review(REVIEW, ["cache.py"], model).findings
    assert (found.path, found.line, found.severity, found.perspective) == (None,) * 4


@pytest.mark.parametrize(
    "concern", [{"rows": [[2, 99]]}, {"rows": []}, {"rows": [[4, 4]], "quote": "SQL injection"}]
)
def test_an_invented_finding_leaves_the_offline_reading(judge, concern):
    model = judge(concern)
    assert read_review(REVIEW, (), model) == replace(read_review(REVIEW), judge_failed=True)
    assert model.use().failures


def test_the_judge_cannot_call_a_plain_list_of_findings_clean(judge):
    reading = read_review("One point.\n\n- [High] a.py:3 The sum is wrong.", (), judge())
    assert (len(reading.findings), reading.by_judge) == (1, False)


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("One point.\n\n### [Critical] a.py:3\nThe sum is wrong.", []),
        ("The sum in a.py:3 is wrong.", [{"rows": [[1, 1]], "path": "a.py", "line": 3}]),
    ],
)
def test_the_judge_cannot_call_a_review_with_a_located_finding_unfinished(judge, text, listed):
    reading = read_review(text, (), judge(*listed, finished=False))
    assert (reading.unfinished, reading.judge_failed) == (False, True)
    assert reading.findings == read_review(text).findings


def test_the_judge_reads_only_the_prose_of_an_export(judge):
    bot = {"user": {"login": "bot"}}
    inline = bot | {"path": "a.py", "line": 3, "body": "A leak."}
    text = json.dumps([bot | {"body": "Also, dates slip."}, inline])
    reading = read_review(text, (), judge({"rows": [[1, 1]]}))
    assert [finding.text for finding in reading.findings] == ["A leak.", "Also, dates slip."]
    text = json.dumps([bot | {"body": "The build failed."}, inline])
    reading = read_review(text, (), judge(finished=False))
    assert (len(reading.findings), reading.warnings) == (1, [])


def test_parse_asks_the_judge_and_says_when_it_failed(site):
    answer = json.dumps({"findings": [{"rows": [[4, 4]]}], "finished": True})
    (site.root / "backtest").mkdir(exist_ok=True)
    (site.root / "review.md").write_text(REVIEW)

    def parse(program, *flags):
        config = {"judge": {"kind": "command", "run": shlex.join([sys.executable, "-c", program])}}
        (site.root / "backtest/config.yaml").write_text(json.dumps(config))
        return site.json("parse", "review.md", *flags)

    read = parse(f"print({answer!r})")
    assert (read["by_judge"], read["warnings"]) == (True, [])
    assert not parse(f"print({answer!r})", "--no-judge")["by_judge"]
    assert "out of credit" in parse("exit('out of credit')")["warnings"][-1]


def test_the_judge_says_whether_the_review_is_finished(judge):
    assert read_review("No issues in part one.", (), judge(finished=False)).unfinished
    assert read_review("Ship it, friend.", (), judge()).readable


@pytest.mark.parametrize(
    "text",
    [
        "No issues found.",
        "- [Important] a.py:3 The sum is wrong.\n- [Nit] a.py:9 A typo.",
        "a.py:3:1: F401 `os` is unused\nFound 1 error.",
        '{"findings": [{"path": "a.py", "text": "The sum is wrong."}]}',
        "::error file=a.py,line=3::The sum is wrong.",
    ],
)
def test_a_strict_shape_costs_no_call(judge, text):
    model = judge()
    reading = read_review(text, (), model)
    assert (reading.readable, reading.by_judge, model.use().asked) == (True, False, 0)


@pytest.mark.parametrize(
    "text",
    [
        "- [Important] a.py:3 The sum is wrong.\n\nRefunds go twice, too.",
        "No issues found. Refunds go twice.",
        json.dumps({"type": "result", "result": REVIEW}),
    ],
)
def test_anything_left_over_goes_to_the_judge(judge, text):
    assert read_review(text, (), judge({"rows": [[1, 1]]})).by_judge


def test_several_files_take_one_call(judge):
    model = judge({"rows": [[1, 1]]}, {"rows": [[2, 2]]})
    texts = {"a.md": "Refunds go twice.", "b.md": "Dates slip.", "c.txt": "a.py:3: error: Unused"}
    assert len(read_reviews(texts, (), model).findings) == 3
    assert model.use().asked == 1


@pytest.mark.parametrize("slip", [' for "0"."}', ' for \\d."}', '."},'])
def test_whole_json_with_a_slip_goes_to_the_judge_and_is_not_bought_again(judge, slip):
    text = '{"findings": [{"path": "a.py", "line": 9, "text": "It divides by zero' + slip + "]}"
    offline = read_review(text)
    assert (offline.needs_judge, offline.unfinished) == (True, False)
    model = judge({"rows": [[1, 1]], "quote": "It divides by zero", "path": "a.py", "line": 9})
    assert [x.location for x in read_review(text, ["a.py"], model).findings] == ["a.py:9"]


def test_a_judge_may_give_its_cost_on_a_line_of_its_own(judge, tmp_path):
    model = judge({"rows": [[2, 3]]})
    with (tmp_path / "answer").open("a") as answer:
        answer.write('\n{"total_cost_usd": 0.25}')
    assert read_review(REVIEW, (), model).by_judge
    assert model.use().cost == 0.25
