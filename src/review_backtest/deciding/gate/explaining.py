"""For a check that blocks or warns: what happened in plain words, where, and what to do next."""

from collections.abc import Sequence

from review_backtest.deciding.compare import Pair, tally
from review_backtest.deciding.gate.checks import CaseBehindCheck, Check, ReviewLink
from review_backtest.deciding.gate.rules import Rule
from review_backtest.deciding.margin import Margin
from review_backtest.deciding.measures import MEASURES, show
from review_backtest.model.records import CaseResult
from review_backtest.support.amounts import plural
from review_backtest.support.markdown import one_line

MOST_CASES = 5
UNKNOWN_GOOD = "--good REF"

# For each metric: its value in a sentence, and what to look for in the reviews behind it.
_WORDS = {
    "recall": ("Recall is now {}", "Read what the candidate said in place of the bug."),
    "defects_found": (
        "The defects found now come to {} a review",
        "Read what the baseline found here, and the candidate did not.",
    ),
    "false_alarms": (
        "Now {} of the reviews of clean changes raise an alarm",
        "Read the serious findings on these clean cases. If one is a real bug, retire its case.",
    ),
    "noise": (
        "The findings that nothing bears out now come to {} a review",
        "Read the new findings. If they are real defects, `--verify` stops counting them as noise.",
    ),
    "wrong": (
        "The findings that are wrong about the code now come to {} a review",
        "Read the wrong findings. Correct a mistaken verdict with `backtest label --truth`.",
    ),
    "cost": ("A review now costs {}", "See in the transcripts what the candidate reads or adds."),
    "latency": ("A review now takes {}", "See in the transcripts where the time goes."),
    "p95_latency": (
        "The slowest review in twenty now takes {}",
        "See in the transcripts where the time goes.",
    ),
    "validation_rate": (
        "Later commits now bear out {} of the other findings",
        "Read the findings that no commit bore out.",
    ),
    "findings_per_review": ("The findings now come to {} a review", "Read the new findings."),
}
_TO_ALLOW = "To accept the change, set gate.metrics.{} in backtest/config.yaml."


def explain_measure(check: Check, rule: Rule, pairs: Sequence[Pair]) -> None:
    """`pairs` holds the trials that the check was made on."""
    told, advice = _WORDS[rule.name]
    measure, value = MEASURES[rule.name], check.value.partition(" (")[0]
    sentence = told.format(value + " (provisional)" * check.provisional)
    if check.change:
        sentence += f", {'up' if check.change > 0 else 'down'} from {check.baseline}"
    elif check.change is not None:
        sentence += ", as before"
    if check.first_trials_only:
        olds, news = ([tally(pair[side]) for pair in pairs] for side in (0, 1))
        if (reviews := sum(trials for _, trials in news)) > len(pairs):
            sentence += (
                f", on each case's first trial. In all {reviews} trials, the candidate caught the "
                f"bug {plural(sum(hits for hits, _ in news), 'time')} and the baseline "
                f"{sum(hits for hits, _ in olds)}"
            )
    if check.misses_threshold:
        sentence += f". It should be {check.threshold.partition(', and')[0]}"
    is_warning = check.status == "WARN"
    check.sentence = (
        f"{sentence}. {_why_no_block(check, rule, pairs)}" if is_warning else f"{sentence}."
    )
    check.next_step = advice if is_warning else f"{advice} {_TO_ALLOW.format(rule.name)}"
    check.evidence = _worst_cases(rule.name, pairs, -1 if measure.higher_is_better else 1)


def _why_no_block(check: Check, rule: Rule, pairs: Sequence[Pair]) -> str:
    if rule.name != "recall" or not rule.tests_drop or check.misses_threshold:
        return "That is too little, or too unsure, to block."
    trials = plural(max(len(after.trials) for _, after in pairs), "trial")
    return (
        f"With {trials} of {plural(len(pairs), 'case')}, there is too little evidence to tell "
        "that drop from chance, so recall itself does not block."
    )


