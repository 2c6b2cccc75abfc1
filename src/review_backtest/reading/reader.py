"""Review text to findings. It is a pure step, and what it cannot place is never a clean review.

A review is read in parts: its files, and within them a list in JSON or each comment of an export.
A part in a strict shape is read by code. All other text is prose, and goes to the judge in one
call. With no judge, the findings that its layout marks stand, and the reading is in doubt.
"""

import json
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from review_backtest.llm.events import without_cost_line
from review_backtest.llm.port import ModelError
from review_backtest.reading import exports, strict, tidying
from review_backtest.reading.formats import envelope, linters, plain, sarif
from review_backtest.reading.formats.values import JSON_START, is_cut_off, json_and_rest
from review_backtest.reading.judge import ask_judge
from review_backtest.reading.places import Places
from review_backtest.reading.prose import read_prose
from review_backtest.reading.repeats import mark_repeats
from review_backtest.reading.result import Reading
from review_backtest.reading.spans import locate
from review_backtest.reading.structure import structure
from review_backtest.support.markdown import one_line
from review_backtest.support.stack_traces import has_stack_trace

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

# The file with what an agent said before its last message.
EARLIER_MESSAGES = "earlier-messages.md"

_ADAPTERS = (sarif.read, linters.read_rdjson, plain.read)
_LISTS_FINDINGS = re.compile(r'\s*(\[\s*[{\]]|\{.*"(findings|issues|comments|runs)")', re.DOTALL)

_Part = tuple[str, Reading]  # with the name of its file


def read_review(text: str, paths: Collection[str] = (), model: "Model | None" = None) -> Reading:
    return read_reviews({"": text}, paths, model)


def read_reviews(
    texts: Mapping[str, str],
    paths: Collection[str] = (),
    model: "Model | None" = None,
    changed: Collection[str] = (),
) -> Reading:
    """Several files that together are one review."""
    places, texts = Places(paths, changed), answer_in(texts)
    parts = [(name, part) for name, text in texts.items() for part in _parts(text, places)]
    if model:
        parts = _judged(parts, model, places)
    whole = _whole(parts)
    if problem := _why_unreadable(parts, texts):
        return _unreadable(problem, parts, whole)
    locate([*whole.findings, *whole.dropped], texts)
    return whole


def answer_in(texts: Mapping[str, str]) -> Mapping[str, str]:
    """The text to read. Earlier messages count only if the last is not plainly the review."""
    texts = {name: without_cost_line(text) or text for name, text in texts.items()}
    last = {name: text for name, text in texts.items() if name != EARLIER_MESSAGES}
    return last if len(last) < len(texts) and read_reviews(last).readable else texts


def _whole(parts: list[_Part]) -> Reading:
    whole = Reading()
    recaps: set[int] = set()
    for at, (name, part) in enumerate(parts):
        if at and name == parts[at - 1][0]:  # prose after a list, which it may sum up
            recaps.update(range(len(whole.findings), len(whole.findings) + len(part.findings)))
        whole.findings += part.findings
        whole.dropped += part.dropped
        whole.warnings += part.warnings
        whole.in_doubt |= part.in_doubt
        whole.by_judge |= part.by_judge
        whole.judge_failed |= part.judge_failed
    mark_repeats(whole.findings, recaps)
    if any(part.prose for _, part in parts):
        whole.doubt("it has prose in no strict shape, which only a judge can read for sure")
    for name, part in _unread_files(parts).items():
        if part.by_judge:
            whole.warnings.append(f"not read: {name}: {part.problem}")
        elif not part.prose:
            whole.doubt(f"not read: {name}: {part.problem}")
    return whole


def _unread_files(parts: list[_Part]) -> dict[str, Reading]:
    """Those with no part that can be read, each with its first part."""
    read = {name for name, part in parts if part.readable}
    return {name: part for name, part in reversed(parts) if name not in read}


def _why_unreadable(parts: list[_Part], texts: Mapping[str, str]) -> str | None:
    """A short note beside a review does not spoil it, but the bug may be in a main part."""
    unread = _unread_files(parts)
    if any(part.findings for _, part in parts):
        lost = sum(len(texts[name]) for name in unread)
        is_main = any("short-term" in name for name in unread)
        if not is_main and lost * 3 <= sum(map(len, texts.values())):
            return None
    else:
        unread |= {name: part for name, part in reversed(parts) if part.needs_judge}
    causes = (f"{name}: " * (len(texts) > 1) + f"{part.problem}" for name, part in unread.items())
    return "; ".join(causes) or (None if texts else "it is empty")


def _unreadable(problem: str, parts: list[_Part], whole: Reading) -> Reading:
    needs_judge = any(part.needs_judge for _, part in parts)
    return Reading(
        problem=problem,
        needs_judge=needs_judge,
        unfinished=not (needs_judge or whole.findings),
        by_judge=whole.by_judge,
        judge_failed=whole.judge_failed,
    )


