"""Filling in a workflow's `${{ … }}` as GitHub would for a pull request."""

import re
from collections.abc import Callable, Mapping

from review_backtest.reviewers.stand_in.forge import StandInForge
from review_backtest.support.markdown import one_line

_OF_THE_PULL_REQUEST: dict[str, Callable[[StandInForge], object]] = {
    "number": lambda forge: forge.number,
    "title": lambda forge: forge.title,
    "body": lambda forge: forge.body,
    "html_url": lambda forge: forge.url,
    "user.login": lambda forge: forge.author,
    "draft": lambda _: "false",
    "head.sha": lambda forge: forge.head,
    "head.ref": lambda forge: forge.head_branch,
    "head.repo.full_name": lambda forge: forge.repository,
    "base.sha": lambda forge: forge.base or "",
    "base.ref": lambda forge: forge.base_branch,
    "base.repo.full_name": lambda forge: forge.repository,
    "additions": lambda forge: forge.total("additions"),
    "deletions": lambda forge: forge.total("deletions"),
    "changed_files": lambda forge: len(forge.files),
}
_OF_GITHUB: dict[str, Callable[[StandInForge], object]] = {
    **{f"event.pull_request.{name}": value for name, value in _OF_THE_PULL_REQUEST.items()},
    "event.number": lambda forge: forge.number,
    "event.issue.number": lambda forge: forge.number,
    "event.action": lambda _: "opened",
    "event_name": lambda _: "pull_request",
    "event.repository.name": lambda forge: forge.repository.partition("/")[2],
    "event.repository.full_name": lambda forge: forge.repository,
    "event.repository.default_branch": lambda forge: forge.base_branch,
    "repository": lambda forge: forge.repository,
    "repository_owner": lambda forge: forge.repository.partition("/")[0],
    "server_url": lambda _: "https://github.com",
    "actor": lambda forge: forge.author,
    "sha": lambda forge: forge.head,
    "base_ref": lambda forge: forge.base_branch,
    "head_ref": lambda forge: forge.head_branch,
    "workspace": lambda forge: f"{forge.stage}/workspace",
}
GITHUB_NAMES = tuple(f"github.{name}" for name in _OF_GITHUB)
_OPERAND = re.compile(r"\s*('(?:[^']|'')*+'|[\w.-]+)\s*(\|\||$)")


class UnfilledError(ValueError):
    def __init__(self, expression: str) -> None:
        self.expression = one_line(expression, 80)
        super().__init__(f"${{{{ {self.expression} }}}} cannot be filled in")


def github_values(forge: StandInForge) -> dict[str, str]:
    return {f"github.{name}": str(value(forge)) for name, value in _OF_GITHUB.items()}


def fill(text: str, values: Mapping[str, str]) -> str:
    """`values` has its names in lower case. A value is never read for expressions itself."""
    first, *others = text.split("${{")
    parts = [first]
    for other in others:
        expression, end, after = other.partition("}}")
        if not end:
            raise UnfilledError(expression)
        parts += [_evaluate(expression.strip(), values), after]
    return "".join(parts)


def _evaluate(expression: str, values: Mapping[str, str]) -> str:
    """A name or a literal, or the first of several between `||` that is not empty."""
    at = 0
    while found := _OPERAND.match(expression, at):
        word, is_last, at = found[1], not found[2], found.end()
        name = word.lower().replace("github.event.inputs.", "inputs.")
        if word.startswith("'"):
            value: str | None = word[1:-1].replace("''", "'")
        else:
            value = word if word.isdecimal() or word in ("true", "false") else values.get(name)
        # A pull request starts a workflow with no inputs.
        if value is None and (is_last or not name.startswith("inputs.")):
            break
        if value or is_last:
            return value or ""
    raise UnfilledError(expression)
