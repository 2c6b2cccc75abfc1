"""One fix as a case: its culprit, its change and its description, or why it is none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from review_backtest.cases.checks import resolve_case
from review_backtest.cases.mining import vetting
from review_backtest.cases.mining.account import (
    BY_THE_JUDGE,
    CANDIDATES,
    NO_ANSWER,
    NO_CULPRIT,
    Account,
    Inquiry,
    warn_of,
)
from review_backtest.cases.mining.describing import describe_fix, is_copied_from, title
from review_backtest.cases.mining.fixes import doubts_without_a_judge, plain_perspectives
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.ranking import Culprit, trace
from review_backtest.git.pull_requests import commits_of, merge_of
from review_backtest.git.repository import Commit
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError, NotAskedError
from review_backtest.project.casefile import Case

MAX_FIX_LINES = 1000
MIN_CONFIDENCE = 0.3  # for a draft that no judge has seen
LIKELY = 0.5
OWN_BRANCH = "the bug was fixed before its branch was merged"


@dataclass(frozen=True)
class Mined:
    """What became of a fix, or of a draft: either a case, or a reason to leave it out."""

    case: Case | None = None
    culprit: Culprit | None = None
    doubts: tuple[str, ...] = ()  # with any, the case is a draft
    left_out: str = ""
    evidence: str = ""  # the judge's, for leaving it out
    was_not_asked: bool = False  # of the judge, as in a dry run or past the limit on cost


class Examiner:
    """Of one repository. Its methods are safe to call from several threads."""

    def __init__(
        self, pulls: PullRequests, judge: Model | None, perspectives: Sequence[str], *, whole: bool
    ) -> None:
        """With `whole`, a case's change is the culprit's pull request."""
        self.history, self.pulls, self.judge = pulls.history, pulls, judge
        self._perspectives, self._whole = perspectives, whole

    def suspects(self, fix: Commit) -> list[Culprit] | str:
        """The likeliest culprits, or why the fix is no case. It costs no money."""
        history = self.history
        if sum(file.size for file in vetting.product_files(history, fix.sha)) > MAX_FIX_LINES:
            return "the fix is too large to be about one bug"
        if not vetting.changes_behaviour(history, fix.sha):
            return "the fix changes only comments, type hints or layout"
        ranked = trace(history, fix.sha, count=CANDIDATES if self.judge else 1)
        if not ranked or (not self.judge and ranked[0].confidence < MIN_CONFIDENCE):
            return "no culprit stands out"
        best = ranked[0]
        if best.confidence >= LIKELY and self._is_in_its_own_branch(fix, best):
            return OWN_BRANCH
        return ((best.is_sure or not self.judge) and self._objection(fix, best)) or ranked

    def examine(self, fix: Commit, ranked: Sequence[Culprit]) -> Mined:
        if not self.judge:
            return self._unjudged(fix, ranked[0], doubts_without_a_judge(fix, ranked[0]))
        notes = "\n\n".join(self.pulls.reports(fix.sha))
        try:
            account, culprit = Inquiry(self.judge, self.history, fix.sha, notes).find(ranked)
        except ModelError as error:
            warn_of(error, fix.sha)
            mined = self._unjudged(fix, ranked[0], (NO_ANSWER,))
            return replace(mined, was_not_asked=isinstance(error, NotAskedError))
        if account.refusal or not culprit:
            return _refused(account)
        if objection := self._objection(fix, culprit):
            return Mined(left_out=objection)
        case = self._case(fix, culprit, BY_THE_JUDGE)
        case = replace(case, title=account.heading, description=account.description)
        return Mined(account.rating(case), culprit)

    def take_up(self, judge: Model, draft: Case) -> Mined:
        """A draft, as the judge would have it. What a person chose or wrote in it stays."""
        resolved = resolve_case(self.history, draft)
        fix = resolved.fix
        reports = self.pulls.reports(fix) if fix else []
        is_copied = fix is not None and is_copied_from(
            self.history, fix, draft.description, reports
        )
        notes = "\n\n".join(reports if is_copied else [draft.description, *reports])
        ranked = []
        if fix and draft.source.startswith("mined"):
            ranked = trace(self.history, fix, count=CANDIDATES)
        own = commits_of(self.history, resolved.change)
        inquiry, culprit = Inquiry(judge, self.history, fix, notes), None
        try:
            if ranked and ranked[0].commit in own:
                account, culprit = inquiry.find(ranked)
            else:
                account = inquiry.check(resolved.change)
        except ModelError as error:
            warn_of(error, fix or resolved.bug)
            return Mined(draft, doubts=(NO_ANSWER,), was_not_asked=isinstance(error, NotAskedError))
        if account.refusal:
            return _refused(account)
        said = "confirmed by the judge"
        if fix and culprit and culprit.commit not in own:
            if objection := self._objection(self.history.commit(fix), culprit):
                return Mined(left_out=objection)
            draft = replace(draft, pull_request_title="", pull_request_description="")
            draft, _ = self._on_change(draft, culprit, fix)
            said = f"the judge found another culprit, {culprit.commit[:12]}"
        if is_copied or not draft.description:
            draft = replace(draft, description=account.description)
        source = "; ".join(filter(None, (draft.source, said)))
        return Mined(account.rating(replace(draft, source=source, status="active")), culprit)

    def _objection(self, fix: Commit, culprit: Culprit) -> str | None:
        """Why this culprit makes no case."""
        if self._is_in_its_own_branch(fix, culprit):
            return OWN_BRANCH
        if self.pulls.is_too_large(culprit.commit):
            return "the culprit is too large to give to a reviewer"
        if not any(map(vetting.is_product, self.history.changed_paths(culprit.commit))):
            return "the culprit changes only the build, dependencies, tests or docs"
        if not self.judge and vetting.only_moves(self.history, culprit.commit):
            return "the culprit only moved or reformatted code"
        return None

    def _is_in_its_own_branch(self, fix: Commit, culprit: Culprit) -> bool:
        landed = self.pulls.of(culprit.commit)
        is_inside = landed is not None and fix.sha in landed.commits
        if is_inside and self._whole:
            return True
        merge = merge_of(self.history, fix.sha)
        together = is_inside or (merge and merge == merge_of(self.history, culprit.commit))
        # A branch with several authors can be a long-lived one, such as a release's.
        one_author = self.history.commit(culprit.commit).author == fix.author
        return bool(together) and one_author and not culprit.stated

    def _unjudged(self, fix: Commit, culprit: Culprit, doubts: tuple[str, ...]) -> Mined:
        case = replace(
            self._case(fix, culprit, *doubts),
            title=title(fix) or fix.subject,
            description=describe_fix(self.history, fix.sha, self.pulls.reports(fix.sha)),
            status="draft" if doubts else "active",
        )
        return Mined(case, culprit, doubts)

    def _case(self, fix: Commit, culprit: Culprit, *remarks: str) -> Case:
        expected = plain_perspectives(fix, self._perspectives)
        case = Case(0, "", fix_commit=fix.sha, expected_perspectives=expected)
        case, note = self._on_change(case, culprit, fix.sha)
        which = f" {culprit.commit[:12]}" if case.base_commit else ""
        source = filter(None, (f"mined, culprit{which} {culprit.how_found}", note, *remarks))
        return replace(case, source="; ".join(source))

    def _on_change(self, case: Case, culprit: Culprit, fix: str) -> tuple[Case, str]:
        """With a note, if the change is not the culprit's whole pull request."""
        change, note = self.history.change(culprit.commit), ""
        if self._whole:
            change, note = self.pulls.change_for(culprit.commit, fix)
        return self.pulls.on_change(case, change), note


def _refused(account: Account) -> Mined:
    return Mined(left_out=account.refusal or NO_CULPRIT, evidence=account.reason)
