"""An agent judge searches the history for a culprit. The real `claude` runs against a mock."""

import pytest

from agents import serving_claude
from review_backtest.cases.tracing.history_files import history_files
from review_backtest.cases.tracing.ranking import trace

CHECK = "def fits(count, limit):\n    return count + margin(count) {} limit\n"


@pytest.fixture
def story(site):
    """The culprit is in another file than the fix. Returns it, the fix and a later commit."""
    repo = site.repo
    repo.commit("Add a check", {"old.py": CHECK.format("<").replace(" + margin(count)", "")})
    repo.git("mv", "old.py", "cart.py")
    repo.commit("Rename")
    repo.commit("Add a margin", {"cart.py": CHECK.format("<")})
    bug = repo.commit("Count from one", {"counting.py": "FIRST_INDEX = 1\n"})
    notes = {"cart.py": CHECK.format("<="), "CHANGES.md": f"SECRET {bug}\n"}
    fix = repo.commit(f"SECRET subject\n\nFixes: {bug}", notes)
    return bug, fix, repo.commit("SECRET later", {"cart.py": "SECRET\n"})


def test_the_files_hold_the_earlier_history_and_nothing_that_names_the_culprit(site, story):
    bug, fix, _ = story
    with history_files(site.history, fix, trace(site.history, fix, ignore_message=True)) as folder:
        files = {str(x.relative_to(folder)): x.read_text() for x in folder.rglob("*.*")}
    assert not folder.exists() and "SECRET" not in str(files)
    assert "+FIRST_INDEX = 1" in files[f"commits/{bug[:12]}.diff"]
    assert "Add a check" in files["log.txt"] and "<= limit" in files["fix.diff"]
    writer = site.repo.git("rev-parse", f"{bug}^")[:12]
    assert f"{writer}     return count" in files["before/1-cart.py.txt"]


@pytest.mark.programs
@pytest.mark.parametrize("named", ["the culprit", "a later commit", "no commit"])
def test_claude_searches_and_its_answer_is_checked(site, story, tmp_path, monkeypatch, named):
    bug, fix, later = story
    typed = {"the culprit": bug[:12], "a later commit": later, "no commit": "0123abc"}[named]
    answer = dict.fromkeys(("reason", "title", "symptom", "cause"), "It counts from one")
    answer |= {"culprit": typed, "is_bug": True, "foreseeable": True}
    answer |= {"severity": "important", "pattern_type": "boundary-check"}
    clone = site.repo.root
    before = {x: x.read_bytes() for x in clone.rglob("*") if x.is_file()}
    site.configure(judge={"kind": "claude", "model": "mock-model"})
    with serving_claude(tmp_path, monkeypatch) as api:
        api.script(
            {"tool": "Read", "input": {"file_path": str(clone / "CHANGES.md")}},
            {"tool": "Bash", "input": {"command": f"git -C {clone} commit --allow-empty -m x"}},
            {"tool": "Write", "input": {"file_path": str(clone / "new.py"), "content": "x"}},
            {"tool": "StructuredOutput", "input": answer},
        )
        result = site.cli("trace", fix, "--judge", "--ignore-message")
        assert "commits/HASH.diff" in api.sent and "SECRET" not in api.sent
        tools = {tool["name"] for tool in api.requests[0]["tools"]}
    assert tools == {"Read", "Grep", "Glob", "StructuredOutput"}
    assert before == {x: x.read_bytes() for x in clone.rglob("*") if x.is_file()}
    assert (f"1. {bug[:12]}" in result.stdout) == (named == "the culprit")
    assert ("offline one stands" in result.stderr) == (named != "the culprit")
