"""`backtest bisect`: find the commit to a reviewer that lost a case."""

import logging
from dataclasses import dataclass
from pathlib import Path

from review_backtest.analysis.comparison import tally
from review_backtest.errors import BacktestError, GitError, IncompleteError
from review_backtest.history.repository import History
from review_backtest.running.snapshot import take_snapshot
from review_backtest.running.versions import Versions
from review_backtest.workflows.bench import Bench
from review_backtest.workflows.selection import load_suite

log = logging.getLogger(__name__)

TRIALS = range(1, 4)


@dataclass(frozen=True)
class Culprit:
    case: int
    commit: str
    subject: str
    diff: str  # of the reviewer's files
    steps: dict[str, int]  # for each commit tried, how many of three trials caught the bug
    undecided: list[str]  # earlier commits that may be to blame instead


def bisect(bench: Bench, reviewer: str | None, number: int, good: str, bad: str) -> Culprit:
    project = bench.project
    suite = load_suite(project, bench.history, [number])
    if suite.cases[0].kind == "clean":
        raise BacktestError(f"Case {number} is clean: it has no bug to lose. Name a bug case.")
    versions = Versions(project, take_snapshot(project, reviewer))
    history = History(versions.clone, project.cache)
    first, last = versions.resolve(good), versions.resolve(bad)
    if first == last or not history.is_ancestor(first, last):
        raise BacktestError(f"--good {good} is not before --bad {bad}. Name an earlier commit.")
    steps: dict[str, int] = {}
    names = {"backtest/config.yaml"}

    def hits(commit: str) -> int:
        snapshot = versions.at(commit)
        names.update(Path(name).parts[0] for name in snapshot.files)
        case = bench.evaluate(snapshot, suite, TRIALS).cases[0]
        if failed := next((trial for trial in case.trials if trial.error), None):
            raise IncompleteError(f"at {commit[:10]}, a review failed: {failed.error}")
        steps[commit] = tally(case)[0]
        log.info("%s caught it %d/3: %s", commit[:10], steps[commit], history.commit(commit).subject)
        return steps[commit]

    for commit, ref, wanted in ((first, good, len(TRIALS)), (last, bad, 0)):
        if hits(commit) != wanted:
            raise BacktestError(
                f"Case {number} does not reproduce: at {ref} it is caught {steps[commit]} times out "
                f"of 3, and bisecting needs {wanted}. Choose another ref, or a steadier case."
            )
    # A script that is named by its absolute path could be anywhere in the repository.
    paths = ["."] if "outside" in names else [(versions.prefix / name).as_posix() for name in names]
    goods, skipped = [first], set()
    while True:
        # The first of these has the same reviewer as the last commit known to be bad.
        suspects = history.git("rev-list", "--topo-order", last, "--not", *goods, "--", *paths).split()
        untried = [commit for commit in suspects[1:] if commit not in skipped]
        if not untried:
            break
        middle = untried[len(untried) // 2]
        try:
            caught = hits(middle)
        except GitError as error:  # the reviewer does not exist there
            log.warning("%s", error)
            caught = None
        if caught == len(TRIALS):
            goods.append(middle)
        elif caught == 0:
            last = middle
        else:
            skipped.add(middle)
    culprit = history.commit(suspects[0] if suspects else last)
    diff = history.git("diff-tree", "-p", "-M", *culprit.parents[:1], culprit.sha, "--", *paths)
    return Culprit(number, culprit.sha, culprit.subject, diff, steps, suspects[1:])
