"""The comments on a change, as the APIs of GitHub, GitLab and Gerrit list them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from review_backtest.reading.formats.values import dig, objects, text
from review_backtest.reading.places import Lines, span

Item = dict[str, Any]

_GERRIT_KEYS = {"robot_id", "patch_set", "updated", "unresolved"}
_HOLDERS = (
    *("data", "repository", "pullRequest", "pullRequests", "node", "nodes", "edges"),
    *("reviewThreads", "reviews", "comments", "review_comments", "issue_comments", "discussions"),
)


@dataclass(frozen=True)
class Comment:
    author: str
    body: str
    path: str = ""  # empty for a comment on the whole change
    lines: Lines = (None, None)
    is_reply: bool = False

    def as_github(self) -> Item:
        return {
            "user": {"login": self.author},
            "body": self.body,
            "path": self.path,
            "start_line": self.lines[0],
            "line": self.lines[1] or self.lines[0],
            "in_reply_to_id": self.is_reply,
        }


def comments_in(document: Any) -> list[Comment] | None:
    """None if the document is no export. One with no comment in it is an export all the same."""
    found = list(_comments(document))
    is_export = found or dig(document, "data", "repository", "pullRequest")
    return found if is_export and not dig(document, "errors") else None


def has_more_pages(document: Any) -> bool:
    """Whether GraphQL says that the last page here is not the last there is."""
    if isinstance(document, list):
        return bool(document) and has_more_pages(document[-1])
    if not isinstance(document, dict):
        return False
    inner = (document.get(key) for key in _HOLDERS if key not in ("nodes", "edges"))
    return dig(document, "pageInfo", "hasNextPage") is True or any(map(has_more_pages, inner))


def _comments(value: Any) -> Iterator[Comment]:
    if isinstance(value, list):
        for each in value:
            yield from _comments(each)
    elif not isinstance(value, dict):
        return
    elif any(_is_gerrit(each) for listed in value.values() for each in objects(listed)):
        for path, listed in value.items():
            yield from (_gerrit(path, each) for each in objects(listed))
    elif thread := _thread(value):
        yield from thread
    else:
        if _is_comment(value):
            yield _comment(value)
        yield from _comments([value.get(key) for key in _HOLDERS])


def _thread(item: Item) -> list[Comment]:
    """GraphQL's review thread or GitLab's discussion. All but its first comment are replies."""
    if item.keys() & {"isResolved", "isOutdated", "path"} and "body" not in item:
        edges = [edge.get("node") for edge in objects(dig(item, "comments", "edges"))]
        members = objects(dig(item, "comments", "nodes") or edges)
    else:
        members = [note for note in objects(item.get("notes")) if _is_comment(note)]
    comments = [_comment(item | {k: v for k, v in each.items() if v}) for each in members]
    return comments[:1] + [replace(comment, is_reply=True) for comment in comments[1:]]


def _is_comment(item: Item) -> bool:
    """Not the pull request itself, and not an entry in a reviewer's own list of findings."""
    if "body" not in item or item.keys() & {"title", "severity", "event", "reviews"}:
        return False
    if isinstance(item.get("comments"), list) and "state" not in item:
        return False
    is_signed = isinstance(item.get("author"), dict)
    return is_signed or bool(item.keys() & {"diff_hunk", "commit_id", "user", "system"})


def _comment(item: Item) -> Comment:
    position = item.get("position")
    return Comment(
        author=_author(item),
        # GitLab's system notes say such things as "added 1 commit".
        body="" if item.get("system") else text(item.get("body")),
        path=text(item.get("path") or dig(position, "new_path") or dig(position, "old_path")),
        lines=_lines(item),
        is_reply=bool(item.get("in_reply_to_id") or item.get("replyTo")),
    )


def _lines(item: Item) -> Lines:
    """`line` is where a range ends, and is null once the comment is outdated."""
    position = item.get("position")
    ranges = (
        (item.get("start_line") or item.get("startLine"), item.get("line")),
        (item.get("original_start_line"), item.get("original_line")),
        (item.get("originalStartLine"), item.get("originalLine")),
        (dig(position, "line_range", "start", "new_line"), dig(position, "new_line")),
        (None, dig(position, "old_line")),
    )
    return next((span(first or last, last) for first, last in ranges if last), (None, None))


def _is_gerrit(item: Item) -> bool:
    return "message" in item and "severity" not in item and bool(item.keys() & _GERRIT_KEYS)


def _gerrit(path: str, item: Item) -> Comment:
    last = dig(item, "range", "end_line") or item.get("line")
    return Comment(
        author=text(item.get("robot_id")) or _author(item),
        body=text(item.get("message")),
        path="" if path.startswith("/") else path,  # /PATCHSET_LEVEL and /COMMIT_MSG are no files
        lines=span(dig(item, "range", "start_line") or last, last),
        is_reply=bool(item.get("in_reply_to")),
    )


def _author(item: Item) -> str:
    who = item.get("user") or item.get("author")
    names = (who, *(dig(who, key) for key in ("login", "username", "name", "email")))
    return next(filter(None, map(text, names)), str(dig(who, "_account_id") or ""))
