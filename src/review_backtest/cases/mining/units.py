"""From a commit to the whole change that a team reviewed, by the clone and perhaps the forge."""

import re
from dataclasses import replace
from functools import cache

from review_backtest.cases.checks import find_commit
from review_backtest.cases.mining.vetting import only_moves
from review_backtest.git import pull_requests as from_clone
from review_backtest.git.forge import MAX_ISSUES, Forge, Merged, open_forge
from review_backtest.git.pull_requests import NotInCloneError, PullRequest
from review_backtest.git.repository import History
from review_backtest.git.size import is_too_large
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case
from review_backtest.project.folders import Project
from review_backtest.support.errors import GitError

MAX_KEPT = 6000  # characters of a pull request's description that are kept with a case
_CLOSES = re.compile(r"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? #(\d{1,9})\b")


class PullRequests:
    """The clone is asked first. The forge, if there is one, adds rebased ones and the text."""

    def __init__(self, history: History, diff_bytes: int, forge: Forge | None = None) -> None:
        """`diff_bytes` is the most that a reviewer can be given."""
        self.history, self.forge, self._diff_bytes = history, forge, diff_bytes
        self._merged = cache(forge.merged) if forge else lambda _: None
        self._merged_with = cache(forge.merged_with) if forge else lambda _: None

    @classmethod
    def open(cls, project: Project, history: History, *, use_forge: bool) -> "PullRequests":
        forge = open_forge(history.clone) if use_forge else None
        return cls(history, project.config.limits.diff_bytes, forge)

    def is_too_large(self, change: Change | str) -> bool:
        return is_too_large(self.history, change, self._diff_bytes)

    def unfit_for_review(self, change: Change | str) -> str | None:
        """Why no reviewer could be expected to find a bug in this change, if that is so."""
        if self.is_too_large(change):
            return "is too large to give to a reviewer"
        return "only moved or reformatted code" if only_moves(self.history, change) else None

    def of(self, sha: str) -> PullRequest | None:
        """The one that landed this commit."""
        if found := from_clone.pull_request_of(self.history, sha):
            return found
        found = self._in_clone(self._merged_with(sha))
        return found if found and sha in found.commits else None

    def named(self, typed: str) -> PullRequest | None:
        """The one that `#12` or a URL means. None if `typed` is something else."""
        if (number := from_clone.typed_number(self.history, typed)) is None:
            return None
        try:
            return from_clone.find_pull_request(self.history, number)
        except NotInCloneError as error:
            if not self.forge:
                raise GitError(f"{error} With --forge, `gh` or `glab` is asked.") from None
        if found := self._in_clone(self._merged(number)):
            return found
        raise GitError(f"#{number} is no merged pull request whose commits the clone has.")

    def change_for(self, culprit: str, fix: str | None) -> tuple[Change, str]:
        """The pull request that landed the culprit. Failing that the commit, with a note on why."""
        alone = self.history.change(culprit)
        if not (whole := self.of(culprit)):
            return alone, ""
        head = whole.change.head
        if fix and head != culprit and (fix == head or not self.history.is_ancestor(head, fix)):
            return alone, f"one commit of pull request #{whole.number}, which the fix overlaps"
        if whole.change.id != alone.id and self.is_too_large(whole.change):
            return alone, f"one commit of pull request #{whole.number}, which is too large"
        return whole.change, ""

    def reports(self, fix: str) -> list[str]:
        """What the forge has on a fix: the issues that it closed, then its pull request."""
        if not self.forge:
            return []
        landed = from_clone.pull_request_of(self.history, fix)
        merged = self._merged(landed.number) if landed else self._merged_with(fix)
        issues = list(merged.issues) if merged else []
        if not issues:
            cited = list(dict.fromkeys(_CLOSES.findall(self.history.commit(fix).message)))
            issues = [text for x in cited[:MAX_ISSUES] if (text := self.forge.issue(int(x)))]
        return [*issues, f"{merged.title}\n\n{merged.body}"] if merged else issues

    def on_change(self, case: Case, change: Change) -> Case:
        """`case` on this change, with those of the forge's words that date from the merge."""
        case = replace(
            case,
            bug_commit=change.head,
            base_commit=change.base,
            pull_request=change.pull_request,
            repository=self.history.name,
        )
        if not change.pull_request or not (merged := self._merged(change.pull_request)):
            return case
        landed = self._in_clone(merged)
        if not landed or change.head not in (landed.change.head, landed.landed):
            return case  # the number is of another repository's, as in a fork
        body = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", merged.body).strip()[:MAX_KEPT]
        return replace(
            case,
            pull_request_title="" if merged.title_is_later else merged.title,
            pull_request_description="" if merged.body_is_later else body,
        )

    def _in_clone(self, merged: Merged | None) -> PullRequest | None:
        if not merged or not (last := find_commit(self.history, merged.landed)):
            return None
        return from_clone.rebased(self.history, last, merged.subjects, merged.number)
