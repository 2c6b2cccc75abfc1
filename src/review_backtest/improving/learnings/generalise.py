"""Asking a model to turn one missed bug into a reusable check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from review_backtest.improving.leaks import Leaks
from review_backtest.improving.learnings.diagnosis import Fix
from review_backtest.llm.port import ModelError, Prompt
from review_backtest.model.learning import Learning, sure_misses
from review_backtest.model.records import CaseResult
from review_backtest.scoring.match.defects import KINDS
from review_backtest.support.markdown import one_line
from review_backtest.support.words import overlap, terms

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

_INSTRUCTIONS = f"""\
A code reviewer did not reliably catch a bug that a later commit fixed. Write the one check that, \
added to its checklist, would have caught this bug and would catch others of its kind.

Read the fix to see what was really wrong. Then go one level up: "no guard for locked issues" \
becomes "functions that process the same data should make the same defensive checks". The \
reviewer sees only a change and the tree, never the fix, so say what in a change should prompt the \
check and what to verify then. Advice that fits every change, such as "test edge cases", is useless.

- name: the general pattern, in at most eight words.
- why_missed: one sentence on what the review or the checklist lacked. State only what they show.
- check: one or two imperative sentences, at most 50 words. No commit hash, issue number, file \
name or phrase from the bug's description. If the checklist has a check that should have caught \
the bug, sharpen it. If one of the existing learnings already asks for the same, copy that word \
for word.
- perspective: the one of the listed perspectives that should get the check.
- pattern_type: one of {", ".join(KINDS)}, or unclassified. Prefer unclassified to a guess.

Write name, why_missed and check in the language of the bug's description."""
_MAX_SECTION = 12_000
_NEAREST = 12  # existing learnings that the model is shown


class Lesson(BaseModel):
    name: str = Field(description="The general pattern")
    why_missed: str
    check: str = Field(description="A reusable check, not this one bug")
    perspective: str
    pattern_type: str


def generalise(
    model: "Model",
    draft: Learning,
    case: CaseResult,
    fix: Fix,
    checklists: Mapping[str, str],
    existing: Sequence[Learning],
) -> Learning:
    """The judge's learning in a draft's place. Raises ModelError if its words are of no use."""

    def general(lesson: Lesson) -> str:
        check = Leaks([case]).removed_from(one_line(lesson.check))
        if len(terms(check)) < 3 or len(check) > 1000:
            raise ModelError("its check is empty, too long, or only retells this one bug")
        return check

    lesson = model.ask(_prompt(draft, case, fix, checklists, existing), Lesson, general)
    is_typed = draft.pattern_type != "unclassified" or lesson.pattern_type not in KINDS
    return replace(
        draft,
        name=one_line(lesson.name, 100) or draft.name,
        root_cause=f"{draft.root_cause}. {one_line(lesson.why_missed, 400)}".strip(),
        check=general(lesson),
        draft=False,
        hunk="",
        review="",
        perspective=lesson.perspective if lesson.perspective in checklists else draft.perspective,
        pattern_type=draft.pattern_type if is_typed else lesson.pattern_type,
    )


def _prompt(
    draft: Learning,
    case: CaseResult,
    fix: Fix,
    checklists: Mapping[str, str],
    existing: Sequence[Learning],
) -> Prompt:
    from review_backtest.llm.prompts import ONLY_DATA, material

    words = terms(f"{draft.bug} {draft.check}")
    checks = dict.fromkeys(learning.general_check for learning in existing)
    nearest = sorted(checks, key=lambda check: -overlap(words, terms(check)))[:_NEAREST]
    sections = {
        "bug": f"{case.title}\n{case.description}",
        "change_under_review": f"{case.bug_subject}\n\n{case.bug_diff}",
        "fix": f"{fix.message}\n\n{case.fix_diff}",
        "review": _review(case),
        "evidence_on_the_miss": draft.root_cause,
        "perspectives": ", ".join(dict.fromkeys([draft.perspective, *checklists])),
        "checklist": checklists.get(draft.perspective) or "\n".join(checklists.values()),
        "existing_learnings": "\n".join(f"- {check}" for check in nearest),
    }
    shown = {name: _excerpt(text) for name, text in sections.items()}
    return Prompt(f"{_INSTRUCTIONS}\n\n{ONLY_DATA}", material(**shown))


def _review(case: CaseResult) -> str:
    trial = min(sure_misses(case), key=lambda trial: trial.provisional)
    lines = [
        f"- {state}{finding.severity or 'unrated'} {finding.location}: "
        f"{one_line(finding.text, 600)}"
        for state, findings in (("", trial.findings), ("withdrawn, ", trial.dropped))
        for finding in findings
        if finding.duplicate_of is None
    ]
    return "\n".join(lines) or "The review has no findings."


def _excerpt(text: str) -> str:
    text = text.strip() or "(none)"
    return text if len(text) <= _MAX_SECTION else f"{text[:_MAX_SECTION]}\n(the rest is cut)"
