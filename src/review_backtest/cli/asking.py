"""Questions to the user, from the commands that write cases. They go to standard error."""

import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from review_backtest.cases.tracing.ranking import Culprit
from review_backtest.cli.common import say
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import Model
from review_backtest.project.folders import Project
from review_backtest.scoring.judge_choice import ADD_A_JUDGE, default_judge, needed_judge
from review_backtest.support.amounts import plural
from review_backtest.support.errors import BacktestError
from review_backtest.support.markdown import one_line, printable

T = TypeVar("T")

judge_option = click.option(
    "--judge/--no-judge",
    default=None,
    help="Have the judge check and describe each case (paid). On a terminal, you are asked.",
)
forge_option = click.option(
    "--forge", is_flag=True, help="Ask `gh` or `glab` for issues and pull requests."
)
repository_option = click.option(
    "--repository", metavar="NAME", help="Only this one of the suite's repositories."
)
CHOICES = 3  # culprits that a person is offered


class NoAnswerError(BacktestError):
    """Standard input ended before a question that has no default."""


def ask(
    question: str,
    check: Callable[[str], T],
    default: str | None,
    flag: str = "",
    *,
    needs_answer: bool = False,
) -> T:
    """Ask until `check` accepts.

    Where piped input has run out, the default is the answer, unless it `needs_answer`.
    """
    hint = f" [{one_line(default, 200)}]" if default else ""
    while True:
        click.echo(printable(f"{question}{hint}: "), nl=False, err=True)
        line = sys.stdin.readline()
        if not sys.stdin.isatty():
            say(line.strip(), err=True)
        elif not line:
            raise click.Abort
        if not line and (default is None or needs_answer):
            raise NoAnswerError(f"no answer to '{question}'. Give {flag}.")
        try:
            return check(line.strip() or default or "")
        except BacktestError as error:
            if not line:
                raise
            say(f"  {error}", err=True)


def not_empty(answer: str) -> str:
    if not answer.strip():
        raise BacktestError("the description is empty. Say what went wrong.")
    return answer.strip()


def one_of(*words: str) -> Callable[[str], str]:
    """A check that takes any of `words`, or its first letters."""

    def check(answer: str) -> str:
        for word in words:
            if answer and word.startswith(answer.lower()):
                return word
        raise BacktestError(f"answer with one of: {', '.join(words)}.")

    return check


def agrees(question: str) -> bool:
    return ask(f"{question} (yes or no)", one_of("yes", "no"), "no") == "yes"


def wanted_judge(
    project: Project, ledger: Ledger, flag: bool | None, calls: int, *, may_ask: bool = True
) -> Model | None:
    """The judge, if the user will pay for `calls`: by the flag, else by asking on a terminal."""
    is_wanted = _wants_judge(project, flag, calls, may_ask and not ledger.dry_run)
    return needed_judge(project, ledger) if is_wanted else None


def _wants_judge(project: Project, flag: bool | None, calls: int, may_ask: bool) -> bool:
    if flag is not None or not calls or project.config.judge_is_off:
        return bool(flag)
    choice = default_judge(project)
    gain = "A judge checks each case and says what went wrong, which makes scores more reliable."
    price = f"up to about {plural(calls, 'paid call')}"
    if choice and may_ask and sys.stdin.isatty() and sys.stderr.isatty():
        say(gain, err=True)
        return agrees(f"Recommended: ask {choice.name}, in {price}?")
    say(
        f"{gain} Recommended: --judge, for {price}. {'' if choice else ADD_A_JUDGE}".strip(),
        err=True,
    )
    return False


def show_candidates(candidates: Sequence[Culprit], *, err: bool) -> None:
    for number, candidate in enumerate(candidates, 1):
        subject = one_line(candidate.subject, 80)
        say(f"  {number}. {candidate.commit[:12]}  {candidate.confidence:4.0%}  {subject}", err=err)
        say(f"     {'; '.join(candidate.reasons)}", err=err)
