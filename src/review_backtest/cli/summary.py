"""A finished run, on the terminal."""

from collections.abc import Sequence

from review_backtest.api import PublishedRun
from review_backtest.cli.common import print_table, say
from review_backtest.deciding.measures import MEASURES, show
from review_backtest.deciding.ranking import Standing, choose
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Run
from review_backtest.project.folders import Project
from review_backtest.reports import wording
from review_backtest.reports.evidence import no_clones
from review_backtest.reports.headline import next_step
from review_backtest.reports.results import charts
from review_backtest.reports.sarif import sarif_names
from review_backtest.scoring.judge_choice import ADD_A_JUDGE
from review_backtest.support.amounts import case_list, dollars, percent, plural
from review_backtest.support.files import shown
from review_backtest.support.markdown import one_line

MOST_ROWS = 40


def show_run(project: Project, finished: PublishedRun, *, with_cases: bool) -> None:
    run = finished.run
    if with_cases:
        _case_table(("Case", "Title", "Known bug", "Others validated"), list(map(_row, run.cases)))
    report = project.results / run.id
    lines = [*_figures(run), ("Results", f"{shown(report)}.md, .html and .json")]
    if run.live_defects is not None:
        standing = f"{plural(len(run.live_defects), 'defect')} still on the default branch"
        files = ", ".join(shown(project.results / name) for name in sarif_names(run).values())
        where = f"; see the report, or {files}" * bool(run.live_defects)
        lines.append(("Live", standing + where))
        lines += [("", gap)] if (gap := wording.live_gap(run)) else []
    if finished.learnings:
        written = f"{len(finished.learnings)} written to {shown(project.learnings_file)}"
        drafts = sum(learning.draft for learning in finished.learnings)
        lines.append(("Learnings", written + f" ({plural(drafts, 'draft')})" * bool(drafts)))
    lines.append(("Next", next_step(run)))
    for label, text in lines:
        say(f"{label:<11}{text}")
    if not with_cases:
        say()


def show_ranking(runs: Sequence[Run], places: Sequence[Standing]) -> None:
    _case_table(
        ("Case", "Title", *(run.reviewer.name for run in runs)),
        [
            (cases[0].number, one_line(cases[0].title, 40), *map(wording.outcome, cases))
            for cases in zip(*(run.cases for run in runs), strict=True)
        ],
    )
    measures = wording.ranked_measures(places)
    print_table(
        ("#", "Reviewer", "Recall (95%)", *measures.values(), "Errors", "Against #1"),
        (
            (
                rank,
                f"{place.reviewer} ({place.version[:7]})",
                f"{percent(place.recall)} ({wording.span(place.interval)})",
                *(show(place.measures[name], MEASURES[name].unit) for name in measures),
                place.errors,
                wording.against_first(place, places[0]),
            )
            for rank, place in enumerate(places, 1)
        ),
    )
    cases, trials = plural(places[0].cases, "bug case"), plural(places[0].trials, "trial")
    say(f"\nRanked on the {cases} with no error that no reviewer has seen, in {trials} each.")
    say("Noise is unvalidated findings. Counts, cost and time are for one review.\n")
    _show_second_reviews(places)
    say(f"{choose(places).reason}\n")


def _show_second_reviews(places: Sequence[Standing]) -> None:
    if pairs := wording.second_reviews(places):
        print_table(
            ("Two reviews of each change", "Recall", "Gain (95%)", "Cost"),
            ((name, percent(x.recall), wording.gain(x), dollars(x.cost)) for name, x in pairs),
        )
        say("`--trials 2` shows what a second trial would add.\n" * (places[0].trials < 2))


