"""The judge's account of a bug: its culprit, what went wrong, and whether it is a fair test."""

import logging
import posixpath
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar, get_args

from pydantic import BaseModel, Field

from review_backtest.cases.mining.describing import MAX_DESCRIPTION, MAX_TITLE
from review_backtest.cases.tracing.history_files import LAYOUT, history_files
from review_backtest.cases.tracing.ranking import Culprit
from review_backtest.git.blame import changes_to
from review_backtest.git.code.diffs import FileDiff
from review_backtest.git.code.excerpt import Places, excerpt
from review_backtest.git.code.roles import role
from review_backtest.git.fixed_places import source_files
from review_backtest.git.lines import is_distinctive, squeezed
from review_backtest.git.pull_requests import commits_of
from review_backtest.git.repository import History
from review_backtest.llm.backends import can_read_a_tree
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError, NotAskedError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.model.identity import Change, same_commit
from review_backtest.model.records import Severity
from review_backtest.project.casefile import Case
from review_backtest.scoring.match.defects import KINDS, UNCLASSIFIED
from review_backtest.support.errors import GitError
from review_backtest.support.markdown import one_line

log = logging.getLogger(__name__)

T = TypeVar("T")

NO_BUG = "the judge sees no bug"
NO_CULPRIT = "the judge finds the culprit wrong"
UNFORESEEABLE = "the judge finds the bug unforeseeable"
REFUSALS = (NO_BUG, NO_CULPRIT, UNFORESEEABLE)
NO_ANSWER = "the judge has not answered"
BY_THE_JUDGE = "described by the judge"

# In characters. Together they keep a question near 4,000 tokens.
_NOTES_ROOM = 3000
_FIX_MESSAGE_ROOM = 1000
_FIX_ROOM = 3600
_MESSAGE_ROOM = 300
_LONE_CHANGE_ROOM = 7000
_CANDIDATE_ROOMS = (2400, 1400, 1000, 700, 500, 400, 400, 400)
CANDIDATES = len(_CANDIDATE_ROOMS)
_MOST_LINES_WEIGHED = 1000  # of a larger diff, only the files that the fix points to are shown
_SEEN_WELL = 3  # of the other candidates, too little is shown to be sure

_INSTRUCTIONS = f"""\
A team tests its code reviewer by replaying old changes that brought in a bug. You are given the
fix, if there is one, and one or more earlier candidates. A program picked them, and a message may
blame the wrong commit, so go by the diffs, which are excerpts. Answer:

- culprit: the hash of the change before which the behaviour was right or absent, and after which
  it was wrong. Read the lines that it removed. It is not the culprit if it only moved, renamed or
  rewrote code that had the same fault, if it was an incomplete fix of an older bug, or if a later
  change made its code wrong. Where the fix adds a missing step, it is the change that first made
  the step necessary. Leave it empty if you cannot see the culprit.
- is_bug: the product behaved wrongly. A new feature, a change of mind or of taste, a clean-up, and
  a fix to the build, a dependency, tests, docs or type hints are no bugs. Nor is a revert, if
  nothing shows what went wrong.
- foreseeable: a careful reviewer who read the culprit, with the repository as it then was, could
  have pointed out this fault. Not so if that takes hindsight: a later requirement or release, an
  undocumented quirk of another program or platform, a measurement, or a look at the screen.
- title, symptom and cause: what a reviewer's findings will be compared with. Describe the bug as
  the culprit left it, and not the remedy. If there are notes on a bug, describe that one, and
  otherwise the fix's main one. Name the functions and values involved, but no person, commit or
  ticket. State only what the material shows, in the language of the notes, or else of the fix.
- severity: critical for lost data, a security hole or an outage. Important if a feature fails or
  gives wrong results, so that the change should not have been merged. Minor if a reviewer could
  rightly let it pass, as with looks, wording, logs, or a rare case that does little harm.

Where the material does not let you tell, answer false.
{ONLY_DATA}"""
_SEARCH = f"""

The candidates are often wrong, so search the history before you answer. {LAYOUT}
First work out from the fix exactly what was wrong. Search the commits for the faulty lines, and
for distinctive names in and around them, to see where each was added or removed. For the commit
that you suspect, check that the fault was not there before it. If it was, go further back. You may
name any commit in log.txt."""


