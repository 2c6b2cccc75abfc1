"""Whether a fix takes back what one earlier commit did, down to an operator or a number."""

from collections.abc import Iterable, Sequence

from rapidfuzz import fuzz

from review_backtest.git.code.carried import MIN_MOVED_LENGTH
from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.code.edits import edit_of
from review_backtest.git.code.tokens import NAME, essence, is_code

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
