"""The later commits that may have addressed a finding's own concern, ranked without a model."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from pydantic import BaseModel

from review_backtest.git.code.diffs import Hunk
from review_backtest.git.code.roles import role
from review_backtest.git.messages import is_revert, prose
from review_backtest.scoring.forward.concern import Concern
from review_backtest.scoring.forward.edits import edit_terms
from review_backtest.scoring.forward.future import Future, Site
from review_backtest.scoring.forward.signals import ForwardSignals, LaterCandidate, intent
from review_backtest.support.words import shared_worth, terms

_BY_MESSAGE = 6  # candidates taken for their message, within the cited file and again outside it
_WORTH_READING = 0.15  # the message's likeness from which a diff outside the cited file is read
_FOLLOWED_FILES = 3
_FOLLOW_UPS = 3  # commits, in each of those files
_SMALL = 10  # files
_USUAL_SIZE = 20  # lines, for a diff that was not read
_MOST_HUNKS = 30


class Watch(BaseModel):
    """What a new commit would have to do to change a finding's candidates."""

    paths: list[str] = []  # change one of these files
    worth: dict[str, float] = {}  # or have a message with these terms,
    likeness: float = 0  # as alike as this


class Search:
    """For the commits that may have addressed one concern."""

    def __init__(self, future: Future, site: Site, concern: Concern) -> None:
        self._future, self._site, self._concern = future, site, concern
        self._worth = future.worth(concern.text)
        self._own = {term: x for term, x in self._worth.items() if term in concern.terms}
        self._rare = future.rarity.without_common(self._worth)
        self._alike = future.messages.likeness(self._rare)
        self._contacts = self._find_contacts()
        files = islice(future.changes_to_files_like(concern), _FOLLOWED_FILES)
        self._first_changes = {path: shas[:_FOLLOW_UPS] for path, shas in files}
        self._follow_ups: dict[str, float] = {}  # 1 for the next to change such a file, 1/2, 1/3
        for shas in self._first_changes.values():
            for rank, sha in enumerate(shas, 1):
                self._follow_ups[sha] = max(self._follow_ups.get(sha, 0), 1 / rank)
        self._inside = self._best_messages(self._alike.keys() & site.steps.keys())
        self._outside = self._best_messages(self._alike.keys() - site.steps.keys())

    def watch(self) -> Watch:
        waiting = [path for path, shas in self._first_changes.items() if len(shas) < _FOLLOW_UPS]
        least = self._alike[self._outside[-1]] if len(self._outside) == _BY_MESSAGE else 0
        return Watch(paths=[*self._site.paths, *waiting], worth=self._rare, likeness=least)

    def candidates(self) -> Iterator[LaterCandidate]:
        """Best first.

        Telling a hunk's kind is slow. So each is first weighed as if all of its hunks counted,
        which can only raise its score, and is weighed truly once that puts it at the top.
        """
        order, hunks = self._future.order, self._hunks()
        hoped = {sha: self._weigh(sha, hunks[sha]) for sha in hunks}
        weighed: dict[str, LaterCandidate] = {}
        queue = sorted((-each.score, order[sha], sha) for sha, each in hoped.items())
        while queue:
            *_, sha = heapq.heappop(queue)
            if sha in weighed:
                yield weighed[sha]
            else:
                weighed[sha] = self._truly(hoped[sha], hunks[sha])
                heapq.heappush(queue, (-weighed[sha].score, order[sha], sha))

    def shares_the_concern(self, candidate: LaterCandidate) -> bool:
        """Whether more than its place speaks for it. That the code changed is no evidence."""
        said = terms(prose(self._future.later.commits[candidate.sha].message))
        signals = candidate.signals
        return bool(signals.concern or signals.suggested or said & self._concern.terms)

    def _counts(self, hunk: Hunk) -> bool:
        return self._future.kinds.of(hunk) in self._concern.kinds

    def _find_contacts(self) -> dict[str, tuple[float, bool]]:
        """How near each commit came, and whether it rewrote the cited lines.

        Each rewrite leaves less of the code that the finding was about, so later ones count less.
        """
        contacts, rewritten = {}, 0
        for sha, nearby in self._site.nearby.items():
            by_gap = sorted(nearby, key=lambda near: near.gap)
            if nearest := next((near for near in by_gap if self._counts(near.hunk)), None):
                rewrites = not self._site.unchanged and any(
                    near.rewrites and self._counts(near.hunk) for near in nearby
                )
                contacts[sha] = math.exp(-nearest.gap / 10) / (1 + rewritten), rewrites
                rewritten += rewrites
        return contacts

    def _best_messages(self, shas: set[str]) -> list[str]:
        alike, order = self._alike, self._future.order
        least = min(heapq.nlargest(_BY_MESSAGE, map(alike.__getitem__, shas)), default=0)
        best = (sha for sha in shas if alike[sha] >= least)
        return sorted(best, key=lambda sha: (-alike[sha], order[sha]))[:_BY_MESSAGE]

    def _hunks(self) -> dict[str, list[Hunk]]:
        """Each candidate's changes to the cited file, or else, if it is promising, all of them."""
        later, steps = self._future.later, self._site.steps
        named = [*self._future.citing, *self._future.fix, *self._follow_ups]
        hunks, elsewhere = {}, []
        for sha in dict.fromkeys([*self._contacts, *self._inside, *self._outside, *named]):
            paths = later.commits[sha].paths
            if sha in steps:
                hunks[sha] = steps[sha].diff.hunks
            # A page that speaks of a problem does not mend it.
            elif "comment" in self._concern.kinds or any(role(path) != "docs" for path in paths):
                hunks[sha] = []
                is_promising = self._alike.get(sha, 0) >= _WORTH_READING or sha in named
                elsewhere += [sha] if is_promising and len(paths) <= _SMALL else []
        for sha, files in zip(elsewhere, later.patches(elsewhere), strict=True):
            hunks[sha] = [hunk for file in files for hunk in file.hunks]
        return hunks

    def _read(self, sha: str, hunks: list[Hunk]) -> list[Hunk]:
        if len(hunks) <= _MOST_HUNKS:
            return hunks
        return [near.hunk for near in self._site.nearby.get(sha, ())]

    def _likeness(self, sha: str, hunk: Hunk) -> float:
        return edit_terms(hunk).likeness(self._worth, vouched=sha in self._alike)

    def _diff_signal(self, sha: str, likeness: float) -> float:
        """Far from the cited code, some small hunk always shares a word by chance."""
        is_near = sha in self._contacts
        return math.sqrt(likeness if is_near else min(likeness, self._alike.get(sha, 0)))

    def _weigh(self, sha: str, hunks: list[Hunk]) -> LaterCandidate:
        """With the best `diff` and the best `concern` that any of its hunks has."""
        future, read = self._future, self._read(sha, hunks)
        commit = future.later.commits[sha]
        nearness, rewrites = self._contacts.get(sha, (0.0, False))
        lines = sum(len(hunk.lines) for hunk in hunks) if hunks else _USUAL_SIZE
        own = (shared_worth(self._own, edit_terms(hunk).changed) for hunk in read)
        signals = ForwardSignals(
            message=math.sqrt(self._alike.get(sha, 0)),
            diff=self._diff_signal(sha, max((self._likeness(sha, x) for x in read), default=0)),
            concern=math.sqrt(max(own, default=0)),
            suggested=self._concern.is_suggested(line for hunk in read for line in hunk.added),
            in_file=sha in self._site.steps,
            nearness=nearness,
            rewrites=rewrites,
            first=sha == next(iter(self._contacts), None),
            follow_up=self._follow_ups.get(sha, 0),
            size=math.log(max(1, len(commit.paths)) * (1 + lines)),
            intent=intent(commit.message, names_culprit=sha in future.citing),
            own_fix=sha in future.fix,
            own_fix_nearness=nearness * (sha in future.fix),
            reverts=is_revert(commit.subject) and sha in (*future.citing, *future.fix),
        )
        return LaterCandidate(sha, signals, {})

    def _truly(self, hoped: LaterCandidate, hunks: list[Hunk]) -> LaterCandidate:
        """With those of its best hunk, among the kinds that can address the concern."""
        sha = hoped.sha
        alike = [(self._likeness(sha, hunk), hunk) for hunk in self._read(sha, hunks)]
        ranked = sorted(alike, key=lambda pair: -pair[0])
        likeness, best = next(((x, h) for x, h in ranked if x and self._counts(h)), (0, None))
        changed = edit_terms(best).changed if best else {}
        signals = hoped.signals._replace(
            diff=self._diff_signal(sha, likeness),
            concern=math.sqrt(shared_worth(self._own, changed)),
        )
        return replace(hoped, signals=signals, changed=changed)
