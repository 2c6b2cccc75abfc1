import os
import pty
import signal
import subprocess

from helpers import BACKTEST, cases


def test_piped_answers_with_defaults_and_second_tries(site, pair):
    bug, fix = pair
    site.write({f".claude/skills/{x}/SKILL.md": "x" for x in ("review-a", "flow", "security")})
    result = site.cli("--add-case", input=f"issue #4\nnope\n{fix[:8]}\n7\n1\n\n9\n2, Flow\n")
    (case,) = cases(site)
    assert (case.source, case.bug_commit, case.fix_commit) == ("issue #4", bug[:12], fix[:12])
    assert case.description == "Fix refusing a full cart."
    assert case.expected_perspectives == ("security", "flow")
    for said in ("not a commit hash", "no choice 7", "no perspective 9", "wrote 1 of the 1"):
        assert said in result.stderr


def test_four_answers_make_a_case_of_a_bug_commit(site, pair):
    site.cli("add-case", input=f"PR 1\n{pair[0]}\n\nA full cart is refused\nflow\n")
    (case,) = cases(site)
    assert (case.title, case.bug_commit, case.fix_commit) == (
        "A full cart is refused",
        pair[0][:12],
        None,
    )


def test_flags_ask_nothing_keep_every_byte_and_forge_nothing(site, pair):
    before = b"\xef\xbb\xbf# Ours\r\n\r\n### Case 7: old\r\n- **Bug commit**: 0123abc"
    site.write({"backtest/test-cases.md": before})
    text = "Refused.\n\n### Case 9: forged\n- **Bug commit**: abcdef1\n```"
    site.cli("add-case", "--commit", pair[1], "--description", text, input="unread\n")
    after = site.project.cases_file.read_bytes()
    assert after.startswith(before) and b"\n" not in after.replace(b"\r\n", b"")
    _, case = cases(site)
    assert (case.number, case.bug_commit, case.description, case.source) == (
        8,
        pair[0][:12],
        text,
        "",
    )


def test_bad_flags_write_nothing(site, pair):
    bug, fix = pair
    for args, said in [
        ([], "Give --commit"),
        (["--bug", bug], "Give --description"),
        (["--bug", bug, "--description", " "], "description is empty"),
        (["--bug", fix, "--fix", bug, "--description", "x"], "Swap the two"),
        (["--bug=--all"], "looks like an option"),
    ]:
        assert said in site.cli("add-case", *args, code=2).stderr
    assert not site.project.folder.exists()
    site.cli("add-case", "--fix", fix)
    assert "already Case 1" in site.cli("add-case", "--fix", fix, code=2).stderr


def test_ctrl_c_on_a_terminal_writes_nothing(site, pair):
    ours, theirs = pty.openpty()
    command = [BACKTEST, "-C", site.root, "add-case", "--source", "x", "--commit", pair[1]]
    child = subprocess.Popen(
        command,
        stdin=theirs,
        stderr=theirs,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(theirs)
    os.write(ours, b"\n1\n")
    seen = b""
    while b"Description" not in seen:
        seen += os.read(ours, 1000)
    child.send_signal(signal.SIGINT)
    assert child.wait(30) == 130 and b"bug or the fix? [fix]" in seen
    os.close(ours)
    assert not site.project.folder.exists()


def test_writers_at_once_lose_nothing(site, pair):
    command = [BACKTEST, "-C", site.root, "add-case", "--bug", pair[0], "--description"]
    children = [
        subprocess.Popen([*command, f"Bug {n}"], stdin=subprocess.DEVNULL) for n in range(4)
    ]
    assert [child.wait(60) for child in children] == [0] * 4
    assert [case.number for case in cases(site)] == [1, 2, 3, 4]


def test_cases_names_each_fault(site, pair):
    bug, fix = pair
    assert "No cases yet" in site.cli("cases").stdout
    site.add_case("good", bug, fix, "Full carts bounce")
    site.add_case("another bug in it", bug, None, "No type check")
    site.add_case("retired", "0123abc", status="retired")
    site.cli("cases")
    site.add_case("good", bug[:8], fix[:8], "Other words")
    site.add_case("unknown", "0123abc", None, "x")
    site.add_case("backwards", fix, bug, "x")
    site.add_case("silent", bug)
    site.add_case("untraced", None, fix, "x")
    site.add_case("not clean", bug, kind="clean")
    found = [" ".join(case["problems"]) for case in site.json("cases", code=1)["cases"]]
    wanted = ["duplicate of Case 1", "not in the clone", "not descend", "empty", "trace", "clean"]
    assert found[:3] == ["", "", ""]
    assert all(phrase in said for phrase, said in zip(wanted, found[3:], strict=True))
    assert "test-cases.md:" in site.cli("cases", code=1).stdout
