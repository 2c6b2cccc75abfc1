"""A cache of many small answers in one file, of which a command reads only those that it needs."""

import json
import sqlite3
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Shelf:
    """For answers that never change. One that is damaged, locked or on a full disk only costs time.

    Threads must take turns. Processes may share it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._unsaved: dict[str, str] = {}

    def answers(
        self, keys: Sequence[str], work_out: Callable[[list[str]], Mapping[str, Any]]
    ) -> list[Any]:
        """The answer for each key. `work_out` is given those that lack one, and returns JSON."""
        texts = {key: self._unsaved[key] for key in keys if key in self._unsaved}
        with self._forgiving():
            query = "SELECT key, answer FROM shelf WHERE key IN (SELECT value FROM json_each(?))"
            texts.update(self._connect().execute(query, [json.dumps(keys)]))
        found = {key: json.loads(text) for key, text in texts.items()}
        if missing := [key for key in keys if key not in found]:
            found |= work_out(missing)
            self._unsaved.update((key, json.dumps(found[key])) for key in missing)
        return [found[key] for key in keys]

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if unsaved:
            with self._forgiving(), self._connect() as connection:
                connection.executemany("INSERT OR IGNORE INTO shelf VALUES (?, ?)", unsaved.items())

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError:  # locked, or no room
            pass
        except sqlite3.DatabaseError:
            self._path.unlink(missing_ok=True)
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(self._path, check_same_thread=False)
            weakref.finalize(self, connection.close)
            connection.execute("CREATE TABLE IF NOT EXISTS shelf (key PRIMARY KEY, answer)")
            self._connection = connection
        return self._connection
