"""The judge's answer to "does this review report the known bug?", from the whole of its text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from review_backtest.git.code.excerpt import excerpt
from review_backtest.llm.port import ModelError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.records import Finding, Severity
from review_backtest.model.verdicts import Verdict
from review_backtest.reading.entry import title_of
from review_backtest.reading.repeats import concerns
from review_backtest.scoring.match.known_bug import KnownBug, Sources
from review_backtest.support.markdown import one_line, shorten
from review_backtest.support.quotes import is_quoted, letters
from review_backtest.support.words import coverage, terms

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

_CHARACTERS_PER_CALL = 60_000  # of the review; a longer one takes several calls
_LONGEST_REASON = 400
_LEAST_TERMS = 5  # of a passage that could report a bug
_COVERED = 0.75  # a passage with this share of its terms in one finding is part of that finding
_JSON_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*+)"')

_INSTRUCTIONS = f"""\
A change had a known bug. A reviewer who did not know of it reviewed that change. Decide which of
the review's findings, if any, report the known bug.

First work out what the defect was, from its description, its fix, and the part of the change that
is nearest to the fixed lines. The description may be poor, and that part may hold other things.
Whatever else the fix tidies or mends on its way is not the known bug. A revert undoes all of the
change, so its diff does not show which part was at fault: go by the reason that it gives. If it
gives none, only a failure that is grave and common enough to have forced the revert can be the bug.

A finding reports the bug if it identifies that same defect, by its cause or by its effect, so that
an author who acted on it would have dealt with the bug. Wording, language, place, severity,
hedging and the suggested remedy do not matter. If the known bug has several parts, one is enough.
A finding does not report it if it raises another problem in the same code, only asks for tests,
documentation or care, is too vague to act on, or only repeats or describes the change.

