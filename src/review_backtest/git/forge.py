"""What GitHub or GitLab knows of a pull request, asked through the user's own `gh` or `glab`."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from urllib.parse import quote

from review_backtest.git.clone import Clone
from review_backtest.git.origin import Origin, origin_of
from review_backtest.support import processes
from review_backtest.support.errors import BacktestError

TIMEOUT = 60
MAX_ISSUES = 3
# Neither program is to ask a question, or to call any server but the forge.
_QUIET = {
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
}
_PULL_REQUEST = f"""
fragment told on PullRequest {{
  number title body mergedAt lastEditedAt mergeCommit {{ oid }}
  commits(last: 100) {{ totalCount nodes {{ commit {{ message }} }} }}
  closingIssuesReferences(first: {MAX_ISSUES}) {{ nodes {{ title body }} }}
  timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {{
    nodes {{ ... on RenamedTitleEvent {{ createdAt }} }}
  }}
}}"""


@dataclass(frozen=True)
class Merged:
    """A merged pull request, as the forge tells it today."""

    number: int
    landed: str
    subjects: Sequence[str]  # of its commits; empty if there are too many to list
    title: str
    body: str
    title_is_later: bool  # it was edited after the merge
    body_is_later: bool
    issues: Sequence[str]  # the text of those that it closed


class Forge(Protocol):
    def merged(self, number: int) -> Merged | None: ...

    def merged_with(self, sha: str) -> Merged | None: ...

    def issue(self, number: int) -> str | None: ...


def open_forge(clone: Clone) -> Forge:
    """The forge of the clone's `origin`. Raises BacktestError if it cannot be asked."""
    if not (origin := origin_of(clone)):
        raise BacktestError(
            "--forge asks about the clone's `origin`, which is on no forge. Set it."
        )
    host = origin.host
    if "gitlab" in host or ("github" not in host and not _has_login(clone, "gh", host)):
        if "gitlab" in host or _has_login(clone, "glab", host):
            return _GitLab(clone, origin)
        raise BacktestError(
            f"--forge needs `gh` or `glab`, logged in to {host}. "
            "Run `gh auth login` or `glab auth login`."
        )
    return _GitHub(clone, origin)


class _GitHub:
    def __init__(self, clone: Clone, origin: Origin) -> None:
        named = "." in origin.host and "GH_HOST" not in os.environ
        self._clone, self._host = clone, ["--hostname", origin.host] if named else []
        # Left to itself, `gh` would choose a remote named `upstream`.
        owner, name = f"/{os.environ.get('GH_REPO') or origin.path}".split("/")[-2:]
        self._names = ["-f", f"owner={owner}", "-f", f"name={name}"]
        if not self._ask("id"):
            raise BacktestError("`gh` does not find this repository. Check `gh auth status`.")

    def merged(self, number: int) -> Merged | None:
        with _understood("gh"):
            return self._merged(self._ask(f"pullRequest(number: {number}) {{ ...told }}"))

    def merged_with(self, sha: str) -> Merged | None:
        wanted = "associatedPullRequests(first: 10) { nodes { ...told } }"
        with _understood("gh"):
            commit = self._ask(f'object(oid: "{sha}") {{ ... on Commit {{ {wanted} }} }}')
            pulls = commit["associatedPullRequests"]["nodes"] if commit else []
            merged = [pull for pull in pulls if pull["mergedAt"]]
            return self._merged(min(merged, key=lambda pull: pull["mergedAt"], default=None))

    def issue(self, number: int) -> str | None:
        with _understood("gh"):
            issue = self._ask(f"issue(number: {number}) {{ title body }}")
            return _text(issue["title"], issue["body"]) if issue else None

    def _merged(self, pull: Any) -> Merged | None:
        if not pull or not pull["mergedAt"] or not pull["mergeCommit"]:
            return None
        commits, renames = pull["commits"], pull["timelineItems"]["nodes"]
        subjects = [x["commit"]["message"].partition("\n")[0] for x in commits["nodes"]]
        issues = filter(None, pull["closingIssuesReferences"]["nodes"])
        return Merged(
            number=int(pull["number"]),
            landed=pull["mergeCommit"]["oid"],
            subjects=subjects if len(subjects) == commits["totalCount"] else [],
            title=pull["title"],
            body=pull["body"] or "",
            title_is_later=any(_after(x["createdAt"], pull["mergedAt"]) for x in renames),
            body_is_later=_after(pull["lastEditedAt"], pull["mergedAt"]),
            issues=[_text(x["title"], x["body"]) for x in issues],
        )

    def _ask(self, field: str) -> Any:
        """One field of the repository, or None if there is no such thing."""
        query = "query($owner: String!, $name: String!) { repository(owner: $owner, name: $name) "
        query += f"{{ {field} }} }}" + _PULL_REQUEST * ("...told" in field)
        done = _run(
            self._clone, "gh", "api", "graphql", *self._host, *self._names, "-f", f"query={query}"
        )
        with _understood("gh", done):
            answer = json.loads(done.stdout)
            if any(error.get("type") != "NOT_FOUND" for error in answer.get("errors", ())):
                raise ValueError
            return (answer["data"]["repository"] or {}).get(field.partition("(")[0])


