"""Which commit wrote a line, looking through commits that only reformatted, renamed or moved it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial

from review_backtest.git.code.carried import Carried, renamed_names
from review_backtest.git.code.diffs import FileDiff, parse_diff, unquote
from review_backtest.git.code.roles import role
from review_backtest.git.repository import MOST_OPEN, History
from review_backtest.git.versions import SMALL_CACHE, FileVersions

MAX_COSMETIC_COMMITS = 6  # in a row, over one line
MAX_FILES_OF_A_MOVE = 300
_CHUNK = re.compile(
    r"^(\w{40,64}) (\d+) (\d+) (\d+)\n(?:.*\n)*?(?:previous (\w+) (.*)\n)?filename (.*)\n", re.M
)
_Asked = dict[str, dict[int, set[int]]]  # path, line there: the lines that it became


@dataclass(frozen=True)
class FileEdit:
    """One commit's change to one file."""

    sha: str
    path: str
    parent: str | None  # None, like `old_path`, where the file begins
    old_path: str | None


@dataclass
class Authorship:
    """Who wrote the lines that were asked about, and who only carried them along."""

    wrote: dict[FileEdit, set[int]] = field(default_factory=lambda: defaultdict(set))
    preceded: dict[FileEdit, set[int]] = field(default_factory=lambda: defaultdict(set))
    carried: dict[FileEdit, set[int]] = field(default_factory=lambda: defaultdict(set))


def blame(
    history: History, sha: str, path: str, lines: Collection[int], *, exact: bool = False
) -> dict[FileEdit, dict[int, int]]:
    """For each commit that last changed some of `lines`: their numbers now, to theirs then."""
    found: dict[FileEdit, dict[int, int]] = defaultdict(dict)
    asked = {line: line for line in lines}  # its number at `sha`, to that which was asked about
    # Git would read the file's whole history again for each fix, so it is left the hard parts.
    for version in _versions_in(history)(path).back_from(sha) if asked and not exact else ():
        older = {}
        for line, now in asked.items():
            if before := version.line_before(line):
                older[before] = now
            else:
                found[FileEdit(version.sha, path, version.parent, path)][now] = line
        asked, sha = older, version.parent
        if not asked:
            break
    for edit, numbers in _git_blame(history, sha, path, asked, exact).items():
        found[edit].update((asked[line], then) for line, then in numbers.items())
    return found


@lru_cache(maxsize=MOST_OPEN)
def _versions_in(history: History) -> Callable[[str], FileVersions]:
    return lru_cache(maxsize=256)(partial(FileVersions, history))


def _git_blame(
    history: History, sha: str, path: str, lines: Collection[int], exact: bool
) -> dict[FileEdit, dict[int, int]]:
    if not lines:
        return {}
    options = [f"-L{first},{last}" for first, last in _runs(lines)] + ([] if exact else ["-w"])
    answer = history.git(*SMALL_CACHE, "blame", "--incremental", *options, sha, "--", path)
    found: dict[FileEdit, dict[int, int]] = defaultdict(dict)
    for origin, then, now, count, parent, old_path, name in _CHUNK.findall(answer):
        change = FileEdit(origin, unquote(name), parent or None, unquote(old_path) or None)
        found[change].update((int(now) + at, int(then) + at) for at in range(int(count)))
    return found


