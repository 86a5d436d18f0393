"""Simulated cases, and a model set up on them just as `train.py` sets it up."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from askdx.runner.resume import resolve_run
from askdx.tasks.training import TrainingSetup, TrainOptions

PAPER_ENTITIES = 15_277
ROOT = Path(__file__).parent.parent
PRECISIONS = "float32", "tf32", "bfloat16"
THREADS = 2
LONG_ENOUGH = 5  # seconds, beside which a first call's warming up is small
PEER_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
    "MALLOC_MMAP_MAX_": "0",
    "OMP_NUM_THREADS": str(THREADS),
}


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@contextmanager
def peer_process() -> Iterator[Callable[..., Any]]:
    """Yields what calls a function in a process with the allocator settings that PyTorch needs."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        with patch.dict(os.environ, PEER_ENVIRONMENT):
            pool.submit(int).result()
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def askdx(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "askdx", *map(str, arguments)]


def measure(command: list[str]) -> tuple[float, float]:
    """A command's seconds and peak MiB."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, cwd=ROOT)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def seconds_per_step(
    step: Callable[[int], Any], count: int, wait: Callable[[], Any] = int
) -> float:
    """`wait` returns once a device has done all that it was given."""
    wait()
    start = time.perf_counter()
    for number in range(count):
        step(number)
    wait()
    return (time.perf_counter() - start) / count


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The median seconds of as many calls as fill a second, and the last one's result.

    The first call, which may load kernels, counts only if it is the only one.
    """
    seconds: list[float] = []
    while sum(seconds[1:]) < 1 and sum(seconds) < LONG_ENOUGH:
        start, result = time.perf_counter(), work()
        seconds.append(time.perf_counter() - start)
    return median(seconds[1:] or seconds), result


def model_folder(
    scratch: Path, task: str, data: Path | str, preset: str = "default", *options: str
) -> Path:
    """Trained for a few steps, which is enough for timing its use."""
    if not (out := scratch / f"{task}-{Path(data).stem}-{preset}").exists():
        how = "--data", data, "--preset", preset, "--max-steps=20", "--device=cpu", *options
        measure(askdx("train", task, *how, "--out", out))
    return out


def simulated(folder: Path, cases: int, entities: int = PAPER_ENTITIES) -> Path:
    path = folder / f"cases-{cases}-{entities}.jsonl"
    if not path.exists():
        command = askdx("simulate", "--cases", cases, "--entities", entities, "--out", path)
        subprocess.run(command, check=True, capture_output=True, cwd=ROOT)
    return path


def untrained(data: Path | str, **options: Any) -> TrainingSetup:
    """With drawn vectors in place of word2vec's, which changes nothing in a step."""
    options = {"data": str(data), "encoding": "utf-8"} | options
    if options.get("task", "inquiry") in ("inquiry", "tagger"):
        options["word2vec"] = False
    return resolve_run(TrainOptions(ROOT / "runs" / "unwritten", options), PRECISIONS).setup