class Account(BaseModel):
    reason: str = Field(description="One or two sentences of evidence for the next three answers")
    culprit: str
    is_bug: bool
    foreseeable: bool
    title: str = Field(description="The fault, in at most 12 words")
    symptom: str = Field(description="One sentence: what goes wrong, and with what input or state")
    cause: str = Field(description="One or two sentences: which code is at fault, and why")
    severity: str = Field(json_schema_extra={"enum": list(get_args(Severity))})
    pattern_type: str = Field(json_schema_extra={"enum": [*KINDS, UNCLASSIFIED]})

    @property
    def heading(self) -> str:
        return one_line(self.title, MAX_TITLE).rstrip(".")

    @property
    def description(self) -> str:
        parts = (one_line(part, MAX_DESCRIPTION) for part in (self.symptom, self.cause))
        return " ".join(x if x[-1] in ".!?。…" else f"{x}." for x in parts if x)

    @property
    def refusal(self) -> str | None:
        """The first of REFUSALS that holds. None for a fair test."""
        holds = (not self.is_bug, not self.culprit, not self.foreseeable)
        return next((x for x, does in zip(REFUSALS, holds, strict=True) if does), None)

    @property
    def draft_reasons(self) -> tuple[str, ...]:
        """The refusal, if any, with the judge's evidence."""
        why = one_line(self.reason, 300).rstrip(".")
        return (f"{self.refusal}: {why}" if why else self.refusal,) if self.refusal else ()

    def rating(self, case: Case) -> Case:
        """`case` with the judge's severity and pattern type, where it has none of its own."""
        severity = next((x for x in get_args(Severity) if x == self.severity.lower()), None)
        case = replace(case, severity=case.severity or severity)
        if case.pattern_type == UNCLASSIFIED and self.pattern_type in KINDS:
            return replace(case, pattern_type=self.pattern_type)
        return case


