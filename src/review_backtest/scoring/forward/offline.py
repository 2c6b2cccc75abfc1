"""A finding's forward verdict with its evidence, kept in the cache until a commit bears on it."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice

from pydantic import BaseModel, ValidationError

from review_backtest.git.change_names import names_of, newest_commits_of
from review_backtest.git.messages import prose, reverted_by
from review_backtest.git.repository import History
from review_backtest.model.identity import Change
from review_backtest.model.records import Finding, SuiteCase
from review_backtest.model.verdicts import Verdict
from review_backtest.scoring.forward.candidates import Search, Watch
from review_backtest.scoring.forward.future import Archive, Future, Site
from review_backtest.scoring.forward.messages import sample_size
from review_backtest.scoring.forward.signals import MODEL, LaterCandidate
from review_backtest.support.errors import GitError
from review_backtest.support.files import digest, write_atomic
from review_backtest.support.shelf import Shelf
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
    commit: str | None = None  # the best one that scores enough and shares the concern
    subject: str | None = None  # its subject
    guessed: str = ""  # the place that was taken, for a finding that cites no line
    reason: str = ""
    watch: Watch = Watch()

    @property
    def validated(self) -> bool:
        return self.commit is not None

    @property
    def unsure(self) -> bool:
        """Words alone cannot rule out the commit that replaced the very lines."""
        is_open = (self.rewritten or self.score >= MODEL.threshold) and not self.validated
        rests_on_guess = bool(self.guessed) and self.validated
        return is_open or rests_on_guess or MODEL.is_unsure(self.score)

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
    tip: str
    size: int  # with `order`: the commits that were searched, as their number and a hash
    order: str
    later_commits: int
    too_recent: bool
    lookups: dict[str, Lookup] = {}


class Validator:
    """What all cases of a run share. Safe to share between threads."""

    def __init__(self, history: History, version: int) -> None:
        self.history = history
        self.shelf = Shelf(history.cache / f"later-commits-{version}.sqlite")
        self.archive = Archive(history, self.shelf)
        self.stamp = digest(version, MODEL.model_dump(), list(Lookup.model_fields))
        self.changed_since = cache(lambda tip: set(history.changed_paths(Change(history.tip, tip))))
        self.lock = threading.Lock()


class CaseValidator:
    """Reads the history only for verdicts that are not in the cache."""

    def __init__(self, shared: Validator, case: SuiteCase) -> None:
        self._shared = shared
        self._case = case
        self._path = shared.history.cache / "forward" / f"{digest(repr(case.id))}.json"
        self._stamp = digest(shared.stamp, case.title, case.description, repr(case.change))
        self._is_new = False
        saved = self._read()
        if not saved:
            shared.history.index()
        self._saved = saved if saved and saved.tip == shared.history.tip else self._start(saved)
        self.later_commits, self.too_recent = self._saved.later_commits, self._saved.too_recent

    def _read(self) -> _Saved | None:
        with suppress(OSError, ValidationError):
            saved = _Saved.model_validate_json(self._path.read_bytes())
            return saved if saved.stamp == self._stamp else None
        return None

    def _start(self, earlier: _Saved | None) -> _Saved:
        history, case = self._shared.history, self._case
        age = history.commit(history.tip).time - history.commit(case.bug_commit).time
        others = len(self._after) - (case.fix_commit in self._after)
        recent = not others or (age < _RECENT_SECONDS and others < _RECENT_COMMITS)
        self._is_new = True
        with self._shared.lock:
            standing = self._standing(earlier) if earlier else {}
        return _Saved(
            stamp=self._stamp,
            tip=history.tip,
            size=len(self._shas),
            order=digest(" ".join(self._shas)),
            later_commits=len(self._after),
            too_recent=recent,
            lookups=standing,
        )

    def _standing(self, earlier: _Saved) -> dict[str, Lookup]:
        """The lookups from an earlier tip that would come out the same at this one."""
        shared, change = self._shared, self._case.change
        old, new = self._shas[: earlier.size], set(self._shas[earlier.size :])
        if digest(" ".join(old)) != earlier.order:
            return {}
        if sample_size(len(old)) != sample_size(len(self._shas)):
            return {}
        try:
            changed = shared.changed_since(earlier.tip)
        except GitError:  # the history was rewritten, and that tip is gone
            return {}
        later, messages = shared.archive.later, shared.archive.read(sorted(new))
        names = names_of(change, newest_commits_of(shared.history, change))
        said = [later.commits[sha].message for sha in new]
        if any(names.search(message) or reverted_by(message) for message in said):
            return {}

        def is_disturbed(watch: Watch) -> bool:
            touches = (touch for path in watch.paths for touch in later.touches.get(path, ()))
            return (
                not changed.isdisjoint(watch.paths)
                or any(touch.sha in new for touch in touches)
                or any(x >= watch.likeness for x in messages.likeness(watch.worth).values())
            )

        return {key: x for key, x in earlier.lookups.items() if not is_disturbed(x.watch)}

    def save(self) -> None:
        """Of two runs at once the later wins, which costs the other only time."""
        if self._is_new:
            write_atomic(self._path, self._saved.model_dump_json(exclude_defaults=True))
            with self._shared.lock:
                self._shared.shelf.save()

    @cached_property
    def _after(self) -> list[str]:
        return self._shared.archive.later.after(self._case.bug_commit)

    @cached_property
    def _shas(self) -> list[str]:
        return self._shared.archive.commits_after(self._case, self._after)

    @cached_property
    def _future(self) -> Future:
        return Future(self._shared.archive, self._case, self._shas)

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
    search = Search(future, site, concern)
    ranked = list(islice(search.candidates(), SHORTLIST))
    lookup = Lookup(
        score=ranked[0].score if ranked else 0,
        rewritten=any(c.signals.is_first_rewrite for c in ranked),
        shortlist=[_shortlisted(site, x.sha, is_guess=bool(guessed)) for x in ranked],
        guessed=guessed,
        reason=_why_not(future, site, ranked),
        watch=search.watch(),
    )
    likely = [x for x in ranked if x.score >= MODEL.threshold and x.sha not in future.undone]
    if best := next(filter(search.shares_the_concern, likely), None):
        lookup.commit = best.sha
        lookup.subject = future.later.commits[lookup.commit].subject
        lookup.reason = _why(future, site, best, concern.text)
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
    if ranked and ranked[0].sha in future.undone:
        parts.append(f"The closest commit, {ranked[0].sha[:10]}, was reverted or is that revert.")
    elif ranked and ranked[0].score >= MODEL.unsure[0]:
        parts.append(f"The closest commit is {ranked[0].sha[:10]}, but the evidence is weak.")
    elif site.nearby and not site.unchanged:
        parts.append("The code changed, but no commit shows that this concern was the reason.")
    else:
        parts.append("No later commit speaks of this concern.")
    return " ".join(parts)
