"""The defects that are still in the code, as SARIF 2.1.0."""

import json
from urllib.parse import quote

from review_backtest.model.run import LiveDefect, Run
from review_backtest.reports.wording import live_gap
from review_backtest.support.markdown import escape, printable

_RULE = {
    "id": "live-defect",
    "shortDescription": {"text": "A defect that a review found, and that is still in the code"},
    "fullDescription": {
        "text": "A review of an earlier change reported this defect. A model checked it against "
        "that change, and found it again on the default branch."
    },
    "help": {
        "text": "This is a model's verdict, so confirm it in the code before you act. If it is "
        "wrong, say so with `backtest label CASE FINDING --truth wrong`, and later runs leave it "
        "out. The run's page links to the reviews that reported it."
    },
}
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {"critical": "error", "minor": "note"}


def sarif_names(run: Run) -> dict[str | None, str]:
    """A file for each repository, as code scanning takes every path to be its own repository's."""
    if run.live_defects is None:
        return {}
    names = [case.repository for case in run.cases] + [x.repository for x in run.live_defects]
    return {name: ".".join(filter(None, (run.id, name, "sarif"))) for name in names}


def live_defects_sarif(run: Run, repository: str | None = None) -> str:
    # Code scanning takes a defect that a successful scan does not list for mended.
    notices = [{"level": "error", "message": {"text": gap}}] if (gap := live_gap(run)) else []
    about = {
        "tool": {"driver": {"name": "backtest", "rules": [_RULE]}},
        "invocations": [{"executionSuccessful": not gap, "toolExecutionNotifications": notices}],
        "results": [_result(x) for x in run.live_defects or [] if x.repository == repository],
        "properties": {
            "run": run.id,
            "commit": run.repository_tips.get(repository or "", run.history_tip),
        },
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [about]}, indent=1) + "\n"


def _result(defect: LiveDefect) -> dict[str, object]:
    text = printable(f"{defect.text}\n\nChecked on the default branch: {defect.reason}")
    place = {
        "artifactLocation": {
            "uri": quote(defect.path or "", errors="replace"),
            "uriBaseId": "%SRCROOT%",
        },
        "region": {"startLine": defect.line or 1},
    }
    # Even SARIF's plain text takes `[a](b)` for a link and `{0}` for an argument.
    plain = text.replace("[", "\\[").replace("]", "\\]").replace("{", "{{").replace("}", "}}")
    return {
        "ruleId": _RULE["id"],
        "level": _LEVELS.get(defect.severity or "", "warning"),
        "message": {"text": plain, "markdown": "\n\n".join(map(escape, text.split("\n\n")))},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"finding/v1": min(each.key for each in defect.sightings)},
    }
