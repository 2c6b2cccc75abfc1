"""The one answer to "can these runs be read against each other?"."""

from collections.abc import Sequence

from review_backtest.model.identity import pair_cases
from review_backtest.model.run import Run


def scoring_differences(base: Run, new: Run) -> list[str]:
    """Each way in which the two were not scored alike, as a sentence."""
    unlike = [
        str(after.number)
        for before, after in pair_cases(base.cases, new.cases)
        if before and after and before.evaluated and after.evaluated
        if (before.id, before.description) != (after.id, after.description)
    ]
    moved = any(new.repository_tips.get(x, tip) != tip for x, tip in base.repository_tips.items())
    found = {
        f"Case {', '.join(unlike)} was edited since one run, and cannot be scored again.": unlike,
        "The runs were scored by different versions of backtest, and cannot be scored again.": (
            base.scorer_version != new.scorer_version
        ),
        "The runs were not scored with the same judge.": _judge(base) != _judge(new),
        "The runs saw different histories, so their validation rates can differ for that reason.": (
            base.history_tip != new.history_tip or moved
        ),
    }
    return [text for text, holds in found.items() if holds]


def standing_run(runs: Sequence[Run]) -> Run:
    """The one of a reviewer's runs that stands for it. They are newest first, and need no cases.

    A quick try on a few cases, or a run in which much failed, must not displace a whole one.
    """

    def is_whole(run: Run) -> bool:
        s = run.summary
        return not (run.selection or run.stopped) and s.evaluated_cases >= 0.9 * max(s.cases, 1)

    return next(filter(is_whole, runs), max(runs, key=lambda run: run.summary.evaluated_cases))


def apart_in_trend(run: Run, newest: Run) -> list[str]:
    """Why one run's figures as a whole do not stand beside the newest's. It needs no cases."""
    found = {
        "other cases": (run.suite_version, run.only_missed)
        != (newest.suite_version, newest.only_missed),
        "other cases given away": _seen(run) != _seen(newest),
        "another scorer": run.scorer_version != newest.scorer_version,
        "another judge": _judge(run) != _judge(newest),
        "provisional": run.summary.provisional and not newest.summary.provisional,
        "errors": run.summary.errors,
    }
    return [reason for reason, holds in found.items() if holds]


def _seen(run: Run) -> int:
    return run.summary.seen.cases if run.summary.seen else 0


def _judge(run: Run) -> tuple[str, str | None] | None:
    return (run.judge.name, run.judge.model) if run.judge else None
