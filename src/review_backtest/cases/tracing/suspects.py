"""The earlier commits that had a part in the lines of a fix, or in those around them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from review_backtest.git.blame import Authorship, authorship, blame
from review_backtest.git.code.carried import only_layout
from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.functions import function_at
from review_backtest.git.code.tokens import NAME, is_code
from review_backtest.git.commits import recent_commits
from review_backtest.git.repository import History

CONTEXT = 3  # lines of code on each side of a change
NEARBY = 30  # lines on each side, at most, up to the next definition
MAX_HUNKS = 200  # in one file
MAX_LINES = 2000  # of one kind, in one file
MAX_FUNCTIONS = 20  # in one file
RECENT = 15  # commits to each file: blame cannot see one that only removed lines
RECENT_TO_TESTS = 5  # the culprit often wrote the test that the fix extends
MAX_TESTS = 3
RARE = 8  # lines of a file that a name is on, at most
MAX_USES = 30
MAX_SUSPECTS = 60
_DEFINITION = re.compile(r"[^\s#]|\s*+(?:\w++ )*(?:def|fn|func|function|sub)\b")


@dataclass
class Suspect:
    """How many lines of each kind one commit answers for."""

    changed: int = 0  # it wrote them, and the fix changes or removes them
    carried: int = 0  # changed lines that it only reformatted, renamed or moved
    preceded: int = 0  # changed lines that it wrote, and another commit then edited
    context: float = 0  # next to a change, the nearer counting more
    nearby: int = 0
    function: int = 0  # anywhere else in a function that the fix changes
    uses: int = 0  # anywhere in the file, with a rare name that the fix uses too
    paths: set[str] = field(default_factory=set)

    @property
    def closeness(self) -> tuple[float, ...]:
        around = self.context, self.nearby, self.function, self.uses
        return self.changed, self.carried, self.preceded, *around


@dataclass(frozen=True)
class _Lines:
    """Line numbers in a file as it was before the fix."""

    changed: set[int]
    context: dict[int, float]
    nearby: set[int]
    function: set[int]
    uses: set[int]


def find_suspects(
    history: History, parent: str, files: Sequence[FileDiff], tests: Sequence[str]
) -> dict[str, Suspect]:
    suspects: dict[str, Suspect] = defaultdict(Suspect)
    # Where the fix is an indent or a bracket, a change of layout is the very thing to look for.
    exact = only_layout(files)
    for file in files:
        path = file.old_path or ""
        if (text := history.read(parent, path)) is None:  # a submodule
            continue
        lines = _lines_of_interest(file, text.removesuffix("\n").split("\n"))
        close = lines.changed | lines.context.keys()
        asked = close | lines.nearby | lines.function | lines.uses
        if exact:
            blamed = blame(history, parent, path, asked, exact=True)
            found = Authorship({change: set(numbers) for change, numbers in blamed.items()})
        else:
            found = authorship(history, parent, path, asked, close, lines.changed)
        _credit(suspects, found, lines)
        for sha in recent_commits(history, parent, path, RECENT):
            suspects[sha].paths.add(path)
    for path in tests[:MAX_TESTS]:
        for sha in recent_commits(history, parent, path, RECENT_TO_TESTS):
            suspects[sha].paths.add(path)
    ranked = sorted(suspects.items(), key=lambda x: x[1].closeness, reverse=True)
    return dict(ranked[:MAX_SUSPECTS])


def _credit(suspects: dict[str, Suspect], found: Authorship, lines: _Lines) -> None:
    for change, numbers in found.wrote.items():
        suspect = suspects[change.sha]
        suspect.changed += len(numbers & lines.changed)
        suspect.context += sum(lines.context.get(number, 0) for number in numbers)
        suspect.uses += len(numbers & lines.uses)
        suspect.nearby += len(numbers & lines.nearby)
        suspect.function += len(numbers & lines.function)
    for change, numbers in found.preceded.items():
        suspects[change.sha].preceded += len(numbers)
    for change, numbers in found.carried.items():
        suspects[change.sha].carried += len(numbers & lines.changed)
    for change in (*found.wrote, *found.preceded, *found.carried):
        suspects[change.sha].paths |= {change.path, change.old_path or change.path}


def _lines_of_interest(file: FileDiff, lines: Sequence[str]) -> _Lines:
    def code(numbers: set[int] | range) -> list[int]:
        return [n for n in numbers if 0 < n <= len(lines) and is_code(lines[n - 1], file.path)]

    hunks = file.hunks[:MAX_HUNKS]
    removed = {n for h in file.hunks for n in range(h.old_start, h.old_start + h.old_count)}
    context: dict[int, float] = {}
    nearby: set[int] = set()
    for hunk in hunks:
        above = hunk.old_start - bool(hunk.old_count)
        below = above + hunk.old_count + 1
        for side in (code(range(above, above - NEARBY, -1)), code(range(below, below + NEARBY))):
            for distance, number in enumerate(side[:CONTEXT], 1):
                context[number] = max(context.get(number, 0), 1 / distance)
            for number in side:
                nearby.add(number)
                if _DEFINITION.match(lines[number - 1]):
                    break
    functions = (function_at(lines, hunk.old_start) for hunk in hunks[:MAX_FUNCTIONS])
    inside = {number for function in functions if function for number in function.lines}
    changed = code(removed)
    if not changed and not any(is_code(line, file.path) for line in file.added):
        changed = list(removed)
    return _Lines(
        set(sorted(changed)[:MAX_LINES]),
        {number: weight for number, weight in context.items() if number not in removed},
        nearby - removed,
        set(sorted(code(inside - removed))[:MAX_LINES]),
        _uses(file, lines) - removed,
    )


def _uses(file: FileDiff, lines: Sequence[str]) -> set[int]:
    """The lines that share the rarest names with the fix, such as a definition and its callers."""
    changed = "\n".join(x for x in file.added + file.removed if is_code(x, file.path))
    names = {name for name in NAME.findall(changed) if len(name) > 3}
    places = defaultdict(list)
    for number, line in enumerate(lines, 1):
        if (shared := names.intersection(NAME.findall(line))) and is_code(line, file.path):
            for name in shared:
                places[name].append(number)
    weights: dict[int, float] = defaultdict(float)
    for numbers in (places[name] for name in sorted(places) if len(places[name]) <= RARE):
        for number in numbers:
            weights[number] += 1 / len(numbers)
    return set(sorted(weights, key=lambda number: -weights[number])[:MAX_USES])
