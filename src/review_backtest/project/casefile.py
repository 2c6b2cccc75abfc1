"""Reading `test-cases.md`."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar, get_args

from review_backtest.model.identity import CaseId
from review_backtest.model.records import Severity
from review_backtest.project.entries import Entry, read_entries
from review_backtest.support.errors import FileError

T = TypeVar("T")
Kind = Literal["bug", "clean"]
Status = Literal["active", "draft", "retired"]

FIELDS = (
    *("source", "bug commit", "fix commit", "description", "expected perspective", "added"),
    *("kind", "status", "holdout", "base commit", "pull request"),
    *("pull request title", "pull request description"),
    *("repository", "severity", "pattern type"),
)
_MAX_VALUE = 2000  # characters that are read of a hash or a list of names
_KINDS: dict[str, Kind] = {"": "bug", "bug": "bug", "clean": "clean"}
_STATUSES: dict[str, Status] = {"": "active", "active": "active"}
_STATUSES |= {"draft": "draft", "retired": "retired"}
_SEVERITIES: dict[str, Severity | None] = {"": None} | {x: x for x in get_args(Severity)}
_YES_OR_NO = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(
    ("", "no", "n", "false"), False
)
_NOTHING = re.compile(
    r"(?:n/?a|none|null|no|not|tbd|tba|todo|unknown|unfixed|pending|open|hash|if available)\b"
    r"|なし|不明|未|[-–—?]*$"
)
_MARKUP = " \t`*[]()<>\"'“”"
_HASH = re.compile(r"(?<![0-9a-z#-])[0-9a-f]{7,64}(?![0-9a-z])")


@dataclass(frozen=True)
class Case:
    """A known bug, as typed. Its hashes are not yet checked against the history."""

    number: int
    title: str
    bug_commit: str | None = None
    fix_commit: str | None = None
    description: str = ""
    source: str = ""
    expected_perspectives: tuple[str, ...] = ()
    added: str | None = None
    kind: Kind = "bug"
    status: Status = "active"
    holdout: bool = False
    line: int = 0
    base_commit: str | None = None  # with one, the change is all from here to the bug commit
    pull_request: int | None = None
    # The forge's words as they stood at the merge, kept here so that a run needs no network.
    pull_request_title: str = ""
    pull_request_description: str = ""
    repository: str | None = None  # with none, it is looked for in each of the suite's
    severity: Severity | None = None
    pattern_type: str = "unclassified"

    @property
    def commit(self) -> str | None:
        """One by which its repository can be found."""
        return self.bug_commit or self.fix_commit

    @property
    def id(self) -> CaseId:
        return CaseId(self.bug_commit or "", self.fix_commit, self.base_commit, self.title)


def read_cases(path: Path) -> list[Case]:
    """Every case in the file, in its order. A missing file has none."""
    cases: dict[int, Case] = {}
    for entry in read_entries(path, "Case", FIELDS) if path.exists() else []:
        if twin := cases.get(entry.number):
            problem = (
                f"Case {entry.number} is also on line {twin.line}. Give each its own number, "
                "or run `backtest cases --renumber`."
            )
            raise FileError(path, entry.line, problem)
        cases[entry.number] = Case(
            number=entry.number,
            title=entry.title,
            bug_commit=typed_commit(entry.text("bug commit")),
            fix_commit=typed_commit(entry.text("fix commit")),
            description=entry.text("description"),
            source=entry.text("source"),
            expected_perspectives=perspectives(entry.text("expected perspective")),
            added=entry.text("added").partition("\n")[0] or None,
            kind=_choice(path, entry, "kind", _KINDS),
            status=_choice(path, entry, "status", _STATUSES),
            holdout=_choice(path, entry, "holdout", _YES_OR_NO),
            line=entry.line,
            base_commit=typed_commit(entry.text("base commit")),
            pull_request=pull_request_number(entry.text("pull request")),
            pull_request_title=entry.text("pull request title").partition("\n")[0],
            pull_request_description=entry.text("pull request description"),
            repository=entry.text("repository").partition("\n")[0].strip(_MARKUP) or None,
            severity=_choice(path, entry, "severity", _SEVERITIES),
            pattern_type=next(iter(perspectives(entry.text("pattern type"))), "unclassified"),
        )
    return list(cases.values())


def typed_commit(value: str) -> str | None:
    """The hash in a field, or None where it says in words that there is none.

    A lone word that is no hash is kept, so that a typo is reported and not taken for "none".
    """
    value = _plain(value.partition("\n")[0][:_MAX_VALUE])
    if _NOTHING.match(value):
        return None
    if value.startswith("-"):
        return value
    if found := _HASH.search(value.rpartition("/commit")[2]):
        return found[0]
    word = re.sub(r"\s*\(.*", "", value).strip("`*[]\"'")
    return word if re.fullmatch(r"[!-~]+", word) and not word.startswith(("#", "http")) else None


def pull_request_number(value: str) -> int | None:
    """From `#12`, `!12`, `12` or a pull request's URL."""
    found = re.search(r"(?:/pull/|/merge_requests/|[#!]|^|\b[pm]r )(\d{1,9})\b", _plain(value))
    return int(found[1]) if found else None


def perspectives(value: str) -> tuple[str, ...]:
    """Names in lower case with hyphens, from a list as people type one."""
    value = _plain(re.sub(r"[(（].*?[)）]", "", value.partition("\n\n")[0][:_MAX_VALUE]))
    if _NOTHING.fullmatch(value):
        return ()
    names = (
        "-".join(re.findall(r"[^\W_]+", x)) for x in re.split(r"[,;/、\n]| (?:and|or) ", value)
    )
    return tuple(dict.fromkeys(filter(None, names)))


def _plain(value: str) -> str:
    return unicodedata.normalize("NFKC", value).lower().strip(f"{_MARKUP}_")


def _choice(path: Path, entry: Entry, name: str, choices: Mapping[str, T]) -> T:
    word = re.split(r"[\s(,.;:`*]", _plain(entry.text(name)))[0]
    if word not in choices:
        allowed = ", ".join(filter(None, choices))
        problem = f"{name.title()} is '{word}'. Use one of: {allowed}."
        raise FileError(path, entry.fields[name].line, problem)
    return choices[word]
