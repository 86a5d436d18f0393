"""Validation loss in bfloat16 beside float32, over seeds: python -m benchmarks.precision"""

import click
import numpy as np

from askdx.experiments.statistics import over_seeds
from askdx.runner.train import train_model
from askdx.tasks.training import TrainOptions
from benchmarks.workload import scratch_folder

RUNS = {
    "`inquiry` on `mz10`": {"task": "inquiry", "data": "mz10"},
    "`inquiry` on `mz10`, paper's preset, 100 steps": {
        "task": "inquiry",
        "data": "mz10",
        "preset": "paper",
        "max_steps": 100,
    },
    "`diagnosis` on `rumedtop3`, 150 steps": {
        "task": "diagnosis",
        "data": "rumedtop3",
        "max_steps": 150,
    },
    "`tagger` on `ncbi-disease`, 500 steps": {
        "task": "tagger",
        "data": "ncbi-disease",
        "max_steps": 500,
    },
    "`lm` on `prose-ru`, 200 steps": {"task": "lm", "data": "prose-ru", "max_steps": 200},
}


def best_loss(options: dict[str, object]) -> float:
    with scratch_folder() as out:
        return min(
            record["validation_loss"] for record in train_model(TrainOptions(out, options)).history
        )


@click.command(help=__doc__)
@click.option("--seeds", default=3, type=click.IntRange(2))
def main(seeds: int) -> None:
    click.echo("| | float32 | bfloat16 | Largest difference at one seed |\n|---|---|---|---|")
    for title, options in RUNS.items():
        exact, rough = (
            np.array([best_loss(options | {"precision": name, "seed": n}) for n in range(seeds)])
            for name in ("float32", "bfloat16")
        )
        cells = [over_seeds(losses, 4) for losses in (exact, rough)]
        click.echo(f"| {title} | {' | '.join(cells)} | {abs(exact - rough).max():.4f} |")


if __name__ == "__main__":
    main()
