import base64
import gzip
import json
import random
import re
from html import unescape

import pytest

from helpers import write
from review_backtest.api import PublishedRun
from review_backtest.cli.compare import show_transitions
from review_backtest.cli.summary import show_run
from review_backtest.deciding.compare import compare
from review_backtest.deciding.gate.checks import Check
from review_backtest.deciding.gate.explaining import explain_regressions
from review_backtest.deciding.gate.rules import rules_from
from review_backtest.deciding.gate.sampling import Sample
from review_backtest.deciding.gate.verdict import GateResult, weigh
from review_backtest.deciding.ranking import rank
from review_backtest.model.identity import Change
from review_backtest.model.records import ScoredFinding, Trial
from review_backtest.model.run import Coverage, HotSpot, LiveDefect, ReviewerInfo, Sighting
from review_backtest.reports import evidence
from review_backtest.reports.decisions import gate_markdown
from review_backtest.reports.diffs import Note, show_diff
from review_backtest.reports.edits import reviewer_edit
from review_backtest.reports.evidence import clones_of
from review_backtest.reports.highlight import highlight, prose
from review_backtest.reports.pages import comparison_page, gate_page, ranking_page, run_page
from review_backtest.reports.results import results_markdown
from review_backtest.reports.sarif import live_defects_sarif, sarif_names
from review_backtest.reports.wording import cost
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.runs.metrics import change_since
from review_backtest.scoring.trials import add_commits
from review_backtest.support.errors import FileError
from review_backtest.support.usage import Usage
from sample_runs import BUG, MARKUP, Page, make_case, make_run, run_full_of_markup


def gate_of(base, new):
    sample = Sample(base, new, rules_from({}), 1)
    sample.complete(lambda *_: (base, new))
    return weigh(sample)


def test_the_first_screen_gives_each_figure_with_its_doubt():
    before = make_run(["missed"] * 4, "2026-01-01-shop")
    run = make_run(["detected", "detected", "partial", make_case(4, "missed", unsure=True)])
    run.previous = change_since(before, run)
    page = Page(run_page(run, [before]))
    assert "50% 95% interval 15% to 85%" in page.text("recall")
    assert "provisional" in page.text("recall")
    assert re.findall(r"Bug number (\d)", page.text("misses")) == ["3", "4"]
    assert "recall could be 50% to 75%" in page.text("recall")
    assert "67% chance level 20%" in page.text("validation")
    assert "0.5 unvalidated findings a review, of 2.0" in page.text("noise")
    assert "unknown" in page.text("cost")
    assert "+50 points" in page.text("change")


def test_errors_come_first_and_leave_no_band():
    page = Page(run_page(make_run(["detected", "error"], warnings=["It stopped early."]), []))
    assert "it leaves out 1 failed review" in page.text("headline")
    assert page.text().index("1 trial ended in an error") < page.text().index("of known bugs")
    assert "It stopped early." in page.text()
    assert "good for deployment" not in page.text()
    assert "excellent" not in page.text()
    assert "The reviewer crashed." in page.text("case-2")


def test_seen_cases_are_told_apart():
    run = make_run([make_case(1, seen="SKILL.md names it"), "missed"])
    assert re.search(" 0% 95%.*give away 1 case.*100%", Page(run_page(run, [])).text("recall"))


@pytest.mark.parametrize("cases", [[], ["error"], [make_case(1, kind="clean", fix_commit=None)]])
def test_a_run_with_no_recall_shows_none(cases):
    assert "bugs n/a" in Page(run_page(make_run(cases), [make_run(cases)])).text("recall")


def test_the_trend_joins_only_runs_that_were_measured_alike():
    earlier = [
        make_run(["detected"], "2026-01-03-shop", suite_version="fewer"),
        make_run(["detected", "error"], "2026-01-02-shop"),
        make_run(["missed", "missed"], "2026-01-01-shop"),
    ]
    page = Page(run_page(make_run(["detected", "missed"], "2026-01-04-shop"), iter(earlier)))
    points = [(a["cy"], a.get("class")) for tag, a in page.elements if tag == "circle"]
    assert points == [("100.0%", None), ("0.0%", "hollow"), ("0.0%", "hollow"), ("50.0%", None)]
    assert page.values("class").count("path") == 1


