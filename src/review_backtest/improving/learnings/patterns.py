"""The pattern type of a bug, from the words about its fix and the code that the fix brought in."""

import re
from collections.abc import Sequence

from review_backtest.git import messages
from review_backtest.git.code.diffs import Hunk
from review_backtest.scoring.match.defects import KINDS, UNCLASSIFIED, DefectKind

_ENOUGH = 2  # a cue in the subject, a fix that is mostly of one kind, or two lesser cues
_MAX_TEXT = 3000
_MAX_HUNKS, _MAX_LINES, _MAX_WIDTH = 20, 50, 200  # past these, no one edit explains a fix
_BY_ONE = re.compile(r" ?[-+] ?1\b|(?<=[<>])=")


def classify(subject: str, prose: str, hunks: Sequence[Hunk]) -> str:
    """The type with enough evidence and more than any other, else `UNCLASSIFIED`."""
    prose = " ".join(messages.prose(prose[: 2 * _MAX_TEXT])[:_MAX_TEXT].split())
    shown = [kinds_shown(hunk) for hunk in hunks[:_MAX_HUNKS]]
    scores = {
        key: _score(kind, subject[:_MAX_WIDTH], prose, [key in kinds for kinds in shown])
        for key, kind in KINDS.items()
    }
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    return best if scores[best] >= _ENOUGH and scores[best] > scores[second] else UNCLASSIFIED


def kinds_shown(hunk: Hunk) -> set[str]:
    """The kinds whose typical code the hunk brought in."""
    old, new = (
        [line[:_MAX_WIDTH].strip() for line in side[:_MAX_LINES]]
        for side in (hunk.removed, hunk.added)
    )
    if old != new and [_BY_ONE.sub("", x) for x in old] == [_BY_ONE.sub("", x) for x in new]:
        return {"boundary-check"}

    def uses(kind: DefectKind, lines: list[str]) -> int:
        return sum(bool(kind.written.search(line)) for line in lines)

    return {key for key, kind in KINDS.items() if uses(kind, new) > uses(kind, old)}


def _score(kind: DefectKind, subject: str, prose: str, in_hunks: Sequence[bool]) -> float:
    in_prose = len({found[0].lower()[:5] for found in kind.said.finditer(prose)})
    said = 2 * bool(kind.said.search(subject)) + min(in_prose, 2)
    done = 0 if not any(in_hunks) else 2 if sum(in_hunks) * 2 >= len(in_hunks) else 1
    return said + done + (0.5 if said and done else 0)  # agreement breaks a tie
