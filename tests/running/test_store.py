"""A review is paid for once, whatever happens to the run."""

import json
import os
import pty
import signal
import subprocess
import time

import psutil
import pytest

from helpers import BACKTEST
from lending import FEE_FOUND, error_of, outcomes, plant, script_reviewer

PRICED = "print(%r)" % json.dumps({"type": "result", "result": FEE_FOUND, "total_cost_usd": 0.4})  # noqa: UP031


def start(site, *args, **options):
    argv = [BACKTEST, "-C", site.root, "run", *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen(argv, text=True, **pipes | options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running(marker):
    return [p for p in psutil.process_iter(["cmdline"]) if marker in (p.info["cmdline"] or [])]


def test_only_what_the_store_lacks_is_reviewed(site):
    plant(site)
    site.write({"skill.md": "Look closely."})
    calls = script_reviewer(site, files=["skill.md"])
    counts = []
    for trials in (3, 3, 5):
        site.cli("run", "--case", 1, "--trials", trials)
        counts.append(calls())
    site.write({"skill.md": "Look closely!"})
    site.cli("run", "--case", 1, "--trials", 5)
    assert [*counts, calls()] == [3, 3, 5, 10]


def test_an_edited_script_is_another_reviewer(site):
    plant(site)
    calls = script_reviewer(site)
    before = site.json("run")["reviewer"]["version"]
    site.write({"review.py": site.read("review.py") + "\n"})
    assert site.json("run")["reviewer"]["version"] != before
    assert calls() == 4


def test_a_changed_description_only_scores_again(site):
    plant(site)
    calls = script_reviewer(site)
    first = site.json("run")
    cases = site.read("backtest/test-cases.md")
    site.write({"backtest/test-cases.md": cases.replace("crashes", "raises")})
    assert site.json("run")["suite_version"] != first["suite_version"]
    assert calls() == 2


def test_a_crash_is_tried_again_and_an_unreadable_review_is_kept(site):
    bug, _ = plant(site)
    calls = script_reviewer(site, f"sys.exit(2) if sys.argv[1] == {bug!r} else print('Hmm.')")
    for expected in (2, 3):
        assert outcomes(site.json("run", code=3)) == ["error", "error"]
        assert calls() == expected


def test_fresh_keeps_the_earlier_reviews(site):
    plant(site)
    calls = script_reviewer(site)
    for flags in ([], ["--fresh"], ["--fresh"], []):
        site.cli("run", "--case", 1, *flags)
    assert calls() == len(list(site.root.glob("reviews/team/*/*/review.md"))) == 3


def test_only_missed(site):
    plant(site)
    script_reviewer(site)
    site.cli("run")
    record = site.json("run", "--only-missed")
    assert [case["number"] for case in record["cases"]] == [2]
    assert record["summary"]["recall_band"] is None
    assert "not the reviewer's recall" in record["warnings"][0]


def test_a_dry_run_counts_and_estimates(site):
    plant(site)
    calls = script_reviewer(site, PRICED)
    assert site.json("run", "--dry-run")["reviews"] == 2
    assert calls() == 0
    site.cli("run", "--limit", 1)
    assert "$2.00" in site.cli("run", "--dry-run", "--trials", 3).stdout


def test_no_review_starts_past_the_budget(site):
    plant(site)
    calls = script_reviewer(site, PRICED)
    record = site.json("run", "--trials", 4, "--jobs", 4, "--max-cost", 1, code=3)
    assert calls() == 3
    assert "--max-cost" in record["stopped"]
    assert site.json("run", "--trials", 4)["spent"] == pytest.approx(2)


@pytest.mark.parametrize("sandbox", ["auto", False])
def test_a_timeout_ends_a_grandchild_that_holds_the_pipe(site, sandbox):
    plant(site)
    marker = f"{site.root}-grandchild"
    sleeper = [*("-c", "import time; time.sleep(600)"), marker]
    body = (
        f"subprocess.Popen([sys.executable, *{sleeper}], start_new_session=True); time.sleep(600)"
    )
    script_reviewer(site, body, config={"sandbox": sandbox})
    assert "timed out" in error_of(site.json("run", "--limit", 1, "--timeout", 2, code=3))
    wait_for(lambda: not running(marker))


@pytest.mark.parametrize(("end", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_goes_on_where_it_stopped(site, tmp_path, end, code):
    bug, _ = plant(site)
    go = tmp_path / "go"
    body = f"while sys.argv[1] != {bug!r} and not os.path.exists({str(go)!r}): time.sleep(0.05)"
    calls = script_reviewer(site, f"{body}\nprint({FEE_FOUND!r})")
    run = start(site, "--jobs", 1, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: calls() == 2)
    run.send_signal(end)
    _, said = run.communicate()
    go.touch()
    assert run.returncode == code
    assert "Traceback" not in said
    assert outcomes(site.json("run")) == ["detected", "missed"]
    assert calls() == 3


def test_two_runs_at_once_share_their_reviews(site):
    plant(site)
    calls = script_reviewer(site, f"time.sleep(0.5); print({FEE_FOUND!r})")
    runs = [start(site, "--json", "--trials", 2) for _ in range(2)]
    records = [json.loads(run.communicate()[0]) for run in runs]
    assert records[0]["id"] != records[1]["id"]
    assert outcomes(records[0]) == outcomes(records[1]) == ["detected"] * 2 + ["missed"] * 2
    assert calls() == 4
    assert site.read("backtest/learnings.md").count("### Learning") == 1


def test_eight_jobs_with_few_file_handles_give_the_serial_result(site):
    plant(site)
    script_reviewer(site)
    limited = ["sh", "-c", 'ulimit -n 128 && exec "$@"', "sh", BACKTEST, "-C", site.root]
    done = subprocess.run([*limited, "run", "--json", "--trials=8", "-j8"], capture_output=True)
    serial = site.json("run", "--trials", 8, "--fresh")
    assert outcomes(json.loads(done.stdout)) == outcomes(serial)


@pytest.mark.parametrize(("answer", "code", "reviews"), [(b"n\n", 3, 1), (b"y\n", 0, 2)])
def test_a_paid_reviewers_first_run_asks_after_one_case(site, answer, code, reviews):
    plant(site)
    site.write({"prompt.md": "Review.", "model.sh": f"echo '{FEE_FOUND}'\n"})
    reviewer = {"kind": "model", "backend": "command", "run": "sh model.sh", "prompt": "prompt.md"}
    site.configure(reviewers={"paid": reviewer})
    ours, theirs = pty.openpty()
    run = start(site, stdin=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    while b"Go on with 1 more review" not in shown:
        shown += os.read(ours, 4096)
    os.write(ours, answer)
    while code and b"not paid for again" not in shown:
        shown += os.read(ours, 4096)
    run.communicate()
    os.close(ours)
    assert b"src/fines.py:2" in shown and b"Error" not in shown
    assert (run.returncode, len(list(site.root.glob("reviews/paid/*/*")))) == (code, reviews)


def test_a_stopped_fresh_run_goes_on_and_a_finished_one_starts_anew(site):
    plant(site)
    calls = script_reviewer(site, PRICED)
    site.cli("run", "--fresh", "--max-cost", 0.1, code=3)
    assert "Going on" in site.cli("run", "--fresh").stderr
    assert calls() == 2
    site.cli("run", "--fresh")
    assert calls() == 4


def test_a_budget_that_leaves_the_judge_unasked_is_incomplete(site):
    plant(site)
    script_reviewer(site, PRICED, config={"judge": {"kind": "command", "run": "false"}})
    record = site.json("run", "--limit", 1, "--max-cost", 0.4, code=3)
    assert "--max-cost" in record["stopped"]


def test_two_cases_on_one_commit_share_a_review(site):
    bug, _ = plant(site)
    site.add_case("Blank receipt", bug, None, "The receipt leaves out the currency of the amount.")
    other = "- [Important] src/fines.py:8 The receipt leaves out the currency of the amount"
    calls = script_reviewer(site, f"print({FEE_FOUND!r}); print({other!r})")
    record = site.json("run", "--case", 1, "--case", 3)
    assert (outcomes(record), calls()) == (["detected", "detected"], 1)
    assert record["summary"]["additional_findings"] == 0
