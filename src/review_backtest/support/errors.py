"""The failures that a user can act on, and the exit codes."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from review_backtest.support.usage import Usage

EXIT_NO = 1
EXIT_BAD_INPUT = 2
EXIT_INCOMPLETE = 3
EXIT_INTERRUPTED = 130


class BacktestError(Exception):
    """Wrong usage or bad input. The message gives the cause and the remedy."""

    exit_code = EXIT_BAD_INPUT
    prefix = "Error: "


class FileError(BacktestError):
    """A fault at a known place in a file."""

    def __init__(self, path: Path | str, line: int | None, problem: str) -> None:
        super().__init__(f"{path}:{line}: {problem}" if line else f"{path}: {problem}")


class GitError(BacktestError):
    """Git could not answer, or the answer makes the request impossible."""


class MissingObjectError(GitError):
    """The clone lacks an object. Whatever does not need it can go on."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"the clone lacks an object that this commit needs ({cause}). It is partial or "
            "damaged. In GitHub Actions, take `sparse-checkout` and `filter` out of "
            "actions/checkout: either makes a partial clone. Elsewhere, clone again with every "
            "object, or check it with `git fsck`."
        )
        self.cause = cause

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.cause,)  # it can be raised on a cluster's worker


class IncompleteError(BacktestError):
    """The job could not be finished, though its input was sound."""

    exit_code = EXIT_INCOMPLETE


class DeclinedError(IncompleteError):
    """The user chose not to go on, which is nobody's fault."""

    prefix = ""


class ReviewError(Exception):
    """A review failed. Its trial is an `error`, and the next run tries again."""

    def __init__(self, message: str, usage: "Usage | None" = None) -> None:
        super().__init__(message)
        self.usage = usage  # what the failed attempt cost all the same


class RateLimitError(ReviewError):
    """The provider is busy: worth another try after a pause."""


class CredentialsError(ReviewError):
    """The provider refused the key: every other review would fail too."""

    remedy = "Check the key or the login."


class AllowanceError(CredentialsError):
    """The account's credit, or its allowance for some hours, is used up."""

    remedy = "Run again when the account has room: the finished reviews are kept."
