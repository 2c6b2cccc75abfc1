"""Bad input gets its cause and a remedy, and one faulty case does not stop the others."""

import hashlib
import itertools
import shutil

import pytest

from lending import error_of, outcomes, plant, script_reviewer


def refusal(site, *args):
    return site.cli(*args or ["run"], code=2).stderr


def test_no_repository(site):
    plant(site)
    shutil.rmtree(site.repo.root / ".git")
    assert "backtest init" in refusal(site)


def test_no_cases(site):
    site.repo.commit("Start")
    script_reviewer(site)
    assert "backtest mine" in refusal(site)


def test_no_reviewer(site):
    plant(site)
    assert "--reviewer" in refusal(site)
    assert "ruff" in refusal(site, "run", "--reviewer", "rough")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("branch: main\nsandbx: true\n", "config.yaml:2: unknown key 'sandbx'. Did you mean"),
        ("reviewers:\n  a:\n    kind: ruff\n    modl: x\n", "config.yaml:4: unknown key 'modl'"),
        ("reviewers:\n  a: {kind: nope}\n", "config.yaml:2: unknown kind"),
        ("reviewers:\n  a: {kind: command, run: a | b}\n", "no shell"),
        ("reviewers:\n  a: {kind: command, run: no-such-program}\n", "not on PATH"),
        ("reviewers:\n  a: {kind: ruff, files: [gone]}\n", "'gone', which does not exist"),
        ("reviewers:\n  ../a: {kind: ruff}\n", "also a folder's"),
        ("judge: {kind: command}\n", "needs `run`"),
        ("branch: a\nbranch: b\n", "config.yaml:2: 'branch' is given twice"),
        ("branch: trunk\n", "no branch 'trunk'"),
        ("reviewers:\n\ta: b\n", "config.yaml:2: not valid YAML"),
        ("- a\n", "'key: value'"),
    ],
)
def test_a_faulty_config(site, config, message):
    plant(site)
    site.write({"backtest/config.yaml": config})
    assert message in refusal(site)


def test_a_file_that_is_not_utf8(site):
    plant(site)
    script_reviewer(site)
    site.write({"backtest/test-cases.md": "# Cases\n\n### Case 1: café".encode("latin-1")})
    assert "test-cases.md:3: not UTF-8" in refusal(site)


def test_two_cases_with_one_number(site):
    bug, fix = plant(site)
    script_reviewer(site)
    site.numbers = 0
    site.add_case("Again", bug, fix, "The same number.")
    assert "Case 1" in refusal(site)


def test_a_shallow_clone(site):
    plant(site)
    script_reviewer(site)
    site.repo.git("clone", "-q", "--depth=1", site.repo.root.as_uri(), "../shallow")
    shutil.rmtree(site.repo.root)
    (site.root / "shallow").rename(site.repo.root)
    assert "fetch-depth: 0" in refusal(site)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("abcdef1234", "not in the clone"), ("--output=x", "looks like an option")],
)
def test_a_faulty_hash_is_an_error_for_its_case_alone(site, typed, cause):
    plant(site)
    script_reviewer(site)
    site.add_case("Faulty", typed, None, "Something.")
    record = site.json("run", code=3)
    assert outcomes(record) == ["detected", "missed", "error"]
    assert cause in error_of(record, 2)
    assert "test-cases.md:" in error_of(record, 2)


def test_an_ambiguous_hash(site, tmp_path):
    bug, _ = plant(site)
    script_reviewer(site)
    body = site.repo.git("cat-file", "commit", bug)
    for number in itertools.count():
        twin = f"{body} {number}\n".encode()
        if hashlib.sha1(b"commit %d\0" % len(twin) + twin).hexdigest()[:4] == bug[:4]:
            break
    (tmp_path / "twin").write_bytes(twin)
    site.repo.git("hash-object", "-t", "commit", "-w", tmp_path / "twin")
    site.add_case("Short", bug[:4], None, "Something.")
    assert "ambiguous" in error_of(site.json("run", "--case", 3, code=3))


def test_a_missing_blob(site):
    bug, _ = plant(site)
    calls = script_reviewer(site)
    blob = site.repo.git("rev-parse", f"{bug}:src/holds.py")
    (site.repo.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "lacks an object" in error_of(site.json("run", "--case", 1, code=3))
    assert calls() == 0


@pytest.mark.parametrize(
    ("count", "kind", "code"), [(1, "png", 0), (1, "eps", 0), (11, "png", 3), (1, "py", 3)]
)
def test_a_missing_blob_outside_the_change_is_left_out_unless_many_are_or_it_is_code(
    site, count, kind, code
):
    pictures = {f"art/{count}-{n}.{kind}": f"picture {n}" for n in range(count)}
    site.repo.commit("Add pictures", pictures)
    plant(site)
    calls = script_reviewer(site)
    for name in pictures:
        blob = site.repo.git("rev-parse", f"HEAD:{name}")
        (site.repo.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert f"art/{count}-0.{kind}" in site.cli("run", "--case", 1, code=code).output
    assert calls() == (code == 0)


def test_a_missing_blob_of_a_later_commit_fails_no_case(site):
    plant(site)
    script_reviewer(site, "print('src/holds.py:2: error: next_hold never returns a patron')")
    site.repo.commit("Add a logo", {"old.png": b"\0" + b"logo" * 50})
    holds = site.read("workspace/src/holds.py").replace("queue[0]", "queue[-1]")
    files = {"old.png": None, "new.png": b"\0" + b"mark" * 50, "src/holds.py": holds}
    site.repo.commit("Fix next_hold, and change the logo", files)
    blob = site.repo.git("rev-parse", "HEAD:new.png")
    (site.repo.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    summary = site.json("run", "--case", 1)["summary"]
    assert (summary["errors"], summary["additional_findings"]) == (0, 1)


def test_a_misnamed_config_and_a_mistyped_command(site):
    plant(site)
    site.write({"backtest/config.yml": "branch: main\n"})
    assert "Rename it to config.yaml" in refusal(site)
    assert "Did you mean 'mine'" in refusal(site, "mien")


def test_a_misspelt_field_is_not_passed_over(site):
    bug, _ = plant(site)
    site.add_case("Unsure", bug, None, "A guess.", staus="draft", ticket="LIB-1")
    assert "Did you mean 'status'" in refusal(site, "cases")
