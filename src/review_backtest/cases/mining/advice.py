"""Asking the judge to pick among the likeliest culprits, and to say what was wrong."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from review_backtest.cases.mining.describing import MAX_DESCRIPTION
from review_backtest.cases.tracing.ranking import Culprit
from review_backtest.git.code.excerpt import excerpt
from review_backtest.git.repository import History
from review_backtest.llm.port import ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

SHOWN = 3
MAX_MESSAGE = 2000
INSTRUCTIONS = f"""\
You are given a commit that fixes a bug, and earlier commits that may have introduced that bug.
Pick the candidate before which the code was right, or absent, and after which it was wrong. One
that only moved, renamed or reformatted the faulty code is not it. Answer 0 if none of them is.
Then describe the bug in one or two sentences, as it was before the fix: what went wrong, and when.
Name no person, commit or ticket, and write in the language of the fix.
{ONLY_DATA}"""


class Pick(BaseModel):
    reason: str = Field(description="One sentence on why this candidate introduced the bug")
    culprit: int = Field(description="The candidate's number, or 0 for none of them")
    description: str = Field(description="What was wrong")


@dataclass(frozen=True)
class Advice:
    candidates: Sequence[Culprit]  # the judge's pick first; the confidences stay the offline ones
    description: str = ""
    disagrees: bool = False


def advise(
    model: "Model",
    history: History,
    fix: str,
    candidates: Sequence[Culprit],
    *,
    ignore_message: bool = False,
) -> Advice:
    """The judge's view. The offline answer stands if the message settles it, or the judge fails."""
    shown = candidates[:SHOWN]
    if not shown or shown[0].stated:
        return Advice(candidates)
    try:
        pick = model.ask(_prompt(history, fix, shown, ignore_message), Pick)
        if not 0 <= pick.culprit <= len(shown):
            raise ModelError(f"it picked candidate {pick.culprit} of {len(shown)}")
    except ModelError as error:
        log.warning(
            "The judge gave no answer on %s, so the offline one stands: %s", fix[:12], error
        )
        return Advice(candidates)
    chosen = shown[max(0, pick.culprit - 1)]
    verdict = "the judge picked it" if pick.culprit else "the judge picked none of these"
    first = replace(chosen, reasons=(f"{verdict}: {one_line(pick.reason, 300)}", *chosen.reasons))
    others = [candidate for candidate in candidates if candidate is not chosen]
    return Advice([first, *others], one_line(pick.description, MAX_DESCRIPTION), pick.culprit != 1)


def _prompt(history: History, fix: str, shown: Sequence[Culprit], ignore_message: bool) -> Prompt:
    diff = history.diff(fix)
    places = [(file.path, hunk.old_start) for file in diff for hunk in file.hunks]
    sections = {} if ignore_message else {"fix_message": history.commit(fix).message[:MAX_MESSAGE]}
    sections["fix_diff"] = excerpt(diff, places)
    for number, candidate in enumerate(shown, 1):
        message = history.commit(candidate.commit).message[:MAX_MESSAGE]
        sections[f"candidate_{number}_message"] = message
        sections[f"candidate_{number}_diff"] = excerpt(history.diff(candidate.commit), places)
    return Prompt(INSTRUCTIONS, material(**sections))
