"""The commits that a fix's diff points back to, and what speaks for each."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from review_backtest.history.blame import Authorship, authorship, blame, changed_paths, changes_to
from review_backtest.history.cosmetic import NAME, is_code, new_code_share, only_layout
from review_backtest.history.diffs import FileDiff
from review_backtest.history.paths import role
from review_backtest.history.repository import Commit, History
from review_backtest.words import terms

MAX_FILES = 12  # of a fix; those with the most changes are read
CONTEXT = 3  # lines of code on each side of a change
FUNCTION = 30  # lines on each side, at most
RECENT = 15  # commits to each file: blame cannot see one that only removed lines
MAX_SUSPECTS = 60
RARE = 8
DAY = 86_400
_DEFINITION = re.compile(r"[^\s#]|\s*(?:\w+ )*(?:def|fn|func|function|sub)\b")


@dataclass
class Suspect:
    """An earlier commit's part in the lines that a fix changes, and in those around them."""

    changed: int = 0  # lines that it wrote and the fix changes or removes
    context: float = 0  # lines next to a change, the nearer counting more
    function: int = 0  # lines further off in the same function
    related: float = 0
    preceded: int = 0
    header: int = 0
    carried: int = 0  # changed lines that it only reformatted, renamed or moved
    paths: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Evidence:
    commit: Commit
    signals: dict[str, float]
    reasons: list[str]


def gather(history: History, fix: Commit) -> list[Evidence]:
    """The evidence on each suspect. The fix's message plays no part in it."""
    files = _telling_files(history.diff(fix.sha, 0)) if fix.parents else []
    suspects = _suspects(history, fix.parents[0], files) if files else {}
    if not suspects:
        return []
    commits = history.log("--no-walk", "--stdin", stdin="\n".join(suspects) + "\n")
    touched = changed_paths(history, suspects)
    diffs = changes_to(history, suspects, {path for x in suspects.values() for path in x.paths})
    scene = _Scene(fix, files, commits, suspects, diffs, touched, {f.path for f in history.diff(fix.sha, 0)})
    return [scene.evidence(commit) for commit in commits]


def _telling_files(files: Sequence[FileDiff]) -> list[FileDiff]:
    """The source files, since a fix's tests and notes say little about where the bug came from."""
    old = [file for file in files if file.old_path]
    telling = [file for file in old if role(file.path) == "source"] or old
    return sorted(telling, key=lambda file: -file.size)[:MAX_FILES]


def _suspects(history: History, parent: str, files: Sequence[FileDiff]) -> dict[str, Suspect]:
    suspects: dict[str, Suspect] = defaultdict(Suspect)
    # Where the fix is an indent or a bracket, a change of layout is the very thing to look for.
    exact = only_layout(files)
    for file in files:
        path = file.old_path or ""
        if (text := history.read(parent, path)) is None:  # a submodule
            continue
        changed, context, function = _lines_of_interest(file, text.removesuffix("\n").split("\n"))
        close = changed | context.keys()
        L = text.removesuffix("\n").split("\n")
        from review_backtest.history.functions import function_at
        fs = [f for h in file.hunks[:20] if (f := function_at(L, h.old_start))]
        heads = {f.lines[0] for f in fs}
        related = {n: 1 for f in fs for n in f.lines if n <= len(L) and is_code(L[n-1])}
        if exact:
            blamed = blame(history, parent, path, close | function | related.keys(), exact=True)
            found = Authorship({change: set(lines) for change, lines in blamed.items()})
        else:
            found = authorship(history, parent, path, close | function | related.keys(), close, changed)
        for change, lines in found.wrote.items():
            suspect = suspects[change.sha]
            suspect.changed += len(lines & changed)
            suspect.context += sum(context.get(line, 0) for line in lines)
            suspect.related += sum(related.get(x, 0) for x in lines - changed)
            suspect.header += len(lines & heads)
            suspect.function += len(lines & function)
            suspect.paths |= {change.path, change.old_path or change.path}
        for change, lines in found.preceded.items():
            suspects[change.sha].preceded += len(lines)
            suspects[change.sha].paths |= {change.path, change.old_path or change.path}
        for change, lines in found.carried.items():
            suspects[change.sha].carried += len(lines & changed)
            suspects[change.sha].paths |= {change.path, change.old_path or change.path}
        for sha in history.git("rev-list", f"-{RECENT}", "--no-merges", parent, "--", path).split():
            suspects[sha].paths.add(path)
    ranked = sorted(suspects.items(), key=lambda x: (-x[1].changed, -x[1].carried, -x[1].preceded, -x[1].context, -x[1].function, -x[1].related))
    return dict(ranked[:MAX_SUSPECTS])


