"""Proposing edits: the judge's, or with no judge the learnings' checks. And which may be tried."""

import re
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, Field

from review_backtest.improving.edits import Action, Edit, count_words, inert, is_acted_on, lines_of
from review_backtest.improving.evidence import evidence, misses_among
from review_backtest.improving.leaks import Leaks
from review_backtest.improving.learnings.writing import NO_RULE, draft_rule
from review_backtest.improving.search import EDITS_A_CYCLE, UNTRIED, Candidate, Reviewed
from review_backtest.improving.skill import Skill
from review_backtest.llm.model import Model
from review_backtest.llm.port import Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.learning import Learning, LearningIndex
from review_backtest.model.records import CaseResult
from review_backtest.support.markdown import one_line, printable
from review_backtest.support.outline import FRONT_MATTER

MOST_WORDS_IN_AN_EDIT = 120
_REMEMBERED = 40  # rejected edits that the judge is shown

GENERAL = """\
The skill will be tested on other bugs, in other code, and the reviewer never sees a fix. So look \
for what several misses share, and write what a reviewer can act on from a change alone. Name no \
commit, case, file or function of these bugs, and retell none of them. Advice that any competent \
reviewer already follows, such as "check edge cases", changes nothing. A change to the procedure \
often does more than a further check: what to read beyond the changed lines, which separate passes \
to make, what to trace or try out in one's head, when to report a doubt, and how to rate. A real \
defect that is rated minor counts as missed. Each finding that is no real defect counts against \
the skill."""

_INSTRUCTIONS = f"""\
You are improving the skill, that is the instructions, of an AI code reviewer. Below are the skill \
with its lines numbered, bugs that the reviewer missed, bugs that it caught, and findings that \
nothing bore out. Propose up to {EDITS_A_CYCLE} edits, the most promising first.

{GENERAL}

Each edit is tried with and without the others, and kept only if it helps. So give each one idea \
that stands alone, and let no two touch the same lines. Delete or replace text that misleads the \
reviewer or makes noise. Leave the output format, the front matter and lines with placeholders as \
they are. Repeat no edit that is being tried or was rejected, even in other words.

- why: what the misses or the noise share, in one sentence.
- action: add, delete or replace.
- file: the name at the top of the skill's section.
- first_line, last_line: the lines to delete or replace. An add goes after last_line.
- text: the new lines, without numbers, in the skill's own language and layout, and in at most \
{MOST_WORDS_IN_AN_EDIT * 2 // 3} words. Empty for a delete.
- cases: the numbers of the missed bugs that it should catch, if any."""


class Proposal(BaseModel):
    why: str
    action: Action
    file: str
    first_line: int
    last_line: int
    text: str
    cases: list[int] = Field(description="From the names of the missed_ sections")


class Proposals(BaseModel):
    edits: list[Proposal]


