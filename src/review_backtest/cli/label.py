"""`backtest label`."""

import sys
import textwrap
from typing import get_args

import click

from review_backtest.cli.asking import NoAnswerError
from review_backtest.cli.common import current_project, print_table, say, start_folder
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.model.verdicts import Forward, Match, Truth
from review_backtest.project.folders import Project
from review_backtest.reports import wording
from review_backtest.runs.labelling import (
    OpenQuestion,
    audit_sample,
    audited,
    case_in,
    finding_in,
    follow_labels,
    newest_with,
    save_answer,
    subject_of,
    unsure_verdicts,
    with_labels,
)
from review_backtest.runs.saved import find_run
from review_backtest.scoring.labels import remove_labels, save_label
from review_backtest.support.amounts import plural
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line


@click.command("label")
@click.argument("case", type=int, required=False)
@click.argument("finding", type=int, required=False)
@click.option(
    "--match",
    type=click.Choice(get_args(Match), case_sensitive=False),
    help="The known bug, another problem in its function, or neither.",
)
@click.option(
    "--forward",
    type=click.Choice(get_args(Forward), case_sensitive=False),
    help="Whether a later commit addressed it.",
)
@click.option("--commit", metavar="HASH", help="The commit that addressed it.")
@click.option(
    "--truth",
    type=click.Choice(get_args(Truth), case_sensitive=False),
    help="Whether it is a real defect, a harmless remark, or a false claim.",
)
@click.option("--remove", is_flag=True, help="Take this finding's labels back.")
@click.option(
    "--audit",
    type=click.IntRange(1),
    metavar="N",
    help="Answer N random questions with the verdicts hidden, to check the judge.",
)
@click.option("--note", default="", help="Why, for whoever reads the label later.")
@click.option(
    "--trial", type=int, default=1, metavar="N", help="The finding's trial.  [default: 1]"
)
@click.option("--run", "run_id", metavar="RUN", help="The run; by default the newest.")
def command(
    case: int | None,
    finding: int | None,
    match: Match | None,
    forward: Forward | None,
    commit: str | None,
    truth: Truth | None,
    remove: bool,
    audit: int | None,
    note: str,
    trial: int,
    run_id: str | None,
) -> None:
    """Correct a verdict, or walk through the unsure ones.

    Labels go to backtest/labels.yaml, and outrank the scorer and the judge in every run.

    \b
    Examples:
      backtest label                    walk through the unsure verdicts
      backtest label 7                  list Case 7's findings, with their numbers
      backtest label 7 2 --match same   its second finding is the known bug
      backtest label 7 2 --remove       take that back
      backtest label --audit 20         measure how often you agree with the judge
    """
    corrects = bool(match or forward or commit or truth)
    if (finding is not None) != (corrects or remove) or (corrects and remove):
        raise click.UsageError(
            "To correct a verdict, give CASE, FINDING, and --match, --forward or --truth. "
            "To take labels back, give CASE, FINDING and --remove."
        )
    if audit and case is not None:
        raise click.UsageError("--audit draws from the whole run, so it takes no CASE.")
    project = current_project()
    run = find_run(project, run_id, start_folder()) if run_id else newest_with(project, case)
    path = project.labels_file
    if case is None:
        count = _walk(project, run, audit)
    elif finding is None:
        _list(case_in(run, case))
        return
    elif remove:
        result = case_in(run, case)
        chosen = finding_in(result, trial, finding)
        if not (count := remove_labels(project, result, chosen)):
            say(f"Finding {finding} of Case {case} has no label in {shown(path)}.")
    else:
        result, count = case_in(run, case), 1
        chosen = finding_in(result, trial, finding)
        commit = commit and History.of(project, result.repository).resolve_revision(commit)
        forward = forward or ("validated" if commit else None)
        save_label(
            path,
            result,
            chosen,
            match=match,
            forward=forward,
            commit=commit,
            truth=truth,
            note=note,
        )
    if count:
        done = "Removed {} from {}." if remove else "Saved {} in {}."
        say(done.format(plural(count, "label"), shown(path)))
        now = follow_labels(project, with_labels(project, run))
        say(f"Detected is now {wording.detected(now)}{wording.provisional(now.summary)}.")
        for each in now.summary.audits if audit else ():
            say(f"So far, {wording.audit(each)}.")
        say("`backtest run` writes new reports from the stored reviews.")


