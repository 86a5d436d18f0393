"""The tagger's F1 beside its targets: python -m benchmarks.tagger [--test] [name=value]...

It scores the dev split, on which settings are chosen. --test adds the test split, for the report.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.experiments.statistics import over_seeds
from askdx.runner.train import train_model
from askdx.tasks.evaluation import EvaluationRequest
from askdx.tasks.loading import load_as
from askdx.tasks.tagger.evaluate import evaluate_model
from askdx.tasks.tagger.model import Tagger
from askdx.tasks.training import TrainOptions
from benchmarks.trials import parse_settings

TARGETS = {"rumedner": 0.66, "ncbi-disease": 0.80}  # exact F1 on the test split


def trial(options: dict[str, Any], splits: list[str], **how: Any) -> tuple[list[Any], float]:
    """Each split's exact and overlap F1, and the seconds that training took."""
    with tempfile.TemporaryDirectory() as name:
        started = time.monotonic()
        train_model(TrainOptions(Path(name), options | {"task": "tagger"}, **how))
        seconds, model = time.monotonic() - started, load_as(name, Tagger, "tag")
    request = EvaluationRequest(options["data"], is_training_data=True)
    reports = [evaluate_model(model, request, split).report for split in splits]
    return [(report["f1"], report["overlap_f1"]) for report in reports], seconds


@click.command(help=__doc__)
@click.option("--data", "datasets", multiple=True, default=[*TARGETS, "maccrobat"])
@click.option("--seeds", default=3)
@click.option("--test", is_flag=True)
@click.option("--features", help="word2vec, or a language model's folder.")
@click.option("--threads", type=int)
@click.argument("settings", nargs=-1)
def main(
    datasets: tuple[str, ...],
    seeds: int,
    test: bool,
    features: str | None,
    threads: int | None,
    settings: tuple[str, ...],
) -> None:
    options, splits = parse_settings(settings), ["dev", "test"][: 1 + test]
    how = {"inputs": {"features": features} if features else {}, "threads": threads}
    for data in datasets:
        runs = [trial(options | {"data": data, "seed": n}, splits, **how) for n in range(seeds)]
        scores, seconds = map(np.array, zip(*runs, strict=True))
        for split, (exact, overlap) in zip(splits, scores.transpose(1, 2, 0), strict=True):
            line = f"{data:<13} {split:<5} exact {over_seeds(exact)}"
            line += f"  overlap {over_seeds(overlap)}  {seconds.mean():.0f} s"
            line += "  by seed " + " ".join(f"{f1:.3f}" for f1 in exact)
            print(line + f"  target {TARGETS.get(data, '-')}" * (split == "test"), flush=True)


if __name__ == "__main__":
    main()
