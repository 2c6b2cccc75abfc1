"""Which of the commits in an entry of a bug list is the bug, and which the fix, by the judge."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from review_backtest.git.repository import History
from review_backtest.llm.port import ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

_MAX_ENTRY = 4000
_INSTRUCTIONS = f"""\
An entry in a team's list of bugs names some commits. Say which of the numbered commits brought
the bug in, and which one fixed it. A commit that only gives background, such as the one that first
got the behaviour right, is neither. Answer 0 where the entry does not say.
{ONLY_DATA}"""


class Roles(BaseModel):
    bug_commit: int = Field(description="The number of the commit that brought the bug in, or 0")
    fix_commit: int = Field(description="The number of the commit that fixed it, or 0")


def ask_roles(
    judge: "Model", history: History, text: str, commits: Sequence[str]
) -> tuple[str | None, str | None] | None:
    """The bug commit and the fix, in one paid call. None, with a warning, if it fails."""

    def check(roles: Roles) -> None:
        if not all(0 <= x <= len(commits) for x in (roles.bug_commit, roles.fix_commit)):
            raise ModelError("it chose a commit that is not listed")

    listed = "\n".join(
        f"{number}. {sha[:12]} {one_line(history.commit(sha).subject, 200)}"
        for number, sha in enumerate(commits, 1)
    )
    prompt = Prompt(_INSTRUCTIONS, material(entry=text[:_MAX_ENTRY], commits=listed))
    try:
        roles = judge.ask(prompt, Roles, check)
    except ModelError as error:
        log.warning("The judge did not read '%s': %s", one_line(text, 60), error)
        return None
    choices = [None, *commits]
    return choices[roles.bug_commit], choices[roles.fix_commit]
