"""MCP servers with the tools that claude-code-action and github-mcp-server give an agent."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import rest
from .forge import Json, RefusedError, StandInForge, UnansweredError

INLINE, SUMMARY, GITHUB = "github_inline_comment", "github_comment", "github"
GITHUB_LATER = "github_later"  # releases after 0.17, which merged many tools into two


def _text(description: str) -> Json:
    return {"type": "string", "description": description}


def _number(description: str) -> Json:
    return {"type": "number", "description": description}


_BODY = {"body": _text("The comment, in Markdown.")}
_PLACE = {
    "path": _text("From the repository's root."),
    "line": _number("The line, or a range's last line."),
    "startLine": _number("A range's first line."),
    "side": {"type": "string", "enum": ["LEFT", "RIGHT"], "description": "LEFT is the old code."},
}
_REPOSITORY = {"owner": _text("The repository's owner."), "repo": _text("The repository's name.")}
_PULL = {**_REPOSITORY, "pullNumber": _number("The pull request's number.")}
_ISSUE = {**_REPOSITORY, "issue_number": _number("The pull request's number.")}
_EVENT = {"event": {"type": "string", "enum": ["APPROVE", "REQUEST_CHANGES", "COMMENT"]}}
_READINGS = {
    "get": "pulls/{}",
    "get_diff": "pulls/{}",
    "get_status": "commits/HEAD/status",
    "get_files": "pulls/{}/files",
    "get_commits": "pulls/{}/commits",
    "get_review_comments": "pulls/{}/comments",
    "get_reviews": "pulls/{}/reviews",
    "get_comments": "issues/{}/comments",
}

_Answer = Callable[[StandInForge, Json], Any]


@dataclass(frozen=True)
class _Tool:
    description: str
    parameters: Json
    answer: _Answer
    required: tuple[str, ...] = ()


def _request(forge: StandInForge, method: str, route: str, given: Json) -> Any:
    number = given.get("pullNumber") or given.get("issue_number") or forge.number
    return rest.answer(forge, method, f"repos/o/r/{route.format(number)}", given)


def _read(forge: StandInForge, given: Json) -> Any:
    if given.get("method") not in _READINGS:
        raise UnansweredError(f"its methods are {', '.join(_READINGS)}")
    found = _request(forge, "GET", _READINGS[given["method"]], given)
    return forge.diff if given["method"] == "get_diff" else found


def _pending(forge: StandInForge) -> Json:
    for review in forge.posted("review"):
        if review["state"] == "PENDING":
            return review
    raise RefusedError("No pending review found for the viewer")


def _write(forge: StandInForge, given: Json) -> Any:
    method = given.get("method")
    if method == "create":
        return _request(forge, "POST", "pulls/{}/reviews", given)
    if method not in ("submit_pending", "delete_pending"):
        raise UnansweredError("its methods are create, submit_pending and delete_pending")
    route = f"pulls/{{}}/reviews/{_pending(forge)['id']}"
    if method == "delete_pending":
        return _request(forge, "DELETE", route, given)
    return _request(forge, "POST", f"{route}/events", given)


def _with(answer: _Answer, method: str) -> _Answer:
    return lambda forge, given: answer(forge, given | {"method": method})


def _located(forge: StandInForge, given: Json) -> Json:
    kind = str(given.get("subjectType", "")).lower()
    given = given | {"start_line": given.get("startLine"), "subject_type": kind}
    return rest.inline_comment(forge, given)


def _add_to_review(forge: StandInForge, given: Json) -> Json:
    review = {"pull_request_review_id": _pending(forge)["id"]}
    return forge.post("inline", _located(forge, given) | review)


def _comment_inline(forge: StandInForge, given: Json) -> Json:
    if given.get("confirmed") is False:
        return {"success": True, "buffered": True}
    comment = _located(forge, given)
    # The action posts a comment once, though it was sent again to confirm it.
    same = [each for each in forge.posted("inline") if comment.items() <= each.items()]
    return _receipt(same[0] if same else forge.post("inline", comment))


def _update_summary(forge: StandInForge, given: Json) -> Json:
    return _receipt(forge.post("comment", {"id": 1, "body": rest.body_in(given)}))


def _receipt(posted: Json) -> Json:
    return {"success": True, "comment_id": posted["id"], "html_url": posted["html_url"]}


def _methods(*names: str) -> Json:
    return {"method": {"type": "string", "enum": list(names)}}


_IN_EVERY_RELEASE = {
    "add_comment_to_pending_review": _Tool(
        "Add a comment on a line or a file to your pending review.",
        {**_PULL, **_PLACE, **_BODY, "subjectType": {"type": "string", "enum": ["FILE", "LINE"]}},
        _add_to_review,
        ("path", "body"),
    ),
    "add_issue_comment": _Tool(
        "Comment on the pull request.",
        _ISSUE | _BODY,
        lambda forge, given: _request(forge, "POST", "issues/{}/comments", given),
        ("body",),
    ),
    "get_file_contents": _Tool(
        "Get a file, or list a folder.",
        {**_REPOSITORY, "path": _PLACE["path"], "ref": _text("A branch or a commit.")},
        lambda forge, given: forge.content(str(given.get("path", "")), given.get("ref")),
    ),
    "list_pull_requests": _Tool(
        "List the pull requests.", _REPOSITORY, lambda forge, _: [rest.pull_request(forge)]
    ),
}
SERVERS: dict[str, dict[str, _Tool]] = {
    INLINE: {
        "create_inline_comment": _Tool(
            "Comment on one line, or a range of lines, of a file in the pull request.",
            {
                **_PLACE,
                **_BODY,
                "commit_id": _text("By default, the newest commit."),
                "confirmed": {
                    "type": "boolean",
                    "description": "True for a final comment. With false it is never posted.",
                },
            },
            _comment_inline,
            ("path", "body"),
        )
    },
    SUMMARY: {
        "update_claude_comment": _Tool(
            "Replace the text of your own comment on the pull request.",
            _BODY,
            _update_summary,
            ("body",),
        )
    },
    GITHUB: {
        **_IN_EVERY_RELEASE,
        **{
            f"get_pull_request{part}": _Tool(
                f"Get the pull request's {part.replace('_', ' ').strip() or 'details'}.",
                _PULL,
                _with(_read, f"get{part}"),
            )
            for part in ("", "_diff", "_files", "_status", "_reviews", "_review_comments")
        },
        "get_issue_comments": _Tool("Get the comments.", _ISSUE, _with(_read, "get_comments")),
        "create_pending_pull_request_review": _Tool(
            "Start a review, to add comments to and then submit.", _PULL, _with(_write, "create")
        ),
        "create_and_submit_pull_request_review": _Tool(
            "Submit a review that has no inline comments.",
            _PULL | _BODY | _EVENT,
            _with(_write, "create"),
            ("body", "event"),
        ),
        "submit_pending_pull_request_review": _Tool(
            "Submit your pending review.",
            _PULL | _BODY | _EVENT,
            _with(_write, "submit_pending"),
            ("event",),
        ),
        "delete_pending_pull_request_review": _Tool(
            "Delete your pending review.", _PULL, _with(_write, "delete_pending")
        ),
    },
    GITHUB_LATER: {
        **_IN_EVERY_RELEASE,
        "pull_request_read": _Tool(
            "Get a part of the pull request.", _PULL | _methods(*_READINGS), _read, ("method",)
        ),
        "pull_request_review_write": _Tool(
            "Create, submit or delete a review. Created without `event`, it is pending.",
            _PULL | _BODY | _EVENT | _methods("create", "submit_pending", "delete_pending"),
            _write,
            ("method",),
        ),
    },
}


def main() -> None:
    """The arguments name the servers whose tools it offers."""
    forge = StandInForge.load()
    tools = {name: tool for server in sys.argv[1:] for name, tool in SERVERS[server].items()}
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" in request:
            reply = _reply(forge, tools, request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


def _reply(forge: StandInForge, tools: dict[str, _Tool], method: str, given: Json) -> Json:
    result: Json = {}
    if method == "initialize":
        result = {"protocolVersion": given["protocolVersion"], "capabilities": {"tools": {}}}
        result["serverInfo"] = {"name": "stand-in", "version": "1"}
    elif method == "tools/list":
        result = {"tools": [_listed(name, tool) for name, tool in tools.items()]}
    elif method == "tools/call" and given["name"] in tools:
        try:
            answer = tools[given["name"]].answer(forge, given.get("arguments", {}))
            text = answer if isinstance(answer, str) else json.dumps(answer)
        except (RefusedError, UnansweredError) as error:
            what = "refused" if isinstance(error, RefusedError) else "unanswered"
            forge.record({what: given["name"], "cause": str(error)})
            text, result = str(error), {"isError": True}
        result["content"] = [{"type": "text", "text": text}]
    elif method != "ping":
        return {"error": {"code": -32601, "message": "Method not found"}}
    return {"result": result}


def _listed(name: str, tool: _Tool) -> Json:
    schema = {"type": "object", "required": list(tool.required), "properties": tool.parameters}
    return {"name": name, "description": tool.description, "inputSchema": schema}