def test_a_case_holds_its_evidence():
    text = Page(run_page(make_run(["detected"]), [])).text("case-1")
    assert re.search(r"\+ sleep\(1\) Finding 1 .*never grows.* the known bug.* send\(\)", text)
    assert "sleep(delay * 2**attempt)" in text
    assert "Shares the words wait and grow." in text
    assert "src/retry.py:300 outside the lines shown" in text
    assert "cccccccccc Close the socket" in text


@pytest.mark.parametrize(
    ("path", "line", "end", "under"),
    [
        ("a.py", 11, None, 11),
        ("a.py", 2, 11, 11),
        ("a.py", 12, 10**12, 13),
        ("a.py", 12, 3, 12),
        ("a.py", 14, None, None),
        ("a.py", None, None, None),
        ("b.py", 11, None, None),
    ],
)
def test_a_finding_is_pinned_only_to_a_line_that_it_cites(path, line, end, under):
    note = Note("n", "", 1, ScoredFinding(path=path, line=line, end_line=end, text="x"), False)
    (file,) = show_diff(BUG.format(path="a.py"), [note]).files
    pinned = [re.findall(r'data-n="(\d+)"', lines)[-1] for lines, notes in file.stretches if notes]
    assert pinned == ([str(under)] if under else [])
    assert note.pinned == bool(under)


def test_the_files_that_the_fix_mended_come_first():
    case = make_case(1)
    case.bug_diff = f"{BUG.format(path='CHANGES')}\n{case.bug_diff}"
    text = Page(run_page(make_run([case]), [])).text("case-1")
    assert text.index("src/retry.py @@") < text.index("CHANGES @@")


def test_a_cut_diff_says_so():
    case = make_case(1)
    case.bug_diff += "\n[1,200 more lines are not shown]"
    assert "1,200 more lines are not shown" in Page(run_page(make_run([case]), [])).text()


@pytest.mark.parametrize("path", ["a.py", "a.c", "a.html", "a.md", "a.robot", "Makefile", "a.zzz"])
def test_highlighting_keeps_every_line_as_it_is(path):
    rng = random.Random(path)
    pieces = [*"\"'`<>&#\\\t\f é", '"""', "/*", "*/", "if ", "x(", "42", "<script>", "\ufeff"]
    for _ in range(40):
        lines = ["".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(rng.randrange(6))]
        shown = [re.sub(r'<i class="\w">|</i>', "", line) for line in highlight(lines, path)]
        assert "<" not in "".join(shown)
        assert list(map(unescape, shown)) == lines


def test_code_is_highlighted_and_prose_has_no_markup_but_code():
    assert highlight(["return 1"], "a.py") == ['<i class="k">return</i> <i class="n">1</i>']
    assert prose("`a<b` [x](y) __init__") == "<code>a&lt;b</code> [x](y) __init__"


def pages_full_of_markup():
    base, new = run_full_of_markup(), run_full_of_markup("missed")
    gate = gate_of(base, new)
    gate.baseline = gate.candidate = gate.reason = MARKUP
    yield run_page(new, [base])
    yield comparison_page(compare(base, new), base, new)
    yield gate_page(gate, (base, new))
    new.reviewer.name = "other"
    yield ranking_page(rank([base, new]), [base, new])


def test_other_peoples_text_stays_text_and_no_page_needs_another_file():
    for page in map(Page, pages_full_of_markup()):
        tags, ids = [tag for tag, _ in page.elements], page.values("id")
        assert tags.count("script") == 1
        assert not page.values("src") + page.values("onerror")
        saved = filter(
            re.compile(r"(\.\./)?[\w-]+\.html(#case-\d)?").fullmatch, page.values("href")
        )
        assert len(ids) == len(set(ids))
        assert set(page.values("href")) <= {"data:,", *saved, *(f"#{name}" for name in ids)}
        assert page.values("content")[0].startswith("default-src 'none'; script-src 'sha256-")
        for name in ("title", "path", "text", "bug_subject", "fix_subject", "forward_subject"):
            assert f"{name}:{MARKUP}" in page.text()


