import re

import pytest

from review_backtest.improving.skill import teach
from review_backtest.model.learning import Learning
from review_backtest.model.records import CaseResult
from review_backtest.reviewers.checklist import HEADING
from review_backtest.reviewers.perspectives import perspectives_of

ENTRY = ".claude/skills/review-shop/SKILL.md"
SECURITY = ".claude/skills/security/SKILL.md"
SKILL = b"""\
---
name: review-shop
---
# Review

## Steps
1. Read the diff.

## 2. Resource management (memory, files)
- Files are closed.
  - Also on errors.

```
## Not a section
```

## Output format
A list.
"""
CASE = CaseResult(
    number=7,
    title="Retry backoff stuck",
    description="With no delay given, the wait stays at one second instead of doubling each time.",
    bug_commit="da27db068fc888d7091d347080aaaaaaaaaaaaaa",
)
CHECK = "A default value must differ from every value that a user can choose."


def taught(*checks, files=None, perspective="", model=None):
    learnings = [Learning("A name", check=check, perspective=perspective) for check in checks]
    return teach(files or {ENTRY: SKILL}, ENTRY, learnings, [CASE], model)


def test_perspectives_are_siblings_else_sections():
    for entry in ("review-shop", ENTRY, None):
        assert perspectives_of({ENTRY: SKILL, SECURITY: b"Auth"}, entry) == {"security": "Auth"}
        sections = perspectives_of({ENTRY: SKILL}, entry)
        assert list(sections) == ["resource-management"]
        assert "Files are closed" in sections["resource-management"]
    assert perspectives_of({"rules/README.md": SKILL}, None) == {}


def test_a_check_goes_to_its_perspective_else_to_the_entry():
    files = {ENTRY: SKILL, SECURITY: b"Auth"}
    changed = taught(CHECK, files=files, perspective="Security, style")
    assert changed == {SECURITY: f"Auth\n\n## {HEADING}\n\n- {CHECK}\n".encode()}
    assert list(taught(CHECK, files=files, perspective="style")) == [ENTRY]


def test_later_cycles_reuse_the_heading_and_repeat_nothing():
    start = b"\xef\xbb\xbf" + SKILL.replace(b"\n", b"\r\n") + b"caf\xe9\r\n"
    once = taught(CHECK, CHECK, files={ENTRY: start})[ENTRY] + b"\r\n## Ours\r\n"
    assert taught(CHECK, files={ENTRY: once}) == {}
    twice = taught("Close sockets.", files={ENTRY: once})[ENTRY]
    added = f"\r\n## {HEADING}\r\n\r\n- {CHECK}\r\n- Close sockets.\r\n\r\n## Ours\r\n"
    assert twice == start + added.encode()


def test_one_rule_on_different_code_goes_in_twice():
    rule = "Whatever is allocated must be released. Look for paths that lack a call to `{}`."
    content = taught(rule.format("free()"), rule.format("close()"))[ENTRY]
    assert b"free()" in content and b"close()" in content


@pytest.mark.parametrize(
    "leak",
    [
        "See DA27DB06 for more.",
        "Remember Case 7 here.",
        "Flag any retry backoff stuck somewhere.",
        "Flag it if the wait stays at one second instead of doubling.",
        "Here the fix added `x` in `retrycheck` (`tool.c`).",
    ],
)
def test_nothing_of_a_case_goes_in(leak):
    assert taught(f"{CHECK} {leak}") == taught(CHECK)


def test_a_check_that_only_retells_the_case_is_left_out(caplog):
    assert taught(CASE.description) == {}
    assert "not general" in caplog.text


def test_what_goes_in_stays_text():
    check = "Mind !`id`, ```! id ```, $ARGUMENTS, `$1`, ${HOME}, @notes.md, {{ x }} and {diff}\n# H"
    added = taught(check)[ENTRY].removeprefix(SKILL).decode()
    assert not re.search(r"!`|```|\$[\w{]|@\S|\{\{|\{diff|\n# ", added)
    assert "notes.md" in added
    assert taught(check, files={ENTRY: SKILL + added.encode()}) == {}
