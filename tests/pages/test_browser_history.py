"""The pages that set runs side by side, in a browser."""

import re

import pytest
from playwright.sync_api import expect

from review_backtest.deciding.compare import compare
from review_backtest.deciding.gate.gating import Gated
from review_backtest.deciding.gate.verdict import GateResult
from review_backtest.improving.edits import Edit
from review_backtest.improving.record import Group, Improvement
from review_backtest.improving.search import Candidate
from review_backtest.reports.publish import publish_gate
from review_backtest.runs.metrics import recall_of
from sample_runs import MARKUP, make_case, make_run, save_run
from scored import Shop

pytestmark = pytest.mark.browser


def save(site, day, outcomes, version="first", reviewer="team", cost=None, **fields):
    run = make_run(outcomes, f"2026-01-{day:02}-shop", reviewer, **fields)
    run.reviewer.version = version
    for case in run.cases:
        case.trials[0].usage.cost = cost
        case.trials[0].review = f"reviews/{reviewer}/{case.number}/{version}"
    return save_run(site.project, run)


def hits(caught, of):
    return ["detected"] * caught + ["missed"] * (of - caught)


def test_each_version_is_set_against_the_one_that_was_used_before_it(site, page, address):
    for day, version in enumerate(("first", "second", "first", "third"), 1):
        save(site, day, hits(1, 2), version)
    page.goto(f"{address}reviewers/team")
    expect(page.locator("#versions th code")).to_have_text(["third", "first", "second", "first"])
    edits = page.get_by_role("link", name="What changed").evaluate_all("x => x.map(a => a.search)")
    assert edits == ["?base=first&new=third", "?base=second&new=first", "?base=first&new=second"]


def test_the_picked_versions_are_compared(site, page, address):
    for day, version in enumerate(("first", "second", "third"), 1):
        save(site, day, hits(1, 2), version)
    page.goto(f"{address}reviewers/team")
    page.locator("#edit select[name=base]").select_option("first")
    page.locator("#edit select[name=new]").select_option("second")
    page.get_by_role("button", name="Compare their results").click()
    expect(page.locator("h1")).to_have_text("2026-01-02-shop against 2026-01-01-shop")


@pytest.mark.parametrize(
    "last",
    [
        {"outcomes": hits(3, 3), "selection": "--limit 3", "suite_version": "three"},
        {"outcomes": ["error"] * 14},
    ],
    ids=["a quick try", "a failed run"],
)
def test_whole_runs_make_the_trend_and_the_ranking(site, page, address, last):
    save(site, 1, hits(5, 14), reviewer="cheap", cost=0.0402)
    save(site, 2, hits(7, 14), cost=0.2)
    save(site, 3, hits(8, 14), cost=0.2)
    save(site, 4, **last)
    page.goto(f"{address}reviewers/team")
    expect(page.locator("#trend .path")).to_have_count(1)
    page.goto(address)
    page.get_by_role("link", name="Which should we use?").click()
    choice, ranking = page.locator("#choice"), page.locator("#ranking")
    expect(choice).to_contain_text("team caught 57% at $0.20 a review, and cheap 36% at $0.04")
    expect(choice).to_contain_text("does not show them equal")
    expect(ranking).to_contain_text("version first, 1 trial")
    expect(ranking).to_contain_text("no more than 10 points worse? Not enough evidence")
    expect(page.locator("#second-review")).to_contain_text("team and cheap")
    expect(page.locator("#against-cost circle")).to_have_count(2)
    assert not re.search(r"\d\.\d%|\$\d\.(\d|\d{3,})\b", ranking.inner_text())


def test_drift_counts_reviews_and_says_that_a_reverted_version_is_gone(site, page, address):
    def cases(factor):
        found = [make_case(number) for number in range(1, 21)]
        for case in found:
            usage, size = case.trials[0].usage, factor * (50 if case.number == 13 else 1)
            usage.input_tokens = usage.output_tokens = size * (1000 + case.number)
        return found

    save(site, 1, cases(1))
    save(site, 2, cases(3), "costly")
    page.goto(address)
    page.get_by_role("button", name="Check now").click()
    expect(page.locator("#drift .warning").first).to_contain_text("input tokens shifted")
    expect(page.locator("#drift summary")).to_have_text("2 of 40 reviews are unusual in some way")
    save(site, 3, cases(1))
    page.reload()
    expect(page.locator("#drift")).to_contain_text("costly, is no longer in use")
    expect(page.locator("#drift .warning")).to_have_count(0)


