"""Any JSON that lists findings, whatever it calls their keys."""

import re
from collections.abc import Iterator
from typing import Any

from review_backtest.model.records import Finding, Severity
from review_backtest.reading import severities
from review_backtest.reading.entry import title_of
from review_backtest.reading.formats.values import dig, objects, text
from review_backtest.reading.headings import is_placeholder, is_withdrawn, slug
from review_backtest.reading.places import Lines, Places, lines_in, span
from review_backtest.reading.result import Reading
from review_backtest.support.markdown import one_line

# Keys are compared in lower case, without `_` and `-`. The earlier name wins.
_LISTS = re.compile(
    r".*(findings|issues|comments|problems|bugs|defects|concerns|violations|vulnerabilities"
    r"|diagnostics|annotations)|results|messages|items|files|reviews|codesuggestions"
)
_DROPPED = re.compile(r"dropped|excluded|suppressed|filtered|dismissed|rejected|falsepositive")
_INNER = ("location", "codelocation", "position", "extra")
_PATH = "path file filename filepath absolutefilepath relevantfile location".split()  # noqa: SIM905
_START = "startline linestart line linenumber lineno row start linerange range lines".split()  # noqa: SIM905
_END = ("endline", "lineend", "end", "endlocation", "line")
_TITLE = ("title", "summary", "headline", "issueheader")
_BODY = (
    *("description", "message", "body", "comment", "text", "issue", "problem", "finding"),
    *("detail", "details", "explanation", "content", "issuecontent", "issuetext", "rationale"),
    *("reason", "impact", "evidence", "failurescenario", "exploitscenario", "codegeninstructions"),
)
_REMEDY = ("suggestion", "recommendation", "suggestedfix", "fix", "remediation")
_ANGLE = ("perspective", "perspectives", "category", "agent", "rule", "ruleid", "checkid", "code")
_PRIORITIES: dict[object, Severity] = {0: "critical", 1: "important", 2: "important", 3: "minor"}

Item = dict[str, Any]


def read(document: Any, places: Places) -> Reading | None:
    if isinstance(document, dict) and _is_finding(_spelled(document)):
        document = [document]
    lists = list(_lists(document, {}, False)) if isinstance(document, dict) else []
    if isinstance(document, list):
        lists = [(document, {}, False)]
    reading, unread = Reading(), 0
    for items, shared, is_dropped in _flattened(lists):
        for given in items:
            item = shared | _spelled(given if isinstance(given, dict) else {"text": given})
            if isinstance(document, list) and _is_progress(item):
                continue
            if finding := _finding(item, places):
                withdrawn = is_withdrawn(text(item.get("status") or item.get("verdict")))
                (reading.dropped if is_dropped or withdrawn else reading.findings).append(finding)
                _check_rating(reading, item, finding)
            else:
                unread += not (is_dropped or _is_event(item))
    if unread and reading.findings:
        reading.doubt(f"{unread} of its entries had no text, and could not be read")
    is_listed = any(not is_dropped for _, _, is_dropped in lists)
    if not reading.findings and (unread or not is_listed or _is_unfinished(document)):
        return None
    return reading


def _check_rating(reading: Reading, item: Item, finding: Finding) -> None:
    """Only the first that is not understood is named."""
    rating = str(item.get("severity", "")).strip()
    if rating and not (finding.severity or reading.in_doubt):
        reading.doubt(
            f"the severity '{one_line(rating, 40)}' is not known, so it counts as serious. "
            "Have the reviewer use critical, important or minor"
        )


def _spelled(item: Item) -> Item:
    spelled = {re.sub(r"[_\s-]", "", key.lower()): value for key, value in item.items()}
    for name in _INNER:
        if isinstance(spelled.get(name), dict):
            spelled = _spelled(spelled.pop(name)) | spelled
    return {key: value for key, value in spelled.items() if value is not None}


def _lists(holder: Item, shared: Item, is_dropped: bool) -> Iterator[tuple[list[Any], Item, bool]]:
    """Each list of findings, with what its place says about them all."""
    spelled = _spelled(holder)
    shared = shared | {key: spelled[key] for key in (*_PATH, *_ANGLE[:3]) if text(spelled.get(key))}
    for key, value in spelled.items():
        dropped = is_dropped or bool(_DROPPED.search(key))
        rating = re.sub("issues|findings", "", key)
        # `errors` and `warnings` beside the findings are about the tool itself.
        is_rated = severities.is_label(rating) and not severities.is_everyday(rating)
        if isinstance(value, dict):
            yield from _lists(value, shared, dropped)
        elif key == "files" and not objects(value):
            continue  # the names of those that were reviewed
        elif isinstance(value, list) and (dropped or is_rated or _LISTS.fullmatch(key)):
            yield value, shared | ({"severity": rating} if is_rated else {}), dropped


