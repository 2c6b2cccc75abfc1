"""A small shop with one known bug, and a way to score findings on it."""

import json
import shlex
import sys
from copy import deepcopy
from pathlib import Path

from review_backtest.model.records import CaseResult, ScoredFinding, Sibling, Trial
from review_backtest.scoring.detected_or_partial import settle
from review_backtest.scoring.forward.chance import OtherTexts
from review_backtest.scoring.labels import Labels, apply_labels
from review_backtest.scoring.question import CaseInScoring, ReadReview
from review_backtest.scoring.scorer import Scorer

PROGRAM = Path(__file__).with_name("judge_program.py")
JUDGE = {"kind": "command", "run": shlex.join([sys.executable, str(PROGRAM)])}

CLIENT = """\
import json
import time


def fetch_with_retry(session, url, attempts):
    delay = 1
    for attempt in range(attempts):
        response = session.get(url)
        if response.ok:
            return response
        time.sleep(delay)
        delay = delay * 2
    raise ConnectionError(url)


def load_settings(path):
    handle = open(path)
    settings = json.load(handle)
    return settings


def average_price(items):
    total = sum(item.price for item in items)
    return total / len(items)
"""
DOUBLING = "        delay = delay * 2\n"
BUGGY = CLIENT.replace(DOUBLING, "        delay = delay * 1\n")
PATH = "shop/client.py"

TITLE = "Retry delay never grows"
DESCRIPTION = "The wait between attempts stays at one second instead of doubling."
FIX_MESSAGE = "Fix the retry backoff\n\nThe delay stayed at one second. Double it on each attempt."

THE_BUG = "The retry delay never grows\nIt is multiplied by 1, so each attempt waits one second."
VAGUE = (
    "Backoff is not exponential\nA failing server is hit again at a constant rate after one second."
)
NO_TIMEOUT = "The request has no timeout\nA server that hangs blocks the caller for ever."
LEAK = "File handle leaks in load_settings\nThe handle is never closed. Open it in a with block."
EMPTY = "average_price divides by zero\nAn empty list of items raises ZeroDivisionError."


def score(history, cases, judge=None, labels=None):
    """Give the cases their verdicts and outcomes in place, as a run of them all would."""
    work = [CaseInScoring(case, list(map(ReadReview, deepcopy(case.trials)))) for case in cases]
    scorer, others = Scorer({None: history}, judge), OtherTexts(work)
    bugs = [Sibling(number=c.number, id=c.id, description=c.description) for c in cases]
    for case, each in zip(cases, work, strict=True):
        case.siblings = [x for x in bugs if x.id.bug == case.bug_commit and x.number != case.number]
        result = scorer.score(each, others)
        case.trials, case.scored_as = result.trials, result.scored_as
        case.later_commits, case.too_recent = result.later_commits, result.too_recent
        apply_labels(case, labels or Labels())
        settle(case)


def finding(text, line=None, path=PATH, severity="important", **fields):
    return ScoredFinding(text=text, path=path, line=line, severity=severity, **fields)


def close_handle(source):
    opened = "    handle = open(path)\n    settings = json.load(handle)\n"
    assert opened in source
    closed = "    with open(path) as handle:\n        settings = json.load(handle)\n"
    return source.replace(opened, closed)


class Shop:
    def __init__(self, site):
        self.site, self.repo = site, site.repo
        self.start = self.repo.commit("Start", {"README.md": "Shop\n", "shop/cart.py": "X = 1\n"})
        self.bug = self.repo.commit("Add the client", {PATH: BUGGY})
        self.fix = None

    def fixed(self, message=FIX_MESSAGE, path=PATH):
        self.fix = self.edit(message, lambda text: text.replace("delay * 1", "delay * 2"), path)
        return self

    def source(self, path=PATH):
        return (self.repo.root / path).read_text()

    def edit(self, message, change, path=PATH, **options):
        before = self.source(path)
        assert change(before) != before
        return self.repo.commit(message, {path: change(before)}, **options)

    def case(self, *findings, **fields):
        known = {"number": 1, "title": TITLE, "description": DESCRIPTION}
        known |= {"bug_commit": self.bug, "fix_commit": self.fix}
        return CaseResult(**known | fields, trials=[Trial(findings=list(findings))])

    def trial(self, *findings, **fields):
        case = self.case(*findings, **fields)
        score(self.site.history, [case])
        return case.trials[0]

    def verdict(self, *args, **fields):
        return self.trial(finding(*args, **fields)).findings[0]

    def record(self, *findings, **config):
        """Make it a project whose reviewer is one saved review."""
        self.site.add_case(TITLE, self.bug, self.fix, DESCRIPTION)
        self.site.configure(reviewers={"saved": {"kind": "recorded", "folder": "saved"}}, **config)
        self.save_review(*findings)

    def save_review(self, *findings):
        entries = [
            {"file": f.path, "line": f.line, "severity": f.severity, "description": f.text}
            for f in findings
        ]
        self.site.write({f"saved/{self.bug[:10]}.json": json.dumps({"findings": entries})})


def prompts(site, holding=""):
    """What `JUDGE` was asked."""
    asked = map(json.loads, site.read("prompts.log").splitlines())
    return [prompt for prompt in asked if holding in prompt]


def only_trial(record):
    (case,) = record["cases"]
    (trial,) = case["trials"]
    return trial
