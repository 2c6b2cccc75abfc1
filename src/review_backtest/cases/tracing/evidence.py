"""What speaks for each commit that a fix's diff points back to."""

import keyword
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz

from review_backtest.cases.tracing.suspects import Suspect, find_suspects
from review_backtest.git.blame import changed_paths, changes_to
from review_backtest.git.code.carried import MIN_MOVED_LENGTH
from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.code.edits import edit_of
from review_backtest.git.code.roles import role
from review_backtest.git.code.tokens import NAME, essence, is_code
from review_backtest.git.commits import commits_named
from review_backtest.git.repository import Commit, History
from review_backtest.support.words import terms

MAX_FILES = 12  # of a fix; those with the most changes are read
MAX_MESSAGE = 1000  # characters of a suspect's message that are read
MAX_WORDY_LINES = 300  # a larger fix shares words with any message
DAY = 86_400
# In a young repository, a function's author has every share, and would outweigh a plain slip.
# So a commit that the fix undoes is at least as likely as such commits proved to be.
UNDONE = 0.6
UNDONE_IN_YOUNG_FILES = 0.9
FEW_AUTHORS = 3  # of the lines around the fix
FEW_SUSPECTS = 10
_TIDYING = re.compile(r"\b(?:mov(?:e[sd]?|ing)|refactor\w*|extract(?:ed)?|renam\w+)\b", re.I)


@dataclass(frozen=True)
class Evidence:
    commit: Commit
    signals: dict[str, float]
    reasons: list[str]
    least_confidence: float
    inherited: bool  # it edited or moved the lines, and the fix does not take that back
    paths: tuple[str, ...]  # the files that tie it to the fix, under their names of that time


def gather(history: History, fix: Commit) -> list[Evidence]:
    """The evidence on each suspect. The fix's message plays no part in it."""
    diff = history.diff(fix.sha, 0) if fix.parents else []
    files = telling_files(diff)
    tests = [file.old_path for file in diff if file.old_path and role(file.path) == "test"]
    suspects = find_suspects(history, fix.parents[0], files, tests) if files else {}
    if not suspects:
        return []
    scene = _Scene(history, fix, files, suspects)
    return [scene.evidence(commit) for commit in scene.commits]


def telling_files(files: Sequence[FileDiff]) -> list[FileDiff]:
    """The source files, since a fix's tests and notes say little about where the bug came from."""
    old = [file for file in files if file.old_path and not file.unread]
    written = [file for file in old if role(file.path) != "generated"] or old
    telling = [file for file in written if role(file.path) == "source"] or written
    return sorted(telling, key=lambda file: -file.size)[:MAX_FILES]


def _names(lines: Iterable[str]) -> set[str]:
    return {name for name in NAME.findall("\n".join(filter(is_code, lines))) if len(name) > 2}


def _brought_or_taken(names: set[str], diff: Sequence[FileDiff]) -> set[str]:
    """Those of `names` that some hunk has on one side only."""
    hunks = (hunk for file in diff for hunk in file.hunks)
    return {name for h in hunks for name in names & (_names(h.added) ^ _names(h.removed))}


def _squeezed(lines: Iterable[str]) -> set[str]:
    return {text for line in lines if len(text := "".join(line.split())) > 5}


def _headings(diff: Sequence[FileDiff]) -> set[str]:
    return {hunk.heading for file in diff for hunk in file.hunks if hunk.heading}


def _rarity(shared: Mapping[str, set[str]]) -> dict[str, float]:
    """A word that every suspect shares with the fix tells nothing."""
    users = Counter(word for words in shared.values() for word in words)
    return {word: 1 / count for word, count in users.items()}


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


