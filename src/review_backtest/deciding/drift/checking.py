"""`backtest drift`: check the saved reviews, and keep the result."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC
from itertools import chain, islice

from pydantic import ValidationError

from review_backtest.deciding.drift.detecting import (
    Observed,
    find_drift,
    newest_and_earlier,
    observe,
)
from review_backtest.deciding.drift.record import Drift
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.runs.derive import derive
from review_backtest.runs.rescoring import Rescorer
from review_backtest.runs.saved import latest_run, past_runs
from review_backtest.scoring.labels import Labels
from review_backtest.support.errors import FileError, IncompleteError
from review_backtest.support.files import read_text, write_atomic

log = logging.getLogger(__name__)

MAX_WINDOW = 2000


def check_drift(
    project: Project, window: int = 100, z_threshold: float = 3.0, reviewer: str | None = None
) -> Drift:
    """Of the named reviewer, or else of the newest run's. It makes no model call."""
    newest = latest_run(project, reviewer)
    name, errors = newest.reviewer.name, newest.summary.errors
    if errors and not any(case.evaluated for case in newest.cases):
        raise IncompleteError(f"every trial of the newest run, {newest.id}, failed.")
    drift = find_drift(name, _scored_alike(project, name, window), window, z_threshold)
    drift = drift.in_view_of(newest.reviewer.version)
    if errors:
        drift.notes.append(f"{errors} of the trials of {newest.id} failed, and are left out.")
    stamp = f"{drift.ran_at.astimezone(UTC):%Y-%m-%dT%H%M%S.%f}"
    write_atomic(
        project.results / "drift" / f"{stamp}.json", drift.model_dump_json(indent=1) + "\n"
    )
    return drift


def _scored_alike(project: Project, reviewer: str, window: int) -> list[Observed]:
    """The newest reviews and the window before them, scored by today's cases.

    Labels are left out: earlier reviews have had time to get them, and fresh ones have not.
    """
    wanted = list(chain(*newest_and_earlier(observe(past_runs(project, reviewer)), window)))
    keys, makers = {review.key for review in wanted}, {review.run for review in wanted}
    runs = (run for run in past_runs(project, reviewer) if run.id in makers)
    scored = observe(_scored_again(project, islice(runs, len(makers))))
    return [review for review in scored if review.key in keys]


def _scored_again(project: Project, runs: Iterable[Run]) -> Iterator[Run]:
    """One at a time, and all by the judge of the first."""
    rescorer, judge = Rescorer(project), None
    for at, run in enumerate(runs):
        judge = judge if at else rescorer.judge_of([run])
        yield derive(rescorer.again(run, judge, keep_forward=True), Labels())


def past_checks(project: Project, reviewer: str | None = None) -> Iterator[Drift]:
    """Newest first, of one reviewer or of all."""
    for path in sorted((project.results / "drift").glob("*.json"), reverse=True):
        try:
            drift = Drift.model_validate_json(read_text(path))
        except (FileError, ValidationError):
            log.warning("%s is not a drift check. Remove it.", path)
            continue
        if reviewer in (None, drift.reviewer):
            yield drift