def test_a_long_page_packs_the_caught_cases_and_loses_none(monkeypatch):
    monkeypatch.setattr(evidence, "INLINE_CHARACTERS", 1)
    monkeypatch.setattr(evidence, "COLOURED_CHARACTERS", 1)
    page = Page(run_page(make_run(["detected", "missed"]), []))
    (packed,) = page.values("data-packed")
    unpacked = Page(gzip.decompress(base64.b64decode(packed)).decode()).text()
    assert "never grows (2)" in page.text()
    assert "never grows (1)" in unpacked
    assert "Syntax colours are left out" in unpacked


def test_a_comparison_lists_regressions_first_and_keeps_a_removed_case_apart():
    base = make_run(["detected", "detected", make_case(3, bug_commit="b" * 40, title="Gone")])
    new = make_run(["detected", "missed", "missed"], "2026-01-03-shop")
    page = Page(comparison_page(compare(base, new), base, new))
    assert page.values("data-tags") == ["regression", "stable", "new", "removed"]
    assert "NO_CLEAR_CHANGE" in page.text()
    assert "Gone" in page.text("removed-3")
    assert re.search("base . detected.*new . missed", page.text("case-2"))


def test_a_gate_shows_its_checks_and_the_confirming_trials():
    base, new = make_run(["detected"]), make_run(["missed"])
    page = Page(gate_page(gate_of(base, new), (base, new)))
    assert "UNSTABLE" in page.text()
    assert "regressions✕ BLOCK" in page.text()
    assert re.search("baseline ✓✓✓✓ 4/4 candidate ✕✕✕✕ 0/4", page.text("case-1"))


def test_a_gate_with_no_baseline_says_why():
    result = GateResult(verdict="BASELINE_UNAVAILABLE", reason="No baseline: no such ref.")
    assert "no such ref" in Page(gate_page(result, None)).text()


def test_the_ranking_has_a_grid_of_cases_by_reviewer():
    runs = [make_run(["missed", "missed"], reviewer="quick"), make_run(["detected", "missed"])]
    page = Page(ranking_page(rank(runs), runs))
    assert "1✓✕ 2✕✕" in page.text("grid")
    assert "From the top: team, quick" in page.text("grid")
    assert page.values("data-tags") == ["detected missed disputed", "missed"]


def test_a_run_of_several_reviewers_writes_each_page_and_their_ranking(site):
    site.repo.commit("Start", {"a.py": "def half(n):\n    return n / 2\n"})
    bug = site.repo.commit("Tidy", {"a.py": "def half(n):\n    return n / 0\n"})
    site.add_case("Halving crashes", bug, description="half divides by zero.")
    site.write({f"saved/{bug}.md": "- a.py:2: half divides by zero, and crashes.\n"})
    site.configure(reviewers={name: {"kind": "recorded", "folder": "saved"} for name in "ab"})
    said = site.cli("run", "--reviewer", "a", "--reviewer", "b").stdout
    (ranking,) = site.project.results.glob("ranking/*.html")
    assert f"ranking/{ranking.name}" in said
    assert "From the top: a, b" in Page(ranking.read_text()).text("grid")
    pages = [Page(path.read_text()) for path in site.project.results.glob("*.html")]
    assert ["n / 0 Finding 1" in page.text("case-1") for page in pages] == [True, True]


def test_each_trial_has_its_own_square_and_verdict():
    case = make_case(1)
    case.trials += [Trial(number=2, outcome="missed", notes="The review has no findings.")]
    page = Page(run_page(make_run([case], trials=2), []))
    assert "1✓✕" in page.text("grid")
    assert "trial 2 ✕ missed The review has no findings." in page.text("case-1")
    assert page.values("data-tags") == ["detected missed flaky"]


def test_trials_that_said_the_same_are_shown_once():
    case = make_case(1)
    case.trials += [case.trials[0].model_copy(update={"number": 2, "review": "reviews/again"})]
    page = Page(run_page(make_run([case], trials=2), []))
    assert "trials 1, 2 ✓ detected" in page.text()
    assert page.text().count("The socket is never closed.") == 1
    assert "reviews/again" in page.text()


def test_a_warning_about_a_review_reaches_the_first_screen():
    case = make_case(1)
    case.trials[0].warnings = ["The review was cut short."]
    page = Page(run_page(make_run([case]), []))
    assert page.text().index("see the reviews of 1 case") < page.text().index("of known bugs")
    assert page.values("data-tags") == ["detected warning"]


