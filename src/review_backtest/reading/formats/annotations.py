"""GitHub Actions' workflow commands: `::error file=a.py,line=3::message`."""

import re
from urllib.parse import unquote

from review_backtest.model.records import Finding
from review_backtest.reading.entry import title_of
from review_backtest.reading.leftovers import is_rated
from review_backtest.reading.places import Places, span
from review_backtest.reading.reading import Reading
from review_backtest.reading.severities import severity_in
from review_backtest.support.markdown import one_line

_COMMAND = re.compile(r"^::(error|warning|notice) (.*?)::(.*)", re.MULTILINE)


def read(text: str, places: Places) -> Reading | None:
    findings = []
    for level, settings, message in _COMMAND.findall(text):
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
    if not findings:
        return None
    reading = Reading(findings)
    rest = _COMMAND.sub(lambda command: "" if "file=" in command[2] else command[0], text)
    for row in rest.split("\n"):
        is_placed = any(place.lines[0] for place in places.cited(row))
        if is_placed or is_rated(row) or row.startswith(("::error", "::warning")):
            reading.doubt(f'this is in no finding: "{one_line(row, 60)}"')
            reading.prose = text
            break
    return reading
