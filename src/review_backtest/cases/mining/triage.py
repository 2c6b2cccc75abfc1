"""Which commits are bug fixes. The judge reads their messages, many in one call."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from pydantic import BaseModel, Field

from review_backtest.cases.mining.fixes import fix_strength
from review_backtest.cases.mining.vetting import is_product
from review_backtest.git.blame import changed_paths
from review_backtest.git.messages import prose
from review_backtest.git.repository import Commit, History
from review_backtest.llm.model import Model
from review_backtest.llm.port import ModelError, NotAskedError, Prompt
from review_backtest.llm.prompts import ONLY_DATA, material
from review_backtest.support.markdown import one_line

log = logging.getLogger(__name__)

_PATHS_READ_AT_ONCE = 200
_MESSAGE_ROOM = 160  # characters
_LEAST_BATCH, _MOST_BATCH = 30, 90
_INSTRUCTIONS = f"""\
Each numbered line is the start of a commit's message. List the commits that may fix a bug in the
product: something that crashed, failed, was insecure or gave wrong results. Go by what a message
means, whatever its words or its language. If it leaves you in doubt, list it, as its diff is read
next. Leave out what is plainly a feature, a refactoring, a release, a translation, a change of
wording or of taste, or a fix to the build, a dependency, tests, docs or type checks.
{ONLY_DATA}"""


@dataclass(frozen=True)
class Landed:
    """A commit, with the repository that it is in."""

    history: History
    commit: Commit


class Fixes(BaseModel):
    fixes: list[int] = Field(description="The numbers of those commits")


def to_the_product(history: History, commits: Iterable[Commit]) -> Iterator[Landed]:
    """Those that change more than docs, tests, CI, generated files and the build."""
    waiting = (commit for commit in commits if len(commit.parents) == 1)
    while some := list(islice(waiting, _PATHS_READ_AT_ONCE)):
        paths = changed_paths(history, [commit.sha for commit in some])
        yield from (Landed(history, x) for x in some if any(map(is_product, paths[x.sha])))


def batches(commits: Iterable[Landed]) -> Iterator[list[Landed]]:
    """A batch ends where a hash says so. Newer commits then leave the stored answers valid."""
    batch = []
    for one in commits:
        batch.append(one)
        may_end = len(batch) >= _LEAST_BATCH and int(one.commit.sha[:4], 16) % _LEAST_BATCH == 0
        if may_end or len(batch) == _MOST_BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def fixes_among(batch: Sequence[Landed], judge: Model | None) -> list[Landed]:
    """By one paid call. With no judge, or no answer, by the words that fixes usually have."""
    if judge:
        lines = (one_line(prose(one.commit.message), _MESSAGE_ROOM) for one in batch)
        listed = "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
        try:
            chosen = judge.ask(Prompt(_INSTRUCTIONS, material(commits=listed)), Fixes).fixes
            return [one for number, one in enumerate(batch, 1) if number in chosen]
        except ModelError as error:
            if not isinstance(error, NotAskedError):
                log.warning("The judge did not read %d commits' messages: %s", len(batch), error)
    return [one for one in batch if fix_strength(one.commit)]
