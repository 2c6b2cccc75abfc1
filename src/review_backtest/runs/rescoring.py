"""Scoring saved runs again from their stored reviews, so that they differ in the reviewer alone."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import count

from review_backtest.cases.suite import resolve_suite, suite_version
from review_backtest.git.repositories import Repositories
from review_backtest.llm.ledger import Ledger
from review_backtest.llm.model import JudgeChoice, by_one_model
from review_backtest.model.identity import pair_cases
from review_backtest.model.records import CaseResult, SuiteCase
from review_backtest.model.run import JudgeUse, Run, SincePrevious, Skipped
from review_backtest.model.verdicts import without
from review_backtest.project.casefile import read_cases
from review_backtest.project.folders import Project
from review_backtest.reviewers.snapshot import saved_settings
from review_backtest.running.privacy import Scrubber
from review_backtest.running.store import Store
from review_backtest.runs.comparability import scoring_differences
from review_backtest.runs.derive import derive
from review_backtest.runs.hot_spots import folder_commits
from review_backtest.runs.metrics import change_since, seen_by_either, summarise
from review_backtest.scoring.assessing import Assessor, Reviews
from review_backtest.scoring.judge_choice import judge_of_past, open_judge
from review_backtest.scoring.labels import Labels
from review_backtest.scoring.scorer import SCORER_VERSION, Scorer, Validators, new_validators
from review_backtest.scoring.trials import TrialReader
from review_backtest.support.amounts import case_list
from review_backtest.support.errors import BacktestError

log = logging.getLogger(__name__)

TREND_RUNS = 19
_KEPT_FROM_THE_RECORD = {"number", "seen", "taught", "entries_cut"}


class Rescorer:
    """It never makes a review. It takes the judge's stored answers, and asks only with a ledger."""

    def __init__(self, project: Project, ledger: Ledger | None = None) -> None:
        self._project, self._ledger, self._may_ask = project, ledger, ledger is not None
        self._labels = Labels.of(project)

    def alike(self, runs: Sequence[Run], *, keep_forward: bool = False) -> list[Run]:
        """Copies of the runs, scored by today's cases, labels, rules and one judge."""
        judge, notes = self.judge_of(runs), []
        try:
            model = open_judge(self._project, judge, stored_only=not self._may_ask)
        except BacktestError as error:
            model, self._may_ask = None, False
            notes.append(f"Only the judge's stored answers are used: {error}")
        if self._may_ask and judge and judge.doubt:
            self._may_ask = False
            notes.append(f"Only the judge's stored answers are used: {judge.doubt}")
        beside = runs if self._ledger else ()
        again = partial(self.again, judge=judge, beside=beside, keep_forward=keep_forward)

        def score_all() -> list[Run]:
            newest = again(runs[-1])
            return [*(again(run, like=newest.cases) for run in runs[:-1]), newest]

        copies = by_one_model(model, score_all)
        copies[-1].notes += notes
        if len({run.verified for run in copies}) > 1:
            copies[-1].notes.append("Only one run used --verify, so both are compared unverified.")
            for trial in (t for run in copies for case in run.cases for t in case.trials):
                trial.verified = False
        if levelled := _level(copies):
            copies[-1].notes.append(
                f"The judge has not answered for every side of {case_list(levelled)}, so there "
                "all sides are scored offline. `backtest compare` asks it."
            )
        return [derive(run, self._labels) for run in copies]

    def current(self, run: Run) -> Run:
        """One run by today's cases and rules, unless that would cost it the judge's verdicts."""
        again = self.again(run, self.judge_of([run]), keep_forward=True)
        was, now = (sum(_judged(case) for case in x.cases) for x in (run, again))
        if now >= was:
            return again
        kept = run.model_copy(deep=True)
        kept.notes.append(
            "Its cases, the rules or the judge have changed since. It is shown as it was scored "
            "then, with today's labels. `backtest run` scores the stored reviews again."
        )
        return derive(kept, self._labels)

    def judge_of(self, runs: Sequence[Run]) -> JudgeChoice | None:
        """Today's judge, if any of the runs had one."""
        judged = [run.reviewer for run in reversed(runs) if run.judge]
        if not judged:
            return None
        try:
            return judge_of_past(self._project, judged)
        except BacktestError:
            if self._today:
                raise
            return None  # the config is faulty, so the runs stay as they were scored

    def again(
        self,
        run: Run,
        judge: JudgeChoice | None,
        like: Sequence[SuiteCase] = (),
        *,
        beside: Sequence[Run] = (),
        keep_forward: bool = False,
    ) -> Run:
        """A copy by today's cases. One that has left the suite is as in `like`, else as it was.

        What a run `beside` it lacks is not compared, so nothing is paid to score that again.
        """
        run = run.model_copy(deep=True)
        if not self._today:
            return derive(run, self._labels)
        repositories, validators, today = self._today
        model = open_judge(self._project, judge, self._ledger, stored_only=not self._may_ask)
        verifies = all(each.verified for each in (run, *beside))
        scorer = Scorer(repositories, model, validators, verifies=verifies)
        reviewed = [{case.id.bug[:7] for case in other.cases} for other in beside]
        wanted = _as_numbered_in(run, like) | _as_numbered_in(run, today)
        tips = repositories.first.tip, repositories.tips(case.repository for case in run.cases)
        is_behind = not keep_forward and run.tips != tips
        stale, may_have_answers = {}, self._may_ask or self._has_answered_since(run)
        for at, case in enumerate(run.cases):
            facts = wanted.get(id(case), case)
            case.severity, case.siblings = facts.severity, facts.siblings  # they need no verdict
            is_compared = all(case.id.bug[:7] in commits for commits in reviewed)
            is_unjudged = may_have_answers and any(trial.unjudged for trial in case.trials)
            if is_compared and (is_behind or is_unjudged or case.scored_as != scorer.stamp(facts)):
                stale[at] = facts
        if stale and self._score(run, stale, scorer, repositories, keep_forward=keep_forward):
            run.scorer_version = SCORER_VERSION
            run.history_tip, run.repository_tips = run.tips if keep_forward else tips
        run.suite_version = suite_version(run.cases)
        return derive(run, self._labels)

    def _has_answered_since(self, run: Run) -> bool:
        """If the judge has not, to score again what it left open would only leave it open."""
        answers, record = self._project.judge_answers, self._project.results / f"{run.id}.json"
        if not answers.exists():
            return False
        return not record.exists() or answers.stat().st_mtime_ns >= record.stat().st_mtime_ns

    def _score(
        self,
        run: Run,
        stale: Mapping[int, SuiteCase],
        scorer: Scorer,
        repositories: Repositories,
        *,
        keep_forward: bool,
    ) -> bool:
        """Replace the run's cases at these positions, and say whether all could be."""
        settings = saved_settings(self._project, run.reviewer.name, run.reviewer.version) or {}
        scrub = Scrubber(self._project, settings)
        assessor = Assessor(TrialReader(self._project, repositories, scrub, scorer.judge), scorer)
        olds = [run.cases[at] for at in stale]
        work = [(facts, self._reviews(run, run.cases[at])) for at, facts in stale.items()]
        news = assessor.assess(work, olds if keep_forward else ())
        is_whole = True
        for at, old, new in zip(stale, olds, news, strict=True):
            if _errors(new) > _errors(old):
                is_whole = False  # its commits are gone, or only the judge could read a review
                continue
            for before, after in zip(old.trials, new.trials, strict=True):
                after.reused, after.conduct = before.reused, before.conduct
            run.cases[at] = new.model_copy(update=old.model_dump(include=_KEPT_FROM_THE_RECORD))
        run.folder_commits |= folder_commits(repositories, news)
        use = scorer.judge.use() if scorer.judge else None
        if use:
            use.failures = list(map(scrub, use.failures)) if self._may_ask else []
        if is_whole:
            run.judge = use if self._may_ask else _saved_use(run, use)
        elif use and run.judge:
            run.judge.failures += use.failures
        return is_whole

    def _reviews(self, run: Run, case: CaseResult) -> Reviews:
        store = Store(self._project, run.reviewer.name)
        return {
            trial.number: (trial.review and trial.error is None and store.at(trial.review)) or trial
            for trial in case.trials
        }

    @cached_property
    def _today(self) -> tuple[Repositories, Validators, Sequence[SuiteCase]] | None:
        """None without the clone, when the runs stay as they were scored."""
        try:
            repositories = Repositories(self._project, keeps_answers=True)
            suite = resolve_suite(repositories, read_cases(self._project.cases_file), Skipped())
        except BacktestError as error:
            log.warning("Saved runs cannot be scored again: %s", error)
            return None
        sound = [case for case in suite.cases if case.number not in suite.faults]
        return repositories, new_validators(), sound


