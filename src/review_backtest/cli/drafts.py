"""The dialogue of `backtest mine --review`."""

import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from review_backtest.cases.adding import CaseEditor
from review_backtest.cases.checks import find_commit
from review_backtest.cases.writing import update_case
from review_backtest.cli.asking import (
    CHOICES,
    NoAnswerError,
    ask,
    not_empty,
    one_of,
    show_candidates,
)
from review_backtest.cli.common import say
from review_backtest.model.identity import CaseId
from review_backtest.project.casefile import Case
from review_backtest.project.folders import Project
from review_backtest.support.amounts import plural
from review_backtest.support.errors import GitError
from review_backtest.support.files import shown

ANSWERS = ("keep", "edit", "drop", "skip", "quit")


def review_drafts(project: Project) -> None:
    """Each decision is saved as it is made, so stopping loses none."""
    editor = CaseEditor(project)
    drafts = [case for case in editor.cases if case.status == "draft"]
    done: Counter[str] = Counter()
    for number, case in enumerate(drafts, 1):
        with suppress(GitError):  # what is shown says that a commit is not in the clone
            editor.turn_to(case.fix_commit, case.bug_commit)
        _show(editor, case, f"{number}/{len(drafts)}")
        try:
            answer = ask("[k]eep, [e]dit, [d]rop, [s]kip or [q]uit", one_of(*ANSWERS), None)
        except NoAnswerError:
            break
        if answer == "quit":
            break
        if answer == "drop":
            update_case(project.cases_file, case, replace(case, status="retired"))
            done["dropped"] += 1
        elif answer != "skip":
            kept = _edited(editor, case) if answer == "edit" else case
            update_case(project.cases_file, case, replace(kept, status="active"))
            done["kept"] += 1
    left = len(drafts) - done.total()
    say(f"Kept {done['kept']}, dropped {done['dropped']}. {plural(left, 'draft')} left.")


def _show(editor: CaseEditor, case: Case, place: str) -> None:
    say(f"\n({place}) Case {case.number}: {case.title}", err=True)
    say(f"  {case.description}", err=True)
    for name, commit in (("Fix", case.fix_commit), ("Bug", case.bug_commit)):
        if commit:
            say(f"  {name}: {commit[:12]}  {editor.subject(commit)}", err=True)
    if case.base_commit or case.pull_request:
        whole = f"pull request #{case.pull_request}" if case.pull_request else "a range"
        say(f"  The change is {whole}, which ends in that commit.", err=True)
    say(f"  Source: {case.source}", err=True)
    if shas := list(filter(None, (case.fix_commit, _span(case)))):
        git = ["git", "-C", shown(editor.history.clone.root), "show", *shas]
        say(f"  Diffs: {shlex.join(git)}", err=True)


def _span(case: Case) -> str | None:
    return f"{case.base_commit}..{case.bug_commit}" if case.base_commit else case.bug_commit


def _edited(editor: CaseEditor, case: Case) -> Case:
    fix = find_commit(editor.history, case.fix_commit)
    choices = editor.culprits(fix)[:CHOICES] if fix else []
    show_candidates(choices, err=True)
    question = "Bug commit (a number or a hash)"
    bug = ask(question, lambda x: editor.culprit(x, fix, choices), _span(case), "a commit")
    if not CaseId(bug.head, base=bug.base).closeness(case.id):
        case = replace(case, pull_request_title="", pull_request_description="")
        case = editor.pulls.on_change(case, bug)
    description = ask("Description", not_empty, case.description or None, "a description")
    expected = ask("Expected perspectives", editor.expected, ", ".join(case.expected_perspectives))
    return replace(case, description=description, expected_perspectives=expected)
