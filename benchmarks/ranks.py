"""`train.py --preset paper` on MPI ranks beside as many threads: python -m benchmarks.ranks

A step's time is the difference between a long run and a short one, over the steps between them.
"""

import tempfile
from pathlib import Path

import click
import numpy as np

from benchmarks.workload import askdx, measure, simulated

TARGET = 0.85
SHORT, LONG = 4, 44  # both within the first epoch


@click.command(help=__doc__)
@click.option("--count", default=2, help="Of ranks, and of threads.")
@click.option("--rounds", default=3)
def main(count: int, rounds: int) -> None:
    ways = {
        f"one process of {count} threads": ([], count),
        f"{count} ranks of one thread": (["mpiexec", "-n", str(count)], 1),
    }
    with tempfile.TemporaryDirectory() as name:
        data = simulated(Path(name), 40_000)
        train = "train", "--data", data, "--out", f"{name}/model", "--overwrite", "--device", "cpu"

        def seconds(launcher: list[str], threads: int, steps: int) -> float:
            options = "--preset", "paper", "--no-word2vec", "--threads", threads
            return measure(launcher + askdx(*train, *options, "--max-steps", steps))[0]

        seconds([], 1, 1)  # fills the kernel cache
        spans = [
            [seconds(*way, LONG) - seconds(*way, SHORT) for way in ways.values()]
            for _ in range(rounds)
        ]
    threads, ranks = steps = np.median(spans, axis=0) / (LONG - SHORT)
    for way, step in zip(ways, steps, strict=True):
        print(f"{way:<28}{1000 * step:7.1f} ms a step")
    print(f"The ranks reach {threads / ranks:.0%} of the threads' speed (target {TARGET:.0%}).")


if __name__ == "__main__":
    main()
