"""A first skill, for a team that has only an agent's built-in review."""

from collections.abc import Sequence

from pydantic import BaseModel

from review_backtest.improving.edits import count_words, inert
from review_backtest.improving.evidence import evidence
from review_backtest.improving.proposing import GENERAL, gives_away
from review_backtest.improving.skill import FirstSkill
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.learning import Learning
from review_backtest.model.records import CaseResult
from review_backtest.support.markdown import printable

_WORDS = 400
_CONVENTIONS = ("REVIEW.md", "CLAUDE.md", "AGENTS.md", "GEMINI.md")
_LONGEST_CONVENTIONS = 8000  # characters of each file

_INSTRUCTIONS = f"""\
Write a short skill, that is the instructions, for an AI agent that reviews changes to one \
project. The agent can read the whole repository. Below are the project's conventions, bugs that \
the agent's built-in review missed, bugs that it caught, and findings that nothing bore out.

{GENERAL}

Write Markdown of at most {{words}} words: the procedure as numbered steps, and then the few kinds \
of defect that this project is prone to. Put each step and each check on a line of its own. Give \
no title, front matter or output format, as those are added."""

_SKILL = """\
---
name: {name}
description: Review a change for the defects that it introduces.
---
# Review a change

{body}

## Output

List each defect that the change introduces as `- [Critical|Important|Minor] path:line what is \
wrong, and when it shows`. If there is none, answer `No issues found.`
"""


class Draft(BaseModel):
    skill: str


def draft_skill(
    skill: FirstSkill,
    judge: Model,
    cases: Sequence[CaseResult],
    learnings: Sequence[Learning],
    max_words: int,
) -> str:
    """From the built-in reviews of read cases. Raises ModelError if the judge gives none."""
    files = skill.original.instruction_files
    conventions = {
        name: files[name].decode(errors="replace")[:_LONGEST_CONVENTIONS]
        for name in _CONVENTIONS
        if name in files
    }
    words = min(_WORDS, max_words // 2)
    prompt = Prompt(
        f"{_INSTRUCTIONS.format(words=words)}\n\n{ONLY_DATA}",
        material(**conventions, **evidence(skill.project.root, cases, learnings)),
    )
    lines = printable(judge.ask(prompt, Draft).skill).splitlines()
    body = inert("\n".join(line for line in lines if not gives_away(line, cases))).strip()
    text = _SKILL.format(name=skill.name, body=body)
    if not body or count_words(text) > max_words:
        raise ModelError("its draft of a skill is empty, or longer than --max-words")
    return text


def drafted_lines(draft: str) -> list[str]:
    """Those that the judge wrote."""
    frame = _SKILL.format(name=FirstSkill.name, body="").splitlines()
    return [line for line in draft.splitlines() if line not in frame]
