"""One suite over several repositories."""

import json
import sys

import pytest

from helpers import CODE, Repo

REVIEWER = """\
import json, pathlib
if pathlib.Path("api.py").exists():
    text = "A full cart is refused: `count < limit` should be `count <= limit`."
    print(json.dumps([{"path": "api.py", "line": 2, "severity": "critical", "text": text}]))
else:
    print("[]")
"""
BUG = "A full cart is refused, since the count is compared with < and not <= the limit."


def plant(repo, file):
    repo.commit(f"Start {file}", {"README.md": file})
    bug = repo.commit("Add limits", {file: CODE.format("<")})
    return bug, repo.commit("Fix refusing a full cart", {file: CODE.format("<=")})


def configure(site, **repositories):
    site.write({"review.py": REVIEWER})
    reviewers = {"script": {"kind": "command", "run": f"{sys.executable} review.py"}}
    site.configure(repositories=repositories, reviewers=reviewers)


@pytest.fixture
def two(site):
    """The project's own repository, and one more."""
    configure(site, api="../api")
    site.add_case("Web", *plant(site.repo, "web.py"), BUG)
    site.add_case("Api", *plant(Repo(site.root.parent / "api"), "api.py"), BUG, repository="API")
    return site


def outcomes(record):
    return [(case["repository"], case["trials"][0]["outcome"]) for case in record["cases"]]


def test_recall_is_pooled_and_each_case_is_reviewed_in_its_own_repository(two):
    record = two.json("run")
    assert outcomes(record) == [(None, "missed"), ("api", "detected")]
    assert record["summary"]["recall"] == 0.5
    assert list(record["repository_tips"]) == ["api"]
    assert "api.py" in record["cases"][1]["bug_diff"]
    assert two.json("compare", record["id"], two.json("run")["id"])["recall_change"] == 0


def test_a_case_that_names_no_repository_is_looked_for(two):
    two.write({"backtest/test-cases.md": two.read("backtest/test-cases.md").replace("API", "")})
    assert outcomes(two.json("run"))[1] == ("api", "detected")


def test_a_second_repository_leaves_the_reviews_and_labels_of_the_first(site):
    configure(site)
    site.add_case("Api", *plant(site.repo, "api.py"), BUG)
    site.json("run")
    site.cli("label", 1, 1, "--match", "other")
    plant(Repo(site.root.parent / "web"), "web.py")
    for repositories in ({"web": "../web"}, {"web": "../web", "api": "workspace"}):
        configure(site, **repositories)
        (trial,) = site.json("run")["cases"][0]["trials"]
        assert (trial["reused"], trial["outcome"]) == (True, "missed")


def test_a_missing_clone_fails_only_its_own_cases(two):
    (two.root.parent / "api").rename(two.root.parent / "moved")
    record = json.loads(two.cli("run", "--json", code=3).stdout)
    assert outcomes(record) == [(None, "missed"), ("api", "error")]
    assert "Clone 'api' there" in record["cases"][1]["trials"][0]["error"]


def test_a_mistyped_name_is_told_with_the_known_ones(two):
    two.write({"backtest/test-cases.md": two.read("backtest/test-cases.md").replace("API", "apy")})
    assert "Its names are: api." in two.cli("cases", code=1).output


def test_a_run_of_one_repository(two):
    record = two.json("run", "--repository", "api")
    assert (outcomes(record), record["selection"]) == ([("api", "detected")], "--repository api")
    assert "Its names are: api" in two.cli("run", "--repository", "web", code=2).stderr


def test_only_missed_goes_by_the_newest_outcome_of_each_case(two):
    two.json("run")
    two.json("run", "--case", 2)
    assert outcomes(two.json("run", "--only-missed")) == [(None, "missed")]


def test_init_with_several_urls_lists_and_clones_each(tmp_path, site):
    urls = []
    for name in ("one/api", "two/api", "web"):
        plant(Repo(tmp_path / name), "api.py")
        urls.append((tmp_path / name).as_uri())
    site.root = tmp_path / "suite"
    site.root.mkdir()
    for _ in range(2):
        assert "to review api, api-2, web" in site.cli("init", *urls).stdout
    paths = {"api": "workspace", "api-2": "repositories/api-2", "web": "repositories/web"}
    assert site.project.config.repositories == paths
    assert all((site.root / path / "api.py").exists() for path in paths.values())
    assert "{more: ../more}" in site.cli("init", *urls, Repo(tmp_path / "more").root).stdout


def test_mining_goes_on_without_a_missing_clone(site):
    configure(site, web="workspace", api="../api")
    _, fix = plant(site.repo, "web.py")
    result = site.cli("mine", code=3)
    assert "Clone 'api' there" in result.stderr
    assert fix[:7] in site.read("backtest/test-cases.md")
