"""`backtest drift`."""

import sys

import click

from review_backtest.cli.common import current_project, json_option, print_json, print_table, say
from review_backtest.deciding.drift.checking import MAX_WINDOW, check_drift
from review_backtest.deciding.drift.detecting import amount
from review_backtest.deciding.drift.record import Drift
from review_backtest.support.amounts import plural
from review_backtest.support.errors import EXIT_NO

MOST_LISTED = 8


@click.command("drift")
@click.option(
    "--window",
    type=click.IntRange(1, MAX_WINDOW),
    default=100,
    metavar="N",
    help="How many reviews to look back over.  [default: 100]",
)
@click.option(
    "--z-threshold",
    type=click.FloatRange(0, 1000, min_open=True),
    default=3.0,
    metavar="Z",
    help="Flag a review this many standard deviations out.  [default: 3]",
)
@click.option("--reviewer", metavar="NAME", help="The reviewer; by default the newest run's.")
@json_option
def command(window: int, z_threshold: float, reviewer: str | None, as_json: bool) -> None:
    """Check saved reviews for a shift in tokens, cost, speed, findings, model or recall.

    It makes no model call. Some outliers are normal: it exits 1 only when the newest run has
    shifted against the earlier ones.

    \b
    Example:
      backtest run --fresh && backtest drift
    """
    drift = check_drift(current_project(), window, z_threshold, reviewer)
    if as_json:
        print_json(drift)
    else:
        _show(drift)
    sys.exit(EXIT_NO if drift.drifted else 0)


def _show(drift: Drift) -> None:
    looked_at = f"the last {plural(drift.reviews, 'review')}, up to run {drift.newest_run}"
    say(f"{drift.reviewer}: {looked_at}\n")
    print_table(
        ("Dimension", "Mean", "Stdev", "By z-score", "By IQR", "Earlier", "Newest run"),
        (
            (
                *(name, amount(d.mean, name), amount(d.stdev, name)),
                *(len(d.anomalies_z), len(d.anomalies_iqr)),
                *(amount(d.before, name), amount(d.after, name) + " (shifted)" * d.shifted),
            )
            for name, d in drift.dimensions.items()
        ),
    )
    say()
    for name, dimension in drift.dimensions.items():
        flagged = {"z-score": dimension.anomalies_z, "IQR": dimension.anomalies_iqr}
        outliers = {a.review: a for found in flagged.values() for a in found}.values()
        for each in sorted(outliers, key=lambda outlier: -abs(outlier.z))[:MOST_LISTED]:
            methods = " and ".join(method for method, found in flagged.items() if each in found)
            say(
                f"Outlier by {methods}: Case {each.case} in run {each.run}, {name} "
                f"{amount(each.value, name)} where {amount(each.expected, name)} "
                f"is usual for its diff (z={each.z:.1f}): {each.review}"
            )
        if len(outliers) > MOST_LISTED:
            say(f"... and {len(outliers) - MOST_LISTED} more in {name}, which --json lists.")
    if unusual := drift.unusual_reviews:
        say(f"Unusual in some way: {unusual} of {plural(drift.reviews, 'review')}.")
    for note in drift.notes:
        say(note)
    say("\n".join(f"Drift: {alert}." for alert in drift.alerts) or drift.conclusion)