def test_a_teams_templates_override_and_extend_the_built_in_ones(tmp_path):
    run = '{% extends "built-in/page/run.html.j2" %}\r\n{% block footer %}Ask {{ run.target }}'
    files = {"run.html.j2": "\ufeff" + run + "{% endblock %}", "custom.css": "h1 { color: teal }"}
    write(tmp_path / "page", files)
    html = run_page(make_run(["detected"], target="<b>"), [], tmp_path)
    assert html.startswith("<!doctype html>")
    assert "<footer>Ask &lt;b&gt;</footer>" in html
    assert "h1 { color: teal }" in html


@pytest.mark.parametrize("name", ["run.html.j2", "case.html.j2", "custom.css", "script.js"])
@pytest.mark.parametrize("fault", ["{{ nothing.here }}", "{% if %}"])
def test_a_fault_in_an_override_is_reported_with_its_line(tmp_path, name, fault):
    write(tmp_path / "page", {name: f"\n{fault}"})
    with pytest.raises(FileError, match=f"{name}:2: .*Correct the template"):
        run_page(make_run(["detected"]), [], tmp_path)


CHECK = "    if count > limit:\n        return None\n"


@pytest.mark.parametrize(
    ("after", "fixed", "marked"),
    [
        ("    use(count - 1)\n", "    use(count)\n", ["+    use(count - 1)"]),
        ("    use(count)\n", f"{CHECK}    use(count)\n", ["-    if count > limit:"]),
        ("    use(count)\n", "    use(count)\n    log(count)\n", []),
    ],
    ids=["rewritten", "put back", "only added to"],
)
def test_only_lines_that_the_fix_changed_are_marked(site, after, fixed, marked):
    def source(body, above=""):
        return {"a.py": f"{above}def first():\n    use(count - 1)\n\n\ndef second():\n{body}"}

    site.repo.commit("Start", source(CHECK))
    bug = site.repo.commit("Simplify", source(after))
    site.repo.commit("Move it down", source(after, "import os\n" * 30))
    fix = site.repo.commit("Fix", source(fixed, "import os\n" * 30))
    case = make_case(1, bug_commit=bug, fix_commit=fix, change=Change(bug))
    add_commits(site.history, case)
    lines = re.findall(r'buggy">(.*?)</(?:ins|del|span)>', run_page(make_run([case]), []))
    assert [unescape(re.sub("<.*?>", "", line)) for line in lines] == marked


def test_an_unsure_case_names_its_finding_whole():
    case = make_case(1, "missed", unsure=True)
    found = case.trials[0].findings[0]
    found.title, found.text = "The wait!", "The wait! macro never grows."
    run = make_run([case])
    assert "In doubt: finding 1, “The wait! macro never" in Page(run_page(run, [])).text("case-1")
    assert "The wait! macro never grows" in results_markdown(run).replace("\\", "")


def test_a_change_of_several_commits_is_named_as_such():
    run = make_run([make_case(1, change=Change("a" * 40, "b" * 40, pull_request=12))])
    for text in (Page(run_page(run, [])).text("case-1"), results_markdown(run)):
        assert "bbbbbbbbbb..aaaaaaaaaa" in text
        assert "pull request #12" in text


def test_charts_with_nothing_to_show_are_left_out(site):
    site.repo.commit("Start", {"src/deep/retry.py": "X = 1\n"})

    def reports(*folders, cases):
        spots = [HotSpot(folder=x, bugs=1, commits=0, recall=0, risk=1) for x in folders]
        run = make_run(
            [make_case(n, "missed", pattern_type=f"p{n % 2}") for n in range(cases)],
            hot_spots=spots,
        )
        page = Page(run_page(run, [], clones=clones_of(site.project)))
        return page.text(), results_markdown(run, clones=clones_of(site.project))

    for text in reports(".", "gone", cases=9):
        assert not re.search(r"Hot spots|Pattern type\W*Cases|Recall across runs", text)
    for text in reports("src/deep", "gone", cases=10):
        assert re.search("(?s)Pattern type.*Hot spots.*src/deep", text)
        assert "gone" not in text


