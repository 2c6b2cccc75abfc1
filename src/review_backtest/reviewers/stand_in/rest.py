"""The routes of GitHub's REST API that concern the pull request."""

import base64
import re
from collections.abc import Callable
from typing import Any

from .forge import REVIEWER, Json, RefusedError, StandInForge, UnansweredError

_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
_ROUTE = re.compile(r"repos/[^/]+/[^/]+(?:/(.*))?")


def answer(forge: StandInForge, method: str, path: str, fields: Json) -> Any:
    """The JSON that GitHub would send back."""
    if (method, path) == ("GET", "user"):
        return {"login": REVIEWER, "type": "Bot"}
    if not (found := _ROUTE.fullmatch(path)):
        raise UnansweredError("it knows only the pull request's routes")
    route = f"{method} {found[1] or ''}"
    route = re.sub(rf"^(\w+ (?:pulls|issues))/{forge.number}(?=/|$)", r"\1/N", route)
    head = rf"({forge.head[:7]}\w*|HEAD|{forge.head_branch})"
    route = re.sub(rf"^(\w+ commits)/{head}(?=/)", r"\1/HEAD", route)
    route = re.sub(rf"^GET compare/({forge.base}|{forge.base_branch})\.+{head}$", "GET diff", route)
    if one := re.fullmatch(r"GET contents/(.+)", route):
        content = base64.b64encode(forge.content(one[1], fields.get("ref")).encode()).decode()
        return {"type": "file", "path": one[1], "encoding": "base64", "content": content}
    if one := re.fullmatch(r"DELETE pulls/N/reviews/(\d+)", route):
        for comment in forge.posted("inline", "review"):
            if int(one[1]) in (comment["id"], comment.get("pull_request_review_id")):
                forge.post("review" if "state" in comment else "inline", comment | {"body": None})
        return None
    if one := re.fullmatch(r"(GET|PATCH|DELETE) (pulls|issues)/comments/(\d+)", route):
        return _edit(forge, one[1], "inline" if one[2] == "pulls" else "comment", one[3], fields)
    if one := re.fullmatch(r"POST pulls/N/reviews/(\d+)/events", route):
        review = _with_id(forge, "review", one[1])
        said = {"state": _state(fields), "body": fields.get("body") or review["body"]}
        return forge.post("review", review | said)
    routes: dict[str, Callable[[], Any]] = {
        "GET ": lambda: _repository(forge),
        "GET pulls": lambda: [] if fields.get("state") == "closed" else [pull_request(forge)],
        "GET commits/HEAD/pulls": lambda: [pull_request(forge)],
        "GET commits/HEAD/status": lambda: {"state": "pending", "statuses": []},
        "GET commits/HEAD/check-runs": lambda: {"total_count": 0, "check_runs": []},
        "GET diff": lambda: {"files": forge.files, "commits": list(map(_commit, forge.commits))},
        "GET issues/N/labels": list,
        "GET pulls/N": lambda: pull_request(forge),
        "GET issues/N": lambda: pull_request(forge),
        "GET pulls/N/files": lambda: forge.files,
        "GET pulls/N/commits": lambda: list(map(_commit, forge.commits)),
        "GET pulls/N/comments": lambda: forge.posted("inline"),
        "GET pulls/N/reviews": lambda: forge.posted("review"),
        "GET issues/N/comments": lambda: forge.posted("comment"),
        "POST pulls/N/comments": lambda: forge.post("inline", inline_comment(forge, fields)),
        "POST pulls/N/reviews": lambda: post_review(forge, fields),
        "POST issues/N/comments": lambda: forge.post("comment", {"body": body_in(fields)}),
    }
    if route not in routes:
        raise UnansweredError(f"it can only show pull request {forge.number}, and take comments")
    # Everything is on the first page.
    return routes[route]() if str(fields.get("page", 1)) == "1" else []


def pull_request(forge: StandInForge) -> Json:
    def side(branch: str, commit: str | None) -> Json:
        return {"ref": branch, "sha": commit, "repo": _repository(forge)}

    return {
        "id": forge.number,
        "number": forge.number,
        "url": f"https://api.github.com/repos/{forge.repository}/pulls/{forge.number}",
        "html_url": forge.url,
        "state": "open",
        "draft": False,
        "merged": False,
        "merged_at": None,
        "title": forge.title,
        "body": forge.body,
        "user": {"login": forge.author, "type": "User"},
        "author_association": "MEMBER",
        "labels": [],
        "created_at": forge.commits[-1]["date"],
        "updated_at": forge.commits[-1]["date"],
        "head": side(forge.head_branch, forge.head),
        "base": side(forge.base_branch, forge.base),
        "commits": len(forge.commits),
        "additions": forge.total("additions"),
        "deletions": forge.total("deletions"),
        "changed_files": len(forge.files),
    }


