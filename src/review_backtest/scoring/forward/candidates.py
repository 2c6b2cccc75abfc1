"""Forward validation without a model: did a later commit address a finding's own concern?"""

import heapq
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from review_backtest.git.code.diffs import Hunk
from review_backtest.git.code.edits import EditKind, edit_of
from review_backtest.git.code.roles import role
from review_backtest.git.later import HORIZON, LaterHistory
from review_backtest.git.line_history import Step, line_history
from review_backtest.git.lines import distance, find_added, is_distinctive, old_lines, squeezed
from review_backtest.git.messages import prose
from review_backtest.git.naming import commits_of, names_of
from review_backtest.model.records import CaseResult, Finding
from review_backtest.scoring.forward.concern import Concern
from review_backtest.scoring.forward.edits import edit_terms
from review_backtest.scoring.forward.messages import MessageIndex, Messages
from review_backtest.scoring.forward.named_lines import NamedLines
from review_backtest.scoring.forward.signals import ForwardSignals, LaterCandidate, intent
from review_backtest.scoring.match.known_bug import cited_lines, source_lines
from review_backtest.support.words import Terms, shared_worth, weights

_REACH = 30  # lines: a hunk further from the cited code counts only through its commit's message
_BY_MESSAGE = 6  # candidates taken for their message, within the cited file and again outside it
_WORTH_READING = 0.15  # the message's likeness from which a diff outside the cited file is read
_FOLLOWED_FILES = 3
_FOLLOW_UPS = 3  # commits, in each of those files
_SMALL = 10  # files
_USUAL_SIZE = 20  # lines, for a diff that was not read
_MOST_HUNKS = 30
_DETAIL = 0.4  # the worth of a term after a finding's first sentence
_TOPIC = 0.5  # and of one that the change or its known bug uses too
_REVERTS = re.compile(r'This reverts commit ([0-9a-f]{7,64})|^Revert "(.+)"')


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


