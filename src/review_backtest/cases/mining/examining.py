"""One fix as a case: its change, its description, and what speaks against running it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

from review_backtest.cases.mining import vetting
from review_backtest.cases.mining.clarity import Clarity, clarity
from review_backtest.cases.mining.describing import (
    NO_FAULT,
    describe,
    describe_fix,
    is_change_log,
    is_revert,
    title,
    weakness,
)
from review_backtest.cases.mining.fixes import (
    PLAIN_FIX,
    calls_itself_a_fix,
    fix_strength,
    mends_the_build,
    names_a_platform,
    needs_hindsight,
    tells_of_the_build,
)
from review_backtest.cases.mining.prose import telling_terms
from review_backtest.cases.mining.units import PullRequests
from review_backtest.cases.tracing.evidence import DAY
from review_backtest.cases.tracing.ranking import STATED, SURE, Culprit, trace
from review_backtest.cases.tracing.reversal import undone_hunks
from review_backtest.cases.tracing.stated import MENTIONED, references, statements
from review_backtest.git.blame import blame, changed_paths
from review_backtest.git.code.carried import only_layout
from review_backtest.git.code.tokens import is_code
from review_backtest.git.messages import says_guard
from review_backtest.git.pull_requests import merge_of
from review_backtest.git.repository import Commit
from review_backtest.model.identity import Change

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

Prospect = Literal["good", "fair", "poor", "none"]

MAX_FIX_LINES = 400
PLAIN_FIX_LINES = 80  # a larger fix mends several things, or more than it says
EASY_FIX_LINES = 40
EASY_FIX_FILES = 2
RECENT_DAYS = 365
MIN_CONFIDENCE = 0.3
LIKELY = 0.6  # the judge gets these first, so that fewer calls end in a draft
SAME_TOPIC_TERMS = 2
MAY_BE_OLDER = "the bug may be older"
MAY_BE_NO_FIX = "it may not be a bug fix"
HINDSIGHT = "a reviewer may not have foreseen it"
TOO_VAGUE = "the description does not plainly say what goes wrong"
NEVER_MERGED = "the bug may not have left its branch"


@dataclass(frozen=True)
class Mined:
    fix: Commit
    culprit: Culprit
    change: Change  # the culprit, or its pull request
    note: str  # why it is not its pull request
    title: str
    description: str
    draft_reasons: tuple[str, ...]  # with any, the case is a draft
    is_judged: bool = False

    @property
    def is_likely(self) -> bool:
        return self.culprit.confidence >= LIKELY and not self.culprit.inherited

    @property
    def merit(self) -> int:
        """How many signs there are, beyond those that an active case needs, that it is sound."""
        if is_revert(self.fix.subject):
            return 0
        return 1 + sum(
            (
                clarity(self.description) == Clarity.AMPLE,
                self.culprit.confidence >= STATED,
                self.culprit.stated or calls_itself_a_fix(self.fix),
                not names_a_platform(self.description),
            )
        )


class Examiner:
    """Its methods are safe to call from several threads."""

    def __init__(self, pulls: PullRequests, judge: "Model | None", *, whole: bool) -> None:
        """With `whole`, a case's change is the culprit's pull request."""
        self.history, self.pulls, self.judge, self._whole = pulls.history, pulls, judge, whole
        self.refusal = cache(self._refusal)
        self._own_words = cache(partial(describe_fix, self.history))

    def say_too_little(self, fixes: Sequence[Commit]) -> set[str]:
        """Those whose messages name no fault, where nothing else will. It reads no diff."""
        if self.judge or self.pulls.forge:
            return set()
        alone = (fix for fix in fixes if not merge_of(self.history, fix.sha))
        weak = [fix.sha for fix in alone if _against_the_text_alone(describe(fix, []))]
        paths = changed_paths(self.history, weak)
        return {sha for sha in weak if not any(map(is_change_log, paths[sha]))}

    def _refusal(self, fix: Commit) -> str | None:
        """Why the fix is no case, whatever its culprit."""
        if mends_the_build(fix):
            return "the fix is to the build or a dependency"
        files = vetting.source_files(self.history, fix.sha)
        if sum(file.size for file in files) > MAX_FIX_LINES:
            return "the fix is too large to be about one bug"
        if not vetting.changes_behaviour(self.history, fix.sha):
            return "the fix changes only docs, tests, CI, comments or layout"
        if not vetting.product_files(self.history, fix.sha):
            return "the fix is to the build or a dependency"
        return "the fix mends a typo" if vetting.only_respells(files) else None

    def _is_bound_to_be_a_draft(self, fix: Commit) -> bool:
        if self.judge:
            return False
        if self._against_the_fix(fix, is_stated=_blames(fix)):
            return True
        return not self.pulls.forge and bool(_against_the_text_alone(self._own_words(fix.sha)))

    def prospect(self, fix: Commit) -> Prospect:
        """How likely an active case is. A terse text or a named platform counts against it."""
        if self.refusal(fix) or self._is_bound_to_be_a_draft(fix):
            return "none"
        prospect = self._prospect_of_a_culprit(fix)
        if prospect != "good":
            return prospect
        text = self._own_words(fix.sha)
        is_terse = not self.judge and clarity(text) < Clarity.AMPLE
        return "fair" if is_terse or names_a_platform(text) else "good"

    def _prospect_of_a_culprit(self, fix: Commit) -> Prospect:
        """By one quick blame: a culprit is seldom sure unless it wrote all of the changed lines."""
        if _blames(fix):
            return "good"
        files = vetting.product_files(self.history, fix.sha)
        if len(files) > EASY_FIX_FILES or sum(file.size for file in files) > EASY_FIX_LINES:
            return "poor"
        writers: set[str] = set()
        for file in files:
            numbered = (x for hunk in file.hunks for x in hunk.numbered())
            changed = [old for old, _, line in numbered if old and is_code(line, file.path)]
            if file.old_path and changed and self.history.read(fix.parents[0], file.old_path):
                writers |= {
                    x.sha for x in blame(self.history, fix.parents[0], file.old_path, changed)
                }
        if len(writers) != 1 or vetting.too_large(self.history, writer := writers.pop()):
            return "poor"
        age = fix.time - self.history.commit(writer).time
        return "good" if age <= RECENT_DAYS * DAY else "fair"

    def traced(self, fix: Commit) -> Mined | str:
        """The fix as a case, or why it is none."""
        history = self.history
        if reason := self.refusal(fix):
            return reason
        candidates = trace(history, fix.sha, count=1)
        if not candidates or candidates[0].confidence < MIN_CONFIDENCE:
            return "no culprit stands out"
        culprit = candidates[0]
        if fault := vetting.unfit_for_review(history, culprit.commit):
            return f"the culprit {fault}"
        if not vetting.product_files(history, culprit.commit):
            return "the culprit changes only the build, dependencies, tests or docs"
        landed = self.pulls.of(culprit.commit)
        is_inside = landed is not None and fix.sha in landed.commits
        merge = merge_of(history, fix.sha)
        together = is_inside or (merge is not None and merge == merge_of(history, culprit.commit))
        together = together and not culprit.stated
        # A branch with several authors can be a long-lived one, such as a release's.
        one_author = history.commit(culprit.commit).author == fix.author
        if (together and one_author) or (is_inside and self._whole):
            return "the bug was fixed before its branch was merged"
        change, note = history.change(culprit.commit), ""
        if self._whole:
            change, note = self.pulls.change_for(culprit.commit, fix.sha)
        description = describe_fix(history, fix.sha, self.pulls.reports(fix.sha))
        reasons = [
            *["the culprit is uncertain"] * (culprit.confidence < SURE),
            *[MAY_BE_OLDER] * self._may_be_older(fix, culprit),
            *self._against_the_fix(fix, is_stated=culprit.stated),
            *_against_the_text(description, culprit.subject),
            *[NEVER_MERGED] * together,
        ]
        heading = title(fix) or fix.subject
        mined = Mined(fix, culprit, change, note, heading, description, tuple(reasons))
        return mined if self.judge else self._unjudged(mined)

    def _unjudged(self, mined: Mined) -> Mined:
        """With the doubts that a judge would have settled."""
        fix, culprit = mined.fix, mined.culprit
        files = vetting.product_files(self.history, fix.sha)
        # A message may name the earlier fix whose bug came back, or which did not go far enough.
        names_a_fix = (
            culprit.stated
            and calls_itself_a_fix(self.history.commit(culprit.commit))
            and not undone_hunks(files, self.history.diff(culprit.commit, 0))
        )
        # A subject can have a word such as "wrong" and still tell of a change of mind.
        mends = culprit.stated or calls_itself_a_fix(fix) or says_guard(fix.subject)
        reasons = [
            *(reason for reason in mined.draft_reasons if reason != NO_FAULT),
            *_against_the_text_alone(mined.description, culprit.subject),
            *[MAY_BE_OLDER] * names_a_fix,
            *[MAY_BE_NO_FIX] * (not mends),
            *["the fix may be to tests or tools"] * vetting.may_only_support(files),
        ]
        return replace(mined, draft_reasons=tuple(dict.fromkeys(reasons)))

    def judged(self, mined: Mined) -> Mined:
        """With the judge's account, which settles all that the diffs can show."""
        from review_backtest.cases.mining.account import write_account

        if not self.judge:
            return mined
        notes = "\n\n".join(self.pulls.reports(mined.fix.sha))
        account = write_account(self.judge, self.history, mined.change, mined.fix.sha, notes)
        if not account:
            return self._unjudged(mined)
        unseen = (NEVER_MERGED,) * (NEVER_MERGED in mined.draft_reasons)
        return replace(
            mined,
            title=account.heading or mined.title,
            description=account.description or mined.description,
            draft_reasons=account.draft_reasons + unseen,
            is_judged=True,
        )

    def _against_the_fix(self, fix: Commit, *, is_stated: bool) -> list[str]:
        files = vetting.product_files(self.history, fix.sha)
        # A revert is a fix if it gives a fault as its reason, which its description shows.
        is_plain = fix_strength(fix) == PLAIN_FIX or is_revert(fix.subject)
        objections = {
            MAY_BE_NO_FIX: not is_plain or only_layout(files),
            "the fix is large": sum(x.size for x in files) > PLAIN_FIX_LINES and not is_stated,
        }
        return [objection for objection, holds in objections.items() if holds]

    def _may_be_older(self, fix: Commit, culprit: Culprit) -> bool:
        """The last to touch a fault is often an earlier try at mending it."""
        if culprit.stated:
            return False
        earlier = self.history.commit(culprit.commit)
        shared = telling_terms(fix.subject) & telling_terms(earlier.subject)
        named = {sha for statement in statements(self.history, fix) for sha in statement.commits}
        if fix_strength(earlier) and (named or len(shared) >= SAME_TOPIC_TERMS):
            return True
        return culprit.inherited or (bool(named) and culprit.commit not in named)


def _against_the_text(description: str, culprit_title: str = "") -> list[str]:
    if weak := weakness(description, culprit_title):
        return [weak]
    return _against_the_fault(description)


def _against_the_text_alone(description: str, culprit_title: str = "") -> list[str]:
    """Where no judge will write a better one."""
    weak = weakness(description, culprit_title)
    if not (plainness := clarity(description)):
        return [weak or TOO_VAGUE]
    if weak and weak != NO_FAULT:
        return [weak]
    if plainness < Clarity.AMPLE and names_a_platform(description):
        return [HINDSIGHT]
    return _against_the_fault(description)


def _against_the_fault(description: str) -> list[str]:
    if tells_of_the_build(description):
        return ["the fault may be in the build"]
    return [HINDSIGHT] * needs_hindsight(description)


def _blames(fix: Commit) -> bool:
    return any(reference.firmness > MENTIONED for reference in references(fix.message))
