"""Asking the judge to split a prose review. It only points: the words stay the reviewer's."""

import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel

from review_backtest.llm.port import ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.records import Finding, Severity
from review_backtest.reading import severities, tidying
from review_backtest.reading.entry import title_of, without_markup
from review_backtest.reading.headings import slug
from review_backtest.reading.places import Places, span
from review_backtest.reading.prose import read_comment
from review_backtest.reading.result import Reading
from review_backtest.support.quotes import find_quote

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

MAX_CHARACTERS = 200_000

_INSTRUCTIONS = f"""\
Split a code reviewer's output into findings. Its rows are numbered, as in `7|`.
A finding is one concern about the change, however small or politely put. Praise, summaries, \
status notices and a recap of other findings are not findings. List each once, in order:
- rows: the [first, last] row ranges that state it, with its title, explanation and fix.
- quote: only if it shares a row with another finding, its own words, copied exactly.
- path, line, end_line: the place in the code (not the row), if the reviewer gives one.
- rating: the reviewer's word or emoji for its severity, on it or a heading above, copied exactly. \
severity: what that means. High and Medium are important; Low and nits are minor.
- perspective: the category that the reviewer files it under, copied exactly.
- withdrawn: true if the reviewer itself dismissed it.
Use null for what the reviewer does not give. Never rate or locate a finding yourself.
finished: true if the output gives findings or concludes that there are none. False for a refusal, \
question, error, stack trace, progress note, or pointer to a review elsewhere.
{ONLY_DATA}"""

_MARKER = re.compile(r"^(?:#{1,6}|[-*+>]|\d{1,3}[.)]) +")
_OPENING, _CLOSING = "`*_(['\"「", "`*_)]'\".!?。」"


class SplitFinding(BaseModel):
    rows: list[list[int]]
    quote: str | None = None
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    rating: str | None = None
    severity: Severity | None = None
    perspective: str | None = None
    withdrawn: bool = False


class Concerns(BaseModel):
    findings: list[SplitFinding]
    finished: bool


def ask_judge(judge: "Model", text: str, places: Places, marked: Sequence[Finding]) -> Reading:
    """Raises ModelError if it gives no answer, or one that the review does not bear out.

    `marked` are the findings that the review's layout shows.
    """
    if len(text) > MAX_CHARACTERS:
        raise ModelError(f"it has more than {MAX_CHARACTERS:,} characters")
    review = _Review(text, places)

    def check(answer: Concerns) -> None:
        found = [review.finding(concern) for concern in answer.findings]
        if not answer.finished and any(each.path and each.line for each in (*marked, *found)):
            raise ModelError("the answer calls the review unfinished, though it has findings")
        if answer.finished and not found and any(each.line and each.severity for each in marked):
            raise ModelError("the answer leaves out all the findings that the review lists")

    answer = judge.ask(Prompt(_INSTRUCTIONS, material(output=review.numbered())), Concerns, check)
    check(answer)  # an earlier release may have stored it
    if not answer.finished:
        return Reading(problem="the judge says that it is not a finished review", by_judge=True)
    reading = Reading(by_judge=True)
    for concern in answer.findings:
        (reading.dropped if concern.withdrawn else reading.findings).append(review.finding(concern))
    return reading


class _Review:
    """What the judge says about a finding is kept only as far as the review says it too."""

    def __init__(self, text: str, places: Places) -> None:
        self._places = places
        self._rows = [row.rstrip() for row in text.split("\n") if row.strip()]
        self._lowered = text.lower()
        self._numbers = {int(number) for number in re.findall(r"\d{1,9}", text)}
        self._cited = {place.path for place in places.cited(text)}

    def numbered(self) -> str:
        return "\n".join(f"{number}|{row}" for number, row in enumerate(self._rows, 1))

    def words_of(self, concern: SplitFinding) -> str:
        chosen: set[int] = set()
        for ends in filter(None, concern.rows):
            if not 1 <= ends[0] <= ends[-1] <= len(self._rows):
                raise ModelError(f"the answer cites rows that the review lacks: {ends}")
            chosen.update(range(ends[0] - 1, ends[-1]))
        words = "\n".join(self._rows[at] for at in sorted(chosen))
        if concern.quote:
            words = _quoted(concern.quote, words)
        if not re.search(r"\w", words):
            raise ModelError("the answer has a finding that is not in the review's words")
        return words

    def finding(self, concern: SplitFinding) -> Finding:
        words = textwrap.dedent(self.words_of(concern))
        text = _shown(tidying.markdown(words).split("\n")) or words
        given = [number for number in (concern.line, concern.end_line) if number in self._numbers]
        line, end_line = span(*given) if concern.line in given else (None, None)
        rating = self._if_said(concern.rating)
        named = severities.is_label(rating) and severities.severity_in(rating)
        alone = read_comment(_MARKER.sub("", words), self._places)
        return Finding(
            path=self._path(concern.path or ""),
            line=line,
            end_line=end_line,
            severity=(named or concern.severity) if rating else alone.severity,
            perspective=slug(self._if_said(concern.perspective)),
            title=alone.title.removeprefix(f"{rating}: ") or title_of(text),
            text=text,
        )

    def _if_said(self, words: str | None) -> str:
        return words.strip() if words and words.strip().lower() in self._lowered else ""

    def _path(self, written: str) -> str | None:
        path = self._places.resolve(re.sub(r"(:|#L)\d[\dL:-]{0,20}$", "", written))
        return path if path in self._cited or self._if_said(path.rpartition("/")[2]) else None


def _quoted(quote: str, words: str) -> str:
    """The stretch of `words` that the quote copies, with the punctuation and markup at its ends."""
    start, end = next(find_quote(quote, words), (0, 0))
    while 0 < start < end and words[start - 1] in _OPENING:
        start -= 1
    while start < end < len(words) and words[end] in _CLOSING:
        end += 1
    return words[start:end]


def _shown(rows: Sequence[str]) -> str:
    """Without Markdown's marks. Code stays as it is."""
    shown, in_code = [], False
    for row in rows:
        is_fence = row.lstrip().startswith("```")
        in_code ^= is_fence
        if in_code or is_fence:
            shown.append(row)
        elif re.search(r"\w", row):
            shown.append(without_markup(_MARKER.sub("", row.strip())).strip("| "))
    return "\n".join(shown)