def look_back(
    rescorer: Rescorer, run: Run, past: Iterable[Run]
) -> tuple[SincePrevious | None, list[Run]]:
    """The change since the reviewer's previous run, and its trend. `past` is newest first."""
    earlier: list[Run] = []
    previous, judge = None, rescorer.judge_of([run])
    for other in past:
        if not previous and change_since(other, run):
            before, now = rescorer.alike([other, run], keep_forward=True)
            if previous := change_since(before, now):
                now.history_tip, now.repository_tips = before.tips  # which has no say in recall
                previous.differences = [
                    *scoring_differences(before, now),
                    *now.notes[len(run.notes) :],
                ]
        if len(earlier) < TREND_RUNS:
            point = rescorer.again(other, judge, run.cases, keep_forward=True)
            point.summary = summarise(seen_by_either(point.cases, run.cases), point.target)
            point.cases = []  # the trend needs only the summary, and they can be large
            earlier.append(point)
        elif previous:
            break
    return previous, earlier


def _saved_use(run: Run, today: JudgeUse | None) -> JudgeUse | None:
    """The run's own account of its judge. Its failures stand while a verdict is still missing."""
    if not (today and run.judge and (run.judge.name, run.judge.model) == (today.name, today.model)):
        return today
    is_open = any(trial.unjudged for case in run.cases for trial in case.trials)
    return run.judge if is_open else run.judge.model_copy(update={"failures": []})


