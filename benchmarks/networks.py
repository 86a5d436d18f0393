"""The networks and sizes whose training step is timed, with their targets against PyTorch."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askdx.tasks.training import TrainingSetup
from benchmarks.workload import simulated, untrained

NEVER_SLOWER = 1.0


class Network(NamedTuple):
    title: str
    data: str | Callable[[Path], Path]  # a dataset's name, or what writes a file into a folder
    options: dict[str, Any]  # beside `--preset paper`
    target: float = NEVER_SLOWER

    def course(self, scratch: Path, **more: Any) -> TrainingSetup:
        data = self.data(scratch) if callable(self.data) else self.data
        return untrained(data, preset="paper", **self.options | more)


def uneven(folder: Path) -> Path:
    """Cases of one or two questions, but for one in fifty, which has up to 200."""
    rng, path = np.random.default_rng(0), folder / "uneven.jsonl"
    with path.open("w") as file:
        for case in range(8000):
            count = rng.integers(2, 4 if case % 50 else 202)
            names = [f"symptom {n}" for n in rng.choice(1500, count, replace=False)]
            record = {"disease": f"disease {case % 41}", "given": names[:1], "asked": names[1:]}
            print(json.dumps(record), file=file)
    return path


def cases(count: int, entities: int) -> Callable[[Path], Path]:
    return partial(simulated, cases=count, entities=entities)


PAPER_CASES = partial(simulated, cases=40_000)
ROUGH = {"precision": "bfloat16"}
ODD = {"vector_size": 77, "recurrent_size": 133, "augmented_size": 91, "decoding_size": 59}
CNN = {"task": "diagnosis"}
LM = {"task": "lm", "recurrent_size": 512, "dropout": 0.0}
TAGGER = {"task": "tagger", "bidirectional": True}

NETWORKS = {
    "lstm": Network("Paper 1's LSTM", PAPER_CASES, {}, 2.5),
    "rnn": Network("Paper 1's RNN", PAPER_CASES, {"model": "rnn"}, 2.5),
    "lstm-bfloat16": Network("Paper 1's LSTM, bfloat16", PAPER_CASES, ROUGH, 2.0),
    "mz10": Network("Paper 1's LSTM on `mz10`", "mz10", {}, 2.5),
    "cnn": Network("CNN, 128 complaints", "rumedtop3", CNN, 2.0),
    "tagger": Network("Tagger, one sentence", "ncbi-disease", TAGGER, 1.5),
    "tagger-32": Network("Tagger, 32 sentences", "ncbi-disease", TAGGER | {"batch_size": 32}, 1.5),
    "lm": Network("Character model, 3 × 512", "prose-ru", LM, 1.15),
    "lm-bfloat16": Network("Character model, 3 × 512, bfloat16", "prose-ru", LM | ROUGH, 1.15),
    "odd": Network("LSTM of widths 77, 133, 91, 59", cases(9000, 3001), ODD | {"batch_size": 333}),
    "vocabulary-50": Network("LSTM, 50 entities", cases(9000, 50), {}),
    "vocabulary-100000": Network(
        "LSTM, 100,000 entities", cases(200_000, 100_000), {"min_count": 1, "batch_size": 200}
    ),
    "batch-1": Network("LSTM, batch of 1", PAPER_CASES, {"batch_size": 1}),
    "batch-4000": Network("LSTM, batch of 4,000", cases(40_000, 3001), {"batch_size": 4000}),
    "uneven": Network("LSTM, lengths from 1 to 200", uneven, {}),
    "cnn-odd": Network(
        "CNN of 75 and 131 filters, 5 complaints",
        "rumedtop3",
        CNN | {"filters": 75, "second_filters": 131, "batch_size": 5},
    ),
    "tagger-odd": Network(
        "Tagger, 3 × 51, 300 sentences",
        "rumedner",
        TAGGER | {"layers": 3, "recurrent_size": 51, "batch_size": 300},
    ),
    "lm-odd": Network(
        "Character model, 2 × 333, 7 streams",
        "prose-ru",
        LM | {"layers": 2, "recurrent_size": 333, "batch_size": 7, "unroll": 50},
    ),
}

# On a GPU the precision is an option of the benchmark, and the paper's character model is in reach.
GPU_NETWORKS = {
    **{name: network for name, network in NETWORKS.items() if "precision" not in network.options},
    "lm-paper": Network("Character model, 3 × 3,192", "prose-ru", LM | {"recurrent_size": 3192}),
}
