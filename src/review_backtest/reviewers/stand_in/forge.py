"""The pull request, and what has been posted to it. Both are kept in files of the stage."""

import json
import os
import random
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

Json = dict[str, Any]

REVIEWER = "github-actions[bot]"
LOG = "reviews/.posted.jsonl"  # every agent may write in reviews/
_STATUSES = {"A": "added", "D": "removed", "R": "renamed"}


class UnansweredError(Exception):
    """GitHub could answer this, and the stand-in cannot."""


class RefusedError(Exception):
    """GitHub or `gh` would refuse this too."""


@dataclass
class StandInForge:
    stage: str
    repository: str  # OWNER/NAME
    number: int
    title: str
    body: str
    base_branch: str
    head_branch: str
    base: str | None
    head: str
    may_post: bool = True  # whether the job's token can write

    @classmethod
    def load(cls) -> "StandInForge":
        return cls(**json.loads((Path(__file__).parents[1] / "forge.json").read_bytes()))

    @property
    def url(self) -> str:
        return f"https://github.com/{self.repository}/pull/{self.number}"

    @cached_property
    def diff(self) -> str:
        return os.fsdecode(Path(self.stage, "change.diff").read_bytes())

    @cached_property
    def commits(self) -> list[Json]:
        """Oldest first."""
        log = self.git("log", "-z", "--reverse", "--format=%H%n%aN%n%aE%n%ad%n%B", *self.range)
        names = ("sha", "name", "email", "date", "message")
        entries = (entry.split("\n", 4) for entry in log.split("\0") if entry)
        return [dict(zip(names, map(str.strip, entry), strict=True)) for entry in entries]

    @property
    def range(self) -> list[str]:
        return [f"{self.base}..{self.head}"] if self.base else ["-1", self.head]

    @property
    def author(self) -> str:
        """A clone has no logins, so this is the author's name in the form of one."""
        return "-".join(re.findall(r"\w+", self.commits[-1]["name"].lower())) or "author"

    @cached_property
    def files(self) -> list[Json]:
        """As the REST API lists them."""
        options = ("-r", "-z", "-M", "--root", "--no-commit-id", "--name-status")
        sides = filter(None, (self.base, self.head))
        words = iter(self.git("diff-tree", *options, *sides).split("\0")[:-1])
        patches: dict[str, str] = {}  # a file that changes its type has one header twice
        for section in f"\n{self.diff}".removesuffix("\n").split("\ndiff --git ")[1:]:
            _, mark, hunks = section.partition("\n@@")
            patches[section.partition("\n")[0]] = mark[1:] + hunks
        files = []
        for status in words:
            file: Json = {"previous_filename": next(words)} if status[0] == "R" else {}
            file |= {"filename": next(words), "status": _STATUSES.get(status[0], "modified")}
            # The diff has the same order, but may lack generated files.
            header = next(iter(patches), "")
            patch = patches.pop(header) if _is_header_of(header, file["filename"]) else ""
            added, deleted = patch.count("\n+"), patch.count("\n-")
            file |= {"additions": added, "deletions": deleted, "changes": added + deleted}
            files.append(file | ({"patch": patch} if patch else {}))
        return files

    def total(self, key: str) -> int:
        return sum(file[key] for file in self.files)

    def content(self, path: str, ref: object = None) -> str:
        """A file, or a folder's names, in the change or before it."""
        is_base = self.base and str(ref).removeprefix("refs/heads/") in (
            self.base_branch,
            self.base,
        )
        try:
            return self.git("show", f"{self.base if is_base else self.head}:{path.strip('/')}")
        except UnansweredError:
            raise RefusedError("Not Found (HTTP 404)") from None

    def git(self, *args: str) -> str:
        done = subprocess.run(
            ["git", "-c", "log.date=format-local:%Y-%m-%dT%H:%M:%SZ", *args],
            cwd=Path(self.stage, "workspace"),
            env={**os.environ, "TZ": "UTC"},
            capture_output=True,
            check=False,
        )
        if done.returncode:
            raise UnansweredError(done.stderr.decode(errors="replace").strip())
        return done.stdout.decode(errors="replace")

    def post(self, kind: str, comment: Json) -> Json:
        """Add a `comment`, an `inline` comment or a `review`. An earlier one's id replaces it."""
        if not self.may_post:
            raise RefusedError("Resource not accessible by integration (HTTP 403)")
        number, date = random.randrange(10**8, 10**9), self.commits[-1]["date"]
        anchor = {"comment": "issuecomment-", "inline": "discussion_r"}.get(
            kind, "pullrequestreview-"
        )
        added = {"id": number, "user": {"login": REVIEWER, "type": "Bot"}, "created_at": date}
        comment = added | {"html_url": f"{self.url}#{anchor}{number}"} | comment
        self.record({"kind": kind, "posted": comment})
        return comment

    def posted(self, *kinds: str) -> list[Json]:
        """What stands now. A deleted comment has no body."""
        entries = (entry for entry in self.log() if entry.get("kind") in kinds)
        latest = {entry["posted"]["id"]: entry["posted"] for entry in entries}
        return [comment for comment in latest.values() if comment["body"] is not None]

    def record(self, entry: Json) -> None:
        # One unbuffered write, since subagents post at the same time.
        with Path(self.stage, LOG).open("ab", buffering=0) as log:
            log.write(f"{json.dumps(entry)}\n".encode())

    def log(self) -> list[Json]:
        path = Path(self.stage, LOG)
        return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []


def _is_header_of(header: str, name: str) -> bool:
    if header.endswith('"'):  # git quotes an unusual name, with the escapes of C
        header = os.fsencode(header[:-1]).decode("unicode_escape")
        return header.encode("latin-1").decode(errors="replace").endswith(f'"b/{name}')
    return os.fsencode(header).decode(errors="replace").endswith(f" b/{name}")
