"""The versions of a file, each with the lines that it changed. Read once, for many blames."""

import re
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from review_backtest.git.repository import History

# Each version is needed once, and filling git's 96 MB of cache costs a third of the time.
SMALL_CACHE = ("-c", "core.deltaBaseCacheLimit=8m")
_MAX_LOG_BYTES = 30_000_000  # of one file. Older versions are left to `git blame`
_HEAD = re.compile(rb"(\w+) (\w+)\n+:\d+ \d+ (\w+) (\w+) M\t")
_HUNK = re.compile(rb"\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Version:
    """One commit's edit of a file that was there before it. White space does not count."""

    sha: str
    parent: str
    old_blob: str
    age: int  # its place in the file's log, where children come before their parents
    hunks: list[tuple[int, int, int]]  # of each: first line, next line, and the next's old number

    def line_before(self, line: int) -> int | None:
        """A line's number in the parent, or None if this commit wrote it."""
        at = bisect_right(self.hunks, (line + 1,))
        if not at:
            return line
        _, after, after_before = self.hunks[at - 1]
        return line - after + after_before if line >= after else None


class FileVersions:
    """Those on the default branch. Safe to share between threads."""

    def __init__(self, history: History, path: str) -> None:
        self._history, self._path = history, path
        self._lock = threading.Lock()

    def back_from(self, sha: str) -> Iterator[Version]:
        """The edits that led to the file at a commit, newest first.

        They end early at a content that a merge or a rename made, or that the branch never had.
        """
        with self._lock:
            by_blob = self._by_blob
        blob = self._history.blob_at(sha, self._path) or ""
        made = iter(by_blob.get(blob, []))
        if blob in self._brought_back:  # by a revert, which may be later than `sha`
            made = (x for x in made if self._history.is_ancestor(x.sha, sha))
        version = next(made, None)
        while version:
            yield version
            older = by_blob.get(version.old_blob, [])
            version = next((x for x in older if x.age > version.age), None)

    @cached_property
    def _brought_back(self) -> set[str]:
        """The contents that the file had more than once."""
        by_blob = self._by_blob
        return {blob for blob, made in by_blob.items() if len(made) > 1} | {
            version.old_blob
            for made in by_blob.values()
            for version in made
            if any(x.age < version.age for x in by_blob.get(version.old_blob, [])[:1])
        }

    @cached_property
    def _by_blob(self) -> dict[str, list[Version]]:
        options = ["--no-merges", "--no-renames", "--topo-order", "--raw", "--no-abbrev", "-p"]
        options += ["-U0", "-w", "--no-ext-diff", "--format=%x00%H %P", self._history.tip]
        log = self._history.git_start(
            *SMALL_CACHE, "log", *options, "--", self._path, most=_MAX_LOG_BYTES
        )
        entries = (b"\n" + log).split(b"\n\0")[1:]
        found: dict[str, list[Version]] = defaultdict(list)
        for age, entry in enumerate(entries[:-1] if len(log) == _MAX_LOG_BYTES else entries):
            if (head := _HEAD.match(entry)) and b"\nBinary files " not in entry:
                sha, parent, old, new = map(bytes.decode, head.groups())
                hunks = list(map(_span, _HUNK.findall(entry)))
                found[new].append(Version(sha, parent, old, age, hunks))
        return found


def _span(numbers: tuple[bytes, ...]) -> tuple[int, int, int]:
    old, old_count, new, new_count = (int(number or 1) for number in numbers)
    first = new + (not new_count)
    return first, first + new_count, old + (old_count or 1)
