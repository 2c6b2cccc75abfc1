"""All that is known of a case's bug: what people said of it, and where its fix was."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from review_backtest.git.change_names import message_for_a_judge, names_of, newest_commits_of
from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.functions import Function, function_at
from review_backtest.git.code.roles import role
from review_backtest.git.fixed_places import fixed_lines
from review_backtest.git.lines import distance, squeezed
from review_backtest.git.messages import prose
from review_backtest.git.repository import History
from review_backtest.model.records import Finding, SuiteCase
from review_backtest.scoring.match.defects import defects_in
from review_backtest.support.quotes import is_quoted
from review_backtest.support.words import Terms, terms, weights

Sources = Callable[[str | None], list[str]]  # a file's lines after the change

_LONGEST_RANGE = 60  # a finding that cites a whole file is not near everything in it
_BESIDE = 3  # outside any function, this many lines count as the same code
_NEAR_FIX = 10  # lines
_LONGEST_REMEDY = 50_000  # characters
_LONGEST_MESSAGE = 1500
# What could be said of any change and any fix, whatever is wrong.
_STOCK = terms(
    """affect avoid bad behavior behaviour break broken bug careful case cause change check code
    commit concern consider correct critical defect edge ensure error exist fail fault fix handle
    important improve incorrect introduce issue lead like logic look make mistake need never please
    possible potential pr prevent problem properly regression revert review risk risky seem sure
    unexpected unintended user verify wrong"""
)


@dataclass(frozen=True)
class Nearness:
    """A finding's place, seen from the bug."""

    lines: int | None = None  # to the closest fixed line
    function: str | None = None  # the one that it shares with the bug
    same_code: bool = False


@dataclass
class KnownBug:
    statement: str  # the case's title and description
    fix_message: str = ""
    fix_diff: list[FileDiff] = field(default_factory=list)  # source first
    files: set[str] = field(default_factory=set)
    fixed: dict[str, set[int]] = field(default_factory=dict)  # at the bug commit
    change_title: str = ""
    handed: str = ""  # what the reviewer was given: the change's words and its diff's lines
    share_near_fix: float = 1  # of the lines that the change added
    # For the judge alone. The offline scorer goes by words, and a hash is none.
    change_diff: list[FileDiff] = field(default_factory=list)
    fix_as_told: str = ""

    def __post_init__(self) -> None:
        self._no_evidence = terms(self.handed) | _STOCK
        self._handed_code = squeezed(self.handed)
        added = "\n".join(line for file in self.fix_diff for line in file.added)[:_LONGEST_REMEDY]
        self._added_code = squeezed(added)
        account = f"{self.statement}\n{self.fix_message}"
        self.stated, self.told, self.remedy = map(self.own_terms, (self.statement, account, added))
        self.defects = defects_in(account) - defects_in(self.change_title)
        self._functions: dict[str | None, set[Function]] = {}  # around each file's fixed lines

    @classmethod
    def stated_in(cls, case: SuiteCase) -> "KnownBug":
        return cls(f"{case.title}\n{case.description}".strip())

    @classmethod
    def read(cls, history: History, case: SuiteCase) -> "KnownBug":
        statement = cls.stated_in(case).statement
        change = history.diff(case.change)
        files = {path for file in change for path in (file.old_path, file.new_path) if path}
        said = [case.change.title, case.change.body, history.commit(case.bug_commit).message]
        lines = (line for file in change for hunk in file.hunks for line in hunk.lines)
        said += [*sorted(files), *(hunk.heading for file in change for hunk in file.hunks)]
        given = case.change.title, "\n".join([*said, *(line[1:] for line in lines)])
        if not case.fix_commit:
            places = _suspected(history, case, statement)
            share = _share_near(change, places)
            return cls(statement, "", [], files, places, *given, share, change)
        diff = sorted(history.diff(case.fix_commit), key=lambda file: role(file.path) != "source")
        fixed = fixed_lines(history, case.change, case.fix_commit)
        files |= {*fixed, *(file.path for file in diff)}
        # A test or a page that came with the fix is not where the bug was.
        source = {path: lines for path, lines in fixed.items() if role(path) == "source"}
        places = source or fixed
        share = _share_near(change, places)
        message = history.commit(case.fix_commit).message
        names = names_of(case.change, newest_commits_of(history, case.change))
        told = message_for_a_judge(message, names, _LONGEST_MESSAGE)
        return cls(statement, prose(message), diff, files, places, *given, share, change, told)

    def was_handed(self, quote: str) -> bool:
        """Whether the reviewer could have copied these words from the change."""
        return is_quoted(quote, self.handed)

    def own_terms(self, text: str) -> Terms:
        """Its terms, without those that the reviewer was handed or could say of any change."""
        return {t: weight for t, weight in weights(text).items() if t not in self._no_evidence}

    def is_mended_by(self, text: str) -> bool:
        """Whether the text quotes code that the fix went on to write, and the change lacks."""
        return any(x in self._added_code and x not in self._handed_code for x in quoted_code(text))

    def may_be_in(self, path: str | None, *, exists: bool) -> bool:
        """A finding with no path may be about any file, and a bare name about one in a folder."""
        if not path or path in self.files:
            return True
        return not exists and any(file.endswith(f"/{path}") for file in self.files)

    def nearness(self, finding: Finding, source: list[str]) -> Nearness:
        """`source` is the cited file at the bug commit."""
        if not (fixed := self.fixed.get(finding.path or "")):
            return Nearness()
        if finding.path not in self._functions:
            found = (function_at(source, line) for line in sorted(fixed)[:200])
            self._functions[finding.path] = set(filter(None, found))
        functions = self._functions[finding.path]
        if not (cited := cited_lines(finding)):
            named = sorted(f.name for f in functions if _names(finding.text, f.name))
            return Nearness(None, named[0], True) if named else Nearness()
        gap = distance(fixed, cited)
        around = [f for f in functions if distance([cited[0], cited[-1]], f.lines) == 0]
        if around:
            return Nearness(gap, min(around, key=lambda f: (len(f.lines), f.name)).name, True)
        return Nearness(
            gap, None, gap == 0 or (gap <= _BESIDE and not function_at(source, cited[0]))
        )


