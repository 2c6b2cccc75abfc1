"""A finding's forward verdict with its evidence, kept in the cache until the history grows."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from pydantic import BaseModel, ValidationError

from review_backtest.git.later import LaterHistory
from review_backtest.git.messages import prose
from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult, Finding
from review_backtest.model.verdicts import Verdict
from review_backtest.scoring.forward.candidates import Future, Site
from review_backtest.scoring.forward.messages import MessageIndex
from review_backtest.scoring.forward.signals import MODEL, LaterCandidate
from review_backtest.scoring.forward.vetoes import veto
from review_backtest.support.files import digest, write_atomic
from review_backtest.support.words import shared_words, weights

SHORTLIST = 5
# A case is too recent while its future is both this short and this small.
_RECENT_SECONDS = 30 * 86_400
_RECENT_COMMITS = 100


class Shortlisted(BaseModel):
    sha: str
    path: str | None = None  # with `line`: where the cited code was when this commit changed it
    line: int | None = None


class Lookup(BaseModel):
    """What the later history says of one text at one place."""

    score: float = 0
    rewritten: bool = False  # a shortlisted commit is the first to rewrite the cited lines
    shortlist: list[Shortlisted] = []
    commit: str | None = None  # the best one that scores enough and leaves no veto
    subject: str | None = None  # its subject
    vetoed: bool = False  # a better one was set aside
    guessed: str = ""  # the place that was taken, for a finding that cites no line
    reason: str = ""

    @property
    def validated(self) -> bool:
        return self.commit is not None

    @property
    def unsure(self) -> bool:
        """Words alone cannot rule out the commit that replaced the very lines."""
        is_open = self.rewritten and not self.validated
        rests_on_guess = bool(self.guessed) and self.validated
        return self.vetoed or is_open or rests_on_guess or MODEL.is_unsure(self.score)

    def verdict(self, chance: float | None) -> Verdict:
        guess = f"It cites no line, so {self.guessed} was taken, going by its words. "
        return Verdict(
            value="validated" if self.validated else "unvalidated",
            unsure=self.unsure,
            reason=guess * bool(self.guessed) + self.reason,
            score=round(self.score, 4),
            commit=self.commit,
            subject=self.subject,
            candidates=tuple(commit.sha for commit in self.shortlist),
            chance=chance,
        )


class _Saved(BaseModel):
    stamp: str
    later_commits: int
    too_recent: bool
    lookups: dict[str, Lookup] = {}


class Validator:
    """What all cases of a run share. Safe to share between threads."""

    def __init__(self, history: History, version: int) -> None:
        self.history = history
        self.later = LaterHistory(history)
        self.index = MessageIndex()
        rules = MODEL.model_dump(), list(Lookup.model_fields)
        self.stamp = digest(version, history.tip, rules)
        self.lock = threading.Lock()


class CaseValidator:
    """Reads the history only for verdicts that are not in the cache."""

    def __init__(self, shared: Validator, case: CaseResult) -> None:
        self._shared = shared
        self._case = case
        self._path = shared.history.cache / "forward" / f"{digest(repr(case.id))}.json"
        self._stamp = digest(shared.stamp, case.title, case.description, repr(case.change))
        self._is_new = False
        self._saved = self._read() or self._start()
        self.later_commits, self.too_recent = self._saved.later_commits, self._saved.too_recent

    def _read(self) -> _Saved | None:
        with suppress(OSError, ValidationError):
            saved = _Saved.model_validate_json(self._path.read_bytes())
            return saved if saved.stamp == self._stamp else None
        return None

    def _start(self) -> _Saved:
        history, case = self._shared.history, self._case
        age = history.commit(history.tip).time - history.commit(case.bug_commit).time
        others = len(self._after) - (case.fix_commit in self._after)
        recent = not others or (age < _RECENT_SECONDS and others < _RECENT_COMMITS)
        self._is_new = True
        return _Saved(stamp=self._stamp, later_commits=len(self._after), too_recent=recent)

    def save(self) -> None:
        """Of two runs at once the later wins, which costs the other only time."""
        if self._is_new:
            write_atomic(self._path, self._saved.model_dump_json(exclude_defaults=True))

    @cached_property
    def _after(self) -> list[str]:
        self._shared.history.index()
        return self._shared.later.after(self._case.bug_commit)

    @cached_property
    def _future(self) -> Future:
        return Future(self._shared.later, self._shared.index, self._case, self._after)

    def lookup(self, finding: Finding, text: str) -> Lookup:
        """For this text at the finding's place."""
        key = digest(finding.path, finding.line, finding.end_line, finding.text, text)
        if key not in self._saved.lookups:
            with self._shared.lock:
                self._saved.lookups[key] = _decide(self._future, finding, text)
            self._is_new = True
        return self._saved.lookups[key]


def _decide(future: Future, finding: Finding, text: str) -> Lookup:
    placed = future.placed(finding)
    site, concern = future.site(placed), future.concern(placed, text)
    guessed = placed.location if placed.line != finding.line else ""
    ranked = future.candidates(site, concern)[:SHORTLIST]
    lookup = Lookup(
        score=ranked[0].score if ranked else 0,
        rewritten=any(c.signals.is_first_rewrite for c in ranked),
        shortlist=[_shortlisted(site, x.sha, is_guess=bool(guessed)) for x in ranked],
        guessed=guessed,
        reason=_why_not(future, site, ranked),
    )
    for candidate in (c for c in ranked if c.score >= MODEL.threshold):
        if not (against := veto(future, site, concern, candidate)):
            lookup.commit = candidate.sha
            lookup.subject = future.later.commits[candidate.sha].subject
            lookup.reason = _why(future, site, candidate, concern.text)
            break
        if not lookup.vetoed:
            lookup.vetoed = True
            lookup.reason = f"The closest commit, {candidate.sha[:10]}, {against}."
    return lookup


def _shortlisted(site: Site, sha: str, *, is_guess: bool) -> Shortlisted:
    """A guessed place picks the hunks that the judge sees only of a commit that came near it."""
    if not (step := site.steps.get(sha)) or (is_guess and sha not in site.nearby):
        return Shortlisted(sha=sha)
    return Shortlisted(sha=sha, path=step.diff.old_path, line=min(step.before.lines, default=None))


def _why(future: Future, site: Site, best: LaterCandidate, text: str) -> str:
    found, worth = best.signals, future.worth(text)
    if found.rewrites:
        parts = ["It rewrites the cited lines."]
    elif found.nearness:
        parts = ["It changes code beside the cited lines."]
    else:
        parts = [f"It changes {'the cited file' if best.sha in site.steps else 'other files'}."]
    message = prose(future.later.commits[best.sha].message)
    if words := shared_words(text, weights(message), worth):
        parts.append(f"Its message shares: {words}.")
    if words := shared_words(text, best.changed, worth):
        parts.append(f"Its change shares: {words}.")
    if best.sha in future.citing:
        parts.append("It names the change.")
    return " ".join([*parts, *["It is the case's own fix."] * bool(found.own_fix)])


def _why_not(future: Future, site: Site, ranked: Sequence[LaterCandidate]) -> str:
    if not future.order:
        return "There is no later commit yet."
    parts = ["The cited lines still stand."] if site.unchanged else []
    if ranked and ranked[0].score >= MODEL.unsure[0]:
        parts.append(f"The closest commit is {ranked[0].sha[:10]}, but the evidence is weak.")
    elif site.nearby and not site.unchanged:
        parts.append("The code changed, but no commit shows that this concern was the reason.")
    else:
        parts.append("No later commit speaks of this concern.")
    return " ".join(parts)
