"""One judge's stored answers, in `reviews/.judge/`, and what is remembered of that judge."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, ValidationError

from review_backtest.llm.port import ModelError
from review_backtest.support.files import cache_folder, digest, room, shown, write_atomic

T = TypeVar("T", bound=BaseModel)
Check = Callable[[T], object]

_ROOM_BYTES = 64_000  # for an answer


class Answers:
    def __init__(self, folder: Path, judge: object) -> None:
        """`judge` is whatever tells it from another."""
        self._folder, self._cache = folder, folder / ".cache"
        self._model_file = folder / f"answering-{digest(judge)}.txt"
        self._rate_file = self._cache / f"rate-{digest(judge)}.txt"

    def find(self, key: str, schema: type[T], check: Check[T] | None) -> T | None:
        """Raises ModelError for an answer that its check refused, and still does."""
        name = _file_name(key, self.model)
        for path in (self._folder / f"{name}.json", self._folder / f"{key}.json"):
            if answer := _saved(path, schema):  # the second is from a model that is not known
                return answer
        refused = self._folder / f"{name}.refused"
        if (answer := _saved(refused, schema)) and check:
            try:
                check(answer)
            except ModelError as error:
                raise ModelError(f"{error} (to ask again, delete {shown(refused)})") from None
        return answer

    def keep(self, key: str, model: str | None, answer: T, check: Check[T] | None) -> None:
        """It is paid for, so it is stored before `check` can refuse it."""
        if model and model != self.model:
            write_atomic(self._model_file, f"{model}\n")
        path = self._folder / f"{_file_name(key, model)}.refused"
        write_atomic(path, answer.model_dump_json(indent=1) + "\n")
        if check:
            check(answer)
        path.replace(path.with_suffix(".json"))

    def lock(self, key: str) -> BaseFileLock:
        """Held while a question is out, so that two commands at once do not both pay for it."""
        return FileLock(cache_folder(self._cache) / f"{key}.lock")

    def room(self) -> AbstractContextManager[None]:
        return room(self._folder, _ROOM_BYTES)

    @property
    def model(self) -> str | None:
        """The model that last answered, where a new release of its program can change that."""
        with suppress(OSError):
            return self._model_file.read_text(errors="replace").strip() or None
        return None

    @property
    def rate(self) -> float | None:
        """What a token last cost, which makes better estimates than any table."""
        with suppress(OSError, ValueError):
            return float(self._rate_file.read_text())
        return None

    def remember_rate(self, dollars: float) -> None:
        with suppress(OSError):
            write_atomic(self._rate_file, f"{dollars}\n")


def _file_name(key: str, model: str | None) -> str:
    return f"{key}-{re.sub(r'[^0-9A-Za-z]+', '-', model)[:80]}" if model else key


def _saved(path: Path, schema: type[T]) -> T | None:
    try:
        return schema.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
