"""How much of its cases' evidence a page carries, so that a long one still opens quickly."""

import base64
import gzip
from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from review_backtest.git.repository import History
from review_backtest.reports.evidence import case_evidence
from review_backtest.reports.links import Links
from review_backtest.reports.rows import Row

# Past this much HTML, a case stays out of the document until it is opened.
INLINE_CHARACTERS = 1_500_000
# Past this much of diffs, a file's cases get no syntax colours: Pygments is the slow part.
COLOURED_CHARACTERS = 1_000_000


def add_evidence(
    rows: Sequence[Row],
    overrides: Path | None,
    links: Links,
    history: History | None,
    labels_at: str | None = None,
) -> None:
    """Where there is not room for all, the cases that were not always caught get it."""
    inline, coloured = INLINE_CHARACTERS, COLOURED_CHARACTERS
    for row in sorted(rows, key=lambda row: row.case.hit_rate == 1):
        if labels_at and inline <= 0:
            continue
        colour = coloured > 0
        html = case_evidence(
            row, overrides, links, history if colour else None, colour=colour, labels_at=labels_at
        )
        coloured -= len(row.case.bug_diff) + len(row.case.fix_diff)
        if inline > 0:
            row.body, inline = Markup(html), inline - len(html)
        else:
            packed = gzip.compress(html.encode(errors="replace"), compresslevel=4, mtime=0)
            row.packed = Markup(base64.b64encode(packed).decode())