def _case_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print_table(columns, rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        say(f"... and {len(rows) - MOST_ROWS} more, in the report")
    say()


def show_problems(run: Run) -> None:
    """Errors and warnings, on standard error. Cases with one cause share a line."""
    causes: dict[str, list[int]] = {}
    for case in run.cases:
        said = [f"Error: {trial.error}" for trial in case.trials if trial.error]
        said += [f"Warning: {text}" for t in case.evaluated for text in t.warnings]
        for text in dict.fromkeys(said):
            causes.setdefault(text, []).append(case.number)
    for text, numbers in sorted(causes.items(), key=lambda item: item[0][0])[:MOST_ROWS]:
        level, _, cause = text.partition(": ")
        say(f"{level}: {case_list(numbers)}: {one_line(cause)}", err=True)
    for warning in run.warnings:
        say(f"Warning: {one_line(warning)}", err=True)


def _row(case: CaseResult) -> tuple[object, ...]:
    others = [f for trial in case.evaluated for f in trial.findings if f.is_additional]
    marks = {
        "clean case": case.kind == "clean",
        "unsure": any(trial.unsure for trial in case.trials),
        "seen": case.seen,
        "minor": case.severity == "minor",
        "code is gone": case.code_is_gone,
    }
    result = wording.outcome(case) + "".join(f" ({mark})" for mark in marks if marks[mark])
    validated = f"{sum(f.forward == 'validated' for f in others)}/{len(others)}" if others else "-"
    return case.number, one_line(case.title, 48), result, validated


def _figures(run: Run) -> list[tuple[str, str]]:
    s = run.summary
    lines = [("Reviewer", f"{run.reviewer.name}: {wording.cost(run)}")]
    interval = f", 95% interval {wording.span(s.recall_interval)}" if s.recall_interval else ""
    lines += [
        ("Recall", wording.detected(run) + interval + wording.provisional(s)),
        ("Grade", wording.recall_band(run)),
    ]
    lines += _parts_of_the_suite(run)
    lines += _how_judged(run)
    if s.unsure:
        lines.append(
            (
                "Unsure",
                f"{s.unsure}, so recall is {wording.span(s.recall_range)}; see `backtest label`",
            )
        )
    if s.seen and s.unseen:
        groups = (f"{percent(g.recall)} on {g.cases} {g.name}" for g in (s.seen, s.unseen))
        lines.append(("Seen", f"the reviewer's files give cases away: {', '.join(groups)}"))
    if cut := [case.number for case in run.cases if case.entries_cut]:
        lines.append(("Cut", f"knowledge-base entries that name {case_list(cut)}"))
    if run.trials > 1:
        flaky = case_list(s.flaky_cases) if s.flaky_cases else "none"
        shares = f"pass@{run.trials} {percent(s.pass_at_k)}, "
        shares += f"reliable@{run.trials} {percent(s.reliable_at_k)}"
        lines.append(("Trials", f"{shares}; flaky: {flaky}"))
    if s.additional_findings:
        rate = (
            f"{s.validated}/{s.additional_findings} other findings ({percent(s.validation_rate)})"
        )
        rate += f", {s.forward_unsure} unsure" * bool(s.forward_unsure)
        lines.append(("Validated", f"{rate}; chance level {percent(s.validation_chance)}"))
    lines += _verified(run)
    if s.clean_cases:
        alarms = f"{percent(s.false_alarm_rate)} of {plural(s.clean_cases, 'clean case')}"
        lines.append(("Clean", f"an Important finding in {alarms}"))
    if s.errors:
        lines.append(("Errors", f"{s.errors}, left out of recall"))
    if run.previous:
        lines.append(("Change", wording.change(run)))
    return lines


def _parts_of_the_suite(run: Run) -> list[tuple[str, str]]:
    parts = charts(run, no_clones)
    lines = [
        ("By repo", wording.groups(parts.by_repository)),
        ("By size", wording.groups(parts.by_size)),
        ("Severity", wording.groups(parts.by_severity)),
        ("Minor", wording.minor(run.summary)),
        ("Defects", wording.defects_found(run.summary)),
        *(("Suite", coverage.sentence) for coverage in run.coverage),
        ("Suite", wording.code_gone(run)),
    ]
    return [line for line in lines if line[1]]


def _how_judged(run: Run) -> list[tuple[str, str]]:
    lines = [("Audit", wording.audit(each)) for each in run.summary.audits]
    if run.judge:
        paid = f", {dollars(run.judge.cost)}" if run.judge.cost else ""
        calls = f"{plural(run.judge.asked, 'call')}{paid}; {run.judge.reused} from the store"
        lines.insert(0, ("Judge", f"{run.judge.name}: {calls}"))
    elif run.summary.provisional:
        lines.insert(0, ("Judge", f"none, so the verdicts are offline estimates. {ADD_A_JUDGE}"))
    return lines


def _verified(run: Run) -> list[tuple[str, str]]:
    everywhere, clean = wording.checked(run), wording.checked(run, "clean")
    lines = [("Checked", everywhere), ("", clean and f"on the clean cases alone: {clean}")]
    return [line for line in lines if line[1]]
