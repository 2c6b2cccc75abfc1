import json
import random
import textwrap

import pytest
import yaml

from helpers import SAMPLES
from review_backtest.model.learning import Learning
from review_backtest.model.records import CaseResult
from review_backtest.running.contamination.cutting_answers import cut_answers
from review_backtest.running.contamination.exposure import Exposure

BUG = "da27db068fc888d7091d347080aaaaaaaaaaaaaa"
FIX = "ca034e839c92bbbbbbbbbbbbbbbbbbbbbbbbbbbb"
OTHER = "b059f7d"
NOTES = "knowledge-base/bug-patterns.md"
DESCRIPTION = (
    "With retries switched on, the wait stays at one second instead of doubling. The config now "
    "starts with a non-zero delay, so the tool thinks the user picked a fixed one."
)
CHECKLIST = """\
- Check retries: delays, backoff and the maximum wait.
- Check config defaults, and what the user picked.
- Look for off-by-one errors in loop bounds, and for a missing null check on each error path.
- The tool must start and stop cleanly. A second run must not double anything.
"""


def case(description=DESCRIPTION):
    return CaseResult(number=7, bug_commit=BUG, fix_commit=FIX, description=description)


def cut(text, name=NOTES, commits=(BUG, FIX)):
    changed, count = cut_answers({name: text.encode()}, commits)
    return changed.get(name, text.encode()).decode(), count


def seen(text, subject=None, name="SKILL.md", learnings=(), cut=(BUG, FIX)):
    found = Exposure({name: text.encode()}, learnings).seen(subject or case(), cut)
    return found and found.how


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "before, entry, after",
    [
        ("- one\n", "- Stuck (DA27DB0)\n  - a child\n\n  more\n", f"- {OTHER} two\n"),
        ("\ufeff", "- Stuck da27db0\n", "- two"),
        ("- one\n", "- Stuck: https://example.org/x/commit/ca034e839c92", ""),
        ("| a | b |\n|---|---|\n", "| stuck | `da27db06` |\n", f"| two | {OTHER} |\n"),
        ("# Bugs\n\n", "## Stuck in da27db0\n\nText\n\n### Detail\n\nMore\n\n", "## Two\n"),
        ("## One\nx\n", "## Stuck\n- **Bug commit**: da27db0\n- **Fix**: ca034e8\n- Why\n", "## B"),
        ("# Bugs\n", "## Stuck\nIt waits.\n\n### Commits\n- Fix: ca034e8\n", "## Two\n"),
        ("", "## Stuck\n\n| Field | Value |\n|-|-|\n| Fix commit | ca034e8 |\n\n", "## Two\n"),
        ("", "## 待ち時間\n- 修正コミット：ca034e8\n- 増えない\n", "## 次\n"),
        ("", "* Stuck\n  * Bug-introducing commit: da27db0\n  * Fix: ca034e8\n", "* Two\n"),
        ("- Timing\n", "  - Stuck since da27db0\n", f"  - Other since {OTHER}\n"),
        ("## Fixes\n", "- Fix: ca034e8 the wait\n", f"- Fix: {OTHER} the cache\n"),
        ("## Fixes\n", "- fix(retry): the wait (ca034e8)\n", f"- feat: cache ({OTHER})\n"),
        ("## Fixes\n", "- fix: the wait (ca034e8)\n", f"- hotfix: cache ({OTHER})\n"),
        ("One.\n\n", "The wait broke in\nda27db0 and stayed so.\n", "\nTwo.\n"),
        (f"```\n{OTHER} cache\n", "ca034e8 fix the wait\n", "```\n"),
        ("---\nsources:\n", "  - log up to ca034e8\n", "---\n# Bugs\n"),
    ],
)
def test_one_entry_is_cut_and_every_other_byte_stays(before, entry, after, newline):
    text = (before + entry + after).replace("\n", newline)
    assert cut(text) == ((before + after).replace("\n", newline), 1)


