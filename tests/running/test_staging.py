"""What a reviewer finds in its stage, and what it cannot."""

import hashlib
import json
import os

import pytest

from lending import FINES, outcomes, plant, script_reviewer

SPY = """
def git(*args):
    done = subprocess.run(['git', *args], capture_output=True)
    return done.stdout.decode(errors='replace').strip()
import json, pathlib
stage = pathlib.Path(sys.argv[2])
json.dump({expression}, open({out!r}, 'w'))
print('No issues found.')
"""


def spy(site, expression, *args, env=None, **options):
    """The value of an expression, as a reviewer of the first case computes it."""
    out = site.root.parent / "seen.json"
    script_reviewer(site, SPY.format(expression=expression, out=str(out)), **options)
    site.cli("run", "--limit", 1, *args, env=env)
    return json.loads(out.read_text())


@pytest.mark.parametrize("layout", ["project", "repo"])
def test_the_reviewer_cannot_find_the_answer(site, layout):
    repo, marker = site.repo, "PLANTED-MARKER"
    repo.commit("Start", {"fines.py": FINES.format("<=")})
    bug = repo.commit("Simplify fees", {"fines.py": FINES.format("==")})
    fix = repo.commit(f"Fix {marker}", {"fines.py": FINES.format("<=") + f"# {marker}\n"})
    repo.git("tag", "-a", f"tag-{marker}", "-m", marker, bug)
    repo.git("branch", f"branch-{marker}", bug)
    repo.git("notes", "add", "-m", marker, bug)
    repo.git("remote", "add", "origin", f"https://example.org/{marker}")
    site.write({"workspace/fines.py": marker})
    repo.git("stash", "push", "-m", marker)
    site.add_case(marker, bug, fix, marker)
    (site.root / "review.py").touch()
    seen = spy(
        site,
        f"""[
        git('log', '--all', '-p', '--decorate', '--notes'), git('reflog', '--all'),
        git('show', bytes.fromhex({fix.encode().hex()!r}).decode()),
        git('cat-file', '--batch-all-objects', '--batch'), git('remote', '-v'),
        git('for-each-ref'), git('stash', 'list'), sys.stdin.read(), sys.argv, dict(os.environ),
        [(str(p), p.read_bytes().decode('latin-1')) for p in stage.rglob('*') if p.is_file()]]""",
        layout=layout,
        env={"GIT_DIR": str(repo.root / ".git"), "GITHUB_SHA": fix, "OLDPWD": str(repo.root)},
    )
    everything = json.dumps(seen)
    assert "Simplify fees" in seen[0]
    assert marker not in everything
    assert fix[:7] not in everything
    assert str(repo.root) not in everything


def test_the_repo_layout_is_a_feature_branch_with_the_reviewers_files_hidden(site):
    site.repo.commit("Settings", {".claude/settings.json": "{}", "CLAUDE.md": "theirs"})
    bug, _ = plant(site)
    site.write({"CLAUDE.md": "ours"})
    seen = spy(
        site,
        """[git('rev-parse', 'HEAD'), git('diff', '--name-only', 'main...HEAD'),
        git('status', '--short'), open('CLAUDE.md').read(), os.path.exists('.claude')]""",
        files=["CLAUDE.md"],
    )
    assert seen == [bug, "src/fines.py", "", "ours", False]


def test_the_project_layout_has_the_default_branch_at_the_bug(site):
    bug, _ = plant(site)
    listing = "[git('rev-parse', 'main'), sorted(os.listdir(stage))]"
    assert spy(site, listing, layout="project") == [
        bug,
        ["change.diff", "review.py", "reviews", "workspace"],
    ]


def test_a_root_commit(site):
    site.add_case("First", site.repo.commit("Start", {"a.py": "x = 1\n"}), None, "Wrong.")
    diffs = spy(site, "[sys.stdin.read(), git('diff', 'main...HEAD')]")
    assert all("+x = 1" in diff for diff in diffs)


