"""The verified defects that still stand on the default branch."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from review_backtest.git.lines import place_in
from review_backtest.git.repositories import Repositories
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError
from review_backtest.model.records import CaseResult, Finding
from review_backtest.model.run import LiveDefect, Run, Sighting
from review_backtest.reading.repeats import is_same_concern
from review_backtest.runs.metrics import count_unchecked, reviews_of
from review_backtest.scoring.truth.judge import CLAIMS_PER_CALL, open_verifier
from review_backtest.support.amounts import plural
from review_backtest.support.errors import GitError
from review_backtest.support.markdown import one_line

_USUAL_BATCH = 10
_SEVERITIES = ("critical", "important", None, "minor")


def add_live_defects(
    run: Run, earlier: Iterable[Run], repositories: Repositories, judge: Model
) -> None:
    """Check at the tip what this run and the earlier ones verified, and list what is still so."""
    suspects = _merged(_relocated(repositories, [run], earlier))
    standing: list[LiveDefect] = []
    unchecked, cause = 0, ""
    for batch in _batches(suspects):
        verifier = open_verifier(repositories[batch[0].repository], judge)
        try:
            rulings = verifier.check(verifier.history.tip, batch)
        except ModelError as error:
            unchecked += len(batch)
            cause = cause or f" It failed: {one_line(str(error), 300)}"
            continue
        kept: dict[int | None, LiveDefect] = {}
        for at, (defect, ruling) in enumerate(zip(batch, rulings, strict=True)):
            unchecked += ruling.verdict is None
            if not ruling.verdict or ruling.verdict.value != "defect":
                continue
            if twin := kept.get(ruling.same_as):
                twin.sightings += defect.sightings
            else:
                defect.path, defect.line = ruling.path, ruling.line
                defect.reason, defect.quote = ruling.verdict.reason, ruling.verdict.quote
                standing.append(defect)
            kept[at] = twin or defect
    run.live_defects = sorted(standing, key=lambda x: (_SEVERITIES.index(x.severity), x.location))
    unverified = (trial for trial in reviews_of(run.cases) if "truth" in trial.unjudged)
    run.live_unchecked = unchecked + count_unchecked(unverified)
    if unchecked:
        run.notes.append(
            f"The judge could not check {plural(unchecked, 'verified defect')} on the default "
            f"branch. They are not listed as still in your code, but may be.{cause}"
        )


def _relocated(repositories: Repositories, *runs: Iterable[Run]) -> Iterator[LiveDefect]:
    """Each verified defect, where its code is today. A finding's newest verdict counts."""
    seen = set()
    for run in (run for some in runs for run in some):
        for case, trial in ((x, trial) for x in run.cases for trial in x.evaluated):
            for position, found in enumerate(trial.findings, 1):
                key = found.key
                if not found.truth or (case.bug_commit, key) in seen:
                    continue
                seen.add((case.bug_commit, key))
                # One that a label overrules is merged too, so that its twins go with it.
                if not found.path or all(x.value != "defect" for x in found.verdicts.truth):
                    continue
                if place := _place_today(repositories, case, found):
                    words = found.model_dump(include={"severity", "perspective", "title", "text"})
                    sighting = Sighting(
                        run=run.id or None,
                        reviewer=run.reviewer.name,
                        case=case.number,
                        trial=trial.number,
                        finding=position,
                        key=key,
                    )
                    yield LiveDefect(**words, **place, sightings=[sighting])


def _place_today(repositories: Repositories, case: CaseResult, found: Finding) -> dict[str, Any]:
    """Empty if the code is gone, or its repository has left the suite."""
    try:
        history = repositories.holding(case.bug_commit, case.repository)
    except GitError:
        return {}
    place = place_in(history, case.bug_commit, history.tip, found.path or "", found.line)
    return {"repository": history.name, "path": place[0], "line": place[1]} if place else {}


def _merged(defects: Iterable[LiveDefect]) -> list[LiveDefect]:
    """In an order that does not depend on which run came last, so that answers are reused."""
    by_path: dict[object, list[LiveDefect]] = {}
    for defect in sorted(
        defects, key=lambda x: (x.repository or "", x.path or "", x.line or 0, x.text)
    ):
        known = by_path.setdefault((defect.repository, defect.path), [])
        if twin := next((x for x in known if is_same_concern(x, defect)), None):
            twin.sightings += defect.sightings
        else:
            known.append(defect)
    return [defect for known in by_path.values() for defect in known]


def _batches(defects: Sequence[LiveDefect]) -> Iterator[list[LiveDefect]]:
    """A file's defects stay together where they can, so that the judge sees which are one."""
    batch: list[LiveDefect] = []
    for defect in defects:
        is_same_file = batch and batch[-1].path == defect.path
        is_full = len(batch) >= (CLAIMS_PER_CALL if is_same_file else _USUAL_BATCH)
        if is_full or (batch and batch[-1].repository != defect.repository):
            yield batch
            batch = []
        batch.append(defect)
    if batch:
        yield batch
