"""The Jinja environment. Templates in `backtest/templates/` override the built-in ones."""

import traceback
from functools import cache
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from review_backtest.support import markdown
from review_backtest.support.errors import FileError

BUILT_IN = Path(__file__).parents[1] / "templates"


def percent(share: float | None) -> str:
    """A whole percentage that shows 0% and 100% only when they are exact."""
    if share is None:
        return "n/a"
    whole = int(share * 100 + 0.5)
    return f"{min(max(whole, 1), 99) if 1e-9 < share < 1 - 1e-9 else whole}%"


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 90:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@cache
def environment(overrides: Path | None = None) -> jinja2.Environment:
    built_in = jinja2.FileSystemLoader(BUILT_IN)
    loaders = [jinja2.FileSystemLoader(overrides, encoding="utf-8-sig")] if overrides else []
    env = SandboxedEnvironment(
        # The prefix lets an override extend the template that it replaces.
        loader=jinja2.ChoiceLoader(
            [*loaders, built_in, jinja2.PrefixLoader({"built-in": built_in})]
        ),
        autoescape=jinja2.select_autoescape(["html.j2", "xml.j2"]),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    env.filters.update(
        md=markdown.escape,
        code=markdown.code,
        cell=markdown.escape_cell,
        fenced=markdown.fenced,
        one_line=markdown.one_line,
        percent=percent,
        dollars=dollars,
        plural=plural,
    )
    return env


def render(name: str, overrides: Path | None = None, /, **values: object) -> str:
    """Fill a template. A fault in one of the user's is reported with its line."""
    try:
        return environment(overrides).get_template(name).render(values)
    except Exception as error:
        if overrides is None:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if Path(frame.filename).is_relative_to(overrides)]
        if not theirs and not (overrides / name).exists():
            raise
        path, line = (theirs[-1].filename, theirs[-1].lineno) if theirs else (overrides / name, 0)
        raise FileError(path, line, f"{error}. Correct the template, or remove it.") from None


def case_list(numbers: list[int], most: int = 20) -> str:
    more = f" and {len(numbers) - most} more" if len(numbers) > most else ""
    return f"Case{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:most]))}{more}"
