"""Which lines a diff only carried along: wrapped anew, renamed or moved."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice

from rapidfuzz import fuzz, process

from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.tokens import NAME, essence, is_code

MIN_MOVED_LENGTH = 12  # a shorter line alone is found in another file by chance
MIN_LIKENESS = 60  # percent, between a line and the one that it replaced
MAX_REPEATS = 200  # of one line's text in a hunk
MAX_COMPARED_LINES = 2000
MAX_LINE = 500  # characters that are compared
FileLine = tuple[str, int]


def renamed_names(file: FileDiff, before: str, after: str) -> set[str]:
    """Names that left the file altogether, and the new ones that came as many times."""
    removed, added = (Counter(NAME.findall("\n".join(x))) for x in (file.removed, file.added))
    gone = _only_in(removed, added, after)
    come = _only_in(added, removed, before) if gone else {}
    counts = set(gone.values()) & set(come.values())
    return {name for name, count in (gone | come).items() if count in counts}


def _only_in(side: Counter[str], other: Counter[str], other_file: str) -> dict[str, int]:
    # One use alone is a call to something else, not a rename.
    own = {name: count for name, count in side.items() if count > 1 and name not in other}
    present = set(NAME.findall(other_file)) if own else set()
    return {name: count for name, count in own.items() if name not in present}


def _occurrences(part: str, text: str, start: int) -> Iterator[int]:
    at = text.find(part, max(0, start))
    while at >= 0:
        yield at
        at = text.find(part, at + len(part))


class _Stream:
    """Lines joined without their layout, so that it does not matter where they were wrapped."""

    def __init__(self, lines: Iterable[tuple[FileLine, str]], renamed: Collection[str]) -> None:
        self.places: list[FileLine] = []
        parts = []
        for place, line in lines:
            if renamed:
                line = NAME.sub(lambda name: "\0" if name[0] in renamed else name[0], line)
            if part := essence(line):
                self.places.append(place)
                parts.append(part)
        self.text = "".join(parts)
        self.starts = [0, *accumulate(map(len, parts))]
        self.breaks = set(self.starts)
        self.index = {place: at for at, place in enumerate(self.places)}

    def source_of(self, new: "_Stream", place: FileLine, shortest: int = 1) -> list[FileLine]:
        """Our lines that hold `new`'s line, if both agree from one shared break to the next."""
        if (at := new.index.get(place)) is None:
            return []
        start, end = new.starts[at : at + 2]
        line = new.text[start:end]
        found = list(islice(_occurrences(line, self.text, 0), MAX_REPEATS))
        if len(found) == MAX_REPEATS:  # of so many, only those nearby are worth a look
            nearby = _occurrences(line, self.text, start - MAX_REPEATS // 2 * len(line))
            found = list(islice(nearby, MAX_REPEATS))
        shifts = [at - start for at in found]
        if len(line) < shortest:  # it moved only if its neighbours came along
            low, high = max(0, start - shortest), end + shortest
            around = new.text[low:high]
            shifts = [x for x in shifts if self.text[max(0, low + x) : high + x] == around]
            shifts *= len(around) >= len(line) + shortest
        for shift in sorted(shifts, key=abs)[:20]:
            first = self._shared_break(reversed(new.starts[max(0, at - 20) : at + 1]), shift)
            last = self._shared_break(new.starts[at + 1 : at + 22], shift)
            if first is None or last is None:
                continue
            if self.text[first + shift : last + shift] == new.text[first:last]:
                low, high = (bisect_right(self.starts, x + shift) for x in (start, end - 1))
                return self.places[low - 1 : high]
        return []

    def _shared_break(self, breaks: Iterable[int], shift: int) -> int | None:
        return next((at for at in breaks if at + shift in self.breaks), None)


class Carried:
    """The lines of one file's diff that say what they said before: in place, or in `others`."""

    def __init__(self, file: FileDiff, others: Sequence[FileDiff], renamed: set[str]) -> None:
        self._file, self._others, self._renamed = file, others, renamed
        self._hunks: dict[int, tuple[_Stream, _Stream]] = {}
        self._sides: dict[int, tuple[dict[int, str], dict[int, str]]] = {}

    def sources(self, line: int) -> list[FileLine]:
        """Where a line of the new file stood before. Empty if the change wrote it."""
        at = bisect_right(self._file.hunks, line, key=lambda hunk: hunk.new_start) - 1
        if at < 0:
            return []
        if at not in self._hunks:
            lines = list(self._file.hunks[at].numbered())
            before = (((self._file.old_path or "", n), text) for n, _, text in lines if n)
            after = ((("", n), text) for _, n, text in lines if n)
            self._hunks[at] = _Stream(before, self._renamed), _Stream(after, self._renamed)
        old, new = self._hunks[at]
        in_place = [x for x in old.source_of(new, ("", line)) if x[1] in self._removed]
        return in_place or self._elsewhere.source_of(new, ("", line), MIN_MOVED_LENGTH)

    def forerunner(self, line: int) -> FileLine | None:
        """The removed line that a line of the new file is an edit of, if there is one."""
        at = bisect_right(self._file.hunks, line, key=lambda hunk: hunk.new_start) - 1
        if at < 0:
            return None
        if at not in self._sides:
            lines = [(a, b, essence(x)[:MAX_LINE]) for a, b, x in self._file.hunks[at].numbered()]
            gone = ((old, text) for old, new, text in lines if old and not new)
            now = {new: text for _, new, text in lines if new}
            self._sides[at] = dict(islice(gone, MAX_COMPARED_LINES)), now
        removed, written = self._sides[at][0], self._sides[at][1].get(line, "")
        best = process.extractOne(written, removed, scorer=fuzz.ratio, score_cutoff=MIN_LIKENESS)
        return (self._file.old_path or "", best[2]) if best else None

    @cached_property
    def _removed(self) -> set[int | None]:
        return {old for hunk in self._file.hunks for old, new, _ in hunk.numbered() if not new}

    @cached_property
    def _elsewhere(self) -> _Stream:
        removed = (
            ((file.old_path, old), text)
            for file in self._others
            for hunk in file.hunks
            for old, new, text in hunk.numbered()
            if file.old_path and old and not new
        )
        return _Stream(removed, ())


def new_code_share(files: Sequence[FileDiff]) -> float:
    """The share of a diff's added code that it does not also remove somewhere."""
    added = Counter(
        essence(line) for file in files for line in file.added if is_code(line, file.path)
    )
    removed = Counter(essence(line) for file in files for line in file.removed)
    return (added - removed).total() / added.total() if added else 1.0


def only_layout(files: Sequence[FileDiff]) -> bool:
    """Whether a diff changes nothing but white space, brackets, quotes and comments."""
    return all(
        "".join(essence(line) for line in file.removed if is_code(line, file.path))
        == "".join(essence(line) for line in file.added if is_code(line, file.path))
        for file in files
    )
