"""Where in a stored review a label points, and which findings of some reading lie there."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from review_backtest.model.records import Finding, Span, Trial
from review_backtest.project.folders import Project
from review_backtest.reading.spans import locate
from review_backtest.running.store import Store
from review_backtest.support.files import digest, write_atomic
from review_backtest.support.quotes import is_quoted


class Place(BaseModel, frozen=True):
    review: str  # a `Trial.review_hash`
    span: Span


def findings_at(span: Span, findings: Sequence[Finding]) -> list[int]:
    """The positions of those that are mostly in the span or hold most of it, the most first."""
    shared = {
        at: both
        for at, finding in enumerate(findings)
        if finding.span
        if 2 * (both := span.shared(finding.span)) > min(_length(span), _length(finding.span))
    }
    return sorted(shared, key=lambda at: -shared[at])


def findings_titled(about: str, findings: Sequence[Finding]) -> list[int]:
    """The first with the place and the title that `about` has, as a list of one or none.

    A review may state a finding in a table and again below, and two readings may take one each.
    """
    return [
        at
        for at, finding in enumerate(findings)
        if finding.line and about.startswith(place := f"{finding.location} ")
        if is_quoted(about.removeprefix(place), finding.text)
    ][:1]


def _length(span: Span) -> int:
    return span.end - span.start


class _Found(BaseModel):
    """What the saved runs have told so far. It is kept in the cache."""

    keys: set[str]
    records: set[str] = set()
    places: dict[str, set[Place]] = {}


def places_in_saved_runs(project: Project, keys: Collection[str]) -> dict[str, set[Place]]:
    """For labels that have only their finding's key: where the saved runs had such a finding.

    A key that no run has is left out. One whose review has left the store has no place.
    """
    if not keys:
        return {}
    path, found = project.cache / "label-places.json", _Found(keys=set(keys))
    with suppress(OSError, ValidationError):
        kept = _Found.model_validate_json(path.read_bytes())
        found = kept if kept.keys >= found.keys else found
    unread = [x for x in project.results.glob("[0-9]*.json") if x.name not in found.records]
    for record in unread:
        are_placed = [_add_places(project, trial, found) for trial in _trials_in(record)]
        if all(are_placed):  # else it is read again, as its reviews may be restored
            found.records.add(record.name)
    if unread:
        write_atomic(path, found.model_dump_json())
    return found.places


def _trials_in(record: Path) -> Iterator[Trial]:
    with suppress(OSError, ValueError, LookupError, TypeError):  # whoever lists it says so
        for case in json.loads(record.read_bytes())["cases"]:
            yield from map(Trial.model_validate, case["trials"])


def _add_places(project: Project, trial: Trial, found: _Found) -> bool:
    """False if the trial has a labelled finding, and its review is not in the store."""
    findings = [*trial.findings, *trial.dropped]
    labelled = [(key, x) for x in findings for key in (x.key, *x.aliases) if key in found.keys]
    if not labelled:
        return True
    if not trial.review_hash:
        stored = Store(project, "").at(trial.review) if trial.review else None
        # On another machine, the same folder holds another review.
        if stored and stored.about.reviewed_at == trial.reviewed_at:
            locate(findings, texts := stored.texts())
            trial.review_hash = digest(texts)
    for key, finding in labelled:
        places = found.places.setdefault(key, set())
        if trial.review_hash and finding.span:
            places.add(Place(review=trial.review_hash, span=finding.span))
    return bool(trial.review_hash)
