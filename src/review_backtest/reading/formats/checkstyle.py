"""Checkstyle's XML, which many other linters write too."""

import re
from xml.etree import ElementTree

from review_backtest.model.records import Finding
from review_backtest.reading.entry import title_of
from review_backtest.reading.headings import slug
from review_backtest.reading.places import Places, span
from review_backtest.reading.reading import Reading
from review_backtest.reading.severities import severity_in

# No DOCTYPE can come before the root, and so no entity can be declared.
_START = re.compile(r"(?:<\?xml[^>]{0,200}>\s*)?<checkstyle\b")


def read(text: str, places: Places) -> Reading | None:
    if not _START.match(text):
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
