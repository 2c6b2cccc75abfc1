"""Fit an offline model, and measure it on each project with that project left out.

python -m benchmarks.accuracy.fit forward --clones FOLDER [--write]
python -m benchmarks.accuracy.fit match --clones FOLDER [--write]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.accuracy import fit_match
from benchmarks.accuracy.corpus import TUNING, read_corpus
from benchmarks.accuracy.fit_forward import examples_of, fit_forward
from benchmarks.accuracy.invented import invented_reviews
from benchmarks.replay import read_answers
from review_backtest.scoring.logistic import WEIGHTS

READINGS = Path(__file__).parent / "judge-readings.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["match", "forward"])
    parser.add_argument("--clones", type=Path, required=True, help="as for agreement.py")
    parser.add_argument("--cache", type=Path, help="keep the index of each history here")
    parser.add_argument("--write", action="store_true", help="replace the product's weights")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        reviews = read_corpus(TUNING, options.clones, (options.cache or Path(scratch)).resolve())
        if options.model == "forward":
            model = fit_forward(list(examples_of(reviews, read_answers(READINGS))))
        else:
            reviews += invented_reviews(Path(scratch).resolve(), for_fitting=True)
            model = fit_match.fit_match(list(fit_match.examples_of(reviews)))
    print(text := model.model_dump_json(indent=2))
    if options.write:
        (WEIGHTS / f"{options.model}.json").write_text(f"{text}\n")


if __name__ == "__main__":
    main()
