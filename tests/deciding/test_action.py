"""The GitHub Action, and the jobs for GitHub and GitLab that docs/ci.md shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from helpers import BACKTEST, Repo, write
from skilled import SKILL, SkilledSite

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
# Taken before the tests' environment is wiped: pip must still find its index.
PIP = {
    name: value for name, value in os.environ.items() if name.startswith("PIP_") or name == "HOME"
}


def test_nothing_is_pasted_into_a_script():
    assert not any("${{" in step.get("run", "") for step in STEPS)


@pytest.mark.programs
def test_actionlint_accepts_the_workflow_and_the_steps(tmp_path):
    shown = re.search(r"```yaml\n(name: Reviewer.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)[
        1
    ]
    # actionlint checks a local action's inputs, but reads steps only in a workflow.
    inputs = {name: {"type": "string", **keys} for name, keys in ACTION["inputs"].items()}
    job = {"runs-on": "ubuntu-latest", "steps": STEPS}
    job["outputs"] = {name: keys["value"] for name, keys in ACTION["outputs"].items()}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}
    workflows = tmp_path / ".github" / "workflows"
    workflows.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows / "shown.yml").write_text(shown)
    (workflows / "local.yml").write_text(re.sub(r"\S+/review-backtest@\S+", "./", shown))
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class Runner:
    """Runs the action's script steps as GitHub does."""

    def __init__(self, workspace, temp):
        self.workspace, self.temp = workspace, temp
        self.env = {}
        self.values = {"steps.python.outputs.python-path": sys.executable}

    def step(self, name, **inputs):
        step = next(step for step in STEPS if step.get("id") == name)
        defaults = {key: keys["default"] for key, keys in ACTION["inputs"].items()} | {"base": ""}
        values = self.values | {
            f"inputs.{key}": value for key, value in (defaults | inputs).items()
        }
        env = {key: values[value.strip("${} ")] for key, value in step.get("env", {}).items()}
        files = {key: self.temp / key for key in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for path in files.values():
            path.write_text("")
        env |= {**os.environ, **files, "RUNNER_TEMP": self.temp, "GITHUB_ACTION_PATH": ROOT}
        env |= self.env
        argv = [shutil.which("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        code = subprocess.run(
            argv, cwd=self.workspace, env=env | PIP if name == "install" else env
        ).returncode
        outputs = dict(
            line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines()
        )
        return code, outputs, files["GITHUB_STEP_SUMMARY"].read_text()


@pytest.mark.programs
def test_the_script_steps_install_and_gate(tmp_path):
    shop = SkilledSite(tmp_path / "my shop", cases=2)
    base = shop.teach("ledger", "invoice")
    shop.teach("ledger")
    (tmp_path / "temp").mkdir()
    runner, given = Runner(tmp_path, tmp_path / "temp"), {"directory": "my shop"}
    code, outputs, _ = runner.step("install", **given)
    assert (code, outputs["store"]) == (0, str(shop.project.reviews))

    code, outputs, summary = runner.step("gate", base=base, reviewer="team", **given)
    assert (code, outputs["verdict"]) == (1, "UNSTABLE")
    assert "| 2 | Leaky invoice | 6/6 | 0/6 | regression |" in summary
    assert shop.calls.count("ledger") == 2
    assert ElementTree.parse(outputs["junit"]).findall(".//failure")

    # The next job has only what the cache keeps.
    for folder in (shop.project.results, shop.project.cache):
        shutil.rmtree(folder)
    paid = len(shop.calls)
    code, outputs, _ = runner.step("gate", base="HEAD", **given, **{"max-cost": "1"})
    assert (code, outputs["verdict"], len(shop.calls)) == (0, "STABLE", paid)

    code, outputs, _ = runner.step("gate", base="HEAD", margin="10", **given)
    assert (code, outputs["verdict"]) == (3, "INCOMPLETE")

    odd = 'a b"; $(touch made)'
    code, outputs, _ = runner.step("gate", base=odd, **given)
    assert (code, outputs["verdict"]) == (3, "BASELINE_UNAVAILABLE")
    code, outputs, summary = runner.step("gate", base=base, trials=odd, **given)
    assert (code, outputs["verdict"]) == (2, "")
    assert "could not run" in summary
    assert not (tmp_path / "made").exists()
    assert runner.step("gate", **given)[0] == 2


def programs(folder, **scripts):
    write(folder, {name: f"#!/bin/sh\n{script}\n" for name, script in scripts.items()})
    for name in scripts:
        (folder / name).chmod(0o755)
    return str(folder)


def test_python_finds_its_library_in_a_container(tmp_path):
    python = tmp_path / "tools" / "bin" / "python"
    needs_it = f'[ "$LD_LIBRARY_PATH" = "{tmp_path}/tools/lib" ] || exit 127'
    programs(python.parent, python=needs_it)
    programs(tmp_path / "backtest" / "bin", pip=needs_it, backtest=needs_it)
    runner = Runner(tmp_path, tmp_path)
    runner.values["steps.python.outputs.python-path"] = str(python)
    assert [runner.step(name, base="HEAD")[0] for name in ("install", "gate")] == [0, 0]


@pytest.mark.parametrize(
    ("host", "may_sudo", "is_asked", "warns"),
    [
        ("github-hosted", 1, True, False),
        ("github-hosted", 0, True, True),
        ("self-hosted", 1, False, True),
    ],
)
def test_bubblewrap_is_set_up_or_its_lack_is_said(tmp_path, capfd, host, may_sudo, is_asked, warns):
    sudo = f': > asked; [ {may_sudo} = 1 ] || exit 1; [ "$2" != apparmor_parser ] || : > allowed'
    runner = Runner(tmp_path, tmp_path)
    runner.env = {"RUNNER_ENVIRONMENT": host, "RUNNER_OS": "Linux"}
    runner.env["PATH"] = programs(tmp_path / "bin", bwrap="[ -e allowed ]", sudo=sudo)
    assert runner.step("sandbox")[0] == 0
    assert (tmp_path / "asked").exists() == is_asked
    assert ("::warning::" in capfd.readouterr().out) == warns


def test_the_gitlab_script_gates_a_merge_request(tmp_path):
    shown = re.search(r"```yaml\n(reviewer-gate:.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    job = yaml.safe_load(shown[1])["reviewer-gate"]
    shop = SkilledSite(tmp_path / "shop", cases=2, in_git=False)
    shop.teach("ledger", "invoice")
    config = yaml.safe_load(shop.project.config_file.read_text())
    config["reviewers"]["team"] |= {"input_price": 0, "output_price": 0}  # for its --max-cost
    shop.configure(**config)
    origin = shop.repo
    shutil.copytree(
        shop.root, origin.root, ignore=shutil.ignore_patterns("workspace"), dirs_exist_ok=True
    )
    origin.git("branch", "-m", "stable")
    base = origin.commit("Add a reviewer")
    origin.git("switch", "-c", "shorter")
    origin.commit("Shorten the skill", {SKILL: "Check the ledger.\n"})

    # The runner fetches the merge request alone, and checks out no branch.
    build = Repo(tmp_path / "build")
    build.git("remote", "add", "origin", str(origin.root))
    build.git("fetch", "origin", "HEAD")
    build.git("checkout", "--detach", "FETCH_HEAD")
    env = {"CI_DEFAULT_BRANCH": "stable", "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}
    env |= {**os.environ, "PATH": f"{Path(BACKTEST).parent}:{os.environ['PATH']}"}
    argv = ["bash", "-eo", "pipefail", "-c", "\n".join(job["script"])]
    done = subprocess.run(argv, cwd=build.root, env=env, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "no longer catches Case 2" in done.stdout
    assert build.git("symbolic-ref", "--short", "refs/remotes/origin/HEAD") == "origin/stable"
    assert ElementTree.parse(build.root / job["artifacts"]["reports"]["junit"]).findall(
        ".//failure"
    )
    kept = [*job["cache"]["paths"], *job["artifacts"]["paths"]]
    assert all(any((build.root / folder).iterdir()) for folder in kept)


def test_the_sample_gates_an_edit_to_a_workflow_and_skips_forks():
    shown = re.search(r"```yaml\n(name: Reviewer.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    sample = yaml.safe_load(shown[1])
    events = sample[True]  # as YAML reads `on`
    assert all(".github/workflows/**" in events[x]["paths"] for x in ("pull_request", "push"))
    assert "fork" in sample["jobs"]["gate"]["if"]
