"""A pull request's review comments, as GitHub's API lists them."""

from typing import Any

from review_backtest.findings.formats.values import objects, text
from review_backtest.findings.places import Places, span
from review_backtest.findings.prose import read_comment
from review_backtest.findings.reading import Reading
from review_backtest.records import Finding


def read(document: Any, places: Places) -> Reading | None:
    comments = objects(document)
    if not any(
        "body" in each and each.keys() & {"diff_hunk", "commit_id", "user"} for each in comments
    ):
        return None
    first = [each for each in comments if text(each.get("body")) and not each.get("in_reply_to_id")]
    return Reading([_finding(comment, places) for comment in first])


def _finding(comment: dict[str, Any], places: Places) -> Finding:
    finding = read_comment(comment["body"], places)
    finding.path = places.resolve(text(comment.get("path"))) or finding.path
    # `line` is where a range ends, and is null once the comment is outdated.
    prefix = "" if comment.get("line") else "original_"
    last = comment.get(f"{prefix}line")
    finding.line, finding.end_line = span(comment.get(f"{prefix}start_line") or last, last)
    return finding
