"""How long a large page takes to write and to open.

    python -m benchmarks.speed.page [--cases 1000] [--trials 1] [--keep FILE]

The run is made up: every case has a diff of this package's own source, near the most that a record
holds, a short fix and six findings a trial. It needs Playwright, and `chromium` on the PATH.
"""

import argparse
import random
import resource
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import review_backtest
from review_backtest.git.code.diffs import FileDiff, Hunk
from review_backtest.git.code.excerpt import excerpt
from review_backtest.model.records import CaseResult, ScoredFinding, Span, Trial
from review_backtest.model.run import ReviewerInfo, Run
from review_backtest.reports.pages import run_page
from review_backtest.runs.hot_spots import hot_spots
from review_backtest.runs.metrics import summarise
from review_backtest.scoring.detected_or_partial import settle
from review_backtest.support.files import write_atomic
from review_backtest.support.usage import Usage

PACKAGE = Path(review_backtest.__file__).parent


def made_up_run(cases, trials=1, seed=0):
    rng = random.Random(seed)
    sources = {str(p.relative_to(PACKAGE)): p.read_text() for p in sorted(PACKAGE.rglob("*.py"))}
    sources = {path: text.splitlines() for path, text in sources.items() if text.count("\n") > 80}
    results = [made_up_case(number, sources, trials, rng) for number in range(1, cases + 1)]
    return Run(
        id="2026-01-01-sample",
        target="sample",
        reviewer=ReviewerInfo(name="made-up", version="0" * 12, kind="recorded"),
        scorer_version=1,
        suite_version="0" * 12,
        history_tip="0" * 40,
        trials=trials,
        cases=results,
        summary=summarise(results),
        hot_spots=hot_spots(results, {}),
    )


def made_up_case(number, sources, trials, rng):
    paths = rng.sample(sorted(sources), 3)

    def diff(path, length):
        lines = [rng.choice("  ++-") + line for line in sources[path][:length]]
        return FileDiff(path, path, [Hunk(1, length, 1, length, "", lines)])

    def finding(match):
        path = rng.choice(paths)
        words = " ".join(sources[path]).split()
        return ScoredFinding(
            path=path,
            line=rng.randrange(1, 80),
            severity="important",
            text=" ".join(rng.choices(words, k=60)),
            match=match,
            unsure=rng.random() < 0.03,
            forward=None if match == "same" else rng.choice(["validated", "unvalidated"]),
        )

    case = CaseResult(
        number=number,
        title=f"A fault in {paths[0]}",
        bug_commit=f"{number:040x}",
        fix_commit=f"{number:040x}"[::-1],
        bug_diff=excerpt([diff(path, 80) for path in paths], []),
        fix_diff=excerpt([diff(paths[0], 30)], []),
        files=paths[:1],
    )
    for trial in range(1, trials + 1):
        matches = [rng.choice(["same", "same", "area", "other"]), *["other"] * 5]
        usage = Usage(seconds=rng.uniform(20, 90), cost=rng.uniform(0.1, 0.5))
        findings = list(map(finding, matches))
        for at, each in enumerate(findings):
            each.span = Span(file="review.md", start=1000 * at, end=1000 * at + 900)
        review = {"findings": findings, "review_hash": f"{number:08x}{trial:04x}"}
        case.trials.append(Trial(number=trial, usage=usage, **review))
    settle(case)
    return case


def seconds_in_browser(path):
    """Each step's median of five, up to the next frame. Only processor time ignores other load."""
    from playwright.sync_api import sync_playwright

    steps = {
        "open": lambda page: page.goto(path.as_uri()),
        "filter": lambda page: page.check("[name=tag][value=detected]"),
        "open a case": lambda page: (
            page.locator(".case:not([hidden]) > summary").last.click(),
            page.wait_for_selector(".case[open] .lines"),
        ),
    }
    times = defaultdict(list)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(5):
            page = browser.new_page()
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable")
            for name, step in steps.items():
                start = time.perf_counter()
                step(page)
                page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
                times[name].append(time.perf_counter() - start)
                if name == "open":
                    metrics = tools.send("Performance.getMetrics")["metrics"]
                    spent = [each["value"] for each in metrics if each["name"] == "ProcessTime"]
                    times["open, in the tab's processor time"] += spent
            page.close()
    return {name: statistics.median(each) for name, each in times.items()}


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def measure(cases, trials, path):
    run = made_up_run(cases, trials)
    before, start = peak_megabytes(), time.process_time()
    write_atomic(path, run_page(run, []))
    print(f"{cases} cases: {path.stat().st_size / 1e6:.1f} MB")
    print(f"  write: {time.process_time() - start:.2f} s of processor time")
    print(f"  peak memory: {peak_megabytes():.0f} MB, from {before:.0f} MB with the record alone")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--trials", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FILE", help="write the large page here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.html"), args.keep or Path(folder, "large.html")
        measure(14, args.trials, small)
        measure(args.cases, args.trials, large)
        few, many = seconds_in_browser(small), seconds_in_browser(large.resolve())
    for name, seconds in many.items():
        print(f"  {name}: {seconds:.2f} s, {seconds / few[name]:.1f} times that of 14 cases")


if __name__ == "__main__":
    main()
