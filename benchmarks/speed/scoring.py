"""The processor time of `backtest run` on a corpus project's saved reviews, as its history grows.

python -m benchmarks.speed.scoring CLONE [--project curl] [--reviewer thorough] [--beside PROGRAM]
"""

import argparse
import json
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.accuracy.corpus import CORPUS
from benchmarks.replay import CHARACTERS_PER_TOKEN

BACKTEST = Path(sys.executable).with_name("backtest")
JUDGE = Path(__file__).parents[2] / "tests" / "judge_program.py"
MONTH = 30 * 86_400


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Site:
    """A project whose clone stands a month before the corpus's tip."""

    def __init__(self, root, program, options):
        self.root, self.program = root, program
        corpus = CORPUS / options.project
        shutil.copytree(corpus / options.reviewer, root / "saved")
        (root / "backtest").mkdir()
        shutil.copy(corpus / "test-cases.md", root / "backtest")
        (root / "answer.txt").write_text("no")
        config = {
            "branch": "timed",
            "reviewers": {"saved": {"kind": "recorded", "folder": "saved"}},
            "judge": {"kind": "command", "run": shlex.join([sys.executable, str(JUDGE)])},
        }
        (root / "backtest" / "config.yaml").write_text(yaml.safe_dump(config))
        clone = ["git", "clone", "-q", "--shared", "--no-checkout", options.clone, "workspace"]
        subprocess.run(clone, cwd=root, check=True)
        self.tip = (corpus / "tip").read_text().strip()
        start = int(self.git("log", "-1", "--format=%ct", self.tip)) - MONTH
        self.move(self.git("rev-list", "-1", "--first-parent", f"--min-age={start}", self.tip))

    def git(self, *args):
        argv = ["git", "-c", "user.name=Timer", "-c", "user.email=timer@example.org", *args]
        return subprocess.check_output(argv, cwd=self.root / "workspace", text=True).strip()

    def move(self, commit):
        self.git("update-ref", "refs/heads/timed", commit)

    def add_unrelated_commit(self):
        self.git("read-tree", "timed")
        (self.root / "workspace" / "LOGO.txt").write_text("A logo.\n")
        self.git("add", "-f", "LOGO.txt")
        self.move(
            self.git("commit-tree", "-p", "timed", "-m", "Add a logo", self.git("write-tree"))
        )

    def forget(self):
        """All that is cached, but for git's index of the history."""
        cache = self.root / "backtest" / ".cache"
        for path in [*cache.glob("[!.]*"), *cache.glob("history-*/answers")]:
            if path.is_file():
                path.unlink()
            elif not path.name.startswith("history-"):
                shutil.rmtree(path)

    def run(self, *flags):
        """Its processor time, and its forward verdicts."""
        before = processor_seconds()
        argv = [self.program, "-C", self.root, "run", "--json", "--no-judge", *flags]
        record = json.loads(subprocess.run(argv, capture_output=True, check=False).stdout)
        trials = [trial for case in record["cases"] for trial in case["trials"]]
        verdicts = [f["verdicts"]["forward"] for trial in trials for f in trial["findings"]]
        assert any(verdicts)
        return processor_seconds() - before, verdicts

    def forward_tokens(self):
        """Of the forward questions that a run puts to a scripted judge."""
        log = self.root / "prompts.log"
        log.write_text("")
        subprocess.run([self.program, "-C", self.root, "run"], capture_output=True, check=False)
        prompts = map(json.loads, log.read_text().splitlines())
        return sum(len(x) for x in prompts if "## commit_1" in x) // CHARACTERS_PER_TOKEN


def measure(site, with_judge):
    site.run("--limit", "1")  # it indexes the history
    site.forget()
    times = {"cold": site.run()[0], "again": site.run()[0]}
    tokens = [site.forward_tokens()] if with_judge else []
    site.move(site.tip)
    times["after a month of commits"], _ = site.run()
    tokens += [site.forward_tokens()] if with_judge else []
    site.add_unrelated_commit()
    times["after one unrelated commit"], verdicts = site.run()
    return times, tokens, verdicts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a full clone of the project")
    parser.add_argument("--project", default="curl")
    parser.add_argument("--reviewer", default="thorough")
    parser.add_argument("--beside", type=Path, help="another `backtest`, to take ratios against")
    parser.add_argument("--tokens", action="store_true", help="for a reviewer that writes JSON")
    options = parser.parse_args()
    options.clone = options.clone.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        base = None
        for at, program in enumerate(filter(None, (options.beside, BACKTEST))):
            site = Site(Path(scratch).resolve() / str(at), program, options)
            times, tokens, verdicts = measure(site, options.tokens)
            base = base or times["cold"]
            print(program)
            for name, seconds in times.items():
                print(f"  {name:<28}{seconds:6.1f} s {seconds / base:6.2f}", flush=True)
            if tokens:
                print(f"  forward tokens: {tokens[0]:,} at first, {tokens[1]:,} after a month")
        site.forget()
        print("The verdicts equal a cold run's:", site.run()[1] == verdicts)


if __name__ == "__main__":
    main()
