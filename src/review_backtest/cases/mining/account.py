"""The judge's account of a case: what went wrong, and whether it is a fair test of a reviewer."""

import logging
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from review_backtest.cases.mining.describing import MAX_DESCRIPTION, MAX_TITLE
from review_backtest.git.code.excerpt import excerpt
from review_backtest.git.code.roles import role
from review_backtest.git.fixed import fixed_lines
from review_backtest.git.repository import History
from review_backtest.llm.port import ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.identity import Change
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

MAX_MESSAGE = 3000
MAX_NOTES = 6000
INSTRUCTIONS = f"""\
A team tests its code reviewer by replaying old changes that are known to have brought in a bug.
You are given one such change, and usually the later fix. The change may have been picked by a
program, and a message may blame the wrong commit, so go by the diffs. Write the case's account,
and say whether it is a fair test.

The account is what a reviewer's findings will be compared with. Describe the bug as it stood
before the fix, and not the remedy. If there are notes on a bug, describe that one. Otherwise, if
the fix mends several, describe the main one. Name the functions and values involved, but no
person, commit or ticket. State only what the material shows. Write in the language of the notes,
or else of the fix.

- is_bug: the product behaved wrongly. A new feature, a change of mind, a clean-up, a dependency
  bump, and a fix to the build, tests, docs or type hints are no bugs. Nor is a revert, if nothing
  shows what went wrong.
- culprit_is_right: before the change the behaviour was right or absent, and after it, wrong. Read
  the lines that it removed. It is not the culprit if it only moved, renamed or rewrote code that
  had the same fault, if it was an incomplete fix of an older bug, or if a later change made its
  code wrong.
- foreseeable: a careful reviewer who knows the language, and reads the change with the repository
  as it then was, could have pointed out this fault. It is not so if that takes hindsight: a later
  requirement or release, an undocumented quirk of another program or platform, or a measurement.

Where the material does not let you tell, answer false.
{ONLY_DATA}"""


class Account(BaseModel):
    symptom: str = Field(description="One sentence: what goes wrong, and with what input or state")
    cause: str = Field(description="One or two sentences: which code is at fault, and why")
    title: str = Field(description="The fault, in at most 12 words")
    reason: str = Field(description="One or two sentences of evidence for the three answers below")
    is_bug: bool
    culprit_is_right: bool
    foreseeable: bool

    @property
    def heading(self) -> str:
        return one_line(self.title, MAX_TITLE).rstrip(".")

    @property
    def description(self) -> str:
        parts = (one_line(part, MAX_DESCRIPTION) for part in (self.symptom, self.cause))
        return " ".join(x if x[-1] in ".!?。…" else f"{x}." for x in parts if x)

    @property
    def draft_reasons(self) -> tuple[str, ...]:
        """Empty for a fair test. Else the first objection, with the judge's evidence."""
        objections = {
            "the judge sees no bug": not self.is_bug,
            "the judge finds the culprit wrong": not self.culprit_is_right,
            "the judge finds the bug unforeseeable": not self.foreseeable,
        }
        why = one_line(self.reason, 300).rstrip(".")
        return tuple(f"{x}: {why}" if why else x for x, holds in objections.items() if holds)[:1]


def write_account(
    judge: "Model", history: History, change: Change, fix: str | None, notes: str = ""
) -> Account | None:
    """One paid call. `notes` is what people wrote of the bug. None, with a warning, if it fails."""
    try:
        return judge.ask(_prompt(history, change, fix, notes), Account, _check)
    except ModelError as error:
        log.warning("The judge wrote no account of %s: %s", (fix or change.head)[:12], error)
        return None


def _check(account: Account) -> None:
    if not account.draft_reasons and not (account.heading and account.description):
        raise ModelError("its account is empty")


def _prompt(history: History, change: Change, fix: str | None, notes: str) -> Prompt:
    sections = {"notes_on_the_bug": notes[:MAX_NOTES]} if notes.strip() else {}
    diff = history.diff(change)
    places: list[tuple[str, int | None]] = [
        (x.path, None) for x in diff if role(x.path) == "source"
    ]
    if fix:
        mended = history.diff(fix)
        sections["fix_message"] = history.commit(fix).message[:MAX_MESSAGE]
        sections["fix_diff"] = excerpt(
            mended, [(x.path, None) for x in mended if role(x.path) == "source"]
        )
        fixed = fixed_lines(history, change, fix)
        places += [(path, x) for path in fixed if role(path) == "source" for x in fixed[path]]
    sections["change_message"] = f"{change.title}\n\n{change.body}"[:MAX_MESSAGE]
    sections["change_diff"] = excerpt(diff, places)
    return Prompt(INSTRUCTIONS, material(**sections))
