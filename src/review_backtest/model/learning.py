"""A learning, and which case and review it comes from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from review_backtest.model.identity import CaseId
from review_backtest.model.records import CaseResult, SuiteCase, Trial
from review_backtest.support.files import digest
from review_backtest.support.words import overlap, terms

_EXAMPLE = " Here the fix "  # in a check of format 1, it opens a sentence on the one bug
_CODE = re.compile(r"`[^`]+`|“[^“”]+”")
_SAME_CHECK = 0.48
_SAME_BUG = 0.53
_RELATED = 0.14


@dataclass(frozen=True)
class Learning:
    name: str
    source: str = ""
    bug: str = ""
    root_cause: str = ""
    check: str = ""
    perspective: str = ""
    pattern_type: str = "unclassified"
    added: str = ""
    case: int | None = None  # the case's number when this was written
    number: int = 0  # its own, once it is in the file
    keys: tuple[str, ...] = ()  # of the cases that it stands for, whatever their numbers

    draft: bool = False  # no judge wrote it, and nobody has edited it
    hunk: str = ""  # the fix's main one, which a draft quotes
    review: str = ""  # the mark of the review whose miss a draft rests on
    taught: bool = False  # an earlier release's `improve` put this draft into a skill

    @property
    def general_check(self) -> str:
        return self.check.partition(_EXAMPLE)[0]

    @cached_property
    def _wording(self) -> tuple[set[str], set[str]]:
        return terms(self.check), set(_CODE.findall(self.check))

    def repeats(self, other: "Learning") -> bool:
        """Whether both ask for the same check. Drafts share their rule, but not their hunk."""
        if self.draft or other.draft:
            return False
        (words, code), (other_words, other_code) = self._wording, other._wording
        if code and other_code and not (code <= other_code or other_code <= code):
            return False
        return overlap(words, other_words) >= _SAME_CHECK

    def supersedes(self, other: "Learning") -> bool:
        return other.draft and not self.draft


def sure_misses(case: CaseResult) -> list[Trial]:
    """The trials that there is something to learn from."""
    return [t for t in case.trials if t.outcome in ("missed", "partial") and not t.unsure]


def review_mark(trial: Trial) -> str:
    """It tells this review from all others, also from one that later takes its folder."""
    return digest(trial.review, trial.reviewed_at and trial.reviewed_at.timestamp())


def key_of(case: CaseId) -> str:
    """A case's id with each part hashed, so that a reviewer that reads it learns no commit."""
    masked = _masked(case)
    return "k" + "_".join(x or "" for x in (masked.bug, masked.fix, masked.base, masked.title))


def is_same_key(one: Learning, other: Learning) -> bool:
    return not set(one.keys).isdisjoint(other.keys)


def _masked(case: CaseId) -> CaseId:
    fix, base, title = (x and digest(x)[:6] for x in (case.fix, case.base, case.title or " "))
    return CaseId(digest(case.bug), fix, base, title)


class LearningIndex:
    """Finds the learnings that belong to a case."""

    def __init__(self, learnings: Sequence[Learning]) -> None:
        self._on_commit: dict[str, list[tuple[CaseId, Learning]]] = {}
        self._stamped: dict[str, list[Learning]] = {}  # the keys of format 1
        for learning in learnings:
            for key in learning.keys:
                bug, *rest = key[1:].split("_")
                if len(rest) == 3:
                    masked = CaseId(bug, *(part or None for part in rest))
                    self._on_commit.setdefault(bug, []).append((masked, learning))
                else:
                    self._stamped.setdefault(key, []).append(learning)
        self._unkeyed = [(x, terms(x.bug), terms(x.name)) for x in learnings if not x.keys]

    def of_case(self, case: SuiteCase) -> list[Learning]:
        """By key or, for an entry that people wrote, by its bug. A number alone can mislead."""
        stamps = (case.id.stamp, replace(case.id, fix=None).stamp)
        found = [learning for stamp in stamps for learning in self._stamped.get(stamp, [])]
        own, rivals = _masked(case.id), [_masked(sibling.id) for sibling in case.siblings]
        for masked, learning in self._on_commit.get(own.bug, []):
            if masked.closeness(own) >= max([1, *map(masked.closeness, rivals)]):
                found.append(learning)
        words = terms(case.description or case.title) if self._unkeyed else set()
        for learning, its_bug, its_name in self._unkeyed:
            alike = max(overlap(words, its_bug), overlap(words, its_bug | its_name))
            if alike >= (_RELATED if learning.case == case.number else _SAME_BUG):
                found.append(learning)
        return list(dict.fromkeys(found))