def _as_numbered_in(run: Run, cases: Sequence[SuiteCase]) -> dict[int, SuiteCase]:
    """By the `id()` of a run's case, its twin among `cases`, with the run's numbers on siblings."""
    pairs = [(new, old) for new, old in pair_cases(cases, run.cases) if new and old]
    numbers = {new.number: old.number for new, old in pairs}
    known = {x.id: x.number for case in run.cases for x in case.siblings}
    taken = {*(case.number for case in run.cases), *known.values()}
    # A sibling that the run never knew keeps today's number, unless that means another case there.
    spare = count(max([*taken, *(case.number for case in cases)], default=0) + 1)
    for x in (x for new, _ in pairs for x in new.siblings if x.number not in numbers):
        numbers[x.number] = known.get(x.id) or (next(spare) if x.number in taken else x.number)
    twins = {}
    for new, old in pairs:
        siblings = [x.model_copy(update={"number": numbers[x.number]}) for x in new.siblings]
        twins[id(old)] = new.model_copy(update={"siblings": siblings})
    return twins


def _errors(case: CaseResult) -> int:
    return sum(trial.error is not None for trial in case.trials)


def _judged(case: CaseResult) -> bool:
    findings = (finding for trial in case.trials for finding in trial.findings)
    return any(verdict.by == "judge" for finding in findings for verdict in finding.verdicts.match)


def _level(runs: Sequence[Run]) -> list[int]:
    """Where one side of a case lacks the judge's verdicts, take them from all. Says which."""
    sides: dict[object, list[CaseResult]] = {}
    for case in (case for run in runs for case in run.cases):
        sides.setdefault(case.id, []).append(case)
    levelled = []
    for cases in sides.values():
        trials = [trial for case in cases for trial in case.trials]
        for question in {x for trial in trials for x in trial.unjudged if x != "reading"}:
            for trial in trials if len(cases) > 1 else ():
                for finding in trial.findings:
                    verdicts = finding.verdicts.on(question)
                    if len(offline := without(verdicts, "judge")) < len(verdicts):
                        verdicts[:] = offline
                        trial.judged &= question == "truth"
                        levelled.append(cases[-1].number)
    return sorted(set(levelled))
