"""The dialogue of `backtest mine --review`."""

import shlex
from collections import Counter

from review_backtest.cases.adding import CaseEditor
from review_backtest.cases.checks import find_commit, same_change
from review_backtest.cases.writing import HASH_DIGITS
from review_backtest.cli.asking import NoAnswerError, ask, not_empty, one_of, show_candidates
from review_backtest.cli.common import say
from review_backtest.project.casefile import Case
from review_backtest.project.folders import Project
from review_backtest.support.files import shown

ANSWERS = ("keep", "edit", "drop", "skip", "quit")


def review_drafts(project: Project) -> None:
    """Each decision is saved as it is made, so stopping loses none."""
    editor = CaseEditor(project)
    drafts = [case for case in editor.cases if case.status == "draft"]
    done: Counter[str] = Counter()
    for number, case in enumerate(drafts, 1):
        _show(editor, case, f"{number}/{len(drafts)}")
        try:
            answer = ask("[k]eep, [e]dit, [d]rop, [s]kip or [q]uit", one_of(*ANSWERS), None)
        except NoAnswerError:
            break
        if answer == "quit":
            break
        if answer == "drop":
            editor.edit(case, {"Status": "retired"})
            done["dropped"] += 1
        elif answer != "skip":
            editor.edit(
                case, {**(_edits(editor, case) if answer == "edit" else {}), "Status": None}
            )
            done["kept"] += 1
    left = len(drafts) - done.total()
    say(f"Kept {done['kept']}, dropped {done['dropped']}. {left} draft(s) left.")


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


def _edits(editor: CaseEditor, case: Case) -> dict[str, str | None]:
    """Only the fields that the user changes."""
    fix = find_commit(editor.history, case.fix_commit)
    choices = editor.culprits(fix) if fix else []
    show_candidates(choices, err=True)
    edits: dict[str, str | None] = {}
    question = "Bug commit (a number or a hash)"
    bug = ask(question, lambda x: editor.culprit(x, fix, choices), _span(case), "a commit")
    changed = editor.pulls.on_change(case, bug)
    if not same_change(case, changed):
        edits["Bug commit"] = bug.head[:HASH_DIGITS]
        edits["Base commit"] = bug.base and bug.base[:HASH_DIGITS]
        edits["Pull request"] = f"#{bug.pull_request}" if bug.pull_request else None
        edits |= dict.fromkeys(("Pull request title", "Pull request description"))
    description = ask("Description", not_empty, case.description or None, "a description")
    if description != case.description:
        edits["Description"] = description
    expected = ask("Expected perspectives", editor.expected, ", ".join(case.expected_perspectives))
    if expected != case.expected_perspectives:
        edits["Expected perspective"] = ", ".join(expected)
    return edits
