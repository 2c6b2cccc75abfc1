"""Two people work on one project, and merge."""

import os
import random
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from helpers import BACKTEST, CODE, Repo, Site, cases, write
from review_backtest.cases.writing import format_case
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.folders import Project
from review_backtest.project.learningfile import read_learnings
from review_backtest.project.renumbering import renumber
from skilled import SkilledSite

REVIEWER = """\
import json, pathlib
found = [{"path": x.name, "line": 1, "severity": "minor", "text": f"{x.stem} has no docstring."}
         for x in sorted(pathlib.Path().glob("*.py"))[-1:]]
print(json.dumps(found))
"""


def teammate(tmp_path, team, name):
    site = Site.__new__(Site)
    site.root, site.repo = tmp_path / name, Repo.__new__(Repo)
    team.git("clone", "-q", ".", str(site.root))
    site.repo.root, site.repo.day = site.root, team.day
    return site


def keep_both_sides(text):
    marks = ("<<<<<<<", "=======", ">>>>>>>")
    return "".join(x for x in text.splitlines(keepends=True) if not x.startswith(marks))


@pytest.mark.parametrize("on_a_forge", [False, True])
def test_a_case_a_label_and_a_run_of_each_are_merged_whole(tmp_path, site, on_a_forge):
    team = site.repo
    team.commit("Start", {"README.md": "Shop\n", "review.py": REVIEWER})
    pairs = {}
    for name in ("stock", "tax"):
        bug = team.commit(f"Add {name}", {f"{name}.py": CODE.format("<")})
        pairs[name] = bug, team.commit(f"Mend {name}", {f"{name}.py": CODE.format("<=")})
    site.root = team.root
    site.cli("init")
    site.configure(reviewers={"ours": {"kind": "command", "run": f"{sys.executable} review.py"}})
    if on_a_forge:  # which does not follow merge=union
        site.write({"backtest/.gitattributes": None})
    team.commit("Start backtests")
    people = {name: teammate(tmp_path, team, name) for name in pairs}
    for name, person in people.items():
        bug, fix = pairs[name]
        told = f"An order of exactly the {name} limit is refused."
        person.cli("add-case", "--bug", bug, "--fix", fix, "--title", name, "--description", told)
        person.cli("run")
        person.cli("label", 1, 1, "--forward", "validated")
        person.repo.commit(f"Add a case on {name}")
        assert len(person.repo.git("show", "--format=", "--name-only").split()) == 3

    ours, theirs = people.values()
    ours.repo.git("fetch", "-q", str(theirs.root))
    if on_a_forge:
        with pytest.raises(AssertionError):
            ours.repo.git("merge", "FETCH_HEAD")
        for name in ours.repo.git("diff", "--name-only", "--diff-filter=U").split():
            ours.write({name: keep_both_sides(ours.read(name))})
    else:
        ours.repo.git("merge", "-m", "Merge", "FETCH_HEAD")

    assert "cases --renumber" in ours.cli("run", code=2).stderr
    assert "Case 1 (tax) is now Case 2" in ours.cli("cases", "--renumber").stdout
    assert [(case.number, case.title) for case in cases(ours)] == [(1, "stock"), (2, "tax")]
    assert ours.json("run")["summary"]["labels"] == 2
    learnings = read_learnings(ours.project.learnings_file)
    assert [(x.number, x.case, x.draft) for x in learnings] == [(1, 1, True), (2, 2, True)]
    assert "tax" in learnings[1].bug


def random_case(rng, number):
    template = "## Checklist\n\n- [x] Tests\n- [x] Docs\n- [ ] Changelog\n\nThanks!"
    is_clean = rng.random() < 0.3
    return Case(
        number,
        f"Title {rng.random()}",
        bug_commit=f"{rng.getrandbits(48):012x}" if is_clean else "a" * 12,
        description="No known bug." if is_clean else f"It broke {rng.random()}.",
        kind="clean" if is_clean else "bug",
        source="Mined",
        added="2027-01-02",
        repository=rng.choice([None, "api"]),
        severity=rng.choice([None, "minor"]),
        pattern_type=rng.choice(["unclassified", "boundary-check"]),
        status=rng.choice(["active", "draft"]),
        pull_request_description=rng.choice(["", template]),
    )