def _judged(parts: list[_Part], judge: "Model", places: Places) -> list[_Part]:
    """With all the prose read in one call. If that fails, the offline readings stand."""
    asked = [(name, part) for name, part in parts if part.prose]
    if not asked:
        return parts
    text = "\n\n".join(part.prose for _, part in asked)
    try:
        answer = ask_judge(judge, text, places, [f for _, part in asked for f in part.findings])
    except ModelError as error:
        for _, part in asked:
            part.judge_failed = True
            if part.problem:
                part.problem += f", and the judge could not read it: {error}"
        return parts
    if answer.problem:
        return [(name, answer if part.prose else part) for name, part in parts]
    first = next(at for at, (_, part) in enumerate(parts) if part.prose)
    return [*parts[:first], (asked[0][0], answer), *(p for p in parts[first:] if not p[1].prose)]


def _parts(text: str, places: Places) -> list[Reading]:
    try:
        return _read(text, places)
    except RecursionError:
        return [Reading(problem="it is nested too deeply")]


def _read(text: str, places: Places) -> list[Reading]:
    text = tidying.plain(text).strip()
    if not text:
        return [Reading(problem="it is empty")]
    if text.startswith("diff --git "):
        return [_loose(text, "it is a diff")]
    if JSON_START.match(text):
        return _read_json(text, places)
    if listed := linters.read_checkstyle(text, places):
        return [listed]
    if annotated := linters.read_annotations(text, places):
        return _with_rest([annotated[0]], annotated[1], text)
    return _read_text(text, places)


def _read_text(text: str, places: Places) -> list[Reading]:
    if strict.is_all_clear(text):
        return [Reading()]
    reading = read_prose(text, places)
    for data in _embedded_json(text):
        listed = _read_json(data, places)
        # With fewer findings than the prose around it has, it is quoted code.
        if listed[0].readable and len(listed[0].findings) >= len(reading.findings):
            return _with_rest(listed, text.replace(data, ""), text)
    if not reading.findings and (inside := tidying.unfenced(text)):
        reading = read_prose(inside, places)
    if strict.is_plain_list(text, reading.findings):
        return [reading]
    if has_stack_trace(text):
        return [_loose(text, "it holds a stack trace")]
    if not reading.findings:
        return [_loose(text)]
    reading.prose = text
    return [reading]


def _with_rest(listed: list[Reading], rest: str, text: str) -> list[Reading]:
    """The words around a list may add a finding to it, or say that an empty one means nothing."""
    if not strict.unframed(rest) or strict.is_all_clear(rest) or not listed[0].readable:
        return listed
    return [*listed, _loose(rest)] if any(part.findings for part in listed) else [_loose(text)]


def _loose(text: str, problem: str = "nothing marks a finding in it") -> Reading:
    """Text that may be a review, a refusal or a note on progress. Only a judge can tell."""
    problem += f' ("{one_line(text[:400], 120)}")'
    return Reading(problem=problem, needs_judge=True, prose=text)


def _embedded_json(text: str) -> list[str]:
    """JSON in a fence, or after some lines of a log."""
    if not re.search(r"(?m)^[ \t]*(\[[ \t]*([{\]]|$)|\{)", text):
        return []
    fences = [block.head for block in structure(text).walk() if block.kind == "code"]
    start = None if fences else JSON_START.search(text)
    return [text[start.start() :]] if start else list(filter(_LISTS_FINDINGS.match, fences))


def _read_json(text: str, places: Places) -> list[Reading]:
    try:
        document, rest = json_and_rest(text)
    except ValueError as error:
        if is_cut_off(text, error):
            return [Reading(problem=f"its JSON is cut off: {error}")]
        return [Reading(problem=f"its JSON is broken: {error}", needs_judge=True, prose=text)]
    return _with_rest(_read_document(document, places), rest, text)


def _read_document(document: Any, places: Places) -> list[Reading]:
    if failure := envelope.failure(document, places):
        return [Reading(problem=failure)]
    if parts := exports.read(document, places, _read_text):
        return parts
    reading = next(filter(None, (adapter(document, places) for adapter in _ADAPTERS)), None)
    inside = envelope.contents(document)
    is_envelope = inside is not None and '"type"' in json.dumps(document)
    if reading and (not is_envelope or any(finding.path for finding in reading.findings)):
        return [reading]
    if inside is not None:
        return _read(inside, places)
    problem = "its JSON has no list of findings, or no finished one"
    rows = json.dumps(document, indent=0, ensure_ascii=False)
    return [Reading(problem=problem, needs_judge=True, prose=rows)]