def test_a_gate_leads_to_both_sides_where_a_label_changes_its_verdict(site, page, address):
    Shop(site).fixed().record()
    site.configure(reviewers={"own": {"kind": "command", "run": "cat said", "files": ["said"]}})
    site.write({"said": "- shop/client.py:8: The retry delay never grows: no backoff.\n"})
    baseline = site.json("run")["id"]
    site.cli("label", 1, 1, "--match", "same")
    site.write({"said": "- shop/client.py:2: Something else.\n"})
    site.cli("gate", "--baseline", baseline, code=1)
    (gate,) = (path.stem for path in site.project.results.glob("gate/*.json"))
    for side, said in (("baseline", "never grows"), ("candidate", "Something else")):
        page.goto(f"{address}gate/{gate}#case-1")
        page.locator("#case-1").get_by_role("link", name=side, exact=True).click()
        expect(page.locator("#case-1-1-1")).to_contain_text(said)
    page.get_by_role("button", name="Same bug").first.click()
    expect(page.locator("#status")).to_contain_text("Saved")
    page.goto(f"{address}gate/{gate}")
    expect(page.locator(".verdict .figure")).to_have_text("✓ STABLE")


def test_a_damaged_gate_is_named(site, page, address):
    stem = publish_gate(site.project, Gated(GateResult(verdict="STABLE", reason="Fine.")))
    stem.with_suffix(".json").write_text("{")
    for path in ("", f"gate/{stem.name}"):
        page.goto(address + path)
        expect(page.locator(".warning")).to_contain_text(f"{stem.name}.json: not a gate's result")


def test_the_index_and_a_run_explain_their_words(site, page, address):
    run = save(site, 1, [make_case(1, seen="SKILL.md names it"), "missed"])
    page.goto(address)
    expect(page.locator(".reviewer")).to_contain_text("1 case given away")
    expect(page.locator("header")).to_contain_text("A version is a hash")
    page.get_by_role("link", name=run.id).click()
    expect(page.locator("#headline")).to_contain_text("0 of 1 past bug that its files do not give")
    expect(page.locator("#hot-spots")).to_have_count(0)


def test_the_index_leads_to_a_patch_and_its_evidence(site, page, address):
    before, after = make_run(hits(1, 4)), make_run(hits(3, 4))
    change = compare(before, after)
    held_out = Group(
        before=recall_of(before.cases),
        after=recall_of(after.cases),
        gain_shown=False,
        **change.model_dump(include={"interval", "p_value", "cases"}),
        change=change.recall_change,
    )
    edit = Edit(action="add", file="SKILL.md", text=MARKUP, why=MARKUP, aimed_at=(7,))
    record = Improvement(
        reviewer="team",
        learned_cases=[7],
        held_out_cases=[1, 2],
        seen_cases={},
        edits=[Candidate(edit=edit, cycle=1), Candidate(edit=edit, cycle=1, kept=False)],
        patch=f"--- a/SKILL.md\n+++ b/SKILL.md\n@@ -1 +1,2 @@\n Review.\n+{MARKUP}\n",
        conclusion="Chance could explain it.",
        verdict="not shown",
        held_out=held_out,
    )
    site.write({"backtest/results/improve/2026-01-05-team.json": record.model_dump_json()})
    page.set_viewport_size({"width": 390, "height": 740})
    page.goto(address)
    page.locator("#improvements").get_by_role("link").click()
    expect(page.locator("#conclusion")).to_have_text("no gain is shown Chance could explain it.")
    expect(page.locator("#final-test")).to_contain_text(re.compile("25%.*75%.*Bug number 3", re.S))
    expect(page.locator("#patch ins")).to_have_text(f"+{MARKUP}")
    expect(page.locator("#edits")).to_contain_text("1 dropped")
    assert page.evaluate("[document.images.length, document.body.scrollWidth]") == [0, 390]
