"""What a case opens to, and what a question in the queue shows."""

import base64
import gzip
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from pathlib import Path

from markupsafe import Markup

from review_backtest.git.code.excerpt import excerpt
from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.project.folders import Project
from review_backtest.project.templating import render
from review_backtest.reports import wording
from review_backtest.reports.case_rows import Row
from review_backtest.reports.diffs import Marks, Note, ShownDiff, show_diff
from review_backtest.reports.highlight import prose
from review_backtest.reports.links import Links
from review_backtest.support.errors import BacktestError, GitError

# Past this much HTML, a case is compressed or left on the server until it is opened.
INLINE_CHARACTERS = 200_000
# Past this much of diffs, a file's cases get no syntax colours: Pygments is the slow part.
COLOURED_CHARACTERS = 1_000_000

Clones = Callable[[str | None], History | None]  # a repository's history, by its name


def no_clones(_name: str | None) -> None:
    """Saved runs can be read without their clones. Pages then show no later commit's hunks."""


def clones_of(project: Project) -> Clones:
    @cache
    def opened(name: str | None) -> History | None:
        try:
            history = History.of(project, name)
        except BacktestError:
            return None
        history.keeps_answers = True
        return history

    return opened


@dataclass(frozen=True)
class ShownReview:
    name: str
    trial: Trial
    notes: list[Note]
    ids: list[str]  # an address for each of the trials that said this


def case_evidence(
    row: Row,
    overrides: Path | None,
    links: Links,
    history: History | None = None,
    *,
    colour: bool = True,
    labels_at: str | None = None,
) -> str:
    """`labels_at` is the served run that takes labels. `history` adds validating commits' hunks."""
    reviews = _reviews(row)
    originals = [
        n for review in reviews for n in review.notes if n.finding.duplicate_of is None or n.decides
    ]
    return render(
        "page/case.html.j2",
        overrides,
        id=row.id,
        case=row.case,
        note=row.note,
        sides=row.sides,
        reviews=reviews,
        trials=row.trials,
        **_diffs(row.case, originals, colour=colour),
        later_commit=partial(later_commit, history),
        colour=colour,
        editable=bool(labels_at),
        served_at=labels_at,
        links=links,
        prose=prose,
        say=wording,
    )


def finding_evidence(
    part: str,
    case: CaseResult,
    trial: int,
    position: int,
    overrides: Path | None,
    history: History | None,
    *,
    blind: bool,
) -> str:
    """The `match` or `forward` question on a finding, or only its candidate `commits`."""
    finding = next(x for x in case.trials if x.number == trial).findings[position - 1]
    note = Note(f"case-{case.number}-{trial}-{position}", "", position, finding, decides=False)
    return render(
        f"page/{'commits' if part == 'commits' else 'question'}.html.j2",
        overrides,
        about=part,
        case=case,
        trial=trial,
        note=note,
        blind=blind,
        commits=[] if part == "match" else candidate_commits(history, finding, blind=blind),
        **{} if part == "commits" else _diffs(case, [note], colour=True),
        prose=prose,
        say=wording,
    )


def _diffs(case: CaseResult, notes: Sequence[Note], *, colour: bool) -> dict[str, ShownDiff]:
    held_the_bug = [*case.files, *case.faulty_files]
    marks = Marks(case)
    return {
        "bug": show_diff(case.bug_diff, notes, colour=colour, first=held_the_bug, marks=marks),
        "fix": show_diff(case.fix_diff, colour=colour, first=case.files),
    }


def _reviews(row: Row) -> list[ShownReview]:
    """A review's address is its trial's number, after the trials of the sides before it."""
    reviews, before = [], 0
    for side in row.sides:
        trials = side.case.trials if side.case else []
        for alike in _alike(trials):
            first, numbers = alike[0], ", ".join(str(trial.number) for trial in alike)
            which = f"trial{'s' * (len(alike) > 1)} {numbers}" if len(trials) > 1 else ""
            name = ", ".join(filter(None, (side.name, which)))
            ids = [f"{row.id}-{before + trial.number}" for trial in alike]
            notes = [
                Note(f"{ids[0]}-{at + 1}", name, at + 1, finding, at == first.evidence)
                for at, finding in enumerate(first.findings)
            ]
            reviews.append(ShownReview(name, first, notes, ids))
        before += max((trial.number for trial in trials), default=0)
    return reviews


def _alike(trials: Sequence[Trial]) -> list[list[Trial]]:
    """Trials that said the same, as a linter's do, are shown once."""
    said = attrgetter("error", "findings", "dropped", "warnings")
    groups: list[list[Trial]] = []
    for trial in trials:
        if group := next((each for each in groups if said(each[0]) == said(trial)), None):
            group.append(trial)
        else:
            groups.append([trial])
    return groups


def add_evidence(
    rows: Sequence[Row],
    overrides: Path | None,
    links: Links,
    clones: Clones,
    labels_at: str | None = None,
) -> None:
    """Where there is not room for all, the cases that were not always caught get it."""
    inline, coloured = INLINE_CHARACTERS, COLOURED_CHARACTERS
    for row in sorted(rows, key=lambda row: row.case.catch_rate in (None, 1)):
        if labels_at and inline <= 0:
            continue
        colour = coloured > 0
        history = clones(row.case.repository) if colour else None
        html = case_evidence(row, overrides, links, history, colour=colour, labels_at=labels_at)
        coloured -= len(row.case.bug_diff) + len(row.case.fix_diff)
        if inline > 0:
            row.body, inline = Markup(html), inline - len(html)
        else:
            packed = gzip.compress(html.encode(errors="replace"), compresslevel=4, mtime=0)
            row.packed = Markup(base64.b64encode(packed).decode())


@dataclass(frozen=True)
class ShownCommit:
    sha: str
    subject: str
    diff: ShownDiff | None  # None if the clone lacks it


def later_commit(history: History | None, sha: str, finding: ScoredFinding) -> ShownCommit:
    """The finding's file comes first, and its hunks are the last to be left out."""
    known = finding.forward_subject if sha == finding.forward_commit else None
    missing = ShownCommit(sha, known or "", None)
    if not history:
        return missing
    try:
        commit = history.commit(history.resolve(sha))
        files = history.diff(commit.sha)
    except GitError:
        return missing
    own = [file.path for file in files if finding.path in (file.old_path, file.new_path)]
    text = excerpt(files, [(path, finding.line) for path in own])
    return ShownCommit(sha, commit.subject, show_diff(text, first=own, near=finding.line))


def candidate_commits(
    history: History | None, finding: ScoredFinding, *, blind: bool
) -> list[ShownCommit]:
    """The commit that the verdict rests on is usually first, which an audit must not give away."""
    first = next(iter(finding.verdicts.forward), None)
    # A label moves its commit up in `forward_candidates`, but the keys that pick one must stay.
    shas = [*dict.fromkeys([*(first.candidates if first else ()), *finding.forward_candidates])]
    return [later_commit(history, sha, finding) for sha in (sorted(shas) if blind else shas)]