class _GitLab:
    def __init__(self, clone: Clone, origin: Origin) -> None:
        # Like `gh`, it would choose `upstream`.
        self._clone, self._project = clone, quote(origin.path, safe="")
        named = "GITLAB_HOST" not in os.environ and _has_login(clone, "glab", origin.host)
        self._host = ["--hostname", origin.host] if named and "." in origin.host else []
        if not self._ask(""):
            raise BacktestError("`glab` does not find this project. Check `glab auth status`.")

    def merged(self, number: int) -> Merged | None:
        with _understood("glab"):
            return self._merged(self._ask(f"/merge_requests/{number}"))

    def merged_with(self, sha: str) -> Merged | None:
        with _understood("glab"):
            pulls = self._ask(f"/repository/commits/{sha}/merge_requests") or []
            merged = [pull for pull in pulls if pull["merged_at"]]
            return self._merged(min(merged, key=lambda pull: pull["merged_at"], default=None))

    def issue(self, number: int) -> str | None:
        with _understood("glab"):
            issue = self._ask(f"/issues/{number}")
            return _text(issue["title"], issue["description"]) if issue else None

    def _merged(self, pull: Any) -> Merged | None:
        if not pull or not pull["merged_at"]:
            return None
        commits, issues, notes = (
            self._ask(f"/merge_requests/{int(pull['iid'])}/{part}?per_page=100") or []
            for part in ("commits", "closes_issues", "notes")
        )
        # GitLab tells of an edit only in a note. They come newest first.
        later = [x for x in notes if _after(x["created_at"], pull["merged_at"])]
        edits = " ".join(x["body"] for x in later if x["system"])
        unseen = len(later) == 100
        return Merged(
            number=int(pull["iid"]),
            landed=pull["merge_commit_sha"] or pull.get("squash_commit_sha") or pull["sha"],
            subjects=[x["message"].partition("\n")[0] for x in commits] * (len(commits) < 100),
            title=pull["title"],
            body=pull["description"] or "",
            title_is_later=unseen or "changed title" in edits,
            body_is_later=unseen or "changed the description" in edits,
            issues=[_text(x["title"], x.get("description")) for x in issues[:MAX_ISSUES]],
        )

    def _ask(self, path: str) -> Any:
        done = _run(self._clone, "glab", "api", *self._host, f"projects/{self._project}{path}")
        if done.code and "404" in done.stderr:
            return None
        with _understood("glab", done):
            if done.code:
                raise ValueError
            return json.loads(done.stdout)


def _has_login(clone: Clone, program: str, host: str) -> bool:
    where = ["--hostname", host] if "." in host else []
    return bool(shutil.which(program)) and not _run(clone, program, "auth", "status", *where).code


def _run(clone: Clone, *argv: str) -> processes.Finished:
    try:
        return processes.run(argv, cwd=clone.root, env={**os.environ, **_QUIET}, timeout=TIMEOUT)
    except processes.ProcessError as error:
        raise BacktestError(f"--forge needs `{argv[0]}`: {error}.") from None


@contextmanager
def _understood(program: str, done: processes.Finished | None = None) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError):
        cause = done.complaint if done else "its answer has an unknown shape"
        remedy = f"Check `{program} auth status`, or leave out --forge."
        raise BacktestError(f"`{program}` could not ask the forge: {cause}. {remedy}") from None


def _after(moment: str | None, merge: str) -> bool:
    return moment is not None and datetime.fromisoformat(moment) > datetime.fromisoformat(merge)


def _text(title: str, body: str | None) -> str:
    return f"{title}\n\n{body or ''}".strip()
