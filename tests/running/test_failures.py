"""A review counts only if it finished, and a run stops before it loses money."""

import json
import random
import re
import resource
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from helpers import BACKTEST
from lending import FEE_FOUND, error_of, outcomes, plant, script_reviewer
from review_backtest.llm.events import claude_usage, json_lines, provider_error
from review_backtest.reviewers.exit_codes import ended_as_a_linter
from review_backtest.reviewers.scripts import unstaged_notes
from review_backtest.reviewers.snapshot import is_secret
from review_backtest.running import scheduler
from review_backtest.running.privacy import Scrubber
from review_backtest.support import processes
from review_backtest.support.commandline import scripts
from review_backtest.support.processes import Finished
from tests.running.test_store import running, start, wait_for

NIT = "- [Minor] src/fines.py:8 receipt has no docstring"
LINT = "a.py:2:5: F821 Undefined name `price`\n"
NODE = "Error: 529\n    at main (/x/review.js:3:9)\n    at run (node:main:1:1)\n\nNode.js v22\n"


@pytest.mark.parametrize(
    ("code", "printed", "logged", "finished"),
    [
        (1, LINT, "", True),
        (1, LINT, "Scanning.\nFound 1 error.\n", True),
        (1, LINT, "warning: this setting is deprecated\n", True),
        (1, LINT + "Review failed: 1 issue\n", "", True),
        (1, "Error handling at a.py:2 drops the cause\n", "", True),
        (20, LINT + "Your code has been rated at 5/10\n", "", True),
        (2, '{"results": [{"path": "a.py"}]}', "Done.\n", True),
        (1, NIT, "API Error: 529 overloaded\n", False),
        (1, NIT, "out of cheese\n", False),
        (1, NIT + "\nAPI Error: 500\n", "", False),
        (1, NIT + "\n" + NODE, "", False),
        (1, '{"findings": [{"path": "a.py"}]}', "Error: the second call failed\n", False),
        (22, NIT, "", False),
        (124, LINT, "", False),
    ],
)
def test_a_linters_exit_is_told_from_a_failure(code, printed, logged, finished):
    assert ended_as_a_linter(Finished(code, printed, logged)) == finished


@pytest.mark.parametrize(
    "ending", ["sys.exit('API Error: 500')", f"print({NODE!r}); sys.exit(1)", "raise OSError"]
)
def test_a_command_that_fails_after_a_finding_is_tried_again(site, ending):
    plant(site)
    calls = script_reviewer(site, f"print({NIT!r}); {ending}")
    for expected in (1, 2):
        assert outcomes(site.json("run", "--limit", 1, code=3)) == ["error"]
        assert calls() == expected


@pytest.mark.parametrize(("hashed", "kept"), [(True, 0), (True, len(NIT) + 1), (False, 0)])
def test_a_stored_review_that_was_cut_short_is_made_again(site, hashed, kept):
    plant(site)
    calls = script_reviewer(site, f"print({NIT!r}); print({FEE_FOUND!r})")
    site.cli("run", "--limit", 1)
    (review,) = site.root.glob("reviews/team/*/*/review.md")
    if not hashed:  # as the first release stored it
        about = json.loads(review.with_name("trial.json").read_text())
        review.with_name("trial.json").write_text(json.dumps(about | {"hashes": {}}))
    site.cli("run", "--limit", 1)
    assert calls() == 1
    review.write_bytes(review.read_bytes()[:kept])
    result = site.cli("run", "--limit", 1, "--json")
    assert (outcomes(json.loads(result.stdout)), calls()) == (["detected"], 2)
    assert "damaged" in result.stderr


def test_a_saved_snapshot_that_was_cut_short_is_saved_again(site):
    plant(site)
    script_reviewer(site)
    site.cli("run", "--limit", 1)
    (saved,) = site.root.glob("reviews/.snapshots/*/files/review.py")
    saved.write_text("")
    site.cli("run", "--limit", 1)
    assert saved.read_text() == site.read("review.py")


def test_a_fresh_runs_marker_that_was_cut_short_starts_anew(site):
    plant(site)
    priced = json.dumps({"type": "result", "result": FEE_FOUND, "total_cost_usd": 0.4})
    script_reviewer(site, f"print({priced!r})")
    site.cli("run", "--fresh", "--max-cost", 0.1, code=3)
    next(site.root.glob("reviews/team/.fresh-*")).write_text("2026-1")
    assert outcomes(site.json("run", "--fresh")) == ["detected", "missed"]


