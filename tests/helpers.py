"""Real repositories and projects for the tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml
from click.testing import CliRunner

from review_backtest.cli.app import main
from review_backtest.git.repository import History
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project

SAMPLES = Path(__file__).parent / "samples"
BACKTEST = str(Path(sys.executable).with_name("backtest"))
CODE = "def fits(count, limit):\n    return count {} limit\n"


def write(root, files):
    """Write text or bytes under root. None deletes the file."""
    for name, content in files.items():
        path = root / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())


def cases(site):
    return read_cases(site.project.cases_file)


class Repo:
    """A git repository whose commits are a day apart."""

    def __init__(self, root):
        self.root = root
        self.day = 0
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *args, author="Test Author"):
        date = f"{1_700_000_000 + self.day * 86_400} +0000"
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": author, f"GIT_{role}_DATE": date}
            env[f"GIT_{role}_EMAIL"] = "test@example.org"
        done = subprocess.run(["git", *args], cwd=self.root, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="replace").strip()

    def commit(self, message, files=None, *, author="Test Author", days=1):
        self.day += days
        write(self.root, files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, author=author)
        return self.git("rev-parse", "HEAD")


class Site:
    """A backtest project with a repository in workspace/."""

    def __init__(self, root):
        self.root = root
        self.repo = Repo(root / "workspace")
        self.numbers = 0

    @property
    def project(self):
        return Project(self.root)

    @property
    def history(self):
        return History.of(self.project)

    def write(self, files):
        write(self.root, files)

    def read(self, name):
        return (self.root / name).read_text()

    def configure(self, **config):
        self.write({"backtest/config.yaml": yaml.safe_dump(config, sort_keys=False)})

    def add_case(self, title, bug, fix=None, description="", **fields):
        self.numbers += 1
        fields = {"bug_commit": bug, "fix_commit": fix, "description": description, **fields}
        lines = [f"### Case {self.numbers}: {title}"]
        lines += [f"- **{k.replace('_', ' ').capitalize()}**: {v}" for k, v in fields.items() if v]
        path = self.root / "backtest" / "test-cases.md"
        before = path.read_text() if path.exists() else ""
        self.write({path: before + "\n".join(lines) + "\n\n"})

    def cli(self, *args, code=0, input=None, env=None):
        """Run backtest in this process, and check its exit code."""
        argv = ["-C", str(self.root), *map(str, args)]
        result = CliRunner().invoke(main, argv, input=input, env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *args, **options):
        return json.loads(self.cli(*args, "--json", **options).stdout)
