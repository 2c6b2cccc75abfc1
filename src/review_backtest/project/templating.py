"""The Jinja environment. Templates in `backtest/templates/` override the built-in ones."""

import traceback
from functools import cache
from pathlib import Path

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from review_backtest.support import markdown
from review_backtest.support.amounts import dollars, percent, plural
from review_backtest.support.errors import FileError

BUILT_IN = Path(__file__).parents[1] / "templates"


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
