"""The arithmetic, the alignment and the replay behind the published agreement."""

import json

import pytest

from benchmarks.accuracy.agreement import match_rows, recall_rows, score_reviews
from benchmarks.accuracy.corpus import CORPUS, Review
from benchmarks.stats import kappa, with_interval
from review_backtest.support.quotes import is_quoted
from scored import LEAK, PATH, VAGUE, Shop, close_handle, finding


def test_kappa_of_a_known_table():
    said = [True] * 25 + [False] * 25
    truth = [True] * 20 + [False] * 5 + [True] * 10 + [False] * 15
    assert kappa(said, truth) == pytest.approx(0.4)
    assert kappa([True] * 50, truth) == 0
    rows = list(zip(truth, truth, range(50), strict=True))
    assert with_interval(rows) == "1.00 (1.00 to 1.00), n=50"


def label(opening, line=None, match="other"):
    return {"opening": opening, "path": PATH, "line": line, "match": match, "severity": None}


def review_of(shop, labels, *findings):
    entries = [{"file": f.path, "line": f.line, "description": f.text} for f in findings]
    case = shop.case().model_copy(update={"trials": []})
    text = json.dumps({"findings": entries}, indent=1)
    return Review("shop", shop.site.history, case, "bot", text, labels)


def test_a_label_finds_its_finding_by_quote_then_by_place(site):
    labels = [label("words that were left out", 12), label("The handle is never closed")]
    findings = [finding(LEAK, 17), finding("Something else.", 3), finding(VAGUE, 12)]
    pairs = review_of(Shop(site), labels).aligned(findings)
    assert pairs == [(findings[2], labels[0]), (findings[0], labels[1]), (findings[1], None)]


def test_a_catch_that_the_reader_lost_counts_against_it(site):
    labels = [label("The delay never grows at all", 12, "same")]
    scored = score_reviews([review_of(Shop(site).fixed(), labels, finding(LEAK, 17))])
    assert match_rows(scored) == [(False, True, "shop 1"), (False, False, "shop 1")]
    assert recall_rows(scored) == [(False, True, "shop 1")]


def test_prompts_come_in_rounds_and_an_answer_holds_only_for_its_own(site):
    shop = Shop(site).fixed()
    shop.edit("Close the settings file", close_handle)
    review = review_of(shop, [], finding(VAGUE, 12), finding(LEAK, 17))
    ((name, prompt),) = score_reviews([review], {})[0].judge.due.items()
    assert "known_bug" in prompt
    report = {"finding": 1, "quote": "Backoff is not exponential", "reason": "It says so."}
    answers = {name: json.dumps({"defect": "A constant delay", "reports": [report]})}
    (second,) = score_reviews([review], answers)
    assert (second.trial.outcome, second.trial.findings[0].match_by) == ("detected", "judge")
    (prompt,) = second.judge.due.values()
    assert "Close the settings file" in prompt
    (other,) = score_reviews([review_of(shop, [], finding(f"{VAGUE} Sadly.", 12))], answers)
    assert other.trial.findings[0].match_by == "scorer"


@pytest.mark.parametrize(
    "labels", sorted(CORPUS.glob("*/labels.jsonl")), ids=lambda x: x.parent.name
)
def test_each_label_of_the_corpus_quotes_its_review(labels):
    for row in map(json.loads, labels.read_text(encoding="utf-8").splitlines()):
        (review,) = (labels.parent / row["reviewer"]).glob(f"{row['bug'][:10]}.*")
        text = review.read_text(encoding="utf-8")
        text = str(json.loads(text)) if review.suffix == ".json" else text
        assert all(is_quoted(found["opening"], text) for found in row["findings"]), review
