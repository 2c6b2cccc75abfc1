"""The edit between two versions of a reviewer: its settings and its files."""

import difflib
from dataclasses import dataclass
from itertools import accumulate

import yaml

from review_backtest.model.run import ReviewerInfo
from review_backtest.project.folders import Project
from review_backtest.reports.diffs import ShownDiff, show_diff
from review_backtest.reviewers.snapshot import Snapshot, load_snapshot
from review_backtest.running.privacy import Scrubber
from review_backtest.support.errors import BacktestError

MAX_CHARACTERS = 100_000  # of the whole diff
MAX_LINES = 3000  # of one file, as difflib's time grows faster than its input
_SETTINGS = "its settings in config.yaml"


@dataclass(frozen=True)
class ReviewerEdit:
    base: str  # the two versions
    new: str
    diff: ShownDiff | None = None  # None if a version is no longer stored
    unshown: tuple[str, ...] = ()  # changed files that are binary or too long


def reviewer_edit(project: Project, base: ReviewerInfo, new: ReviewerInfo) -> ReviewerEdit:
    try:
        before, after = (load_snapshot(project, x.name, x.version) for x in (base, new))
    except BacktestError:  # its kind came from a plugin that is not installed now
        before = after = None
    if not (before and after):
        return ReviewerEdit(base.version, new.version)
    olds, news = _contents(before), _contents(after)
    lines: list[str] = []
    unshown, size = [], 0
    for name in dict.fromkeys([*news, *olds]):
        if olds.get(name) == news.get(name):
            continue
        sides = [contents.get(name, b"") for contents in (olds, news)]
        if size < MAX_CHARACTERS and (changed := _file_diff(name, sides)):
            lines += changed
            size += sum(map(len, changed))
        else:
            unshown.append(name)
    kept = sum(total <= MAX_CHARACTERS for total in accumulate(map(len, lines)))
    cut = [f"[{len(lines) - kept:,} more lines are not shown]"] * (kept < len(lines))
    text = "\n".join([*lines[:kept], *cut])
    for snapshot in (before, after):
        text = Scrubber(project, snapshot.config).without_secrets(text)
    return ReviewerEdit(base.version, new.version, show_diff(text), tuple(unshown))


def _contents(snapshot: Snapshot) -> dict[str, bytes]:
    settings = yaml.safe_dump(dict(snapshot.config), allow_unicode=True, width=MAX_CHARACTERS)
    return {_SETTINGS: settings.encode()} | {k: x.content for k, x in snapshot.files.items()}


def _file_diff(name: str, sides: list[bytes]) -> list[str]:
    if any(b"\0" in side or len(side.splitlines()) > MAX_LINES for side in sides):
        return []
    old, new = ([x.decode(errors="replace") for x in side.splitlines()] for side in sides)
    hunks = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    path = name.replace("\n", " ")
    return [f"diff --git a/{path} b/{path}", *hunks] if hunks else []
