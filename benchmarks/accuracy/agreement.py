"""How well the scorer agrees with labels. benchmarks/README.md explains each figure.

python -m benchmarks.accuracy.agreement --clones FOLDER [PROJECT ...] [--matches matches.jsonl]
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.accuracy.controls import control_reviews
from benchmarks.accuracy.corpus import CORPUS, TUNING, Review, read_corpus, read_rows
from benchmarks.replay import Replay, read_answers
from benchmarks.stats import gap, share, show, with_interval
from review_backtest.model.records import Trial
from review_backtest.scoring.detected_or_partial import settle
from review_backtest.scoring.forward.chance import OtherTexts
from review_backtest.scoring.labels import Labels, apply_labels
from review_backtest.scoring.match.known_bug import KnownBug, source_lines
from review_backtest.scoring.match.offline import match_offline
from review_backtest.scoring.question import CaseInScoring, ReadReview
from review_backtest.scoring.scorer import Scorer, new_validators


@dataclass
class Scored:
    review: Review
    trial: Trial
    judge: Replay | None

    @cached_property
    def pairs(self):
        return self.review.aligned(self.trial.findings)


def score_reviews(reviews, answers=None, *, chance=False):
    """Read and score each review as a run does, with a judge if there are `answers`."""
    scored = []
    for history, of_project in groupby(reviews, lambda review: review.history):
        own, validators = list(of_project), new_validators()
        others = OtherTexts([_in_scoring(review) for review in own]) if chance else None
        for review in own:
            judge = None if answers is None else Replay(answers)
            scorer = Scorer({None: history}, judge, validators)
            case = scorer.score(_in_scoring(review, judge), others)
            apply_labels(case, Labels())
            settle(case)
            scored.append(Scored(review, case.trials[0], judge))
    return scored


def _in_scoring(review, judge=None):
    return CaseInScoring(review.case, [ReadReview(review.read(judge).trials[0], review.text)])


def match_rows(scored):
    """A finding that the reader lost is not the bug, and one that it invented is labelled so."""
    return [
        (bool(f and f.match == "same"), bool(label and label["match"] == "same"), x.review.unit)
        for x in scored
        for f, label in x.pairs
    ]


def forward_rows(scored, *, sure_only=True):
    """A finding that was lost, or wrongly taken for the known bug, is not validated."""
    return [
        (bool(f and f.forward == "validated"), label["forward"] == "validated", x.review.unit)
        for x in scored
        for f, label in x.pairs
        if label and label["forward"] and (label["sure"] or not sure_only)
    ]


def shortlist_rows(scored):
    return [
        (bool(f) and label["commit"] in _shortlist(f), True, x.review.unit)
        for x in scored
        for f, label in x.pairs
        if label and label["forward"] == "validated" and label["commit"]
    ]


def _shortlist(finding):
    return finding.verdicts.forward[0].candidates if finding.verdicts.forward else ()


def recall_rows(scored):
    return [(x.trial.outcome == "detected", x.review.detects, x.review.unit) for x in scored]


def _means(rows):
    said, truth = (np.mean([row[at] for row in rows] or [np.nan]) for at in (0, 1))
    return f"{said:.1%}, {truth:.1%}"


def report(scored):
    pairs = [pair for x in scored for pair in x.pairs]
    show("known bug, kappa", with_interval(match_rows(scored)))
    show("recall, and the labelled one", _means(recall_rows(scored)))
    show("  their difference", with_interval(recall_rows(scored), gap))
    show("  reviews, kappa", with_interval(recall_rows(scored)))
    show("forward, kappa on the sure labels", with_interval(forward_rows(scored)))
    show("  on all labels", with_interval(forward_rows(scored, sure_only=False)))
    show("  validation rate, and the labelled one", _means(forward_rows(scored, sure_only=False)))
    if chances := [f.forward_chance for f, _ in pairs if f and f.forward_chance is not None]:
        show("  chance level", f"{np.mean(chances):.1%}")
    show("fixing commit shortlisted", with_interval(shortlist_rows(scored), share))
    lost = [label for f, label in pairs if not f]
    show("findings lost, and those of them that are the bug", _lost(lost))
    show("findings invented", sum(not label for _, label in pairs))
    show("reviews that could not be read", sum(x.trial.error is not None for x in scored))
    both = [(f, label) for f, label in pairs if f and label]
    _doubt(
        "known bug", [(f.unsure, (f.match == "same") != (x["match"] == "same")) for f, x in both]
    )
    followed = [(f, x) for f, x in both if f.forward and x["forward"] and x["sure"]]
    _doubt("forward", [(f.forward_unsure, f.forward != x["forward"]) for f, x in followed])


def _lost(labels):
    return f"{len(labels)}, {sum(label['match'] == 'same' for label in labels)}"


def _doubt(question, rows):
    for name, flag in (("unsure", True), ("sure", False)):
        wrong = [is_wrong for unsure, is_wrong in rows if unsure == flag]
        show(f"{question}: wrong while {name}", f"{sum(wrong)} of {len(wrong)}")


def report_by(scored, key):
    for name in dict.fromkeys(map(key, scored)):
        own = [x for x in scored if key(x) == name]
        print(f"{name}: {len(own)} reviews")
        show("known bug, kappa", with_interval(match_rows(own)))
        show("recall, and the labelled one", _means(recall_rows(own)))
        show("forward, kappa on the sure labels", with_interval(forward_rows(own)))
        show("fixing commit shortlisted", with_interval(shortlist_rows(own), share))


def report_judge(scored):
    judges = [x.judge for x in scored]
    calls, tokens = [len(judge.asked) for judge in judges], [judge.tokens for judge in judges]
    show("calls a review: mean, most", f"{np.mean(calls):.1f}, {max(calls)}")
    figures = np.mean(tokens), np.percentile(tokens, 95), max(tokens)
    show("input tokens a review: mean, 95%, most", ", ".join(f"{x:.0f}" for x in figures))
    show("reviews with a prompt that has no answer", sum(bool(judge.due) for judge in judges))
    for name, why in (pair for judge in judges for pair in judge.refused.items()):
        show(f"answer {name} refused", why)


def report_disagreements(scored):
    for x in scored:
        for f, label in x.pairs:
            said = f and ("same" if f.match == "same" else f.forward)
            truth = label and (label["forward"] or label["match"])
            if said != truth:
                print(f"{x.review.unit} {x.review.reviewer}: scored {said}, labelled {truth}")
                if f:
                    print(f"  {f.location} {f.text[:300]!r}\n  {f.match_reason} {f.forward_reason}")
                if label:
                    print(f"  label {label['n']}: {label['why']} {label['commit'] or ''}")


def control_rows(reviews):
    """For each control reviewer, whether it is scored as detecting each case."""
    rows = {}
    for review in {review.unit: review for review in reviews}.values():
        history, case = review.history, review.case
        bug = KnownBug.read(history, case)
        sources = cache(partial(source_lines, history, case.bug_commit))
        for name, findings in control_reviews(history, case).items():
            detects = any(v.value == "same" for v in match_offline(bug, findings, sources))
            rows.setdefault(name, []).append((detects, False, review.unit))
    return rows


def report_text_alone(rows):
    def caught(row):
        verdicts = match_offline(KnownBug(row.bug), row.findings, lambda _: [])
        return any(verdict.value == "same" for verdict in verdicts)

    found = [(caught(row), row.caught, row.bug) for row in rows if row.findings]
    print("Text alone, without the rows that have no finding")
    show("known bug, kappa", with_interval(found))
    show("recall, and the labelled one", _means(found))


def save_prompts(scored, folder):
    folder.mkdir(parents=True, exist_ok=True)
    due = {name: text for x in scored for name, text in x.judge.due.items()}
    for name, text in due.items():
        (folder / f"{name}.txt").write_text(text, encoding="utf-8")
    print(f"{len(due)} prompts can be asked now, and have no answer. They are in {folder}.")


def keep_answers(scored, path):
    used = {name: answer for x in scored for name, answer in x.judge.used.items()}
    lines = (f"{json.dumps(name)}: {json.dumps(used[name])}" for name in sorted(used))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def run(options, folder):
    if options.matches:
        report_text_alone(read_rows(options.matches))
    if not options.clones:
        return
    reviews = read_corpus(options.projects, options.clones, folder)
    is_judged = bool(options.answers or options.save_prompts)
    answers = read_answers(options.answers) if is_judged else None
    scored = score_reviews(reviews, answers, chance=options.chance)
    if options.save_prompts:
        save_prompts(scored, options.save_prompts)
        return
    print(f"{', '.join(options.projects)}: {'with the judge' if is_judged else 'offline'}")
    report(scored)
    if is_judged:
        report_judge(scored)
    else:
        for name, rows in control_rows(reviews).items():
            show(f"control that {name}", with_interval(rows, share))
    if options.keep_answers:
        keep_answers(scored, options.keep_answers)
    if options.details:
        report_by(scored, lambda x: x.review.project)
        report_by(scored, lambda x: x.review.reviewer)
        report_disagreements(scored)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("projects", nargs="*", default=TUNING, help="by default, those that were used for tuning")
    add("--clones", type=Path, help="a folder with a full clone of each project, under its name")
    add("--matches", type=Path, help="rows of bug, findings, caught, matched_index and repo")
    add("--cache", type=Path, help="keep the index and the offline forward verdicts here")
    add("--answers", type=Path, help="replay the judge's answers in this folder or file")
    add("--save-prompts", type=Path, help="write the prompts that are due to this folder")
    add("--keep-answers", type=Path, help="write the answers that were used to this one file")
    add("--chance", action="store_true", help="also measure forward validation's chance level")
    add("--details", action="store_true", help="by project and reviewer, and each disagreement")
    options = parser.parse_args()
    if not (options.clones or options.matches):
        parser.error("give --clones or --matches")
    if options.keep_answers and not options.answers:
        parser.error("--keep-answers needs --answers")
    if unknown := [name for name in options.projects if not (CORPUS / name).is_dir()]:
        parser.error(f"{CORPUS} has no project {unknown[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        run(options, (options.cache or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