@pytest.mark.parametrize("seed", range(20))
def test_keeping_both_sides_never_mixes_two_cases(tmp_path, seed):
    rng = random.Random(seed)
    base = [random_case(rng, 1)]
    sides = [[random_case(rng, 2 + at) for at in range(rng.randint(1, 4))] for _ in range(2)]
    files = {"ours": base + sides[0], "base": base, "theirs": base + sides[1]}
    write(tmp_path, {name: "\n".join(map(format_case, each)) for name, each in files.items()})
    subprocess.run(["git", "merge-file", "--union", *files], cwd=tmp_path, check=True)
    project = Project(tmp_path)
    write(tmp_path, {project.cases_file: (tmp_path / "ours").read_text()})
    renumber(project)

    def facts(case):
        return vars(case) | {"number": 0, "line": 0}

    merged = read_cases(project.cases_file)
    assert list(map(facts, merged)) == list(map(facts, base + sides[0] + sides[1]))


def test_a_case_that_both_added_under_other_numbers_is_one(tmp_path):
    path = Project(tmp_path).cases_file
    write(
        tmp_path, {path: b"### Case 2: Cart\r\n### Case 3: Cart\r\n- **Bug commit**: abcdef1\r\n"}
    )
    renumber(Project(tmp_path))
    assert path.read_bytes() == b"### Case 3: Cart\r\n- **Bug commit**: abcdef1\r\n"


MANUAL = (Path(__file__).parents[2] / "docs/teams.md").read_text()


def shell(lines, folder, **env):
    path = f"{Path(BACKTEST).parent}:{folder.parent / 'bin'}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **env}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", lines],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def shown(start):
    return re.search(rf"```\w+\n({start}.*?)```", MANUAL, re.S)[1]


@pytest.mark.programs
def test_a_teammate_takes_paid_reviews_as_the_manual_shows(tmp_path):
    ours, theirs = (SkilledSite(tmp_path / name / "shop", cases=2) for name in ("ours", "theirs"))
    ours.teach("ledger")
    ours.json("run")
    skipped = shutil.ignore_patterns("reviews", "results", ".git")
    shutil.copytree(ours.root, theirs.root, ignore=skipped, dirs_exist_ok=True)
    (shared := tmp_path / "shared").mkdir()
    for site in (ours, theirs):
        shell(shown("rsync"), site.root, SHARED_REVIEWS=str(shared))
    assert all(case["trials"][0]["reused"] for case in theirs.json("run")["cases"])


@pytest.mark.programs
def test_actionlint_accepts_the_monthly_workflow(tmp_path):
    write(tmp_path, {"monthly.yml": shown("name: Mine")})
    assert shell("actionlint monthly.yml", tmp_path) == ""


def test_the_monthly_workflow_proposes_new_cases_once(tmp_path):
    origin = Repo(tmp_path / "origin")
    judge = (Path(__file__).parents[1] / "mining_judge.py").read_text()
    config = f"judge: {{kind: command, run: {sys.executable} -IS judge.py}}\n"
    origin.commit("Start", {"judge.py": judge, "backtest/config.yaml": config})
    origin.day = (int(time.time()) - 1_700_000_000) // 86_400 - 9
    origin.commit("Add limits", {"cart.py": CODE.format("<")})
    origin.commit("Fix full carts", {"cart.py": CODE.format("<=")})
    write(tmp_path, {"bin/gh": '#!/bin/sh\necho "gh $*"\n'})
    (tmp_path / "bin/gh").chmod(0o755)
    steps = yaml.safe_load(shown("name: Mine"))["jobs"]["mine"]["steps"]

    def scheduled(number):
        origin.git("clone", "-q", ".", str(runner := tmp_path / number))
        return [shell(x["run"], runner, GITHUB_RUN_ID=number) for x in steps if "id" in x][-1]

    assert "gh pr create" in scheduled("1")
    origin.git("merge", "backtest/cases-1")
    assert [x.status for x in read_cases(origin.root / "backtest/test-cases.md")] == ["active"]
    assert "gh pr create" not in scheduled("2")
