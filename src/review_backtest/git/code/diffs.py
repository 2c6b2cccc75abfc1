"""Unified diffs as data."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_UNREAD_SIZE = 1_000_000  # past any limit that a caller sets
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")
_SAME_PATHS = re.compile(r'diff --git ("?)a/(.*)\1 \1b/\2\1')


@dataclass
class Hunk:
    """With a count of 0, the start is the line before the change, as git gives it."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    heading: str  # git's guess at the enclosing function
    lines: list[str] = field(default_factory=list)  # each begins with ' ', '-' or '+'
    path: str = ""  # of its file, which tells the language

    def numbered(self) -> Iterator[tuple[int | None, int | None, str]]:
        """Each line's old number, new number and text. An added line has no old number."""
        old, new = self.old_start, self.new_start
        for line in self.lines:
            in_old, in_new = line[0] != "+", line[0] != "-"
            yield old if in_old else None, new if in_new else None, line[1:]
            old, new = old + in_old, new + in_new

    @property
    def added(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] == "+"]

    @property
    def removed(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] == "-"]


@dataclass
class FileDiff:
    old_path: str | None  # None for a new file
    new_path: str | None  # None for a deleted one
    hunks: list[Hunk] = field(default_factory=list)
    unread: bool = False  # its diff is too large, so `hunks` is empty

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def added(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.added]

    @property
    def removed(self) -> list[str]:
        return [line for hunk in self.hunks for line in hunk.removed]

    @property
    def size(self) -> int:
        """How many lines it adds or removes."""
        if self.unread:
            return _UNREAD_SIZE
        return sum(line[0] != " " for hunk in self.hunks for line in hunk.lines)


def parse_diff(text: str) -> list[FileDiff]:
    """Read git's patch output. Only a newline ends a line: source can hold form feeds."""
    files: list[FileDiff] = []
    hunk = None
    for line in text.split("\n"):
        if hunk and line.startswith((" ", "+", "-")):
            hunk.lines.append(line)
        elif line.startswith("diff --git "):
            hunk = None
            same = _SAME_PATHS.fullmatch(line)
            path = unquote(f"{same[1]}{same[2]}{same[1]}") if same else None
            files.append(FileDiff(path, path))
        elif not files:
            continue
        elif found := _HUNK.match(line):
            old, old_count, new, new_count = (int(n or 1) for n in found.groups()[:4])
            hunk = Hunk(old, old_count, new, new_count, found[5], path=files[-1].path)
            files[-1].hunks.append(hunk)
        elif not hunk:
            _read_header(files[-1], line)
    return files


def files_left_by(patch: bytes) -> list[str]:
    """The files that a patch changes and does not delete, named as the file system names them."""
    return [file.new_path for file in parse_diff(os.fsdecode(patch)) if file.new_path]


def _read_header(file: FileDiff, line: str) -> None:
    if line.startswith("new file mode"):
        file.old_path = None
    elif line.startswith("deleted file mode"):
        file.new_path = None
    elif line.startswith(("rename from ", "copy from ")):
        file.old_path = unquote(line.split(" ", 2)[2])
    elif line.startswith(("rename to ", "copy to ")):
        file.new_path = unquote(line.split(" ", 2)[2])


def unquote(path: str) -> str:
    """A path as git prints it: in C quotes if it holds a quote, a tab or the like."""
    if not path.startswith('"'):
        return path
    escaped = codecs.decode(path[1:-1].encode(errors="surrogateescape"), "unicode_escape")
    return escaped.encode("latin-1").decode(errors="surrogateescape")
