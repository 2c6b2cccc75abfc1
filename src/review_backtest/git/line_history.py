"""Following cited code through later commits, renames and moves to other files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.roles import role
from review_backtest.git.later import LaterHistory, Touch
from review_backtest.git.lines import find_added, follow, hunks_between, is_distinctive

_MOST_LINES = 8  # of a long range, this many are followed
_MOST_MOVES = 5
_MOVE_FILES = 60  # a commit that is searched for moved code changes no more files than this


@dataclass(frozen=True)
class TrackedLines:
    """Where the cited lines are in one version of a file."""

    lines: tuple[int, ...]
    alive: tuple[bool, ...]  # a line that is gone marks the spot where it was


@dataclass(frozen=True)
class Step:
    """A later commit's change to the cited file, and where the cited lines were before it."""

    sha: str
    diff: FileDiff
    before: TrackedLines


@dataclass
class LineHistory:
    steps: list[Step] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)  # every name that the code has lived under


def line_history(
    later: LaterHistory, order: Mapping[str, int], start: str, path: str, lines: Sequence[int]
) -> LineHistory:
    """Every change to a file of `start`. `order` ranks the loaded later commits, parents first."""
    stride = -(-len(lines) // _MOST_LINES) or 1
    followed = tuple(lines[::stride])
    walker = _Walker(later, order)
    walker.pending.append(
        (-1, path, f"{start}:{path}", TrackedLines(followed, (True,) * len(followed)))
    )
    while walker.pending:
        walker.walk(*walker.pending.pop(0))
    walker.found.steps.sort(key=lambda step: order[step.sha])
    return walker.found


class _Walker:
    """Places are kept by blob, so that each branch moves them by its own changes."""

    def __init__(self, later: LaterHistory, order: Mapping[str, int]) -> None:
        self.later = later
        self.order = order
        self.found = LineHistory()
        self.pending: list[tuple[int, str, str, TrackedLines]] = []
        self.moves = 0

    def walk(self, since: int, path: str, blob: str, place: TrackedLines) -> None:
        if path in self.found.paths:
            return
        self.found.paths.append(path)
        order = self.order
        touches = [t for t in self.later.touches.get(path, ()) if order.get(t.sha, -1) > since]
        touches = sorted((t for t in touches if t.old_blob.strip("0")), key=lambda t: order[t.sha])
        known = {blob: place}
        for touch, diff in zip(touches, self.later.edits(touches), strict=True):
            if touch.old_blob not in known:  # the start, or what a merge made
                known[touch.old_blob] = self._carried(known[blob], blob, touch.old_blob)
            before = known[touch.old_blob]
            after = _moved(before, diff)
            self.found.steps.append(Step(touch.sha, diff, before))
            if touch.new_path != path:
                self.pending.append((order[touch.sha], touch.new_path, touch.new_blob, after))
            if sum(after.alive) * 2 < sum(before.alive) or touch.deletes:
                self._look_elsewhere(touch, diff, before)
            if not touch.deletes:
                blob, known[touch.new_blob] = touch.new_blob, after

    def _carried(self, place: TrackedLines, old: str, new: str) -> TrackedLines:
        if not place.lines:
            return place
        return _moved(place, FileDiff(None, None, hunks_between(self.later.history, old, new)))

    def _look_elsewhere(self, touch: Touch, diff: FileDiff, before: TrackedLines) -> None:
        """Go on in the file to which this commit moved the lines, if it did."""
        if (
            self.moves >= _MOST_MOVES
            or not 1 < len(self.later.commits[touch.sha].paths) <= _MOVE_FILES
        ):
            return
        cited = {line for line, alive in zip(before.lines, before.alive, strict=True) if alive}
        texts = [
            text
            for hunk in diff.hunks
            for old, _, text in hunk.numbered()
            if old in cited and is_distinctive(text)
        ]
        for file in self.later.patches([touch.sha])[0] if texts else ():
            if file.path == touch.new_path or role(file.path) != role(touch.old_path):
                continue
            lines = tuple(filter(None, (find_added(text, file.hunks) for text in texts)))
            if len(lines) * 2 >= len(texts):
                place = TrackedLines(lines, (True,) * len(lines))
                blob = f"{touch.sha}:{file.path}"
                self.pending.append((self.order[touch.sha], file.path, blob, place))
                self.moves += 1
                return


def _moved(place: TrackedLines, diff: FileDiff) -> TrackedLines:
    moved = [follow(line, diff.hunks) for line in place.lines]
    alive = (was and lives for was, (_, lives) in zip(place.alive, moved, strict=True))
    return TrackedLines(tuple(line for line, _ in moved), tuple(alive))
