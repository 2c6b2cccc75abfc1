"""`backtest add-case`."""

import logging
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import click

from review_backtest.cases.adding import CaseEditor
from review_backtest.cases.mining.account import NO_ANSWER, Account, if_answered
from review_backtest.cases.mining.fixes import (
    doubts_without_a_judge,
    is_plainly_a_fix,
    plain_perspectives,
)
from review_backtest.cases.tracing.ranking import Culprit
from review_backtest.cli.asking import (
    CHOICES,
    NoAnswerError,
    ask,
    forge_option,
    judge_option,
    not_empty,
    one_of,
    repository_option,
    show_candidates,
    wanted_judge,
)
from review_backtest.cli.common import current_project, say
from review_backtest.cli.paying import with_ledger
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import Model
from review_backtest.model.identity import Change
from review_backtest.project.casefile import Case
from review_backtest.scoring.judge_choice import needed_judge
from review_backtest.support.files import shown

log = logging.getLogger(__name__)

EXAMPLES = """\b
Examples:
  backtest add-case
  backtest add-case --fix ca034e8 --source "issue #18591"
  backtest add-case --bug '#12' --fix '#34' --judge
  backtest add-case --bug da27db0 --description "The retry delay never grows."
"""
_DESCRIPTION = "Description (what went wrong)"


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
@repository_option
@with_ledger
def command(
    ledger: Ledger,
    source: str | None,
    commit: str | None,
    bug: str | None,
    fix: str | None,
    description: str | None,
    perspective: tuple[str, ...],
    title: str | None,
    judge: bool | None,
    forge: bool,
    repository: str | None,
) -> None:
    """Add one case, from its bug commit, its pull request or its fix.

    Asks for what the flags leave open. Without a terminal, a commit and a description are enough:
    nothing is asked, and a culprit that is uncertain makes the case a draft.
    """
    if commit and bug and fix:
        raise click.UsageError("--commit is the bug or the fix, so give at most two of the three.")
    editor = CaseEditor(current_project(), repository, use_forge=forge)
    editor.turn_to(fix, commit, bug)
    _check(editor, commit, bug, fix)
    model = needed_judge(editor.project, ledger) if judge else None
    expected = editor.expected(",".join(perspective))
    if description is not None:
        description = not_empty(description)
    asks = sys.stdin.isatty() or not ((commit or bug or fix) and (description or judge))

    if source is None:
        source = ask("Source (an issue, a pull request, an incident)", str, "") if asks else ""
    bug, fix = _bug_and_fix(editor, commit, bug, fix)
    fix = editor.fix(fix) if fix else None
    if description is None and fix:
        editor.refuse_second(fix)
    change, guesses = (editor.culprit(bug, fix), []) if bug else _culprit(editor, fix, asks)
    if judge is None and fix and not description:
        model = wanted_judge(editor.project, ledger, None, 1)
    case, change, doubts = _told(editor, model, change, fix, guesses, description, asks)
    if caution := editor.pulls.unfit_for_review(change):
        log.warning("%s %s.", change.head[:12], caution)
    if not perspective and asks:
        expected = _perspectives(editor, fix)

    case = replace(
        case,
        title=title or case.title,
        source="; ".join(filter(None, (source, *doubts))),
        expected_perspectives=expected,
        status="draft" if doubts else "active",
    )
    case = editor.pulls.on_change(case, change)
    case = editor.add(case, dry_run=ledger.dry_run)
    verb = "Would add" if ledger.dry_run else "Added"
    whole = f" (pull request #{case.pull_request})" if case.pull_request else ""
    say(f"{verb} Case {case.number} to {shown(editor.project.cases_file)}: {case.title}{whole}")
    if doubts:
        say(f"It is a draft: {'; '.join(doubts)}. Settle it with `backtest mine --review`.")


def _check(editor: CaseEditor, commit: str | None, bug: str | None, fix: str | None) -> None:
    """A faulty flag is told before any question."""
    for typed, check in ((commit, editor.change), (bug, editor.change), (fix, editor.fix)):
        if typed is not None:
            check(typed)


