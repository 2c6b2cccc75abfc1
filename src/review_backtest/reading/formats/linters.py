"""The small formats that linters write: workflow annotations, Checkstyle and rdjson."""

import re
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from review_backtest.model.records import Finding
from review_backtest.reading.entry import title_of
from review_backtest.reading.formats import values
from review_backtest.reading.headings import slug
from review_backtest.reading.places import Places, span
from review_backtest.reading.result import Reading
from review_backtest.reading.severities import severity_in

_ANNOTATION = re.compile(r"^::(error|warning|notice) (.*?)::(.*)", re.MULTILINE)
_GROUPING = re.compile(r"^::(group|endgroup|debug)::.*", re.MULTILINE)
# No DOCTYPE can come before the root, and so no entity can be declared.
_CHECKSTYLE = re.compile(r"(?:<\?xml[^>]{0,200}>\s*)?<checkstyle\b")


def read_annotations(text: str, places: Places) -> tuple[Reading, str] | None:
    """GitHub Actions' `::error file=a.py,line=3::message`, and the text around them."""
    findings = []
    for level, settings, message in _ANNOTATION.findall(text):
        given = {key: unquote(value) for key, value in re.findall(r"\b(\w+)=([^,]*)", settings)}
        if "file" in given:
            said = f"{given.get('title', '')}\n{unquote(message)}".strip()
            line, end_line = span(given.get("line"), given.get("endLine"))
            findings.append(
                Finding(
                    path=places.resolve(given["file"]),
                    line=line,
                    end_line=end_line,
                    severity=severity_in(level),
                    title=title_of(said),
                    text=said,
                )
            )
    rest = _ANNOTATION.sub(lambda found: "" if "file=" in found[2] else found[0], text)
    return (Reading(findings), _GROUPING.sub("", rest)) if findings else None


def read_checkstyle(text: str, places: Places) -> Reading | None:
    """Checkstyle's XML, which many other linters write too."""
    if not _CHECKSTYLE.match(text):
        return None
    try:
        root = ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError) as error:
        return Reading(problem=f"its XML is cut off or broken: {error}")
    findings = [
        Finding(
            path=places.resolve(file.get("name", "")) or None,
            line=span(error.get("line"))[0],
            severity=severity_in(error.get("severity", "")),
            perspective=slug(error.get("source", "").rpartition(".")[2]),
            title=title_of(error.get("message", "")),
            text=error.get("message", ""),
        )
        for file in root.findall("file")
        for error in file.findall("error")
        if error.get("severity") != "ignore"
    ]
    if root.find(".//exception") is not None:
        return Reading(problem="its XML says that the tool failed on a file")
    return Reading(findings)


def read_rdjson(document: Any, places: Places) -> Reading | None:
    """Reviewdog's diagnostics: one document, or one on each line."""
    listed = values.dig(document, "diagnostics") or document
    diagnostics = values.objects(listed if isinstance(listed, list) else [listed])
    if not any(values.dig(each, "location", "range") and "message" in each for each in diagnostics):
        return None
    return Reading([_diagnostic(each, document, places) for each in diagnostics])


def _diagnostic(diagnostic: dict[str, Any], document: Any, places: Places) -> Finding:
    lines = values.dig(diagnostic, "location", "range")
    line, end_line = span(values.dig(lines, "start", "line"), values.dig(lines, "end", "line"))
    said = values.text(diagnostic.get("message"))
    return Finding(
        path=places.resolve(values.text(values.dig(diagnostic, "location", "path"))) or None,
        line=line,
        end_line=end_line,
        severity=severity_in(
            values.text(diagnostic.get("severity") or values.dig(document, "severity"))
        ),
        perspective=slug(values.text(values.dig(diagnostic, "code", "value"))),
        title=title_of(said),
        text=said,
    )
