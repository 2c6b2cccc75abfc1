"""Forge exports, SARIF and Checkstyle."""

import json

import pytest

from helpers import SAMPLES
from review_backtest.reading.exports import authors_of, only_from
from review_backtest.reading.reader import read_review


def comment(body, author="bot[bot]", line=None, **more):
    place = {"path": "a.py", "line": line} if line else {}
    return {"user": {"login": author}, "body": body, **place, **more}


def read(*comments):
    return read_review(json.dumps(comments))


def places(reading):
    return [finding.location for finding in reading.findings]


@pytest.mark.parametrize("indent", [None, 2])
def test_every_page_is_read(indent):
    pages = [[comment("The sum is wrong.", line=3)], [], [comment("A leak.", line=9)]]
    printed = [json.dumps(page, indent=indent) for page in pages]
    for text in ("".join(printed), "\n".join(printed), json.dumps(pages, indent=indent)):
        assert places(read_review(text)) == ["a.py:3", "a.py:9"]


@pytest.mark.parametrize(
    "text", ["[]", "[][]", "[[]]", json.dumps([comment("", state="APPROVED")])]
)
def test_an_export_with_no_comment_is_clean(text):
    reading = read_review(text)
    assert (reading.readable, reading.findings) == (True, [])


@pytest.mark.parametrize(
    "notice", ["@bot review", "/review", "@bot full review", "bugbot run", "Deployed to staging."]
)
def test_a_notice_or_a_trigger_is_no_finding(notice):
    reading = read(comment(notice), comment("The sum is wrong.", line=3))
    assert (places(reading), reading.in_doubt) == (["a.py:3"], notice.startswith("Deployed"))
    assert not read(comment(notice)).readable


def test_a_comment_on_the_whole_change_is_read_as_a_review():
    summary = "- [High] a.py:3 Refunds are added\n- [Low] b.py:1 An unused import"
    reading = read(comment(summary), comment("Refunds are added to the sum, not taken.", line=3))
    assert places(reading) == ["a.py:3", "a.py:3", "b.py:1"]
    assert [finding.duplicate_of for finding in reading.findings] == [None, 0, None]
    assert read(comment("No issues found.")).readable


def test_a_complaint_with_no_place_is_not_lost_in_silence():
    assert read(comment("This should not retry."), comment("A leak.", line=3)).in_doubt


def test_authors_can_be_listed_and_chosen():
    text = json.dumps([comment("A leak.", name, n) for n, name in enumerate(("Ann", "b[bot]"), 1)])
    assert authors_of(text) == ["Ann", "b[bot]"]
    (warning,) = read_review(text).warnings
    assert "Ann, b[bot]" in warning
    assert places(read_review(only_from(text, ["B"]))) == ["a.py:2"]
    assert not read_review(only_from(text, ["@ann", "b"])).warnings
    assert read_review(only_from(text, ["nobody"])).findings == []
    assert (authors_of("LGTM"), only_from("LGTM", ["b"])) == ([], "LGTM")


@pytest.mark.parametrize(
    "name", ["19-graphql-review-threads", "27-gitlab-discussions", "28-gerrit-robot-comments"]
)
def test_choosing_authors_works_for_every_forge(name):
    text = (SAMPLES / "real-shapes" / f"{name}.json").read_text()
    assert "reviewer" in authors_of(text)
    chosen, whole = (read_review(x).findings for x in (only_from(text, ["reviewer"]), text))
    assert [(f.location, f.text) for f in chosen] == [(f.location, f.text) for f in whole]
    assert read_review(only_from(text, ["dev"])).findings == []


def test_a_page_that_was_not_fetched_is_a_doubt():
    document = json.loads((SAMPLES / "real-shapes/19-graphql-review-threads.json").read_text())
    last = json.dumps(document)
    document["data"]["repository"]["pullRequest"]["reviewThreads"]["pageInfo"] = {
        "hasNextPage": True
    }
    assert read_review(json.dumps(document)).in_doubt
    assert not read_review(json.dumps(document) + last).in_doubt


