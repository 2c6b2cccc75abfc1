"""The judge checks claims against the code of one commit, and sees nothing that came after it."""

import os
import re
import tempfile
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model

from review_backtest.git.export import export_tree
from review_backtest.git.repository import History
from review_backtest.llm.backends import can_read_a_tree
from review_backtest.llm.model import Model
from review_backtest.llm.port import Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.records import Finding
from review_backtest.model.verdicts import Verdict
from review_backtest.scoring.truth.evidence import code_for
from review_backtest.staging.area import staging_area
from review_backtest.staging.checkout import remove
from review_backtest.support.files import digest
from review_backtest.support.markdown import one_line, shorten
from review_backtest.support.quotes import find_quote

CLAIMS_PER_CALL = 30
_CODE_CHARACTERS = 40_000  # in one call
_LONGEST_CLAIM = 2000
_LONGEST_EVIDENCE = 600
_LINE_NUMBER = re.compile(r"^\s*\d+[:|\t]")

# Lays out a commit's files for a judge that can read them, and takes them away again.
TreeMaker = Callable[[str], AbstractContextManager[Path]]

_INSTRUCTIONS = """\
A code reviewer made claims about a project. Check each against the code as it stands, and trust
the code over the claim. Line numbers may be off. {access}

- defect: the code does what the claim says, and for some realistic input or use that is a wrong
  result, a crash, a hang, a leak, a security hole, a broken build or a slowdown. It is a defect
  even if the author meant it, where it breaks or slows what worked before, and even if nothing
  calls the code yet, where it would misbehave when used as designed.
- nit: the claim is true or a matter of taste, but nothing misbehaves. Style, naming, comments,
  missing tests and guards against what cannot happen are nits.
- wrong: the code does not do what the claim says, or already handles it.
- unknown: {unknown}

Go by a claim's main point, however much it hedges.

For each claim give one or two sentences of reasoning, then the path and the one to three lines of
code that decide it, copied exactly, then the verdict. If it is the same problem as an earlier
claim, give that claim's number as same_as, else 0. """
_WITH_TREE = _INSTRUCTIONS.format(
    access="The project is in your working folder: read whatever you need of it.",
    unknown="it turns on something outside the project.",
)
_WITH_EXCERPTS = _INSTRUCTIONS.format(
    access="You have only the excerpts below.",
    unknown="it turns on code that you are not shown. Do not guess.",
)


class Ruling(BaseModel):
    reason: str
    path: str
    quote: str = Field(description="Lines of that file, without their numbers")
    verdict: Literal["defect", "nit", "wrong", "unknown"]
    same_as: int


@dataclass(frozen=True)
class Checked:
    verdict: Verdict | None  # None where the judge cannot tell, or its evidence is not there
    path: str | None = None  # with `line`: where the quoted code is
    line: int | None = None
    same_as: int | None = None  # the position of an earlier claim


@dataclass(frozen=True)
class Verifier:
    model: Model
    history: History
    make_tree: TreeMaker | None = None

    def check(self, commit: str, claims: Sequence[Finding], before: str = "") -> list[Checked]:
        """One call, for at most `CLAIMS_PER_CALL`. Raises ModelError.

        `before` is code that the reviewed change replaced, for claims about what it lost.
        """
        tree = partial(self.make_tree, commit) if self.make_tree else None
        prompt = self._prompt(commit, claims, before)
        answers = self.model.ask(prompt, _schema(len(claims)), tree=tree)
        return [
            self._checked(commit, claims[at], at, ruling) for at, (_, ruling) in enumerate(answers)
        ]

    def _prompt(self, commit: str, claims: Sequence[Finding], before: str) -> Prompt:
        # Its hash would let a model recall the commit, but an answer holds for this tree alone.
        sections = {"version": digest(commit)}
        for number, claim in enumerate(claims, 1):
            said = f"{claim.location}\n{shorten(claim.text, _LONGEST_CLAIM)}"
            sections[f"claim_{number}"] = said.strip()
        room = _CODE_CHARACTERS // (4 if self.make_tree else 1)
        sections["code"] = code_for(self.history, commit, claims, room)
        sections["older_code_that_is_gone"] = before
        instructions = _WITH_TREE if self.make_tree else _WITH_EXCERPTS
        shown = material(**{name: text for name, text in sections.items() if text})
        return Prompt(instructions + ONLY_DATA, shown)

    def _checked(self, commit: str, claim: Finding, at: int, ruling: Ruling) -> Checked:
        """A nit or a wrong claim can be about what is not there, and then has no lines."""
        path, line = None, None
        for name in filter(None, (ruling.path.removeprefix("./"), claim.path)):
            near = claim.line if name == claim.path else None
            if line := _line_of(ruling.quote, self.history.read(commit, name) or "", near or 0):
                path = name
                break
        quotes_nothing = not re.search(r"\w", ruling.quote)
        needs_no_line = ruling.verdict == "nit" or (ruling.verdict == "wrong" and quotes_nothing)
        if ruling.verdict == "unknown" or not (line or needs_no_line):
            return Checked(None)
        verdict = Verdict(
            value=ruling.verdict,
            by="judge",
            reason=one_line(ruling.reason, _LONGEST_EVIDENCE),
            quote=shorten(ruling.quote.strip(), _LONGEST_EVIDENCE) if line else "",
        )
        same_as = ruling.same_as - 1 if 0 < ruling.same_as <= at else None
        return Checked(verdict, path, line, same_as)


@cache
def _schema(count: int) -> type[BaseModel]:
    fields: dict[str, Any] = {f"claim_{n}": (Ruling, ...) for n in range(1, count + 1)}
    return create_model("Rulings", **fields)


def _line_of(quote: str, source: str, near: int) -> int | None:
    """Where the quote begins, if the file has every line of it, whatever its spacing."""
    quoted = [_LINE_NUMBER.sub("", line) for line in quote.split("\n")]
    found = [
        [start for start, _ in find_quote(line, source, is_code=True)]
        for line in quoted
        if re.search(r"\w", line)
    ]
    if not found or not all(found):
        return None
    breaks = [each.start() for each in re.finditer("\n", source)]
    return min((bisect(breaks, at) + 1 for at in found[0]), key=lambda line: abs(line - near))


def open_verifier(history: History, judge: Model) -> Verifier:
    """An agent gets the whole tree to read, and any other back end gets excerpts."""
    return Verifier(
        judge, history, partial(_sealed_tree, history) if can_read_a_tree(judge.config) else None
    )


@contextmanager
def _sealed_tree(history: History, commit: str) -> Iterator[Path]:
    """A commit's files, with no history and no link that could lead out.

    They lie among the stages, where the sandbox hides them: a later tree holds answers.
    """
    with staging_area() as area:
        tree = Path(tempfile.mkdtemp(dir=area))
        export_tree(history.clone, commit, tree)
        remove(tree / ".git")
        for folder, folders, files in os.walk(tree):
            for path in (Path(folder, name) for name in (*folders, *files)):
                if path.is_symlink():
                    path.unlink()
        yield tree