class _Scene:
    """A fix and all its suspects: most signals compare one suspect with the rest."""

    def __init__(
        self, history: History, fix: Commit, files: list[FileDiff], suspects: dict[str, Suspect]
    ) -> None:
        self.fix, self.files, self.suspects = fix, files, suspects
        self.commits = commits_named(history, suspects)
        self.touched = changed_paths(history, suspects)
        self.diffs = changes_to(history, suspects, {p for x in suspects.values() for p in x.paths})
        self.paths = {file.path for file in history.diff(fix.sha, 0)}
        self.headings = _headings(files)
        added = [line for file in files for line in file.added]
        removed = [line for file in files for line in file.removed]
        self.new_lines = _squeezed(added) - _squeezed(removed)
        self.swapped = _names(added) ^ _names(removed)
        names = _names(added + removed)
        self.names = {sha: _brought_or_taken(names, x) for sha, x in self.diffs.items()}
        words = (
            terms(" ".join(added + removed)) if len(added + removed) < MAX_WORDY_LINES else set()
        )
        self.words = {x.sha: words & terms(x.message[:MAX_MESSAGE]) for x in self.commits}
        self.name_rarity, self.word_rarity = _rarity(self.names), _rarity(self.words)

    def evidence(self, commit: Commit) -> Evidence:
        suspect, diff = self.suspects[commit.sha], self.diffs[commit.sha]
        everyone, rarity = self.suspects.values(), self.name_rarity
        restored = self.new_lines & _squeezed(line for file in diff for line in file.removed)
        if restored:
            restored -= _squeezed(line for file in diff for line in file.added)
        names = sorted(self.names[commit.sha], key=lambda name: (-rarity[name], name))
        total = sum(other.changed for other in everyone)
        days = max(0, self.fix.time - commit.time) / DAY
        near = bool(suspect.changed or suspect.context or suspect.nearby)
        signals = {
            "any_changed": float(suspect.changed > 0),
            "changed": _share(suspect.changed, total),
            "carried": float(suspect.carried > 0),
            "preceded": float(suspect.preceded > 0),
            "restored": _share(len(restored), len(self.new_lines)),
            "context": 0 if total else _share(suspect.context, sum(x.context for x in everyone)),
            "near": float(near),
            "uses": float(suspect.uses > 0),
            "function": _share(suspect.function, sum(other.function for other in everyone)),
            "heading": float(bool(self.headings & _headings(diff))),
            "names": _share(math.fsum(map(rarity.__getitem__, names)), math.fsum(rarity.values())),
            "swapped_names": math.log1p(sum(rarity[x] for x in names if x in self.swapped)),
            "words": math.log1p(math.fsum(self.word_rarity[x] for x in self.words[commit.sha])),
            "files": len(self.paths.intersection(self.touched[commit.sha])) / len(self.paths),
            "created": float(any(file.old_path is None for file in diff)),
            "age": math.log1p(days),
            "newer": math.log1p(sum(other.time > commit.time for other in self.commits)),
        }
        undone = undone_hunks(self.files, diff) if suspect.changed else []
        least = self._least_confidence(undone if suspect.changed == total else [], signals)
        edited = not undone and any(x.preceded for x in everyone if x is not suspect)
        # Lines that were moved within a file look newly written, and so look undone.
        slipped = any(hunk.removed for hunk in undone)
        tidied = _TIDYING.search(commit.subject) or (
            suspect.changed and stood_before(self.files, diff)
        )
        moved = bool(tidied) and not slipped
        reasons = [
            (
                suspect.changed,
                f"wrote {suspect.changed} of the {total} line(s) that the fix changes",
            ),
            (undone, "the fix takes back what it did"),
            (suspect.carried, "only reformatted, renamed or moved lines that the fix changes"),
            (suspect.preceded, "wrote an earlier version of lines that the fix changes"),
            (restored, f"removed {len(restored)} line(s) that the fix puts back"),
            (suspect.context, "wrote lines next to the fix"),
            (suspect.function and not suspect.context, "wrote lines in the same function"),
        ]
        said = [reason for holds, reason in reasons if holds] or [
            "changed a file that the fix changes"
        ]
        if telling := [name for name in names if terms(name) and not keyword.iskeyword(name)]:
            said.append(f"shares names with the fix: {', '.join(telling[:3])}")
        said.append(f"came {days:,.0f} day(s) earlier")
        return Evidence(commit, signals, said, least, edited or moved, tuple(sorted(suspect.paths)))

    def _least_confidence(self, hunks: Sequence[Hunk], signals: Mapping[str, float]) -> float:
        if any(hunk.removed for hunk in hunks):
            return UNDONE_IN_YOUNG_FILES if len(self.suspects) <= FEW_SUSPECTS else UNDONE
        put_back = signals["restored"] >= 0.5 and not any(x.changed for x in self.suspects.values())
        authors = sum(bool(x.changed or x.nearby or x.function) for x in self.suspects.values())
        return UNDONE if (hunks or put_back) and authors <= FEW_AUTHORS else 0


ALIKE = 80  # percent


MAX_COMPARED = 50_000  # characters


def undone_hunks(fix: Sequence[FileDiff], earlier: Sequence[FileDiff]) -> list[Hunk]:
    """The earlier hunks about the fix's lines, if they brought all that the fix takes away.

    It is also enough that half of the fix's edits reverse theirs.
    """
    old = set(NAME.findall("\n".join(line for file in fix for line in file.removed)))
    hunks = [
        hunk
        for file in earlier
        for hunk in file.hunks
        if any(_mostly_in(line, old) for line in hunk.added)
    ]
    brings, takes = _edits(hunk for file in fix for hunk in file.hunks)
    brought, took = _edits(hunks)
    reversals = len(takes & brought) + len(brings & took)
    undone = (takes and takes <= brought) or 2 * reversals >= len(takes) + len(brings)
    return hunks if undone else []


def stood_before(fix: Sequence[FileDiff], earlier: Sequence[FileDiff]) -> bool:
    """Whether most lines that the fix changes look like lines that an earlier commit removed."""
    removed = "".join(essence(line) for file in earlier for line in file.removed)[:MAX_COMPARED]
    changed = [essence(line) for file in fix for line in file.removed if is_code(line)]
    telling = [line[:200] for line in changed if len(line) >= MIN_MOVED_LENGTH][:20]
    old = [x for x in telling if len(x) <= len(removed) and fuzz.partial_ratio(x, removed) >= ALIKE]
    return 2 * len(old) > len(telling)


def _mostly_in(line: str, names: set[str]) -> bool:
    """A line keeps most of its names through a later reformat or rename."""
    own = set(NAME.findall(line))
    return 2 * len(own & names) > len(own)


def _edits(hunks: Iterable[Hunk]) -> tuple[set[str], set[str]]:
    """The tokens that some hunk brings, and those that some hunk takes away."""
    edits = [edit_of(hunk) for hunk in hunks]
    return (
        {token for edit in edits for token in edit.brought() if essence(token)},
        {token for edit in edits for token in edit.taken() if essence(token)},
    )
