"""The evidence that one later commit addressed one finding, and how it is weighed."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from review_backtest.git.messages import is_repair
from review_backtest.scoring.logistic import Logistic
from review_backtest.support.words import Terms

_UPKEEP = re.compile(
    r"(?i)\b(?:refactor|clean ?-?up|tidy|simplif|renam|reformat|style|split|mov(?:e|ing)|unused"
    r"|unneeded|unnecessary|remove|drop|polish)|リファクタ|整理|整形"
)


class ForwardSignals(NamedTuple):
    message: float  # its message's likeness to the finding
    diff: float  # that of its best hunk
    concern: float  # how much of that is more than the names of the cited code
    suggested: float  # it adds code that the finding quotes
    in_file: float  # it changes the cited file
    nearness: float  # to the cited lines, from 0 to 1
    rewrites: float  # it replaces a cited line
    first: float  # no earlier commit came near the cited lines
    follow_up: float  # it is among the next to change a file of the change that is like the finding
    size: float  # the logarithm of its files times its lines
    intent: float  # from -1 for upkeep to 1 for a repair
    own_fix: float  # it is the case's fix, which often tidies up more than the bug
    own_fix_nearness: float  # the known bug already explains why that fix is near
    reverts: float  # it takes the change back, and so touches all that any finding cites

    @property
    def is_first_rewrite(self) -> bool:
        return bool(self.rewrites) and self.nearness == 1


MODEL = Logistic.named("forward")


@dataclass(frozen=True)
class LaterCandidate:
    sha: str
    signals: ForwardSignals
    changed: Terms  # by its best hunk

    @cached_property
    def score(self) -> float:
        """From 0 to 1."""
        return MODEL.score(self.signals._asdict())


@lru_cache(maxsize=4096)
def intent(message: str, *, names_culprit: bool) -> float:
    subject = message.partition("\n")[0]
    says_repair = is_repair(subject) + (names_culprit or is_repair(message))
    return says_repair / 2 - bool(_UPKEEP.search(subject))
