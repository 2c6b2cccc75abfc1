"""A forge's export of the comments on a change: who wrote them, and which are findings."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from review_backtest.model.records import Finding
from review_backtest.reading import tidying
from review_backtest.reading.formats.forges import Comment, comments_in, has_more_pages
from review_backtest.reading.formats.values import dig, json_documents
from review_backtest.reading.places import Places
from review_backtest.reading.prose import read_comment
from review_backtest.reading.result import Reading
from review_backtest.reading.strict import is_all_clear
from review_backtest.support.markdown import one_line

# `@bot review` or `/review`. "@ann this leaks" is a remark to Ann.
_TRIGGER = re.compile(
    r"(?i)(/[a-z][\w-]*( [\w=.-]+){0,4}|@[\w/\[\]-]+,?( /?[\w-]+)?"
    r"|(@[\w/\[\]-]+,? |bugbot |cursor )([\w-]+ ){0,3}(re-?)?(review|run)( [\w-]+){0,5})[.!?]?"
)


def authors_of(text: str) -> list[str]:
    """Everyone who has a comment in an export. Nobody, if the text is no export."""
    return _authors(comment for comment in comments_in(_document(text)) or () if comment.body)


def only_from(text: str, authors: Collection[str]) -> str:
    """The export with only these authors' comments. Any other text comes back as it is."""
    document = _document(text)
    comments = comments_in(document)
    if comments is None:
        return text
    wanted = set(map(account, authors))
    kept = [comment.as_github() for comment in comments if account(comment.author) in wanted]
    more = {"pageInfo": {"hasNextPage": True}} if has_more_pages(document) else {}
    return json.dumps({"authors": sorted(authors), "comments": kept, **more}, indent=1) + "\n"


def account(author: str) -> str:
    """One spelling for an author. GitHub's REST API adds `[bot]`, and GraphQL does not."""
    return author.lower().removeprefix("@").removesuffix("[bot]")


def read(
    document: Any, places: Places, read_text: Callable[[str, Places], list[Reading]]
) -> list[Reading] | None:
    """A comment on a file is one finding. A comment on the whole change is read as a review."""
    listed = comments_in(document)
    if listed is None:
        return None
    first = [comment for comment in listed if comment.body and not comment.is_reply]
    comments = [comment for comment in first if not _TRIGGER.fullmatch(comment.body)]
    inline = [_finding(comment, places) for comment in comments if comment.path]
    general = (tidying.plain(comment.body) for comment in comments if not comment.path)
    parts = [part for body in general for part in read_text(body, places)]
    whole = Reading([each for each in inline if each.severity or not is_all_clear(each.text)])
    if first and not inline:
        whole.problem = "none of its comments is a review"
    if len(authors := _authors(comments)) > 1 and not dig(document, "authors"):
        whole.warnings.append(
            f"the comments are by several authors ({one_line(', '.join(authors), 300)}), and all "
            "count as the reviewer's. Set `authors` on the reviewer to choose."
        )
    if has_more_pages(document):
        whole.doubt("the export says that it has more pages")
    return [*parts, whole] if whole.problem else [whole, *parts]


def _document(text: str) -> Any:
    try:
        return json_documents(tidying.plain(text).strip())
    except (ValueError, RecursionError):
        return None


def _authors(comments: Iterable[Comment]) -> list[str]:
    named = {account(comment.author): comment.author for comment in comments if comment.author}
    return [named[key] for key in sorted(named)]


def _finding(comment: Comment, places: Places) -> Finding:
    finding = read_comment(tidying.plain(comment.body), places)
    finding.path = places.resolve(comment.path)
    finding.line, finding.end_line = comment.lines
    return finding
