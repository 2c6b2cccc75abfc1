"""The stand-in `gh`, as a `command` reviewer's script meets it."""

import json
import os
import shutil

import pytest

from agents import BAD, DESCRIPTION, FINDING, GOOD, REVIEW, add_bug, only_trial
from helpers import write

NEEDS_JQ = pytest.mark.skipif(not shutil.which("jq"), reason="--jq runs jq")
COMMENTS = "repos/{owner}/{repo}/pulls/1/comments"


def review_with(site, script, code=0):
    site.write({"review.sh": script})
    site.configure(reviewers={"script": {"kind": "command", "run": "sh review.sh"}})
    return only_trial(site.json("run", code=code))


def answers(site, *calls):
    """What each call prints."""
    lines = [f"{call} > ../reviews/out/{at} 2>&1" for at, call in enumerate(calls)]
    trial = review_with(site, "\n".join(["mkdir ../reviews/out", *lines, "echo No issues found."]))
    return [site.read(f"{trial['review']}/out/{at}") for at in range(len(calls))], trial


@pytest.fixture
def real_gh(tmp_path, monkeypatch):
    """The log of a `gh` further down PATH."""
    write(
        tmp_path, {"bin/gh": f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\necho real\n', "calls": ""}
    )
    (tmp_path / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    return tmp_path / "calls"


@NEEDS_JQ
def test_a_lone_commit_is_an_open_pull_request_of_one_commit(site):
    bug, _ = add_bug(site)
    site.repo.git("remote", "add", "origin", "https://me:hidden@github.com/acme/shop.git")
    said, trial = answers(
        site,
        "gh pr view",
        "gh pr view 1 --json title,state,files,headRefOid",
        "gh -R acme/shop pr view '#1' --json commits,mergedAt -q '.commits[].oid, .mergedAt, [1]'",
        "gh pr diff 1",
        "gh pr diff --name-only",
        "gh pr list",
        "gh pr list --head other --json number",
        "gh api /repos/acme/shop/pulls/1/files --paginate",
        "gh api repos/acme/shop/pulls/1 -H 'Accept: application/vnd.github.v3.diff'",
        "gh repo view --json nameWithOwner --jq .nameWithOwner",
        "gh pr view --comments",
    )
    view, fields, picked, diff, names, listed, others, files, raw, name, comments = said
    assert view.startswith("title:\tSimplify paging\nstate:\tOPEN\nauthor:\ttest-author\n")
    assert "url:\thttps://github.com/acme/shop/pull/1\nadditions:\t1\ndeletions:\t1\n" in view
    assert json.loads(fields) == {
        "files": [{"path": "pages.py", "additions": 1, "deletions": 1}],
        "headRefOid": bug,
        "state": "OPEN",
        "title": "Simplify paging",
    }
    assert picked == f"{bug}\n\n[1]\n"
    assert "+    return total // size" in diff and raw == diff
    assert listed.split("\t")[:4] == ["1", "Simplify paging", "change-under-review", "OPEN"]
    assert (names, others, name, comments) == ("pages.py\n", "[]\n", "acme/shop\n", "")
    assert json.loads(files)[0]["patch"].startswith("@@ -1,2 +1,2 @@")
    assert trial["warnings"] == []


def test_a_merged_pull_request_has_its_number_words_and_commits_and_nothing_later(site):
    base = site.repo.commit("Add paging", {"pages.py": GOOD, "old name.txt": "a\nb\nc\n"})
    site.repo.git("checkout", "-qb", "topic")
    site.repo.commit("Move a file", {"old name.txt": None, "néw.txt": "a\nb\nc\n", "x.bin": b"\0"})
    head = site.repo.commit("Simplify paging", {"pages.py": BAD})
    site.repo.git("checkout", "-q", "main")
    message = "Merge pull request #42 from me/topic\n\nTidy up\n\nIt is shorter."
    site.repo.git("merge", "--no-ff", "topic", "-m", message)
    fix = site.repo.commit("FIX-MARKER (#43)", {"pages.py": GOOD})
    site.add_case("Lost page", head, fix, DESCRIPTION, base_commit=base, pull_request="#42")
    said, trial = answers(
        site,
        "gh pr view 42 --json title,body,commits,baseRefOid",
        "gh api repos/a/b/pulls/42/files",
        "gh pr diff --patch",
        "gh pr view 43",
    )
    pull = json.loads(said[0])
    assert (pull["title"], pull["body"], pull["baseRefOid"]) == ("Tidy up", "It is shorter.", base)
    assert [x["messageHeadline"] for x in pull["commits"]] == ["Move a file", "Simplify paging"]
    assert [(x["filename"], x["status"], x["changes"]) for x in json.loads(said[1])] == [
        ("néw.txt", "renamed", 0),
        ("pages.py", "modified", 2),
        ("x.bin", "added", 0),
    ]
    assert "[PATCH 2/2] Simplify paging" in said[2]
    assert "cannot answer" in said[3] and "FIX-MARKER" not in "".join(said)
    assert len(trial["warnings"]) == 1 and "gh pr view 43" in trial["warnings"][0]


REVIEW_JSON = json.dumps(
    {"event": "COMMENT", "comments": [{"path": "pages.py", "position": 3, "body": FINDING}]}
)


@pytest.mark.parametrize(
    "script",
    [
        f"gh pr comment 1 --body '{REVIEW}'; echo Posted.",
        f"echo '{REVIEW}' | gh pr review --request-changes -F -",
        f"gh pr comment -b 'Working on it'; gh pr comment --edit-last -b '{REVIEW}'",
        f"gh issue comment 1 -b '{REVIEW}'",
        f"gh api {COMMENTS} -f body='{FINDING}' -f path=pages.py -F line=2",
        f"echo '{REVIEW_JSON}' | gh api -X POST repos/a/b/pulls/1/reviews --input -",
        "gh api repos/a/b/pulls/1/reviews -f event=COMMENT -f 'comments[][path]=pages.py' "
        f"-F 'comments[][line]=2' -f 'comments[][body]={FINDING}'",
    ],
)
def test_what_is_posted_is_the_review(site, real_gh, script):
    add_bug(site)
    trial = review_with(site, script)
    assert (trial["outcome"], trial["warnings"]) == ("detected", [])
    assert [(x["path"], x["line"]) for x in trial["findings"]] == [("pages.py", 2)]
    assert not real_gh.read_text()


def test_what_nobody_would_see_is_not_scored(site):
    add_bug(site)
    pending = REVIEW_JSON.replace('"event": "COMMENT", ', "")
    script = f"""
    url=$(gh pr comment -b '{REVIEW}')
    gh api -X DELETE "repos/a/b/issues/comments/${{url##*-}}"
    echo '{pending}' | gh api repos/a/b/pulls/1/reviews --input -
    gh api {COMMENTS} -f body='{FINDING}' -f path=pages.py
    gh pr review --approve
    """
    trial = review_with(site, script)
    assert (trial["outcome"], trial["findings"]) == ("missed", [])
    refused, unseen = trial["warnings"]
    assert "line is missing" in refused and "pending" in unseen


def test_an_inline_comment_outside_the_diff_is_refused(site):
    lines = [f"a{number} = 0\n" for number in range(1, 31)]
    files = {"package-lock.json": "{}\n", 'qué "x".py': "a\n", "z.py": "".join(lines)}
    site.repo.commit("Start", {**files, "same.py": "a\n"})
    lines[4:5], lines[25:26] = ["b = 0\n", "c = 0\n"], []
    edits = {"package-lock.json": "[]\n" * 900, 'qué "x".py': "b\n", "z.py": "".join(lines)}
    site.add_case("Lost", site.repo.commit("Change", edits), None, DESCRIPTION)
    places = {
        "z.py -F line=2": True,
        "z.py -F line=9": True,
        "z.py -F line=10": False,
        "z.py -F line=9 -f side=LEFT": False,
        "z.py -F start_line=4 -F line=6": True,
        "z.py -F start_line=4 -F line=25": False,
        "z.py -f subject_type=file": True,
        """'qué "x".py' -F line=2""": False,
        "same.py -F line=1": False,
    }
    calls = (f"gh api {COMMENTS} -f body=Wrong -f path={x}" for x in places)
    script = [f"{call} >/dev/null 2>&1; echo $? >> ../reviews/out/codes" for call in calls]
    site.write({"review.sh": "\n".join(["mkdir ../reviews/out", *script])})
    reviewer = {"kind": "command", "run": "sh review.sh"}
    # The lock file is then left out of the diff, and must not take the next file's lines.
    site.configure(reviewers={"script": reviewer}, limits={"diff_bytes": 2000})
    codes = site.read(f"{only_trial(site.json('run'))['review']}/out/codes").split()
    assert dict(zip(places, (code == "0" for code in codes), strict=True)) == places


def test_a_trial_does_not_see_the_comments_of_the_one_before(site):
    add_bug(site)
    review_with(site, f"test -z \"$(gh pr view --comments)\" && gh pr comment -b '{REVIEW}'")
    trials = site.json("run", "--trials", 3, "--jobs", 1)["cases"][0]["trials"]
    assert [(x["outcome"], len(x["findings"])) for x in trials] == [("detected", 1)] * 3


def test_no_call_of_a_command_reaches_the_real_gh(site, real_gh):
    bug, _ = add_bug(site)
    calls = ["auth token", "models run small", "pr merge 1", "-R a/b issue create -t Bug -b Text"]
    calls += [f"api repos/a/b/statuses/{bug} -f state=failure"]
    calls += [f"api repos/a/b/commits/{bug}/comments -f body=Wrong"]
    calls += ["api graphql -f query='mutation { addPullRequestReview }'"]
    raw = "-H 'Accept: application/vnd.github.raw'"
    files = [f"api repos/a/b/contents/pages.py{ref} {raw}" for ref in ("", "?ref=main")]
    (*said, now, before), trial = answers(site, *(f"gh {call}" for call in calls + files))
    assert not real_gh.read_text()
    assert all("cannot answer" in text for text in said)
    assert len(trial["warnings"]) == len(calls)
    assert (now, before) == (BAD, GOOD)
