"""Cohen's kappa and shares with their intervals, and where to cut a model's scores."""

import numpy as np

RESAMPLES = 2000
RARELY = 0.1


def kappa(said, truth):
    said, truth = np.asarray(said, bool), np.asarray(truth, bool)
    chance = said.mean() * truth.mean() + (1 - said.mean()) * (1 - truth.mean())
    return ((said == truth).mean() - chance) / (1 - chance) if chance < 1 else 1.0


def share(said, _):
    return np.mean(said)


def gap(said, truth):
    return np.mean(said) - np.mean(truth)


def with_interval(rows, statistic=kappa):
    """The figure and its 95% interval, from rows of verdict, label and unit.

    Whole units, such as cases, are resampled.
    """
    if not rows:
        return "nothing to measure"
    said, truth, units = map(np.asarray, zip(*rows, strict=True))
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
    grid = np.arange(5, 80) / 100
    kappas = [kappa(scores >= threshold, truth) for threshold in grid]
    return grid[np.convolve(kappas, np.ones(11), "same").argmax()]


def often_wrong(scores, truth, threshold):
    """The scores around the threshold, outside which the verdicts are rarely wrong."""
    grid = np.arange(1, 96) / 100

    def is_safe(wrong):
        return wrong.sum() <= RARELY * len(wrong)

    low = [x for x in grid if x <= threshold / 2 and is_safe(truth[scores < x])]
    high = [x for x in grid if x >= threshold * 1.5 and is_safe(~truth[scores >= x])]
    return max(low, default=grid[0]), min(high, default=grid[-1])


def show(name, figure):
    print(f"  {name:<52}{figure}", flush=True)