def _told(
    editor: CaseEditor,
    judge: Model | None,
    change: Change,
    fix: str | None,
    guesses: Sequence[Culprit],
    typed: str | None,
    asks: bool,
) -> tuple[Case, Change, Sequence[str]]:
    """The case in the user's words, else the judge's, else the fix's; its change; its doubts."""
    if not typed and not fix:
        typed = ask(_DESCRIPTION, not_empty, None, "--description")
    account = None
    if judge:
        account, change = _judged(editor, judge, change, fix, guesses, typed or "")
    offered = (account and account.description) or editor.description_of(fix) or ""
    text = typed or (ask(_DESCRIPTION, not_empty, offered, "--description") if asks else offered)
    heading = account.heading if account and text == offered else ""
    case = Case(0, heading or editor.title_of(fix, text), fix_commit=fix, description=text)
    if account:
        return account.rating(case), change, account.draft_reasons
    if judge or not fix:
        return case, change, [NO_ANSWER] if judge else []
    is_described = bool(typed) or text != offered or sys.stdin.isatty()
    commit, guess = editor.history.commit(fix), next(iter(guesses), None)
    return case, change, doubts_without_a_judge(commit, guess, is_described=is_described)


def _judged(
    editor: CaseEditor,
    judge: Model,
    change: Change,
    fix: str | None,
    guesses: Sequence[Culprit],
    notes: str,
) -> tuple[Account | None, Change]:
    """The judge's account. Where nobody chose the change, the judge may find another."""
    inquiry, about = editor.inquiry(judge, fix, notes), fix or change.head
    if not guesses:
        return if_answered(partial(inquiry.check, change), about), change
    account, culprit = if_answered(partial(inquiry.find, guesses), about) or (None, None)
    return account, editor.culprit("1", fix, [culprit]) if culprit else change


def _bug_and_fix(
    editor: CaseEditor, commit: str | None, bug: str | None, fix: str | None
) -> tuple[str | None, str | None]:
    """Both as they were typed. At least one is known."""
    if bug or fix:
        return bug or commit, fix or (commit if bug else None)

    def checked(typed: str) -> str:
        editor.turn_to(typed)
        editor.change(typed)
        return typed

    commit = commit or ask("Commit (the bug or its fix)", checked, None, "--commit")
    change = editor.change(commit)
    say(f"  {change.head[:12]}  {change.title}", err=True)
    if change.base and not change.pull_request:
        return commit, None  # a fix cannot be a range
    is_fix = is_plainly_a_fix(editor.history.commit(editor.fix(commit)))
    if sys.stdin.isatty():
        default = "fix" if is_fix else "bug"
        is_fix = ask("Is that the bug or the fix?", one_of("bug", "fix"), default) == "fix"
    else:
        kind, other = ("the fix", "--bug") if is_fix else ("the bug commit", "--fix")
        say(f"  By its message, that is {kind}. If it is not, give it as {other}.", err=True)
    return (None, commit) if is_fix else (commit, None)


def _culprit(editor: CaseEditor, fix: str | None, asks: bool) -> tuple[Change, list[Culprit]]:
    """The change with the bug. If nobody confirmed it, also the suspects, of which it is first."""
    suspects = editor.culprits(fix) if fix else []
    choices = suspects[:CHOICES]
    say("The likeliest culprits:" if choices else "The fix points to no culprit.", err=True)
    show_candidates(choices, err=True)
    chosen = partial(editor.culprit, fix=fix, choices=choices)
    if not choices:
        return ask("Bug commit", chosen, None, "--bug"), []
    with suppress(NoAnswerError):
        if asks:
            return ask("Bug commit (a number or a hash)", chosen, "1", needs_answer=True), []
    return chosen("1"), suspects


def _perspectives(editor: CaseEditor, fix: str | None) -> tuple[str, ...]:
    if editor.perspectives:
        listed = ", ".join(f"{at}. {name}" for at, name in enumerate(editor.perspectives, 1))
        say(f"The skill's perspectives: {listed}", err=True)
    plain = plain_perspectives(editor.history.commit(fix), editor.perspectives) if fix else ()
    return ask("Expected perspectives (if any)", editor.expected, ", ".join(plain))
