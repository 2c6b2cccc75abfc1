import yaml

from helpers import Site
from review_backtest.model.records import CaseResult
from review_backtest.model.run import ReviewerInfo, Run
from review_backtest.project.casefile import read_cases
from sample_runs import make_case

OUTCOMES = {"d": "detected", "m": "missed", "p": "partial", "e": "error"}


def add_bug(site, name, **fields):
    bug = site.repo.commit("Add", {f"{name}.py": "x = 1\n"})
    fix = site.repo.commit("Fix", {f"{name}.py": "x = 2\n"})
    site.add_case(f"Wrong {name}", bug[:8], fix[:8], f"The {name} is: off by one.", **fields)
    return bug, fix


def save_run(site, version, outcomes, reviewer="team"):
    cases = [
        CaseResult(
            number=1,
            bug_commit=bug,
            fix_commit=fix,
            trials=[make_case(1, OUTCOMES[letter]).trials[0] for letter in letters],
        )
        for (bug, fix), letters in outcomes.items()
    ]
    info = ReviewerInfo(name=reviewer, version=version)
    run = Run(reviewer=info, scorer_version=1, suite_version="", history_tip="", cases=cases)
    day = len(list(site.project.results.glob("*"))) + 1
    site.write({f"backtest/results/2026-01-{day:02}-shop.json": run.model_dump_json()})


def suggested(site):
    return [x["number"] for x in site.json("cases")["cases"] if x["always_caught"]]


def test_retiring_is_suggested_after_three_versions_that_always_caught_a_case(site):
    easy, flaky, unread = (add_bug(site, name) for name in ("easy", "flaky", "unread"))
    retired = add_bug(site, "retired", status="retired")
    caught = dict.fromkeys((easy, flaky, unread, retired), "dd")
    save_run(site, "v0", {easy: "m"})
    save_run(site, "v1", caught | {flaky: "dp"})
    save_run(site, "v2", caught | {unread: "e"})
    save_run(site, "v2", {easy: "d"})
    assert suggested(site) == [] and "always caught" not in site.cli("cases").stdout
    save_run(site, "v9", {easy: "m"}, reviewer="other")
    save_run(site, "v3", caught)
    before = site.read("backtest/test-cases.md")
    assert suggested(site) == [1] and "always caught Case 1." in site.cli("cases").stdout
    assert site.read("backtest/test-cases.md") == before
    save_run(site, "v3", {easy: "m"})
    assert suggested(site) == []


def test_the_register_round_trips_through_import(site, tmp_path):
    key = add_bug(site, "total")
    site.add_case("Still open", key[0], None, "No check of the type.")
    save_run(site, "v1", {key: "m"})
    assert "2 up-to-date files" in site.cli("cases", "--register", "bugs/all").stdout
    entry = yaml.safe_load(site.read("bugs/all/REG-001.yaml"))
    assert entry["prevention"]["review"] == "missed"
    again = site.json("import", "bugs/all")
    assert (again["added"], len(again["present"]), again["skipped"]) == ([], 2, [])

    other = Site(tmp_path / "other")
    other.configure(repository=str(site.repo.root))
    other.cli("import", site.root / "bugs")

    def essentials(where):
        cases = read_cases(where.project.cases_file)
        return [(x.title, x.description, x.bug_commit[:8], (x.fix_commit or "")[:8]) for x in cases]

    assert essentials(other) == essentials(site)


def test_the_register_needs_a_folder(site):
    add_bug(site, "total")
    site.write({"bugs.yaml": "ours"})
    assert "a folder" in site.cli("cases", "--register", "bugs.yaml", code=2).stderr
    assert site.read("bugs.yaml") == "ours"
