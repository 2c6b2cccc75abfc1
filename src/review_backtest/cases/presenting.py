"""The title and description under which a reviewer gets a change, with nothing from later."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from review_backtest.git.pull_requests import pull_request_of
from review_backtest.git.repository import History
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case

_HASH = re.compile(r"\b[0-9a-f]{7,64}\b")
_NUMBER = re.compile(r"(?:[#!]|\bgh-|\b[pm]r |/pull/|/merge_requests/)(\d{1,9})\b")


def as_presented(
    history: History, change: Change, cases: Sequence[Case], fixes: Collection[str]
) -> Change:
    """`change` with its pull request's words, if one of the `cases` on it names one.

    Words kept with a case come first, then those of the merge or squash commit, then the commits'
    own. A description that names one of the `fixes` is withheld, and such a title is passed over.
    """
    number = next((case.pull_request for case in cases if case.pull_request), None)
    if number is None and change.base is None:
        return change
    titles = [case.pull_request_title for case in cases]
    bodies = [case.pull_request_description for case in cases]
    landed = pull_request_of(history, change.head)
    # The words for a whole pull request could tell of commits after a part of it.
    is_whole = landed and change.head in (landed.change.head, landed.landed)
    if landed and is_whole and number in (None, landed.number):
        number = landed.number
        titles.append(landed.change.title)
        bodies.append(landed.change.body)
    safe = (x for x in (*titles, change.title) if x and not names_a_fix(history, x, fixes, number))
    body = next(filter(None, bodies), change.body)
    body = "" if names_a_fix(history, body, fixes, number) else body
    return replace(change, title=next(safe, ""), body=body, pull_request=number)


def names_a_fix(history: History, text: str, fixes: Collection[str], own: int | None) -> bool:
    """Whether the text has the hash of one of these fixes, or the number of its pull request."""
    hashes = set(_HASH.findall(text.lower()))
    numbers = set(map(int, _NUMBER.findall(text.lower()))) - {own}
    for fix in fixes if hashes or numbers else ():
        landed = pull_request_of(history, fix)
        commits = (fix, landed.landed, landed.change.head) if landed else (fix,)
        if any(commit.startswith(typed) for commit in commits for typed in hashes):
            return True
        if landed and landed.number in numbers:
            return True
        # A rebased fix has no mark of the forge's, but it often cites its own number.
        if not landed and numbers & set(map(int, _NUMBER.findall(history.commit(fix).message))):
            return True
    return False
