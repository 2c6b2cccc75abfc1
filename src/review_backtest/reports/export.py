"""`backtest export`: rows as CSV or JSON Lines."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterable, Sequence

from review_backtest.model.rows import Row
from review_backtest.support.markdown import printable

# Excel's cells hold 32,767 UTF-16 units, and what is over spills into cells of its own.
_CELL_UNITS = 32_000


def as_json_lines(rows: Iterable[Row]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([_cell(row[name]) for name in columns] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running as a formula what begins like one."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    if len(units := text.encode("utf-16-le", "replace")) > 2 * _CELL_UNITS:
        text = units[: 2 * _CELL_UNITS].decode("utf-16-le", "ignore") + "…"
    first = unicodedata.normalize("NFKC", text.lstrip()[:1])
    return f"'{text}" if first in ("=", "+", "-", "@") or text[:1] in ("\t", "\r", "\n") else text
