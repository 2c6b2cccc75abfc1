"""The labelled data of the agreement benchmarks, as the product's own records."""

import json
from dataclasses import dataclass
from pathlib import Path

from review_backtest.cases.casefile import read_cases
from review_backtest.findings.reader import read_review
from review_backtest.history.clone import Clone
from review_backtest.history.repository import History
from review_backtest.records import CaseResult, ScoredFinding, Trial

CORPUS = Path(__file__).parent / "corpus"
# The labels follow each history up to here.
TIPS = {"curl": "5c61e16869", "pytest": "df87db7b0"}
REVIEWERS = ("thorough", "quick")


@dataclass
class Project:
    name: str
    history: History
    cases: list[CaseResult]  # with a trial for each reviewer
    labels: list[list[list[dict]]]  # by case, trial and finding

    def reviews(self, cases=None):
        """Each case, trial and the trial's labels. `cases` are scored copies of its own."""
        for case, labels in zip(cases or self.cases, self.labels, strict=True):
            for trial, labelled in zip(case.trials, labels, strict=True):
                yield case, trial, labelled

    def copies(self):
        return [case.model_copy(deep=True) for case in self.cases]


@dataclass
class Row:
    """One known bug and one tool's findings, with no places and no fix."""

    project: str
    case: CaseResult
    caught: bool


def read_project(name, clone, cache, reviewers=REVIEWERS):
    history = History(Clone.around(clone), cache)
    history.tip = history.resolve(TIPS[name])
    lines = map(json.loads, (CORPUS / name / "labels.jsonl").read_text().splitlines())
    labelled = {(line["case"], line["reviewer"]): line["findings"] for line in lines}
    project = Project(name, history, [], [])
    for typed in read_cases(CORPUS / name / "test-cases.md"):
        case = CaseResult(
            number=typed.number,
            title=typed.title,
            description=typed.description,
            bug_commit=history.resolve(typed.bug_commit),
            fix_commit=history.resolve(typed.fix_commit),
        )
        paths = history.paths(case.bug_commit)
        for reviewer in reviewers:
            review = next((CORPUS / name / reviewer).glob(f"{case.bug_commit[:10]}.*"))
            findings = read_review(review.read_text(), paths).findings
            case.trials.append(Trial(findings=[ScoredFinding(**f.model_dump()) for f in findings]))
        project.cases.append(case)
        project.labels.append([labelled[case.number, reviewer] for reviewer in reviewers])
    return project


def read_rows(path):
    rows = []
    for number, line in enumerate(map(json.loads, path.read_text().splitlines())):
        trial = Trial(findings=[ScoredFinding(text=text) for text in line["findings"]])
        case = CaseResult(number=number, description=line["bug"], bug_commit="", trials=[trial])
        rows.append(Row(line["repo"], case, line["caught"]))
    return rows
