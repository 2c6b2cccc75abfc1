"""A stand-in for the judge's model, which replays answers and notes the prompts that lack one."""

import json
import re

from pydantic import ValidationError

from review_backtest.llm.ledger import Ledger
from review_backtest.llm.port import ModelError
from review_backtest.support.files import digest

CHARACTERS_PER_TOKEN = 4


def prompt_name(prompt):
    """By its words: an answer holds only for the very question that was put."""
    return digest(re.findall(r"\w+", f"{prompt.instructions} {prompt.material}"))


def written_out(prompt, schema):
    form = json.dumps(schema.model_json_schema())
    ending = f"Answer with one JSON object that fits this schema:\n{form}\n"
    return f"{prompt.instructions}\n\n{prompt.material}\n\n{ending}"


def read_answers(path):
    """From a folder of NAME.json, or from one file that maps each name to its answer."""
    if path is None:
        return {}
    if path.is_dir():
        return {file.stem: file.read_text(encoding="utf-8") for file in path.glob("*.json")}
    return {name: json.dumps(x) for name, x in json.loads(path.read_bytes()).items()}


class Replay:
    """The judge of one review."""

    identity = answering = "replay"

    def __init__(self, answers):
        self.ledger = Ledger()
        self._answers = answers
        self.asked = {}  # each prompt's text, by its name
        self.used = {}  # the answers
        self.refused = {}  # why an answer was of no use
        self._lacking = {}

    def ask(self, prompt, schema, check=None):
        name = prompt_name(prompt)
        self.asked[name] = written_out(prompt, schema)
        if name not in self._answers:
            self._lacking[name] = prompt.instructions
            raise ModelError(f"no answer to {name}")
        try:
            answer = schema.model_validate_json(self._answers[name])
            if check:
                check(answer)
        except (ValidationError, ModelError) as error:
            self.refused[name] = " ".join(str(error).split())[:200]
            raise ModelError(f"no usable answer to {name}") from None
        self.used[name] = json.loads(self._answers[name])
        return answer

    def recall(self, about, schema):
        return None

    def remember(self, about, part):
        """Each review is judged once, so there is nothing to keep."""

    @property
    def due(self):
        """The unanswered prompts of the earliest step. A later step's depend on their answers."""
        step = next(iter(self._lacking.values()), None)
        return {name: self.asked[name] for name, own in self._lacking.items() if own == step}

    @property
    def tokens(self):
        return sum(map(len, self.asked.values())) / CHARACTERS_PER_TOKEN