def cited_lines(finding: Finding) -> range:
    if not finding.line:
        return range(0)
    last = max(finding.end_line or 0, finding.line)
    return range(finding.line, min(last + 1, finding.line + _LONGEST_RANGE))


def quoted_code(text: str) -> set[str]:
    """What it has in backticks, without spaces. A bare name is no piece of code."""
    quotes = (squeezed(code) for code in re.findall(r"`([^`\n]{3,200})`", text))
    return {code for code in quotes if re.search(r"[^\w.]", code)}


def source_lines(history: History, commit: str, path: str | None) -> list[str]:
    """No lines at all if there is no such file."""
    text = history.read(commit, path) if path else None
    return [] if text is None else text.split("\n")


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![0-9A-Za-z_]){re.escape(name)}(?![0-9A-Za-z_])", text))


def _share_near(change: list[FileDiff], places: dict[str, set[int]]) -> float:
    reach = range(-_NEAR_FIX, _NEAR_FIX + 1)
    near = {(path, line + step) for path in places for line in places[path] for step in reach}
    added = [
        (file.path, new) in near
        for file in change
        if role(file.path) == "source"
        for hunk in file.hunks
        for old, new, _ in hunk.numbered()
        if not old
    ]
    return (sum(added) + 1) / (len(added) + 1)


def _suspected(history: History, case: SuiteCase, statement: str) -> dict[str, set[int]]:
    """With no fix: the changed functions that the description names, or the only changed place."""
    change = history.diff(case.change, 0)
    places: dict[tuple[str, str | int], set[int]] = {}
    for file in [file for file in change if file.new_path and role(file.path) == "source"][:40]:
        source = source_lines(history, case.bug_commit, file.path)
        for hunk in file.hunks:
            for line in range(hunk.new_start, hunk.new_start + min(max(hunk.new_count, 1), 500)):
                function = function_at(source, line)
                name = function.name if function else hunk.new_start
                places.setdefault((file.path, name), set()).add(line)
    suspected: dict[str, set[int]] = {}
    for (path, name), lines in places.items():
        if len(places) == 1 or (isinstance(name, str) and _names(statement, name)):
            suspected.setdefault(path, set()).update(lines)
    return suspected
