"""What a kind of reviewer provides. Built-in kinds and plugins are written in the same way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import BeforeValidator

from review_backtest.project.config import AnyCase, OneOrMany
from review_backtest.staging.checkout import Layout
from review_backtest.staging.stage import Stage
from review_backtest.support.usage import Usage
from review_backtest.support.yamlfile import Settings

_Text = Annotated[str, BeforeValidator(lambda v: str(v).lower() if isinstance(v, bool) else v)]


class ReviewerOptions(Settings):
    """The keys that every reviewer takes. Subclass it to add your own."""

    kind: Annotated[str, AnyCase]
    files: Annotated[tuple[str, ...], OneOrMany] = ()
    env: dict[str, _Text] = {}  # noqa: RUF012
    layout: Annotated[Layout, AnyCase] | None = None


@dataclass
class Review:
    """What a reviewer said. New files in the stage's `reviews/` take the place of `text`."""

    text: str = ""
    usage: Usage = field(default_factory=Usage)
    warnings: Sequence[str] = ()
    # Something went wrong. It makes the trial an error only if no finding can be read.
    failure: str | None = None
    earlier: Sequence[str] = ()  # an agent's messages before `text`

    @classmethod
    def of_messages(
        cls, said: Sequence[str], usage: Usage, warnings: Sequence[str], failure: str | None = None
    ) -> "Review":
        *earlier, last = [text for text in said if text.strip()] or [""]
        return cls(last, usage, warnings, failure, earlier)


class Reviewer(Protocol):
    """Subclass this and write `review`. It is called from several threads at once."""

    Options: ClassVar[type[ReviewerOptions]] = ReviewerOptions
    paid: ClassVar[bool] = False  # on a terminal, its first run asks after one case
    needs_workspace: ClassVar[bool] = True
    repeats: ClassVar[bool] = True  # False if a further trial could only copy the first

    options: Any  # an instance of `Options`

    def __init__(self, options: Any) -> None:
        self.options = options

    def review(self, stage: Stage) -> Review:
        """Review the staged change, or raise ReviewError."""

    def implied(self, root: Path) -> dict[str, Any]:
        """The keys that follow from other files than the config, or from exported variables."""
        return {}

    def route(self, root: Path) -> dict[str, str]:
        """The variables in its program's settings that say where code is sent."""
        return {}

    def files(self, root: Path) -> Iterable[str]:
        """Files and folders of the project that it reads, beyond the `files` key."""
        return ()

    def backstage_files(self, root: Path) -> Iterable[str]:
        """Files that are part of it but that it does not read as instructions, like a script."""
        return ()

    def notes(self, root: Path) -> Iterable[str]:
        """What every run must say of it, such as a file that it reads and that is not staged."""
        return ()

    def check(self) -> None:
        """Raise ReviewError if no review could work, for example without its program."""
        return
