"""Fitting the model that says whether a finding is the known bug."""

from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.accuracy.controls import control_reviews
from benchmarks.accuracy.corpus import TUNING
from benchmarks.stats import best_threshold, gap, often_wrong, share, show, with_interval
from review_backtest.scoring.logistic import Logistic
from review_backtest.scoring.match.known_bug import KnownBug, source_lines
from review_backtest.scoring.match.signals import MatchSignals, signals_of

PENALTIES = (0.01, 0.03, 0.1)
CONTROL_SHARE = 0.08  # of the cases. It leaves room below the 10% that a control may detect
# What one finding of each source of data counts for. Real reviews matter most.
WORTH = {"reviews": 1, "invented": 0.5, "controls": 0.2}
# Too few of the corpus's findings lack a place for these to be fitted: left free, they overstate
# the recall of such reviewers. benchmarks/README.md says where the values come from.
HELD = {"unplaced": -2.65, "unplaced_account": 5.02}


@dataclass
class Example:
    """One review."""

    source: str
    project: str
    unit: str
    signals: np.ndarray  # a row for each finding, with a last column of ones
    possible: np.ndarray  # it is in one of the bug's files
    serious: np.ndarray
    same: np.ndarray
    detects: bool = False
    lost: tuple[bool, ...] = ()  # for each finding that the reader lost, whether it is the bug
    control: str = ""


def _arrays(bug, findings, sources, same):
    places = [bug.nearness(f, sources(f.path)) for f in findings]
    rows = [[*signals, 1] for signals in signals_of(bug, findings, places)]
    return (
        np.array(rows, float).reshape(-1, len(MatchSignals._fields) + 1),
        np.array([bug.may_be_in(f.path, exists=bool(sources(f.path))) for f in findings], bool),
        np.array([f.is_serious for f in findings], bool),
        np.array(same, bool),
    )


def examples_of(reviews):
    for unit, of_case in groupby(reviews, lambda review: review.unit):
        own = list(of_case)
        history, case, project = own[0].history, own[0].case, own[0].project
        bug = KnownBug.read(history, case)
        sources = cache(partial(source_lines, history, case.bug_commit))
        for review in own:
            findings = review.read().trials[0].findings
            pairs = [(f, x["match"] == "same") for f, x in review.aligned(findings) if x]
            same = [any(f is finding and is_same for f, is_same in pairs) for finding in findings]
            arrays, lost = _arrays(bug, findings, sources, same), [x for f, x in pairs if not f]
            source = "reviews" if project in TUNING else "invented"
            yield Example(source, project, unit, *arrays, review.detects, tuple(lost))
        for name, findings in control_reviews(history, case).items():
            arrays = _arrays(bug, findings, sources, [False] * len(findings))
            yield Example("controls", project, unit, *arrays, control=name)


def _loss_of(examples):
    """How unlikely the labels are under some weights, with the gradient."""
    rows = np.vstack([x.signals[x.possible] for x in examples])
    same = np.concatenate([x.same[x.possible] for x in examples])
    worth = np.concatenate([np.full(x.possible.sum(), WORTH[x.source]) for x in examples])

    def loss(weights, penalty=0):
        odds, shrunk = rows @ weights, np.r_[weights[:-1], 0]
        value = worth @ (np.logaddexp(0, odds) - same * odds) + penalty * shrunk @ shrunk
        return value, rows.T @ (worth * (expit(odds) - same)) + 2 * penalty * shrunk

    return loss


def _fit(examples, penalty):
    start = np.zeros(len(MatchSignals._fields) + 1)
    bounds = [(HELD.get(name),) * 2 for name in (*MatchSignals._fields, "bias")]
    loss = _loss_of(examples)
    return minimize(loss, start, (penalty,), jac=True, method="L-BFGS-B", bounds=bounds).x


def _labelled(scored, without=None):
    """The scores and labels of the real reviews' findings."""
    own = [(s, x.same) for s, x in scored if x.source == "reviews" and x.project != without]
    return map(np.concatenate, zip(*own, strict=True))


def _threshold(scored, without=None):
    """The best one for the real reviews, raised if need be until the controls detect little."""
    threshold, best = best_threshold(*_labelled(scored, without)), {}
    for scores, x in scored:
        if x.control and x.project in TUNING and x.project != without:
            best.setdefault(x.control, []).append(scores.max(initial=0))
    least = max(np.quantile(scores, 1 - CONTROL_SHARE) for scores in best.values())
    return max(threshold, np.ceil(least * 100) / 100)


def _report(scored, thresholds):
    said = [(scores >= thresholds[x.project], x) for scores, x in scored]

    def findings(source):
        own = [(v, x) for v, x in said if x.source == source]
        read = [(*pair, x.unit) for v, x in own for pair in zip(v, x.same, strict=True)]
        return read + [(False, is_same, x.unit) for _, x in own for is_same in x.lost]

    def reviews(source, control=""):
        own = [(v, x) for v, x in said if (x.source, x.control) == (source, control)]
        return [((v & x.serious).any(), x.detects, x.unit) for v, x in own]

    show("known bug, kappa", with_interval(findings("reviews")))
    show("recall, less the labelled one", with_interval(reviews("reviews"), gap))
    show("the invented repository, kappa", with_interval(findings("invented")))
    for name in filter(None, dict.fromkeys(x.control for _, x in said)):
        show(f"control that {name}", with_interval(reviews("controls", name), share))


def fit_match(examples):
    projects = dict.fromkeys(x.project for x in examples)

    def left_out(penalty):
        return {p: _fit([x for x in examples if x.project != p], penalty) for p in projects}

    def loss(fits):
        return sum(_loss_of([x for x in examples if x.project == p])(fits[p])[0] for p in fits)

    tried = {penalty: left_out(penalty) for penalty in PENALTIES}
    penalty = min(tried, key=lambda penalty: loss(tried[penalty]))
    scored = [(expit(x.signals @ tried[penalty][x.project]) * x.possible, x) for x in examples]
    print(f"Each project left out in turn, with a penalty of {penalty}")
    _report(scored, {p: _threshold(scored, p) for p in projects})
    *weights, bias = _fit(examples, penalty).round(2)
    threshold = _threshold(scored)
    return Logistic(
        weights=dict(zip(MatchSignals._fields, weights, strict=True)),
        bias=bias,
        threshold=threshold,
        unsure=often_wrong(*_labelled(scored), threshold),
    )
