"""The commits after a case's bug commit, and what became of the code that a finding cites."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from review_backtest.git.change_names import names_of, newest_commits_of
from review_backtest.git.code.diffs import Hunk
from review_backtest.git.later import HORIZON, LaterHistory
from review_backtest.git.line_history import Step, line_history
from review_backtest.git.lines import distance, find_added, is_distinctive, old_lines, squeezed
from review_backtest.git.messages import prose, reverted_by
from review_backtest.git.repository import History
from review_backtest.model.records import Finding, SuiteCase
from review_backtest.scoring.forward.concern import Concern
from review_backtest.scoring.forward.edits import EditKinds
from review_backtest.scoring.forward.messages import MessageIndex, Messages, Rarity
from review_backtest.scoring.forward.named_lines import NamedLines
from review_backtest.scoring.match.known_bug import cited_lines, source_lines
from review_backtest.support.shelf import Shelf
from review_backtest.support.words import weights

_REACH = 30  # lines: a hunk further from the cited code counts only through its commit's message
_DETAIL = 0.4  # the worth of a term after a finding's first sentence
_TOPIC = 0.5  # and of one that the change or its known bug uses too


@dataclass(frozen=True)
class _Nearby:
    hunk: Hunk
    gap: int
    rewrites: bool  # a cited line, which does not just reappear elsewhere


@dataclass
class Site:
    """The code that a finding cites, and what became of it."""

    steps: dict[str, Step] = field(default_factory=dict)
    nearby: dict[str, list[_Nearby]] = field(default_factory=dict)  # parents first
    unchanged: bool = False  # the cited lines all stand at the tip
    paths: Sequence[str] = ()  # every file that they have been in


class Archive:
    """What has been read of one repository's later commits, for all of its cases."""

    def __init__(self, history: History, shelf: Shelf) -> None:
        self.later = LaterHistory(history, shelf)
        self.index, self.kinds = MessageIndex(shelf), EditKinds(shelf)

    def commits_after(self, case: SuiteCase, after: Sequence[str]) -> list[str]:
        """Those that can validate the case's findings, in order."""
        fix = self.later.parts(case.fix_commit) if case.fix_commit else []
        return list(dict.fromkeys([*after[:HORIZON], *fix]))

    def read(self, shas: Sequence[str]) -> Messages:
        self.index.add(self.later.load(shas))
        return Messages(self.index, shas)


class Future:
    """The commits after one case's bug commit."""

    def __init__(self, archive: Archive, case: SuiteCase, shas: Sequence[str]) -> None:
        self.later = later = archive.later
        self.case, self.kinds = case, archive.kinds
        self.fix = later.parts(case.fix_commit) if case.fix_commit else []
        self.order = {sha: position for position, sha in enumerate(shas)}
        self.messages, self.rarity = archive.read(shas), Rarity(archive.index, shas)
        reviewed = newest_commits_of(later.history, case.change)
        names = names_of(case.change, reviewed)
        self.citing = [sha for sha in shas if names.search(later.commits[sha].message)]
        words = case.change.title, case.change.body, *(commit.message for commit in reviewed)
        self._topic = weights("\n".join([case.title, case.description, *map(prose, words)]))
        self._named_lines = NamedLines(later.history.diff(case.change))
        self._sites: dict[tuple[str | None, range], Site] = {}

    @cached_property
    def undone(self) -> set[str]:
        """Later commits that cancel each other out. A revert can itself be reverted."""
        named: dict[str, str] = {}
        pairs = []
        for commit in map(self.later.commits.__getitem__, self.order):
            pairs += [(commit.sha, named[x]) for x in reverted_by(commit.message) if x in named]
            named[commit.sha[:7]] = named[commit.subject] = commit.sha
        reverted: set[str] = set()
        for revert, target in reversed(pairs):
            if revert not in reverted:
                reverted.add(target)
        return reverted | {revert for revert, _ in pairs}

    def placed(self, finding: Finding) -> Finding:
        """One that cites no line gets the line of the change that is most like its words."""
        if finding.line:
            return finding
        closest = self._named_lines.closest(finding.text)
        path = finding.path or next(iter(closest), None)
        return finding.model_copy(update={"path": path, "line": closest.get(path or "")})

    def site(self, finding: Finding) -> Site:
        place = finding.path, cited_lines(finding)
        if place not in self._sites:
            self._sites[place] = self._follow(*place)
        return self._sites[place]

    def _follow(self, path: str | None, cited: range) -> Site:
        history, start = self.later.history, self.case.bug_commit
        if not path or not (source := source_lines(history, start, path)):
            return Site()
        lines = [line for line in cited if line <= len(source)]
        telling = [line for line in lines if is_distinctive(source[line - 1])]
        found = line_history(self.later, self.order, start, path, telling or lines)
        now = {
            squeezed(x) for name in found.paths for x in source_lines(history, history.tip, name)
        }
        unchanged = bool(telling) and all(squeezed(source[line - 1]) in now for line in telling)
        nearby = {step.sha: near for step in found.steps if (near := _nearby(step))}
        return Site({step.sha: step for step in found.steps}, nearby, unchanged, found.paths)

    def worth(self, text: str) -> dict[str, float]:
        """What sharing each term adds to a likeness: most for those that are this concern's own."""
        said = self.rarity.worth(weights(text))
        headline = weights(re.split(r"\n|。|\.\s", text.strip(), maxsplit=1)[0])
        stressed = {t: value * (1 if t in headline else _DETAIL) for t, value in said.items()}
        scale = math.hypot(*said.values()) / (math.hypot(*stressed.values()) or 1)
        return {t: v * scale * (_TOPIC if t in self._topic else 1) for t, v in stressed.items()}

    def concern(self, finding: Finding, text: str) -> Concern:
        """That of `text`, at the finding's place."""
        source = source_lines(self.later.history, self.case.bug_commit, finding.path)
        return Concern(finding, text, source)

    def changes_to_files_like(self, concern: Concern) -> Iterator[tuple[str, list[str]]]:
        """The files of the change, the most like the concern first, each with its later commits."""
        for path in self._named_lines.closest(concern.text):
            later = (x.sha for x in self.later.touches.get(path, ()) if x.sha in self.order)
            yield path, sorted(later, key=self.order.__getitem__)


def _nearby(step: Step) -> list[_Nearby]:
    place, hunks = step.before, step.diff.hunks
    cited = [line for line, alive in zip(place.lines, place.alive, strict=True) if alive]
    found = []
    for hunk in hunks if place.lines else ():
        if (gap := distance(place.lines, old_lines(hunk))) <= _REACH:
            offsets = (line - hunk.old_start for line in cited)
            gone = (hunk.lines[at][1:] for at in offsets if 0 <= at < hunk.old_count)
            found.append(_Nearby(hunk, gap, any(not find_added(text, hunks) for text in gone)))
    return found
