"""The offline scorer stays accurate, and its verdicts move only with its version."""

import json

import pytest

from benchmarks.accuracy.agreement import (
    control_rows,
    forward_rows,
    match_rows,
    score_reviews,
    shortlist_rows,
)
from benchmarks.accuracy.freeze_scores import FROZEN, freeze, moved, verdicts_of
from benchmarks.accuracy.invented import PROSE, invented_reviews
from benchmarks.stats import kappa
from review_backtest.scoring.forward import signals as forward
from review_backtest.scoring.match import offline as match
from review_backtest.scoring.match import signals as match_signals
from review_backtest.scoring.scorer import SCORER_VERSION

REMEDY = "Raise SCORER_VERSION, then run `python -m benchmarks.accuracy.freeze_scores`."


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    return invented_reviews(tmp_path_factory.mktemp("frozen"))


@pytest.fixture(scope="module")
def scored(reviews):
    return score_reviews(reviews)


def in_json(scored):
    return [x for x in scored if x.review.reviewer not in PROSE]


def test_verdicts_move_only_with_the_version(scored):
    frozen = json.loads(FROZEN.read_bytes())
    assert verdicts_of(scored) == frozen["verdicts"], REMEDY
    assert frozen["version"] == SCORER_VERSION, "Run `python -m benchmarks.accuracy.freeze_scores`."


@pytest.mark.parametrize(("rows", "floor"), [(match_rows, 0.35), (forward_rows, 0.7)])
def test_agreement_stays_above_its_floor(scored, rows, floor):
    """The set is hard on purpose: half of its findings are there to mislead."""
    said, truth, _ = zip(*rows(in_json(scored)), strict=True)
    assert kappa(said, truth) >= floor


def test_each_fixing_commit_is_shortlisted(scored):
    assert {listed for listed, _, _ in shortlist_rows(in_json(scored))} == {True}


def test_no_control_reviewer_detects_a_bug(reviews):
    rows = control_rows(reviews)
    assert [name for name in rows if any(detects for detects, _, _ in rows[name])] == []


def test_each_signal_has_a_weight():
    assert tuple(match.MODEL.weights) == match_signals.MatchSignals._fields
    assert tuple(forward.MODEL.weights) == forward.ForwardSignals._fields


@pytest.mark.parametrize(
    ("model", "name"), [(model, name) for model in (match, forward) for name in model.MODEL.weights]
)
def test_a_zeroed_weight_is_noticed(reviews, scored, monkeypatch, model, name):
    monkeypatch.setitem(model.MODEL.weights, name, 0)
    frozen = verdicts_of(scored)
    together = [review for review in reviews if review.reviewer == "together"]
    again = (verdicts_of(score_reviews([review])) for review in reversed(together))
    assert any(moved(frozen, frozen | verdicts) for verdicts in again)


def test_freezing_refuses_moved_verdicts_under_the_same_version(tmp_path):
    path = tmp_path / "frozen.json"
    freeze({"a": "same"}, path)
    with pytest.raises(SystemExit, match="SCORER_VERSION is still"):
        freeze({"a": "other"}, path)
    assert json.loads(path.read_bytes())["verdicts"] == {"a": "same"}
    freeze({"a": "other"}, path, force=True)
    assert json.loads(path.read_bytes())["verdicts"] == {"a": "other"}