class Inquiry:
    """Asking the judge about one bug. With no usable answer, its methods raise ModelError."""

    def __init__(
        self,
        judge: Model,
        history: History,
        fix: str | None,
        notes: str = "",
        message: str | None = None,
    ) -> None:
        """`notes` is what people wrote of the bug. `message` is shown in place of the fix's own."""
        self._judge, self._history, self._fix = judge, history, fix
        self._mended: list[FileDiff] = []
        self._sections = {"notes_on_the_bug": notes[:_NOTES_ROOM]} if notes.strip() else {}
        if fix:
            diff = history.diff(fix)
            self._mended = source_files(diff)
            message = history.commit(fix).message if message is None else message
            if message:
                self._sections["fix_message"] = message[:_FIX_MESSAGE_ROOM]
            shown = [*self._mended, *(file for file in diff if role(file.path) == "test")]
            self._sections["fix_diff"] = excerpt(
                list({id(file): file for file in shown}.values()),
                [(file.path, None) for file in self._mended],
                about=message,
                room=_FIX_ROOM,
            )
        hunks = (hunk for file in self._mended for hunk in file.hunks)
        self._about = "\n".join(line[1:] for hunk in hunks for line in hunk.lines)[:_FIX_ROOM]
        self._about += notes[:_NOTES_ROOM]

    def check(self, change: Change) -> Account:
        """The account of the bug in this change, for one paid call."""
        shown = f"{change.head[:12]} {change.title}\n{one_line(change.body, _MESSAGE_ROOM)}"
        shown += f"\n{self._near_the_fix(self._history.diff(change), _LONE_CHANGE_ROOM)}"
        prompt = Prompt(_INSTRUCTIONS, material(**self._sections, candidate=shown))
        account = self._judge.ask(prompt, Account, _refuse_if_empty)
        if any(same_commit(_typed(account), x) for x in commits_of(self._history, change)):
            return account
        return account.model_copy(update={"culprit": ""})

    def find(self, ranked: Sequence[Culprit]) -> tuple[Account, Culprit | None]:
        """The account, and the judge's culprit.

        It takes a second call only if a sure culprit is wrong, or an unlikely one is picked.
        """
        if ranked and ranked[0].is_sure:
            account = self.check(self._history.change(ranked[0].commit))
            if account.culprit or not account.is_bug:
                return account, _picked(ranked[0], account)
        account = self._search(ranked[:CANDIDATES])
        if not (sha := self._named(account, ranked)):
            return account.model_copy(update={"culprit": ""}), None
        is_glimpsed = any(x.commit == sha for x in ranked[_SEEN_WELL:])
        if is_glimpsed and not account.refusal and not can_read_a_tree(self._judge.config):
            account = self.check(self._history.change(sha))
        unlisted = Culprit(sha, 0, (), self._history.commit(sha).subject)
        return account, _picked(next((x for x in ranked if x.commit == sha), unlisted), account)

    def _search(self, ranked: Sequence[Culprit]) -> Account:
        def check(account: Account) -> None:
            _refuse_if_empty(account)
            self._named(account, ranked)

        prompt = Prompt(_INSTRUCTIONS, material(**self._sections, **self._candidates(ranked)))
        if not (self._fix and can_read_a_tree(self._judge.config)):
            return self._judge.ask(prompt, Account, check)
        files = partial(history_files, self._history, self._fix, ranked)
        return self._judge.ask(
            replace(prompt, instructions=_INSTRUCTIONS + _SEARCH), Account, check, files
        )

    def _named(self, account: Account, ranked: Sequence[Culprit]) -> str | None:
        """A listed commit or, from a judge that could search, any ancestor of the fix."""
        if not (typed := _typed(account)):
            return None
        try:
            sha = self._history.resolve(typed)
        except GitError:
            raise ModelError(f"it named {one_line(typed, 64)}, which is no commit") from None
        if sha == self._fix or not self._history.is_ancestor(sha, self._fix or sha):
            raise ModelError(f"it named {sha[:12]}, which does not come before the fix")
        if not can_read_a_tree(self._judge.config) and all(x.commit != sha for x in ranked):
            raise ModelError(f"it named {sha[:12]}, which it was not shown")
        return sha

    def _candidates(self, ranked: Sequence[Culprit]) -> dict[str, str]:
        """Of all but the likeliest, only the files that tie it to the fix are read."""
        history, others = self._history, ranked[1:]
        paths = {path for x in others for path in x.paths} | {x.path for x in self._mended}
        diffs = changes_to(history, [x.commit for x in others], paths, context=2) if others else {}
        sections = {}
        for at, (candidate, room) in enumerate(zip(ranked, _CANDIDATE_ROOMS, strict=False)):
            diff = diffs[candidate.commit] if at else history.diff(candidate.commit)
            shown = self._near_the_fix(diff, room)
            evidence = f"({candidate.reasons[0]}; {candidate.reasons[-1]})"
            heading = f"{candidate.commit[:12]} {one_line(candidate.subject, 120)}"
            sections[f"candidate_{at + 1}"] = f"{heading}\n{evidence}\n{shown}"
        return sections

    def _near_the_fix(self, diff: Sequence[FileDiff], room: int) -> str:
        """Of a large diff, the lines that the fix went on to change, and those around them."""
        files = source_files(diff)
        names = {posixpath.basename(file.old_path or file.path) for file in self._mended}
        own = [file for file in files if posixpath.basename(file.path) in names]
        hunks = [hunk for file in self._mended for hunk in file.hunks]
        undone = {("+", squeezed(x)) for hunk in hunks for x in hunk.removed if is_distinctive(x)}
        undone |= {("-", squeezed(x)) for hunk in hunks for x in hunk.added if is_distinctive(x)}
        beside = {
            ("+", squeezed(line[1:]))
            for hunk in hunks
            for line in hunk.lines
            if line[0] == " " and is_distinctive(line)
        }
        places = _places_of(undone, own) or _places_of(beside, own) or _places_of(undone, files)
        if (own or places) and sum(file.size for file in files) > _MOST_LINES_WEIGHED:
            telling = {path for path, _ in places} | {file.path for file in own}
            files = [file for file in files if file.path in telling]
        return excerpt(files, [*places, *((x.path, None) for x in own)], self._about, room)


def _places_of(lines: Container[tuple[str, str]], files: Sequence[FileDiff]) -> Places:
    """Where a diff adds or removes these lines, each given by its sign and its squeezed text."""
    places = []
    for file in files:
        for hunk in file.hunks:
            at = hunk.new_start
            for line in hunk.lines:
                if (line[0], squeezed(line[1:])) in lines:
                    places.append((file.path, at))
                at += line[0] != "-"
    return places


def if_answered(question: Callable[[], T], about: str) -> T | None:
    """The answer, or None with a warning. `about` is a commit."""
    try:
        return question()
    except ModelError as error:
        warn_of(error, about)
        return None


def warn_of(error: ModelError, about: str) -> None:
    """The ledger itself says why a question was not asked."""
    if not isinstance(error, NotAskedError):
        log.warning("The judge wrote no account of %s: %s", about[:12], error)


def _typed(account: Account) -> str:
    typed = account.culprit.strip(" `").lower()
    return "" if typed in ("none", "null") else typed


def _picked(culprit: Culprit, account: Account) -> Culprit | None:
    said = f"the judge picked it: {one_line(account.reason, 300)}"
    return replace(culprit, reasons=(said, *culprit.reasons)) if account.culprit else None


def _refuse_if_empty(account: Account) -> None:
    if not account.refusal and not (account.heading and account.description):
        raise ModelError("its account is empty")