class Proposer:
    def __init__(
        self,
        skill: Skill,
        judge: Model | None,
        learnings: Sequence[Learning],
        rejected_before: Sequence[Candidate],
        max_words: int,
    ) -> None:
        """The `learnings` must be those of read cases alone."""
        self._skill, self._judge, self._learnings = skill, judge, learnings
        self._rejected_before, self._max_words = rejected_before, max_words

    def __call__(
        self, cycle: int, reviews: Sequence[Reviewed], earlier: Sequence[Candidate]
    ) -> list[Candidate]:
        """Raises ModelError if the judge fails."""
        cases = [review.evidence for review in reviews if review.evidence]
        known = [x for x in (*self._rejected_before, *earlier) if x.reason != UNTRIED]
        edits = self._ask(self._judge, cases, known) if self._judge else self._checks(cases)
        new: list[Candidate] = []
        for edit in edits:
            if not any(edit.repeats(other.edit) for other in (*known, *new)):
                candidate = Candidate(edit=edit, cycle=cycle)
                if fault := self._fault(edit, cases, [x.edit for x in (*earlier, *new) if x.kept]):
                    candidate.drop(fault)
                new.append(candidate)
        return new

    def _fault(self, edit: Edit, cases: Sequence[CaseResult], racing: Sequence[Edit]) -> str | None:
        text = self._skill.texts.get(edit.file)
        if text is None or not 0 <= edit.start <= edit.end <= len(lines_of(text)):
            return "it names lines that the skill does not have"
        front = FRONT_MATTER.match(text)
        faults = {
            "it changes nothing": edit.old.split() == edit.text.split(),
            "it changes the front matter": front and edit.start < len(lines_of(front[0])),
            "it removes a placeholder, a command or an import": is_acted_on(edit.old),
            "it is too long for one edit": count_words(edit.text) > MOST_WORDS_IN_AN_EDIT,
            "it gives away a case": gives_away(edit.text, cases),
            "it touches the lines of another edit": any(map(edit.overlaps, racing)),
        }
        return next((fault for fault, holds in faults.items() if holds), None)

    def _ask(
        self, judge: Model, cases: Sequence[CaseResult], known: Sequence[Candidate]
    ) -> Iterator[Edit]:
        skill = self._skill
        sections = {
            f"skill_{number}": f"{name}\n\n{_numbered(text)}"
            for number, (name, text) in enumerate(skill.texts.items(), 1)
        }
        sections |= evidence(skill.project.root, cases, self._learnings)
        sections["edits_being_tried"] = _listed([x for x in known if x.kept])
        sections["rejected_edits"] = _listed([x for x in known if not x.kept][-_REMEMBERED:])
        length = f"The skill has {skill.words()} words, and may have {self._max_words}."
        prompt = Prompt(f"{_INSTRUCTIONS}\n\n{length}\n\n{ONLY_DATA}", material(**sections))
        missed = {case.number for case in misses_among(cases)}
        for each in judge.ask(prompt, Proposals).edits:
            file = each.file if len(skill.texts) > 1 else next(iter(skill.texts))
            start = each.last_line if each.action == "add" else each.first_line - 1
            yield Edit(
                action=each.action,
                file=file,
                start=start,
                end=each.last_line,
                old=_readable("".join(lines_of(skill.texts.get(file, ""))[start : each.last_line])),
                text="" if each.action == "delete" else inert(printable(each.text).rstrip()),
                why=one_line(each.why, 300),
                aimed_at=tuple(sorted(missed.intersection(each.cases))),
            )

    def _checks(self, cases: Sequence[CaseResult]) -> Iterator[Edit]:
        """For each miss, the checks of its learnings or else the rule of its pattern type."""
        index, (file, text) = LearningIndex(self._learnings), next(iter(self._skill.texts.items()))
        aims: dict[str, list[int]] = {}
        for case in misses_among(cases):
            for check in [x.general_check for x in index.of_case(case)] or [draft_rule(case)]:
                aims.setdefault(one_line(check), []).append(case.number)
        for check, numbers in aims.items():
            if check not in ("", NO_RULE) and inert(check) not in " ".join(text.split()):
                end, paragraph = len(lines_of(text)), f"\nAlso check this. {inert(check)}"
                yield Edit(
                    action="add",
                    file=file,
                    start=end,
                    end=end,
                    text=paragraph,
                    aimed_at=tuple(numbers),
                )


def gives_away(text: str, cases: Sequence[CaseResult]) -> bool:
    """Whether it holds a case's hash, number or wording, or names a file that held its bug."""
    names = {path.rpartition("/")[2] for case in cases for path in case.faulty_files}
    words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", text)}
    return Leaks(cases).found_in(text) or any("." in name for name in names & words)


def _readable(text: str) -> str:
    """A skill's text may hold bytes that are not UTF-8."""
    return printable(text.encode(errors="surrogateescape").decode(errors="replace"))


def _numbered(text: str) -> str:
    lines = (_readable(line.rstrip()) for line in lines_of(text))
    return "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1))


def _listed(candidates: Sequence[Candidate]) -> str:
    lines = [
        f"- {x.edit.action} at line {x.edit.end}: {one_line(x.edit.text or x.edit.old, 600)}"
        + f" ({x.reason})" * bool(x.reason)
        for x in candidates
    ]
    return "\n".join(lines) or "(none)"
