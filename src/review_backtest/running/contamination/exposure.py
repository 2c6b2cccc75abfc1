"""Keeping a case's answer out of the reviewer's files, and telling when it is still there."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from review_backtest.model.learning import Learning, Ledger
from review_backtest.model.records import CaseResult
from review_backtest.running.contamination.knowledge import HASH, Span, mentions, without
from review_backtest.support.passages import Passages, quotable

KNOWLEDGE_BASE = "knowledge-base/"
_DIGITS = 7


def cut_answers(
    files: Mapping[str, bytes], commits: Collection[str]
) -> tuple[dict[str, bytes], int]:
    """The knowledge-base files without their entries on these commits, and how many those were."""
    cuts = _cuts(files, commits)
    changed = {
        name: without(_text(files[name]), spans).encode(errors="surrogateescape")
        for name, spans in cuts.items()
    }
    return changed, sum(map(len, cuts.values()))


class Giveaway(NamedTuple):
    how: str
    by_learning: bool = False


class Exposure:
    """What a reviewer's files give away. Build it once, and ask it about each case."""

    def __init__(self, files: Mapping[str, bytes], learnings: Sequence[Learning]) -> None:
        self._files = files
        self._ledger = Ledger(learnings)
        self._typed = [learning for learning in learnings if not learning.keys]
        texts = {name: _text(content) for name, content in files.items() if b"\0" not in content}
        self._passages = Passages(texts)
        self._hashes: dict[str, list[tuple[str, str, int]]] = {}
        for name, text in texts.items():
            for found in HASH.finditer(text):
                typed = found[0].lower()
                self._hashes.setdefault(typed[:_DIGITS], []).append((typed, name, found.start()))

    def seen(self, case: CaseResult, cut: Collection[str]) -> Giveaway | None:
        """How the files give the case away once the entries on the commits in `cut` are gone."""
        cuts = _cuts(self._files, cut)

        def is_left(name: str, position: int) -> bool:
            spans = cuts.get(name, [])
            before = bisect_right(spans, position, key=lambda span: span[0])
            return not before or spans[before - 1][1] <= position

        for role, commit in (("bug", case.bug_commit), ("fix", case.fix_commit or "")):
            for typed, name, position in self._hashes.get(commit[:_DIGITS].lower(), ()):
                if _is_same(typed, commit) and is_left(name, position):
                    return Giveaway(f"{name} names its {role} commit")
        repeated: dict[str, str] = {}
        for what, text in self._answers(case):
            if found := self._passages.find(text, is_left):
                repeated.setdefault(what, f"{found} repeats its {what}")
        # A learning may quote the description, and then the files repeat both.
        how = next(iter(repeated.values()), None)
        return Giveaway(how, "learning" in repeated) if how else None

    def _answers(self, case: CaseResult) -> Iterator[tuple[str, str]]:
        yield from (("description", x) for x in quotable(case.description or case.title))
        # A number can mislead, but here a mistake is the safer one.
        numbered = [learning for learning in self._typed if learning.case == case.number]
        for learning in [*self._ledger.of_case(case), *numbered]:
            yield from (("learning", x) for x in quotable(learning.bug))
            # A draft's rule is common to its pattern type, so a skill may hold it for any reason.
            if learning.taught or not learning.draft:
                yield "learning", learning.general_check


def _cuts(files: Mapping[str, bytes], commits: Collection[str]) -> dict[str, list[Span]]:
    cuts: dict[str, list[Span]] = {}
    for name, content in files.items():
        if name.startswith(KNOWLEDGE_BASE):
            entries = _entries(name, content)
            spans = {
                span
                for commit in commits
                for typed, span in entries.get(commit[:_DIGITS].lower(), ())
                if _is_same(typed, commit)
            }
            for span in sorted(spans, key=lambda span: (span[0], -span[1])):
                if name not in cuts or span[0] >= cuts[name][-1][1]:
                    cuts.setdefault(name, []).append(span)
    return cuts


@lru_cache(maxsize=4096)  # every case asks about the same files
def _entries(name: str, content: bytes) -> dict[str, list[tuple[str, Span]]]:
    entries: dict[str, list[tuple[str, Span]]] = {}
    for typed, span in mentions(name, _text(content)) if b"\0" not in content else ():
        entries.setdefault(typed[:_DIGITS], []).append((typed, span))
    return entries


def _is_same(typed: str, commit: str) -> bool:
    return commit.lower().startswith(typed) or typed.startswith(commit.lower())


def _text(content: bytes) -> str:
    """Text that encodes back to the very same bytes."""
    return content.decode(errors="surrogateescape")
