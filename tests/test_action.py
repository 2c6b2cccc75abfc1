"""The GitHub Action, and the workflow that docs/ci.md shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from skilled import SkilledSite

ROOT = Path(__file__).parents[1]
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
        self.values = {"steps.python.outputs.python-path": sys.executable}

    def step(self, name, **inputs):
        step = next(step for step in STEPS if step.get("id") == name)
        defaults = {key: keys["default"] for key, keys in ACTION["inputs"].items()} | {"base": ""}
        values = self.values | {
            f"inputs.{key}": value for key, value in (defaults | inputs).items()
        }
        env = {key: values[value.strip("${} ")] for key, value in step["env"].items()}
        files = {key: self.temp / key for key in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for path in files.values():
            path.write_text("")
        env |= {**os.environ, **files, "RUNNER_TEMP": self.temp, "GITHUB_ACTION_PATH": ROOT}
        argv = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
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
    assert ElementTree.parse(outputs["junit"]).findall(".//failure")

    # The next job has only what the cache keeps.
    for folder in (shop.project.results, shop.project.cache):
        shutil.rmtree(folder)
    paid = len(shop.calls)
    code, outputs, _ = runner.step("gate", base="HEAD", **given, **{"max-cost": "1"})
    assert (code, outputs["verdict"], len(shop.calls)) == (0, "STABLE", paid)

    odd = 'a b"; $(touch made)'
    code, outputs, _ = runner.step("gate", base=odd, **given)
    assert (code, outputs["verdict"]) == (3, "BASELINE_UNAVAILABLE")
    code, outputs, summary = runner.step("gate", base=base, trials=odd, **given)
    assert (code, outputs["verdict"]) == (2, "")
    assert "could not run" in summary
    assert not (tmp_path / "made").exists()
    assert runner.step("gate", **given)[0] == 2