List each finding that reports the bug, with the reviewer's words that show it, copied exactly.
If only rest_of_review reports it, give 0 as the finding. Often nothing does. {ONLY_DATA}"""


class Report(BaseModel):
    finding: int = Field(description="Its number, or 0 for rest_of_review")
    quote: str = Field(description="5 to 30 consecutive words of it, copied exactly")
    reason: str = Field(description="One short sentence")
    severity: Severity | None = Field(
        None, description="For rest_of_review only: how the reviewer rated it, if it did"
    )


class Reports(BaseModel):
    defect: str = Field(description="The known bug, in one short sentence")
    reports: list[Report]


@dataclass
class Judged:
    verdicts: list[Verdict]  # one for each finding
    # The bug as the review tells it outside all of its findings, if only there.
    overlooked: list[tuple[Finding, Verdict]] = field(default_factory=list)


def judge_matches(
    model: "Model", bug: KnownBug, findings: Sequence[Finding], text: str, sources: Sources
) -> Judged:
    """`text` is the review as it was written. Raises ModelError."""
    groups = concerns(findings)
    parts = {n: _shown([findings[at] for at in group]) for n, group in enumerate(groups, 1)}
    parts |= {0: rest} if (rest := rest_of_review(text, findings)) else {}
    saying_more = {n for n, group in enumerate(groups, 1) if bug.own_terms(findings[group[0]].text)}
    reports: dict[int, Report] = {}
    defect = ""
    for batch in _batches(parts):
        answer = model.ask(_prompt(bug, batch), Reports, partial(_placed, batch))
        defect = defect or one_line(answer.defect, _LONGEST_REASON)
        reports |= {
            number: report
            for number, report in _placed(batch, answer).items()
            if not bug.was_handed(report.quote) or number in saying_more
        }

    by_position: dict[int, Verdict] = {}
    for number, group in enumerate(groups, 1):
        near = any(bug.nearness(findings[at], sources(findings[at].path)).same_code for at in group)
        verdict = Verdict(
            value="area" if near else "other",
            by="judge",
            reason=f"The known bug is another: {defect}",
        )
        by_position |= dict.fromkeys(
            group, _same(bug, reports[number]) if number in reports else verdict
        )
    judged = Judged([by_position[at] for at in range(len(findings))])
    # A summary must not lift the rating that the reviewer gave to the finding itself.
    if reports.keys() == {0}:
        said = one_line(reports[0].quote)
        severity = reports[0].severity
        # A JSON list is complete, so the rest of it speaks of the findings that it lists.
        if _is_json(text) and findings and not any(finding.is_serious for finding in findings):
            severity = findings[0].severity
        finding = Finding(title=title_of(said), text=said, severity=severity)
        judged.overlooked.append((finding, _same(bug, reports[0])))
    return judged


def _same(bug: KnownBug, report: Report) -> Verdict:
    """A quote that the reviewer could have copied from the change leaves it in doubt."""
    reason, quote = (one_line(text, _LONGEST_REASON) for text in (report.reason, report.quote))
    unsure = bug.was_handed(report.quote)
    return Verdict(value="same", by="judge", unsure=unsure, reason=reason, quote=quote)


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _shown(group: Sequence[Finding]) -> str:
    return "\n\n".join(dict.fromkeys(f"{f.location}\n{f.text}".strip() for f in group))


def rest_of_review(text: str, findings: Sequence[Finding]) -> str:
    """The passages that are part of no finding: a summary, or whatever the reader passed over."""
    is_json = _is_json(text)
    passages = _JSON_STRING.findall(text) if is_json else text.split("\n")
    said = [terms(f"{finding.location} {finding.text}") for finding in findings]
    verbatim = letters(" ".join(finding.text for finding in findings))
    rest, is_telling = [], False
    for passage in dict.fromkeys(x.replace("\\n", " ").strip() for x in passages):
        own = terms(passage)
        if not own or (is_json and " " not in passage) or letters(passage) in verbatim:
            continue
        if all(coverage(own, words) < _COVERED for words in said):
            rest.append(passage)
            is_telling |= len(own) >= _LEAST_TERMS
    return "\n".join(rest) if is_telling else ""


def _batches(parts: dict[int, str]) -> Iterator[dict[int, str]]:
    batch: dict[int, str] = {}
    for number, text in parts.items():
        for start in range(0, len(text), _CHARACTERS_PER_CALL):
            piece = text[start : start + _CHARACTERS_PER_CALL]
            if batch and sum(map(len, batch.values())) + len(piece) > _CHARACTERS_PER_CALL:
                yield batch
                batch = {}
            batch[number] = piece
    if batch:
        yield batch


def _placed(parts: dict[int, str], answer: Reports) -> dict[int, Report]:
    """Each report under the part that holds its quote. One that is nowhere spoils the answer."""
    placed = {}
    for report in answer.reports:
        numbers = sorted(parts, key=lambda number: number != report.finding)
        holder = next((n for n in numbers if is_quoted(report.quote, parts[n])), None)
        if holder is None:
            raise ModelError(
                f'it quoted words that the review lacks: "{one_line(report.quote, 80)}"'
            )
        # A summary may tell of a finding in other words. The finding keeps its own rating.
        placed[holder or (report.finding if report.finding in parts else 0)] = report
    return placed


def _prompt(bug: KnownBug, parts: dict[int, str]) -> Prompt:
    sections = {
        "title_of_the_change": bug.change_title,
        "known_bug": shorten(bug.statement, 2000),
        "where_the_change_brought_it_in": _buggy_lines(bug),
        "message_of_its_fix": bug.fix_as_told,
        "diff_of_its_fix": excerpt(bug.fix_diff, about=bug.statement, room=4500),
        **{f"finding_{n}" if n else "rest_of_review": text for n, text in parts.items()},
    }
    return Prompt(_INSTRUCTIONS, material(**{name: x for name, x in sections.items() if x}))


def _buggy_lines(bug: KnownBug) -> str:
    """The reviewed diff around the fixed lines, unless the fix was in other files."""
    places = [(path, line) for path, lines in bug.fixed.items() for line in lines]
    files = [file for file in bug.change_diff if file.path in bug.fixed] or bug.change_diff
    return excerpt(files, places, bug.statement, room=3000)
