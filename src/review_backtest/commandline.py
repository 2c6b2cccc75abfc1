"""A command that the config gives as one line: split like a shell's, and run without one."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

_INTERPRETER = re.compile(
    r"python[\d.]*|(ba|z|da)?sh|node|deno|bun|tsx|npx|ruby|perl|php|uv|go|env"
)


def _splits(line: str) -> str:
    if not shlex.split(line):
        raise ValueError("the command is empty")
    if operator := {"|", "&&", "||", ">"}.intersection(shlex.split(line, posix=False)):
        raise ValueError(f"there is no shell to read {min(operator)}: use a script, or sh -c")
    return line


CommandLine = Annotated[str, AfterValidator(_splits)]


def scripts(line: str, root: Path) -> Iterator[str]:
    """The program if it is a script, and the first file that an interpreter is given.

    Other arguments may be the reviewed project's files, or logs that change with each call.
    """
    for index, word in enumerate(shlex.split(line)):
        name = word.removeprefix("{stage}/")
        interprets = _INTERPRETER.fullmatch(Path(word).name)
        if is_file(root / name) and (index or "/" in word) and _is_text(root / name):
            yield name
            if not interprets:
                return
        elif (not index and not interprets) or word in ("-c", "-m"):
            return


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (Path.is_file raises on a long inline program)


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        return b"\0" not in file.read(4096)
