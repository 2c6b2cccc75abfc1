"""A case whose change is a whole pull request."""

import pytest

from review_backtest.cases.checks import resolve_case
from review_backtest.git.pull_requests import pull_request_of
from review_backtest.project.casefile import read_cases

CODE = "def fits(count, limit):\n    return count {} limit\n"
FIX = "Fix refusing a full cart"
MERGES = {
    "github": "Merge pull request #{n} from a/b\n\n{title}\n\n{body}",
    "titled": "{title} (#{n})\n\n{body}",
    "gitlab": "Merge branch 'b' into 'main'\n\n{title}\n\n{body}\n\nSee merge request a/shop!{n}",
}


def merge(repo, number, title, commits, body="", style="github", into="main"):
    """Land commits, given as (message, files), while `into` moves on. Returns their hashes."""
    repo.git("checkout", "-qb", f"b{number}", into)
    shas = [repo.commit(*commit) for commit in commits]
    repo.git("checkout", "-q", into)
    repo.commit("Notes", {f"docs/{number}.md": "Meanwhile\n"})
    message = MERGES[style].format(n=number, title=title, body=body)
    repo.git("merge", "--no-ff", "-m", message, f"b{number}")
    return shas


def limits(repo, last=None, **options):
    rates = last or {"rates.py": "".join(f"rate_{n} = {n}\n" for n in range(12))}
    commits = [("Add fits", {"a.py": CODE.format("<")}), ("Add rates", rates)]
    return merge(repo, 12, "Limit carts", commits, **options)


def mend(repo):
    return merge(repo, 34, FIX, [(FIX, {"a.py": CODE.format("<=")})])[0]


@pytest.fixture
def start(site):
    return site.repo.commit("Start", {"README.md": "Shop\n"})


def changes(site):
    cases = read_cases(site.project.cases_file)
    return [resolve_case(site.history, case, cases).change for case in cases]


@pytest.mark.parametrize("style", MERGES)
def test_mine_takes_the_pull_request_as_it_was_reviewed(site, start, style):
    bug, head = limits(site.repo, body="Carts get a limit.", style=style)
    mend(site.repo)
    (alone,) = site.json("mine", "--unit", "commit", "--dry-run")["added"]
    assert (alone["bug_commit"], alone["base_commit"], alone["pull_request"]) == (bug, None, None)
    site.cli("mine")
    (change,) = changes(site)
    assert (change.base, change.head, change.pull_request) == (start, head, 12)
    assert (change.title, change.body) == ("Limit carts", "Carts get a limit.")
    assert [file.path for file in site.history.diff(change)] == ["a.py", "rates.py"]
    assert site.json("mine", "--unit", "commit")["added"] == []
    assert "#12" in site.cli("cases").stdout


def test_a_pull_request_that_is_too_large_gives_way_to_the_commit(site, start):
    site.configure(limits={"diff_bytes": 20_000})
    bug, _ = limits(site.repo, {"big.py": "".join(f"x_{n} = {n}\n" for n in range(2000))})
    mend(site.repo)
    (case,) = site.json("mine")["added"]
    assert (case["bug_commit"], case["pull_request"]) == (bug, None)
    assert "#12, which is too large" in case["source"]


def test_controls_are_whole_and_never_from_a_buggy_pull_request(site, start):
    limits(site.repo)
    parts = [(f"Add {x}", {f"{x}.py": f"{x} = 1\n"}) for x in ("sums", "fees")]
    sums, fees = merge(site.repo, 20, "Add totals", parts)
    mend(site.repo)
    site.repo.commit("Later", days=400)
    added = site.json("mine", "--clean", 5, "--dry-run")["added"]
    (control,) = [x for x in added if x["kind"] == "clean"]
    assert (control["bug_commit"], control["pull_request"]) == (fees, 20) and control["base_commit"]
    added = site.json("mine", "--clean", 5, "--unit", "commit")["added"]
    assert {x["bug_commit"] for x in added if x["kind"] == "clean"} == {sums, fees}


@pytest.mark.parametrize(
    "typed",
    [
        "#12",
        "!12",
        "https://github.com/fork/shop/pull/12/files#diff-1",
        "https://gitlab.com/a/b/shop/-/merge_requests/12",
        "{start}..b12",
        "main~2^...b12",
    ],
)
def test_add_case_takes_a_number_a_url_or_a_range(site, start, typed):
    site.repo.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    _, head = limits(site.repo)
    fix = mend(site.repo)
    site.cli("add-case", "--bug", typed.format(start=start), "--fix", "#34")
    (change,), (case,) = changes(site), read_cases(site.project.cases_file)
    assert (change.base, change.head, change.title) == (start, head, "Limit carts")
    assert (case.fix_commit, case.description, case.status) == (fix[:12], f"{FIX}.", "active")


