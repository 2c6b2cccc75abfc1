"""What a fix did to the code, as a few kinds of edit that are alike in most languages."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal

from review_backtest.history.diffs import FileDiff, Hunk
from review_backtest.history.paths import role

Kind = Literal[
    "guard",  # a new condition
    "clause",  # one more test in a condition
    "unguard",  # a condition, or a part of one, taken away
    "handler",
    "operator",
    "swap",  # a name or value in place of another
    "insert",  # an argument or a wrapper in an existing line
    "trim",
    "call",
    "assign",
    "add",
    "move",
    "remove",
]

MAX_LINES = 400  # of a fix that are read; past that, no one edit explains it
_MAX_WIDTH = 300
_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|/\*.*?(?:\*/|$)|(?:^|\s\s)//.*|(?<=[;{,])\s//.*"""
    r"|(?:^|\s)#(?!\s*(?:if|ifn?def|elif|else|endif|define|undef|include)\b)(?:\s.*|#.*|$)"
)
_NO_LOGIC = re.compile(
    r"[\W\d]*$|(?:\}\s*)?(?:else|try|do|finally|pass|break|end|#\s*(?:else|endif))\W*$"
    r"|(?:#\s*include|import|from \S+ import|using)\b|\*\s|.*\*/$|\"\"\"|'''|:\w+[ :]"
    r"|(?:[A-Za-z,'`-]+ ){5}[^=(){};]*[^:;,({]$"
)
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|[<>=!]==?|&&|\|\||->|\S""")
_CONDITION = re.compile(
    r"(?:\}\s*)?(?:else\s+)?(?:#\s*)?(?:if|ifn?def|elif|elsif|unless|while)\b\s*"
)
_HANDLER = re.compile(r"(?:\}\s*)?(?:except|catch|rescue)\b")
_CALL = re.compile(r"(?:await |defer |with |\(void\) ?)?[\w.:>\[\]-]+\(")
_ASSIGNMENT = re.compile(r"[\w.*>\[\]-]+ ?[-+*|&:]?= ")
_LOGIC = frozenset(("&&", "||", "and", "or"))
_OPERATORS = _LOGIC | {"<", "<=", ">", ">=", "==", "!=", "===", "!==", "+", "-", "*", "/"}
_DEFINITION = re.compile(
    r"\s*(?:[\w-]+ )*?(?:def|function|fn|func|sub)\s+(?:\(.*?\)\s*)?(\w+)"
    r"|(?!class\b)(?:[A-Za-z_][^=(;]*?)??\b(\w+)\s*\([^;]*$"
)


@dataclass(frozen=True)
class Edit:
    kind: Kind
    new: str  # the code that came, or moved
    old: str = ""  # the code that went
    statement: str = ""  # the whole of the statement that holds it
    path: str = ""
    function: str = ""


def source_files(diff: Sequence[FileDiff]) -> list[FileDiff]:
    """The source files of a change or, if it has none, whatever it has."""
    return [file for file in diff if role(file.path) == "source"] or list(diff)


def edits_of(diff: Sequence[FileDiff]) -> list[Edit]:
    """The edits to source, in order. Comments, imports and changes of layout make none."""
    edits: list[Edit] = []
    budget = MAX_LINES
    for file in source_files(diff):
        blocks = []
        for hunk in file.hunks:
            for function, old, new in _blocks(hunk):
                old, new = old[: max(budget, 0)], new[: max(budget, 0)]
                budget -= len(old) + len(new)
                blocks.append((function, _statements(old), _statements(new)))
        gone = Counter(line for _, old, _ in blocks for line in old)
        come = Counter(line for _, _, new in blocks for line in new)
        for function, old, new in blocks:
            found = _compare([x for x in old if x not in come], [x for x in new if x not in gone])
            moved = [x for x in new if x in gone and (x not in old or not found)]
            if old != new or gone != come:
                found += [Edit("move", x, statement=x) for x in moved if x not in old]
            edits += [replace(edit, path=file.path, function=function) for edit in found]
    return edits


def _blocks(hunk: Hunk) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each run of changed lines: its function, the old lines and the new."""
    function = _defined(hunk.heading)
    for is_context, run in groupby(hunk.lines, lambda line: line[0] == " "):
        lines = [line[:_MAX_WIDTH] for line in run]
        if not is_context:
            old, new = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
            yield function, old, new
        for line in lines:
            function = _defined(line[1:]) or function


def _defined(line: str) -> str:
    found = _DEFINITION.match(line)
    return (found[1] or found[2]) if found and not _CONDITION.match(line) else ""


