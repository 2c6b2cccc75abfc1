"""Every command that can pay keeps the same three promises."""

import sys

import pytest
from click.testing import CliRunner

from review_backtest.cli.app import COMMANDS, main
from skilled import SKILL, SOURCE, SkilledSite

PAID = """\
import json, sys
sys.stdin.read()
open({log!r}, "a").write("x")
print(json.dumps(dict(findings=[], defect="", reports=[], total_cost_usd=0.1)))
"""
FIX_SUBJECT = "Fix a file leak in the stock export"
PROSE = "I went through it all, and the stream in ledger.py seems to stay open, which worries me.\n"


class PayingSite(SkilledSite):
    """Its reviewer and its judge both charge ten cents a call."""

    def __init__(self, root):
        super().__init__(root, cases=6)
        self.log = root.parent / "paid.txt"
        self.log.touch()
        paid = PAID.format(log=str(self.log))
        self.write({"review.py": paid, "judge.py": paid})
        self.judged_by("judge.py")
        self.teach("style")
        self.teach("names")

    def judged_by(self, script):
        judge = {"kind": "command", "run": f"{sys.executable} -IS {script}"}
        prices = {"input_price": 3, "output_price": 15}
        self.use_skill(SKILL, [".claude/skills"], judge=judge | prices)

    def new_fix(self):
        """A bug and its fix that are no case yet."""
        self.repo.commit("Add stock", {"stock.py": SOURCE.format(name="stock", close="")})
        fixed = SOURCE.format(name="stock", close="    stream.close()\n")
        return self.repo.commit(FIX_SUBJECT, {"stock.py": fixed})

    def runs_by_another_judge(self):
        """Two runs of one case, on which today's judge has yet to answer."""
        found = "[dict(path='ledger.py', line=2, severity='important', text='It leaks.')]"
        self.write({"review.py": self.read("review.py").replace("[]", found, 1)})
        runs = [self.json("run", "--case", 1)["id"] for _ in range(2)]
        self.write({"judge.py": self.read("judge.py") + "# Another judge.\n"})
        self.log.write_text("")
        return runs

    def after_one_review(self, *args):
        """A command knows no list price, so its estimate needs a stored review."""
        self.cli("run", "--case", 2, "--no-judge")
        self.log.write_text("")
        return args

    def file(self, name, text):
        self.write({name: text})
        return name

    def with_an_undescribed_case(self, *args):
        fix = self.new_fix()
        self.add_case("Stock", self.repo.git("rev-parse", f"{fix}^"), fix, FIX_SUBJECT)
        return args

    def stored(self):
        files = (path for path in self.root.rglob("*") if path.is_file())
        return {x: x.read_bytes() for x in files if not {".cache", ".git"} & set(x.parts)}

    def outcome(self, *args):
        """What it printed, and how many calls have been paid for."""
        argv = ["-C", str(self.root), *map(str, args)]
        done = CliRunner().invoke(main, argv, catch_exceptions=False)
        assert done.exit_code in (0, 3), done.output
        return done.output, len(self.log.read_text())


PAYING = {
    "run": lambda site: site.after_one_review(),
    "gate": lambda site: site.after_one_review("--base", "HEAD~1"),
    "bisect": lambda site: site.after_one_review(1, "--good", "HEAD~1"),
    "improve": lambda site: site.after_one_review(),
    "compare": lambda site: site.runs_by_another_judge(),
    "parse": lambda site: [site.file("review.md", PROSE)],
    "mine": lambda site: ["--judge"] * bool(site.new_fix()),
    "trace": lambda site: [site.new_fix(), "--judge"],
    "add-case": lambda site: ["--fix", site.new_fix(), "--judge"],
    "import": lambda site: [
        site.file("bugs.md", f"- Leak: fixed in {site.new_fix()}\n"),
        "--judge",
    ],
    "cases": lambda site: site.with_an_undescribed_case("--judge"),
}


@pytest.mark.parametrize("name", PAYING)
def test_a_dry_run_is_free_a_limit_holds_and_the_bill_is_shown(tmp_path, name):
    site = PayingSite(tmp_path / "shop")
    command = name, *PAYING[name](site)
    before = site.stored()
    said, calls = site.outcome(*command, "--dry-run")
    assert (calls, site.stored()) == (0, before)
    assert "nothing was spent" in said and "$" in said
    said, calls = site.outcome(*command, "--max-cost", 0.05, "--jobs", 8)
    assert calls == 1
    assert "Spent $0.10 on 1 " in said


def test_no_other_command_pays(tmp_path):
    names = [name for group in COMMANDS.values() for name in group]
    helps = {name: CliRunner().invoke(main, [name, "--help"]).output for name in names}
    assert {name for name in names if "--max-cost DOLLARS" in helps[name]} == set(PAYING)
    site = PayingSite(tmp_path / "shop")
    site.runs_by_another_judge()
    for command in (["label", 1, 1, "--match", "same"], ["plan"], ["drift"], ["export"], ["cases"]):
        CliRunner().invoke(main, ["-C", str(site.root), *map(str, command)], catch_exceptions=False)
    assert not site.log.read_text()
