"""How the corpus is read with no judge. It needs no clone.

python -m benchmarks.accuracy.reading
"""

import json
from collections import Counter, defaultdict

from benchmarks.accuracy.corpus import CORPUS
from review_backtest.reading.reader import read_review


def tally(review, labels):
    reading = read_review(review.read_text(encoding="utf-8"))
    read = Counter((finding.path, finding.line) for finding in reading.findings)
    labelled = Counter((label["path"], label["line"]) for label in labels)
    is_sure = reading.readable and not reading.in_doubt
    return {
        "reviews": 1,
        "labelled findings": labelled.total(),
        "of them read": (read & labelled).total(),
        "others read": (read - labelled).total(),
        "sure": int(is_sure),
        "in doubt": int(reading.in_doubt),
        "need a judge": int(reading.needs_judge),
        "sure and wrong": int(is_sure and read != labelled),
    }


def main():
    totals = defaultdict(Counter)
    for file in sorted(CORPUS.glob("*/labels.jsonl")):
        for row in map(json.loads, file.read_text(encoding="utf-8").splitlines()):
            (review,) = (file.parent / row["reviewer"]).glob(f"{row['bug'][:10]}.*")
            shape = "JSON" if review.suffix == ".json" else "Structured Markdown"
            shape = "Loose prose" if row["reviewer"] == "weak" else shape
            totals[shape].update(tally(review, row["findings"]))
    for shape, counts in totals.items():
        print(f"{shape}: {', '.join(f'{count} {name}' for name, count in counts.items())}")


if __name__ == "__main__":
    main()
