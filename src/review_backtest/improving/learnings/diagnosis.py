"""What a fix shows of its bug: its message and its main hunk."""

from collections.abc import Sequence
from dataclasses import dataclass

from review_backtest.git.code.diffs import Hunk
from review_backtest.git.code.edits import edit_of
from review_backtest.git.code.roles import role
from review_backtest.git.fixed_places import source_files
from review_backtest.git.repository import History
from review_backtest.support.errors import GitError
from review_backtest.support.words import terms

_MAX_HUNKS = 40
_QUOTED_LINES, _QUOTED_WIDTH = 30, 200


@dataclass(frozen=True)
class Fix:
    """What a fix said and did. All is empty where no fix is known."""

    message: str = ""
    hunks: Sequence[Hunk] = ()

    @classmethod
    def read(cls, history: History, commit: str | None) -> "Fix":
        if commit is None:
            return cls()
        try:
            diff = history.diff(commit)
        except GitError:  # a partial clone must not cost a finished run its report
            return cls()
        files = [file for file in source_files(diff) if role(file.path) != "docs"]
        hunks = [hunk for file in files for hunk in file.hunks]
        return cls(history.commit(commit).message, hunks[:_MAX_HUNKS])

    def main_hunk(self, description: str) -> str:
        """As a diff, the hunk that changes code and is spoken of."""
        spoken = terms(f"{description}\n{self.message}")

        def weight(hunk: Hunk) -> tuple[int, ...]:
            edit = edit_of(hunk)
            changed = edit.brought() + edit.taken()
            return (
                edit.kind in ("code", "removal"),
                len(terms(" ".join(changed)) & spoken),
                changed.total(),
            )

        if not (main := max(self.hunks, key=weight, default=None)):
            return ""
        lines = [f"@@ {main.path}:{main.new_start} @@ {main.heading}", *main.lines[:_QUOTED_LINES]]
        if left_out := len(main.lines[_QUOTED_LINES:]):
            lines.append(f"[{left_out:,} more lines are not shown]")
        return "\n".join(line[:_QUOTED_WIDTH].rstrip() for line in lines)
