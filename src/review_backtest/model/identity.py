"""What a review is about, and the one answer to "is this the same case?"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from review_backtest.support.files import digest


@dataclass(frozen=True)
class Change:
    """What a reviewer is shown: one commit, or all from `base` to `head`."""

    head: str
    base: str | None = None  # None for a lone commit, which is set against its first parent
    title: str = ""
    body: str = ""
    pull_request: int | None = None
    repository: str | None = None  # its name under `repositories`; None for the project's own

    @property
    def id(self) -> str:
        """Its key in the store. Its words are left out, so that an edit to them buys no review."""
        return f"{self.head}-from-{self.base[:12]}" if self.base else self.head


def same_commit(one: str | None, other: str | None) -> bool:
    """Whether two hashes, either of them shortened, are the same."""
    return bool(one and other and (one.startswith(other) or other.startswith(one)))


@dataclass(frozen=True)
class CaseId:
    """What tells a case from the others, whatever its number and description.

    One change can have several bugs, and one fix can mend several, so the title breaks ties.
    A case stays the same when it is retitled, or when it gains its fix.
    """

    bug: str
    fix: str | None = None
    base: str | None = None
    title: str | None = None  # None where it is not known

    def closeness(self, other: "CaseId") -> int:
        """0 for another case. Of several that could be this one, the highest is."""
        same_base = self.base == other.base or same_commit(self.base, other.base)
        if not (same_base and same_commit(self.bug, other.bug)):
            return 0
        titled = self.title is not None and self.title == other.title
        if self.fix and other.fix:
            return (4 if titled else 3) * same_commit(self.fix, other.fix)
        if titled:
            return 4 if self.fix == other.fix else 3
        if self.fix == other.fix:
            return 2
        return int(any(one.fix is None and one.title is None for one in (self, other)))

    @property
    def stamp(self) -> str:
        """A short form that names no commit, for files that a reviewer may get to read."""
        return "k" + digest(self.bug, self.fix or self.title or "")


class _Identified(Protocol):
    @property
    def id(self) -> CaseId: ...


Old = TypeVar("Old", bound=_Identified)
New = TypeVar("New", bound=_Identified)


def find_case(wanted: CaseId, cases: Sequence[New]) -> New | None:
    """The one of `cases` that `wanted` means. Of several that fit equally well, the first."""
    best = max(cases, key=lambda case: wanted.closeness(case.id), default=None)
    return best if best and wanted.closeness(best.id) else None


def pair_cases(old: Sequence[Old], new: Sequence[New]) -> list[tuple[Old | None, New | None]]:
    """Each of `new` with its earlier self if it has one, then the rest of `old`."""
    on_commit: dict[str, list[tuple[int, CaseId]]] = {}
    for at, case in enumerate(old):
        on_commit.setdefault(case.id.bug[:7], []).append((at, case.id))
    fits = sorted(
        (-closeness, index, at)
        for index, case in enumerate(new)
        for at, earlier in on_commit.get(case.id.bug[:7], ())
        if (closeness := earlier.closeness(case.id))
    )
    waiting = dict(enumerate(old))
    partners: dict[int, Old] = {}
    for _, index, at in fits:
        if index not in partners and at in waiting:
            partners[index] = waiting.pop(at)
    paired = ((partners.get(index), case) for index, case in enumerate(new))
    return [*paired, *((case, None) for case in waiting.values())]
