"""Two people work on one project, and merge."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from helpers import BACKTEST, write
from review_backtest.cases.writing import format_case
from review_backtest.project.casefile import Case, read_cases
from review_backtest.project.renumbering import renumber_cases
from skilled import SkilledSite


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
    renumber_cases(tmp_path / "ours")

    def facts(case):
        return vars(case) | {"number": 0, "line": 0}

    merged = read_cases(tmp_path / "ours")
    assert list(map(facts, merged)) == list(map(facts, base + sides[0] + sides[1]))


def test_a_case_that_both_added_under_other_numbers_is_one(tmp_path):
    path = tmp_path / "cases.md"
    path.write_bytes(b"### Case 2: Cart\r\n### Case 3: Cart\r\n- **Bug commit**: abcdef1\r\n")
    renumber_cases(path)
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
