"""How far `--verify` can be trusted. benchmarks/README.md explains each figure.

python -m benchmarks.accuracy.truth CLONES [PROJECT ...] [--aacr CLONE] [--excerpts] --save-prompts
DIR
python -m benchmarks.accuracy.truth CLONES [PROJECT ...] [--aacr CLONE] [--excerpts] --answers PATH

Beside the prompts, trees.json says which commit each one's `version` stands for. Let the model
read that commit's files and nothing else. The two prompts on one finding go into different folders,
so that whoever answers one never sees the other.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.corpus import read_corpus
from benchmarks.replay import Replay, read_answers
from benchmarks.stats import share, show, with_interval
from review_backtest.git.clone import Clone
from review_backtest.git.lines import place_in
from review_backtest.git.repository import History
from review_backtest.llm.port import ModelError
from review_backtest.model.records import Finding
from review_backtest.scoring.truth.evidence import replaced_code
from review_backtest.scoring.truth.judge import CLAIMS_PER_CALL, Verifier
from review_backtest.support.errors import GitError
from review_backtest.support.files import digest

TRUTH_LABELLED = ("vite", "tokio")
ANSWERED = ("netty", "prometheus", "svelte")  # in data/truth-answers.json


class Checker:
    """Puts claims to the product's verifier, and notes the prompts that have no answer."""

    def __init__(self, answers, *, excerpts):
        self._answers, self._excerpts = answers, excerpts
        self.due, self.used, self.trees = {}, {}, {}

    def check(self, history, change, commit, claims, folder):
        """A verdict for each claim: `unknown` too, or None with no answer."""
        replay = TreeReplay(self._answers)
        verifier = Verifier(replay, history, None if self._excerpts else lambda _: None)
        self.trees[digest(commit)] = [str(history.clone.root), commit]
        try:
            rulings = verifier.check(commit, claims, replaced_code(history, change, claims))
        except ModelError:
            self.due |= {f"{folder}/{name}": text for name, text in replay.due.items()}
            return [None] * len(claims)
        self.used |= replay.used
        return [ruling.verdict.value if ruling.verdict else "unknown" for ruling in rulings]


class TreeReplay(Replay):
    def ask(self, prompt, schema, check=None, tree=None):
        return super().ask(prompt, schema, check)


def labelled_findings(review):
    findings = review.read().trials[0].findings
    return [(found, label) for found, label in review.aligned(findings) if found and label]


def before_and_after(reviews, checker):
    """From each review, one finding that names the bug: true before the fix, and false after it."""
    before, after = [], []
    for review in reviews:
        catches = (
            found
            for found, label in labelled_findings(review)
            if label["match"] == "same" and label.get("match_sure", True) and found.path
        )
        if not (finding := next(catches, None)):
            continue
        history, case = review.history, review.case
        then = finding.path, finding.line
        now = place_in(history, case.bug_commit, case.fix_commit, *then) or then
        sides = (before, case.bug_commit, then), (after, case.fix_commit, now)
        for side, (rows, commit, (path, line)) in enumerate(sides):
            claim, folder = (
                Finding(text=finding.text, path=path, line=line),
                "ab"[(case.number + side) % 2],
            )
            (verdict,) = checker.check(history, case.change, commit, [claim], folder)
            rows += [(verdict, review.unit)] * bool(verdict)
    for name, rows in (("at the bug commit", before), ("just after the fix", after)):
        defects = [(verdict == "defect", True, unit) for verdict, unit in rows]
        show(f"called a defect {name}", with_interval(defects, share))
        show("", dict(Counter(verdict for verdict, _ in rows)))


def against_labels(reviews, checker):
    rows = []
    for review in reviews:
        pairs = [(f, x) for f, x in labelled_findings(review) if x["match"] != "same"]
        if claims := [found for found, _ in pairs]:
            case = review.case
            said = checker.check(review.history, case.change, case.bug_commit, claims, "labels")
            rows += [
                (a, x["truth"], review.unit) for a, (_, x) in zip(said, pairs, strict=True) if a
            ]
    show("the same of the three", with_interval([(a == b, b, x) for a, b, x in rows], share))
    defects = [(a == "defect", b == "defect", unit) for a, b, unit in rows]
    show("defect or not, kappa", with_interval(defects))
    show("(labelled, said)", dict(sorted(Counter((b, a) for a, b, _ in rows).items())))


