"""The earlier commits that a fix's message names, and how firmly it blames them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from review_backtest.git.commits import commits_citing, commits_titled, merged_commits
from review_backtest.git.repository import Commit, History
from review_backtest.support.errors import GitError
from review_backtest.support.markdown import one_line

MENTIONED, BLAMED, TAGGED = range(3)
MAX_REFERENCES = 30  # a stack trace is full of words that look like hashes

_REFERENCE = re.compile(
    r"(?:https?://\S{1,200}/commits?/|(?<![\w/#.-]))(?P<sha>[0-9a-f]{7,64})(?![\w-])"
    r"|(?:https?://\S{1,200}/(?:pull|merge_requests)/|(?<![\w/&])(?:[#!]|gh-|pr ))"
    r"(?P<pull>\d{1,7})\b",
    re.IGNORECASE,
)
_FILLER = r"(?:[\s:(\[\"'`]|\b(?:the|commit|change|patch|pr|mr|pull|merge|request)\b)*$"
_TAG = re.compile(rf"\bfix(?:es)?{_FILLER}", re.IGNORECASE)
_BLAME = re.compile(
    r"(?:\b(?:regress\w*|broken?|breakage|introduced|caused|bisected)"
    r"(?:\s+[\w.]+){0,3}?[\s-]+(?:in|by|from|since|with|of|after|to)"
    r"|(?<!by )\b(?:bug|mistake|error|typo|fallout|oversight)\s+(?:\w+ed\s+)?(?:in|from|since)"
    rf"|\bregression|\brevert(?:s|ed|ing)?(?:\s+(?:parts?\s+)?of)?){_FILLER}",
    re.IGNORECASE,
)
_BLAME_AFTER = re.compile(
    r"(?:\s*\([^)]*\))?[\s,]*(?:which\s+|has\s+|\w+ly\s+)*"
    r"(?:broke|regressed|(?:introduced|caused)\s+(?:an?|the|this)\s+(?:bug|regression))\b",
    re.IGNORECASE,
)
_DENIAL = re.compile(r"(?:\bnot|n't|\bnever|\bno)\s+(?:\w+\s+){0,2}$", re.IGNORECASE)
_FOLLOWS = re.compile(rf"\b(?:follow[ -]?up(?:\s+\w+)?|since|after){_FILLER}", re.IGNORECASE)
_AND = re.compile(rf"(?:\s*\([^)]*\))?\s*(?:,|,?\s*and){_FILLER}", re.IGNORECASE)


@dataclass(frozen=True)
class Reference:
    sha: str | None
    pull: str | None
    firmness: int
    quote: str


@dataclass(frozen=True)
class Statement:
    """One commit, or a pull request's merge followed by its commits."""

    commits: tuple[str, ...]
    firmness: int
    quote: str


def references(message: str) -> Iterator[Reference]:
    """What a message points back to. `Fixes #12` names a report, not a culprit, and is left out."""
    end, firmness = 0, MENTIONED
    for _, found in zip(range(MAX_REFERENCES), _REFERENCE.finditer(message), strict=False):
        before = message[max(end, found.start() - 100) : found.start()]
        tag = _TAG.search(before) if found["sha"] else None
        cue = tag or _BLAME.search(before)
        if cue and not _DENIAL.search(before[: cue.start()]):
            firmness = TAGGED if tag else BLAMED
        elif _BLAME_AFTER.match(message, found.end()):
            firmness = BLAMED
        elif not _AND.fullmatch(before):
            firmness = MENTIONED
        end = found.end()
        cue = cue or _FOLLOWS.search(before)
        if found["sha"] or firmness or cue:
            name = found["sha"][:12] if found["sha"] else f"#{found['pull']}"
            quote = one_line((cue[0] if cue else "") + name)
            yield Reference(found["sha"], found["pull"], firmness, quote)


def statements(history: History, fix: Commit) -> list[Statement]:
    """The references that lead to an ancestor of the fix."""
    if not fix.parents:
        return []
    named = list(references(fix.message))
    found = [
        Statement((sha,), reference.firmness, reference.quote)
        for reference in named
        if reference.sha and (sha := _ancestor(history, fix, reference.sha))
    ]
    # A hash is more exact than the number of its pull request, and far cheaper to look up.
    firmest = max((statement.firmness for statement in found), default=-1)
    return found + [
        Statement(commits, reference.firmness, reference.quote)
        for reference in named
        if reference.pull
        and reference.firmness > firmest
        and (commits := _pull_request(history, fix, reference.pull))
    ]


def _ancestor(history: History, fix: Commit, typed: str) -> str | None:
    try:
        sha = history.resolve(typed)
    except GitError:
        return None
    if history.is_ancestor(sha, fix.parents[0]):
        return sha
    # A backported fix names the original, whose copy on this branch has the same subject.
    copies = commits_titled(history, fix.parents[0], history.commit(sha).subject)
    return copies[0].sha if len(copies) == 1 else None


def _pull_request(history: History, fix: Commit, number: str) -> tuple[str, ...]:
    marks = re.compile(
        rf"\AMerge (?:pull request|PR) #{number}\b|\A.*\([#!]{number}\)$"
        rf"|^See merge request \S*!{number}$|^(?:Closes|PR-URL):? (?:#|\S+/pull/){number}\.?$",
        re.IGNORECASE | re.MULTILINE,
    )
    named = commits_citing(history, fix.parents[0], int(number))
    landed = [commit for commit in reversed(named) if marks.search(commit.message)]
    for merge in (commit for commit in landed if len(commit.parents) > 1):
        inside = merged_commits(history, merge)
        return (merge.sha, *inside) if len(inside) != 1 else (inside[0],)
    return tuple(commit.sha for commit in landed)
