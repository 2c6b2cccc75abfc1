"""How a later commit names a change: by the hash of a commit in it, or by its pull request."""

import re

from review_backtest.git.messages import MAX_PROSE, without_trailers
from review_backtest.git.repository import Commit, History
from review_backtest.model.identity import Change
from review_backtest.support.markdown import one_line

_MOST_COMMITS = 250  # of one change
_SQUASHED = re.compile(r"\(#(\d+)\)$")
_AROUND_A_NAME = 120  # characters


def newest_commits_of(history: History, change: Change) -> list[Commit]:
    if not change.base:
        return [history.commit(change.head)]
    return history.log(f"-{_MOST_COMMITS}", change.head, f"^{change.base}", "--")


def names_of(change: Change, commits: list[Commit]) -> re.Pattern[str]:
    """It finds any name of the change in a message. `commits` are the change's own."""
    numbers = {str(change.pull_request)} if change.pull_request else set()
    numbers.update(_SQUASHED.findall(commits[0].subject) if commits else ())
    names = [commit.sha[:7] for commit in commits]
    names += [rf"(?:#|/pull/|/merge_requests/|PR |(?<!\w)!){number}\b" for number in numbers]
    return re.compile("|".join(names or [change.head[:7]]))


def message_for_a_judge(message: str, names: re.Pattern[str], room: int) -> str:
    """Its start, then the words by which it names the change, even those of a late trailer."""
    subject, _, body = message[:MAX_PROSE].partition("\n")
    told = one_line(f"{subject}\n{without_trailers(body)}", room)
    if not (name := names.search(message)):
        return told
    before = message[max(0, name.start() - _AROUND_A_NAME) : name.start()].rpartition("\n\n")[2]
    after = message[name.start() : name.end() + _AROUND_A_NAME].partition("\n\n")[0]
    return f"{told}\nIt names the reviewed change: {one_line(before + after)}"