def test_a_fix_of_several_commits_is_its_merge_and_is_not_mined_again(site, start):
    limits(site.repo)
    merge(site.repo, 34, FIX, [(FIX, {"a.py": CODE.format("<=")}), ("Test", {"test_a.py": "1\n"})])
    site.cli("add-case", "--fix", "#34")
    (case,) = read_cases(site.project.cases_file)
    assert site.repo.git("rev-parse", "main").startswith(case.fix_commit)
    assert (case.title, case.pull_request) == (FIX, 12)
    assert site.json("mine")["added"] == []


def test_what_names_no_change_is_refused(site, start):
    site.repo.git("remote", "add", "origin", "https://github.com/acme/shop")
    limits(site.repo)
    fix = mend(site.repo)
    for flags, said in [
        (["--bug", "#1"], "names pull request #1."),
        (["--bug", "https://github.com/acme/other/pull/12"], "belongs to other"),
        (["--bug", f"{start}.."], "lacks one end"),
        (["--bug", f"main..{start}"], "already holds"),
        (["--bug", f"{start}..main", "--fix", fix], "holds the fix itself"),
        (["--fix", f"{start}..main"], "cannot be a range"),
    ]:
        assert said in site.cli("add-case", *flags, "--description", "x", code=2).stderr
    assert not site.project.cases_file.exists()


@pytest.mark.parametrize("named", ["#34", "https://github.com/a/shop/pull/34", "{fix}"])
def test_a_description_that_names_any_fix_on_the_change_is_withheld(site, start, named):
    _, head = limits(site.repo)
    fix = mend(site.repo)
    fields = {"base_commit": start, "pull_request": "#12"}
    text = f"Closes #3. Mended in {named.format(fix=fix[:8])}."
    site.add_case("No fix", head, None, "Rates rise.", pull_request_description=text, **fields)
    assert changes(site)[0].body == text
    site.add_case("Fixed", head, fix, "Full carts bounce.", **fields)
    assert [(x.title, x.body) for x in changes(site)] == [("Limit carts", "")] * 2


def test_a_part_of_a_pull_request_does_not_get_the_words_of_the_whole(site, start):
    bug, _ = limits(site.repo, body="The second commit mends the first.")
    site.add_case("Old", bug, None, "Full carts bounce.")
    site.add_case("Named", bug, None, "Empty carts pass.", pull_request="#12")
    assert [(x.id, x.title, x.body) for x in changes(site)] == [(bug, "Add fits", "")] * 2


def test_the_pull_request_of_a_commit(site, start):
    repo = site.repo
    repo.git("checkout", "-qb", "stable")
    squashed = [repo.commit(f"Add {n} (#{n})", {f"{n}.py": "1\n"}) for n in (1, 2)]
    direct = repo.commit("Release", {"version.py": "1\n"})
    (nested,) = merge(repo, 3, "Three", [("Mend (#99)", {"3.py": "1\n"})], into="stable")
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "-m", "Merge pull request #4 from a/stable", "stable")
    gitlab = repo.commit("Five\n\nSee merge request a/shop!5")
    revert = repo.commit('Revert "Add 1 (#1)"')
    history = site.history
    found = (
        pull_request_of(history, x) for x in (*squashed, nested, gitlab, direct, revert, start)
    )
    assert [x and x.number for x in found] == [1, 2, 3, 5, None, None, None]


def test_review_keeps_a_drafts_pull_request_until_another_change_is_given(site, start):
    bug, head = limits(site.repo)
    fields = {"base_commit": start, "pull_request": "#12", "status": "draft"}
    fix = mend(site.repo)
    for title in ("Kept", "Narrowed"):
        site.add_case(title, head, fix, f"{title} carts bounce.", **fields)
    site.cli("mine", "--review", input=f"e\n\n\n\ne\n{bug}\n\n\n")
    found = [(x.base, x.head, x.pull_request) for x in changes(site)]
    assert found == [(start, head, 12), (None, bug, None)]


def test_a_revert_does_not_borrow_a_reason_from_the_change_log(site, start):
    bug, _ = limits(site.repo)
    files = {"a.py": CODE.format("<="), "CHANGES.md": "- Rates were wrongly rounded to cents.\n"}
    revert = f'Revert "Add fits"\n\nThis reverts commit {bug}.'
    merge(site.repo, 34, "Go back", [(revert, files)])
    (case,) = site.json("mine")["added"]
    assert case["status"] == "draft" and "rounded" not in case["description"]
    assert "- **Pull request**: #12\n" in site.read("backtest/test-cases.md")
