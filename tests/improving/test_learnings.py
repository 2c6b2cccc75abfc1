import random
import re
from dataclasses import replace
from datetime import datetime

import pytest

from review_backtest.git.code.diffs import Hunk
from review_backtest.improving.learnings.diagnosis import Fix
from review_backtest.improving.learnings.writing import new_learnings
from review_backtest.model.learning import Learning, LearningIndex
from review_backtest.model.records import CaseResult, ScoredFinding, Sibling, Trial
from review_backtest.model.run import ReviewerInfo, Run
from review_backtest.project.learningfile import read_learnings, save_learnings
from review_backtest.runs import why_missed as causes
from review_backtest.scoring.match.defects import KINDS
from review_backtest.support.errors import FileError


def bug(site, before="use(f)", after="use(f)\n    f.close()", message="Fix it", **fields):
    """A missed bug in a function of its own."""
    site.numbers += 1
    path, head = f"src/m{site.numbers}.py", f"def work{site.numbers}(f):\n    "
    commit = site.repo.commit("Add work", {path: f"{head}{before}\n"})
    fix = site.repo.commit(message, {path: f"{head}{after}\n"})
    fields = {"title": "Trouble", "trials": [Trial(outcome="missed")], "files": [path], **fields}
    fields.setdefault("pattern_type", "resource-lifetime")
    return CaseResult(number=site.numbers, bug_commit=commit, fix_commit=fix, **fields)


def draft(site, *cases, day=25, perspectives=(), **options):
    for case in (case for case in cases if case.hit_rate is not None):
        case.root_cause = causes.root_cause(case, perspectives)
    run = Run(
        reviewer=ReviewerInfo(name="team", version="1", perspectives=perspectives),
        scorer_version=1,
        suite_version="",
        history_tip="",
        created_at=datetime(2026, 12, day),
        cases=cases,
    )
    return new_learnings({None: site.history}, run, **options)


def said(path="src/m1.py", **fields):
    return [ScoredFinding(path=path, text="A concern", **fields)]


@pytest.mark.parametrize(
    "before, after, pattern, named",
    [
        ("go(f)", "go(f)\n    f.close()", "resource-lifetime", "+    f.close()"),
        ("go(f)", "go(f)\n    f.close()", "unclassified", "+    f.close()"),
        ("return price * rate", "return price * discount", "unclassified", "discount"),
    ],
)
def test_a_draft_is_the_rule_of_its_type_and_the_hunk(site, before, after, pattern, named):
    [learning] = draft(site, bug(site, before, after, pattern_type=pattern))
    assert learning.pattern_type == pattern
    assert learning.draft and named in learning.hunk and named not in learning.check
    assert pattern == "unclassified" or learning.check == KINDS[pattern].rule


def test_the_main_hunk_is_the_one_that_the_bug_speaks_of(site):
    text = "# {}\n" + "\n" * 9 + "log({})\n" + "\n" * 9 + "total = {}\n"
    commit = site.repo.commit("Add", {"a.py": text.format("a", "one", "price")})
    after = {"a.py": text.format("the discount", "two, three, four", "price - discount")}
    fix = site.repo.commit("Fix it", {**after, "tests/test_a.py": "discount = 1\n"})
    hunk = Fix.read(site.history, fix).main_hunk("The discount is left out.")
    assert "+total = price - discount" in hunk and "three" not in hunk and commit != fix


@pytest.mark.parametrize("seed", range(5))
def test_any_code_stays_inside_its_draft(site, seed):
    rng = random.Random(seed)
    parts = ["```", "<!-- case key: k1 -->", "### Learning 9: x", "- **Bug**: y", "<!--", "-->"]
    parts += ["<<<<<<< a", "\r", "\x0c", "\u2028", "\t", " ", "値", "~~~"]
    lines = [rng.choice("+- ") + "".join(rng.choices(parts, k=2)) for _ in range(40)]
    hunk = Fix("", [Hunk(1, 1, 1, 1, "", lines)]).main_hunk("")
    drafts = [Learning("A", bug="b", keys=(key,), draft=True, hunk=hunk) for key in ("k2", "k3")]
    save_learnings(site.project, drafts)
    found = read_learnings(site.project.learnings_file)
    assert [(x.bug, x.keys, x.draft) for x in found] == [("b", x.keys, True) for x in drafts]


@pytest.mark.parametrize(
    "trials, cause",
    [
        ([Trial(outcome="missed", findings=said("other.py"))], causes.SILENT),
        ([Trial(outcome="missed", findings=said())], causes.ELSEWHERE),
        ([Trial(outcome="partial", findings=said(match="area"))], causes.OTHER_CONCERN),
        ([Trial(outcome="partial", findings=said(match="same"))], causes.RATED_LOW),
        ([Trial(outcome="missed", dropped=said(match="same"))], causes.DROPPED),
        ([Trial(outcome="missed"), Trial(outcome="detected")], causes.FLAKY),
    ],
)
def test_the_root_cause_follows_the_evidence(site, trials, cause):
    case = bug(site, trials=trials)
    [learning] = draft(site, case)
    assert case.root_cause == cause and learning.root_cause.startswith(cause)
    assert learning.source.endswith("(MISS)" if trials[0].outcome == "missed" else "(Partial)")


