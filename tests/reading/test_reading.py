"""Reviews to findings."""

import json
import random
from pathlib import Path

import pytest

from helpers import SAMPLES
from review_backtest.reading.reader import EARLIER_MESSAGES, read_review, read_reviews

CORPUS = Path(__file__).parents[2] / "benchmarks" / "corpus"
PATHS = (SAMPLES / "repo-files.txt").read_text().splitlines()
REVIEWS = sorted(p for p in SAMPLES.glob("*reviews/*") if not p.name.endswith(".expected.json"))
HARD = sorted(p for p in SAMPLES.glob("real-shapes/*") if not p.name.endswith(".expected.json"))
MISREAD_OFFLINE = {"02", "05", "08", "10", "12", "14", "15", "16", "23", "24", "29"}
UNMARKED = {"03-prose-paragraphs.txt", "25-no-paths.md"}


def facts(finding):
    return finding.path, finding.line, finding.end_line, finding.severity


@pytest.mark.parametrize("sample", REVIEWS, ids=lambda path: path.name)
def test_a_sample_reads_as_expected_however_it_is_saved(sample):
    expected = json.loads(sample.with_suffix(".expected.json").read_text())
    text = sample.read_bytes().decode().replace("\r\n", "\n")
    for saved in (text, "\ufeff" + text.replace("\n", "\r\n"), f"\n\n{text}\n\n"):
        reading = read_review(saved, PATHS)
        if reading.needs_judge:
            assert sample.name in UNMARKED or not expected["findings"]
            continue
        assert reading.readable == expected["readable"]
        assert len(reading.findings) == len(expected["findings"])
        for finding, wanted in zip(reading.findings, expected["findings"], strict=True):
            assert facts(finding) == tuple(
                map(wanted.get, ("path", "line", "end_line", "severity"))
            )
            assert wanted["perspective"] in (None, finding.perspective)
            assert wanted["text_contains"] in finding.text
            assert finding.duplicate_of is None


def is_right(reading, expected):
    wanted = expected["findings"]
    return (reading.readable, len(reading.findings)) == (expected["readable"], len(wanted)) and all(
        facts(finding) == tuple(map(one.get, ("path", "line", "end_line", "severity")))
        and one["text_contains"] in finding.text
        and one.get("title_contains", "") in finding.title
        for finding, one in zip(reading.findings, wanted, strict=True)
    )


@pytest.mark.parametrize("sample", HARD, ids=lambda path: path.name)
def test_a_hard_shape_is_read_right_or_doubted(sample):
    expected = json.loads(sample.with_suffix(".expected.json").read_text())
    reading = read_review(sample.read_text(), PATHS)
    if sample.name[:2] in MISREAD_OFFLINE:
        assert reading.in_doubt or reading.needs_judge
    else:
        assert is_right(reading, expected) or (reading.needs_judge and not expected["findings"])


@pytest.mark.parametrize(
    "text",
    [
        "## Review\n\n- [High] a.py:3 The sum is wrong.\n- [Nit] a.py:9 Permission was denied.",
        "```\n- [High] a.py:3 Could you clarify whether that is intended?\n```",
        '```json\n{"findings": [{"path": "a.py", "text": "I could not review it."}]}\n```',
        "# Code review\n\nNo issues found.",
        "Found 0 errors.",
    ],
)
def test_a_strict_shape_is_sure_whatever_it_says(text):
    reading = read_review(text)
    assert (reading.readable, reading.in_doubt, reading.warnings) == (True, False, [])


@pytest.mark.parametrize(
    "text",
    [
        "## P2\n\n### P2.1 `a.py:3` The sum is wrong\n\n### P2.2 `a.py:9` Dates slip",
        "It is faster. I would not panic here (a.go:170, medium). Also, a name is misspelt.",
        "Severity: High\n\nRefunds go twice.\n\nLocation: a.py:3",
        "- [High] a.py:3 The sum is wrong.\n- a.py:9 Sehr schön gelöst.",
        'Refunds go twice, too.\n```json\n[{"path": "a.py", "text": "The sum is wrong."}]\n```',
        '[{"path": "a.py", "text": "The sum is wrong."}]\nRefunds go twice, too.',
        "::error file=a.py,line=3::The sum is wrong.\nRefunds go twice, too.",
        "- [High] a.py:3 The sum is wrong.\n\nCould you clarify whether that is intended?",
    ],
)
def test_any_other_prose_is_in_doubt(text):
    reading = read_review(text)
    assert reading.findings and reading.in_doubt and reading.warnings


