"""Memory and step time on 40,000 and 2,000,000 simulated cases: python -m benchmarks.scale"""

import tempfile
from pathlib import Path

import click
import numpy as np

from askdx.engine.backends import get_backend
from askdx.engine.threads import count_available_cores, create_thread_pool
from askdx.runner.train import make_trainer
from benchmarks.workload import askdx, measure, seconds_per_step, simulated, untrained

TARGET_MIB = 2048


@click.command(help=__doc__)
@click.option("--cases", "sizes", multiple=True, type=int, default=[40_000, 2_000_000])
@click.option("--preset", "presets", multiple=True, default=["paper", "default"])
def main(sizes: tuple[int, ...], presets: tuple[str, ...]) -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        create_thread_pool(threads := count_available_cores()) as run,
    ):
        files = {size: simulated(Path(name), size) for size in sizes}
        # The commands come first, since a child's peak memory starts from its parent's.
        for preset in presets:
            for size, data in files.items():
                options = "--preset", preset, "--max-steps", 50, "--out", f"{name}/{preset}{size}"
                seconds, peak = measure(askdx("train", "--data", data, *options))
                print(
                    f"{preset:<8}{size:>10,} cases: train --max-steps 50 takes {seconds:.0f} s "
                    f"and {peak:.0f} MiB (target {TARGET_MIB})"
                )
        for preset in presets:
            courses = [untrained(data, preset=preset) for data in files.values()]
            trainers = [
                make_trainer(get_backend("numba"), course, threads, run) for course in courses
            ]
            times = [[seconds_per_step(t.step, 12) for t in trainers] for _ in range(7)]
            for size, seconds in zip(sizes, np.median(times, axis=0), strict=True):
                print(f"{preset:<8}{size:>10,} cases: a step takes {1000 * seconds:.1f} ms")


if __name__ == "__main__":
    main()
