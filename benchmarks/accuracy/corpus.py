"""The labelled data of the agreement benchmarks. benchmarks/README.md describes its layout."""

import json
from dataclasses import dataclass
from pathlib import Path

from review_backtest.cases.mining.describing import describe_fix, title
from review_backtest.git.clone import Clone
from review_backtest.git.repository import History
from review_backtest.model.records import CaseResult, Finding, ScoredFinding, Trial
from review_backtest.project.casefile import read_cases
from review_backtest.reading.reader import read_reviews
from review_backtest.support.quotes import is_quoted
from review_backtest.support.words import terms

CORPUS = Path(__file__).parents[1] / "corpus"
# The models are fitted on these alone. Any other project in the corpus is held out.
TUNING = ("curl", "pytest", "vite", "tokio", "grpc-go", "rubocop", "netty", "prometheus", "svelte")

_MINOR = {"minor", "low", "nit", "nitpick", "suggestion", "info", "trivial", "optional"}
_MOSTLY = 0.6


@dataclass
class Review:
    """One reviewer's text on one case, and a label for each finding in it."""

    project: str
    history: History
    case: CaseResult  # with no trial
    reviewer: str
    text: str
    labels: list[dict]

    @property
    def unit(self):
        """What an interval resamples."""
        return f"{self.project} {self.case.number}"

    @property
    def detects(self):
        return any(
            label["match"] == "same" and (label["severity"] or "").lower() not in _MINOR
            for label in self.labels
        )

    def read(self, judge=None):
        """The case with this review as its one trial, as a run has it before scoring."""
        history, change = self.history, self.case.change
        changed = [file.path for file in history.diff(change)]
        reading = read_reviews({"review": self.text}, history.paths(change.head), judge, changed)
        trial = Trial(
            error=reading.problem,
            findings=[ScoredFinding(**f.model_dump()) for f in reading.findings],
            dropped=[ScoredFinding(**f.model_dump()) for f in reading.dropped],
            reading_in_doubt=reading.in_doubt,
        )
        return self.case.model_copy(update={"trials": [trial]})

    def aligned(self, findings):
        """Pairs of a finding and its label. One that was lost or invented is paired with None."""
        owners = [_owner(label, findings, self.text) for label in self.labels]
        pairs = [
            (None if at is None else findings[at], label)
            for at, label in zip(owners, self.labels, strict=True)
        ]
        originals = {_original(findings, at) for at in owners if at is not None}
        strays = (f for at, f in enumerate(findings) if _original(findings, at) not in originals)
        return pairs + [(finding, None) for finding in strays if finding.duplicate_of is None]


def _original(findings, at):
    return at if findings[at].duplicate_of is None else findings[at].duplicate_of


def _owner(label, findings, text):
    """The finding with the label's quote, else the one with its place or its passage."""
    quoting = [at for at, f in enumerate(findings) if is_quoted(label["opening"], f.text)]
    place = label["path"], label["line"]
    placed = [at for at, f in enumerate(findings) if f.line and (f.path, f.line) == place]
    if quoting:
        return next((at for at in quoting if at in placed), quoting[0])
    opening = terms(label["opening"])
    passage = terms(next((x for x in text.split("\n") if is_quoted(label["opening"], x)), ""))

    def shared(at, words):
        own = terms(findings[at].text)
        return len(own & words) / max(1, min(len(own), len(words)))

    # One passage can hold several findings, and a quote can run over the end of its own.
    alike = [at for at in range(len(findings)) if shared(at, passage) >= _MOSTLY]
    return max(
        placed or alike, key=lambda at: (shared(at, opening), shared(at, passage)), default=None
    )


def read_project(name, clone, cache):
    """Its reviews. A case with no description gets the one that `mine` would give it."""
    folder = CORPUS / name
    history = History(Clone.around(clone), cache / name)
    history.tip = history.resolve((folder / "tip").read_text().strip())
    cases = {}
    for typed in read_cases(folder / "test-cases.md"):
        bug, fix = history.resolve(typed.bug_commit), history.resolve(typed.fix_commit)
        commit = history.commit(fix)
        cases[typed.number] = CaseResult(
            number=typed.number,
            title=typed.title or title(commit),
            description=typed.description or describe_fix(history, fix),
            bug_commit=bug,
            fix_commit=fix,
            change=history.change(bug),
        )
    reviews = []
    for line in _lines(folder / "labels.jsonl"):
        case, reviewer = cases[line["case"]], line["reviewer"]
        (path,) = (folder / reviewer).glob(f"{case.bug_commit[:10]}.*")
        text = path.read_text(encoding="utf-8")
        reviews.append(Review(name, history, case, reviewer, text, line["findings"]))
    return reviews


def read_corpus(names, clones, cache):
    return [review for name in names for review in read_project(name, clones / name, cache)]


@dataclass
class Row:
    """One known bug and one tool's findings, with no places and no fix."""

    project: str
    bug: str
    findings: list[Finding]
    caught: bool
    catch: int | None  # the position of the finding that names the bug


def read_rows(path):
    return [
        Row(
            line["repo"],
            line["bug"],
            [Finding(text=text) for text in line["findings"]],
            line["caught"],
            line["matched_index"],
        )
        for line in _lines(path)
    ]


def _lines(path):
    return map(json.loads, path.read_text(encoding="utf-8").splitlines())
