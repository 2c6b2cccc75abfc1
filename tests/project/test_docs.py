"""The manual agrees with the product."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from review_backtest.cli.app import COMMANDS
from review_backtest.project.config import Config

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md", ".claude/skills/*/*.md")
    for page in sorted(ROOT.glob(pattern))
]


def test_the_command_reference_is_current():
    fresh = subprocess.check_output([sys.executable, ROOT / "docs/commands.py"], text=True)
    assert (ROOT / "docs/commands.md").read_text() == fresh, "Run `make docs`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_that_is_shown_exists(page):
    reference = (ROOT / "docs/commands.md").read_text()
    names = "|".join(name for group in COMMANDS.values() for name in group)
    for name, rest in re.findall(rf"\bbacktest ({names}) ([^`#&|\n]*)", page.read_text()):
        usage = reference.partition(f"### {name}\n")[2].partition("\n### ")[0]
        assert all(flag in usage for flag in re.findall(r"(?<!\S)--[a-z-]+", rest)), (name, rest)


def test_the_sample_config_is_valid():
    sample = re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/configuration.md").read_text())
    assert Config.model_validate(yaml.safe_load(sample[1])).judge.kind == "claude"