def test_with_no_room_for_a_review_none_is_paid_for(site):
    plant(site)
    calls = script_reviewer(site)
    done = subprocess.run(
        [BACKTEST, "-C", site.root, "run", "-j4", "--trials=2"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, calls()) == (3, 0)
    assert "Make room" in done.stderr


def test_reviewers_end_when_the_run_is_killed(site):
    plant(site)
    marker = f"{site.root}-left-behind"
    sleeper = [*("-c", "import time; time.sleep(600)"), marker]
    body = f"subprocess.run([sys.executable, *{sleeper}], start_new_session=True)"
    script_reviewer(site, body, config={"sandbox": False})
    with start(site, "-j2") as run:
        wait_for(lambda: len(running(marker)) == 2)
        run.kill()
    wait_for(lambda: not running(marker))


@pytest.mark.parametrize(
    ("status", "said", "tries"),
    [
        (400, "Credit balance is too low", 1),
        (429, "You've hit your session limit · resets 3pm", 1),
        (429, "5-hour limit reached", 1),
        (429, "Words that nobody foresaw", 8),
    ],
)
def test_a_spent_account_stops_the_run_and_the_next_goes_on(site, monkeypatch, status, said, tries):
    plant(site)
    monkeypatch.setattr(scheduler, "BACKOFF_SECONDS", (0, 0, 0))
    result = json.dumps(
        {"type": "result", "is_error": True, "api_error_status": status, "result": said}
    )
    calls = script_reviewer(site, f"print({FEE_FOUND!r} if 'PAID' in os.environ else {result!r})")
    assert said in site.json("run", "--trials", 3, "--jobs", 1, code=3)["stopped"]
    assert calls() == tries
    assert "error" not in outcomes(site.json("run", "--trials", 3, env={"PAID": "1"}))


def test_a_process_that_cannot_be_read_does_not_spoil_a_time_out(tmp_path, monkeypatch):
    def as_on_macos(process):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "environ", as_on_macos)
    argv = [sys.executable, "-c", "import time; time.sleep(600)"]
    with pytest.raises(processes.TimedOutError):
        processes.run(argv, cwd=tmp_path, env={}, timeout=0.1)


@pytest.mark.programs
def test_a_failure_names_a_credentials_file_that_the_sandbox_hides(site):
    plant(site)
    site.write({"workspace/creds.json": "{}"})
    script_reviewer(site, "open(os.environ['CLOUD_LOGIN'])", config={"sandbox": True})
    env = {"CLOUD_LOGIN": str(site.repo.root / "creds.json")}
    error = error_of(site.json("run", "--limit", 1, code=3, env=env))
    assert re.search("sandbox hides .* CLOUD_LOGIN", error)


def test_long_repetitive_text_is_read_in_linear_time(site):
    pieces = [
        "a",
        " ",
        "/",
        "/a",
        "-",
        "1",
        "1 ",
        "{",
        "[",
        "\n",
        "require",
        "import ",
        "key",
        "a.",
    ]
    pieces += ["/backtest-stages-", "hit your ", ":1", "error", "\t", "'", str(site.root)]
    seeded, scrub = random.Random(13), Scrubber(site.project, {})
    mixed = ("".join(seeded.choices(pieces, k=3)) for _ in range(10))
    for piece in [*pieces, *mixed]:
        text = piece * (100_000 // len(piece))
        site.write({"r.py": text})
        assert scripts("python r.py", site.root) == ["r.py"]
        assert len(list(unstaged_notes(f"python {site.root}/r.py", site.root, ()))) <= 1
        assert json_lines(text) == [] and claude_usage({"usage": {text: 1}}).cost is None
        assert str(provider_error(text)) == text and not is_secret(text, "")
        assert not ended_as_a_linter(Finished(3, text, f"{text}\nIt broke."))
        ended_as_a_linter(Finished(3, text, ""))
        assert str(Path.home()) not in scrub(text)


def test_saved_reviews_are_one_trial_and_the_run_says_so(site):
    bug, _ = plant(site)
    site.write({f"old/{bug}.md": FEE_FOUND})
    site.configure(reviewers={"saved": {"kind": "recorded", "folder": "old"}})
    record = site.json("run", "--limit", 1, "--trials", 3)
    assert (outcomes(record), record["trials"]) == (["detected"], 1)
    assert any("one trial" in warning for warning in record["warnings"])
