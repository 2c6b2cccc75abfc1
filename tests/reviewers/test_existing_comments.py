"""Comments that were made long ago: in saved exports, and fetched with the real `gh`."""

import json
import os
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer

import pytest

from agents import BAD, DESCRIPTION, FINDING, GOOD, REVIEW, only_trial
from helpers import write
from review_backtest.staging.seal import describe_change

BEFORE, MERGED, AFTER = (f"2024-05-0{day}T00:00:00Z" for day in (1, 2, 3))
NIT = "The function has no docstring."


def comment(login, body, date=BEFORE):
    place = {"path": "other.py" if body == NIT else "pages.py", "line": 2}
    return {"user": {"login": login}, "body": body, "created_at": date, **place}


def add_squashed_bug(site, subject="Simplify paging (#12)"):
    site.repo.commit("Add paging", {"pages.py": GOOD})
    bug = site.repo.commit(subject, {"pages.py": BAD})
    site.add_case("Lost page", bug, site.repo.commit("Fix (#13)", {"pages.py": GOOD}), DESCRIPTION)
    site.repo.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    return bug


def scored(site, code=0, **reviewer):
    site.configure(reviewers={"old": reviewer})
    return site.json("run", code=code)


@pytest.mark.parametrize("name", ["12.md", "PR-12.md", "pr_012-review.md", "#12.txt"])
def test_a_saved_review_is_found_by_its_pull_request(site, name):
    add_squashed_bug(site)
    decoys = dict.fromkeys(
        ("old/123.md", "old/12abcdef.md", "old/1.md"), "- [Minor] a.py:1 Not it."
    )
    site.write({f"old/{name}": REVIEW, **decoys})
    trial = only_trial(scored(site, kind="recorded", folder="old"))
    assert (trial["outcome"], len(trial["findings"])) == ("detected", 1)


@pytest.mark.parametrize(
    "authors, outcome, named",
    [
        ([], "detected", True),
        ("Rabbit", "missed", False),
        ("ann", "detected", False),
        ("rabit", "missed", True),
    ],
)
def test_a_bot_is_not_credited_with_a_persons_comment(site, authors, outcome, named):
    add_squashed_bug(site)
    export = json.dumps([comment("rabbit[bot]", NIT), comment("ann", FINDING)], indent=1)
    site.write({"old/12.json": "\ufeff" + export.replace("\n", "\r\n")})
    trial = only_trial(scored(site, kind="recorded", folder="old", authors=authors))
    assert trial["outcome"] == outcome
    assert any("ann, rabbit[bot]" in warning for warning in trial["warnings"]) == named


@pytest.fixture
def github(monkeypatch):
    """The pages of each route. The real `gh` is set to send everything to this server."""
    if not shutil.which("gh"):
        pytest.skip("needs gh")
    routes = {"pulls/12": [{"number": 12, "user": {"login": "dev"}, "merged_at": MERGED}]}
    routes |= {
        route: [[]] for route in ("pulls/12/comments", "pulls/12/reviews", "issues/12/comments")
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            pages = routes.get(path.removeprefix("/repos/acme/shop/"))
            at = int(query.partition("&")[0].removeprefix("page=")) if query[:5] == "page=" else 0
            self.send_response(200 if pages else 404)
            if pages and at + 1 < len(pages):
                self.send_header(
                    "Link", f'<https://api.github.com{path}?page={at + 1}>; rel="next"'
                )
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(pages[at] if pages else {"message": "Not Found"}).encode())

        def do_POST(self):
            ids = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["variables"][
                "ids"
            ]
            self.send_response(200)
            self.end_headers()
            nodes = [{"lastEditedAt": routes["edits"][each]} for each in ids]
            self.wfile.write(json.dumps({"data": {"nodes": nodes}}).encode())

        def log_message(self, *args):
            pass

    with (
        tempfile.TemporaryDirectory() as folder,  # a socket's path must be short
        ThreadingUnixStreamServer(f"{folder}/socket", Handler) as server,
    ):
        write(Path(folder), {"config.yml": f"http_unix_socket: {folder}/socket\n"})
        monkeypatch.setenv("GH_CONFIG_DIR", folder)
        monkeypatch.setenv("GH_TOKEN", "dummy-token-1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield routes
        server.shutdown()


def test_every_page_of_a_bots_comments_is_scored_and_the_report_gives_the_caveat(site, github):
    add_squashed_bug(site)
    github["pulls/12/comments"] = [[comment("ann", NIT)], [comment("rabbit[bot]", FINDING)]]
    github["issues/12/comments"] = [[{"user": {"login": "ann"}, "body": "@rabbit review"}]]
    run = scored(site, kind="github", authors="rabbit")
    trial = only_trial(run)
    assert (trial["outcome"], len(trial["findings"]), trial["warnings"]) == ("detected", 1, [])
    assert any("understates recall" in warning for warning in run["warnings"])
    assert "understates recall" in next(site.project.results.glob("*.md")).read_text()


def test_neither_hindsight_nor_the_authors_own_remarks_count(site, github):
    bug = add_squashed_bug(site, "Rebased, so it names no pull request")
    github[f"commits/{bug}/pulls"] = [[{"number": 99}, {"number": 12, "merged_at": MERGED}]]
    said = [comment("ann", NIT), comment("ann", FINDING, AFTER), comment("dev", FINDING)]
    github["pulls/12/comments"] = [said]
    trial = only_trial(scored(site, kind="github"))
    assert (trial["outcome"], len(trial["findings"])) == ("missed", 1)
    assert "after the merge" in trial["warnings"][0]


def test_what_was_edited_after_the_merge_does_not_count(site, github):
    add_squashed_bug(site)
    kept = comment("ann", NIT) | {"updated_at": MERGED}
    github["pulls/12/comments"] = [[kept, comment("ann", FINDING) | {"updated_at": AFTER}]]
    review = {"user": {"login": "ann"}, "body": REVIEW, "submitted_at": BEFORE, "node_id": "R1"}
    github["pulls/12/reviews"], github["edits"] = [[review]], {"R1": AFTER}
    trial = only_trial(scored(site, kind="github"))
    assert (trial["outcome"], len(trial["findings"])) == ("missed", 1)
    assert trial["warnings"] == ["2 of the comments were edited after the merge, and were left out"]


@pytest.mark.parametrize(
    "url, host",
    [
        ("ssh://git@ssh.github.com:443/acme/shop.git", "github.com"),
        ("git@github.com-work:acme/shop.git", "github.com"),
        ("work:acme/shop", "github.com"),
        ("git@git.acme.test:acme/shop.git", "git.acme.test"),
        ("https://me:key@work.acme.test:8443/acme/shop.git/", "work.acme.test"),
    ],
)
def test_the_forge_is_at_the_host_behind_an_ssh_alias(site, tmp_path, monkeypatch, url, host):
    add_squashed_bug(site)
    site.repo.git("remote", "set-url", "origin", url)
    ssh = '#!/bin/sh\ncase $2 in *work*) echo hostname github.com;; *) echo hostname "$2";; esac\n'
    write(tmp_path, {"bin/ssh": ssh})
    (tmp_path / "bin/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    staged = describe_change(site.history, site.history.change(site.history.tip), 10_000)
    assert staged.repository == f"{host}/acme/shop"


def test_a_failed_fetch_is_no_miss(site, github):
    add_squashed_bug(site)
    del github["pulls/12/reviews"]
    assert "404" in only_trial(scored(site, code=3, kind="github"))["error"]
