"""What stands behind the questions of `add-case` and `mine --review`: defaults, checks, saving."""

import logging
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NoReturn

from review_backtest.cases.checks import find_commit, is_duplicate, order_problem
from review_backtest.cases.mining.account import CANDIDATES, Inquiry
from review_backtest.cases.mining.describing import MAX_TITLE, describe_fix, title
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.ranking import Culprit, trace
from review_backtest.cases.tracing.tracer import history_holding, open_histories
from review_backtest.cases.writing import append_cases
from review_backtest.git.pull_requests import commits_of, resolve_change, resolve_fix
from review_backtest.git.repository import History
from review_backtest.llm.model import Model
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case, perspectives, read_cases, typed_commit
from review_backtest.project.folders import Project
from review_backtest.reviewers.perspectives import known_perspectives
from review_backtest.support.errors import BacktestError, GitError
from review_backtest.support.markdown import one_line

log = logging.getLogger(__name__)


class CaseEditor:
    """Writes nothing until `add` or `edit`. A bad answer raises BacktestError."""

    def __init__(
        self, project: Project, repository: str | None = None, *, use_forge: bool = False
    ) -> None:
        self.project, self._use_forge = project, use_forge
        self.cases = read_cases(project.cases_file)  # a faulty file is told before any question
        self._histories = open_histories(project, repository)
        self.history = self._histories[0]
        self._opened: dict[History, PullRequests] = {}

    @property
    def pulls(self) -> PullRequests:
        if self.history not in self._opened:
            pulls = PullRequests.open(self.project, self.history, use_forge=self._use_forge)
            self._opened[self.history] = pulls
        return self._opened[self.history]

    def turn_to(self, *typed: str | None) -> None:
        """Work in the repository that holds the first of these that only one of them holds."""
        errors = []
        for each in filter(None, typed):
            try:
                self.history = history_holding(self._histories, _bare(each))
                return
            except GitError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    @cached_property
    def perspectives(self) -> list[str]:
        return known_perspectives(self.project)

    def change(self, typed: str) -> Change:
        """What a hash, a tag, `HEAD~2`, `#12`, `BASE..HEAD` or a URL means as the bug."""
        named = self.pulls.named(typed := _bare(typed))
        return named.change if named else resolve_change(self.history, typed)

    def fix(self, typed: str) -> str:
        named = self.pulls.named(typed := _bare(typed))
        return named.as_fix if named else resolve_fix(self.history, typed)

    def subject(self, typed: str | None) -> str:
        sha = find_commit(self.history, typed)
        return self.history.commit(sha).subject if sha else "(not in the clone)"

    def culprits(self, fix: str) -> list[Culprit]:
        self.history.index()
        return trace(self.history, fix, count=CANDIDATES)

    def culprit(self, typed: str, fix: str | None, choices: Sequence[Culprit] = ()) -> Change:
        """The change that an answer means. A number from `choices` means its pull request."""
        numbered = {str(number): choice.commit for number, choice in enumerate(choices, 1)}
        if typed in numbered:
            change, note = self.pulls.change_for(numbered[typed], fix)
            if note:
                log.info("The case is %s.", note)
            return change
        if choices and typed.isdigit() and len(typed) < 4:
            raise BacktestError(f"there is no choice {typed}. Give 1 to {len(choices)}, or a hash.")
        bug = self.change(typed)
        if fix and fix != bug.head and fix in commits_of(self.history, bug):
            raise BacktestError(f"{typed} holds the fix itself. End the range before {fix[:12]}.")
        if fix and (problem := order_problem(self.history, bug.head, fix)):
            raise BacktestError(problem)
        return bug

    def description_of(self, fix: str | None) -> str | None:
        return describe_fix(self.history, fix, self.pulls.reports(fix)) if fix else None

    def inquiry(self, judge: Model, fix: str | None, notes: str) -> Inquiry:
        reports = self.pulls.reports(fix) if fix else []
        return Inquiry(judge, self.history, fix, "\n\n".join([notes, *reports]).strip())

    def title_of(self, fix: str | None, description: str) -> str:
        """The fix's subject, unless the user described the bug in their own words."""
        if fix and description == self.description_of(fix) and title(self.history.commit(fix)):
            return title(self.history.commit(fix))
        return one_line(re.split(r"\.\s|\n|。", description)[0].rstrip("."), MAX_TITLE)

    def expected(self, typed: str) -> tuple[str, ...]:
        """Perspectives by name, or by their number among those of the skill."""
        numbered = {str(number): name for number, name in enumerate(self.perspectives, 1)}
        names = perspectives(re.sub(r"(?<=\d) +(?=\d)", ",", typed))
        if wrong := [name for name in names if name.isdigit() and name not in numbered]:
            raise BacktestError(f"there is no perspective {wrong[0]}. Give its name.")
        return tuple(dict.fromkeys(numbered.get(name, name) for name in names))

    def refuse_second(self, fix: str | None) -> None:
        """Without words of the user's, a second case on this fix would tell the same bug."""
        new = Case(0, "", fix_commit=fix)
        for other in self.cases:
            if other.status != "retired" and is_duplicate(new, other, has_own_words=False):
                self._refuse(other, " For another bug in it, give --description.")

    def add(self, new: Case, *, dry_run: bool) -> Case:
        def refuse_twin(case: Case, present: Sequence[Case]) -> bool:
            for other in present:
                if other.status != "retired" and is_duplicate(case, other):
                    self._refuse(other)
            return False

        return append_cases(self.project.cases_file, [new], refuse_twin, dry_run=dry_run)[0]

    def _refuse(self, twin: Case, more: str = "") -> NoReturn:
        place = f"{self.project.cases_file}:{twin.line}"
        raise BacktestError(f"this is already Case {twin.number}. Edit it at {place}.{more}")


def _bare(typed: str) -> str:
    """Without backticks, and of a commit's URL only the hash."""
    typed = typed.strip().strip("`")
    return typed_commit(typed) or typed if re.match(r"\w+://\S+/commits?/", typed) else typed
