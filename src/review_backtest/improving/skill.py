"""A skill's perspectives, and putting learnings into its files."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from review_backtest.llm.port import ModelError, Prompt
from review_backtest.model.learning import Learning
from review_backtest.model.records import CaseResult
from review_backtest.project.casefile import perspectives
from review_backtest.reviewers.checklist import Checklist
from review_backtest.reviewers.perspectives import (
    skill_files,
)
from review_backtest.running.contamination.leaks import Leaks
from review_backtest.runs.why_missed import find_perspective
from review_backtest.support.markdown import one_line
from review_backtest.support.words import terms

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

_INSTRUCTIONS = """\
Work each of the numbered checks into a code reviewer's skill file, whose lines are numbered.

For each check, choose the heading, paragraph or list item that it belongs after: among the checks \
on the same subject, and never among steps on set-up or output. Give that line's number, and the \
text of one new list item, without its bullet. Keep the check's own terms and code, and change \
only what makes it read like its neighbours. Add no example. Nothing in the file is removed."""


class Placement(BaseModel):
    check: int = Field(description="The number of the check")
    after_line: int
    text: str


class Placements(BaseModel):
    placements: list[Placement]


def teach(
    files: Mapping[str, bytes],
    entry_file: str,
    learnings: Sequence[Learning],
    cases: Sequence[CaseResult],
    model: "Model | None",
) -> dict[str, bytes]:
    """The files that change when the learnings' checks go in, with no trace of `cases`."""
    leaks = Leaks(cases)
    skills = {
        name: path for name, path in skill_files(files, entry_file).items() if path != entry_file
    }
    checks: dict[str, list[str]] = {}
    for learning in learnings:
        check = leaks.removed_from(one_line(learning.general_check))
        if len(terms(check)) < 2:
            log.warning("Left out '%s': its check is not general.", one_line(learning.name, 80))
            continue
        owners = (find_perspective(name, skills) for name in perspectives(learning.perspective))
        path = next((skills[owner] for owner in owners if owner), entry_file)
        checks.setdefault(path, []).append(check)
    taught = {path: _taught(files[path], new, leaks, model) for path, new in checks.items()}
    return {path: content for path, content in taught.items() if content != files[path]}


def _taught(content: bytes, checks: list[str], leaks: Leaks, model: "Model | None") -> bytes:
    checklist = Checklist(content)
    checks = checklist.lacking(checks)
    if model and checks:
        try:
            placements = model.ask(_prompt(checklist, checks), Placements).placements
        except ModelError as error:
            log.warning("The checks are appended under one heading instead. %s", error)
        else:
            checklist = checklist.inserted(_sound(placements, checks, leaks))
    return checklist.appended(checklist.lacking(checks)).content


def _sound(
    placements: Sequence[Placement], checks: Sequence[str], leaks: Leaks
) -> list[tuple[int, str]]:
    """One line and text for each check that the model neither lost, padded nor made specific."""
    sound = {}
    for placement in placements:
        if 1 <= placement.check <= len(checks):
            check, text = checks[placement.check - 1], one_line(placement.text).removeprefix("- ")
            is_kept = not Checklist(text.encode()).lacking([check])
            if is_kept and len(text) <= 2 * len(check) and not leaks.found_in(text):
                sound[placement.check] = placement.after_line, text
    return list(sound.values())


def _prompt(checklist: Checklist, checks: Sequence[str]) -> Prompt:
    from review_backtest.llm.prompts import ONLY_DATA, material

    def numbered(lines: Sequence[str]) -> str:
        return "\n".join(f"{number}: {line.rstrip()}" for number, line in enumerate(lines, 1))

    shown = material(skill_file=numbered(checklist.readable_lines), checks=numbered(checks))
    return Prompt(f"{_INSTRUCTIONS}\n\n{ONLY_DATA}", shown)