class Future:
    """The commits after one case's bug commit."""

    def __init__(
        self, later: LaterHistory, index: MessageIndex, case: CaseResult, after: Sequence[str]
    ) -> None:
        self.later = later
        self.case = case
        shas = list(after[:HORIZON])
        self.fix = later.parts(case.fix_commit) if case.fix_commit else []
        shas = list(dict.fromkeys([*shas, *self.fix]))
        index.add(later.load(shas))
        self.order = {sha: position for position, sha in enumerate(shas)}
        self.messages = Messages(index, self.order)
        reviewed = commits_of(later.history, case.change)
        names = names_of(case.change, reviewed)
        self.citing = [sha for sha in shas if names.search(later.commits[sha].message)]
        words = case.change.title, case.change.body, *(commit.message for commit in reviewed)
        self.change_words = "\n".join(map(prose, words))
        self._topic = weights(f"{case.title}\n{case.description}\n{self.change_words}")
        self._named_lines = NamedLines(later.history.diff(case.change))
        self._sites: dict[tuple[str | None, range], Site] = {}

    @cached_property
    def undone(self) -> dict[str, str]:
        """Later commits that cancel each other out, and how. A revert can itself be reverted."""
        commits, pairs = self.later.commits, []
        for sha, position in self.order.items():
            message = commits[sha].message
            if "evert" in message and (named := _REVERTS.findall(message)):
                hashes = tuple(short for short, _ in named if short)
                earlier = reversed(list(self.order)[:position])
                if hashes:
                    targets = [x for x in earlier if x.startswith(hashes)]
                else:
                    targets = [x for x in earlier if commits[x].subject == named[0][1]][:1]
                pairs += [(sha, target) for target in targets]
        reverted: dict[str, str] = {}
        for sha, target in reversed(pairs):
            if sha not in reverted:
                reverted[target] = f"was reverted by {sha[:10]}"
        return {sha: f"only reverts {target[:10]}" for sha, target in pairs} | reverted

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
        return Site({step.sha: step for step in found.steps}, nearby, unchanged)

    def worth(self, text: str) -> dict[str, float]:
        """What sharing each term adds to a likeness: most for those that are this concern's own."""
        said = self.messages.worth(weights(text))
        headline = weights(re.split(r"\n|。|\.\s", text.strip(), maxsplit=1)[0])
        stressed = {t: value * (1 if t in headline else _DETAIL) for t, value in said.items()}
        scale = math.hypot(*said.values()) / (math.hypot(*stressed.values()) or 1)
        return {t: v * scale * (_TOPIC if t in self._topic else 1) for t, v in stressed.items()}

    def concern(self, finding: Finding, text: str) -> Concern:
        """That of `text`, at the finding's place."""
        source = source_lines(self.later.history, self.case.bug_commit, finding.path)
        return Concern(finding, text, source)

    def candidates(self, site: Site, concern: Concern) -> list[LaterCandidate]:
        """The commits that may have addressed the concern, best first."""
        worth = self.worth(concern.text)
        alike = self.messages.likeness(worth)
        contacts = _contacts(site, concern.kinds)
        follow_ups = self._follow_ups(concern)
        named = [*self.citing, *self.fix, *follow_ups]
        shas = dict.fromkeys([*contacts, *self._best_messages(alike, site), *named])
        if "comment" not in concern.kinds:  # a page that speaks of a problem does not mend it
            shas = {sha: None for sha in shas if sha in site.steps or not self._is_docs(sha)}
        hunks = self._hunks(site, list(shas), alike, named)
        found = [
            self._weigh(sha, site, worth, alike, concern, hunks[sha], contacts, follow_ups)
            for sha in shas
        ]
        return sorted(found, key=lambda candidate: (-candidate.score, self.order[candidate.sha]))

    def _follow_ups(self, concern: Concern) -> dict[str, float]:
        """The next commits to the change's files that are most like the concern: 1, 1/2, 1/3."""
        found: dict[str, float] = {}
        for path in list(self._named_lines.closest(concern.text))[:_FOLLOWED_FILES]:
            later = (x.sha for x in self.later.touches.get(path, ()) if x.sha in self.order)
            for rank, sha in enumerate(heapq.nsmallest(_FOLLOW_UPS, later, self.order.__getitem__)):
                found[sha] = max(found.get(sha, 0), 1 / (1 + rank))
        return found

    def _is_docs(self, sha: str) -> bool:
        return all(role(path) == "docs" for path in self.later.commits[sha].paths)

    def _best_messages(self, alike: Terms, site: Site) -> list[str]:
        def rank(sha: str) -> tuple[float, int]:
            return alike[sha], -self.order[sha]

        inside = heapq.nlargest(_BY_MESSAGE, alike.keys() & site.steps.keys(), key=rank)
        return inside + heapq.nlargest(_BY_MESSAGE, alike.keys() - site.steps.keys(), key=rank)

    def _hunks(
        self, site: Site, shas: list[str], alike: Terms, named: list[str]
    ) -> dict[str, list[Hunk]]:
        """Each candidate's changes to the cited file, or else, if it is promising, all of them."""
        hunks = {sha: site.steps[sha].diff.hunks if sha in site.steps else [] for sha in shas}
        elsewhere = [
            sha
            for sha in shas
            if sha not in site.steps
            and len(self.later.commits[sha].paths) <= _SMALL
            and (alike.get(sha, 0) >= _WORTH_READING or sha in named)
        ]
        for sha, files in zip(elsewhere, self.later.patches(elsewhere), strict=True):
            hunks[sha] = [hunk for file in files for hunk in file.hunks]
        return hunks

    def _weigh(
        self,
        sha: str,
        site: Site,
        worth: Terms,
        alike: Terms,
        concern: Concern,
        hunks: list[Hunk],
        contacts: Mapping[str, tuple[float, bool]],
        follow_ups: Mapping[str, float],
    ) -> LaterCandidate:
        commit = self.later.commits[sha]
        read = hunks if len(hunks) <= _MOST_HUNKS else [n.hunk for n in site.nearby.get(sha, ())]
        edits = [edit for edit in map(edit_terms, read) if edit.kind in concern.kinds]
        nearness, rewrites = contacts.get(sha, (0.0, False))
        lines = sum(len(hunk.lines) for hunk in hunks) if hunks else _USUAL_SIZE
        message = alike.get(sha, 0)
        likeness = [(edit.likeness(worth, vouched=message > 0), edit.changed) for edit in edits]
        diff, changed = max(likeness, key=lambda pair: pair[0], default=(0, {}))
        own = {term: value for term, value in worth.items() if term in concern.terms}
        signals = ForwardSignals(
            message=math.sqrt(message),
            # Far from the cited code, some small hunk always shares a word by chance.
            diff=math.sqrt(diff if sha in contacts else min(diff, message)),
            concern=math.sqrt(shared_worth(own, changed)),
            suggested=concern.is_suggested(line for hunk in read for line in hunk.added),
            in_file=sha in site.steps,
            nearness=nearness,
            rewrites=rewrites,
            first=sha == next(iter(contacts), None),
            follow_up=follow_ups.get(sha, 0),
            size=math.log(max(1, len(commit.paths)) * (1 + lines)),
            intent=intent(commit.message, names_culprit=sha in self.citing),
            own_fix=sha in self.fix,
            own_fix_nearness=nearness * (sha in self.fix),
            reverts="revert" in commit.subject.lower() and (sha in self.citing or sha in self.fix),
        )
        return LaterCandidate(sha, signals, changed, read)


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


def _contacts(site: Site, kinds: set[EditKind]) -> dict[str, tuple[float, bool]]:
    """How near each commit came, and whether it rewrote the cited lines.

    Each rewrite leaves less of the code that the finding was about, so later ones count for less.
    """
    contacts, rewritten = {}, 0
    for sha, nearby in site.nearby.items():
        if real := [near for near in nearby if edit_of(near.hunk).kind in kinds]:
            rewrites = any(near.rewrites for near in real) and not site.unchanged
            gap = min(near.gap for near in real)
            contacts[sha] = math.exp(-gap / 10) / (1 + rewritten), rewrites
            rewritten += rewrites
    return contacts
