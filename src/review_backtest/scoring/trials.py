"""From stored reviews to a case's trials, ready to be scored."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from review_backtest.git.code.excerpt import MAX_CHARACTERS, Excerpt, excerpt
from review_backtest.git.code.roles import role
from review_backtest.git.fixed_places import faulty_files, fixed_lines, rewritten_lines
from review_backtest.git.repositories import Repositories
from review_backtest.git.repository import History
from review_backtest.git.size import changed_lines
from review_backtest.llm.model import Model
from review_backtest.model.identity import Change
from review_backtest.model.records import CaseResult, Finding, ScoredFinding, Trial
from review_backtest.project.folders import Project
from review_backtest.reading.reader import answer_in, read_reviews
from review_backtest.reading.result import Reading
from review_backtest.reviewers.claude_subagents import Subagent, subagents_in
from review_backtest.running.privacy import Scrubber
from review_backtest.running.scheduler import Failure
from review_backtest.running.store import TRANSCRIPT, Stored, ask_for_another, review_text
from review_backtest.scoring.question import ReadReview
from review_backtest.support.files import digest
from review_backtest.support.usage import Usage
from review_backtest.support.words import coverage, terms

_SAME_FINDING = 0.5  # the share of a finding's terms that a subagent's passage must have


@dataclass(frozen=True)
class TrialReader:
    project: Project
    repositories: Repositories
    scrub: Scrubber
    judge: Model | None
    replaces: bool = False  # the next run may make another in place of an unfinished review

    def read(self, number: int, result: Stored | Failure, change: Change) -> ReadReview:
        """Its trial has no verdicts yet."""
        trial = self._trial(number, result, change)
        if isinstance(result, Failure) or trial.error is not None:
            return ReadReview(trial)
        trial.review_hash = digest(files := result.texts())
        return ReadReview(trial, self.scrub("\n\n".join(answer_in(files).values())), files)

    def _trial(self, number: int, result: Stored | Failure, change: Change) -> Trial:
        if isinstance(result, Failure):
            return Trial(
                number=number,
                error=self.scrub(result.message),
                usage=result.usage or Usage(),
                review=self._relative(result.folder) if result.folder else None,
            )
        about = result.about
        trial = Trial(
            number=number,
            usage=about.usage,
            warnings=list(map(self.scrub, about.warnings)),
            review=self._relative(result.folder),
            reviewed_at=about.reviewed_at,
            isolation=about.isolation,
        )
        if (size := result.size()) > (limit := self.project.config.limits.review_bytes):
            trial.error = (
                f"the review has {size:,} bytes, over the limit of {limit:,}. It is kept: "
                "raise limits.review_bytes in backtest/config.yaml to read it."
            )
            return trial
        history = self.repositories[change.repository]
        changed = [file.path for file in history.diff(change)]
        paths = history.paths(change.head)
        reading = read_reviews(result.texts(), paths, self.judge, changed)
        if not reading.readable:
            causes = "; ".join([(reading.problem or "").rstrip("."), *trial.warnings])
            remedy = self._remedy(reading, result)
            trial.reading_in_doubt = reading.needs_judge
            trial.error = self.scrub(f"the review could not be read: {causes}. {remedy}")
            return trial
        trial.findings = list(map(self._unscored, reading.findings))
        trial.dropped = list(map(self._unscored, reading.dropped))
        trial.warnings += map(self.scrub, reading.warnings)
        trial.reading_in_doubt = reading.in_doubt
        trial.unjudged = ["reading"] if reading.judge_failed else []
        if (transcript := result.folder / TRANSCRIPT).is_file():
            _add_subagents(trial, subagents_in(review_text(transcript.read_bytes())))
        return trial

    def _remedy(self, reading: Reading, review: Stored) -> str:
        if reading.needs_judge and not self.judge:
            return "It is kept, and needs a judge."
        if reading.unfinished and self.replaces and ask_for_another(review):
            return "It is kept, and the next run asks for another."
        return "It is kept, and read again by each run; --fresh asks for another."

    def _unscored(self, finding: Finding) -> ScoredFinding:
        texts = {"title": self.scrub(finding.title), "text": self.scrub(finding.text)}
        texts |= {"path": self.scrub(finding.path)} if finding.path else {}
        return ScoredFinding.model_validate(finding.model_dump() | texts)

    def _relative(self, folder: Path) -> str:
        return folder.relative_to(self.project.root).as_posix()


def _add_subagents(trial: Trial, subagents: Mapping[str, Subagent]) -> None:
    """A finding is a subagent's if one passage of its report says most of what the finding does."""
    trial.subagents = {name: each.usage for name, each in subagents.items()}
    for name, subagent in subagents.items():
        reported = read_reviews({name: subagent.report}, ()).findings
        passages = [terms(x) for x in [f.text for f in reported] or subagent.report.split("\n\n")]
        for finding in trial.findings:
            words = terms(finding.text)
            if any(coverage(words, passage) >= _SAME_FINDING for passage in passages):
                finding.subagents.append(name)


def add_commits(history: History, case: CaseResult) -> None:
    """Embed what a report shows of the case's two commits."""
    bug = history.diff(case.change)
    fix = history.diff(case.fix_commit) if case.fix_commit else []
    changed = [file.path for file in fix or bug]
    case.files = [path for path in changed if role(path) == "source"] or changed
    case.diff_lines = changed_lines(history, case.change)
    case.bug_subject = case.change.title or history.commit(case.bug_commit).subject
    case.faulty_files = faulty_files(history, case)
    if case.fix_commit:
        case.rewritten_lines = rewritten_lines(history, case.change, case.fix_commit)
        case.fix_subject = history.commit(case.fix_commit).subject
        case.fix_diff = excerpt(fix, [(path, None) for path in case.files])
    case.bug_diff = _excerpt_of_the_change(history, case)


def _excerpt_of_the_change(history: History, case: CaseResult) -> str:
    """What the fix came back to has room of its own, so that no finding can crowd it out."""
    near = fixed_lines(history, case.change, case.fix_commit) if case.fix_commit else {}
    fixed = case.rewritten_lines if any(case.rewritten_lines.values()) else near
    places = [(path, line) for path in fixed for line in fixed[path]]
    cited = [(f.path, f.line) for trial in case.trials for f in trial.findings if f.path]
    shown = Excerpt(history.diff(case.change))
    shown.add(places, "", MAX_CHARACTERS // 3)
    shown.add([*places, *cited], "", MAX_CHARACTERS)
    return str(shown)
