"""GitHub's expression language: what stands between `${{` and `}}`."""

import json
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Name = tuple[str, ...]  # such as ("github", "sha"), in lower case
Lookup = Callable[[Name], Any]
_Node = Callable[[Lookup], Any]

_LONGEST = 21_000  # GitHub's own limits
_DEEPEST = 50
_STRING = r"'(?:[^']|'')*+'"
_NUMBER = r"0x[\da-fA-F]+|0o[0-7]+|[+-]?Infinity\b|[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_TOKEN = re.compile(rf"\s*({_STRING}|{_NUMBER}|[A-Za-z_][\w-]*|[<>=!]=|&&|\|\||[<>!()\[\].,*])")
_BODY = re.compile(rf"((?:{_STRING}|[^'}}]|\}}(?!\}}))*+)\}}\}}")
_LITERALS = {"true": True, "false": False, "null": None, "NaN": math.nan}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LEVELS = (("||",), ("&&",), ("==", "!="), tuple(_ORDERS))  # from the loosest


class ExpressionError(ValueError):
    """GitHub would refuse it too."""


@dataclass(frozen=True)
class Expression:
    text: str

    def value(self, lookup: Lookup) -> Any:
        return _Parser(self.text).whole()(lookup)


def pieces(template: str) -> Iterator[str | Expression]:
    """Plain text and expressions, in turn."""
    at = 0
    while (start := template.find("${{", at)) >= 0:
        if not (body := _BODY.match(template, start + 3)):
            raise ExpressionError("`${{` is not closed")
        yield template[at:start]
        yield Expression(body[1].strip())
        at = body.end()
    yield template[at:]


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value + 0:.15g}".replace("inf", "Infinity").replace("nan", "NaN")
    if isinstance(value, list | dict):
        return "Array" if isinstance(value, list) else "Object"
    return "" if value is None else str(value)


def is_true(value: Any) -> bool:
    if isinstance(value, list | dict):
        return True
    return bool(value) and not (isinstance(value, float) and math.isnan(value))


def member(value: Any, key: Any) -> Any:
    """`value[key]`, where names have no letter case and what is missing is null."""
    if isinstance(value, _Filtered):
        return _Filtered(x for each in value if (x := member(each, key)) is not None)
    if isinstance(value, dict) and not isinstance(key, list | dict):
        return next((x for k, x in value.items() if str(k).lower() == as_text(key).lower()), None)
    if isinstance(value, list) and 0 <= _as_number(key) < len(value):
        return value[int(_as_number(key))]
    return None


class _Filtered(list[Any]):
    """What `.*` gives. A name after it is looked up in every item."""


def _all_members(value: Any) -> _Filtered:
    if isinstance(value, _Filtered):
        return _Filtered(x for each in value for x in _all_members(each))
    if isinstance(value, dict):
        return _Filtered(value.values())
    return _Filtered(value if isinstance(value, list) else [])


def _as_number(value: Any) -> float:
    if isinstance(value, str):
        text = value.strip() or "0"
        if not re.fullmatch(_NUMBER, text):
            return math.nan
        return float(int(text, 0) if text[:2] in ("0x", "0o") else text)
    return math.nan if isinstance(value, list | dict) else float(value or 0)


def _compare(sign: str, left: Any, right: Any) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        sides: tuple[Any, Any] = left.upper(), right.upper()
    elif isinstance(left, list | dict) and left is right:
        sides = 0, 0
    else:
        sides = _as_number(left), _as_number(right)
    return bool({"==": operator.eq, "!=": operator.ne, **_ORDERS}[sign](*sides))


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, list):
        return any(_compare("==", each, part) for each in whole)
    return not isinstance(whole, dict) and as_text(part).upper() in as_text(whole).upper()


def _format(template: Any, *values: Any) -> str:
    def filled(found: re.Match[str]) -> str:
        if found[0] in ("{{", "}}"):
            return found[0][0]
        if not found[1] or int(found[1]) >= len(values):
            raise ExpressionError(f"format() has no value for {found[0]}")
        return as_text(values[int(found[1])])

    return re.sub(r"\{\{|\}\}|\{(\d{1,9})\}|[{}]", filled, as_text(template))


def _join(items: Any, between: Any = ",") -> str:
    return as_text(between).join(map(as_text, items if isinstance(items, list) else [items]))


