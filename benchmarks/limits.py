"""The machine's limit for a training step: its matrix products, at the peak rate."""

from typing import Any

import numpy as np

from askdx.engine.backends import Backend
from askdx.engine.backends.numpy import NumpyBackend
from askdx.engine.trainer import Trainer
from benchmarks.workload import THREADS, seconds_per_step

SAMPLE = 20  # batches


class Counting(NumpyBackend):
    operations = 0

    def matmul(self, a: Any, b: Any, plus: Any = None, out: Any = None) -> Any:
        self.operations += 2 * a.size * b.shape[1]
        return super().matmul(a, b, plus, out)


def operations(trainer: Trainer, batches: list[Any]) -> float:
    """In the products of an average step."""
    ops, sample = Counting("float32"), batches[:SAMPLE]
    for batch in sample:
        trainer.objective.compute_loss(ops, trainer.accumulator.weights[0], ops.upload(batch))
    return ops.operations / len(sample)


def peak_rate(ops: Backend, run: Any) -> float:
    """Operations a second in a product that fits in cache, on all threads at once."""
    rows, size, repeats = 480, 256, 200
    a, b = ops.rounded(ops.zeros(rows, size) + 1), ops.prepare(ops.zeros(size, size) + 1)

    def multiply(out: np.ndarray) -> None:
        for _ in range(repeats):
            ops.matmul(a, b, out=out)

    outs = [ops.empty(rows, size) for _ in range(THREADS)]
    seconds = min(seconds_per_step(lambda _: run(multiply, outs), 1) for _ in range(5))
    return 2 * rows * size * size * repeats * THREADS / seconds
