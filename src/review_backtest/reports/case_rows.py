"""The list of cases that every page has: a row for each, which opens to its evidence."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from markupsafe import Markup

from review_backtest.deciding.compare import CaseChange, Transition
from review_backtest.model.identity import pair_cases
from review_backtest.model.records import CaseResult, Outcome, Trial
from review_backtest.model.run import Run
from review_backtest.reports import wording
from review_backtest.reports.decisions import caught

_TRANSITIONS = ("regression", "unevaluated", "flaky", "fixed")  # those to read first
_TAG_ORDER = [
    *dict.fromkeys([*get_args(Outcome), *_TRANSITIONS, *get_args(Transition), "clean", "minor"])
]


@dataclass(frozen=True)
class RowSide:
    """One run's result for a case. It has a name where a page shows several runs."""

    name: str
    outcomes: Sequence[Outcome]
    text: str
    case: CaseResult | None
    run: str | None = None  # the saved run that has it, where that is not the page's own


@dataclass
class Row:
    id: str
    case: CaseResult
    sides: list[RowSide]
    tags: list[str]  # what the filter finds it under
    transition: str = ""
    note: str = ""
    # Its evidence: in the page, compressed in the page, or to be had from the server.
    body: Markup | None = None
    packed: str = ""
    address: str = ""

    @property
    def trials(self) -> list[Trial]:
        return [trial for side in self.sides if side.case for trial in side.case.trials]

    @property
    def unsure(self) -> bool:
        return any(trial.unsure for trial in self.trials)

    @property
    def has_unsure_finding(self) -> bool:
        return any(f.unsure or f.forward_unsure for trial in self.trials for f in trial.findings)

    @property
    def words(self) -> str:
        """What a search finds it by, beside its title."""
        case, findings = self.case, [f for trial in self.trials for f in trial.findings]
        words = [*case.files[:10], case.bug_commit, case.fix_commit, case.pattern_type]
        words += [
            case.repository,
            case.severity,
            case.change.base,
            wording.pull_request(case.change),
        ]
        words += [x for f in findings for x in (f.path, f.forward_commit, f.forward_subject)]
        return " ".join(dict.fromkeys(filter(None, words)))


def case_row(cases: Sequence[CaseResult], runs: Sequence[Run] = ()) -> Row:
    """One case alone, or as it went in each of several reviewers' runs."""
    names = [(run.reviewer.name, run.id) for run in runs] or [("", "")]
    sides = [
        RowSide(name, _outcomes(case), wording.outcome(case), case, run)
        for (name, run), case in zip(names, cases, strict=True)
    ]
    tags: list[str] = [*dict.fromkeys(outcome for side in sides for outcome in side.outcomes)]
    tags += ["flaky"] * any(case.catch_rate not in (None, 0, 1) for case in cases)
    tags += ["minor"] * (cases[0].severity == "minor")
    tags += ["code_is_gone"] * cases[0].code_is_gone
    tags += ["seen"] * any(case.seen for case in cases)
    tags += ["warning"] * any(trial.warnings for case in cases for trial in case.trials)
    tags += ["disputed"] * (len({case.catch_rate for case in cases} - {None}) > 1)
    return Row(f"case-{cases[0].number}", cases[0], sides, tags)


def change_rows(
    changes: Sequence[CaseChange], base: Run, new: Run, names: tuple[str, str]
) -> list[Row]:
    """Those that moved come first. A removed case can have the number of one that stayed."""
    by_place = {(change.number, change.transition == "removed"): change for change in changes}
    rows = []
    for before, after in pair_cases(base.cases, new.cases):
        if not (case := after or before):
            continue
        change = by_place.get((case.number, after is None))
        outcomes = (change.base, change.new) if change else (_outcomes(before), _outcomes(after))
        sides = [
            RowSide(name, trials, caught(trials) if change else _in_a_word(result), result, run.id)
            for name, trials, result, run in zip(
                names, outcomes, (before, after), (base, new), strict=True
            )
        ]
        place = f"{'case' if after else 'removed'}-{case.number}"
        if change:
            transition = change.transition
            rows.append(Row(place, case, sides, [transition], transition, change.note))
        else:  # a clean case or a minor bug, which has no transition
            tag = "clean" if case.kind == "clean" else "minor"
            tag = "false_alarm" if "false_alarm" in outcomes[1] else tag
            rows.append(Row(place, case, sides, [tag]))
    return sorted(rows, key=lambda row: _TAG_ORDER.index(row.tags[0]))


def _outcomes(case: CaseResult | None) -> list[Outcome]:
    return [trial.outcome for trial in case.trials] if case else []


def _in_a_word(case: CaseResult | None) -> str:
    return wording.outcome(case) if case else "-"


def tag_counts(rows: Sequence[Row]) -> list[tuple[str, int]]:
    counts = Counter(tag for row in rows for tag in row.tags)
    return [(tag, counts[tag]) for tag in dict.fromkeys([*_TAG_ORDER, *counts]) if counts[tag]]


def on_the_change_of(rows: Sequence[Row], number: int) -> list[Row]:
    """Cases on one change share their reviews, and so their labels."""
    changes = {row.case.change.id for row in rows if row.case.number == number}
    return [row for row in rows if row.case.change.id in changes]
