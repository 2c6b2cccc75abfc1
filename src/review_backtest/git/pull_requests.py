"""Pull requests, as far as the clone's merge and squash commits tell of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial

from review_backtest.git.commits import commits_citing
from review_backtest.git.repository import MOST_OPEN, Commit, History
from review_backtest.model.identity import Change
from review_backtest.support.errors import GitError

_TYPED = re.compile(
    r"(?:[#!]|(?:pr|mr) ?[#!]?|https?://[^/\s]+/(?P<repository>\S+?)/(?:pulls?|merge_requests)/)"
    r"(?P<number>\d{1,9})(?:[/?#.]\S*)?",
    re.IGNORECASE,
)
_MERGE_SUBJECT = re.compile(r"Merge (?:pull request|PR) #(\d{1,9})\b")
_TITLE_AND_NUMBER = re.compile(r"\([#!](\d{1,9})\)$")
_GITLAB_FOOTER = re.compile(r"^See merge request \S*!(\d{1,9})$", re.MULTILINE)


class NotInCloneError(GitError):
    """No commit says that it landed this pull request."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    landed: str  # the merge or squash commit; of a rebased one, the last commit
    change: Change  # as it was reviewed, with its title and description
    commits: tuple[str, ...]  # those that the change is made of

    @property
    def as_fix(self) -> str:
        """The one commit whose diff is all of it."""
        return self.landed if self.change.base else self.change.head


def typed_number(history: History, typed: str) -> int | None:
    """The number in `#12`, `!12` or a pull request's URL. None for anything else."""
    if not (found := _TYPED.fullmatch(typed.strip()[:2000])):
        return None
    origin = history.clone.origin or "" if found["repository"] else ""
    if re.match(r"(?:https?|ssh|git)://|[\w.-]+@", origin):
        # A fork has another owner, and the same name.
        name = found["repository"].removesuffix("/-").rpartition("/")[2]
        own = re.split("[/:]", origin.rstrip("/").removesuffix(".git"))[-1]
        if name.lower() != own.lower():
            raise GitError(
                f"{typed} belongs to {name}, and the clone is of {own}. "
                f"If that is one project, give it as #{found['number']}."
            )
    return int(found["number"])


def resolve_change(history: History, typed: str) -> Change:
    """What `#12`, a pull request's URL, `BASE..HEAD` or a lone commit means."""
    if (number := typed_number(history, typed)) is not None:
        return find_pull_request(history, number).change
    base, dots, head = typed.replace("...", "..").partition("..")
    if not dots or "://" in typed:
        return history.change(history.resolve_revision(typed))
    if not base or not head:
        raise GitError(f"'{typed}' lacks one end. Give the range as BASE..HEAD.")
    return history.change(history.resolve_revision(head), history.resolve_revision(base))


def resolve_fix(history: History, typed: str) -> str:
    """The commit that `#12`, a pull request's URL or a revision means as a fix."""
    if (number := typed_number(history, typed)) is not None:
        return find_pull_request(history, number).as_fix
    if ".." in typed and "://" not in typed:
        raise GitError(f"a fix cannot be a range ({typed}). Give its commit or its pull request.")
    return history.resolve_revision(typed)


def find_pull_request(history: History, number: int) -> PullRequest:
    """The pull request with this number, if it landed on the default branch."""
    mentions = commits_citing(history, history.tip, number)
    marked = [commit for commit in mentions if stated_number(commit) == number]
    # `(#12)` after a subject may also be an issue, which several commits can cite.
    landed = [commit for commit in marked if len(commit.parents) > 1][-1:] or marked
    if not landed:
        raise NotInCloneError(
            f"no merge or squash commit on {history.branch} names pull request #{number}. It may "
            "have been rebased or not merged, or be an issue. Fetch, or give its commits."
        )
    if len(landed) > 1:
        hashes = ", ".join(commit.sha[:12] for commit in landed[:5])
        raise NotInCloneError(f"several commits name #{number}: {hashes}. Give the one you mean.")
    return landed_by(history, landed[0], number)


def pull_request_of(history: History, sha: str) -> PullRequest | None:
    """The pull request that landed this commit, which may be its merge or squash commit."""
    return _merges(history).pull_request_of(sha)


def merge_of(history: History, sha: str) -> str | None:
    """The nearest merge that took this commit in from a side branch, pull request or not."""
    return _merges(history).landed.get(sha)


