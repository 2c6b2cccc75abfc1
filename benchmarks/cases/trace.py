"""How often `trace` names the culprit that a fix's author named, and its time beside PyDriller's.

    python -m benchmarks.cases.trace CLONES [--fit]
    python -m benchmarks.cases.trace CLONES --judge DIR [--agent] [--no-message]

CLONES holds full clones named meson and ovs; --fit also needs curl and pytest. The fixes in
culprits/ are measured. The weights are fitted on culprits/training/ alone, which shares no fix
with them. --fit prints those weights, and what each project scores when it is left out of the fit.

--judge measures what a judge adds, on a seeded sample of 100 of the fixes. The ranking ignores the
fix's message, and the judge gets it without the sentences that name a commit, or with --no-message
not at all. Each open question is written as DIR/NAME.txt. Put a model's answer in DIR/NAME.json,
and run it again until none is open. With --agent the question is the one that an agent gets, and
DIR/NAME/ is the folder that it may search.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from benchmarks.replay import Replay, prompt_name, read_answers, written_out
from review_backtest.cases.mining.account import CANDIDATES, Inquiry
from review_backtest.cases.tracing.evidence import gather
from review_backtest.cases.tracing.ranking import NONE, SURE, WEIGHTS, chances, trace
from review_backtest.git.clone import Clone
from review_backtest.git.messages import without_trailers
from review_backtest.git.repository import History
from review_backtest.llm.port import ModelError
from review_backtest.llm.program import where_the_code_is
from review_backtest.project.config import ModelConfig
from review_backtest.support.markdown import one_line

CULPRITS = Path(__file__).parent / "culprits"
BACKTEST = Path(sys.executable).with_name("backtest")
JUDGED, SEED = 100, 0  # the size and the seed of the judge's sample
NAMES_A_COMMIT = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,}\b|#\d|https?://", re.I)
PENALTY = 0.25  # on the squared weights


def read_sets(folder):
    return {
        path.stem.removeprefix("culprits-"): list(map(json.loads, path.read_text().splitlines()))
        for path in sorted(folder.glob("*.jsonl"))
    }


def hits(rows, rankings):
    """For each fix, whether its first candidate is right, and whether one of three is."""
    pairs = zip(rows, rankings, strict=True)
    return [[bool({*row["bugs"]} & {*ranked[:n]}) for n in (1, 3)] for row, ranked in pairs]


def shares(found):
    return "top-1 {:.3f}  top-3 {:.3f}".format(*np.mean(found, axis=0)) + f"  of {len(found)}"


def backtest(clone, rows, scratch, *options):
    """The real command. Its first call builds the commit graph, which counts in its time."""
    command = [BACKTEST, "-C", clone, "trace", "--json", *options, *(row["fix"] for row in rows)]
    env = os.environ | {"XDG_CACHE_HOME": str(scratch)}
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True)
    return [[x["commit"] for x in fix["candidates"]] for fix in json.loads(done.stdout)["fixes"]]


def pydriller(clone, rows):
    """PyDriller's SZZ, with the most recent commit first."""
    from pydriller import Git

    git, rankings = Git(str(clone)), []
    for row in rows:
        found = git.get_commits_last_modified_lines(git.get_commit(row["fix"]))
        blamed = sorted(set().union(*found.values()))
        rankings.append(sorted(blamed, key=lambda x: git.get_commit(x).committer_date)[::-1])
    git.clear()
    return rankings


def timed(job, *args):
    """A job's result, with the seconds that it took on the clock and on the processors."""
    clock, used = time.perf_counter(), sum(os.times()[:4])
    result = job(*args)
    return result, np.array([time.perf_counter() - clock, sum(os.times()[:4]) - used])


def measure(clones, scratch):
    totals, seconds = {}, {}
    for name, rows in read_sets(CULPRITS).items():
        clone = scratch / name  # PyDriller writes to a repository's config
        subprocess.run(["git", "clone", "-qns", clones / name, clone], check=True)
        for method, (rankings, took) in {
            "--ignore-message": timed(backtest, clone, rows, scratch, "--ignore-message"),
            "PyDriller": timed(pydriller, clone, rows),
            "with the message": timed(backtest, clone, rows, scratch),
        }.items():
            found = hits(rows, rankings)
            totals[method] = totals.get(method, []) + found
            seconds[method] = seconds.get(method, 0) + took
            print(f"{name:6} {method:17} {shares(found)}  {took[0]:.0f} s", flush=True)
    for method, found in totals.items():
        clock, used = seconds[method] / seconds["PyDriller"]
        print(f"all    {method:17} {shares(found)}  {clock:.2f}x the time, {used:.2f}x the CPU")


class FolderJudge(Replay):
    """It leaves each open question in a folder, for whoever stands in for the model."""

    def __init__(self, folder, is_agent):
        super().__init__(read_answers(folder))
        self.folder, self.open = folder, set()
        self.config = ModelConfig(kind="claude" if is_agent else "anthropic")

    def ask(self, prompt, schema, check=None, tree=None):
        name = prompt_name(prompt)
        if not (self.folder / f"{name}.json").exists():
            self.open.add(name)
            files = self.folder / name if tree else None
            if files and not files.exists():
                with tree() as made:
                    shutil.copytree(made, files)
            told = replace(prompt, instructions=prompt.instructions + where_the_code_is(files))
            (self.folder / f"{name}.txt").write_text(written_out(told, schema), encoding="utf-8")
        return super().ask(prompt, schema, check)


