"""A comparison and a gate's result in words, and as Markdown and JUnit XML."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from review_backtest.deciding.compare import FEWEST_MOVED, Comparison
from review_backtest.deciding.gate.checks import CaseBehindCheck
from review_backtest.deciding.gate.explaining import margin_sentence
from review_backtest.deciding.gate.verdict import GateResult, GateSide
from review_backtest.model.records import Outcome
from review_backtest.project.templating import render
from review_backtest.support.amounts import dollars, percent, plural

_CASES_IN_TEXT = 3
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def caught(outcomes: Sequence[Outcome]) -> str:
    """`2/3`, and any errors beside it."""
    errors = outcomes.count("error")
    if len(outcomes) == errors:
        return "error" if errors else "-"
    told = f"{outcomes.count('detected')}/{len(outcomes) - errors}"
    return f"{told}, {plural(errors, 'error')}" if errors else told


def recall_change(comparison: Comparison) -> str:
    if comparison.recall_change is None or not comparison.interval:
        return "nothing was compared, as no bug case was evaluated in both runs"
    low, high = (f"{end * 100:+.0f}" for end in comparison.interval)
    return (
        f"{percent(comparison.recall_base)} to {percent(comparison.recall_new)} on "
        f"{plural(comparison.paired_cases, 'case')}: {comparison.recall_change * 100:+.0f} points, "
        f"95% interval {low} to {high}, paired test p={comparison.p_value:.2g}"
        + ", provisional"
        * comparison.provisional
    )


def defects_change(comparison: Comparison) -> str:
    if not (found := comparison.defects_found):
        return ""
    low, high = found.interval
    told = {"BETTER": "clearly more", "WORSE": "clearly fewer"}.get(
        found.verdict, "no clear change"
    )
    changes = plural(found.changes, "change")
    return (
        f"{found.base:.2f} to {found.new:.2f} a review on {changes}: {told}, "
        f"95% interval {low:+.2f} to {high:+.2f}, paired test p={found.p_value:.2g}"
    )


def why_no_verdict(comparison: Comparison) -> str:
    if comparison.verdict != "NO_CLEAR_CHANGE":
        return ""
    if comparison.paired_cases < FEWEST_MOVED:
        return (
            f"{plural(comparison.paired_cases, 'case')} can never show BETTER or WORSE: "
            f"that takes at least {FEWEST_MOVED} cases that moved."
        )
    return (
        f"Any change could be chance: BETTER or WORSE takes at least {FEWEST_MOVED} cases that "
        "moved, and more if some moved the other way."
    )


def findings_of(result: GateResult) -> Iterator[tuple[str, list[str]]]:
    """Each block and warning as a sentence, with its cases and its next step. Blocks come first."""
    lost = {
        x.case for check in result.checks if check.metric == "regressions" for x in check.evidence
    }
    for status, label in (("BLOCK", "Blocks"), ("WARN", "Warns")):
        for check in (x for x in result.checks if x.status == status and x.sentence):
            listed = lost if check.metric == "recall" else ()
            cases = [_evidence(x) for x in check.evidence if x.case not in listed]
            adds_nothing = status == "WARN" and check.evidence and not cases
            details = [] if adds_nothing else [*cases[:_CASES_IN_TEXT], f"Next: {check.next_step}"]
            yield f"{label}: {check.sentence}", details
    if result.margin and result.margin.answer == "yes":
        yield margin_sentence(result.margin), []


def _evidence(found: CaseBehindCheck) -> str:
    """It names one of the candidate's reviews: the first that went wrong, if any did."""
    reviews = sorted(found.candidate_reviews, key=lambda x: x.outcome in ("detected", "quiet"))
    where = next((f" See `{link.review}`" for link in reviews if link.review), "")
    case = f"Case {found.case}{' (clean)' * (found.kind == 'clean')}"
    case += f", {found.title}" if found.title else ""
    return f"{case}: {found.baseline} before, {found.value} now.{where}"


def reviews_used(result: GateResult) -> str:
    def told(side: GateSide) -> str:
        parts = [f"{side.made} new"]
        if side.run and side.from_run is not None:
            parts.append(f"{side.from_run} from run {side.run}")
            later = len(side.reviews) - side.from_run - side.made
            parts += [f"{later} other stored ones of that version"] * (later > 0)
        return f"{len(side.reviews)} ({', '.join(parts)})"

    if not (result.baseline_side and result.candidate_side):
        return ""
    used = f"baseline {told(result.baseline_side)}; candidate {told(result.candidate_side)}"
    is_first = any(check.first_trials_only for check in result.checks)
    return used + ". Recall is that of each case's first trial" * is_first + "."


def spending(result: GateResult) -> str:
    if not (spent := result.spent):
        return ""
    silent = " and ".join(f"the {who}" for who in spent.unpriced)
    if silent and not spent.total:
        return f"What this gate spent is unknown: {silent} reported no cost."
    told = f"This gate spent {dollars(spent.total)}"
    told += f", of which {dollars(spent.judge)} on the judge" * bool(spent.judge)
    return f"{told}." + f" That leaves out calls for which {silent} reported no cost." * bool(
        silent
    )


def gate_markdown(result: GateResult, overrides: Path | None = None) -> str:
    findings, used = list(findings_of(result)), reviews_used(result)
    return render(
        "gate.md.j2",
        overrides,
        gate=result,
        caught=caught,
        findings=findings,
        reviews_used=used,
        spent=spending(result),
    )


def gate_junit(result: GateResult, overrides: Path | None = None) -> str:
    return _NOT_IN_XML.sub("", render("gate.xml.j2", overrides, gate=result, caught=caught))