def _statements(lines: Sequence[str]) -> list[str]:
    """Code without comments, with the lines of a wrapped statement joined."""
    statements: list[str] = []
    is_open = in_comment = False
    for raw in lines:
        was_comment = in_comment
        in_comment = (in_comment or bool(re.search(r"(^|\s)/\*", raw))) and "*/" not in raw
        line = " ".join(_COMMENT.sub(lambda found: found[1] or "", raw.strip()).split())
        if was_comment or not line:
            continue
        if is_open:
            tight = statements[-1].endswith(("(", "[")) or line.startswith((")", "]"))
            statements[-1] += line if tight else f" {line}"
        else:
            statements.append(line)
        is_open = _depth(statements[-1]) > 0 and len(statements[-1]) < _MAX_WIDTH
    return [line for line in statements if not _NO_LOGIC.match(line)]


def _depth(code: str) -> int:
    return sum((token in "([") - (token in ")]") for token in _TOKEN.findall(code))


def _compare(old: list[str], new: list[str]) -> list[Edit]:
    """Pair each new statement with the old one that it most resembles, if any does."""
    from rapidfuzz import fuzz, process

    edits = []
    for line in new:
        if twin := process.extractOne(line, old, scorer=fuzz.ratio, score_cutoff=55):
            edits += _changed(old.pop(twin[2]), line)
        else:
            edits.append(_added(line))
    for line in old:
        condition = _condition(line)
        edits.append(Edit("unguard" if condition else "remove", "", condition or line, line))
    return edits


def _added(line: str) -> Edit:
    if condition := _condition(line):
        return Edit("guard", condition, statement=line)
    kinds: dict[Kind, re.Pattern[str]] = {"handler": _HANDLER, "call": _CALL, "assign": _ASSIGNMENT}
    kind = next((kind for kind, shape in kinds.items() if shape.match(line)), None)
    return Edit(kind or "add", line.strip(" ;:{}"), statement=line)


def _condition(line: str) -> str:
    if not (found := _CONDITION.match(line)):
        return ""
    if line.startswith("#"):
        return line
    return _bare(
        re.sub(r"\s*(?:\{|:|: (?:return|raise|continue|break)\b.*)$", "", line[found.end() :])
    )


def _bare(code: str) -> str:
    """An expression without a leading or trailing operator, or brackets around all of it."""
    code = re.sub(
        r"^(?:&&|\|\||and\b|or\b|,)|(?:&&|\|\||\band|\bor|[,;])$", "", code.strip()
    ).strip()
    while code.endswith(")") and _depth(code) < 0:
        code = code[:-1].rstrip()
    while code.startswith("(") and _depth(code) > 0:
        code = code[1:].lstrip()
    if code.startswith("(") and code.endswith(")"):
        ends = (found.end() for found in re.finditer(r"\)", code))
        if next((end for end in ends if not _depth(code[:end])), 0) == len(code):
            return _bare(code[1:-1])
    return code


def _changed(before: str, after: str) -> list[Edit]:
    """The one edit that turns a statement into its successor."""
    old, new = list(_TOKEN.finditer(before)), list(_TOKEN.finditer(after))
    matcher = SequenceMatcher(None, [x[0] for x in old], [x[0] for x in new], autojunk=False)
    changes = [
        (old[a:b], new[c:d])
        for tag, a, b, c, d in matcher.get_opcodes()
        if tag != "equal" and any(x[0] not in "(){};:," for x in [*old[a:b], *new[c:d]])
    ]
    if not changes:
        return []
    whole = Edit(
        "swap", _condition(after) or _bare(after), _condition(before) or _bare(before), after
    )
    went, came = changes[0]
    tokens = {x[0] for x in [*went, *came]}
    if went and came and tokens <= _OPERATORS:
        return [replace(whole, kind="operator")]
    if len(changes) > 1 or (went and came and len(went) + len(came) > 8):
        return [whole]
    if went and came:
        return [replace(whole, new=_around(after, came), old=_around(before, went))]
    if tokens & _LOGIC:
        clause = _bare(
            (before if went else after)[(went or came)[0].start() : (went or came)[-1].end()]
        )
        return [Edit("unguard", "", clause, before) if went else Edit("clause", clause, "", after)]
    return [replace(whole, kind="trim" if went else "insert")]


def _around(line: str, tokens: Sequence[re.Match[str]]) -> str:
    """Changed tokens with the rest of their dotted name."""
    start, end = tokens[0].start(), tokens[-1].end()
    head = re.search(r"(?:\w+(?:\.|->))*$", line[:start])
    return _bare(line[head.start() if head else start : end]) or line[start:end]
