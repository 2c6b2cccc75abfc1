"""A small fitted model, whose numbers are a data file that benchmarks/accuracy/fit.py writes."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from pydantic import BaseModel

WEIGHTS = Path(__file__).with_name("weights")


class Logistic(BaseModel):
    weights: dict[str, float]  # by the name of each signal
    bias: float
    threshold: float  # the score from which the answer is yes
    unsure: tuple[float, float]  # between these scores it is often wrong

    @classmethod
    def named(cls, name: str) -> Self:
        return cls.model_validate_json((WEIGHTS / f"{name}.json").read_bytes())

    def score(self, signals: Mapping[str, float]) -> float:
        """From 0 to 1. A new signal has no weight until the model is fitted again."""
        odds = self.bias + math.fsum(self.weights.get(name, 0) * x for name, x in signals.items())
        return (1 + math.tanh(odds / 2)) / 2

    def is_unsure(self, score: float) -> bool:
        return self.unsure[0] <= score < self.unsure[1]