def authorship(
    history: History,
    sha: str,
    path: str,
    lines: Collection[int],
    closely: Collection[int],
    edited: Collection[int],
) -> Authorship:
    """Blame `lines`, following those in `closely` through cosmetic changes.

    Those in `edited` are followed one real edit further, to who wrote the version before.
    """
    found = Authorship()
    pending = [(sha, path, {line: {line} for line in lines}, MAX_COSMETIC_COMMITS, found.wrote)]
    while pending:
        sha, path, asked, hops, credit = pending.pop()
        latest = credit is found.wrote
        for change, numbers in blame(history, sha, path, asked).items():
            follow = hops and any(line in closely for now in numbers for line in asked[now])
            carried = _carried_in(history)(change) if follow else None
            same: _Asked = defaultdict(lambda: defaultdict(set))
            earlier: _Asked = defaultdict(lambda: defaultdict(set))
            for now, then in numbers.items():
                sources = carried.sources(then) if carried else []
                (found.carried if sources else credit)[change] |= asked[now]
                for old_path, line in sources:
                    same[old_path][line] |= asked[now]
                wanted = latest and not sources and asked[now].intersection(edited)
                if wanted and carried and (place := carried.forerunner(then)):
                    earlier[place[0]][place[1]] |= wanted
            for older, goes_to in ((same, credit), (earlier, found.preceded)):
                for old_path, old_lines in older.items():
                    parent = change.parent or history.commit(change.sha).parents[0]
                    pending.append((parent, old_path, old_lines, hops - 1, goes_to))
    return found


@lru_cache(maxsize=MOST_OPEN)
def _carried_in(history: History) -> Callable[[FileEdit], Carried | None]:
    """The fixes to one file keep meeting the same earlier edits, so these are remembered."""
    return lru_cache(maxsize=512)(partial(_carried, history))


def _carried(history: History, change: FileEdit) -> Carried | None:
    if change.parent is None or change.old_path is None:
        return _moved_in(history, change)
    before, after = f"{change.parent}:{change.old_path}", f"{change.sha}:{change.path}"
    files = parse_diff(history.git("diff", "--no-ext-diff", "-U2", before, after, "--"))
    if not files:
        return None
    file = FileDiff(change.old_path, change.path, files[0].hunks)
    old = history.read(change.parent, change.old_path) or ""
    new = history.read(change.sha, change.path) or ""
    return Carried(file, [file], renamed_names(file, old, new))


def _moved_in(history: History, change: FileEdit) -> Carried | None:
    """A new file can be a split, or a rename that git missed because each line was reformatted."""
    if not history.commit(change.sha).parents:
        return None
    if len(changed_paths(history, [change.sha])[change.sha]) > MAX_FILES_OF_A_MOVE:
        return None
    files = history.diff(change.sha, 0)
    new = next((file for file in files if file.new_path == change.path), None)
    others = [file for file in files if file is not new and role(file.path) != "generated"]
    return Carried(new, others, set()) if new else None


def changed_paths(history: History, commits: Iterable[str]) -> dict[str, list[str]]:
    """The paths that each commit changed, against its first parent."""
    options = ["--name-only", "--no-renames"]
    return {
        sha: [unquote(line) for line in text.split("\n") if line]
        for sha, text in _each_commit(history, commits, options)
    }


def changes_to(
    history: History, commits: Iterable[str], paths: Collection[str], context: int = 0
) -> dict[str, list[FileDiff]]:
    """Each commit's diff of these paths alone."""
    options = ["-p", f"-U{context}", "-M", "--no-ext-diff", "--", *sorted(paths)]
    return {sha: parse_diff(text) for sha, text in _each_commit(history, commits, options)}


def _each_commit(
    history: History, commits: Iterable[str], options: list[str]
) -> list[tuple[str, str]]:
    # One process for all of them. No path or diff line can begin with a NUL.
    common = ["--stdin", "--always", "--root", "-r", "--diff-merges=first-parent"]
    stdin = "".join(f"{sha}\n" for sha in commits)
    answer = history.git("diff-tree", *common, "--format=%x00%H", *options, stdin=stdin)
    parts = re.split(r"(?m)^\0(\w+)\n", answer)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def _runs(lines: Collection[int]) -> list[tuple[int, int]]:
    firsts = sorted(line for line in lines if line - 1 not in lines)
    lasts = sorted(line for line in lines if line + 1 not in lines)
    return list(zip(firsts, lasts, strict=True))