@pytest.mark.parametrize(
    "text",
    [
        "### Review\n\n- [x] Read the description\n- [ ] Check the changed files for bugs",
        "### Reviewing\n\n- [x] Security pass: no issues found\n- [ ] Correctness pass",
        "## Findings\n\n- [x] Read `a.py:3`\n- [ ] Check error handling in `a.py:9`",
        "I did not review this change. No issues found.",
        "## Findings\n\nI did not review this change.",
        "## Findings\n\n- I did not review this change",
        'I did not review it.\n\n```json\n{"findings": []}\n```',
        '{"findings": []}\nI did not review it.',
        json.dumps([{"user": {}, "body": "- [x] Security: no issues found\n- [ ] The rest"}]),
        "The real defect: the default list is shared between carts.",
        "Looks fine to me; the new tests could be one loop.",
    ],
)
def test_loose_prose_is_neither_a_miss_nor_unfinished(text):
    reading = read_review(text)
    assert (reading.readable, reading.needs_judge, reading.unfinished) == (False, True, False)


def test_earlier_messages_count_only_if_the_last_is_no_review():
    def read(earlier, last):
        return read_reviews({EARLIER_MESSAGES: earlier, "review.md": last})

    note, found = "Progress:\n\n- a.py:1 is where I start", "- [High] a.py:3 The sum is wrong."
    assert read(note, found) == read_reviews({"review.md": found})
    assert [finding.span.file for finding in read(found, "Done.").findings] == [EARLIER_MESSAGES]
    assert read(note, "The real defect: the default list is shared between carts.").needs_judge


@pytest.mark.parametrize(
    "left_over",
    [
        "## Summary\n\nThe guard in b.py:9 is inverted.",
        "## Strengths\n\n- Tidy helpers, but one of them leaks a handle.",
        "## Checklist\n\n- [Critical] Refunds are paid out twice",
        "## Odds and ends\n\n- Refunds go out on two days running",
        "Two more reviewers have yet to answer.",
    ],
)
def test_text_that_is_left_over_puts_the_reading_in_doubt(left_over):
    reading = read_review(f"- [High] a.py:3 The sum is wrong.\n\n{left_over}")
    assert reading.in_doubt
    assert reading.warnings


@pytest.mark.parametrize(
    "text",
    [
        "## Important\n\n- Good use of caching, but the key omits the user id",
        "- [Minor] a.py:3 Good use of caching, but the key omits the user id",
        "No issues found.\n\n## Issues\n\n- [Critical] a.py:3 The key omits the user id",
        '{"findings": [{"text": "Looks good. The key omits the user id."}]}',
        '{"findings": [{"type": "error", "text": "The key omits the user id."}]}',
    ],
)
def test_kind_words_and_headings_do_not_hide_a_finding(text):
    (finding,) = read_review(text).findings
    assert "omits the user id" in finding.text


@pytest.mark.parametrize(
    "text",
    [
        "Helper B reports no issues. Two more have yet to answer.",
        "No problems in the first file. Now let me check the tests.",
        "/srv/bot.js:12\n  throw e;\n  ^\n\nError: 529\n    at ask (/srv/bot.js:12:9)",
        "- [High] a.py:3 Wrong sum.\nTraceback (most recent call last):\nOSError",
        "/a.js:3\nAPIError: 529 {\n  overloaded\n}\n    at ask (/srv/bot.js:12:9) {\n}",
        "panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/srv/main.go:8 +0x1d",
        "bot.rb:3:in `ask': overloaded (RuntimeError)\n\tfrom bot.rb:9:in `<main>'",
    ],
)
def test_a_review_that_did_not_finish_is_not_readable(text):
    assert not read_review(text).readable


def test_a_row_takes_the_text_under_its_number():
    table = "| # | Title | Severity | Location |\n|-|-|-|-|\n| 1 | Lost reply | Minor | a.go:3 |"
    (finding,) = read_review(f"{table}\n\n**1.** Callers get a raw EOF.").findings
    assert "raw EOF" in finding.text


def test_a_wrapped_sentence_is_no_stack_trace():
    assert read_review("a.js:3: error: it throws a\nTypeError\n  at runtime").findings


def test_a_review_may_quote_a_stack_trace():
    trace = "TypeError: x is null\n    at f (a.js:3:1)"
    reading = read_review(f"- [High] a.js:3 It throws on an empty cart.\n\n```\n{trace}\n```")
    assert len(reading.findings) == 1


def test_every_finding_of_the_corpus_is_read():
    count = 0
    for labels in (CORPUS / name / "labels.jsonl" for name in ("curl", "pytest")):
        for row in map(json.loads, labels.read_text().splitlines()):
            review = next((labels.parent / row["reviewer"]).glob(f"{row['bug'][:10]}*"))
            findings = read_review(review.read_text()).findings
            assert [(f.path, f.line) for f in findings] == [
                (f["path"], f["line"]) for f in row["findings"]
            ]
            count += len(findings)
    assert count == 221