def _flattened(
    lists: list[tuple[list[Any], Item, bool]],
) -> Iterator[tuple[list[Any], Item, bool]]:
    """An entry with a list of its own, such as a file with its messages, stands for that list."""
    for items, shared, is_dropped in lists:
        for item in items:
            is_holder = isinstance(item, dict) and not _is_finding(_spelled(item))
            inner = list(_lists(item, shared, is_dropped)) if is_holder else []
            yield from _flattened(inner) if inner else [([item], shared, is_dropped)]


def _is_finding(item: Item) -> bool:
    is_placed = any(text(item.get(key)) for key in (*_PATH, "severity"))
    has_list = any(_LISTS.fullmatch(k) and isinstance(v, list) for k, v in item.items())
    return is_placed and not has_list and any(text(item.get(key)) for key in (*_TITLE, *_BODY))


def _is_event(item: Item) -> bool:
    """A line of progress in a stream of findings."""
    return "type" in item and item["type"] != "finding" and not any(map(item.get, _PATH))


def _is_progress(item: Item) -> bool:
    """An event that has a message, and so could be taken for a finding."""
    is_rated = "severity" in item or "line" in item
    return (
        _is_event(item) and item["type"] in ("status", "log", "progress", "error") and not is_rated
    )


def _is_unfinished(document: Any) -> bool:
    """Whether an empty list of findings may be no verdict."""
    if isinstance(document, list) and any(_is_event(_spelled(e)) for e in objects(document)):
        return dig(document, -1, "findings") not in (0, [])
    gave_up = dig(document, "analysis_summary", "review_completed") is False
    is_faulted = "incorrect" in text(dig(document, "overall_correctness"))
    return gave_up or is_faulted or bool(dig(document, "errors"))


def _finding(item: Item, places: Places) -> Finding | None:
    said = [text(item.get(key)) for key in (*_TITLE, *_BODY)]
    said += [f"Suggestion: {item[key]}" for key in _REMEDY if text(item.get(key))]
    whole = "\n".join(dict.fromkeys(filter(None, said)))
    if not whole:
        return None
    path, lines = _place(item, whole, places)
    angle = next(filter(None, (text(dig(item, key, 0) or item.get(key)) for key in _ANGLE)), "")
    return Finding(
        path=path,
        line=lines[0],
        end_line=lines[1],
        severity=_severity(item, whole),
        perspective=slug(angle) if "\n" not in angle and len(angle) < 100 else None,
        title=title_of(re.sub(r"^\[P\d\] ", "", whole)),
        text=whole,
    )


def _place(item: Item, said: str, places: Places) -> tuple[str | None, Lines]:
    written = next(filter(None, (text(item.get(key)) for key in _PATH)), "")
    first, last = (next((item[key] for key in keys if key in item), "") for keys in (_START, _END))
    if isinstance(first, dict):
        last = first.get("end", last)
        first = next((first[key] for key in ("start", "begin", "line") if key in first), "")
    elif isinstance(first, list):
        first, last = dig(first, 0), dig(first, -1)
    first, last = (dig(end, "line") or dig(end, "row") or end for end in (first, last))
    lines = span(first, lines_in(str(first), bare=True)[1] or last)
    if found := re.fullmatch(r"(.+?)(?::|#L)(L?\d[\dL:–-]*)", written):
        written, lines = found[1], lines if lines[0] else lines_in(found[2], bare=True)
    if written and not is_placeholder(written):
        return places.resolve(written), lines if lines[0] else lines_in(said)
    cited = places.cited(said)
    return (
        (cited[0].path, cited[0].lines if cited[0].lines[0] else lines)
        if cited
        else (None, (None, None))
    )


def _severity(item: Item, said: str) -> Severity | None:
    for key in ("severity", "issueseverity", "priority", "level", "annotationlevel", "type"):
        value = item.get(key)
        if isinstance(value, int) and key == "priority":
            return _PRIORITIES.get(value, "minor")
        if isinstance(value, int) and "ruleid" in item:  # ESLint's warning or error
            return "important"
        if text(value) and (key != "type" or severities.is_label(text(value))):
            return severities.severity_in(text(value).replace("_", " "))
    return severities.severity_in(severities.tag(said.partition("\n")[0]) or "")
