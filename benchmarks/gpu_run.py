"""`train.py` and `evaluate.py` on a GPU, from start to exit: python -m benchmarks.gpu_run

Paper 1's preset without word2vec, on simulated cases of 15,277 entities.
"""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from askdx.cli.common import cuda_kernels_option
from askdx.engine.threads import count_available_cores
from benchmarks.workload import PAPER_ENTITIES, PRECISIONS, ROOT, askdx, measure, scratch_folder

PART_COUNT = 16  # simulated at once, each with its own seed


def simulate_cases(path: Path, case_count: int, first_seed: int, entity_count: int) -> None:
    def simulate_part(seed: int) -> Path:
        part = path.with_name(f"part-{seed}.jsonl")
        options = "--cases", case_count // PART_COUNT, "--entities", entity_count, "--seed", seed
        measure(askdx("simulate", *options, "--out", part))
        return part

    with ThreadPoolExecutor(count_available_cores()) as pool, path.open("wb") as file:
        for part in pool.map(simulate_part, range(first_seed, first_seed + PART_COUNT)):
            with part.open("rb") as source:
                shutil.copyfileobj(source, file)
            part.unlink()


def time_command(command: list[str]) -> float:
    """Return the command's seconds, and print its output with the time of each line."""
    start, pipes = time.perf_counter(), {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        for line in process.stdout:
            click.echo(f"{time.perf_counter() - start:6.1f} s  {line.rstrip()}", err=True)
    if process.returncode:
        raise click.ClickException(f"failed: {' '.join(command)}")
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.option("--cases", "case_count", default=2_000_000)
@click.option("--test-cases", "test_case_count", default=20_000)
@click.option("--entities", "entity_count", default=PAPER_ENTITIES)
@cuda_kernels_option
@click.option("--epochs", default=10)
@click.option("--precision", "precisions", type=click.Choice(PRECISIONS), multiple=True)
def main(
    case_count: int, test_case_count: int, entity_count: int, epochs: int, precisions: tuple[str]
) -> None:
    with scratch_folder() as directory:
        train_path, test_path = directory / "train.jsonl", directory / "test.jsonl"
        simulate_cases(train_path, case_count, 0, entity_count)
        simulate_cases(test_path, test_case_count, PART_COUNT, entity_count)
        for precision in precisions or ["float32"]:
            model, recipe = directory / precision, ("--preset=paper", "--no-word2vec")
            options = "--data", train_path, "--epochs", epochs, "--precision", precision
            training = time_command(
                askdx("train", *recipe, *options, "--device=cuda", "--out", model)
            )
            evaluation = time_command(
                askdx("evaluate", model, "--data", test_path, "--device=cuda")
            )
            click.echo(f"{precision}: train {training:.1f} s, evaluate {evaluation:.1f} s")


if __name__ == "__main__":
    main()