def test_a_merge_is_reviewed_against_its_first_parent(site):
    repo = site.repo
    repo.commit("Start", {"a.py": "a\n"})
    repo.git("checkout", "-q", "-b", "side")
    repo.commit("Side", {"side.py": "side\n"})
    repo.git("checkout", "-q", "main")
    repo.commit("Main", {"main.py": "main\n"})
    repo.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    site.add_case("Merged", repo.git("rev-parse", "HEAD"), None, "Wrong.")
    diff, names = spy(site, "[sys.stdin.read(), git('diff', '--name-only', 'main...HEAD')]")
    assert names == "side.py"
    assert "+side" in diff
    assert "main.py" not in diff


def test_odd_content_and_the_users_git_settings_change_nothing(site, tmp_path):
    repo = site.repo
    first = repo.commit("Start", {".gitattributes": "*.bin filter=lfs\n*.txt eol=crlf\n"})
    (repo.root / "link").symlink_to("/nowhere")
    (repo.root / "sub").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{first},sub")
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    files = {
        "dé jà/vu.py": "# café\nlimit = 0\n".encode("latin-1"),
        "logo.png": b"\x89PNG\0\1",
        "big.bin": pointer,
        "n.txt": "a\n",
        "-rf": "x\n",
    }
    bug = repo.commit("Add", files, author="Tést Äuthor")
    fix = repo.commit("Raise the limit", {"dé jà/vu.py": "# café\nlimit = 9\n".encode("latin-1")})
    site.add_case("Zero limit", bug, fix, "The limit is zero, so nothing can be borrowed.")
    site.write({tmp_path / "hooks/post-checkout": f"#!/bin/sh\ntouch {tmp_path}/hooked\n"})
    (tmp_path / "hooks/post-checkout").chmod(0o755)
    settings = (
        "[diff]\nnoprefix = true\nexternal = false\n[color]\nui = always\n"
        "[core]\nautocrlf = true\n"
        f'hooksPath = {tmp_path}/hooks\n[filter "lfs"]\nsmudge = false\nrequired = true\n'
    )
    site.write({site.root / os.environ["HOME"] / ".gitconfig": settings})
    with (repo.root / ".git/config").open("a") as config:
        config.write(settings)
    diff, stored, text = spy(
        site,
        """[sys.stdin.buffer.read().decode(errors='replace'), open('big.bin').read(),
        open('n.txt', newline='').read()]""",
    )
    assert "+++ b/dé jà/vu.py" in diff
    assert "\x1b" not in diff
    assert (stored, text) == (pointer, "a\n")
    assert not (tmp_path / "hooked").exists()
    script_reviewer(site, "print('- [High] dé jà/vu.py:2 a zero limit: nothing can be borrowed')")
    assert outcomes(site.json("run")) == ["detected"]


def test_the_users_clone_is_only_read(site):
    plant(site)
    site.write({"workspace/src/fines.py": "dirty", "workspace/untracked": "x"})

    def state():
        paths = sorted(site.repo.root.rglob("*"))
        return [
            (p, p.stat().st_mtime_ns, p.is_file() and hashlib.sha1(p.read_bytes()).digest())
            for p in paths
        ]

    before = state()
    script_reviewer(site)
    assert outcomes(site.json("run")) == ["detected", "missed"]
    assert state() == before


def test_no_trial_inherits_anything_from_the_one_before(site):
    plant(site)
    body = """
assert not os.path.exists('litter') and not os.listdir(sys.argv[2] + '/reviews')
assert 'late_fee' in open('src/fines.py').read()
open('litter', 'w').close()
open(sys.argv[2] + '/reviews/r.md', 'w').write('No issues found.')
if os.path.exists(FLAG):
    open('src/fines.py', 'w').close()
open(FLAG, 'w').close()"""
    script_reviewer(site, body.replace("FLAG", repr(str(site.root.parent / "flag"))))
    assert outcomes(site.json("run", "--limit", 1, "--trials", 4, "-j1")) == ["missed"] * 4
