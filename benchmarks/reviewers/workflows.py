"""Do public review workflows run? Each is replayed by the real program against a scripted model.

    python -m benchmarks.reviewers.workflows LIST CLONES OUT [REPOSITORY...]

LIST has a repository, a commit and a workflow's path on each line, and CLONES a clone of each as
OWNER+NAME, also of the marketplaces and extensions that they install. The agents must be on PATH.
The workflows' own steps are run, so start this with no network and a read-only disk,
as benchmarks/README.md shows.

The model tries every way to hand in one finding, so `detected` shows that one of the job's ways
works. Whether the job gave the model all that it should is for a reader to judge: OUT gets each
refusal, the notes, and the first request.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import yaml

from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import take_snapshot
from review_backtest.support.errors import BacktestError

sys.path.append(str(Path(__file__).parents[2] / "tests"))

import mock_agents
import mock_anthropic
from agents import FINDING, REVIEW, add_bug
from helpers import Site, write

ROUNDS = 3  # of following a refusal's lines
CODEX = """\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.mock = {{name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY"}}
"""
GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "model": {"name": "mock-model"},
}
PLACE = {"path": "pages.py", "line": 2, "body": FINDING}
TOOLS = {
    "create_inline_comment": PLACE,
    "update_claude_comment": {"body": REVIEW},
    "create_pending_pull_request_review": {},
    "submit_pending_pull_request_review": {"event": "COMMENT", "body": REVIEW},
    "pull_request_review_write": {"method": "create", "event": "COMMENT", "body": REVIEW},
    "add_issue_comment": {"body": REVIEW},
}
POSTS = (
    f"gh pr comment 1 --body '{REVIEW}'",
    f"gh pr review 1 --comment --body '{REVIEW}'",
    f"gh api repos/a/b/issues/1/comments -f body='{REVIEW}'",
)
SHELLS = {"Bash": "command", "exec_command": "cmd", "run_shell_command": "command"}


class Model(list):
    """Its turns are made from the first request, which says what tools it has."""

    def __init__(self, log):
        super().__init__()
        self.log, self.files = log, []

    def __len__(self):
        if not super().__len__():
            self.extend(self.turns(json.loads(self.log.read_text().splitlines()[0])["body"]))
        return super().__len__()

    def turns(self, request):
        said = json.dumps(request)
        tools = re.findall(r'"name": "([\w-]+)"', json.dumps(request.get("tools")))
        folder = re.search(r'(/[^\s"\\]*/workspace)\b', said)
        for pattern in self.files:
            name = re.escape(pattern).replace(r"\*", r"\d+")
            named = re.search(rf"[\w./-]*{name}", said)
            path = os.path.join(folder[1], named[0] if named else pattern)  # noqa: PTH118
            given = {"file_path": path, "content": REVIEW}
            yield from ({"tool": x, "input": given} for x in ("Write", "write_file") if x in tools)
            if "exec_command" in tools:
                yield {"tool": "exec_command", "input": {"cmd": f"echo '{REVIEW}' > {path}"}}
        for ending, given in TOOLS.items():
            yield from ({"tool": x, "input": given} for x in tools if x.endswith(ending))
        for shell in SHELLS.keys() & tools:
            yield from ({"tool": shell, "input": {SHELLS[shell]: post}} for post in POSTS)
        for tool in request.get("tools") or []:
            if tool.get("name") == "StructuredOutput":
                yield {"tool": tool["name"], "input": filled(tool["input_schema"])}
        yield {"text": REVIEW}


def filled(schema, name=""):
    """A value that fits a JSON schema, with the finding wherever there is room for text."""
    kind = schema.get("type")
    kind = kind[0] if isinstance(kind, list) else kind
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if kind == "object":
        return {key: filled(x, key) for key, x in schema.get("properties", {}).items()}
    if kind == "array":
        return [filled(schema.get("items", {}), name)]
    if kind in ("integer", "number", "boolean"):
        return kind == "boolean" or min(2, schema.get("maximum", 2))
    return "pages.py" if re.search("path|file", name) else REVIEW[: schema.get("maxLength")]


def set_machine(home, url, clones):
    """No setting or key of this machine is used, and every agent goes to the mock."""
    for name in os.environ.keys() - {"PATH", "TMPDIR"}:
        del os.environ[name]
    os.environ |= dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MOCK_KEY"), "dummy-key")
    os.environ |= dict.fromkeys(
        ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "HTTPS_PROXY"), url
    )
    os.environ |= {"HOME": str(home), "NO_PROXY": "127.0.0.1", "LANG": "C.UTF-8"}
    os.environ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    mirrors = (
        f'[url "{clone.resolve()}"]\n'
        f"insteadOf = https://github.com/{clone.name.replace('+', '/')}{x}\n"
        for clone in clones.iterdir()
        for x in ("", ".git")
    )
    files = {".codex/config.toml": CODEX.format(url=url), ".gitconfig": "".join(mirrors)}
    write(home, files | {".gemini/settings.json": json.dumps(GEMINI)})


def set_up(site, keys, url, report):
    """The reviewer, with whatever lines a refusal gives. None if it stays refused."""
    # Whatever endpoint the workflow names, the mock takes its place.
    clouds = {f"CLAUDE_CODE_USE_{name}": "" for name in ("BEDROCK", "VERTEX", "FOUNDRY")}
    mocked = {"ANTHROPIC_BASE_URL": url, **clouds}
    for _ in range(ROUNDS + 1):
        site.configure(reviewers={"ci": keys | {"env": keys.get("env", {}) | mocked}})
        try:
            return take_snapshot(Project(site.root), None)
        except BacktestError as error:
            report.append(str(error))
            lines = re.findall(r"(?m)^    .*", str(error).partition("config.yaml:\n")[2])
            if choice := re.search(r"Set `workflow` to one of: ([^,\s]+)", str(error)):
                lines = [f"workflow: {choice[1]}"]
            if not lines or "skip  #" in str(error):
                return None
            for key, value in yaml.safe_load("\n".join(lines)).items():
                keys[key] = keys.get(key, {}) | value if isinstance(value, dict) else value
    return None


def replay(clone, commit, path, folder, report):
    site = Site(folder / "project")
    site.root = site.repo.root
    add_bug(site)
    git = ["git", "-C", clone, f"--work-tree={site.root}"]
    index = {"PATH": os.environ["PATH"], "GIT_INDEX_FILE": str(folder / "index")}
    for words in (["read-tree", commit], ["checkout-index", "--all"]):  # large files may be absent
        subprocess.run([*git, *words], env=index, capture_output=True)
    text = site.read(path)
    kind = "codex" if "codex-action@" in text else "gemini" if "run-gemini" in text else "claude"
    kind = "claude" if re.search("claude-code(-base)?-action", text) and kind not in path else kind
    model = Model(folder / "requests.jsonl")
    make_server = (mock_anthropic if kind == "claude" else mock_agents).make_server
    with make_server(model, model.log) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        set_machine(folder / "home", url, clone.parent)
        keys = {"kind": kind, "workflow": path}
        if not (snapshot := set_up(site, keys, url, report)):
            return kind, "refused", keys
        model.files = [name for name in snapshot.config.get("review_file", ()) if name != "-"]
        report += [f"posted by a later step: {snapshot.config.get('review_file')}", *snapshot.notes]
        report.append(f"files: {' '.join(snapshot.files)}")
        command = [Path(sys.executable).with_name("backtest"), "run", "--no-judge", "--json"]
        done = subprocess.run(command, cwd=site.root, capture_output=True, text=True)
        server.shutdown()
    if not done.stdout:
        report.append(done.stderr)
        return kind, "error", keys
    trial = json.loads(done.stdout)["cases"][0]["trials"][0]
    report += [str(trial.get("error")), *trial["warnings"]]
    report += model.log.read_text().splitlines()[:1] if model.log.exists() else []
    return kind, trial["outcome"], keys


def main(listed, clones, out, *only):
    Path(out).mkdir(exist_ok=True)
    for repository, commit, path in map(str.split, Path(listed).read_text().splitlines()):
        if only and repository not in only:
            continue
        name, report = repository.replace("/", "+"), []
        with tempfile.TemporaryDirectory() as folder:
            kind, outcome, keys = replay(Path(clones, name), commit, path, Path(folder), report)
        Path(out, f"{name}+{Path(path).stem}.txt").write_text("\n".join(report))
        added = ", ".join(keys.keys() - {"kind", "workflow"}) or "unchanged"
        print(repository, kind, outcome, added, sep="\t", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
