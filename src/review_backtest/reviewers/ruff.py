"""Ruff: the reviewer that needs no key."""

import json
from typing import Annotated, Any
from urllib.parse import unquote, urlsplit

from review_backtest.git.code.diffs import parse_diff
from review_backtest.project.config import OneOrMany
from review_backtest.reviewers.protocol import Review, Reviewer, ReviewerOptions
from review_backtest.staging.stage import Stage
from review_backtest.support.errors import ReviewError
from review_backtest.support.usage import Usage

# Ruff calls everything an error. These rules are about tidiness, and the others about behaviour.
_TIDINESS = ("F401", "F541", "F841", "B007", "E1", "E2", "E3", "E4", "E5", "E70", "E73", "E74", "W")
_TIDY_FAMILIES = {"C", "D", "ERA", "I", "N", "PIE", "PLC", "PLR", "Q", "RET", "SIM", "UP"}


class RuffOptions(ReviewerOptions):
    select: Annotated[tuple[str, ...], OneOrMany] = ("F", "B", "E7", "PLE", "PLW", "S608", "DTZ")


class Ruff(Reviewer):
    Options = RuffOptions
    options: RuffOptions

    def review(self, stage: Stage) -> Review:
        from ruff.__main__ import find_ruff_bin

        # Ruff parses any file that it is given as Python.
        files = [name for name in stage.changed_files if name.endswith((".py", ".pyi"))]
        if not files:
            return Review('{"findings": []}', warnings=["the change has no Python file for ruff"])
        for path in map(stage.workspace.joinpath, files):  # it skips a file that is not UTF-8
            if "\ufffd" in (text := path.read_bytes().decode(errors="replace")):
                path.write_bytes(text.encode())
        # Without --isolated, a repository's `fix = true` would repair what we look for.
        options = ["--isolated", "--no-cache", "--output-format=sarif"]
        select = f"--select={','.join(self.options.select)}"
        done = stage.run([find_ruff_bin(), "check", *options, select, "--", *files])
        if done.code not in (0, 1) or not done.stdout:
            raise ReviewError(f"ruff failed: {done.complaint}")
        report = json.loads(done.stdout)
        run = report["runs"][0]
        run["results"] = _on_changed_lines(run["results"], stage)
        for result in run["results"]:
            rule = result.get("ruleId") or ""
            if rule.startswith(_TIDINESS) or rule.rstrip("0123456789") in _TIDY_FAMILIES:
                result["level"] = "note"
        version = run["tool"]["driver"].get("version", "")
        return Review(json.dumps(report, indent=1), Usage(cost=0.0, model=f"ruff {version}"))


def _on_changed_lines(results: list[dict[str, Any]], stage: Stage) -> list[dict[str, Any]]:
    """A review is about the change: keep what is in its hunks, or is no longer defined."""
    hunks = {
        str(stage.workspace / file.path): file.hunks
        for file in parse_diff(stage.diff.read_bytes().decode(errors="replace"))
    }

    def is_about_the_change(result: dict[str, Any]) -> bool:
        place = result["locations"][0]["physicalLocation"]
        first = place["region"]["startLine"]
        last = place["region"].get("endLine", first)
        return result.get("ruleId") == "F821" or any(
            first < hunk.new_start + hunk.new_count and last >= hunk.new_start
            for hunk in hunks.get(unquote(urlsplit(place["artifactLocation"]["uri"]).path), [])
        )

    return list(filter(is_about_the_change, results))
