"""`backtest add-case`."""

import logging
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import click

from review_backtest.cases.adding import CaseEditor
from review_backtest.cases.mining.describing import NO_FAULT, weakness
from review_backtest.cases.mining.fixes import plain_perspectives
from review_backtest.cli.asking import (
    ask,
    forge_option,
    judge_option,
    not_empty,
    one_of,
    say_judge_use,
    show_candidates,
    wants_judge,
)
from review_backtest.cli.common import current_project, say
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case, Status
from review_backtest.scoring.judge_choice import needed_judge
from review_backtest.support.files import shown

if TYPE_CHECKING:
    from review_backtest.llm.model import Model

log = logging.getLogger(__name__)

EXAMPLES = """\b
Examples:
  backtest add-case
  backtest add-case --fix ca034e8 --source "issue #18591"
  backtest add-case --bug '#12' --fix '#34' --judge
  backtest add-case --bug da27db0 --description "The retry delay never grows."
"""


@click.command(epilog=EXAMPLES)
@click.option("--source", help="Where the bug was reported, such as 'issue #12'.")
@click.option("--commit", help="The bug commit or its fix; its message tells which.")
@click.option(
    "--bug",
    metavar="CHANGE",
    help="What introduced the bug: a commit, '#12', a pull request's URL or BASE..HEAD.",
)
@click.option(
    "--fix", metavar="COMMIT", help="The fix, or its pull request. Without --bug, it is traced."
)
@click.option("--description", help="What went wrong.")
@click.option("--perspective", multiple=True, help="One that should catch it. May be repeated.")
@click.option("--title", help="The case's heading. By default, the start of the description.")
@judge_option
@forge_option
def command(
    source: str | None,
    commit: str | None,
    bug: str | None,
    fix: str | None,
    description: str | None,
    perspective: tuple[str, ...],
    title: str | None,
    judge: bool | None,
    forge: bool,
) -> None:
    """Add one case, from its bug commit, its pull request or its fix.

    Asks for what the flags leave open. Without a terminal, a commit and a description are enough:
    nothing is asked, and a culprit that is uncertain makes the case a draft.
    """
    if commit and bug and fix:
        raise click.UsageError("--commit is the bug or the fix, so give at most two of the three.")
    editor = CaseEditor(current_project(), use_forge=forge)
    _check(editor, commit, bug, fix)
    model = needed_judge(editor.project) if judge else None
    expected = editor.expected(",".join(perspective))
    if description is not None:
        description = not_empty(description)
    asks = sys.stdin.isatty() or not ((commit or bug or fix) and (description or judge))

    if source is None:
        source = ask("Source (an issue, a pull request, an incident)", str, "") if asks else ""
    bug, fix = _bug_and_fix(editor, commit, bug, fix)
    fix = editor.fix(fix) if fix else None
    change, is_guess = (editor.culprit(bug, fix), False) if bug else _culprit(editor, fix, asks)
    if caution := editor.caution(change):
        log.warning("%s %s.", change.head[:12], caution)
    if description is None:
        editor.refuse_second(change, fix)
    if judge is None and fix and not description and wants_judge(editor.project, None, 1):
        model = needed_judge(editor.project)
    told = _told(editor, model, change, fix, description, asks)
    draft_reasons = [
        *["its culprit is uncertain"] * (is_guess and not told.is_judged),
        *told.draft_reasons,
    ]
    if not perspective and asks:
        expected = _perspectives(editor, fix)

    source = "; ".join(filter(None, (source, *told.draft_reasons)))
    status: Status = "draft" if draft_reasons else "active"
    case = Case(
        0, title or told.title, None, fix, told.description, source, expected, status=status
    )
    case = editor.add(editor.pulls.on_change(case, change))
    whole = f" (pull request #{case.pull_request})" if case.pull_request else ""
    say(f"Added Case {case.number} to {shown(editor.project.cases_file)}: {case.title}{whole}")
    if draft_reasons:
        say(f"It is a draft: {'; '.join(draft_reasons)}. Settle it with `backtest mine --review`.")


def _check(editor: CaseEditor, commit: str | None, bug: str | None, fix: str | None) -> None:
    """A faulty flag is told before any question."""
    for typed, check in ((commit, editor.change), (bug, editor.change), (fix, editor.fix)):
        if typed is not None:
            check(typed)


class _Told(NamedTuple):
    title: str
    description: str
    draft_reasons: Sequence[str]
    is_judged: bool = False


def _told(
    editor: CaseEditor,
    judge: "Model | None",
    change: Change,
    fix: str | None,
    typed: str | None,
    asks: bool,
) -> _Told:
    """What went wrong: in the user's words, else the judge's, else the fix's."""
    question = "Description (what went wrong)"
    if not typed and not fix:
        typed = ask(question, not_empty, None, "--description")
    account = editor.account(judge, change, fix, typed or "") if judge else None
    say_judge_use(judge.use() if judge else None)
    offered = (account and account.description) or editor.description_of(fix) or ""
    text = typed or (ask(question, not_empty, offered, "--description") if asks else offered)
    title = editor.title_of(fix, text)
    if account:
        heading = account.heading if text == offered else ""
        return _Told(heading or title, text, account.draft_reasons, is_judged=True)
    weak = weakness(text, change.title, own_words=text != offered)
    if weak == NO_FAULT and text != offered:
        log.warning("The description is very short. Findings are matched against it.")
        weak = None
    return _Told(title, text, [weak] if weak else [])


def _bug_and_fix(
    editor: CaseEditor, commit: str | None, bug: str | None, fix: str | None
) -> tuple[str | None, str | None]:
    """Both as they were typed. At least one is known."""
    if bug or fix:
        return bug or commit, fix or (commit if bug else None)

    def checked(typed: str) -> str:
        editor.change(typed)
        return typed

    commit = commit or ask("Commit (the bug or its fix)", checked, None, "--commit")
    change = editor.change(commit)
    say(f"  {change.head[:12]}  {change.title}", err=True)
    if change.base and not change.pull_request:
        return commit, None  # a fix cannot be a range
    is_fix = editor.looks_like_fix(editor.fix(commit))
    if sys.stdin.isatty():
        default = "fix" if is_fix else "bug"
        is_fix = ask("Is that the bug or the fix?", one_of("bug", "fix"), default) == "fix"
    else:
        kind, other = ("the fix", "--bug") if is_fix else ("the bug commit", "--fix")
        say(f"  By its message, that is {kind}. If it is not, give it as {other}.", err=True)
    return (None, commit) if is_fix else (commit, None)


def _culprit(editor: CaseEditor, fix: str | None, asks: bool) -> tuple[Change, bool]:
    """The change with the bug, and whether it is only a guess that nobody confirmed."""
    choices = editor.culprits(fix) if fix else []
    say("The likeliest culprits:" if choices else "The fix points to no culprit.", err=True)
    show_candidates(choices, err=True)
    if choices and not asks:
        return editor.culprit("1", fix, choices), not choices[0].is_sure
    question = "Bug commit (a number or a hash)" if choices else "Bug commit"
    return ask(
        question, lambda x: editor.culprit(x, fix, choices), "1" if choices else None, "--bug"
    ), False


def _perspectives(editor: CaseEditor, fix: str | None) -> tuple[str, ...]:
    if editor.perspectives:
        listed = ", ".join(f"{at}. {name}" for at, name in enumerate(editor.perspectives, 1))
        say(f"The skill's perspectives: {listed}", err=True)
    plain = plain_perspectives(editor.history.commit(fix), editor.perspectives) if fix else ()
    return ask("Expected perspectives (if any)", editor.expected, ", ".join(plain))
