"""An edit to the text of a skill."""

import io
import re
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

Action = Literal["add", "delete", "replace"]

# What an agent, a template or a workflow would run, fill in or load, even inside a code span.
_ACTED_ON = re.compile(r"!(?=`)|(?<=```)!|\{(?=[{%#]| *\w+ *\})|\$(?=[\w{])|@(?=\S)")
_FULL_WIDTH = {"!": "！", "{": "｛", "$": "＄", "@": "＠"}


class Edit(BaseModel):
    """Its lines are those of the user's own text, so that any edits can be tried together."""

    model_config = ConfigDict(frozen=True)

    action: Action
    file: str
    start: int = 0  # it takes the place of lines[start:end], which for an `add` is empty
    end: int = 0
    old: str = ""
    text: str = ""
    why: str = ""
    aimed_at: tuple[int, ...] = ()  # the missed cases that it should turn into catches

    @property
    def growth(self) -> int:
        return count_words(self.text) - count_words(self.old)

    def overlaps(self, other: "Edit") -> bool:
        return self.file == other.file and self.start < other.end and other.start < self.end

    def repeats(self, other: "Edit") -> bool:
        return (self.old.split(), self.text.split()) == (other.old.split(), other.text.split())


def lines_of(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def count_words(text: str) -> int:
    """Japanese and Chinese have no spaces, so two of their characters count as a word."""
    return len(re.findall(r"[\u3040-\u9fff]{1,2}|[^\s\u3040-\u9fff]+", text))


def edited(text: str, edits: Iterable[Edit]) -> str:
    """With edits that do not overlap. Every other line stays as it was, with its ending."""
    mark = "\ufeff" * text.startswith("\ufeff")
    lines, newline = lines_of(text.removeprefix(mark)), "\r\n" if "\r\n" in text else "\n"
    result: list[str] = []
    position = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        result += lines[position : edit.start]
        if edit.text and result and not result[-1].endswith(("\n", "\r")):
            result[-1] += newline
        result += [line + newline for line in edit.text.splitlines()]
        position = edit.end
    return mark + "".join(result + lines[position:])


def is_acted_on(text: str) -> bool:
    return bool(_ACTED_ON.search(text))


def inert(text: str) -> str:
    """The text with nothing that would be run, filled in or loaded."""
    return _ACTED_ON.sub(lambda found: _FULL_WIDTH[found[0]], text)
