"""Reading a regression register: YAML entries, in one file or a folder of them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import yaml

from review_backtest.cases.importing.bug_list import MAX_BYTES, Listed
from review_backtest.cases.importing.mentions import PULL_REQUEST_URL
from review_backtest.project.casefile import pull_request_number, typed_commit
from review_backtest.support.errors import FileError
from review_backtest.support.files import read_text
from review_backtest.support.markdown import one_line
from review_backtest.support.yamlfile import YamlFile, key_name

SUFFIXES = (".yaml", ".yml")
MAX_NESTING = 3
_MAX_VALUE, _MAX_PARTS = 20_000, 100  # an alias can put one long value into every entry
_NO_HASH = re.compile(
    rf"{PULL_REQUEST_URL.pattern}|(?:[pm]r ?)?([#!]\d{{1,9}})$|\w[\w./~^-]{{0,200}}\.\.\w[\w./-]*$",
    re.IGNORECASE,
)


def read_register(path: Path) -> list[Listed]:
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    found = [
        _listed(file, node)
        for file in files
        if file.suffix.lower() in SUFFIXES and file.is_file()
        for node in _entries(YamlFile.parse(read_text(file, MAX_BYTES), file).root, set())
    ]
    if not found:
        expected = "an `id`, a `title` and `resolution.fix_commit`"
        raise FileError(path, None, f"holds no register entry. Each needs {expected}, in YAML.")
    return found


def _entries(node: yaml.Node | None, seen: set[int], depth: int = 0) -> Iterator[yaml.Node]:
    """An entry can be the whole file, or stand in a list or under a key."""
    if depth > MAX_NESTING or id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        if any(_at(node, key) for key in ("analysis", "resolution")) or (
            _at(node, "id") and _at(node, "title")
        ):
            yield node
            return
        for _, value in node.value:
            yield from _entries(value, seen, depth + 1)
    elif isinstance(node, yaml.SequenceNode):
        for value in node.value:
            yield from _entries(value, seen, depth + 1)


def _listed(file: Path, node: yaml.Node) -> Listed:
    kind = _text(node, "type")
    change = "analysis.introduced_in"
    bug = _revision(_text(node, f"{change}.commit") or _text(node, change))
    if bug and (base := typed_commit(_text(node, f"{change}.base_commit"))):
        bug = f"{base}..{bug}"
    number = pull_request_number(_text(node, f"{change}.pull_request"))
    return Listed(
        file,
        node.start_mark.line + 1,
        title=one_line(_text(node, "title")),
        bug=bug or (f"#{number}" if number else None),
        fix=_revision(_text(node, "resolution.fix_commit")),
        description=_text(node, "analysis.root_cause"),
        source=f"{_text(node, 'id') or file.name} ({kind})" if kind else _text(node, "id"),
        holdout=_is_held_out(file, node),
        pull_request=number,
        pull_request_title=_text(node, f"{change}.pull_request_title"),
        pull_request_description=_text(node, f"{change}.pull_request_description"),
    )


def _revision(value: str) -> str | None:
    """A hash, a range or a pull request."""
    return found[1] or found[0] if (found := _NO_HASH.match(value)) else typed_commit(value)


def _is_held_out(file: Path, entry: yaml.Node) -> bool:
    """A word that is not understood is refused, as a lost mark would let the case be taught."""
    word = _text(entry, "holdout").lower()
    if word not in ("", "no", "n", "false", "yes", "y", "true"):
        line = (_at(entry, "holdout") or entry).start_mark.line + 1
        raise FileError(file, line, f"holdout is '{word[:40]}'. Use true or false.")
    return word in ("yes", "y", "true")


def _at(node: yaml.Node | None, keys: str) -> yaml.Node | None:
    for key in keys.split("."):
        node = _by_key(node).get(key) if isinstance(node, yaml.MappingNode) else None
    return node


@lru_cache(maxsize=256)
def _by_key(node: yaml.MappingNode) -> dict[str, yaml.Node]:
    return {key_name(k.value): x for k, x in node.value if isinstance(k, yaml.ScalarNode)}


def _text(entry: yaml.Node, keys: str) -> str:
    """A value as typed: YAML would read the hash 0123456 as an octal number."""
    node = _at(entry, keys)
    parts = node.value[:_MAX_PARTS] if isinstance(node, yaml.SequenceNode) else [node]
    return "\n".join(
        str(part.value)[:_MAX_VALUE].strip()
        for part in parts
        if isinstance(part, yaml.ScalarNode) and not part.tag.endswith(":null")
    )[:_MAX_VALUE]
