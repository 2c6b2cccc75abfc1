"""How large a change is. Lock files and generated files, which nobody reviews, do not count."""

from contextlib import suppress

from review_backtest.git.code.diffs import parse_diff
from review_backtest.git.code.roles import role
from review_backtest.git.repository import MAX_DIFF_BYTES, DiffTooLargeError, History
from review_backtest.model.identity import Change


def changed_lines(history: History, change: Change | str) -> int:
    """How many lines it adds or removes."""
    files = history.diff(change)
    if any(file.unread for file in files):
        with suppress(DiffTooLargeError):
            patch = patch_for_review(history, change, MAX_DIFF_BYTES)
            files = parse_diff(patch.decode(errors="replace"))
    return sum(file.size for file in files if role(file.path) != "generated")


def patch_for_review(history: History, change: Change | str, limit: int) -> bytes:
    """The whole diff or, if that is over `limit` bytes, the diff without the generated files.

    Raises DiffTooLargeError if that is over the limit too.
    """
    try:
        return history.patch(change, limit=limit)
    except DiffTooLargeError:
        paths = history.changed_paths(change)
        generated = [path for path in paths if role(path) == "generated"]
        if len(generated) in (0, len(paths)):
            raise
    return history.patch(change, limit=limit, without=generated)


def is_too_large(history: History, change: Change | str, limit: int) -> bool:
    """Whether it cannot be given to a reviewer, with `limits.diff_bytes` at `limit`."""
    try:
        patch_for_review(history, change, limit)
    except DiffTooLargeError:
        return True
    return False
