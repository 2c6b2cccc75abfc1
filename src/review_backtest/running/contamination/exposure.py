"""Telling when the reviewer's files still give a case away, which makes it a seen case."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from review_backtest.model.identity import same_commit
from review_backtest.model.learning import Learning, LearningIndex
from review_backtest.model.records import SuiteCase
from review_backtest.running.contamination.cutting_answers import DIGITS, entries_on
from review_backtest.running.contamination.knowledge import HASH
from review_backtest.running.contamination.tuning import Tuning
from review_backtest.support.files import as_text
from review_backtest.support.passages import Passages, quotable


class Giveaway(NamedTuple):
    how: str
    by_learning: bool = False


class Exposure:
    """What a reviewer's files give away. Build it once, and ask it about each case."""

    def __init__(
        self,
        files: Mapping[str, bytes],
        learnings: Sequence[Learning],
        tunings: Sequence[Tuning] = (),
    ) -> None:
        """`tunings` are those of the patches that the reviewer holds."""
        self._files, self._tunings = files, tunings
        self._index = LearningIndex(learnings)
        self._typed = [learning for learning in learnings if not learning.keys]
        texts = {name: as_text(content) for name, content in files.items() if b"\0" not in content}
        self._passages = Passages(texts)
        self._hashes: dict[str, list[tuple[str, str, int]]] = {}
        for name, text in texts.items():
            for found in HASH.finditer(text):
                typed = found[0].lower()
                self._hashes.setdefault(typed[:DIGITS], []).append((typed, name, found.start()))

    def seen(self, case: SuiteCase, cut: Collection[str]) -> Giveaway | None:
        """How the files give the case away once the entries on the commits in `cut` are gone."""
        if tuning := next((x for x in self._tunings if x.covers(case)), None):
            return Giveaway(f"`improve` used it to make the patch {tuning.patch}")
        cuts = entries_on(self._files, cut)

        def is_left(name: str, position: int) -> bool:
            spans = cuts.get(name, [])
            before = bisect_right(spans, position, key=lambda span: span[0])
            return not before or spans[before - 1][1] <= position

        for role, commit in (("bug", case.bug_commit), ("fix", case.fix_commit or "")):
            for typed, name, position in self._hashes.get(commit[:DIGITS].lower(), ()):
                if same_commit(typed, commit.lower()) and is_left(name, position):
                    return Giveaway(f"{name} names its {role} commit")
        repeated: dict[str, str] = {}
        for what, text in self._answers(case):
            if found := self._passages.find(text, is_left):
                repeated.setdefault(what, f"{found} repeats its {what}")
        # A learning may quote the description, and then the files repeat both.
        how = next(iter(repeated.values()), None)
        return Giveaway(how, "learning" in repeated) if how else None

    def _answers(self, case: SuiteCase) -> Iterator[tuple[str, str]]:
        yield from (("description", x) for x in quotable(case.description or case.title))
        # A number can mislead, but here a mistake is the safer one.
        numbered = [learning for learning in self._typed if learning.case == case.number]
        for learning in [*self._index.of_case(case), *numbered]:
            yield from (("learning", x) for x in quotable(learning.bug))
            # A draft's rule is common to its pattern type, so a skill may hold it for any reason.
            if learning.taught or not learning.draft:
                yield "learning", learning.general_check
