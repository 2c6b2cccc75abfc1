"""`kind: model`: one call with a prompt file and the diff."""

import json
import sys

import pytest

from agents import DESCRIPTION, FINDING, add_bug, only_trial
from review_backtest.running import scheduler

ANSWER = json.dumps(
    {"findings": [{"path": "pages.py", "line": 2, "severity": "critical", "description": FINDING}]}
)
BUSY = {"status": 429, "headers": {"retry-after-ms": "1"}}


def configure(site, **keys):
    site.write({"prompt.md": "\ufeffPROMPT-MARKER\r\n"})
    defaults = {"kind": "model", "prompt": "./prompt.md", "backend": "anthropic", "model": "m"}
    site.configure(reviewers={"once": defaults | keys}, judge="none")


def test_one_call_gets_the_prompt_the_files_and_the_diff_and_no_answer(site, api):
    bug, _ = add_bug(site)
    site.write({"knowledge-base/bugs.md": f"- NOTES-MARKER\n- {DESCRIPTION} {bug}\n"})
    configure(site, files="knowledge-base", input_price=1, output_price=10)
    api.script(ANSWER)
    run = site.json("run")
    trial = only_trial(run)
    assert (trial["outcome"], run["cases"][0]["entries_cut"]) == ("detected", 1)
    (request,) = api.requests
    system = json.dumps(request["system"])
    assert system.index("PROMPT-MARKER") < system.index("NOTES-MARKER")
    assert "+    return total // size" in json.dumps(request["messages"])
    assert "rounds down" not in api.sent and "FIX-MARKER" not in api.sent
    assert (trial["usage"]["cost"], trial["usage"]["model"]) == (0.002, "m")
    assert trial["usage"]["seconds"] > 0
    assert "PROMPT-MARKER" in site.read(f"{trial['review']}/transcript.txt")

    site.json("run")
    assert len(api.requests) == 1
    site.write({"prompt.md": "Another prompt."})
    site.json("run")
    assert len(api.requests) == 2


def test_a_range_comes_with_its_title_and_a_lone_commit_with_its_diff_alone(site, api):
    bug, fix = add_bug(site)
    site.add_case("Both", fix, None, DESCRIPTION, base_commit=site.repo.git("rev-parse", f"{bug}^"))
    configure(site)
    api.script(ANSWER)
    site.cli("run", "--jobs", 1)
    lone, whole = (request["messages"][0]["content"] for request in api.requests)
    assert lone.startswith("## diff") and whole.startswith("## title") and "## diff" in whole


def test_a_bad_key_stops_the_run(site, api):
    add_bug(site)
    configure(site)
    api.script({"status": 401})
    assert "Check the key" in site.json("run", "--trials", 3, "--jobs", 1, code=3)["stopped"]
    assert len(api.requests) == 1


def test_a_lasting_rate_limit_is_tried_again_after_a_pause(site, api, monkeypatch):
    add_bug(site)
    configure(site)
    monkeypatch.setattr(scheduler, "BACKOFF_SECONDS", (0.01,))
    api.script(*[BUSY] * 5, ANSWER)
    assert only_trial(site.json("run"))["outcome"] == "detected"


def test_an_answer_that_was_cut_off_is_an_error(site, api):
    add_bug(site)
    configure(site, max_tokens=20)
    api.script({"text": ANSWER[:40], "stop_reason": "max_tokens"})
    assert "cut off at 20 tokens" in only_trial(site.json("run", code=3))["error"]


def test_a_script_of_the_project_can_be_the_model(site):
    add_bug(site)
    script = f"import sys; assert 'PROMPT-MARKER' in sys.stdin.read(); print({ANSWER!r})"
    site.write({"tools/model.py": script})
    configure(site, backend="command", run=f"{sys.executable} tools/model.py")
    assert only_trial(site.json("run"))["outcome"] == "detected"


@pytest.mark.parametrize(
    "keys, remedy",
    [
        ({"prompt": "Review this diff. " * 30}, "names a file"),
        ({"prompt": "backtest"}, "names a file"),
        ({"backend": "command"}, "needs `run`"),
    ],
)
def test_faulty_settings_are_refused(site, keys, remedy):
    add_bug(site)
    configure(site, **keys)
    assert remedy in site.cli("run", code=2).output
