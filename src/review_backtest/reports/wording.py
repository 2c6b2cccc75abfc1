"""The sentences that the terminal, the results file and the page all use."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from review_backtest.deciding.ranking import Standing, TwoReviews
from review_backtest.model.identity import Change
from review_backtest.model.records import CaseResult
from review_backtest.model.run import Audit, Coverage, Interval, Recall, Run, Summary
from review_backtest.runs.metrics import (
    VALIDATION_BANDS,
    additional_findings,
    band,
    reviews_of,
    wilson,
)
from review_backtest.support.amounts import case_list, dollars, duration, percent, plural

_RANKED = {
    "defects_found": "Defects found",
    "validation_rate": "Validated",
    "noise": "Noise",
    "false_alarms": "False alarms",
    "wrong": "Wrong",
    "cost": "Cost",
    "latency": "Time",
}
_ISOLATION = {
    "bubblewrap": "sealed stage in bubblewrap; the cases, reviews and clone were hidden",
    "sealed stage": (
        "sealed stage, no sandbox; a reviewer that searched the disk could find the answers"
    ),
    None: "not needed; the reviewer ran nothing in a checkout",
}


def span(interval: Interval | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else "n/a"


def moment(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else ""


def pull_request(change: Change) -> str:
    return f"pull request #{change.pull_request}" if change.pull_request else ""


def commits(change: Change) -> str:
    """A change as git takes it: one hash, or a range."""
    return f"{change.base[:10]}..{change.head[:10]}" if change.base else change.head[:10]


def run_on(text: str) -> str:
    """A finding on one line, with a full stop after a title that has none."""
    title, _, body = text.partition("\n")
    return f"{title}{'.' * title[-1:].isalnum()} {body}" if body[:1].isupper() else text


def detected(run: Run) -> str:
    """`14/20 (70%)`, or with several trials `41/60 trials (68%)`."""
    summary = run.summary
    total = summary.detected + summary.partial + summary.missed
    return f"{summary.detected}/{total}{' trials' * (run.trials > 1)} ({percent(summary.recall)})"


def provisional(summary: Summary) -> str:
    """What follows recall wherever it is shown."""
    return ", provisional" * summary.provisional


def audit(found: Audit) -> str:
    question = {"match": "known-bug", "forward": "forward", "truth": "defect, nit or wrong"}
    return (
        f"the {found.decider} agreed with {found.agreed} of {found.labels} "
        f"{question[found.question]} labels on a random sample "
        f"(95% interval {span(found.interval)})"
    )


def checked(run: Run, kind: str | None = None) -> str:
    """How the additional findings stood up to the code. Empty if none was to be checked."""
    if not run.verified and run.summary.defects is None:
        return ""
    findings = additional_findings(reviews_of(x for x in run.cases if kind in (None, x.kind)))
    counts: Counter[str] = Counter(finding.truth for finding in findings if finding.truth)
    if not counts:
        return f"no verdict on {plural(len(findings), 'finding')}" * bool(run.verified and findings)
    names = {"defect": plural(counts["defect"], "defect"), "nit": plural(counts["nit"], "nit")}
    names["wrong"] = f"{counts['wrong']:,} wrong"
    shares = (f"{name} ({percent(counts[x] / counts.total())})" for x, name in names.items())
    unchecked = len(findings) - counts.total()
    return ", ".join(shares) + f"; {unchecked} not checked" * bool(unchecked)


def histories(run: Run) -> str:
    """Each repository that its cases are in, and how far its history went."""
    has_own = not run.repository_tips or any(not case.repository for case in run.cases)
    tips = [(run.target, run.history_tip)] * has_own + list(run.repository_tips.items())
    return ", ".join(f"{name} at commit {tip[:10]}" for name, tip in tips)


def minor(summary: Summary) -> str:
    """Empty if no minor bug was evaluated."""
    if not (summary.minor and summary.minor.cases):
        return ""
    bugs = plural(summary.minor.cases, "minor bug")
    return f"{percent(summary.minor.recall)} of {bugs} caught, at any rating; not part of recall"


def defects_found(summary: Summary) -> str:
    """Empty where no judge has counted them."""
    if summary.defects_found is None:
        return ""
    return (
        f"{summary.defects_found:.1f} a review: the known bug, and other real defects that a "
        "later commit fixed"
    )


def code_gone(run: Run) -> str:
    gone = [case.number for case in run.cases if case.code_is_gone]
    return f"The code is gone, though the bug still counts, in {case_list(gone, 10)}." * bool(gone)


def left_out(coverage: Coverage) -> str:
    return " ".join(f"Left out {count:,}: {why}." for why, count in coverage.left_out.items())


def groups(recalls: Sequence[Recall]) -> str:
    return "; ".join(f"{x.name} {percent(x.recall)} of {x.cases}" for x in recalls)


def live_gap(run: Run) -> str:
    """Why the list of defects that still stand may be short. Empty if it is whole."""
    gaps = {
        f"the judge could not check {plural(run.live_unchecked, 'finding')}": run.live_unchecked,
        f"{plural(run.summary.errors, 'trial')} ended in an error": run.summary.errors,
        "the run stopped early": run.stopped,
    }
    causes = " and ".join(cause for cause, holds in gaps.items() if holds)
    return causes and f"There may be more, as {causes}."


def outcome(case: CaseResult) -> str:
    """A case's result in a word, or the count of each where its trials differ."""
    counts = Counter(trial.outcome.replace("_", " ") for trial in case.trials)
    if len(counts) > 1:
        return ", ".join(
            f"{name} {count}/{len(case.trials)}" for name, count in counts.most_common()
        )
    return next(iter(counts), "not run")


