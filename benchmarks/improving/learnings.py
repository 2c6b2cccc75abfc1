"""How often the offline pattern type is right, and the learnings for the corpus.

    python -m benchmarks.improving.learnings CLONES [--show] [--prompts DIR] [--answers DIR]

CLONES holds full clones named curl, pytest, meson and ovs. The acceptable types are in
data/pattern-types.jsonl. They are model-labelled, and an empty list means that none fits.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path

from review_backtest.cases.checks import resolve_case
from review_backtest.git.clone import Clone
from review_backtest.git.repository import History
from review_backtest.improving.learnings.diagnosis import Fix
from review_backtest.improving.learnings.writing import new_learnings
from review_backtest.llm.port import ModelError
from review_backtest.model.records import CaseResult, ReviewerInfo, Run, Trial
from review_backtest.project.casefile import read_cases
from review_backtest.scoring.match.defects import UNCLASSIFIED
from review_backtest.scoring.trials import add_commits

HERE = Path(__file__).parent
ASKED = {"curl": (2, 4, 8, 11, 13), "pytest": (1, 6, 7)}  # the cases that a model is asked about


class Files:
    """Stands in for the model: writes the product's prompt, and reads a saved answer to it."""

    def __init__(self, name, prompts, answers):
        self.name, self.prompts, self.answers = name, prompts, answers

    def ask(self, prompt, schema, check):
        if self.prompts:
            self.prompts.mkdir(parents=True, exist_ok=True)
            shape = json.dumps(schema.model_json_schema(), indent=1)
            ending = f"Answer with one JSON object that fits this schema:\n{shape}\n"
            text = f"{prompt.instructions}\n\n{prompt.material}\n\n{ending}"
            (self.prompts / f"{self.name}.txt").write_text(text)
        if not self.answers:
            raise ModelError("Its prompt is written.")
        return schema.model_validate_json((self.answers / f"{self.name}.json").read_text())


def missed_cases(history, project):
    """The corpus as a reviewer that finds nothing leaves it."""
    cases = []
    for case in read_cases(HERE.parent / "corpus" / project / "test-cases.md"):
        resolved = resolve_case(history, case)
        result = CaseResult(
            number=case.number,
            title=case.title,
            description=case.description,
            expected_perspectives=list(case.expected_perspectives),
            bug_commit=resolved.bug,
            fix_commit=resolved.fix,
            change=resolved.change,
            trials=[Trial(outcome="missed")],
        )
        add_commits(history, result)
        cases.append(result)
    return cases


def learning_of(history, case, model=None):
    reviewer = ReviewerInfo(name="silent", version="1")
    run = Run(reviewer=reviewer, scorer_version=1, suite_version="", history_tip="", cases=[case])
    return new_learnings({None: history}, run, model)[0]


def show(project, learning):
    print(f"{project} Case {learning.case}: {learning.name} [{learning.pattern_type}]")
    print(f"  Root cause: {learning.root_cause}\n  Check to add: {learning.check}")
    print(learning.hunk, end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clones", type=Path)
    parser.add_argument("--show", action="store_true", help="print the drafts")
    parser.add_argument("--prompts", type=Path, help="write the prompts for eight cases here")
    parser.add_argument("--answers", type=Path, help="replay a model's answers to those prompts")
    args = parser.parse_args()
    lines = (HERE / "pattern-types.jsonl").read_text().splitlines()
    labels = {row["fix"]: row for row in map(json.loads, lines)}
    tallies = {}

    def tally(name, fix, found):
        right = "right" if found in labels[fix[:12]]["types"] else "wrong"
        tallies.setdefault(name, Counter())[found if found == UNCLASSIFIED else right] += 1

    with tempfile.TemporaryDirectory() as cache:
        projects = {row["project"] for row in labels.values()}
        histories = {x: History(Clone.around(args.clones / x), Path(cache)) for x in projects}
        for project, asked in ASKED.items():
            history = histories[project]
            for case in missed_cases(history, project):
                tally("corpus, offline", case.fix_commit, case.pattern_type)
                if args.show:
                    show(project, learning_of(history, case))
                if case.number in asked and (args.prompts or args.answers):
                    model = Files(case.bug_commit[:10], args.prompts, args.answers)
                    learning = learning_of(history, case, model)
                    if args.answers:
                        tally("corpus, model", case.fix_commit, learning.pattern_type)
                        show(project, learning)
        for fix, row in labels.items():
            if row["set"] == "unseen":
                history = histories[row["project"]]
                tally(
                    "unseen, offline", fix, Fix.read(history, history.resolve(fix)).pattern("", "")
                )
    for name, counts in tallies.items():
        parts = ", ".join(f"{counts[key]} {key}" for key in ("right", UNCLASSIFIED, "wrong"))
        print(f"{name}: {counts.total()} fixes, {parts}")
    none_fits = sum(not row["types"] for row in labels.values())
    print(f"No type fits {none_fits} of the unseen fixes.")


if __name__ == "__main__":
    main()