def _lines_of_interest(
    file: FileDiff, lines: Sequence[str]
) -> tuple[set[int], dict[int, float], set[int]]:
    """The old lines that the fix changes, those next to them with a weight, and their functions."""
    code = {number for number, line in enumerate(lines, 1) if is_code(line)}
    removed = {n for h in file.hunks for n in range(h.old_start, h.old_start + h.old_count)}
    context: dict[int, float] = {}
    function: set[int] = set()
    for hunk in file.hunks:
        above = hunk.old_start - bool(hunk.old_count)
        below = above + hunk.old_count + 1
        for side in (range(above, above - FUNCTION, -1), range(below, below + FUNCTION)):
            near = [number for number in side if number in code]
            for distance, number in enumerate(near[:CONTEXT], 1):
                context[number] = max(context.get(number, 0), 1 / distance)
            for number in near:
                function.add(number)
                if _DEFINITION.match(lines[number - 1]):
                    break
    context = {number: weight for number, weight in context.items() if number not in removed}
    changed = removed & code if removed & code or any(map(is_code, file.added)) else removed
    return changed, context, function - removed


def _related(file, lines):
    added, removed = _names(file.added), _names(file.removed)
    names = added | removed
    uses = defaultdict(list)
    for number, line in enumerate(lines, 1):
        for name in _names([line]) & names:
            uses[name].append(number)
    related = Counter()
    for name, numbers in uses.items():
        if len(numbers) <= RARE:
            for number in numbers:
                related[number] += 1 / len(numbers)
    return dict(related.most_common(40))


def _names(lines: Iterable[str]) -> set[str]:
    return {name for line in lines if is_code(line) for name in NAME.findall(line) if len(name) > 2}


def _squeezed(lines: Iterable[str]) -> set[str]:
    return {text for line in lines if len(text := "".join(line.split())) > 5}


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


