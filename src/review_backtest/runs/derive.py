"""All that follows from a run's verdicts: outcomes, summary, root causes, hot spots and advice."""

from collections.abc import Iterator

from review_backtest.model.records import CaseResult, with_siblings
from review_backtest.model.run import Run
from review_backtest.runs.earnings import earnings
from review_backtest.runs.hot_spots import hot_spots
from review_backtest.runs.metrics import summarise
from review_backtest.runs.recommendations import recommend
from review_backtest.runs.why_missed import root_cause
from review_backtest.scoring.detected_or_partial import settle
from review_backtest.scoring.labels import Labels, apply_labels
from review_backtest.support.amounts import case_list, plural
from review_backtest.support.markdown import one_line


def derive(run: Run, labels: Labels) -> Run:
    """Fill in the run, and return it. It reads only the record, so it can be done again at will."""
    _find_siblings(run)
    for case in run.cases:
        _derive_case(case, run, labels)
    return _sum_up(run, labels)


def relabel(run: Run, before: Labels, now: Labels) -> Run:
    """What `derive` would give with `now`, of a run that it gave with `before`, but quickly.

    The run stays as it is, and shares with the result every case whose labels are the same.
    """

    def given(labels: Labels, case: CaseResult) -> list[list[object]]:
        ids = [case.id, *(sibling.id for sibling in case.siblings)]
        return [list(labels.for_case(case, each).values()) for each in ids]

    cases = [
        case
        if given(before, case) == given(now, case)
        else _derive_case(case.model_copy(deep=True), run, now)
        for case in run.cases
    ]
    return _sum_up(run.model_copy(update={"cases": cases}), now)


def _derive_case(case: CaseResult, run: Run, labels: Labels) -> CaseResult:
    apply_labels(case, labels)
    settle(case)
    is_missed = case.catch_rate not in (None, 1)
    case.root_cause = root_cause(case, run.reviewer.perspectives) if is_missed else None
    return case


def _sum_up(run: Run, labels: Labels) -> Run:
    run.summary = summarise(run.cases, run.target)
    if run.only_missed:
        run.summary.recall_band, run.summary.band_is_certain = None, False
    run.hot_spots = hot_spots(run.cases, run.folder_commits)
    run.earnings = earnings(run.cases)
    _overrule_defects(run, labels)
    run.recommendations = recommend(run)
    run.warnings = [*run.notes, *_caveats(run), *_about_labels(run, labels)]
    return run


def _find_siblings(run: Run) -> None:
    """A record of format 1 may not list them."""
    run.cases = with_siblings(run.cases, among=[x for x in run.cases if not x.scored_as])


def _overrule_defects(run: Run, labels: Labels) -> None:
    if run.live_defects is None:
        return
    listed = [*run.live_defects, *run.overruled_defects]
    run.live_defects, run.overruled_defects = [], []
    # A label that was given on another split of a review has another key than its finding.
    findings = (f for case in run.cases for trial in case.trials for f in trial.findings)
    own = {finding.key: finding.truth for finding in findings if finding.truth_by == "label"}
    for defect in listed:
        keys = [each.key for each in defect.sightings]
        truth = labels.truth_of(keys) or next((own[key] for key in keys if key in own), None)
        stands = truth in (None, "defect")
        (run.live_defects if stands else run.overruled_defects).append(defect)


def _about_labels(run: Run, labels: Labels) -> Iterator[str]:
    if lost := [(case, label) for case in run.cases for label in labels.unplaced(case)]:
        cases = case_list(sorted({case.number for case, _ in lost}))
        first = one_line(lost[0][1].about or lost[0][1].finding, 80)
        yield (
            f"{plural(len(lost), 'label')} on {cases} could not be placed on any finding, and had "
            f"no effect, such as '{first}'. Label the finding again with `backtest label`, and "
            "take the old entry out of backtest/labels.yaml."
        )
    for case in run.cases:
        if any(f.unsure and f.match_by == "label" for x in case.evaluated for f in x.findings):
            yield (
                f"Findings of Case {case.number} whose labels disagree are now read as one, so "
                "its catch is unsure: the rating may be another problem's. Settle it with "
                f"`backtest label {case.number}`."
            )
        if case.siblings and labels.is_shared(case):
            yield (
                f"A label counts for Case {case.number} and for another case on the same change. "
                "In backtest/labels.yaml, give it `case:` with the title of the one that it means."
            )


def _caveats(run: Run) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    if run.stopped:
        yield f"The run stopped early: {run.stopped}"
    if run.only_missed:
        yield "Only earlier misses were run, so this is not the reviewer's recall."
    if any(t.error and t.reading_in_doubt for case in run.cases for t in case.trials):
        yield (
            "Reviews that only a judge can read are left out. Many such reviews found nothing, "
            "so recall may be too high."
        )
    if any(case.taught for case in run.cases):
        yield (
            "The skill holds learnings from cases that it missed. Those are now seen, so the "
            "unseen rest is easier than the whole. Judge it by held-out or newer cases."
        )
    if failure := judge_failure(run):
        yield failure
    numbers: dict[object, int] = {}
    for case in run.cases:
        twin = numbers.setdefault((case.id, case.description), case.number)
        if twin != case.number:
            yield f"Case {case.number} repeats Case {twin}, so that bug counts twice."


def judge_failure(run: Run) -> str | None:
    """The warning that the run's judge failed, and why."""
    if not (run.judge and run.judge.failures):
        return None
    times, first = plural(len(run.judge.failures), "time"), run.judge.failures[0]
    return f"The judge failed {times}, so those verdicts are offline estimates: {first}"