def _from_json(text: Any) -> Any:
    try:
        return json.loads(as_text(text))
    except (ValueError, RecursionError):
        raise ExpressionError("fromJSON() was not given JSON") from None


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "contains": _contains,
    "startswith": lambda whole, part: as_text(whole).upper().startswith(as_text(part).upper()),
    "endswith": lambda whole, part: as_text(whole).upper().endswith(as_text(part).upper()),
    "format": _format,
    "join": _join,
    "tojson": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "fromjson": _from_json,
    # A replay is of a job in which all went well.
    **dict.fromkeys(("success", "always"), lambda: True),
    **dict.fromkeys(("failure", "cancelled"), lambda: False),
}


class _Parser:
    """Each part becomes a function, so that `&&` and `||` look up only what they need."""

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise ExpressionError(f"it is longer than {_LONGEST:,} characters")
        self._tokens: list[str] = []
        self._depth = at = 0
        while found := _TOKEN.match(text, at):
            self._tokens.append(found[1])
            at = found.end()
        if text[at:].strip():
            raise ExpressionError(f"unexpected {text[at:].strip()[0]}")
        self._tokens.reverse()

    def whole(self) -> _Node:
        node = self._operation()
        if self._tokens:
            raise ExpressionError(f"unexpected {self._tokens[-1]}")
        return node

    def _take(self, *wanted: str) -> str | None:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in wanted else None

    def _next(self, wanted: str = "") -> str:
        if not self._tokens or wanted not in ("", self._tokens[-1]):
            raise ExpressionError(f"{wanted or 'a value'} is missing")
        return self._tokens.pop()

    def _operation(self, level: int = 0) -> _Node:
        if level == len(_LEVELS):
            return self._operand()
        first, others = self._operation(level + 1), []
        while sign := self._take(*_LEVELS[level]):
            others.append((sign, self._operation(level + 1)))

        def value(lookup: Lookup) -> Any:
            left = first(lookup)
            for sign, right in others:
                if sign not in ("&&", "||"):
                    left = _compare(sign, left, right(lookup))
                elif is_true(left) == (sign == "&&"):
                    left = right(lookup)
            return left

        return value if others else first

    def _operand(self) -> _Node:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ExpressionError("it is nested too deeply")
        node = self._negation() if self._take("!") else self._value(self._next())
        self._depth -= 1
        return node

    def _negation(self) -> _Node:
        operand = self._operand()
        return lambda lookup: not is_true(operand(lookup))

    def _value(self, token: str) -> _Node:
        if token == "(":
            inner = self._operation()
            self._next(")")
            return self._members(inner)
        if token[0] == "'":
            return lambda _: _unquoted(token)
        if token in _LITERALS or re.fullmatch(_NUMBER, token):
            number = _as_number(token)
            return lambda _: _LITERALS.get(token, int(number) if number.is_integer() else number)
        if not token[0].isalpha():
            raise ExpressionError(f"unexpected {token}")
        if self._take("("):
            return self._members(self._call(token.lower()))
        name = (token.lower(), *self._rest_of_name())
        return self._members(lambda lookup: lookup(name))

    def _rest_of_name(self) -> Iterator[str]:
        while True:
            match self._tokens[:-4:-1]:
                case [".", word, *_] if word != "*":
                    del self._tokens[-2:]
                    yield word.lower()
                case ["[", word, "]"] if word[0] == "'":
                    del self._tokens[-3:]
                    yield _unquoted(word).lower()
                case _:
                    return

    def _members(self, start: _Node) -> _Node:
        keys: list[_Node | str] = []
        while sign := self._take(".", "["):
            keys.append(self._next() if sign == "." else self._take("*") or self._operation())
            if sign == "[":
                self._next("]")

        def value(lookup: Lookup) -> Any:
            found = start(lookup)
            for key in keys:
                if key == "*":
                    found = _all_members(found)
                else:
                    found = member(found, key if isinstance(key, str) else key(lookup))
            return found

        return value

    def _call(self, name: str) -> _Node:
        given: list[_Node] = []
        while not self._take(")"):
            if given:
                self._next(",")
            given.append(self._operation())
        if name == "hashfiles":  # only a runner knows it
            return lambda lookup: lookup((name,))
        if name == "case" and len(given) % 2:
            pairs = list(zip(given[::2], given[1::2], strict=False))
            return lambda x: next((then for when, then in pairs if is_true(when(x))), given[-1])(x)
        if name not in _FUNCTIONS:
            raise ExpressionError(f"there is no such function as {name}()")

        def value(lookup: Lookup) -> Any:
            values = [each(lookup) for each in given]
            try:
                return _FUNCTIONS[name](*values)
            except TypeError:
                raise ExpressionError(f"{name}() does not take {len(values)} values") from None

        return value


def _unquoted(token: str) -> str:
    return token[1:-1].replace("''", "'")