def test_dropped_items_are_kept_apart():
    reading = read_review((SAMPLES / "reviews/01-tailored-short-term.md").read_text(), PATHS)
    assert [finding.location for finding in reading.dropped] == ["src/db/pool.py:77"]


def test_a_repeat_is_marked_and_another_instance_is_not():
    review = """\
- [High] a.py:3 The cursor is never closed after the query fails
- [High] a.py:3-5 The cursor is never closed when the query fails
- [High] a.py:90 The cursor is never closed after the query fails
- [High] a.py:3 The limit is off by one"""
    assert [f.duplicate_of for f in read_review(review).findings] == [None, 0, None, None]


def test_a_bare_name_is_settled_by_the_change():
    paths, review = ["a/util.py", "b/util.py"], {"": "- [Low] util.py:3 unused import"}
    assert read_reviews(review, paths).findings[0].path == "util.py"
    assert read_reviews(review, paths, changed=paths[1:]).findings[0].path == "b/util.py"


@pytest.mark.parametrize(
    "text",
    [
        "No critical issues, but the loop runs once too often.",
        "The sum in a.py:3 is wrong for refunds.\n\nLGTM",
        "Found 3 issues.",
        '{"findings": [], "error": "quota"}',
        '{"findings": [{"id": 1}]}',
        '{"runs": [{"tool": {}}]}',
        "{}",
    ],
)
def test_doubt_is_never_a_clean_review(text):
    reading = read_review(text)
    assert reading.findings or not reading.readable


def test_an_unreadable_main_part_spoils_the_review():
    found = "- [Minor] a.py:3 " + "The name is unclear. " * 20
    assert not read_reviews({"short-term.md": "Hmm.", "long-term.md": found}).readable
    assert read_reviews({"notes.md": "Hmm.", "review.md": found}).warnings


def test_generated_reviews_are_read_back():
    chance = random.Random(4)
    shapes = [
        "- [{rating}] {place} {text}",
        "{n}. **{rating}**: {text} (`{place}`)",
        "### {n}. {text}\n- **Severity**: {rating}\n- **Location**: `{place}`\n",
        "**[{rating}] {text}** — {place}\n",
        "{place}: {rating}: {text}",
        "| {rating} | `{place}` | {text} |",
    ]
    ratings = {"Critical": "critical", "HIGH": "important", "warning": "important", "Nit": "minor"}
    words = "the retry cursor never closes twice dropped good summary after one queue".split()  # noqa: SIM905
    for _ in range(200):
        shape, wanted, lines = chance.choice(shapes), [], []
        for n in range(1, chance.randint(2, 6)):
            path, line = chance.choice(PATHS), chance.randint(1, 999)
            end, rating = chance.choice([None, line + 3]), chance.choice(list(ratings))
            place = chance.choice(["", "workspace/", "./", "/tmp/x/"]) + f"{path}:{line}"
            text = " ".join(["Loan", *chance.sample(words, 5)])
            lines.append(
                shape.format(n=n, rating=rating, place=place + f"-{end}" * bool(end), text=text)
            )
            wanted.append((path, line, end, ratings[rating]))
        head = "| Severity | Where | Issue |\n|-|-|-|\n" if shape[0] == "|" else ""
        review = chance.choice(["", "# Review\n\n", "## Findings\n\n"]) + head + "\n".join(lines)
        assert list(map(facts, read_review(review, PATHS).findings)) == wanted, review


def test_a_damaged_review_is_read_or_refused():
    chance, texts = random.Random(7), [path.read_text() for path in REVIEWS]
    junk = ["null", "[]", "{}", "0", '"', "```", "\n", "|", "**", "<details>", "\\ud800", "\0", "#"]
    for _ in range(600):
        parts = chance.choice(texts).split(" ")
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(parts))
            parts[at] = chance.choice(junk) + "," * parts[at].rstrip().endswith(",")
        reading = read_review(" ".join(parts), PATHS)
        assert reading.readable or not reading.findings
        assert all(finding.model_dump_json() for finding in reading.findings)


def test_parse_shows_how_a_review_is_understood(site):
    review, listing = SAMPLES / "reviews/13-superpowers.md", SAMPLES / "repo-files.txt"
    assert "src/holds/expire.py:6" in site.cli("parse", review, "--paths", listing).stdout
    refusal = site.json("parse", SAMPLES / "reviews/41-refusal.txt")
    assert (refusal["readable"], refusal["findings"]) == (False, [])
    assert "cannot be read" in site.cli("parse", "gone.md", code=2).stderr
