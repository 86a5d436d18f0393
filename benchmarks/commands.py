"""Whole commands, from Python's start to its exit, and their peak memory."""

import os
import sys
from collections.abc import Iterator
from compileall import compile_dir
from pathlib import Path
from statistics import median
from unittest.mock import patch

from askdx import load
from benchmarks.rows import Row
from benchmarks.workload import (
    PEER_ENVIRONMENT,
    ROOT,
    THREADS,
    askdx,
    measure,
    model_folder,
    simulated,
)

COMPLAINT = "My head is pounding and I feel sick, but no fever. "
STEPS = 50
DEFAULT_RUNS = {
    "inquiry": "mz10",
    "consult": "demo",
    "diagnosis": "rumedtop3",
    "tagger": "ncbi-disease",
    "lm": "prose-ru",
}


def seconds(command: list[str], repeats: int = 5) -> float:
    return median(measure(command)[0] for _ in range(repeats))


def importing(module: str) -> float:
    return seconds([sys.executable, "-c", f"import {module}"])


def _train(scratch: Path, *options: object) -> list[str]:
    where = "--out", scratch / "run", "--overwrite", "--device=cpu", "--threads", THREADS
    return askdx("train", *options, *where)


def _memory(scratch: Path) -> Iterator[Row]:
    data, paper = simulated(scratch, 40_000), ("--preset=paper", "--no-word2vec")
    train = _train(scratch, "--data", data, *paper, "--max-steps=10")
    measure(train)  # fills the kernel cache
    title, ours = "Peak memory in training paper 1's LSTM", measure(train)[1]
    for chunk, peer in (0, "its fastest variant"), (256, "chunks of 256, to save memory"):
        command = [sys.executable, "-m", "benchmarks.peers", str(data), "10", str(chunk)]
        with patch.dict(os.environ, PEER_ENVIRONMENT):
            theirs = measure(command)[1]
        yield Row(title, ours, f"PyTorch: {peer}", theirs, target=2, unit="MiB")
        title = "The same, against a low-memory variant"


def _training(scratch: Path) -> Iterator[Row]:
    first = _train(scratch, "--max-steps=1")
    with patch.dict(os.environ, ASKDX_CACHE=str(scratch / "cache")):
        yield Row("`train`, one step, cold cache", seconds(first, 1))
        yield Row("`train`, one step, warm cache", seconds(first), lower_bound=importing("numba"))
    runs = [(f"{task}` on `{data}`", task, data) for task, data in DEFAULT_RUNS.items()]
    runs += [
        (f"inquiry` on {n:,} cases", "inquiry", simulated(scratch, n)) for n in (40_000, 400_000)
    ]
    for title, task, data in runs:
        train = _train(scratch, task, "--data", data, "--max-steps", STEPS)
        measure(train)  # fills the kernel cache
        taken, peak = measure(train)
        yield Row(f"`train {title}, {STEPS} steps ({peak:.0f} MiB)", taken)


def _using(scratch: Path) -> Iterator[Row]:
    folders = {task: model_folder(scratch, task, data) for task, data in DEFAULT_RUNS.items()}
    folders["paper"] = model_folder(scratch, "inquiry", simulated(scratch, 40_000), "paper")
    diseases = {name: load(folders[name]).vocabulary.diseases[0] for name in ("inquiry", "paper")}
    long = (COMPLAINT * 200)[:10_000]
    commands = {
        "`ask`, on `mz10`": ("ask", "inquiry", "--disease", diseases["inquiry"]),
        "`ask`, at paper 1's size": ("ask", "paper", "--disease", diseases["paper"]),
        "`diagnose`, on `demo`": ("diagnose", "consult", COMPLAINT),
        "`diagnose`, on `rumedtop3`": ("diagnose", "diagnosis", "Болит голова и шея"),
        "`diagnose`, 10,000 characters": ("diagnose", "consult", long),
        "`tag`, a sentence": ("tag", "tagger", COMPLAINT),
        "`tag`, 10,000 characters": ("tag", "tagger", long),
        "`score`, a sentence": ("score", "lm", COMPLAINT),
        "`score`, 10,000 characters": ("score", "lm", long),
        "`sample`, 300 characters": ("sample", "lm"),
        "`sample`, 10,000 characters": ("sample", "lm", "--length=10000"),
        "`evaluate`, on `mz10`": ("evaluate", "inquiry"),
        "`evaluate`, consultations on `demo`": ("evaluate", "consult"),
    }
    torch, numpy = importing("torch"), importing("numpy")
    yield Row(
        "`askdx --help`", seconds(askdx("--help")), lower_bound=importing("sys"), max_value=0.2
    )
    for title, (verb, model, *rest) in commands.items():
        taken = seconds(askdx(verb, folders[model], *rest), 3)
        most = 0.5 if verb in ("ask", "diagnose") else None
        yield Row(title, taken, "`import torch` alone", torch, numpy, max_value=most)


def rows(scratch: Path) -> Iterator[Row]:
    for package in ("askdx", "engine", "models"):  # as installing does
        compile_dir(ROOT / package, quiet=1)
    for part in (_memory, _training, _using):
        yield from part(scratch)
