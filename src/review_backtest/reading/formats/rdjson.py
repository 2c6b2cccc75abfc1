"""Reviewdog's diagnostics: one document, or one on each line."""

from typing import Any

from review_backtest.model.records import Finding
from review_backtest.reading.entry import title_of
from review_backtest.reading.formats.values import dig, objects, text
from review_backtest.reading.headings import slug
from review_backtest.reading.places import Places, span
from review_backtest.reading.reading import Reading
from review_backtest.reading.severities import severity_in


def read(document: Any, places: Places) -> Reading | None:
    listed = dig(document, "diagnostics") or document
    diagnostics = objects(listed if isinstance(listed, list) else [listed])
    if not any(dig(each, "location", "range") and "message" in each for each in diagnostics):
        return None
    return Reading([_finding(each, document, places) for each in diagnostics])


def _finding(diagnostic: dict[str, Any], document: Any, places: Places) -> Finding:
    lines = dig(diagnostic, "location", "range")
    line, end_line = span(dig(lines, "start", "line"), dig(lines, "end", "line"))
    said = text(diagnostic.get("message"))
    return Finding(
        path=places.resolve(text(dig(diagnostic, "location", "path"))) or None,
        line=line,
        end_line=end_line,
        severity=severity_in(text(diagnostic.get("severity") or dig(document, "severity"))),
        perspective=slug(text(dig(diagnostic, "code", "value"))),
        title=title_of(said),
        text=said,
    )