def test_only_the_knowledge_base_and_only_these_commits_are_cut():
    files = {
        "CLAUDE.md": b"- da27db0\n",
        NOTES: b"- da27db is short\n- da27db0fff is another\n- 1da27db068 too\n",
        "knowledge-base/latin.md": b"- caf\xe9\n- stuck da27db0\n",
    }
    assert cut_answers(files, [BUG]) == ({"knowledge-base/latin.md": b"- caf\xe9\n"}, 1)


def test_each_sample_entry_is_cut_alone():
    for expected in (SAMPLES / "bug-patterns").glob("*.expected.json"):
        text = expected.with_name(expected.name.replace("expected.json", "md")).read_text()
        entries = next(x for x in json.loads(expected.read_text()).values() if isinstance(x, list))
        hashes = [[v for k, v in x.items() if v and k.startswith(("bug", "fix"))] for x in entries]
        for own in hashes:
            left, count = cut(text, commits=own)
            assert count == 1
            assert [other for other in hashes if other[0][:7] not in left.lower()] == [own]


@pytest.mark.parametrize("seed", range(20))
def test_data_files_lose_whole_records_and_stay_valid(seed):
    rng = random.Random(seed)
    records = [
        {"id": n, "title": f"Bug - {n}", "analysis": {"commits": [rng.choice([BUG, OTHER])]}}
        for n in range(rng.randint(1, 5))
    ]
    kept = [record for record in records if record["analysis"]["commits"] != [BUG]]
    as_json = json.dumps({"bugs": records}, indent=rng.choice([None, 2, "\t"]))
    left, count = cut(as_json, "knowledge-base/bugs.json")
    assert (json.loads(left), count) == ({"bugs": kept}, len(records) - len(kept))
    left, _ = cut(yaml.safe_dump({"name": "all", "bugs": records}), "knowledge-base/bugs.yaml")
    assert (yaml.safe_load(left)["bugs"] or []) == kept


def test_a_file_that_is_one_record_is_emptied():
    text = f"id: REG-1\ntitle: Stuck\nresolution:\n  fix_commit: {FIX}\n"
    assert cut(text, "knowledge-base/REG-1.yaml") == ("", 1)


def test_a_named_commit_is_seen_unless_it_was_cut():
    assert seen("See CA034E83.") == "SKILL.md names its fix commit"
    entry = f"- {DESCRIPTION} (ca034e8)\n"
    assert seen(entry, name=NOTES) is None
    assert seen(entry, name=NOTES, cut=[BUG]) == f"{NOTES} names its fix commit"
    assert seen(f"{entry}- {DESCRIPTION}\n", name=NOTES) == f"{NOTES} repeats its description"


@pytest.mark.parametrize(
    "text",
    [
        textwrap.fill(DESCRIPTION, 30, initial_indent="> ", subsequent_indent="> "),
        "When retries are switched on the wait **stayed** at a second, rather than doubling.",
        "The tool thought that users had picked a fixed delay, as config started it non-zero.",
    ],
)
def test_a_reworded_description_is_seen(text):
    assert seen(CHECKLIST + text) == "SKILL.md repeats its description"


def test_a_japanese_description_is_seen():
    subject = case(
        "貸出の延長時に、ロック中の利用者の確認が抜けており、延滞料金が二重に計上される。"
    )
    assert seen(
        "- 貸出延長の際、ロック中の利用\n  者の確認が抜け、延滞料金を二重計上した。", subject
    )
    assert seen("- ロックの確認漏れに注意する。\n- 料金の計算を確認する。", subject) is None


@pytest.mark.parametrize(
    "description", [DESCRIPTION, "Off-by-one in the loop bound.", "Missing null check", ""]
)
def test_a_generic_checklist_is_not_seen(description):
    assert seen(CHECKLIST, case(description)) is None


def test_a_learning_is_seen_by_its_own_code_and_not_by_a_shared_rule():
    rule = "Whatever the change allocates must be released on every path. Look for paths that lack"
    check = f"{rule} a call to `unhook()`. Here the fix added `unhook(x)` in `retry` (`a.c`)."
    learnings = [Learning("Leak", check=check, case=99, keys=(case().id.stamp,))]
    assert seen(f"{rule} a call to `unhook()`.", learnings=learnings).endswith("its learning")
    assert seen(f"{rule} a call to `free()`.", learnings=learnings) is None
