"""Cohen's kappa, its interval, and the fitting that cross-validation repeats."""

import numpy as np
from scipy.optimize import minimize

RESAMPLES = 2000


def kappa(said, truth):
    said, truth = np.asarray(said, bool), np.asarray(truth, bool)
    chance = said.mean() * truth.mean() + (1 - said.mean()) * (1 - truth.mean())
    return ((said == truth).mean() - chance) / (1 - chance) if chance < 1 else 1.0


def share(said, _):
    return np.mean(said)


def with_interval(said, truth, units, statistic=kappa):
    """The figure, and its 95% interval from resampling whole units, such as cases."""
    said, truth, units = np.asarray(said), np.asarray(truth), np.asarray(units)
    members = [np.flatnonzero(units == unit) for unit in np.unique(units)]
    random = np.random.default_rng(0)
    figures = []
    for _ in range(RESAMPLES):
        drawn = np.concatenate([members[i] for i in random.choice(len(members), len(members))])
        figures.append(statistic(said[drawn], truth[drawn]))
    low, high = np.percentile(figures, [2.5, 97.5])
    return f"{statistic(said, truth):.2f} ({low:.2f} to {high:.2f}), n={len(said)}"


def best_threshold(scores, truth):
    """Smoothed over its neighbours, so that one lucky gap between scores does not decide."""
    grid = np.arange(0.05, 0.8, 0.01)
    kappas = [kappa(scores >= threshold, truth) for threshold in grid]
    return grid[np.convolve(kappas, np.ones(5), "same").argmax()]


def held_out(scores, truth, folds):
    """Each fold's verdicts, at the threshold that is best for the other folds."""
    scores, truth, folds = np.asarray(scores), np.asarray(truth), np.asarray(folds)
    said = np.zeros(len(scores), bool)
    for fold in np.unique(folds):
        own = folds == fold
        said[own] = scores[own] >= best_threshold(scores[~own], truth[~own])
    return said


def fit_choice(candidates, chosen):
    """Weights, and last the bias, for choosing one of each finding's commits or none.

    `chosen` holds the labelled commit's row in each matrix of signals, or None.
    """
    rows = np.vstack([np.c_[signals, np.ones(len(signals))] for signals in candidates])
    starts = np.cumsum([0, *map(len, candidates)])
    owner = np.repeat(np.arange(len(candidates)), np.diff(starts))
    wanted = rows[[starts[i] + row for i, row in enumerate(chosen) if row is not None]].sum(axis=0)

    def loss(weights):
        odds = np.exp(np.minimum(rows @ weights, 50))
        total = 1 + np.add.reduceat(odds, starts[:-1])
        shrunk = np.r_[weights[:-1], 0]
        value = np.log(total).sum() - wanted @ weights + 0.01 * shrunk @ shrunk
        return value, rows.T @ (odds / total[owner]) - wanted + 0.02 * shrunk

    return minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x