class _Merges:
    """What has been worked out about one history's merges."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._landed_by = cache(partial(landed_by, history))
        self._joins_branches = cache(partial(_joins_branches, history))

    @cached_property
    def landed(self) -> dict[str, str]:
        return landings(self._history)

    def pull_request_of(self, sha: str) -> PullRequest | None:
        commit = merge = self._history.commit(sha)
        own = stated_number(commit)
        while (own is None or len(commit.parents) < 2) and merge.sha in self.landed:
            merge = self._history.commit(self.landed[merge.sha])
            if (number := stated_number(merge)) is None:
                continue
            if self._joins_branches(merge):
                break
            return self._landed_by(merge, number)
        return None if own is None else self._landed_by(commit, own)


_merges = lru_cache(maxsize=MOST_OPEN)(_Merges)


def stated_number(commit: Commit) -> int | None:
    """The number that a forge wrote into a merge or squash commit."""
    found = (
        (len(commit.parents) > 1 and _MERGE_SUBJECT.match(commit.subject))
        or _GITLAB_FOOTER.search(commit.message)
        or _TITLE_AND_NUMBER.search(commit.subject.rstrip())
    )
    return int(found[1]) if found else None


def stated_words(commit: Commit) -> tuple[str, str]:
    """The title and the description in a commit, without what the forge put around them."""
    text = _GITLAB_FOOTER.sub("", commit.message)
    if len(commit.parents) > 1 and re.match(r"Merge (?:pull request #|PR #|branch ')", text):
        text = text.partition("\n")[2]
    title, _, body = text.strip().partition("\n")
    return _TITLE_AND_NUMBER.sub("", title.rstrip()).rstrip(), body.strip()


def landed_by(history: History, commit: Commit, number: int) -> PullRequest:
    """The pull request whose merge or squash commit this is."""
    title, body = stated_words(commit)
    if len(commit.parents) < 2:
        change = Change(commit.sha, None, title, body, number)
        return PullRequest(number, commit.sha, change, (commit.sha,))
    try:
        change = history.change(commit.parents[1], commit.parents[0])
    except GitError:  # it brought in another project's history, or nothing
        change = history.change(commit.sha)
    change = replace(change, title=title or change.title, body=body or change.body)
    return PullRequest(
        number, commit.sha, replace(change, pull_request=number), commits_of(history, change)
    )


def rebased(history: History, last: str, subjects: Sequence[str], number: int) -> PullRequest:
    """The pull request whose commits had these subjects, and which the forge says ended in `last`.

    If the commits up to `last` are not those, it was merged or squashed.
    """
    line = history.log("--first-parent", f"-{len(subjects) + 1}", last, "--")
    inside = line[:-1]
    is_plain = len(inside) > 1 and all(len(commit.parents) == 1 for commit in inside)
    if not is_plain or sorted(commit.subject for commit in inside) != sorted(subjects):
        return landed_by(history, line[0], number)
    change = replace(history.change(last, line[-1].sha), pull_request=number)
    return PullRequest(number, last, change, tuple(commit.sha for commit in inside))


def commits_of(history: History, change: Change) -> tuple[str, ...]:
    """The commits that a change is made of, newest first."""
    if change.base is None:
        return (change.head,)
    return tuple(commit.sha for commit in history.log(change.head, f"^{change.base}", "--"))


def _joins_branches(history: History, merge: Commit) -> bool:
    """Whether it carries other pull requests over, as from a release branch."""
    inside = history.log("-200", merge.parents[1], f"^{merge.parents[0]}", "--")
    return len({stated_number(commit) for commit in inside} - {None, stated_number(merge)}) > 1


def landings(history: History) -> dict[str, str]:
    """The nearest merge that took in each commit from a side branch. The main line has none."""
    lines = history.git("rev-list", "--parents", history.tip, "--").splitlines()
    parents = {sha: rest for sha, *rest in map(str.split, lines)}
    landed: dict[str, str] = {}
    seen: set[str] = set()
    branches = [(history.tip, "")]
    while branches:
        sha, merge = branches.pop()
        while sha and sha not in seen:
            seen.add(sha)
            if merge:
                landed[sha] = merge
            # The oldest merge ends on top of the stack, so a commit goes to the first to take it.
            branches += [(side, sha) for side in parents[sha][1:]]
            sha = parents[sha][0] if parents[sha] else ""
    return landed
