"""Review text to findings. What cannot be placed is never taken for a clean review."""

import json
import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from review_backtest.llm.port import ModelError
from review_backtest.reading import exports, tidying
from review_backtest.reading.asking import ask_judge
from review_backtest.reading.formats import annotations, checkstyle, envelope, plain, rdjson, sarif
from review_backtest.reading.formats.values import JSON_START, json_documents
from review_backtest.reading.places import Places
from review_backtest.reading.prose import read_prose
from review_backtest.reading.reading import Reading
from review_backtest.reading.repeats import mark_repeats
from review_backtest.reading.spans import locate
from review_backtest.reading.strict import is_strict
from review_backtest.reading.structure import structure
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

_ADAPTERS = (sarif.read, rdjson.read, plain.read)
_LISTS_FINDINGS = re.compile(r'\s*(\[\s*[{\]]|\{.*"(findings|issues|comments|runs)")', re.DOTALL)
_LONGEST_PREAMBLE = 200  # around a list in JSON; more may hold findings of its own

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
    places = Places(paths, changed)
    parts = [(name, part) for name, text in texts.items() for part in _parts(text, places)]
    if model:
        parts = _judged(parts, model, places)
    return _whole(parts, texts)


def _whole(parts: list[_Part], texts: Mapping[str, str]) -> Reading:
    whole = Reading()
    unread, read = {}, {name for name, reading in parts if reading.readable}
    recaps: set[int] = set()
    for at, (name, reading) in enumerate(parts):
        if at and name == parts[at - 1][0]:  # a comment on the whole change, after those on lines
            recaps.update(range(len(whole.findings), len(whole.findings) + len(reading.findings)))
        whole.findings += reading.findings
        whole.dropped += reading.dropped
        whole.warnings += reading.warnings
        whole.in_doubt |= reading.in_doubt
        whole.by_judge |= reading.by_judge
        whole.judge_failed |= reading.judge_failed
        if name not in read:
            unread[name] = f"{name}: {reading.problem}" if len(texts) > 1 else reading.problem or ""
    # A short note beside a review does not spoil it, but the bug may be in a main part.
    lost, total = (sum(len(texts[name]) for name in names) for names in (unread, texts))
    is_main = lost * 3 > total or any("short-term" in name for name in unread)
    if not texts or (unread and (is_main or not whole.findings)):
        refused = Reading(problem="; ".join(unread.values()) or "it is empty")
        refused.by_judge, refused.judge_failed = whole.by_judge, whole.judge_failed
        refused.unplaced = any(reading.unplaced for _, reading in parts)
        if refused.unplaced:
            refused.doubt("it may be a review, in a shape that only a judge can read")
        return refused
    for problem in unread.values():
        if whole.by_judge:
            whole.warnings.append(f"not read: {problem}")
        else:
            whole.doubt(f"not read: {problem}")
    mark_repeats(whole.findings, recaps)
    locate([*whole.findings, *whole.dropped], texts)
    return whole


def _judged(parts: list[_Part], judge: "Model", places: Places) -> list[_Part]:
    """With all the prose read in one call. If that fails, the offline readings stand."""
    asked = [(name, reading) for name, reading in parts if reading.prose]
    if not asked:
        return parts
    text = "\n\n".join(reading.prose for _, reading in asked)
    sure = (each for _, reading in asked if not reading.in_doubt for each in reading.findings)
    try:
        answer = ask_judge(
            judge, text, places, has_findings=any(f.line and f.severity for f in sure)
        )
    except ModelError as error:
        for _, reading in asked:
            reading.judge_failed = True
            if reading.problem:
                reading.problem += f", and the judge could not read it: {error}"
        return parts
    if answer.problem:
        return [(name, answer if reading.prose else reading) for name, reading in parts]
    first = next(at for at, (_, reading) in enumerate(parts) if reading.prose)
    return [*parts[:first], (asked[0][0], answer), *(p for p in parts[first:] if not p[1].prose)]


def _parts(text: str, places: Places) -> list[Reading]:
    try:
        return _read(text, places)
    except RecursionError:
        return [Reading(problem="it is nested too deeply")]


def _read(text: str, places: Places) -> list[Reading]:
    """One reading, or for a forge's export one for each comment that may be a review."""
    text = tidying.plain(text).strip()
    if not text:
        return [Reading(problem="it is empty")]
    if text.startswith("diff --git "):
        return [Reading(problem="it is a diff")]
    if JSON_START.match(text):
        return _read_json(text, places)
    return [
        checkstyle.read(text, places) or annotations.read(text, places) or _read_text(text, places)
    ]


def _read_text(text: str, places: Places) -> Reading:
    reading = read_prose(text, places)
    for data in _embedded_json(text):
        listed = _read_json(data, places)[0]
        is_cut_off = not listed.readable and not listed.unplaced
        if len(listed.findings) >= max(1, len(reading.findings)):
            known = {(finding.path, finding.line) for finding in listed.findings}
            if any((finding.path, finding.line) not in known for finding in reading.findings):
                listed.doubt("its JSON and the prose around it give different findings")
            if listed.in_doubt or len(text) - len(data) > _LONGEST_PREAMBLE:
                listed.prose = text
            return listed
        if listed.findings:
            reading.doubt("a list of findings in JSON was taken for quoted code")
        if not reading.findings and (is_cut_off or (reading.unplaced and listed.readable)):
            reading = listed
    if not reading.findings and (inside := tidying.unfenced(text)):
        inner = read_prose(inside, places)
        reading = inner if inner.findings or reading.unplaced else reading
    if reading.problem:
        reading.problem += f' ("{one_line(text[:400], 120)}")'
    if not is_strict(text, reading):
        reading.prose = text
    return reading


def _embedded_json(text: str) -> list[str]:
    """JSON in a fence, or after some lines of a log."""
    if not re.search(r"(?m)^[ \t]*(\[[ \t]*([{\]]|$)|\{)", text):
        return []
    fences = [block.head for block in structure(text).walk() if block.kind == "code"]
    start = None if fences else JSON_START.search(text)
    return [text[start.start() :]] if start else list(filter(_LISTS_FINDINGS.match, fences))


def _read_json(text: str, places: Places) -> list[Reading]:
    try:
        document = json_documents(text)
    except ValueError as error:
        return [Reading(problem=f"its JSON is cut off or broken: {error}")]
    if failure := envelope.failure(document):
        return [Reading(problem=failure)]
    if parts := exports.read(document, places, _read_text):
        return parts
    reading = next(filter(None, (adapter(document, places) for adapter in _ADAPTERS)), None)
    inside = envelope.contents(document)
    is_envelope = '"type"' in text and inside is not None
    if reading and (not is_envelope or any(finding.path for finding in reading.findings)):
        return [reading]
    if inside is not None:
        return _read(inside, places)
    problem = "its JSON has no list of findings, or no finished one"
    rows = json.dumps(document, indent=0, ensure_ascii=False)
    return [Reading(problem=problem, unplaced=True, prose=rows)]