def recall_band(run: Run) -> str:
    summary = run.summary
    if summary.recall_band is None:
        if summary.errors:
            return "none is given while there are errors"
        if run.only_missed:
            return "none, as only earlier misses were run"
        if summary.provisional:
            return "none, as recall is provisional"
        return (
            "none, as every case was seen" if summary.seen else "none, as no bug case was evaluated"
        )
    unseen = f" (on the {plural(summary.unseen.cases, 'unseen case')})" if summary.unseen else ""
    flattered = "; flattered, as misses became seen" * any(case.taught for case in run.cases)
    if not summary.band_is_certain:
        return f"not settled, as there are too few cases{unseen}{flattered}"
    return f"{summary.recall_band}{unseen}{flattered}"


def validation_band(run: Run) -> str:
    summary = run.summary
    if summary.validation_band is None or summary.validation_rate is None:
        return "none is given while there are errors"
    if checked(run):
        return "none, as the check against the code says more"
    # Trials of one case repeat each other, so they add little evidence.
    ends = wilson(summary.validation_rate, max(1, summary.additional_findings // run.trials))
    is_certain = len({band(end, VALIDATION_BANDS) for end in ends}) == 1
    return summary.validation_band + "; too few findings to be sure" * (not is_certain)


def change(run: Run) -> str:
    if not (previous := run.previous):
        return "no earlier run of this reviewer to compare with"
    parts = [
        f"{percent(previous.recall_before)} to {percent(previous.recall_now)} on "
        f"{plural(previous.shared_cases, 'shared case')}, against {previous.run}"
    ]
    parts += [f"better on {case_list(previous.gained)}"] if previous.gained else []
    parts += [f"worse on {case_list(previous.lost)}"] if previous.lost else []
    if (previous.gained or previous.lost) and previous.same_version:
        reviewed = any(not trial.reused for trial in reviews_of(run.cases))
        parts.append("the reviewer is the same" if reviewed else "from scoring, not new reviews")
    return ". ".join(["; ".join(parts), *(text.rstrip(".") for text in previous.differences)])


def against_first(place: Standing, first: Standing) -> str:
    if place is first:
        return "-"
    if not place.margin:
        return "failed on most cases"
    if place.margin.answer == "yes":
        return f"at most {place.margin.points:g} points worse"
    if place.margin.answer == "no":
        return f"over {place.margin.points:g} points worse"
    return "worse" if place.behind_first else "not shown worse, nor as good"


def second_reviews(places: Sequence[Standing]) -> list[tuple[str, TwoReviews]]:
    """Each way to review a change twice that the stored reviews can tell of, best first."""
    found = [(f"{x.reviewer} twice", x.second_trial) for x in places]
    found += [(f"{places[0].reviewer} and {x.reviewer}", x.beside_first) for x in places]
    return sorted(((name, two) for name, two in found if two), key=lambda pair: -pair[1].recall)


def gain(two: TwoReviews) -> str:
    low, high = (f"{end * 100:.0f}" for end in two.gain_interval)
    return f"+{two.gain * 100:.0f} points ({low} to {high})"


def ranked_measures(places: Sequence[Standing]) -> dict[str, str]:
    """The heading of each measure that is known of some reviewer."""
    return {
        name: heading
        for name, heading in _RANKED.items()
        if any(place.measures.get(name) is not None for place in places)
    }


def isolation(run: Run) -> str:
    kinds = Counter(trial.isolation for trial in reviews_of(run.cases))
    counted = (
        _ISOLATION.get(kind, str(kind)) + f" ({plural(count, 'review')})" * (len(kinds) > 1)
        for kind, count in kinds.items()
    )
    return ". ".join(counted) or "no review was evaluated"


def cost(run: Run) -> str:
    summary, reviews = run.summary, reviews_of(run.cases)
    failed = {
        (case.change.id, trial.number)
        for case in run.cases
        for trial in case.trials
        if trial.error is not None and not trial.reused and (trial.review or trial.usage.cost)
    }
    new = f"{sum(not t.reused for t in reviews) + len(failed)} new"
    new += f" ({len(failed)} failed)" * bool(failed)
    parts = [f"{new}, {sum(t.reused for t in reviews)} from the store"]
    if summary.cost_per_review:
        parts.append(f"{dollars(summary.cost_per_review)} each")
    if run.spent:
        parts.append(f"this run spent {dollars(run.spent)}")
    if summary.median_seconds is not None:
        parts.append(f"median {duration(summary.median_seconds)}")
    return "; ".join(parts)
