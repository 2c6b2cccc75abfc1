"""Cutting a case's answers from the reviewer's files, before they go into its stage.

Those files are today's. So they can hold an entry on the bug, and lines that its fix wrote.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.repository import History
from review_backtest.model.identity import Change, same_commit
from review_backtest.reviewers.entry_file import entry_file
from review_backtest.reviewers.instructions import PROSE
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.running.contamination.knowledge import Span, mentions, without
from review_backtest.support.errors import GitError
from review_backtest.support.files import as_text
from review_backtest.support.outline import FRONT_MATTER

KNOWLEDGE_BASE = "knowledge-base/"
DIGITS = 7  # of the shortest hash
_TELLING_LINE = 40  # characters. Such a line of a document is known in any other file too


@dataclass(frozen=True)
class Cut:
    files: dict[str, bytes]  # those that changed
    entries: int  # of the knowledge base
    lines: int  # that a fix wrote


def cut_for_stage(
    snapshot: Snapshot, history: History, change: Change, commits: Collection[str]
) -> Cut:
    """`commits` are the change's last, and the fixes of its bugs."""
    shortened, count = {}, 0
    fixes = [commit for commit in commits if commit != change.head and _exists(history, commit)]
    for name, numbers in lines_of_fixes(snapshot, history, fixes).items():
        if can_be_cut(snapshot, name, numbers):
            lines = enumerate(snapshot.instruction_files[name].split(b"\n"))
            shortened[name] = b"\n".join(line for at, line in lines if at not in numbers)
            count += len(numbers)
    changed, entries = cut_answers(snapshot.instruction_files | shortened, commits)
    return Cut(shortened | changed, entries, count)


def words_of(change: Change) -> str:
    """What a reviewer is told of a change. It is stored with the review, as it may be withheld."""
    return f"{change.title}\n\n{change.body}"


def lines_of_fixes(
    snapshot: Snapshot, history: History, fixes: Collection[str]
) -> dict[str, set[int]]:
    """The lines that these commits wrote, counted from 0, in each of the reviewer's files."""
    files, found = snapshot.instruction_files, dict[str, set[int]]()
    for fix in fixes if files else ():
        written = [file for file in history.diff(fix) if file.added]
        for file in (file for file in written if file.path in files):
            numbers = _followed(history, fix, file, _lines(as_text(files[file.path])))
            found.setdefault(file.path, set()).update(numbers)
        telling = {
            line
            for file in written
            if file.path.endswith(PROSE) and file.path not in files
            for line in _new_lines(history, fix, file)
            if len(line) >= _TELLING_LINE
        }
        for name, content in files.items() if telling else ():
            lines = enumerate(_lines(as_text(content)))
            found.setdefault(name, set()).update(at for at, line in lines if line in telling)
    return {name: numbers for name, numbers in found.items() if numbers}


def can_be_cut(snapshot: Snapshot, name: str, numbers: Collection[int]) -> bool:
    """Only a document's text can. Without lines of its skill or workflow it is another reviewer."""
    front = FRONT_MATTER.match(as_text(snapshot.instruction_files[name]))
    is_body = not front or min(numbers) > front[0].rstrip().count("\n")
    return name.endswith(PROSE) and is_body and name != entry_file(snapshot)


def _exists(history: History, commit: str) -> bool:
    """Another case on the change may have a mistyped fix."""
    try:
        return bool(history.resolve(commit))
    except GitError:
        return False


def _followed(history: History, fix: str, file: FileDiff, today: list[str]) -> set[int]:
    """Where a fix's new lines are in today's copy, also if they were moved or reworded since."""
    new, fixed = _new_lines(history, fix, file), _lines(history.read(fix, file.path) or "")
    found = {at for at, line in enumerate(today) if line in new}
    matcher = SequenceMatcher(None, fixed, today)
    # The project may have a file of its own under the same name.
    if matcher.ratio() > 0.5 or today == _lines(history.read(history.tip, file.path) or ""):
        for kind, start, end, *place in matcher.get_opcodes():
            if kind == "replace" and not new.isdisjoint(fixed[start:end]):
                found.update(at for at in range(*place) if today[at])
    return found


def _new_lines(history: History, fix: str, file: FileDiff) -> set[str]:
    parents = history.commit(fix).parents
    before = history.read(parents[0], file.old_path) if parents and file.old_path else None
    return {line.strip() for line in file.added} - {"", *_lines(before or "")}


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")]


def cut_answers(
    files: Mapping[str, bytes], commits: Collection[str]
) -> tuple[dict[str, bytes], int]:
    """The knowledge-base files without their entries on these commits, and how many those were."""
    cuts = entries_on(files, commits)
    changed = {
        name: without(as_text(files[name]), spans).encode(errors="surrogateescape")
        for name, spans in cuts.items()
    }
    return changed, sum(map(len, cuts.values()))


def entries_on(files: Mapping[str, bytes], commits: Collection[str]) -> dict[str, list[Span]]:
    """The entries of the knowledge base that name one of these commits."""
    cuts: dict[str, list[Span]] = {}
    for name, content in files.items():
        if name.startswith(KNOWLEDGE_BASE):
            entries = _entries(name, content)
            spans = {
                span
                for commit in commits
                for typed, span in entries.get(commit[:DIGITS].lower(), ())
                if same_commit(typed, commit.lower())
            }
            for span in sorted(spans, key=lambda span: (span[0], -span[1])):
                if name not in cuts or span[0] >= cuts[name][-1][1]:
                    cuts.setdefault(name, []).append(span)
    return cuts


@lru_cache(maxsize=4096)  # every case asks about the same files
def _entries(name: str, content: bytes) -> dict[str, list[tuple[str, Span]]]:
    entries: dict[str, list[tuple[str, Span]]] = {}
    for typed, span in mentions(name, as_text(content)) if b"\0" not in content else ():
        entries.setdefault(typed[:DIGITS], []).append((typed, span))
    return entries
