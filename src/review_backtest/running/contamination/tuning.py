"""The cases that each patch of `improve` was made from, and whether a reviewer holds the patch.

They are kept in a file that the team commits, so a patch counts wherever and however it is applied.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Literal

from pydantic import BaseModel, ValidationError

from review_backtest.model.records import SuiteCase
from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import Snapshot
from review_backtest.support.errors import FileError
from review_backtest.support.files import append_text, digest, locked, read_text
from review_backtest.support.passages import Passages

FILE = "seen-cases.jsonl"
_TELLING = 40  # characters
_EDGE = "\0"  # stands for the start or the end of a file


class Sign(BaseModel):
    """Something that is true of a reviewer with the patch, and was not before."""

    it: Literal["says", "nearly says", "lacks"]
    text: str

    @property
    def is_telling(self) -> bool:
        """Other reviewers too lack a deleted text, or hold a short one."""
        return self.it != "lacks" and len(self.text) >= _TELLING


class Tuning(BaseModel):
    patch: str
    reviewer: str
    version: str  # with the patch
    signs: list[Sign]
    seams: list[str] = []  # the lines that it parts. They are signs once the patch is applied
    commits: list[str]  # hashed, so that a reviewer that reads the file learns none

    def covers(self, case: SuiteCase) -> bool:
        return not _commits([case]).isdisjoint(self.commits)


def told(snapshot: Snapshot) -> dict[str, bytes]:
    """All that the reviewer is told."""
    prompt = str(snapshot.config.get("prompt", "")).encode()
    return snapshot.instruction_files | {"its prompt": prompt}


class _Wording:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        texts = {name: x.decode(errors="replace") for name, x in files.items() if b"\0" not in x}
        self._flat = " ".join(f" {_EDGE} ".join(["", *texts.values(), ""]).split())
        self._passages = Passages(texts)

    def shows(self, sign: Sign) -> bool:
        if sign.it == "nearly says":
            return bool(self._passages.find(sign.text))
        return (" ".join(sign.text.split()) in self._flat) == (sign.it == "says")


def tuning_of(
    patch: str,
    versions: tuple[Snapshot, Snapshot],
    added: Iterable[str],
    removed: Iterable[str],
    cases: Iterable[SuiteCase],
) -> Tuning:
    old, new = (_Wording(told(snapshot)) for snapshot in versions)
    signs = [
        Sign(it="says" if old.shows(near) or not new.shows(near) else near.it, text=near.text)
        for near in (Sign(it="nearly says", text=text.strip()) for text in added)
    ]
    signs += [Sign(it="lacks", text=text.strip()) for text in removed]
    return Tuning(
        patch=patch,
        reviewer=versions[1].name,
        version=versions[1].version,
        signs=[sign for sign in signs if new.shows(sign) and not old.shows(sign)],
        seams=_seams(versions),
        commits=sorted(_commits(cases)),
    )


def mark_applied(project: Project, snapshot: Snapshot, held: Iterable[Tuning]) -> None:
    """From now on, whatever stands where these patches added text counts as that text reworded."""
    for tuning in held:
        if tuning.seams and tuning.reviewer == snapshot.name:
            signs = [Sign(it="lacks", text=seam) for seam in tuning.seams]
            save_tuning(project, tuning.model_copy(update={"signs": signs, "seams": []}))


def _seams(versions: tuple[Snapshot, Snapshot]) -> list[str]:
    old, new = map(told, versions)
    changed = (name for name in old if old[name] != new.get(name, old[name]))
    return [seam for name in changed for seam in _parted_lines(old[name], new[name])]


def _parted_lines(before: bytes, after: bytes) -> Iterator[str]:
    """Each two neighbouring lines between which text was put."""
    old, new = (
        [_EDGE, *filter(str.strip, text.decode(errors="replace").splitlines()), _EDGE]
        for text in (before, after)
    )
    for action, at, *_ in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if action == "insert":
            yield " ".join(old[at - 1 : at + 1])


def held_by(snapshot: Snapshot, tunings: Sequence[Tuning]) -> list[Tuning]:
    """Those of which it holds any part."""
    if not tunings:
        return []
    wording = _Wording(told(snapshot))
    return [
        tuning
        for tuning in tunings
        if tuning.version == snapshot.version
        or any(
            wording.shows(sign) and (sign.is_telling or tuning.reviewer == snapshot.name)
            for sign in tuning.signs
        )
    ]


def read_tunings(project: Project) -> list[Tuning]:
    path, tunings = project.folder / FILE, []
    for number, line in enumerate(read_text(path).split("\n") if path.exists() else [], 1):
        try:
            tunings += [Tuning.model_validate_json(line)] if line.strip() else []
        except ValidationError:
            problem = "not as `improve` wrote it. Restore the line; after a merge, keep both sides."
            raise FileError(path, number, problem) from None
    return tunings


def save_tuning(project: Project, tuning: Tuning) -> None:
    with locked(path := project.folder / FILE):
        known = [(x.version, x.commits, x.signs) for x in read_tunings(project)]
        if (tuning.version, tuning.commits, tuning.signs) not in known:
            append_text(path, tuning.model_dump_json() + "\n")


def _commits(cases: Iterable[SuiteCase]) -> set[str]:
    """A case that shares its change or its fix with one of these is no stranger either."""
    roles = (x for case in cases for x in (("bug", case.bug_commit), ("fix", case.fix_commit)))
    return {digest(role, commit) for role, commit in roles if commit}
