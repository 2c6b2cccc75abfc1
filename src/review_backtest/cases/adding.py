"""What stands behind the questions of `add-case` and `mine --review`: defaults, checks, saving."""

import logging
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

from review_backtest.cases.checks import find_commit, is_duplicate, order_problem
from review_backtest.cases.mining import vetting
from review_backtest.cases.mining.describing import MAX_TITLE, describe_fix, title
from review_backtest.cases.mining.fixes import PLAIN_FIX, calls_itself_a_fix, fix_strength
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.ranking import Culprit, trace
from review_backtest.cases.tracing.stated import MENTIONED, references
from review_backtest.cases.tracing.tracer import open_history
from review_backtest.cases.writing import append_cases, edit_case
from review_backtest.git.forge import open_forge
from review_backtest.git.messages import says_fix
from review_backtest.git.pull_requests import commits_of, resolve_change, resolve_fix
from review_backtest.git.repository import History
from review_backtest.model.identity import CaseId, Change, find_case
from review_backtest.project.casefile import Case, perspectives, read_cases, typed_commit
from review_backtest.project.folders import Project
from review_backtest.reviewers.perspectives import known_perspectives
from review_backtest.support.errors import BacktestError
from review_backtest.support.markdown import one_line

if TYPE_CHECKING:
    from review_backtest.cases.mining.account import Account
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

CHOICES = 3


class CaseEditor:
    """Writes nothing until `add` or `edit`. A bad answer raises BacktestError."""

    def __init__(self, project: Project, *, use_forge: bool = False) -> None:
        self.project = project
        self.cases = read_cases(project.cases_file)  # a faulty file is told before any question
        self.history: History = open_history(project)
        self.pulls = PullRequests(
            self.history, open_forge(self.history.clone) if use_forge else None
        )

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

    def looks_like_fix(self, sha: str) -> bool:
        commit = self.history.commit(sha)
        if len(commit.parents) > 1:
            return says_fix(commit.message)
        if strength := fix_strength(commit):
            return strength == PLAIN_FIX
        blames = any(reference.firmness > MENTIONED for reference in references(commit.message))
        return blames and calls_itself_a_fix(commit)

    def culprits(self, fix: str) -> list[Culprit]:
        self.history.index()
        return trace(self.history, fix, count=CHOICES)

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

    def caution(self, bug: Change) -> str | None:
        return vetting.unfit_for_review(self.history, bug)

    def description_of(self, fix: str | None) -> str | None:
        return describe_fix(self.history, fix, self.pulls.reports(fix)) if fix else None

    def account(self, judge: "Model", bug: Change, fix: str | None, notes: str) -> "Account | None":
        from review_backtest.cases.mining.account import write_account

        reports = self.pulls.reports(fix) if fix else []
        return write_account(judge, self.history, bug, fix, "\n\n".join([notes, *reports]).strip())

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

    def refuse_second(self, bug: Change, fix: str | None) -> None:
        """Without words of the user's, a second case on these commits would tell the same bug."""
        same = CaseId(bug.head, fix, bug.base)
        twin = find_case(same, [x for x in self.cases if x.status != "retired" and x.fix_commit])
        if fix and twin:
            self._refuse(twin, " For another bug in it, give --description.")

    def add(self, new: Case) -> Case:
        def refuse_twin(case: Case, present: Sequence[Case]) -> bool:
            for other in present:
                if other.status != "retired" and is_duplicate(case, other):
                    self._refuse(other)
            return False

        return append_cases(self.project.cases_file, [new], refuse_twin)[0]

    def _refuse(self, twin: Case, more: str = "") -> NoReturn:
        place = f"{self.project.cases_file}:{twin.line}"
        raise BacktestError(f"this is already Case {twin.number}. Edit it at {place}.{more}")

    def edit(self, case: Case, fields: Mapping[str, str | None]) -> None:
        edit_case(self.project.cases_file, case.number, fields)


def _bare(typed: str) -> str:
    """Without backticks, and of a commit's URL only the hash."""
    typed = typed.strip().strip("`")
    return typed_commit(typed) or typed if re.match(r"\w+://\S+/commits?/", typed) else typed
