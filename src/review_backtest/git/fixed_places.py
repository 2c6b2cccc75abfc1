"""The places that a fix changed, as they were at the commit that brought the bug in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.code.roles import role
from review_backtest.git.lines import (
    follow,
    hunks_between,
    is_distinctive,
    old_lines,
    place_in,
    squeezed,
)
from review_backtest.git.repository import History
from review_backtest.model.identity import Change
from review_backtest.model.records import CaseResult
from review_backtest.support.errors import MissingObjectError

_MOST_FILES = 40
_MOST_LINES = 500  # of one file


def fixed_lines(history: History, change: Change, fix: str) -> dict[str, set[int]]:
    """For each of the fix's files, its path after `change`, and the fixed lines' numbers."""
    places: dict[str, set[int]] = defaultdict(set)
    changed = [file for file in history.diff(fix, 0) if file.old_path]
    for path, hunks, back in _followed_back(history, change.head, fix, changed):
        lines = islice((line for hunk in hunks for line in old_lines(hunk)), _MOST_LINES)
        places[path].update(follow(max(line, 1), back)[0] for line in lines)
    for path, line in _moved_away(history, change, changed, set(places)):
        places[path].add(line)
    return dict(places)


def rewritten_lines(history: History, change: Change, fix: str) -> dict[str, list[int]]:
    """Those of `fixed_lines` that are sure: the fix replaced them, and they were there already."""
    places = {}
    changed = [file for file in source_files(history.diff(fix, 0)) if file.old_path]
    for path, hunks, back in _followed_back(history, change.head, fix, changed):
        lines = islice(
            (x for hunk in hunks if hunk.old_count for x in old_lines(hunk)), _MOST_LINES
        )
        followed = (follow(line, back) for line in lines)
        places[path] = sorted({number for number, was_there in followed if was_there})
    return places


def _followed_back(
    history: History, bug: str, fix: str, changed: Sequence[FileDiff]
) -> Iterator[tuple[str, list[Hunk], list[Hunk]]]:
    """Each file's path at `bug`, the fix's hunks in it, and those that lead back from there."""
    for position, file in enumerate(changed):
        before, name = history.commit(fix).parents[0], file.old_path or ""
        if (path := path_at(history, bug, before, name)) is None:
            continue
        if position < _MOST_FILES and file.hunks:
            yield path, file.hunks, hunks_between(history, f"{before}:{name}", f"{bug}:{path}")
        else:
            yield path, [], []


def path_at(history: History, older: str, newer: str, path: str) -> str | None:
    """What a file of `newer` was called at `older`, through any number of renames."""
    if history.read(older, path) is not None:
        return path if history.read(newer, path) is not None else None
    options = ["--follow", "--diff-filter=R", "--name-status", "-z", "--format="]
    try:
        renames = history.git("log", *options, newer, f"^{older}", "--", path).split("\0")
    except MissingObjectError:  # git compares the file with every other that a commit removed
        return None
    return next((name for name in renames[1::3] if history.read(older, name) is not None), None)


def _moved_away(
    history: History, change: Change, fix: list[FileDiff], known: set[str]
) -> list[tuple[str, int]]:
    """Lines that the bug commit added to one file, and that the fix found in another."""
    removed = {squeezed(line) for file in fix for line in file.removed if is_distinctive(line)}
    found: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for file in history.diff(change):
        for hunk in file.hunks:
            for old, new, line in hunk.numbered():
                if new and not old and (text := squeezed(line)) in removed:
                    found[text].append((file.path, new))
    return [
        places[0] for places in found.values() if len(places) == 1 and places[0][0] not in known
    ]


def faulty_files(history: History, case: CaseResult) -> list[str]:
    """The fixed files that the reviewer could see, else the files of the change that it saw."""
    if fixed := [path for path in case.files if history.read(case.bug_commit, path) is not None]:
        return fixed
    return [file.path for file in source_files(history.diff(case.change))]


def code_is_gone(history: History, commit: str) -> bool:
    """Whether no source file that this commit left is on the default branch, under any name."""
    left = [path for path in history.changed_paths(commit) if history.blob_at(commit, path)]
    paths = [path for path in left if role(path) == "source"] or left
    if not paths or any(history.blob_at(history.tip, path) for path in paths):
        return False
    try:
        return not any(place_in(history, commit, history.tip, path, None) for path in paths)
    except MissingObjectError:  # the clone lacks a file that is needed to tell a rename
        return False


def source_files(diff: Sequence[FileDiff]) -> list[FileDiff]:
    """The source files of a change or, if it has none, whatever it has."""
    return [file for file in diff if role(file.path) == "source"] or list(diff)