def explain_regressions(
    check: Check, lost: Sequence[Pair], bisect_options: str | None, *, share_history: bool
) -> None:
    cases = [after for _, after in lost]
    named = [f"Case {case.number} ({one_line(case.title, 60)})" for case in cases[:MOST_CASES]]
    more = f" and {len(cases) - MOST_CASES} more" if len(cases) > MOST_CASES else ""
    check.sentence = f"The candidate no longer catches {', '.join(named)}{more}."
    if (trials := len(cases[0].trials)) > 1:
        check.sentence += (
            f" It missed {'each' if cases[1:] else 'that'} bug in all {trials} trials, "
            "and the baseline caught it every time."
        )
    check.next_step = _WORDS["recall"][1]
    if share_history and bisect_options is None:
        check.next_step += " The candidate has edits that are not committed: look at those first."
    elif share_history:
        command = f"backtest bisect {cases[0].number} {bisect_options}"
        ref = " with a ref where it was caught" * command.endswith(UNKNOWN_GOOD)
        check.next_step += f" To find the commit that lost it, run `{command}`{ref}."
    # Recall has no value for a seen case, but losing one is still a regression.
    olds, news = (
        [pair[side].model_copy(update={"seen": None}) for pair in lost] for side in (0, 1)
    )
    check.evidence = [_evidence("recall", pair) for pair in zip(olds, news, strict=True)]


def explain_margin(check: Check, margin: Margin, pairs: Sequence[Pair]) -> None:
    check.sentence = margin_sentence(margin)
    check.next_step = (
        _WORDS["recall"][1]
        if margin.answer == "no"
        else "Add cases, or allow a wider --margin. `backtest plan` says what the suite can show."
    )
    worse = [pair for pair in pairs if (pair[1].hit_rate or 0) < (pair[0].hit_rate or 0)]
    check.evidence = _worst_cases("recall", worse, -1)


def margin_sentence(margin: Margin) -> str:
    sentence = (
        f"Is recall no more than {margin.points:g} points worse? {margin.answer.capitalize()}"
    )
    if margin.bounds:
        worst, best = (f"{bound * 100:+.1f}" for bound in margin.bounds)
        sentence += f": the change lies between {worst} and {best} points"
    if defects := margin.defects_found:
        worst, best = (f"{bound:+.0%}" for bound in defects.bounds)
        sentence += (
            f". Are defects found no more than {defects.share:.0%} fewer? "
            f"{defects.answer.capitalize()}: between {worst} and {best}"
        )
    savings = [
        f"{verb} {abs(saving):.0%} {'less' if saving > 0 else 'more'}{what}"
        if round(saving, 2)
        else f"{verb} the same{what}"
        for verb, what, saving in (
            ("costs", "", margin.cost_saving),
            ("takes", " time", margin.time_saving),
        )
        if saving is not None
    ]
    return f"{sentence}. A review {' and '.join(savings)}." if savings else f"{sentence}."


def _worst_cases(name: str, pairs: Sequence[Pair], sign: int) -> list[CaseBehindCheck]:
    """Those that worsened most. If none did, a threshold was missed: those that are worst now."""
    values = [(pair, _value(name, pair[0]), _value(name, pair[1])) for pair in pairs]
    known = [(pair, old, new) for pair, old, new in values if new is not None]
    ranked = [(sign * (new - old), pair) for pair, old, new in known if old is not None]
    ranked = [each for each in ranked if each[0] > 0]
    ranked = ranked or [(sign * new, pair) for pair, _, new in known]
    ranked.sort(key=lambda each: -each[0])
    return [_evidence(name, pair) for _, pair in ranked[:MOST_CASES]]


def _value(name: str, case: CaseResult) -> float | None:
    return MEASURES[name].of([case])


def _evidence(name: str, pair: Pair) -> CaseBehindCheck:
    old, new = (show(_value(name, case), MEASURES[name].unit) for case in pair)
    olds, news = (
        [ReviewLink(trial=t.number, outcome=t.outcome, review=t.review) for t in case.trials]
        for case in pair
    )
    case = pair[1]
    return CaseBehindCheck(
        case=case.number,
        title=case.title,
        kind=case.kind,
        baseline=old,
        value=new,
        baseline_reviews=olds,
        candidate_reviews=news,
    )
