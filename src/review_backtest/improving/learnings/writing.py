"""A learning for each bug that the reviewer surely missed: the judge's, or else a draft."""

import logging
from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING

from review_backtest.git.fixed_places import faulty_files
from review_backtest.git.repositories import Histories
from review_backtest.git.repository import History
from review_backtest.improving.learnings.diagnosis import Fix
from review_backtest.improving.learnings.generalise import generalise
from review_backtest.llm.port import ModelError
from review_backtest.model.learning import Learning, LearningIndex, key_of, review_mark, sure_misses
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.runs import why_missed as causes
from review_backtest.scoring.match.defects import KINDS, DefectKind
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

NO_RULE = "No general rule fits. Work out from this bug what a review should have looked for."


def new_learnings(
    repositories: Histories,
    run: Run,
    judge: "Model | None" = None,
    checklists: Mapping[str, str] = {},
    known: Sequence[Learning] = (),
) -> list[Learning]:
    """For each surely missed case that has none in `known`, or a draft that the judge can better.

    The judge writes only on a miss that does not rest on the offline scorer.
    """
    index, settled = LearningIndex(known), [x for x in known if x.check and not x.draft]
    wanted: list[tuple[CaseResult, Learning, Fix, bool, bool]] = []
    for case in (case for case in run.cases if not case.holdout and sure_misses(case)):
        own = index.of_case(case)
        ask = bool(judge) and any(not trial.provisional for trial in sure_misses(case))
        if not own or (ask and all(learning.draft for learning in own)):
            history = repositories[case.repository]
            fix = Fix.read(history, case.fix_commit)
            keys = own[0].keys if own else (key_of(case.id),)
            wanted.append((case, _draft(history, run, case, fix, keys), fix, ask, bool(own)))

    def written(work: tuple[CaseResult, Learning, Fix, bool, bool]) -> Learning | None:
        case, draft, fix, ask, has_draft = work
        if judge and ask:
            try:
                return generalise(judge, draft, case, fix, checklists, settled)
            except ModelError as error:
                log.warning("Case %d: its learning stays a draft: %s", case.number, error)
        return None if has_draft else draft

    return list(filter(None, (judge.ledger.map if judge else map)(written, wanted)))


def draft_rule(case: CaseResult) -> str:
    return KINDS[case.pattern_type].rule if case.pattern_type in KINDS else NO_RULE


def _draft(
    history: History, run: Run, case: CaseResult, fix: Fix, keys: tuple[str, ...]
) -> Learning:
    """It holds only what is known: the rule of the pattern type, and the fix's main hunk."""
    paths, misses = faulty_files(history, case), sure_misses(case)
    cause = case.root_cause or causes.root_cause(case, run.reviewer.perspectives)
    kind, bug = KINDS.get(case.pattern_type), case.description or case.title or case.fix_subject
    day = (run.created_at.date() if run.created_at else date.today()).isoformat()
    was_missed = any(trial.outcome == "missed" for trial in misses)
    return Learning(
        name=kind.name if kind else one_line(case.title or bug, 80),
        source=f"backtest {day}, Case {case.number} ({'MISS' if was_missed else 'Partial'})",
        bug=one_line(bug, 1000),
        root_cause=f"{cause}: {_evidence(case, cause, paths)}",
        check=draft_rule(case),
        perspective=_target(case, cause, run.reviewer.perspectives),
        pattern_type=case.pattern_type,
        added=day,
        case=case.number,
        keys=keys,
        draft=True,
        hunk=fix.main_hunk(f"{case.title}\n{case.description}"),
        review=review_mark(misses[0]),
    )


def _evidence(case: CaseResult, cause: str, paths: Sequence[str]) -> str:
    if finding := causes.evidence_of(case, cause):
        place = f" at {finding.location}" if finding.location else ""
        rating = f", rated {finding.severity}" if cause == causes.RATED_LOW else ""
        return f"“{one_line(finding.title or finding.text, 120)}”{place}{rating}"
    if cause == causes.FLAKY:
        caught = sum(trial.outcome == "detected" for trial in case.trials)
        return f"{caught} of {len(case.evaluated)}"
    if cause == causes.NO_PERSPECTIVE:
        return ", ".join(case.expected_perspectives)
    more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
    return (", ".join(paths[:3]) or "the commit changes none") + more


def _target(case: CaseResult, cause: str, perspectives: Sequence[str]) -> str:
    """The case's own choice, else the perspective that came nearest, else the usual one."""
    nearest = causes.evidence_of(case, cause)
    wanted = case.expected_perspectives or [
        *([nearest.perspective] if nearest and nearest.perspective else []),
        case.pattern_type,
        KINDS.get(case.pattern_type, DefectKind).perspective,
    ]
    for name in wanted:
        if found := causes.find_perspective(name, perspectives):
            return found
    return wanted[0 if case.expected_perspectives else -1]
