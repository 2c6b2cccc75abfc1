"""A command that the config gives as one line: split like a shell's, and run without one."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

_SHELL = re.compile(r"(ba|z|da|k)?sh")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|tsx|ruby|perl|php|go|java|Rscript")
# After these, and their settings, comes the program itself.
_LAUNCHERS = {"env", "timeout", "nice", "nohup", "time", "exec", "xargs", "uv", "poetry", "npx"}
_SETTING = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?|run")
_INLINE = re.compile(r"-[a-zA-Z]{0,2}c|-[emp]|--eval")
_SUFFIXES = {".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".go"}


MAX_LINE = 100_000  # Linux refuses a longer word, and splitting one takes quadratic time


def _splits(line: str) -> str:
    if len(line) > MAX_LINE:
        raise ValueError(f"the command is over {MAX_LINE:,} characters long: move it to a script")
    if not shlex.split(line):
        raise ValueError("the command is empty")
    if operator := {"|", "&&", "||", ">"}.intersection(shlex.split(line, posix=False)):
        raise ValueError(f"there is no shell to read {min(operator)}: use a script, or sh -c")
    return line


CommandLine = Annotated[str, AfterValidator(_splits)]


def scripts(line: str, root: Path) -> list[str]:
    """The scripts that it runs, and the modules beside them that they load.

    Other arguments may be the reviewed project's files, or logs that change with each call.
    """
    named = (word.removeprefix("{stage}/") for word in _run_by(shlex.split(line)))
    found = [name for name in dict.fromkeys(named) if _is_text_file(root / name)]
    known = set(found)
    for name in found:  # it grows as modules are found
        new = [module for module in dict.fromkeys(_loaded_by(name, root)) if module not in known]
        found += new
        known.update(new)
    return found


def packages(line: str, root: Path) -> list[str]:
    """The folders of the packages that a script loads, if it is named by an absolute path."""
    absolute = [Path(name) for name in scripts(line, root) if Path(name).is_absolute()]
    folders = (script.parent / word for script in absolute for word in _loaded_names(script))
    return [str(folder) for folder in dict.fromkeys(folders) if is_file(folder / "__init__.py")]


def _run_by(words: list[str]) -> Iterator[str]:
    """The words that may name a script: those in a program's place, and whole paths of code."""
    runner: str | None = ""  # what is waiting for its program: "" for the line itself
    for before, word in zip(["", *words], words, strict=False):
        name = Path(word).name
        if word in (";", "|", "&&", "||"):
            runner = ""
        elif runner and _INLINE.fullmatch(before):
            yield from _run_by(_shell_words(word) if _SHELL.fullmatch(runner) else [])
            runner = None
        elif runner is None:
            if word.startswith(("/", "{stage}/")) and Path(word).suffix in _SUFFIXES:
                yield word
        elif not _SETTING.fullmatch(word):
            if runner or "/" in word or Path(word).suffix in _SUFFIXES:
                yield word
            interprets = _SHELL.fullmatch(name) or _INTERPRETER.fullmatch(name)
            runner = name if interprets else "" if name in _LAUNCHERS else None


def _shell_words(script: str) -> list[str]:
    return re.findall(r"&&|\|\|?|;|[^\s;|&<>()'\"]+", script.replace("\n", ";"))


def _loaded_names(script: Path) -> list[str]:
    text = script.read_bytes().decode(errors="replace")
    loading = re.findall(r"(?m)^[ \t]*+(?:import|from|source|\.) .*|\brequire\w*+[( ].*", text)
    return sorted(set(re.findall(r"[\w-]{1,80}", " ".join(loading))))


def _loaded_by(name: str, root: Path) -> Iterator[str]:
    script = root / name
    for word in _loaded_names(script):
        is_package = is_file(script.parent / word / "__init__.py") and not Path(name).is_absolute()
        package = sorted((script.parent / word).rglob("*.py")) if is_package else []
        for path in [script.with_name(word + script.suffix), *package]:
            if script.suffix and _is_text_file(path):
                yield (Path(name).parent / path.relative_to(script.parent)).as_posix()


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (Path.is_file raises on a long inline program)


def _is_text_file(path: Path) -> bool:
    if not is_file(path):
        return False
    with path.open("rb") as file:
        return b"\0" not in file.read(4096)
