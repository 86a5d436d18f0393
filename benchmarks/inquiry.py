"""Precision at 5 beside fair frequency: python -m benchmarks.inquiry [--folds 5] [name=value]...

With --folds it cross-validates inside the training split, which is how settings are chosen.
Without, it reports the test split.
"""

import tempfile
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.data.cases.reader import read_cases
from askdx.data.splits import find_splits
from askdx.experiments.statistics import over_seeds
from askdx.models.common.cases import Cases
from askdx.models.inquiry.frequency import Frequency
from benchmarks.trials import parse_settings, splits_of, trained

TARGETS = {"mz10": 1.03, "gmd": 1.03, "dxy": 0.98}
K = 5


def hits(questions: np.ndarray, cases: Cases) -> np.ndarray:
    """For each scored case, how many of the first K questions the doctor asked."""
    response = cases.response
    found = (questions[response.owners, :K] == response.ids[:, None]).any(axis=1)
    return np.bincount(response.owners, found, len(cases))[response.lengths > 0]


def trial(data: str, options: dict[str, Any], scratch: Path) -> np.ndarray:
    """Each scored test case's hits: the model's, fair frequency's and the paper's baseline's."""
    model = trained(options | {"data": data}, scratch)
    cases = model.vocabulary.encode(read_cases(find_splits(data, ("test",), None)["test"]))
    baselines = [Frequency(model.counts, fair).questions(cases, K) for fair in (True, False)]
    return np.array(
        [hits(q, cases) for q in (model.inquiry("numpy").questions(cases, K), *baselines)]
    )


@click.command(help=__doc__)
@click.option("--data", "datasets", multiple=True, default=list(TARGETS))
@click.option("--seeds", default=3)
@click.option("--folds", default=0)
@click.argument("settings", nargs=-1)
def main(datasets: tuple[str, ...], seeds: int, folds: int, settings: tuple[str, ...]) -> None:
    options = parse_settings(settings)
    for data in datasets:
        with tempfile.TemporaryDirectory() as name:
            scratch, runs = Path(name), []
            for seed in range(seeds):
                parts = splits_of(data, folds, seed, scratch)
                runs.append(np.hstack([trial(p, options | {"seed": seed}, scratch) for p in parts]))
        by_seed = np.mean(runs, axis=2) / K
        model, fair, paper = by_seed.mean(axis=0)
        line = f"{data:<7} model {over_seeds(by_seed[:, 0], 4)}  fair {fair:.4f}"
        line += f"  paper's {paper:.4f}  ratio {model / fair:.3f}"
        if not folds:
            by_case = np.mean(runs, axis=0)
            draws = np.random.default_rng(0).integers(
                by_case.shape[1], size=(2000, by_case.shape[1])
            )
            low, high = np.percentile(
                by_case[0, draws].sum(1) / by_case[1, draws].sum(1), [2.5, 97.5]
            )
            line += f" (95%: {low:.3f} to {high:.3f}; target {TARGETS.get(data, '-')})"
            line += "  by seed " + " ".join(f"{r:.3f}" for r in by_seed[:, 0] / by_seed[:, 1])
        print(line)


if __name__ == "__main__":
    main()
