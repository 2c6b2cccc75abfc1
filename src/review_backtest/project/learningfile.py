"""Reading and writing `learnings.md`. Only a draft that nobody has edited is ever changed."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from review_backtest.model.learning import (
    Learning,
    LearningIndex,
    is_same_key,
    review_mark,
    sure_misses,
)
from review_backtest.model.run import Run
from review_backtest.project.entries import Entry, format_code_field, format_field, read_entries
from review_backtest.project.folders import Project
from review_backtest.project.merging import kept_whole
from review_backtest.project.templating import render
from review_backtest.support.files import append_text, digest, locked, read_text, write_atomic
from review_backtest.support.outline import fenced_lines, outline

HEADER = "# Learnings\n\n"
_WITHDRAWN = "withdrawn-drafts.md"  # in the cache
FIELDS = {
    "source": "source",
    "bug": "bug",
    "root cause": "root_cause",
    "check to add": "check",
    "target perspective": "perspective",
    "pattern type": "pattern_type",
    "added": "added",
}
CASE_NUMBER = re.compile(r"(?i)\bcase\s*#?(\d{1,9})")  # in a source
_KEYS = re.compile(r"[ \t]*<!-- case key: ([\w ]+) -->")
# It counts the lines above it, so that a draft in a layout of the user's can be found too.
_DRAFT = re.compile(
    r"[ \t]*<!-- draft of (?P<size>\d{1,6}) lines, checksum (?P<checksum>\w+), "
    r"review (?P<review>\w*)(?P<taught>, taught)? -->"
)


@dataclass(frozen=True)
class _Saved:
    learning: Learning
    lines: range = range(0)  # of an untouched draft, from 0


def read_learnings(path: Path) -> list[Learning]:
    """Every learning in the file. A key that is left of a deleted entry is one with no text."""
    return [saved.learning for saved in _read(path)]


def save_learnings(project: Project, learnings: Sequence[Learning]) -> list[Learning]:
    """Append those that are new, and put a better one in its draft's place. Returns all those."""
    if not learnings:
        return []
    path = project.learnings_file
    with locked(path):
        saved = _read(path)
        rewritten: dict[range, Learning] = {}
        fresh = []
        for learning in learnings:
            own = [x for x in saved if is_same_key(learning, x.learning)]
            if not own:
                fresh.append(learning)
            elif all(learning.supersedes(x.learning) for x in own):
                rewritten[own[0].lines] = replace(learning, number=own[0].learning.number)
        added = _numbered(fresh, [x.learning for x in saved])
        entries = [_format(project, learning) for learning in added]
        _rewrite(path, {lines: _format(project, x) for lines, x in rewritten.items()})
        if added:
            append_text(path, "\n".join(entries), header=HEADER)
    return [*rewritten.values(), *added]


def edit_lines(path: Path, edits: Mapping[int, str]) -> None:
    """Replace some lines, by their numbers from 0. An untouched draft stays a draft."""
    lines = read_text(path).split("\n")
    edited = [edits.get(at, line) for at, line in enumerate(lines)]
    for draft in (saved.lines for saved in _read(path) if saved.lines):
        key = next(at for at in draft if _KEYS.match(lines[at]))
        was, now = (_checksum(each[draft.start : key]) for each in (lines, edited))
        edited[draft[-1]] = edited[draft[-1]].replace(was, now)
    changed = (at for at, line in enumerate(lines) if edited[at] != line)
    _rewrite(path, {range(at, at + 1): f"{edited[at]}\n" for at in changed})


def withdraw_drafts(project: Project, run: Run) -> list[Learning]:
    """Remove, and return, the untouched drafts whose review this run finds to be a catch.

    They are put aside, as the label that made it a catch may be taken back.
    """
    path = project.learnings_file
    if not _disproved(read_learnings(path), run):
        return []
    with locked(path):
        saved = _read(path)
        wrong = _disproved([x.learning for x in saved], run)
        texts = {x.lines: _text_at(path, x.lines) for x in saved if x.learning in wrong}
        append_text(project.cache / _WITHDRAWN, "\n".join(texts.values()))
        _rewrite(path, dict.fromkeys(texts, ""))
    return wrong


def restore_drafts(project: Project, run: Run) -> None:
    """Put back, each in its place, the withdrawn drafts whose review is no catch after all."""
    path, aside = project.learnings_file, project.cache / _WITHDRAWN
    if not (aside.exists() and path.exists()):
        return
    with locked(path):
        withdrawn = _read(aside)
        drafts = LearningIndex([x.learning for x in withdrawn])
        due = [
            draft
            for case in run.cases
            for draft in drafts.of_case(case)
            if any(review_mark(trial) == draft.review for trial in sure_misses(case))
        ]
        texts = {x.lines: _text_at(aside, x.lines) for x in withdrawn if x.learning in due}
        for draft in (x for x in withdrawn if x.lines in texts):
            _put_back(path, draft.learning, texts[draft.lines])
        _rewrite(aside, dict.fromkeys(texts, ""))


