"""Lines of source as statements, conditions and names, in any usual language."""

import re
from collections.abc import Sequence

MAX_WIDTH = 300
TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|[<>=!]==?|&&|\|\||->|<<|>>|\S""")
_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|/\*.*?(?:\*/|$)|(?:^|\s\s|(?<=[;{,)])\s)//.*"""
    r"|(?:^|\s)#(?!\s*(?:if|ifn?def|elif|else|endif|define|undef|include)\b)(?:[\s#].*|$)"
)
_NO_LOGIC = re.compile(
    r"\W*$|(?:\}\s*)?(?:else|try|do|finally|pass|break|end|#\s*(?:else|endif))\W*$"
    r"|(?:#\s*include|import|from \S+ import|using)\b|\*\s|.*\*/$|\"\"\"|'''|:\w+[ :]"
    r"|(?:[A-Za-z,'`-]+ ){5}[^=(){};]*[^:;,({]$"  # prose, as in a docstring
)
_CONDITION = re.compile(r"(?:\}\s*)?(?:else\s+)?(?:if|elif|elsif|unless|while)\b\s*")
_DIRECTIVE = re.compile(r"#\s*(?:if|ifn?def|elif)\b")
_LOGIC = ("&&", "||", "and", "or")
_KEYWORDS = frozenset(
    """0 1 and as async await bool catch char const continue def defined elif else except false for
    if ifdef ifndef in int is let long new nil none not null or raise rescue return self size_t
    static struct this true unsigned var void while with""".split()  # noqa: SIM905
)


def statements(lines: Sequence[str]) -> list[str]:
    """Code without comments, with the lines of a wrapped statement joined."""
    found: list[str] = []
    is_open = in_comment = False
    for raw in (line[:MAX_WIDTH].strip() for line in lines):
        was_comment = in_comment
        in_comment = (in_comment or bool(re.search(r"(^|\s)/\*", raw))) and "*/" not in raw
        line = " ".join(_COMMENT.sub(lambda match: match[1] or "", raw).split())
        if was_comment or not line:
            continue
        if is_open:
            tight = found[-1].endswith(("(", "[")) or line.startswith((")", "]"))
            found[-1] += line if tight else f" {line}"
        else:
            found.append(line)
        is_open = _depth(found[-1]) > 0 and len(found[-1]) < MAX_WIDTH
    return [line for line in found if not _NO_LOGIC.match(line)]


def condition(statement: str) -> str:
    """What an `if` or a `while` tests. Empty for any other statement."""
    if _DIRECTIVE.match(statement):
        return statement
    if not (found := _CONDITION.match(statement)):
        return ""
    rest = statement[found.end() :]
    for token in TOKEN.finditer(rest):
        ends_c = token[0] == ")" and re.match(r"\s*(?:return|goto|throw)\b", rest[token.end() :])
        if (token[0] in ":{" or ends_c) and not _depth(rest[: token.end()]):
            return bare(rest[: token.end() if ends_c else token.start()])
    return bare(rest)


def clauses(test: str) -> list[str]:
    """The parts of a condition between its outermost `and`s and `or`s."""
    parts, start = [], 0
    for token in TOKEN.finditer(test):
        if token[0] in _LOGIC and _depth(test[: token.start()]) <= 0:
            parts.append(test[start : token.start()])
            start = token.end()
    return [clause for part in [*parts, test[start:]] if (clause := bare(part))]


def bare(code: str) -> str:
    """An expression without closing punctuation, or brackets around all of it."""
    code = code.strip(" ,;")
    while code.endswith(")") and _depth(code) < 0:
        code = code[:-1].rstrip()
    while code.startswith("(") and _depth(code) > 0:
        code = code[1:].lstrip()
    if code.startswith("(") and code.endswith(")"):
        ends = (found.end() for found in re.finditer(r"\)", code))
        if next((end for end in ends if not _depth(code[:end])), 0) == len(code):
            return bare(code[1:-1])
    return code


def names(code: str) -> list[str]:
    """The names and values in some code, without their owners. A call ends in `()`."""
    tokens = TOKEN.findall(code)
    found = []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        is_value = re.match(r"\w|[\"']\S{1,40}$", token) and token.lower() not in _KEYWORDS
        if is_value and following not in (".", "->"):
            found.append(f"{token}()" if following == "(" else token)
    return found


def _depth(code: str) -> int:
    return sum((token in ("(", "[")) - (token in (")", "]")) for token in TOKEN.findall(code))
