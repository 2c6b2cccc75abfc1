"""Write down the offline verdicts on the invented repository, for test_frozen_scores.py.

python -m benchmarks.accuracy.freeze_scores [--force]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.accuracy.agreement import score_reviews
from benchmarks.accuracy.invented import PROSE, invented_reviews
from review_backtest.scoring.forward import signals as forward
from review_backtest.scoring.match import offline as match
from review_backtest.scoring.scorer import SCORER_VERSION

FROZEN = Path(__file__).parents[2] / "tests" / "samples" / "frozen-scores.json"


def verdicts_of(scored):
    """A line for each finding, for each prose review, and for where each model's scores are cut."""
    lines = {
        f"{name} cuts": f"{model.threshold} {model.unsure}"
        for name, model in (("match", match.MODEL), ("forward", forward.MODEL))
    }
    for x in scored:
        if x.review.reviewer in PROSE:
            read = f"{len(x.trial.findings)} findings{', in doubt' * x.trial.reading_in_doubt}"
            lines[f"{x.review.case.number} {x.review.reviewer}"] = f"{x.trial.outcome}, {read}"
        for finding in x.trial.findings:
            own = (*finding.verdicts.match, *finding.verdicts.forward)
            said = (f"{v.value}{'?' * v.unsure} {v.score:.3f} {v.subject or ''}" for v in own)
            key = f"{x.review.case.number} {x.review.reviewer}: {finding.text}"
            lines[key] = ", ".join(text.strip() for text in said)
    return lines


def moved(before, now):
    return [key for key in before | now if before.get(key) != now.get(key)]


def freeze(verdicts, path, *, force=False):
    before = json.loads(path.read_bytes()) if path.exists() else {"version": None, "verdicts": {}}
    changed = moved(before["verdicts"], verdicts)
    if changed and before["version"] == SCORER_VERSION and not force:
        sys.exit(
            f"{len(changed)} verdicts moved, but SCORER_VERSION is still {SCORER_VERSION}. "
            "Raise it in scoring/scorer.py. Use --force only if that version was never released, "
            "or if only invented.yaml changed."
        )
    path.write_text(json.dumps({"version": SCORER_VERSION, "verdicts": verdicts}, indent=1) + "\n")
    print(f"{len(changed)} of {len(verdicts)} verdicts moved.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--force", action="store_true", help="although the version is the same")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scored = score_reviews(invented_reviews(Path(scratch).resolve()))
    freeze(verdicts_of(scored), FROZEN, force=options.force)


if __name__ == "__main__":
    main()