def _put_back(path: Path, draft: Learning, text: str) -> None:
    """Unless its case has a learning again, or its number was taken. The next run then decides."""
    if any(is_same_key(draft, x) or x.number == draft.number for x in read_learnings(path)):
        return
    entries = read_entries(path, "Learning", FIELDS)
    if later := next((entry for entry in entries if entry.number > draft.number), None):
        _rewrite(path, {range(later.line - 1, later.line - 1): f"{text}\n"})
    else:
        append_text(path, text, header=HEADER)


def _text_at(path: Path, lines: range) -> str:
    return "".join(f"{line}\n" for line in read_text(path).split("\n")[lines.start : lines.stop])


def _disproved(learnings: Sequence[Learning], run: Run) -> list[Learning]:
    """Another review that catches the bug does not show that the miss was none."""
    drafts = LearningIndex([x for x in learnings if x.draft and not x.taught])
    return [
        draft
        for case in run.cases
        for draft in drafts.of_case(case)
        if not sure_misses(case)
        and any(t.outcome == "detected" and review_mark(t) == draft.review for t in case.trials)
    ]


def _read(path: Path) -> list[_Saved]:
    if not path.exists():
        return []
    entries = read_entries(path, "Learning", FIELDS)
    saved = [_Saved(_learning(entry)) for entry in entries]
    lines, starts = read_text(path).split("\n"), [entry.line - 1 for entry in entries]
    for at, keys, mark_at in _comments(lines):
        index = bisect_right(starts, at) - 1
        last = 0
        if index < 0 or saved[index].learning.keys:
            index = len(saved)
            saved.append(_Saved(Learning("")))
        else:
            last = max((field.end_line for field in entries[index].fields.values()), default=0)
        learning = replace(saved[index].learning, keys=keys)
        saved[index] = _Saved(learning)
        # Text below the comments was added by hand.
        if last <= at and (mark := _DRAFT.match(lines[mark_at])):
            start = _start_of(lines, at, int(mark["size"]))
            if _checksum(lines[start:at]) == mark["checksum"]:
                draft = replace(learning, review=mark["review"], taught=bool(mark["taught"]))
                saved[index] = _Saved(replace(draft, draft=True), range(start, mark_at + 1))
    return saved


def _comments(lines: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...], int]]:
    """The line and the keys of each key comment, and the next line with text on it."""
    code = fenced_lines(outline("\n".join(lines), front_matter=False))
    filled = [at for at, line in enumerate(lines) if line.strip()]
    for at, following in zip(filled, [*filled[1:], *filled[-1:]], strict=True):
        if at not in code and (found := _KEYS.match(lines[at])):
            yield at, tuple(found[1].split()), following


def _start_of(lines: Sequence[str], end: int, size: int) -> int:
    """Where the `size` filled lines above `end` begin. They never hold another entry's key."""
    while size and end and not (_KEYS.match(lines[end - 1]) and lines[end - 1][0] == "<"):
        end -= 1
        size -= bool(lines[end].strip())
    return end


def _checksum(lines: Sequence[str]) -> str:
    """Blind to the spacing that an editor changes on saving."""
    return digest(" ".join(lines).split())


def _learning(entry: Entry) -> Learning:
    case = CASE_NUMBER.search(entry.text("source"))
    return Learning(
        name=entry.title,
        case=int(case[1]) if case else None,
        number=entry.number,
        **{field: entry.text(name) for name, field in FIELDS.items()},  # type: ignore[arg-type]
    )


def _numbered(new: Sequence[Learning], known: Sequence[Learning]) -> list[Learning]:
    """Without those that repeat a check. Of twins among the new, the first stands for both."""
    first = max((learning.number for learning in known), default=0) + 1
    added: list[Learning] = []
    for learning in new:
        if any(map(learning.repeats, known)):
            continue
        for index, twin in enumerate(added):
            if learning.repeats(twin) or is_same_key(learning, twin):
                added[index] = replace(twin, keys=tuple(dict.fromkeys(twin.keys + learning.keys)))
                break
        else:
            added.append(replace(learning, number=first + len(added)))
    return added


def _format(project: Project, learning: Learning) -> str:
    fields = {"field": format_field, "code_field": format_code_field}
    text = render("learning.md.j2", project.templates, learning=learning, **fields)
    lines = kept_whole(text.rstrip()).rstrip().split("\n")
    comments = [f"<!-- case key: {' '.join(learning.keys)} -->"] if learning.keys else []
    if learning.draft:
        size = sum(bool(x.strip()) for x in lines)
        about = f"{size} lines, checksum {_checksum(lines)}, review {learning.review}"
        comments.append(f"<!-- draft of {about} -->")
    return "\n".join([*lines, *comments, ""])


def _rewrite(path: Path, texts: Mapping[range, str]) -> None:
    """Put each text in the place of its lines, and keep every other byte."""
    if not texts:
        return
    content = path.read_bytes()
    lines, newline = content.splitlines(keepends=True), b"\r\n" if b"\r\n" in content else b"\n"
    for span in sorted(texts, key=lambda span: -span.start):
        gap = not texts[span] and lines[span.stop : span.stop + 1] == [newline]
        new = texts[span].encode(errors="replace").replace(b"\n", newline)
        lines[span.start : span.stop + gap] = [new]
    write_atomic(path, b"".join(lines))
