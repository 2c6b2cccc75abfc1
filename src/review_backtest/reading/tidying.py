"""Turning terminal output and GitHub's HTML into plain Markdown, before it is parsed."""

import html
import re

# Stand on lines of their own where <details> opened and closed.
OPEN, CLOSE = "\ue000", "\ue001"

_COLOUR = re.compile(r"\x1b(\[[0-9;?]*[A-Za-z]|\][^\x07\x1b]*(\x07|\x1b\\))")
_CODE = re.compile(
    r"(^[ \t]*```(?![^\n]*```).*?(?:^[ \t]*```[ \t]*$|\Z)|`[^`\n]{1,500}`)",
    re.DOTALL | re.MULTILINE,
)
_RULE = re.compile(r"^[ \t]*(?:[=─━═_*-]){8,}[ \t]*$|^---$", re.MULTILINE)
_PLACE_LINE = re.compile(r"^\s*(\S+(?:#L|:)\d[\dL-]*)\s*$", re.MULTILINE)
_TABLE = re.compile(r"(?s)<table\b[^>]{0,80}>(?=.{0,99}<th\b).*?</table>")
_TAGS = [
    (r"<details\b[^>]{0,80}>", f"\n\n{OPEN}\n\n"),
    (r"</details>", f"\n\n{CLOSE}\n\n"),
    (r"<a\s[^>]{0,80}?href=['\"]([^'\"]{1,999})['\"][^>]{0,80}>(.{0,999}?)</a>", r"[\2](\1)"),
    (r"<img(?=\s)[^>]{0,999}?alt=['\"]([^'\"]{1,40})['\"][^>]{0,999}>", r"[\1]"),
    (r"!\[([^\]]{0,40})\]\([^)\s]{0,999}\)", r"[\1]"),
    (r"<h([1-6])>", lambda tag: "\n\n" + "#" * int(tag[1]) + " "),
    (r"</?(strong|b)>", "**"),
    (r"</?code>", "`"),
    (r"<location>", "Location: "),
    (r"</location>", ""),
    (r"(?m)^ {1,9}--> (?=\S{1,300}:\d)", "Location: "),  # as rustc and ruff print it
    (r"(?m)^</?code_\w+>$", "```"),
    (r"(?m)^</?[a-z]+(_[a-z]+)+>$", ""),
    (r"<li>", "\n- "),
    (r"<tr\b[^>]{0,80}>|<hr ?/?>", "\n\n***\n\n"),
    (r"</(summary|p|ul|ol|h[1-6]|table)>", "\n\n"),
    (r"</?(a|summary|p|ul|ol|li|table|thead|tbody|t[rdh]|su[bp]|em|i|div|span|blockquote)\b"
     r"( [^>]{0,200})?>", ""),
]  # fmt: skip


def plain(text: str) -> str:
    """Without a BOM, colour codes, carriage returns or the guard that Gerrit puts before JSON."""
    text = text.removeprefix("\ufeff").lstrip("\r\n").removeprefix(")]}'")
    return re.sub(r"\r\n?", "\n", _COLOUR.sub("", text))


def markdown(text: str) -> str:
    parts = _CODE.split(_said_once(text).replace(OPEN, "").replace(CLOSE, ""))
    parts[::2] = map(_without_html, parts[::2])
    text = re.sub(r"(?m)^\|.*", lambda row: re.sub(r"<br ?/?>", " ", row[0]), "".join(parts))
    return re.sub(r"(?m)^([ \t]*)[•◦▪・][ \t]*", r"\1- ", re.sub(r"<br ?/?>", "\n", text))


def unfenced(text: str) -> str | None:
    """With the fence taken away, if the review seems to sit inside one."""
    opening = re.search(r"(?m)^(`{3,}|~{3,})(markdown|md|text|txt)?[ \t]*\n", text)
    if not opening:
        return None
    inside, fence, after = text[opening.end() :].rpartition(f"\n{opening[1]}")
    return f"{text[: opening.start()]}\n{inside}\n{after}" if fence else None


def _without_html(text: str) -> str:
    text = re.sub(r"(?s)<!--(.{0,2000}?)-->", _places_in_comment, text)
    closed, end, rest = text.rpartition("</table>")  # an unclosed one is not searched to the end
    text = _TABLE.sub(_pipe_table, closed + end) + rest
    for pattern, replacement in _TAGS:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    text = re.sub(r"&(#\d+|nbsp|amp|lt|gt|quot);", lambda entity: html.unescape(entity[0]), text)
    return _RULE.sub(_rule, text)


def _places_in_comment(comment: re.Match[str]) -> str:
    places = _PLACE_LINE.findall(comment[1])
    return f"\nLocation: {', '.join(places)}\n" if places else ""


def _pipe_table(table: re.Match[str]) -> str:
    rows = [
        re.split(r"<t[dh]\b[^<>]*>", row)[1:] for row in re.split(r"<tr\b[^<>]*>", table[0])[1:]
    ]
    rows[1:1] = [["---"] * len(rows[0])] if rows else []
    bare = r"\s+|</?(details|summary|p|br|table|tbody|thead)\b[^<>]*>"
    lines = ("|".join(re.sub(bare, " ", cell).replace("|", "\\|") for cell in row) for row in rows)
    return "\n\n" + "".join(f"|{line}|\n" for line in lines) + "\n"


def _rule(rule: re.Match[str]) -> str:
    """A rule divides blocks, unless it underlines a short line that stands alone."""
    before = rule.string[max(0, rule.start() - 80) : rule.start()]
    underlines = re.search(r"(\n\n|\A)[^\n:.]{1,60}\n\Z", before) and rule[0].strip()[0] in "=-"
    return rule[0] if underlines else "\n***\n"


def _said_once(text: str) -> str:
    """Some programs print their answer in the log, and then again as the result."""
    lines = text.rstrip().split("\n")
    for size in range(3, min(len(lines) // 2, 2000) + 1):
        if lines[-size - 1] == lines[-1] and lines[-2 * size : -size] == lines[-size:]:
            is_whole_answer = re.match(r"[^\W\d]|# ", lines[-size]) and "" in lines[-size:]
            return "\n".join(lines[:-size]) if is_whole_answer else text
    return text