@pytest.mark.parametrize("paths", [(), ("lib/io.py", "app/io.py")])
@pytest.mark.parametrize(
    "reference", [{"ruleId": "R1"}, {"rule": {"index": 0, "toolComponent": {"index": 0}}}]
)
def test_sarif_is_read_as_its_specification_says(reference, paths):
    rule = {
        "id": "R1",
        "defaultConfiguration": {"level": "note"},
        "messageStrings": {"open": {"text": "{0} stays open in {{{1}}}."}},
    }
    place = {"artifactLocation": {"uri": "io.py", "uriBaseId": "LIB"}, "region": {"startLine": 4}}
    run = {
        "tool": {"driver": {"rules": [{"id": "R0"}]}, "extensions": [{"rules": [rule]}]},
        "originalUriBaseIds": {
            "LIB": {"uri": "lib/", "uriBaseId": "ROOT"},
            "ROOT": {"uri": "file:///build/checkout/"},
        },
        "results": [
            reference
            | {"message": {"id": "open", "arguments": ["log", "run"]}}
            | {"locations": [{"physicalLocation": place}]}
        ],
    }
    (found,) = read_review(json.dumps({"runs": [run]}), paths).findings
    assert (found.location, found.severity) == ("lib/io.py:4", "minor")
    assert found.text == "log stays open in {run}."


def test_checkstyle_is_clean_only_when_whole():
    assert read_review('<checkstyle><file name="a.py"/></checkstyle>').readable
    assert not read_review('<checkstyle><file name="a.py">').readable
    assert not read_review("<checkstyle><file><exception/></file></checkstyle>").readable


LEAK = {"path": "a.py", "line": 9, "message": "The file is never closed."}


@pytest.mark.parametrize(
    "review",
    [
        "No issues found.",
        "- [Important] a.py:9 The file is never closed.",
        "## Important\n\n### a.py:9 A leak\nThe file is never closed.",
        "::error file=a.py,line=9::The file is never closed.",
        "[]",
        '{"findings": []}',
        json.dumps({"findings": [LEAK]}, indent=1),
        json.dumps(LEAK),
    ],
)
@pytest.mark.parametrize(
    "cost",
    [
        {"total_cost_usd": 0.12},
        {"model": "m", "usage": {"input_tokens": 5, "output_tokens": 3}, "duration_ms": 9},
    ],
)
def test_a_last_line_with_the_cost_is_no_part_of_the_review(review, cost):
    assert read_review(f"{review}\n{json.dumps(cost)}\n") == read_review(review)


def test_a_last_line_with_more_than_the_cost_is_read():
    last = json.dumps({"findings": [LEAK], "total_cost_usd": 0.12})
    assert places(read_review(f"Starting\n{last}")) == ["a.py:9"]


@pytest.mark.parametrize(
    "document",
    [[LEAK | {"type": "error"}], LEAK | {"type": "error"}, {"status": "failed", "issues": [LEAK]}],
)
def test_a_review_that_fails_the_change_has_not_itself_failed(document):
    assert places(read_review(json.dumps(document))) == ["a.py:9"]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"status": "failed", "findings": []}),
        json.dumps({"error": "quota", "findings": [LEAK]}),
        json.dumps([LEAK, {"type": "error", "message": "Crashed at tool.py:3"}]),
        *(json.dumps({"findings": [LEAK]})[:-end] for end in (1, 2, 3, 9, 40)),
        '{"findings": [{"text": "It reads rows[0]',
        json.dumps({"findings": [LEAK]})[:-2] + "\nConnection lost",
    ],
)
def test_json_that_broke_off_is_unfinished(text):
    assert read_review(text).unfinished


@pytest.mark.parametrize(
    ("severity", "in_doubt"), [("FYI", True), (1, True), ("low", False), ("", False), (None, False)]
)
def test_a_rating_that_is_not_understood_does_not_pass_for_none_in_silence(severity, in_doubt):
    reading = read_review(json.dumps([LEAK | {"severity": severity}]))
    assert (places(reading), reading.in_doubt) == (["a.py:9"], in_doubt)
    assert not in_doubt or f"'{severity}' is not known" in reading.warnings[0]