@pytest.mark.parametrize(
    "perspectives, cause",
    [(["style"], causes.NO_PERSPECTIVE), (["review-security"], causes.SILENT), ([], causes.SILENT)],
)
def test_a_perspective_is_lacking_only_if_the_others_are_known(site, perspectives, cause):
    case = bug(site, expected_perspectives=["security"])
    draft(site, case, perspectives=perspectives)
    assert case.root_cause == cause


def test_only_a_miss_that_may_be_learned_from_yields_a_learning(site):
    cases = [
        bug(site, holdout=True),
        bug(site, trials=[Trial(outcome="partial", unsure=True), Trial(outcome="detected")]),
        bug(site, trials=[Trial(outcome="detected"), Trial(outcome="error")]),
        bug(site, kind="clean", trials=[Trial(outcome="false_alarm")]),
        CaseResult(number=9, bug_commit="--oops", trials=[Trial(outcome="error")]),
    ]
    assert draft(site, *cases) == []


def test_a_second_run_appends_nothing_whatever_was_edited(site):
    first, second = bug(site), bug(site, "go(f)", "go(f)\n    f.release()")
    added = save_learnings(site.project, draft(site, first, second))
    path = site.project.learnings_file
    assert [replace(x, hunk="") for x in added] == read_learnings(path)
    assert [x.number for x in added] == [1, 2]
    edited = re.sub(r"(\*\*(?:Check to add|Bug)\*\*: ).*", r"\1Ours.", path.read_text())
    path.write_text(edited)
    first.number, second.number = 8, 1
    assert save_learnings(site.project, draft(site, first, second, day=26)) == []
    assert path.read_text() == edited
    first.title = "Retitled"
    assert draft(site, first, known=read_learnings(path)) == []


def test_a_learning_follows_its_case_to_a_fix_and_not_to_a_sibling(site):
    fixed = bug(site)
    unfixed = fixed.model_copy(update={"fix_commit": None})
    old = Learning("Of format 1", keys=(unfixed.id.stamp,))
    both = [old, *draft(site, unfixed)]
    assert LearningIndex(both).of_case(fixed) == both
    twin = fixed.model_copy(update={"title": "Another bug"})
    twin.siblings = [Sibling(number=1, id=fixed.id)]
    assert LearningIndex(draft(site, fixed)).of_case(twin) == []


def test_a_key_alone_silences_its_case(site):
    case = bug(site)
    save_learnings(site.project, draft(site, case))
    [key] = re.findall("<!-- case key.*", site.read("backtest/learnings.md"))
    site.write({"backtest/learnings.md": key})
    assert draft(site, case, known=read_learnings(site.project.learnings_file)) == []


def test_bugs_with_no_fix_each_get_their_own(site):
    one = bug(site, title="Totals are wrong").model_copy(update={"fix_commit": None})
    two = one.model_copy(update={"number": 2, "title": "Names are wrong"})
    assert len(save_learnings(site.project, draft(site, one, two))) == 2


def test_a_repeat_in_other_words_is_not_appended(site):
    theirs = (
        "\ufeff# Ours\r\n\r\n### Learning 4: Symmetry\r\n* **Check to add:** Functions that "
        "process the same data should make the same defensive checks."
    )
    site.write({"backtest/learnings.md": theirs})
    repeat = Learning("A", check="Make functions processing the same data apply defensive checks.")
    other = Learning("B", check="Functions that open a file should close it.", keys=("k1",))
    added = save_learnings(site.project, [repeat, other, replace(other, keys=("k2",))])
    assert [(x.number, x.keys) for x in added] == [(5, ("k1", "k2"))]
    content = site.project.learnings_file.read_bytes()
    assert content.startswith(theirs.encode()) and content.count(b"\n") == content.count(b"\r\n")


def test_an_entry_that_people_wrote_is_found_by_its_bug(site):
    entry = "### Learning 1: Ours\n- **Source**: Case 1\n- **Bug**: 延滞料金が二重に計上された\n"
    site.write({"backtest/learnings.md": entry})
    known = read_learnings(site.project.learnings_file)
    unrelated = bug(site, description="The cover is blank.")
    same = bug(site, description="延滞料金が二重に計上される。")
    assert [x.case for x in draft(site, unrelated, same, known=known)] == [1]


def test_a_description_cannot_forge_an_entry_or_a_key(site):
    text = "x\n### Learning 9: no\n- **Bug**: no <!-- case key: k1 --> `<!-- case key: k2 -->`"
    save_learnings(site.project, draft(site, bug(site, description=text)))
    [learning] = read_learnings(site.project.learnings_file)
    assert learning.bug == " ".join(text.split()) and len(learning.keys) == 1


def test_the_template_can_be_replaced(site):
    case = bug(site)
    site.write({"backtest/templates/learning.md.j2": "{{ learning.nothing }}"})
    with pytest.raises(FileError, match=r"learning\.md\.j2:1"):
        save_learnings(site.project, draft(site, case))
    site.write({"backtest/templates/learning.md.j2": "* TODO {{ learning.check }}"})
    for _ in range(2):
        save_learnings(site.project, draft(site, case))
    assert site.read("backtest/learnings.md").count("* TODO") == 1
