"""Run records for the tests of pages and of the server, and a reader of their pages."""

from html.parser import HTMLParser

from review_backtest.model.records import CaseResult, ScoredFinding, Trial
from review_backtest.model.run import HotSpot, ReviewerInfo, Run
from review_backtest.runs.metrics import summarise
from review_backtest.scoring.detected_or_partial import settle
from review_backtest.support.files import write_atomic
from scored import Shop, close_handle, finding

BUG = """\
diff --git a/{path} b/{path}
@@ -10,3 +10,4 @@ def retry(send):
     delay = 1
-    while True:
+    for attempt in range(5):
+        sleep(1)
         send()"""
FIX = """\
diff --git a/{path} b/{path}
@@ -12,1 +12,1 @@ def retry(send):
-        sleep(1)
+        sleep(delay * 2**attempt)"""
MARKUP = (
    '</script></title>"\'><script>window.ran=1</script><img src=x onerror="window.ran=1">{{7*7}}'
)


class Page(HTMLParser):
    """A page's elements, and the text inside each that has an id."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._open, self._texts = [], [], {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))
        if tag not in ("meta", "link", "input", "br"):
            self._open.append((tag, dict(attrs).get("id")))

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        if not self._open or self._open[-1][0] not in ("style", "script"):
            for name in {None, *(name for _, name in self._open)}:
                self._texts.setdefault(name, []).append(data)

    def text(self, name=None):
        return " ".join("".join(self._texts[name]).split())

    def values(self, attribute):
        return [attrs[attribute] for _, attrs in self.elements if attribute in attrs]


def make_case(number, outcome="detected", *, unsure=False, path="src/retry.py", **fields):
    about_bug = ScoredFinding(
        path=path,
        line=12,
        severity="important",
        text=f"The wait never grows ({number}).",
        match={"detected": "same", "partial": "area"}.get(outcome, "other"),
        match_reason="Shares the words wait and grow.",
        unsure=unsure,
        forward=None if outcome == "detected" else "unvalidated",
    )
    later = ScoredFinding(
        path=path,
        line=300,
        severity="minor",
        text="The socket is never closed.",
        forward="validated",
        forward_commit="c" * 40,
        forward_subject="Close the socket",
        forward_chance=0.2,
    )
    trial = Trial(findings=[about_bug, later], review=f"reviews/team/{number}")
    given = {
        "title": f"Bug number {number}",
        "bug_commit": f"{number:040x}",
        "fix_commit": "f" * 40,
        "bug_diff": BUG.format(path=path),
        "fix_diff": FIX.format(path=path),
        "files": [path],
        "trials": [Trial(error="The reviewer crashed.") if outcome == "error" else trial],
    }
    case = CaseResult(number=number, **given | fields)
    settle(case)
    return case


def make_run(cases, id="2026-01-02-shop", reviewer="team", **fields):
    """Each case is a record, or the outcome of one."""
    cases = [make_case(n, c) if isinstance(c, str) else c for n, c in enumerate(cases, 1)]
    given = {"target": "shop", "scorer_version": 1, "suite_version": "s1", "history_tip": "a" * 40}
    reviewer = ReviewerInfo(name=reviewer, version="v1", kind="command")
    return Run(id=id, reviewer=reviewer, cases=cases, summary=summarise(cases), **given | fields)


def run_full_of_markup(outcome="detected", id="2026-01-02-shop"):
    """Every piece of text that someone else wrote is `MARKUP`, after a word that says which."""

    def marked(*names):
        return {name: f"{name}:{MARKUP}" for name in names}

    case = make_case(
        1,
        outcome,
        path=f"path:{MARKUP}.py",
        expected_perspectives=[MARKUP],
        **marked("title", "description", "source", "bug_subject", "fix_subject", "seen"),
    )
    case.bug_diff += f"\n+code = 1  # {MARKUP}\n@@ -30,1 +31,1 @@ {MARKUP}\n {MARKUP}"
    trial = case.trials[0]
    words = marked("text", "perspective")
    trial.findings = [each.model_copy(update=words) for each in trial.findings]
    for each in trial.findings:
        for verdicts in (each.verdicts.match, each.verdicts.forward):
            said = {"subject": f"forward_subject:{MARKUP}", **marked("reason", "quote")}
            verdicts[:] = [verdict.model_copy(update=said) for verdict in verdicts]
    trial.findings[1].text += f" `{MARKUP}`\n```js\n{MARKUP}\n```"
    trial.dropped, trial.warnings, trial.review = trial.findings[:1], [MARKUP], MARKUP
    return make_run(
        [case, make_case(2, trials=[Trial(error=MARKUP)])],
        id,
        MARKUP,
        hot_spots=[HotSpot(folder=MARKUP, bugs=1, commits=0, recall=0, risk=1)],
        warnings=[MARKUP],
        recommendations=[MARKUP],
        **marked("target", "selection"),
    )


def shop_with_a_later_fix(site, *findings, **config):
    """A real run's record, and the later commit that addressed its first finding."""
    shop = Shop(site).fixed()
    shop.edit(
        "Rename the path", lambda text: text.replace("json.load(handle)", "json.load( handle)")
    )
    shop.edit("Tidy", lambda text: text.replace("json.load( handle)", "json.load(handle)"))
    later = shop.edit("Close the settings file", close_handle)
    shop.record(finding("The settings file handle is never closed.", 17), *findings, **config)
    return site.json("run"), later


def save_run(project, run):
    write_atomic(project.results / f"{run.id}.json", run.model_dump_json())
    return run