def post_review(forge: StandInForge, fields: Json) -> Json:
    """Without an `event` it stays pending, and nobody sees it."""
    listed = fields.get("comments") or []
    if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
        raise _invalid("comments must be an array of objects")
    comments = [inline_comment(forge, each) for each in listed]
    state = _state(fields) if fields.get("event") else "PENDING"
    body = str(fields.get("body") or "")
    if state in ("COMMENTED", "CHANGES_REQUESTED") and not comments:
        body = body_in(fields)
    review = forge.post("review", {"body": body, "state": state, "commit_id": forge.head})
    for comment in comments:
        forge.post("inline", comment | {"pull_request_review_id": review["id"]})
    return review


def inline_comment(forge: StandInForge, fields: Json) -> Json:
    comment: Json = {"body": body_in(fields), "commit_id": forge.head}
    if earlier := fields.get("in_reply_to"):
        first = _with_id(forge, "inline", earlier)
        return comment | {"in_reply_to_id": first["id"], "path": first["path"]}
    if not isinstance(path := fields.get("path"), str) or not path:
        raise _invalid("path is missing")
    try:
        line, start, position = (
            int(fields.get(k) or 0) for k in ("line", "start_line", "position")
        )
    except (TypeError, ValueError):
        raise _invalid("line, start_line and position must be integers") from None
    line = line or start or (position and _line_at(forge, path, position))
    if not line and fields.get("subject_type") != "file":
        raise _invalid("line is missing")
    side = fields.get("side") or "RIGHT"
    _check_in_diff(forge, path, [(line, side), (start, fields.get("start_side") or side)])
    return comment | {"path": path, "line": line or None, "start_line": start or None, "side": side}


def body_in(fields: Json) -> str:
    if not isinstance(body := fields.get("body"), str) or not body.strip():
        raise _invalid("body cannot be blank")
    return body


def _check_in_diff(forge: StandInForge, path: str, ends: list[tuple[int, str]]) -> None:
    """GitHub takes a comment only on lines that one hunk shows, changed or not."""
    file = next((file for file in forge.files if file["filename"] == path), None)
    if not file:
        raise _invalid("path could not be resolved: the pull request does not change that file")
    # A generated file that was left out of the diff has changes that are not known here.
    if not (ends := [end for end in ends if end[0]]) or "patch" not in file:
        return
    for hunk in re.findall(r"(?m)^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", file["patch"]):
        old, new = (range(int(at), int(at) + int(n or 1)) for at, n in (hunk[:2], hunk[2:]))
        if all(line in (old if side == "LEFT" else new) for line, side in ends):
            return
    raise _invalid("line must be part of the diff, and in the same hunk as start_line")


def _line_at(forge: StandInForge, path: str, position: int) -> int:
    """The new file's line that stands so many lines below the first hunk's header."""
    patch = next((file.get("patch", "") for file in forge.files if file["filename"] == path), "")
    line = 0
    for text in patch.split("\n")[: position + 1]:
        if header := re.match(r"@@ \S+ \+(\d+)", text):
            line = int(header[1]) - 1
        else:
            line += not text.startswith(("-", "\\"))
    return max(line, 1)


def _edit(forge: StandInForge, method: str, kind: str, number: str, fields: Json) -> Json | None:
    comment = _with_id(forge, kind, number)
    if method == "DELETE":
        forge.post(kind, comment | {"body": None})
        return None
    return forge.post(kind, comment | {"body": body_in(fields)}) if method == "PATCH" else comment


def _with_id(forge: StandInForge, kind: str, number: object) -> Json:
    for comment in forge.posted(kind):
        if str(comment["id"]) == str(number):
            return comment
    raise RefusedError("Not Found (HTTP 404)")


def _state(fields: Json) -> str:
    if (event := str(fields.get("event"))) not in _STATES:
        raise _invalid(f"event must be one of {', '.join(_STATES)}")
    return _STATES[event]


def _repository(forge: StandInForge) -> Json:
    owner, _, name = forge.repository.partition("/")
    about = {"name": name, "full_name": forge.repository, "owner": {"login": owner}}
    url = f"https://github.com/{forge.repository}"
    return about | {"html_url": url, "default_branch": forge.base_branch, "fork": False}


def _commit(commit: Json) -> Json:
    author = {key: commit[key] for key in ("name", "email", "date")}
    return {"sha": commit["sha"], "commit": {"message": commit["message"], "author": author}}


def _invalid(cause: str) -> RefusedError:
    return RefusedError(f"Validation Failed: {cause} (HTTP 422)")
