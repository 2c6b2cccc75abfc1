"""Finding the files and lines that a text cites, as paths of the repository."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import unquote

_LETTERS = r"A-Za-z0-9_À-ɏ.+$-"
_NAME = re.compile(rf"(?<![{_LETTERS}])[{_LETTERS}]*[A-Za-z0-9_]")
_LAST_NAME = re.compile(rf"[{_LETTERS}]*$")
_FOLDERS = re.compile(rf"(?:(?:[@~{_LETTERS}]*|\([\w-]+\)|\[[\w.-]+\])/)*$")
_FILE_NAME = re.compile(
    r"(?i).+\.(c|h|cc|cpp|cxx|hpp|cs|m|mm|pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|erb|php|java|kts?"
    r"|scala|swift|dart|exs?|erl|hs|ml|clj|lua|pl|pm|r|jl|zig|sh|bash|ps1|sql|tf|proto|html?|s?css"
    r"|ya?ml|json|toml|ini|cfg|conf|xml|gradle|cmake|mk|am|ac|in|md|rst|txt|j2|lock)"
    r"|(?-i:[A-Z][a-z]+file)"
)
_TO = r"\s?(?:-|–|—|~|〜|\.\.|to)\s?"
_RANGE = rf"(\d{{1,7}})(?:(?::\d+|C\d+)?{_TO}[LR]?(\d{{1,7}}))?"
_LINES_AFTER = re.compile(
    rf"[`*]{{0,3}}(?:[:：]~?L?|: (?=\d+\b(?! \w))|#L|\((?=\d+(?:,\d+)?\))){_RANGE}"
)
_LINES = re.compile(
    rf"(?:(?i:\blines?)[\s:*`#~]{{1,4}}|(?<![A-Za-z])L|行\s?|^(?=\d+:\d+\s)){_RANGE}|{_RANGE}\s?行目"
    r"(?:(?:から|〜)(\d+))?"
)
_URL = re.compile(r"(?:https?|file)://[^\s<>\"'`]+")
_PERMALINK = re.compile(r"/(?:blob|blame|src)/[^/]+(/[^?#]+)(?:\?[^#]*)?(#L[\dLC-]+)?")
_DIFF_LINK = re.compile(r"#diff-([0-9a-f]{64})(?:[LR](\d+)(?:-[LR](\d+))?)?")
_PREFIX = re.compile(r"^(?:.*/)?workspace/|^(?:\./|[ab]/|@)+")
_LONGEST_PATH = 300

Lines = tuple[int | None, int | None]


@dataclass(frozen=True)
class Place:
    path: str
    lines: Lines
    start: int = 0  # where in the text it is cited
    end: int = 0


def span(first: object, last: object = None) -> Lines:
    """A line and an end line as findings hold them: the end only if it is further on."""
    start, end = (int(n[0]) if (n := re.search(r"\d{1,9}", str(v))) else 0 for v in (first, last))
    return (start, end if end > start else None) if start else (None, None)


def lines_in(text: str, *, bare: bool = False) -> Lines:
    """The first "line 12" or "L3-L9". With `bare`, the text is known to hold line numbers."""
    found = re.search(_RANGE, text) if bare else _LINES.search(text)
    return span(*[group for group in found.groups() if group][:2]) if found else (None, None)


def cites_no_more(text: str) -> bool:
    """Whether it holds nothing but line numbers and punctuation."""
    return not re.search(r"\w", _LINES.sub("", text))


class Places:
    def __init__(self, paths: Collection[str] = (), changed: Collection[str] = ()) -> None:
        """`changed` settles a bare file name that several folders hold."""
        self._paths, self._changed = paths, changed

    def resolve(self, written: str) -> str:
        """A value that is known to be a path, as the repository spells it."""
        written = written.strip().strip("`").replace("\\", "/")
        if written.startswith("file:"):
            written = unquote(written.removeprefix("file:"))
        if written in self._known:
            return written
        name = _last_name(written)
        whole = self._ending(written, name, written) or self._completed(written, name)
        return whole or _PREFIX.sub("", written)

    def holds(self, path: str) -> bool:
        return path in self._known

    def cited(self, text: str) -> list[Place]:
        """Every file that it cites, in order."""
        text = text.replace("\\", "/")
        places = [place for url in _URL.finditer(text) if (place := self._linked(url))]
        places += self._named(_URL.sub(lambda url: " " * len(url[0]), text))
        return sorted(places, key=lambda place: place.start)

    def _named(self, text: str) -> Iterator[Place]:
        for found in _NAME.finditer(text):
            name, end = found[0], found.end()
            known = name in self._by_name
            if text[end : end + 1] == "/" or not (
                known or "." in name or text[end : end + 1] == ":" or name.endswith("file")
            ):
                continue
            before = text[max(0, found.start() - _LONGEST_PATH) : found.start()]
            folders = _FOLDERS.search(before.rpartition(" ")[2]) if before.endswith("/") else None
            written = (folders[0] if folders else "") + name
            after = _LINES_AFTER.match(text, end)
            marked = after or "/" in written or before.endswith("`")
            path = None
            # A file named `test` or `configure` is not cited by every use of that word.
            if known and (marked or "." in name or _FILE_NAME.fullmatch(name)):
                path = self._ending(before + name, name, written) or self._completed(written, name)
            if not path and _is_likely_path(written, bool(after), bool(marked and not self._paths)):
                path = _PREFIX.sub("", written)
            if path:
                lines = span(*after.groups()) if after else (None, None)
                spelled = path if (before + name).endswith(path) else ""
                start = end - max(len(written), len(spelled))
                yield Place(path, lines, start, after.end() if after else end)

    def _linked(self, url: re.Match[str]) -> Place | None:
        address = url[0].rstrip(".,;:)]*")
        if found := _DIFF_LINK.search(address):
            path = self._by_hash.get(found[1])
            return Place(path, span(found[2], found[3]), *url.span()) if path else None
        if address.startswith("file:"):
            path, lines = (*re.split(r"#L|:(?=\d)", address, maxsplit=1), "")[:2]
            return Place(self.resolve(path), lines_in(lines, bare=True), *url.span())
        if found := _PERMALINK.search(address):
            path = self.resolve(unquote(found[1])).lstrip("/")
            return Place(path, lines_in(found[2] or "", bare=True), *url.span())
        return None

    def _ending(self, text: str, name: str, written: str) -> str | None:
        """The longest path of the repository that the text ends with."""
        for path in self._by_name.get(name, ()):
            lead = text.removesuffix(path)
            if lead == text or re.search(rf"[{_LETTERS}]$", lead):
                continue
            # `other/setup.py` is not the `setup.py` at the top.
            rooted = written.startswith(("/", "~")) or _PREFIX.sub("", written) == path
            if "/" in path or rooted or not lead.endswith("/"):
                return path
        return None

    def _completed(self, written: str, name: str) -> str | None:
        """The one path that ends with what was written."""
        ending = "/" + _PREFIX.sub("", written).lstrip("./…")
        fits = [path for path in self._by_name.get(name, ()) if path.endswith(ending)]
        fits = fits if len(fits) == 1 else [path for path in fits if path in self._changed]
        return fits[0] if len(fits) == 1 else None

    @cached_property
    def _known(self) -> set[str]:
        return {*self._paths, *self._changed}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in sorted(self._known, key=len, reverse=True):
            index[_last_name(path.rpartition("/")[2])].append(path)
        return dict(index)

    @cached_property
    def _by_hash(self) -> dict[str, str]:
        return {hashlib.sha256(p.encode(errors="replace")).hexdigest(): p for p in self._known}


@lru_cache(maxsize=50_000)
def _last_name(path: str) -> str:
    found = _LAST_NAME.search(path[-_LONGEST_PATH:].rpartition("/")[2])
    return found[0] if found else ""


def _is_likely_path(written: str, has_line: bool, marked: bool) -> bool:
    """For a name that the repository's list lacks: `a/b.py` and `b.py:3`, but not `Node.js`."""
    if _FILE_NAME.fullmatch(written.rpartition("/")[2]):
        return has_line or marked or "/" in written
    return has_line and bool(re.fullmatch(r"[^/]*(/[^/]*)*/[A-Za-z][^/]*", written))
