"""Each finding knows where the review says it."""

import json
import re
from itertools import pairwise

import pytest

from helpers import SAMPLES
from review_backtest.model.records import Finding
from review_backtest.reading.reader import read_review, read_reviews
from review_backtest.reading.spans import locate

REVIEWS = sorted(p for p in SAMPLES.glob("*reviews/*") if not p.name.endswith(".expected.json"))


def said(text, finding):
    return text[finding.span.start : finding.span.end]


def test_the_findings_of_every_sample_have_spans_of_their_own():
    count = 0
    for sample in REVIEWS:
        text = sample.read_text()
        findings = read_review(text).findings
        assert all(finding.span for finding in findings), sample.name
        spans = sorted((finding.span.start, finding.span.end) for finding in findings)
        assert all(first[1] <= second[0] for first, second in pairwise(spans)), sample.name
        for finding in findings if text.isascii() else ():
            words = re.findall(r"[a-z]{4,}", max(finding.text.split("\n"), key=len))
            assert sum(word in said(text, finding) for word in words) >= 0.8 * len(words)
        count += len(findings)
    assert count > 150


def test_findings_with_the_same_words_are_told_apart():
    rows = [f"a.py:{n}: error: the import is not used" for n in range(1, 50)]
    text = "\n".join(rows)
    found = read_review(text).findings
    assert [text.count("\n", 0, finding.span.start) + 1 for finding in found] == [*range(1, 50)]


@pytest.mark.parametrize("words", ['A "tab"\tand a\nnew line', "Größe wächst", "返金が二重になる"])
def test_a_span_in_json_covers_the_escaped_words(words):
    text = json.dumps([{"path": "a.py", "text": words}])
    (finding,) = read_review(text).findings
    assert said(text, finding) == json.dumps(words)[1:-1]


def test_a_span_names_its_file():
    texts = {"a.md": "- [High] a.py:3 The sum is wrong", "b.md": "- [High] a.py:9 The sum is wrong"}
    assert [finding.span.file for finding in read_reviews(texts).findings] == ["a.md", "b.md"]


def test_two_ways_of_splitting_overlap():
    text = "In short, the key is bad.\n\nThe cache key omits the user id. Also, dates slip a day."
    whole = Finding(text="The cache key omits the user id. Also, dates slip a day.")
    part, absent = Finding(text="dates slip a day"), Finding(text="A race in the pool")
    locate([whole], {"": text})
    locate([part, absent], {"": text})
    assert whole.span.shared(part.span) == len(part.text)
    assert absent.span is None
