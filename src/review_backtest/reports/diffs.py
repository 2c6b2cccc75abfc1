"""A diff's excerpt as numbered lines of HTML, cut where findings are pinned."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from review_backtest.git.code.diffs import FileDiff, Hunk, parse_diff
from review_backtest.git.lines import is_distinctive, squeezed
from review_backtest.model.records import CaseResult, ScoredFinding
from review_backtest.reports.highlight import highlight
from review_backtest.support.markdown import printable

_TAGS = {"+": "ins", "-": "del", " ": "span"}
_HEADING = Markup('<span class="hunk{}">@@ {}</span>')


@dataclass
class Note:
    """A finding in its place on the page."""

    id: str
    review: str  # whose it is, where a case has several
    position: int  # in its review, from 1
    finding: ScoredFinding
    decides: bool  # it is the evidence for its trial's outcome
    pinned: bool = False


@dataclass
class ShownFile:
    path: str
    # Lines, each stretch with the notes that follow its last line.
    stretches: list[tuple[Markup, list[Note]]] = field(default_factory=list)
    notes: int = 0
    leads: bool = False  # it is one of those that the reader came for
    is_marked: bool = False


@dataclass
class ShownDiff:
    files: list[ShownFile]
    cut: str  # what the excerpt says that it left out
    is_marked: bool = False  # some of its lines are shown as the bug's


class Marks:
    """The lines of a case's change that its fix rewrote, or put back."""

    def __init__(self, case: CaseResult) -> None:
        self._rewritten = case.rewritten_lines
        self._added: set[tuple[str, str]] = set()
        for file in parse_diff(case.fix_diff):
            new = set(map(squeezed, file.added)) - set(map(squeezed, file.removed))
            self._added.update((file.path, text) for text in new if is_distinctive(text))

    def holds(self, path: str, number: int | None, text: str) -> bool:
        """A line that the change removed has no number."""
        if number is None:
            return (path, squeezed(text)) in self._added
        return bool(text.strip()) and number in self._rewritten.get(path, ())


def show_diff(
    excerpt: str,
    notes: Sequence[Note] = (),
    *,
    colour: bool = True,
    first: Collection[str] = (),
    marks: Marks | None = None,
    near: int | None = None,
) -> ShownDiff:
    """A note is pinned only to a line that its finding cites, and is then marked as pinned.

    The files with `marks` lead, then those in `first`, which open at the line `near`.
    """
    files = parse_diff(printable(excerpt).replace("\r", ""))
    shown = [_show_file(x, notes, colour, marks, near if x.path in first else None) for x in files]
    for file in shown:
        file.leads = file.path in first
    shown.sort(key=lambda file: (not file.is_marked, not file.leads))
    cut = re.fullmatch(r"\[(.*)\]", excerpt.rpartition("\n")[2])
    return ShownDiff(shown, cut[1] if cut else "", any(file.is_marked for file in shown))


def _show_file(
    file: FileDiff, notes: Sequence[Note], colour: bool, marks: Marks | None, near: int | None
) -> ShownFile:
    numbered = [list(hunk.numbered()) for hunk in file.hunks]
    present = {new for lines in numbered for _, new, _ in lines if new}
    pins: dict[int | None, list[Note]] = defaultdict(list)
    cited: set[int] = set()
    for note in notes:
        first = note.finding.line
        if first and note.finding.path == file.path:
            last = max(note.finding.end_line or first, first)
            if within := [number for number in present if first <= number <= last]:
                note.pinned = True
                pins[max(within)].append(note)
                cited.update(within)
    shown = ShownFile(file.path, notes=sum(map(len, pins.values())))
    rows: list[str] = []
    nearest = near and min(file.hunks, key=lambda hunk: abs(hunk.old_start - near), default=None)
    for hunk, lines in zip(file.hunks, numbered, strict=True):
        rows.append(_HEADING.format(" nearest" * (hunk is nearest), hunk.heading))
        codes = _code(hunk, file.path if colour else None)
        for line, (_, new, text), code in zip(hunk.lines, lines, codes, strict=True):
            is_marked = bool(marks and marks.holds(file.path, new, text))
            shown.is_marked |= is_marked
            classes = ["cited"] * (new in cited) + ["buggy"] * is_marked
            tag, mark = _TAGS[line[0]], f' class="{" ".join(classes)}"' * bool(classes)
            rows.append(f'<{tag} data-n="{new or ""}"{mark}>{line[0]}{code}</{tag}>')
            if new in pins:
                shown.stretches.append((Markup("".join(rows)), pins[new]))
                rows = []
    shown.stretches.append((Markup("".join(rows)), []))
    return shown


def _code(hunk: Hunk, path: str | None) -> list[str]:
    """Each side is lexed apart, as together they are not a program."""
    old = [line[1:] for line in hunk.lines if line[0] != "+"] if hunk.removed else []
    olds = iter(highlight(old, path))
    news = iter(highlight([line[1:] for line in hunk.lines if line[0] != "-"], path))
    codes = []
    for line in hunk.lines:
        before = next(olds, "") if line[0] != "+" else ""
        codes.append(before if line[0] == "-" else next(news))
    return codes