@dataclass
class _Scene:
    """A fix and all its suspects: most signals compare one suspect with the rest."""

    fix: Commit
    files: Sequence[FileDiff]
    commits: Sequence[Commit]
    suspects: dict[str, Suspect]
    diffs: dict[str, list[FileDiff]]
    touched: dict[str, list[str]]
    all_paths: set[str]

    def __post_init__(self) -> None:
        added = [line for file in self.files for line in file.added]
        removed = [line for file in self.files for line in file.removed]
        self.new_lines = _squeezed(added) - _squeezed(removed)
        self.new_names = _names(added) - _names(removed)
        names = _names(added) | _names(removed)
        self.gone = _names(removed) - _names(added)
        self.delta = _names(added) ^ _names(removed)
        words = terms(" ".join([*added, *removed, *(h.heading for f in self.files for h in f.hunks)]))
        self.said = {c.sha: words & terms(c.subject) for c in self.commits}
        self.saidn = Counter(t for x in self.said.values() for t in x)
        self.shared = {sha: names & self._brought(diff) for sha, diff in self.diffs.items()}
        # A name that every suspect uses tells nothing.
        self.rarity = {
            name: 1 / users
            for name in names
            if (users := sum(name in shared for shared in self.shared.values()))
        }

    def brought(self, diff):
        return {n for f in diff for h in f.hunks for n in _names(h.added) - _names(h.removed)}

    def took(self, diff):
        return {n for f in diff for h in f.hunks for n in _names(h.removed) - _names(h.added)}

    @staticmethod
    def _brought(diff: Sequence[FileDiff]) -> set[str]:
        """The names that a commit brought to a place, or took from it."""
        hunks = (hunk for file in diff for hunk in file.hunks)
        return {name for hunk in hunks for name in _names(hunk.added) ^ _names(hunk.removed)}

    def evidence(self, commit: Commit) -> Evidence:
        suspect, diff, everyone = (
            self.suspects[commit.sha],
            self.diffs[commit.sha],
            self.suspects.values(),
        )
        added = [line for file in diff for line in file.added]
        removed = [line for file in diff for line in file.removed]
        restored = self.new_lines & (_squeezed(removed) - _squeezed(added))
        shared = sorted(self.shared[commit.sha], key=lambda name: (-self.rarity[name], name))
        total = sum(other.changed for other in everyone)
        context = _share(suspect.context, sum(other.context for other in everyone))
        days = max(0, self.fix.time - commit.time) / DAY
        newer = [self.suspects[other.sha] for other in self.commits if other.time > commit.time]
        signals = {
            "changed": _share(suspect.changed, total),
            "any_changed": float(suspect.changed > 0),
            "last_changed": float(suspect.changed > 0 and not any(x.changed for x in newer)),
            "carried": float(suspect.carried > 0),
            "context": context if total else 0,
            "context_of_addition": 0 if total else context,
            "function": _share(suspect.function, sum(other.function for other in everyone)),
            "in_function": float(bool(suspect.changed or suspect.context or suspect.function)),
            "restored": float(bool(restored)),
            "names": _share(sum(map(self.rarity.__getitem__, shared)), sum(self.rarity.values())),
            "related": _share(suspect.related, sum(other.related for other in everyone)),
            "any_related": float(suspect.related > 0),
            "any_context": float(suspect.context > 0),
            "names_abs": math.log1p(sum(map(self.rarity.__getitem__, shared))),
            "delta": math.log1p(sum(self.rarity[x] for x in shared if x in self.delta)),
            "subject": math.log1p(sum(1 / self.saidn[t] for t in self.said[commit.sha])),
            "overlap": len(self.all_paths & set(self.touched[commit.sha])) / len(self.all_paths),
            "newcode": new_code_share(diff),
            "growth": _share(len(added), len(added) + len(removed)),
            "sfix": float(bool(re.search(r"(?i)\bfix", commit.subject))),
            "stidy": float(bool(re.search(r"(?i)\b(renam|mov|clean|tidy|style|format|typo|whitesp|spell|unused|warning|annotat|typing|lint)", commit.subject))),
            "preceded": _share(suspect.preceded, total),
            "any_preceded": float(suspect.preceded > 0),
            "header": float(suspect.header > 0),
            "heading": float(bool({h.heading for f in diff for h in f.hunks} & {h.heading for f in self.files for h in f.hunks} - {""})),
            "gone": _share(len(self.gone & self.brought(diff)), len(self.gone)),
            "back": float(bool(self.new_names & self.took(diff))),
            "fresh": _share(len(self.new_names & self.brought(diff)), len(self.new_names)),
            "age": math.log1p(days),
            "newer": math.log1p(len(newer)),
            "author": float(commit.author == self.fix.author),
            "size": math.log1p(len(added) + len(removed)),
            "files": math.log1p(len(self.touched[commit.sha])),
        }
        reasons = [
            (suspect.changed, f"wrote {suspect.changed} of the {total} line(s) that the fix changes"),
            (suspect.carried, "only reformatted, renamed or moved lines that the fix changes"),
            (restored, f"removed {len(restored)} line(s) that the fix puts back"),
            (suspect.context, "wrote lines next to the fix"),
            (suspect.function and not suspect.context, "wrote lines in the same function"),
            (not signals["in_function"] and not suspect.carried, "changed the same file"),
            (shared, f"shares names with the fix: {', '.join(shared[:3])}"),
            (signals["author"], "has the same author"),
            (True, f"came {days:,.0f} day(s) earlier"),
        ]
        return Evidence(commit, signals, [reason for holds, reason in reasons if holds])
