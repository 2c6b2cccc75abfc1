"""Self-contained HTML pages."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from markupsafe import Markup

from review_backtest.deciding import measures
from review_backtest.deciding.compare import Comparison
from review_backtest.deciding.gate.explaining import margin_sentence
from review_backtest.deciding.gate.verdict import GateResult
from review_backtest.deciding.ranking import Standing, choose
from review_backtest.improving.record import Improvement
from review_backtest.model.run import Run
from review_backtest.project.templating import render
from review_backtest.reports import wording
from review_backtest.reports.case_rows import (
    Row,
    case_row,
    change_rows,
    on_the_change_of,
    tag_counts,
)
from review_backtest.reports.decisions import (
    defects_change,
    recall_change,
    reviews_used,
    spending,
    why_no_verdict,
)
from review_backtest.reports.diffs import show_diff
from review_backtest.reports.edits import ReviewerEdit
from review_backtest.reports.evidence import Clones, add_evidence, no_clones
from review_backtest.reports.headline import headline
from review_backtest.reports.highlight import prose
from review_backtest.reports.links import IN_A_SUBFOLDER, SERVED, Links
from review_backtest.reports.results import charts
from review_backtest.reports.trend import trend

_SIDES = ("baseline", "candidate")
_FILE_HEADER = re.compile(
    r"(?m)^--- .*\n\+\+\+ b/([^\t\n]*).*(?=\n@@ )"
)  # of a patch without git's


def run_page(
    run: Run,
    earlier: Iterable[Run],
    overrides: Path | None = None,
    served_at: str | None = None,
    *,
    clones: Clones = no_clones,
    relabelled: int | None = None,
    rankings: Sequence[Sequence[str]] = (),
    questions: int = 0,
    audited: int = 0,
) -> str:
    """`earlier` is the reviewer's other runs, newest first. A served page can save labels.

    It links to the `rankings` that it is in, and to the queue of its unsure `questions`.
    With the number of a case that was `relabelled`, it has only what that changes: the figures,
    and the rows of the cases on its change.
    """
    links, noise = SERVED if served_at else Links(), measures.MEASURES["noise"]
    rows = [case_row([case]) for case in run.cases]
    for row in rows if served_at else ():
        row.address = f"{served_at}/cases/{row.case.number}"
    if relabelled is None:
        add_evidence(rows, overrides, links, clones, served_at)
    return page(
        "run",
        overrides,
        rows,
        served_at,
        links=links,
        run=run,
        trend=trend([run, *earlier]),
        noise=noise.value(noise.parts(run.cases)),
        rankings=rankings,
        questions=questions,
        audited=audited,
        figures_only=relabelled is not None,
        listed=rows if relabelled is None else on_the_change_of(rows, relabelled),
        headline=headline(run),
        **vars(charts(run, clones)),
    )


def comparison_page(
    comparison: Comparison,
    base: Run,
    new: Run,
    overrides: Path | None = None,
    *,
    links: Links = IN_A_SUBFOLDER,
    clones: Clones = no_clones,
    edit: ReviewerEdit | None = None,
) -> str:
    rows = change_rows(comparison.cases, base, new, ("base", "new"))
    add_evidence(rows, overrides, links, clones)
    return page(
        "comparison",
        overrides,
        rows,
        links=links,
        comparison=comparison,
        change=recall_change(comparison),
        defects=defects_change(comparison),
        why_no_verdict=why_no_verdict(comparison),
        margin=comparison.margin and margin_sentence(comparison.margin),
        base=base,
        new=new,
        edit=edit,
    )


def gate_page(
    result: GateResult,
    runs: tuple[Run, Run] | None,
    overrides: Path | None = None,
    *,
    links: Links = IN_A_SUBFOLDER,
    clones: Clones = no_clones,
    edit: ReviewerEdit | None = None,
    saved: GateResult | None = None,
    name: str = "",
) -> str:
    """`saved` is the result as the gate gave it, where `result` was weighed again since."""
    rows = []
    if runs:
        ids = [result.baseline_side and result.baseline_side.run, result.run]
        if links.served:  # it has a page for each side, with all of its trials
            ids = [f"{name}-{side}" for side in _SIDES]
        base, new = (x.model_copy(update={"id": id or ""}) for x, id in zip(runs, ids, strict=True))
        rows = change_rows(result.cases, base, new, _SIDES)
    add_evidence(rows, overrides, links, clones)
    return page(
        "gate",
        overrides,
        rows,
        links=links,
        gate=result,
        saved=saved or result,
        name=name,
        margin=result.margin and margin_sentence(result.margin),
        reviews_used=reviews_used(result),
        spent=spending(result),
        edit=edit,
    )


def ranking_page(
    places: Sequence[Standing],
    runs: Sequence[Run],
    overrides: Path | None = None,
    *,
    links: Links = IN_A_SUBFOLDER,
    clones: Clones = no_clones,
) -> str:
    """Several reviewers' runs of the same suite."""
    by_name = {run.reviewer.name: run for run in runs}
    ranked = [by_name[place.reviewer] for place in places]
    rows = [case_row(cases, ranked) for cases in zip(*(run.cases for run in ranked), strict=True)]
    add_evidence(rows, overrides, links, clones)
    return page(
        "ranking", overrides, rows, links=links, places=places, runs=ranked, choice=choose(places)
    )


def improvement_page(
    improvement: Improvement, overrides: Path | None = None, *, links: Links = IN_A_SUBFOLDER
) -> str:
    patch = show_diff(_FILE_HEADER.sub(r"diff --git a/\1 b/\1", improvement.patch))
    return page("improvement", overrides, links=links, improvement=improvement, patch=patch)


def page(
    template: str,
    overrides: Path | None,
    rows: Sequence[Row] = (),
    served_at: str | None = None,
    *,
    links: Links = SERVED,
    **values: object,
) -> str:
    """Fill `page/<template>.html.j2`. Its policy lets only the page's own script run."""
    script = render("page/script.js", overrides)
    return render(
        f"page/{template}.html.j2",
        overrides,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        served_at=served_at or ("/" if links.served else None),
        links=links,
        rows=rows,
        tags=tag_counts(rows),
        outcomes={outcome for row in rows for side in row.sides for outcome in side.outcomes},
        prose=prose,
        margin_sentence=margin_sentence,
        say=wording,
        show=measures.show,
        units={key: measure.unit for key, measure in measures.MEASURES.items()},
        **values,
    )