def without_names(history, row):
    """The fix's message, less each trailer and each sentence that could name a commit."""
    subjects = [history.commit(sha).subject.casefold()[:30] for sha in row["bugs"]]
    subject, _, body = history.commit(row["fix"]).message.partition("\n")
    sentences = re.split(r"(?<=[.!?])\s+|\n\n", f"{subject}\n\n{without_trailers(body)}")
    return "\n".join(
        sentence
        for sentence in map(one_line, sentences)
        if not NAMES_A_COMMIT.search(sentence)
        and not any(own in sentence.casefold() for own in subjects)
    ).strip()


def judged_sample(clones, scratch, judge, no_message):
    """Each sampled fix with its offline ranking, and the judge's pick if it has one."""
    fixes = [(name, row) for name, rows in read_sets(CULPRITS).items() for row in rows]
    histories = {name: History(Clone.around(clones / name), scratch) for name in dict(fixes)}
    for history in histories.values():
        history.index()
    for name, row in sorted(random.Random(SEED).sample(fixes, JUDGED), key=lambda x: x[0]):
        history, pick = histories[name], None
        ranked = trace(history, row["fix"], ignore_message=True, count=CANDIDATES)
        message = "" if no_message else without_names(history, row)
        with suppress(ModelError):
            _, pick = Inquiry(judge, history, row["fix"], message=message).find(ranked)
        yield row, [x.commit for x in ranked], pick and pick.commit


def measure_judge(clones, scratch, folder, is_agent, no_message):
    folder.mkdir(parents=True, exist_ok=True)
    judge = FolderJudge(folder, is_agent)
    rows, offline, picks = zip(*judged_sample(clones, scratch, judge, no_message), strict=True)
    if judge.open:
        sys.exit(f"{len(judge.open)} questions in {folder} have no answer yet.")
    before = hits(rows, offline)
    pairs = zip(picks, offline, strict=True)
    after = hits(rows, [list(dict.fromkeys(filter(None, [pick, *rest]))) for pick, rest in pairs])
    print(f"offline         {shares(before)}")
    print(f"with the judge  {shares(after)}  (the offline pick stands where it names none)")
    moves = [new[0] - old[0] for old, new in zip(before, after, strict=True)]
    print(f"It put {moves.count(1)} right and {moves.count(-1)} wrong.")
    print(f"{len(judge.asked)} calls, of which {len(judge.refused)} had no usable answer.")


def examples(history, rows):
    """Each fix's culprits, with the evidence on its suspects."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(lambda row: gather(history, history.commit(row["fix"])), rows)
        return [(row["bugs"], evidence) for row, evidence in zip(rows, found, strict=True)]


def fit(cases):
    """A conditional logit: the weights under which the right suspects are likeliest."""
    options = []
    for number, (bugs, evidence) in enumerate(cases):
        options += [(number, x.commit.sha in bugs, x.signals) for x in evidence]
        options.append((number, all(x.commit.sha not in bugs for x in evidence), {NONE: 1}))
    fix, right, signals = map(np.array, zip(*options, strict=True))
    table = np.array([[values.get(name, 0) for name in WEIGHTS] for values in signals])

    def loss(weights):
        odds = np.exp(np.clip(table @ weights, -60, 60))
        every, good = np.bincount(fix, odds), np.bincount(fix, odds * right)
        slope = (odds / every[fix] - odds * right / good[fix]) @ table + 2 * PENALTY * weights
        return np.log(every / good).sum() + PENALTY * weights @ weights, slope

    best = minimize(loss, np.zeros(len(WEIGHTS)), jac=True, method="L-BFGS-B")
    return dict(zip(WEIGHTS, best.x, strict=True))


def predict(cases, weights):
    """For each fix: whether top-1 and top-3 are right, and the first one's confidence."""
    found = []
    for bugs, evidence in cases:
        chance = chances(evidence, weights) | {NONE: 0}
        ranked = sorted(chance, key=chance.get, reverse=True)
        found.append(
            [ranked[0] in bugs, bool({*bugs} & {*ranked[:3]}), round(chance[ranked[0]], 3)]
        )
    return np.array(found)


def cross_validate(clones, scratch):
    measured, training = {}, {}
    for cases, folder in ((measured, CULPRITS), (training, CULPRITS / "training")):
        for name, rows in read_sets(folder).items():
            history = History(Clone.around(clones / name), scratch)
            history.index()
            cases[name] = examples(history, rows)
    for name, weight in fit([x for xs in training.values() for x in xs]).items():
        print(f'    "{name}": {weight:.2f},')
    print("Each project, with weights fitted on the other projects' training fixes:")
    unseen = {
        name: fit([x for other, xs in training.items() if other != name for x in xs])
        for name in training
    }
    for kind, sets in (("measured", measured), ("training", training)):
        found = {name: predict(cases, unseen[name]) for name, cases in sets.items()}
        found["all"] = np.concatenate(list(found.values()))
        for name, rows in found.items():
            sure = rows[rows[:, 2] >= SURE, 0]
            calibration = f"sure of {len(sure)}, and right in {sure.sum():.0f}"
            print(f"{kind} {name:6} {shares(rows[:, :2])}  {calibration}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--judge", type=Path, metavar="DIR")
    parser.add_argument("--agent", action="store_true")
    parser.add_argument("--no-message", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        places = arguments.clones.resolve(), Path(folder)
        if arguments.judge:
            measure_judge(*places, arguments.judge.resolve(), arguments.agent, arguments.no_message)
        else:
            (cross_validate if arguments.fit else measure)(*places)