def aacr_pull_requests(dataset, clones, cache):
    """Each pull request that a clone holds, with its comments shuffled: each kept or rejected."""
    found = {}
    for name, is_kept in (("positive", True), ("negative", False)):
        for entry in json.loads((dataset / "dataset" / f"{name}_samples.json").read_bytes()):
            comments = found.setdefault(entry["githubPrUrl"], (entry, []))[1]
            comments += [comment | {"kept": is_kept} for comment in entry["comments"]]
    for url, (entry, comments) in sorted(found.items()):
        clone = clones / "aacr" / url.split("/")[4]
        if not clone.is_dir():
            continue
        history = History(Clone.around(clone), cache / clone.name)
        try:
            commits = (history.resolve(entry[key]) for key in ("target_commit", "source_commit"))
            change = history.change(*commits)
        except GitError:
            continue
        random.Random(url).shuffle(comments)
        yield url, history, change, comments


def against_people(pull_requests, checker):
    rows = []
    for url, history, change, comments in pull_requests:
        for start in range(0, len(comments), CLAIMS_PER_CALL):
            batch = comments[start : start + CLAIMS_PER_CALL]
            claims = [
                Finding(text=x["note"], path=x["path"], line=x["from_line"], end_line=x["to_line"])
                for x in batch
            ]
            said = checker.check(history, change, change.head, claims, "people")
            rows += [(a, x, url) for a, x in zip(said, batch, strict=True) if a]
    if not rows:
        return
    show("comments, and pull requests", f"{len(rows)}, {len({url for *_, url in rows})}")
    for name, good in (("not wrong", ("defect", "nit")), ("a defect", ("defect",))):
        told = [(a in good, x["kept"], url) for a, x, url in rows if a != "unknown"]
        show(f"{name}, against kept: kappa", with_interval(told))
    for verdict in ("defect", "nit", "wrong", "unknown"):
        theirs = [x["kept"] for a, x, _ in rows if a == verdict]
        show(f"called {verdict}: people kept", f"{sum(theirs)} of {len(theirs)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "clones", type=Path, help="full clones by project; those of --aacr in aacr/"
    )
    parser.add_argument("projects", nargs="*", default=ANSWERED, help="of the corpus")
    parser.add_argument("--aacr", type=Path, help="a checkout of alibaba/aacr-bench")
    parser.add_argument("--excerpts", action="store_true", help="as a back end with no tools")
    parser.add_argument("--answers", type=Path, help="replay the answers in this folder or file")
    parser.add_argument("--save-prompts", type=Path, help="write the unanswered prompts here")
    parser.add_argument("--keep-answers", type=Path, help="write the answers used into one file")
    options = parser.parse_args()
    checker = Checker(read_answers(options.answers), excerpts=options.excerpts)
    with tempfile.TemporaryDirectory() as scratch:
        reviews = read_corpus(options.projects, options.clones, Path(scratch))
        print("Findings that name a known bug")
        before_and_after(reviews, checker)
        print("Against the corpus's labels")
        against_labels(read_corpus(TRUTH_LABELLED, options.clones, Path(scratch)), checker)
        if options.aacr:
            print("Against people")
            against_people(aacr_pull_requests(options.aacr, options.clones, Path(scratch)), checker)
    print(f"{len(checker.used)} prompts answered, {len(checker.due)} not")
    if folder := options.save_prompts:
        for name, text in checker.due.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.txt").write_text(text, encoding="utf-8")
        (folder / "trees.json").write_text(json.dumps(checker.trees))
    if options.keep_answers:
        options.keep_answers.write_text(json.dumps(checker.used, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
