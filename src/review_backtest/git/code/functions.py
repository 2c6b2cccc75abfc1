"""The function around a line, in any language that indents its code."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_NAMED = re.compile(
    r"(?:[\w()]+\s+)*?(?:def|fn|func|fun|function\*?|sub|proc)\s+(?:\([^)]*\)\s*)?([\w.$:]+)"
)
_ASSIGNED = re.compile(r"(?:\w+\s+)*([\w.$]+)\s*[:=]\s*(?:async\s+)?(?:function\b|\(.*=>)")
_DECLARED = re.compile(r"(?:[\w:<>\[\],.?*&~\s]*[\s*&])?([\w:~$]+)\s*\(")
_STATEMENT = re.compile(
    r"(?:if|else|elif|elsif|for|foreach|while|until|unless|switch|match|case|catch|except|with|"
    r"return|raise|throw|assert|await|yield|new|do|try|using|lock|synchronized|class|async for|"
    r"async with)\b"
)
# Lines whose indentation says nothing: comments, preprocessor lines, labels, lone brackets.
_NO_STRUCTURE = re.compile(r"$|#|//|/\*|\*[\s/]|\*$|\{$|\)|(?!else|try|finally|except)\w+:$")
_SIGNATURE_LINES = 12


@dataclass(frozen=True)
class Function:
    name: str
    lines: range


def function_at(lines: Sequence[str], number: int) -> Function | None:
    """The innermost function that holds a line, counted from 1."""
    if not 0 < number <= len(lines):
        return None
    depth = None
    for index in range(number - 1, -1, -1):
        line = lines[index]
        if _NO_STRUCTURE.match(line.strip()) or (depth is not None and _depth(line) >= depth):
            continue
        if name := _name(lines, index):
            return Function(name, range(index + 1, _end(lines, index) + 1))
        # A closing brace is as deep as the line that opened its block.
        depth = _depth(line) + (index == number - 1 and line.strip() in ("}", "end"))
        if depth == 0:
            break
    return None


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _name(lines: Sequence[str], index: int) -> str | None:
    line = lines[index].strip()[:300]
    if _STATEMENT.match(line):
        return None
    if found := _NAMED.match(line) or _ASSIGNED.match(line):
        return found[1]
    if found := _DECLARED.match(line):
        # A call looks the same, until its brackets close and no block follows.
        text = " ".join(lines[index : index + _SIGNATURE_LINES]).strip()
        depth = 0
        for bracket in re.finditer("[()]", text):
            depth += 1 if bracket[0] == "(" else -1
            if depth == 0:
                block = re.match(r"[\w\s:<>\[\],.?*&|-]{0,80}\{", text[bracket.end() :])
                return found[1] if block else None
    return None


def _end(lines: Sequence[str], start: int) -> int:
    last = start + 1
    for index in range(start + 1, len(lines)):
        text = lines[index].strip()
        if _NO_STRUCTURE.match(text):
            continue
        if _depth(lines[index]) <= _depth(lines[start]):
            return index + 1 if text.startswith("}") or text == "end" else last
        last = index + 1
    return last
