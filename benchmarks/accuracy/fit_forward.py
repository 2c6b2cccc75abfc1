"""Fitting the model that picks, for a finding, one later commit or none."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.replay import Replay
from benchmarks.stats import gap, often_wrong, share, show, with_interval
from review_backtest.scoring.forward.candidates import Search
from review_backtest.scoring.forward.future import Archive, Future
from review_backtest.scoring.forward.offline import SHORTLIST
from review_backtest.scoring.forward.signals import ForwardSignals
from review_backtest.scoring.logistic import Logistic
from review_backtest.support.shelf import Shelf

PENALTIES = (0.06, 0.2, 0.6)


@dataclass
class Example:
    """A labelled finding that is not the known bug. One that the reader lost has no candidates."""

    project: str
    unit: str
    validated: bool
    sure: bool
    signals: np.ndarray  # a row for each candidate, with a last column of ones
    fixing: int | None  # the row of the labelled commit


def examples_of(reviews, answers):
    """A review is split as the judge split it, if `answers` has that, and otherwise offline."""
    for history, of_project in groupby(reviews, lambda review: review.history):
        history.index()
        archive = Archive(history, Shelf(history.cache / "unsaved.sqlite"))
        for case, of_case in groupby(of_project, lambda review: review.case):
            shas = archive.commits_after(case, archive.later.after(case.bug_commit))
            future = Future(archive, case, shas)
            for review in of_case:
                findings = review.read(Replay(answers)).trials[0].findings
                for finding, label in review.aligned(findings):
                    if label and label["forward"]:
                        yield _example(future, review, finding, label)


def _example(future, review, finding, label):
    found = []
    if finding:
        placed = future.placed(finding)
        site, concern = future.site(placed), future.concern(placed, finding.text)
        found = sorted(
            Search(future, site, concern).candidates(), key=lambda x: future.order[x.sha]
        )
    signals = np.array([[*x.signals, 1] for x in found], float).reshape(
        -1, len(ForwardSignals._fields) + 1
    )
    fixing = next((row for row, x in enumerate(found) if x.sha == label["commit"]), None)
    validated = label["forward"] == "validated"
    return Example(review.project, review.unit, validated, label["sure"], signals, fixing)


def _loss_of(examples):
    """How unlikely the labelled choices are under some weights, with the gradient."""
    usable = [x for x in examples if len(x.signals) and (x.fixing is not None or not x.validated)]
    rows = np.vstack([x.signals for x in usable])
    owner = np.repeat(np.arange(len(usable)), [len(x.signals) for x in usable])
    wanted = sum(x.signals[x.fixing] for x in usable if x.fixing is not None)

    def loss(weights, penalty=0):
        odds = np.exp(np.minimum(rows @ weights, 50))
        total, shrunk = 1 + np.bincount(owner, odds), np.r_[weights[:-1], 0]
        value = np.log(total).sum() - wanted @ weights + penalty * shrunk @ shrunk
        return value, rows.T @ (odds / total[owner]) - wanted + 2 * penalty * shrunk

    return loss


def _fit(examples, penalty):
    start = np.zeros(len(ForwardSignals._fields) + 1)
    return minimize(_loss_of(examples), start, (penalty,), jac=True, method="L-BFGS-B").x


def _applied(example, weights):
    """The best score, whether the fixing commit is shortlisted, and whether a
    shortlisted commit rewrote the cited lines, which makes a miss unsure whatever its score.
    """
    scores = expit(example.signals @ weights)
    shortlist = list(np.argsort(-scores, kind="stable")[:SHORTLIST])
    best = max(scores, default=0)
    rewritten = any(
        ForwardSignals(*example.signals[row, :-1]).is_first_rewrite for row in shortlist
    )
    return best, example.fixing in shortlist, rewritten


def _threshold(scores, truth):
    """The one that validates as many findings as the labels do. Kappa hardly depends on it."""
    return round(np.quantile(scores, 1 - truth.mean()), 2)


def fit_forward(examples):
    projects = np.array([x.project for x in examples])

    def left_out(penalty):
        return {p: _fit([x for x in examples if x.project != p], penalty) for p in set(projects)}

    def loss(fits):
        return sum(_loss_of([x for x in examples if x.project == p])(fits[p])[0] for p in fits)

    tried = {penalty: left_out(penalty) for penalty in PENALTIES}
    penalty = min(tried, key=lambda penalty: loss(tried[penalty]))
    applied = [_applied(x, tried[penalty][x.project]) for x in examples]
    scores, listed, rewritten = np.array(applied).T
    truth, sure = np.array([(x.validated, x.sure) for x in examples]).T
    others = {p: projects != p for p in set(projects)}
    thresholds = {p: _threshold(scores[at], truth[at]) for p, at in others.items()}
    rows = [
        (score >= thresholds[x.project], x.validated, x.unit)
        for score, x in zip(scores, examples, strict=True)
    ]
    print(f"Each project left out in turn, with a penalty of {penalty}")
    show("forward, kappa on the sure labels", with_interval([rows[i] for i in sure.nonzero()[0]]))
    show("  on all labels", with_interval(rows))
    show("validation rate, less the labelled one", with_interval(rows, gap))
    shortlisted = [(listed[i], True, examples[i].unit) for i in truth.nonzero()[0]]
    show("fixing commit shortlisted", with_interval(shortlisted, share))
    *weights, bias = _fit(examples, penalty).round(2)
    threshold = _threshold(scores, truth)
    by_score = sure & ((scores >= threshold) | (rewritten == 0))
    return Logistic(
        weights=dict(zip(ForwardSignals._fields, weights, strict=True)),
        bias=bias,
        threshold=threshold,
        unsure=often_wrong(scores[by_score], truth[by_score], threshold),
    )