def test_a_gate_explains_a_block_and_shows_the_clean_cases_behind_it():
    def side(outcome, cost):
        cases = [make_case(n, "missed", kind="clean", fix_commit=None) for n in range(2, 14)]
        for case in cases:
            case.trials[0].outcome, case.trials[0].usage.cost = outcome, cost
        return make_run([make_case(1), *cases])

    base, new = side("quiet", 0.22), side("false_alarm", 0.6)
    page = Page(gate_page(gate_of(base, new), (base, new)))
    assert re.search(r"\$0.60, up from \$0.22.*Case 2 \(clean\).*Next:", page.text("check-cost"))
    assert re.search("baseline . quiet.*candidate . false alarm", page.text("case-2"))


def test_a_comparison_of_runs_that_share_no_case_says_so():
    base, new = make_run(["detected"]), make_run([make_case(1, bug_commit="b" * 40)])
    assert "NOTHING_COMPARED" in Page(comparison_page(compare(base, new), base, new)).text()


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_a_huge_file_of_the_reviewer_is_only_named(site, end):
    site.configure(reviewers={"own": {"kind": "command", "run": "true", "files": ["rules"]}})
    sides = []
    for seed in range(2):
        lines = map(str, random.Random(seed).choices(range(200), k=200_000))
        site.write({"rules/huge.txt": end.join(lines), "rules/small.txt": f"Rule {seed}\n"})
        snapshot = take_snapshot(site.project, "own")
        snapshot.save(site.project)
        sides.append(ReviewerInfo(name="own", version=snapshot.version))
    edit = reviewer_edit(site.project, *sides)
    assert [file.path for file in edit.diff.files] == ["rules/small.txt"]
    assert edit.unshown == ("rules/huge.txt",)


@pytest.mark.parametrize(
    ("outcome", "stopped", "is_whole"),
    [("missed", None, True), ("error", None, False), ("missed", "over the limit", False)],
)
def test_a_scan_succeeds_only_if_every_review_was_made(outcome, stopped, is_whole):
    run = make_run([outcome], live_defects=[], stopped=stopped)
    (scan,) = json.loads(live_defects_sarif(run))["runs"]
    assert scan["invocations"][0]["executionSuccessful"] == is_whole
    assert ("None was found" in results_markdown(run)) == is_whole


def test_the_sarif_has_what_code_scanning_requires():
    log = json.loads(live_defects_sarif(make_run(["missed"], live_defects=[])))
    (rule,) = log["runs"][0]["tool"]["driver"]["rules"]
    assert log["$schema"].endswith("sarif-2.1.0.json")
    assert all(rule[part]["text"] for part in ("shortDescription", "fullDescription", "help"))


def test_a_page_and_a_results_file_open_with_the_same_five_sentences():
    cases = [make_case(n, "detected" if n <= 14 else "missed") for n in range(1, 21)]
    for case in cases:
        case.trials[0].usage.cost, case.trials[0].usage.seconds = 0.2, 45
    run = make_run(cases)
    told = results_markdown(run).split("\n\n")[1].splitlines()
    assert " ".join(told) == Page(run_page(run, [])).text("headline")
    caught, besides, noise, cost, step = told
    assert re.search(r"14 of 20 past bugs \(70%\).*48% to 85%.*no judge has checked", caught)
    assert "26 other concerns, and later commits addressed 20" in besides
    assert "0.3 comments" in noise and "$0.20" in cost and "set up a judge" in step


def test_the_parts_of_a_suite_are_shown_wherever_a_run_is(site, capsys):
    def case(number):
        is_large, fields = number > 5, {"code_is_gone": number == 1}
        fields |= {"change": Change(f"{number:040x}", repository="web" if is_large else "api")}
        fields |= {"severity": "minor" if number == 11 else "critical" if is_large else "important"}
        return make_case(
            number, "missed" if is_large else "detected", diff_lines=number * 20, **fields
        )

    period = {"since": "2026-01-01", "until": "2026-06-30", "left_out": {"no culprit": 29}}
    run = make_run(map(case, range(1, 12)), coverage=[Coverage(fixes=40, cases=11, **period)])
    show_run(site.project, PublishedRun(run, []), with_cases=True)
    for text in (Page(run_page(run, [])).text(), results_markdown(run), capsys.readouterr().out):
        for group in ("web", "101 to 500 lines", "critical"):
            assert re.search(rf"{group}\W*(5\W*0%|0% of 5)", text)
        assert "0% of 1 minor bug caught" in text and "11 of the 40 fixes" in text
        assert "code is gone, though the bug still counts, in Case 1." in text
    assert [run.rows()[0][name] for name in ("repository", "code_is_gone")] == ["api", True]


