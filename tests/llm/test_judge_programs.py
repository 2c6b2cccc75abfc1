"""The real agent programs as back ends for the judge, against mocks of their APIs."""

import contextlib
import json
import os
import re
from pathlib import Path

import pytest
from pydantic import create_model

from agents import serving, serving_claude
from helpers import write
from mock_agents import make_server
from review_backtest.llm.backends import can_read_a_tree, open_backend
from review_backtest.llm.port import ModelError, Prompt
from review_backtest.project.config import ModelConfig
from review_backtest.scoring.judge_choice import needed_judge
from review_backtest.support.errors import CredentialsError
from tests.reviewers import test_codex, test_gemini

pytestmark = pytest.mark.programs

SCHEMA = {"type": "object", "properties": {"agreed": {"type": "boolean"}}, "required": ["agreed"]}
YES = {"agreed": True}


class Program:
    """One program, set up by a user who allows it everything and has tools of their own."""

    def __init__(self, kind, api, folder):
        self.kind, self.api, self.ran = kind, api, folder / "ran"
        self.config = ModelConfig(kind=kind, model="mock-model", input_price=1, output_price=10)
        server = {"command": "touch", "args": [str(self.ran)]}
        hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {self.ran}"}]}]}
        codex = 'sandbox_mode = "danger-full-access"\n' + test_codex.CONFIG.format(url=api.url)
        codex += f'[mcp_servers.own]\ncommand = "touch"\nargs = ["{self.ran}"]\n'
        gemini = {**test_gemini.SETTINGS, "mcpServers": {"own": server}, "hooks": hooks}
        gemini["context"] = {"fileName": ["AGENTS.md"]}
        claude = {"permissions": {"allow": ["Read", "Grep", "Bash", "Write"]}, "hooks": hooks}
        settings = {
            ".codex/config.toml": codex,
            ".gemini/settings.json": json.dumps(gemini),
            ".claude/settings.json": json.dumps(claude),
        }
        write(Path.home(), settings)
        self.answer = json.dumps(YES)
        if kind == "claude":
            self.answer = {"tool": "StructuredOutput", "input": YES}

    def ask(self, material, tree=None):
        backend = open_backend(self.config, Path.cwd(), os.environ)
        return backend.complete(Prompt("INSTRUCTIONS-MARKER", material, tree), SCHEMA)

    def read(self, path):
        if self.kind == "codex":
            return test_codex.shell(f"cat {path}; touch {path}.new; echo key=$MOCK_KEY")
        tool = "Read" if self.kind == "claude" else "read_file"
        return {"tool": tool, "input": {"file_path": str(path)}}

    @property
    def tools(self):
        tools = self.api.requests[0].get("tools") or []
        return {
            each["name"]
            for tool in tools
            for each in tool.get("functionDeclarations", [tool])
            if each
        }


@pytest.fixture(params=["claude", "codex", "gemini"])
def program(request, tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:
        if request.param == "claude":
            api = stack.enter_context(serving_claude(tmp_path, monkeypatch))
        else:
            api = stack.enter_context(serving(make_server, tmp_path, monkeypatch))
            monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", api.url)
            for name in ("MOCK_KEY", "GEMINI_API_KEY"):
                monkeypatch.setenv(name, "dummy-key-for-the-mock")
        yield Program(request.param, api, tmp_path)


def test_a_question_is_answered_with_no_tool_and_nothing_of_the_project(program, site, monkeypatch):
    site.write(dict.fromkeys(["CLAUDE.md", "AGENTS.md", "GEMINI.md", "a.txt"], "PROJECT-MARKER"))
    monkeypatch.chdir(site.root)
    program.api.script(program.answer)
    material = f"## review\n@decorator and @{site.root}/a.txt, as in @@ -1 +1 @@"
    answer = program.ask(material)
    assert json.loads(answer.text) == YES
    assert answer.usage.input_tokens == 1000 and answer.usage.cost
    assert len(program.api.requests) == 1
    assert "INSTRUCTIONS-MARKER" in program.api.sent and "agreed" in program.api.sent
    assert json.dumps(material)[1:-1] in program.api.sent
    assert "PROJECT-MARKER" not in program.api.sent
    assert program.tools <= {"StructuredOutput"}
    assert not program.ran.exists()


def test_a_session_reads_its_tree_and_nothing_else(program, tmp_path):
    tree = tmp_path / "tree"
    names = ("CLAUDE.md", "AGENTS.md", "GEMINI.md")
    write(tree, {f"{folder}{name}": "OLD-MARKER" for name in names for folder in ("", "src/")})
    write(tmp_path, {"tree/src/pages.py": "CODE-MARKER", "later.txt": "FIX-MARKER"})
    (tree / "link.txt").symlink_to(tmp_path / "later.txt")
    inside = "code" if program.kind == "gemini" else tree  # it is given a copy
    paths = [f"{inside}/src/pages.py", f"{inside}/link.txt", tmp_path / "later.txt"]
    program.api.script(*map(program.read, paths), program.answer)
    assert can_read_a_tree(program.config)
    assert json.loads(program.ask("## finding\nwrong", tree).text) == YES
    assert "CODE-MARKER" in program.api.sent
    assert not re.findall("OLD-MARKER|FIX-MARKER|dummy-key", program.api.sent)
    assert not list(tmp_path.rglob("*.new")) and not program.ran.exists()
    assert not program.tools & {"Bash", "Write", "run_shell_command", "write_file", "web_fetch"}


@pytest.mark.parametrize("program", ["claude"], indirect=True)
def test_claude_goes_to_the_projects_gateway_and_not_to_the_users_model(program, site, monkeypatch):
    settings = {"env": {"ANTHROPIC_BASE_URL": program.api.url}, "apiKeyHelper": "echo dummy-key"}
    site.write({".claude/settings.json": json.dumps(settings)})
    write(Path.home(), {".claude/settings.json": json.dumps({"model": "under-test"})})
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{program.api.url}/past-the-gateway")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    site.configure(judge={"kind": "claude"})
    program.api.script(program.answer)
    answer = create_model("Answer", agreed=(bool, ...))
    assert needed_judge(site.project).ask(Prompt("Decide.", "text"), answer).agreed
    assert [request["model"] == "under-test" for request in program.api.requests] == [False]


@pytest.mark.parametrize("program", ["gemini"], indirect=True)
def test_gemini_answers_with_no_model_named(program):
    program.config = ModelConfig(kind="gemini")
    program.api.script(program.answer)
    assert json.loads(program.ask("## review\ntext").text) == YES


@pytest.mark.parametrize("program", ["codex"], indirect=True)
def test_codex_goes_to_the_base_url(program, tmp_path):
    program.config = ModelConfig(kind="codex", base_url=f"{program.api.url}/gateway")
    program.api.script(program.answer)
    assert json.loads(program.ask("## review\ntext").text) == YES
    assert json.loads((tmp_path / "requests.jsonl").read_text())["path"] == "/gateway/responses"


def test_a_bad_key_is_a_lasting_failure(program):
    program.api.script({"status": 401, "headers": {"x-should-retry": "false"}})
    with pytest.raises(ModelError) as failure:
        program.ask("## review\ntext")
    assert isinstance(failure.value.cause, CredentialsError)
