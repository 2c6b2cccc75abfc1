"""YAML that people type, checked against a model, with errors that name the line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from review_backtest.support.errors import FileError
from review_backtest.support.files import read_text, refuse_conflicts
from review_backtest.support.spelling import did_you_mean

M = TypeVar("M", bound=BaseModel)
Keys = Sequence[str | int]
# What comes along when YAML is copied from a page. Its own errors would name another cause.
_PASTED = {
    r"```": "a Markdown fence. Remove the lines of backticks",
    r"[ -]*(?:\w[\w-]*:)?\xa0": "a no-break space. Type a plain space in its place",
}


def key_name(key: object) -> str:
    """A key as the models spell it: `Max-Turns` is `max_turns`."""
    return str(key).strip().lower().replace("-", "_")


class Settings(BaseModel):
    """A mapping that people type: keys in any letter case, and no unknown ones."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        given = {key_name(key): value for key, value in data.items()}
        names = [field.alias or name for name, field in cls.model_fields.items()]
        for key in sorted(given.keys() - names):
            known = f"Remove it, or use one of: {', '.join(names)}."
            raise UnknownKeyError(key, did_you_mean(key, names) or known)
        # A key with nothing after its colon is the same as no key.
        return {key: value for key, value in given.items() if value is not None}


class UnknownKeyError(ValueError):
    def __init__(self, key: str, remedy: str) -> None:
        super().__init__(f"unknown key '{key}'. {remedy}")
        self.key = key


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: Any
    root: yaml.Node | None = None

    @classmethod
    def read(cls, path: Path) -> "YamlFile":
        return cls.parse(read_text(path), path)

    @classmethod
    def parse(cls, text: str, path: Path) -> "YamlFile":
        refuse_conflicts(text, path)
        try:
            root = yaml.compose(text, Loader=yaml.SafeLoader)
            _refuse_repeats(root, path, set())
            if not isinstance(data := yaml.safe_load(text), dict | list):
                _refuse_pasted(text, path)
            return cls(path, data, root)
        except RecursionError:
            raise FileError(path, None, "nested too deeply to be read. Flatten it.") from None
        except (yaml.YAMLError, ValueError) as error:
            _refuse_pasted(text, path)
            mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
            remedy = "Indent with spaces, and quote values that hold ':', '{' or '#'."
            line = mark.line + 1 if mark else None
            raise FileError(path, line, f"not valid YAML: {problem}. {remedy}") from None

    def check(self, model: type[M], data: object, at: Keys = ()) -> M:
        """Validate `data`, which stands under the keys `at` in this file."""
        try:
            return model.model_validate({} if data is None else data)
        except ValidationError as errors:
            error = errors.errors()[0]
            keys = [*at, *error["loc"]]
            cause = error.get("ctx", {}).get("error")
            if isinstance(cause, UnknownKeyError):
                raise self.fault([*keys, cause.key], str(cause)) from None
            name = ".".join(map(str, keys)) or "the file"
            if error["type"] == "missing":
                raise self.fault(keys, f"'{name}' is missing. Add it.") from None
            if error["type"] in ("model_type", "dict_type"):
                raise self.fault(keys, f"{name} should hold 'key: value' lines.") from None
            raise self.fault(keys, f"{name}: {cause or error['msg']}. Correct it.") from None

    def fault(self, keys: Keys, problem: str) -> FileError:
        """An error at the deepest of `keys` that the file has."""
        node, line = self.root, None
        for key in keys:
            if isinstance(node, yaml.MappingNode):
                for name, value in node.value:
                    if key_name(name.value) == key_name(key):
                        node, line = value, name.start_mark.line + 1
            elif isinstance(node, yaml.SequenceNode) and isinstance(key, int):
                node = node.value[key]
                line = node.start_mark.line + 1
        return FileError(self.path, line, problem)


def _refuse_pasted(text: str, path: Path) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        for pattern, problem in _PASTED.items():
            if re.match(pattern, line):
                raise FileError(path, number, f"not valid YAML: {problem}.")


def _refuse_repeats(node: yaml.Node | None, path: Path, visited: set[int]) -> None:
    """PyYAML keeps the last of two equal keys, which would lose the first without a word."""
    if id(node) in visited:
        return
    visited.add(id(node))
    if isinstance(node, yaml.MappingNode):
        names = set()
        for key, value in node.value:
            if str(key.value) in names:
                problem = f"'{key.value}' is given twice. Remove or rename one."
                raise FileError(path, key.start_mark.line + 1, problem)
            names.add(str(key.value))
            _refuse_repeats(value, path, visited)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _refuse_repeats(item, path, visited)