def test_each_repository_has_a_sarif_file_of_its_own():
    seen = [Sighting(reviewer="team", case=1, trial=1, finding=1, key="k")]
    defect = LiveDefect(text="It leaks.", path="a.py", repository="web", sightings=seen)
    run = make_run(["missed"], live_defects=[defect])
    found = {
        name: len(json.loads(live_defects_sarif(run, repository))["runs"][0]["results"])
        for repository, name in sarif_names(run).items()
    }
    assert found == {f"{run.id}.sarif": 0, f"{run.id}.web.sarif": 1}


def test_a_comparison_tells_whether_defects_found_changed():
    base, new = make_run(["detected"] * 8), make_run(["detected"] * 8, "2026-01-03-shop")
    for run, count in ((base, 3), (new, 1)):
        for case in run.cases:
            case.trials[0].defects_found = count
    told = Page(comparison_page(compare(base, new), base, new)).text("defects")
    assert re.search(r"3.00 to 1.00 a review on 8 changes: clearly fewer", told)


def test_a_seen_case_is_neither_plainly_fixed_nor_a_minor_bug_caught(capsys):
    seen = {"seen": "SKILL.md repeats its learning"}
    minor = [make_case(3, severity="minor", **seen), make_case(4, "missed", severity="minor")]
    base, new = make_run(["missed", "missed"]), make_run([make_case(1, **seen), "detected", *minor])
    show_transitions(compare(base, new).cases)
    assert "Cases: 1 fixed (seen), 1 fixed\n" in capsys.readouterr().out
    assert gate_markdown(gate_of(base, new)).count("| fixed (seen) |") == 1
    assert (new.summary.minor.cases, new.summary.minor.recall) == (1, 0)


def test_a_limit_on_a_share_is_never_over_the_whole():
    run = make_run(["detected", *(make_case(n, "false_alarm", kind="clean") for n in (2, 3))])
    limits = {check.metric: check.threshold for check in gate_of(run, run).checks}
    assert limits["false_alarms"] == "at most 100%"


def test_each_repository_is_named_with_its_own_commit():
    case = make_case(1, change=Change(BUG, repository="web"))
    run = make_run([case], repository_tips={"web": "b" * 40})
    for text in (results_markdown(run), Page(run_page(run, [])).text()):
        assert "web at commit bbbbbbbbbb" in text and "shop at commit" not in text


def test_a_lost_case_that_the_baseline_had_seen_shows_both_rates():
    base, new = make_run([make_case(1, seen="It names the fix")]), make_run(["missed"])
    check = Check(metric="regressions", kind="blocking", status="BLOCK", threshold="at most 0")
    explain_regressions(check, [(base.cases[0], new.cases[0])], None, share_history=False)
    assert [(x.baseline, x.value) for x in check.evidence] == [("100%", "0%")]


@pytest.mark.parametrize(("web", "differs"), [("b", False), ("c", True)])
def test_a_run_of_fewer_repositories_did_not_see_another_history(web, differs):
    whole = make_run(["detected"], repository_tips={"api": "a" * 40, "web": "b" * 40})
    part = make_run(["detected"], repository_tips={"web": web * 40})
    assert any("different histories" in x for x in compare(whole, part).warnings) == differs


def test_new_reviews_include_those_that_were_paid_for_and_failed():
    run = make_run(["detected", "error", "error", "error"])
    paid, stored, never_begun = (case.trials[0] for case in run.cases[1:])
    for trial in (paid, stored, never_begun):
        trial.error, trial.review, trial.usage = "It failed.", None, Usage()
    paid.usage = Usage(cost=0.5)
    stored.review, stored.reused = "reviews/unreadable", True
    assert cost(run).startswith("2 new (1 failed), 0 from the store")
