"""Stand-ins for the judge's model: one writes its prompts down, and one replays the answers."""

import json
import re

from pydantic import ValidationError

from review_backtest.files import digest
from review_backtest.llm.port import ModelError


def prompt_name(prompt):
    """By its words: an answer holds only for the very question that was put."""
    return digest(re.findall(r"\w+", f"{prompt.instructions} {prompt.material}"))


class PromptWriter:
    """Answers no to everything, so that each finding also gets the question that comes after."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def ask(self, prompt, schema):
        form = json.dumps(schema.model_json_schema())
        ending = f"Answer with one JSON object that fits this schema:\n{form}\n"
        text = f"{prompt.instructions}\n\n{prompt.material}\n\n{ending}"
        (self.folder / f"{prompt_name(prompt)}.txt").write_text(text)
        if "commit" in schema.model_fields:
            return schema(reason="", commit="none")
        return schema(**{name: {"reason": "", "same_bug": False} for name in schema.model_fields})


class Replay:
    """From a folder of <name>.json, or from one file that maps each name to its answer."""

    def __init__(self, path):
        if path.is_dir():
            self.answers = {file.stem: file.read_text() for file in path.glob("*.json")}
        else:
            self.answers = {k: json.dumps(v) for k, v in json.loads(path.read_text()).items()}
        self.used, self.lacking = set(), set()

    def ask(self, prompt, schema):
        name = prompt_name(prompt)
        try:
            answer = schema.model_validate_json(self.answers.get(name, ""))
        except ValidationError:
            self.lacking.add(name)
            raise ModelError(f"no usable answer to {name}") from None
        self.used.add(name)
        return answer