def _list(case: CaseResult) -> None:
    say(f"Case {case.number}: {one_line(case.title)} ({wording.outcome(case)})\n")
    print_table(
        ("Trial", "Finding", "Match", "Forward", "Truth", "Place", "Text"),
        (
            (
                *(trial.number, position, f.match + " (unsure)" * f.unsure),
                (f.forward or "-") + " (unsure)" * f.forward_unsure,
                *(f.truth or "-", f.location or "-", one_line(f.title or f.text, 60)),
            )
            for trial in case.trials
            for position, f in enumerate(trial.findings, 1)
        ),
    )


def _walk(project: Project, run: Run, audit: int | None) -> int:
    pending = audit_sample(run, audited(run) + audit) if audit else unsure_verdicts(run)
    saved = 0
    if not pending:
        say(f"Run {run.id} has no {'verdict left to audit' if audit else 'unsure verdict'}.")
        return 0
    repositories = Repositories(project)
    say(f"Run {run.id}. Each answer is saved as you give it.")
    for count, question in enumerate(pending, 1):
        if question.is_moot:
            continue
        case = question.case
        say(f"\n[{count}/{len(pending)}] Case {case.number}: {one_line(case.title)}")
        ask = _ask_match if question.about == "match" else _ask_forward
        answer = ask(question, repositories[case.repository], is_blind=bool(audit))
        if answer == "quit":
            break
        if answer != "skip":
            save_answer(project, question, answer)
            saved += 1
    return saved


def _ask_match(question: OpenQuestion, history: History, *, is_blind: bool) -> str:
    case, finding = question.case, question.finding
    _show("Known bug", case.description or case.title)
    if case.fix_commit:
        _show("Its fix", f"{case.fix_commit[:12]} {subject_of(history, case.fix_commit)}")
    _show("Finding", f"{finding.location} {finding.text}")
    if not is_blind:
        _show("Verdict", f"{finding.match}. {finding.match_reason}")
    return _choose("The same bug, its area, or other?", *get_args(Match))


def _ask_forward(question: OpenQuestion, history: History, *, is_blind: bool) -> str:
    finding = question.finding
    _show("Finding", f"{finding.location} {finding.text}")
    if not is_blind:
        _show("Verdict", f"{finding.forward}. {finding.forward_reason}")
    # The commit that the verdict rests on is listed first, which would give it away.
    shas = sorted(finding.forward_candidates) if is_blind else finding.forward_candidates
    numbered = {str(number): sha for number, sha in enumerate(shas, 1)}
    for number, sha in numbered.items():
        _show(f"Commit {number}", f"{sha[:12]} {subject_of(history, sha)}")
    answer = _choose("Which commit addressed it?", *numbered, "none")
    return numbered.get(answer, answer)


def _show(name: str, text: str) -> None:
    text = one_line(text, 900)
    say(textwrap.fill(text, 100, initial_indent=f"{name:<11}", subsequent_indent=" " * 11))


def _choose(question: str, *answers: str) -> str:
    choices = click.Choice([*answers, "skip", "quit"], case_sensitive=False)
    try:
        return str(click.prompt(question, type=choices, default="skip"))
    except click.Abort as abort:
        if sys.stdin.isatty() or not isinstance(abort.__context__, EOFError):
            raise
        say()
        raise NoAnswerError(
            "standard input has no answer to this question. Use a terminal, or give each "
            "verdict as in `backtest label CASE FINDING --match same`."
        ) from None
