"""Training steps on the CPU beside PyTorch's best: python -m benchmarks.step [NETWORK]...

Each side has a process of its own, so that only PyTorch gets the allocator settings it needs.
They take turns on the same batches.
"""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from askdx.engine.backends import get_backend
from askdx.engine.random import fold_in
from askdx.engine.threads import create_thread_pool
from askdx.engine.trainer import Trainer
from askdx.runner.train import make_trainer
from benchmarks.limits import operations, peak_rate
from benchmarks.networks import NETWORKS, Network
from benchmarks.rows import Row
from benchmarks.workload import THREADS, peer_process, scratch_folder, seconds_per_step

# In bfloat16 a near tie in a pooling can go either way, and so move a whole gradient.
AGREEMENT = {"float32": 1e-3, "tf32": 0.1, "bfloat16": 0.1}
ROUND_SECONDS, MOST_STEPS = 0.5, 200
FINALISTS = 3

_steppers: dict[Any, Callable[[], float]] = {}  # in the peer's process


def _stepper(peer: Any, batches: list[Any]) -> Callable[[], float]:
    ready = [*map(peer.ready, batches)]
    return lambda: seconds_per_step(lambda n: peer.step(ready[n]), len(ready))


def create_checked_peer(
    model: Any, fixed: Any, variant: Any, device: str, batch: Any, expected: Any
):
    """Return a PyTorch peer whose loss and gradients on `batch` equal `compute_first_step`'s."""
    from benchmarks.peers import PEERS

    peer = PEERS[model.settings.task](model, fixed, variant, device)
    difference = peer.disagreement(peer.ready(batch), expected["loss"], expected["gradients"])
    if not difference < AGREEMENT[expected["precision"]]:
        raise SystemExit(f"PyTorch ({variant}) differs from askdx by {difference:.0e}")
    return peer


def choose_peers(model: Any, fixed: Any, batches: list[Any], ours: Any) -> list[Any]:
    """Checks each variant against our first step. Returns the fastest, and the best plain one."""
    from benchmarks.peers import PEERS

    times = {}
    for variant in PEERS[model.settings.task].variants("cpu", ours["precision"]):
        peer = create_checked_peer(model, fixed, variant, "cpu", batches[0], ours)
        _steppers[variant] = _stepper(peer, batches)
        if variant.compiled:  # some shapes are compiled anew
            time_peer(variant)
        times[variant] = time_peer(variant)
    ranked = sorted(times, key=times.get)
    plain = next(variant for variant in ranked if not variant.convolved)
    return [(str(v), v.convolved) for v in dict.fromkeys([*ranked[:FINALISTS], plain])]


def time_peer(variant: Any) -> float:
    return next(step for known, step in _steppers.items() if str(known) == str(variant))()


def compute_first_step(trainer: Trainer, step: int = 0) -> dict[str, Any]:
    """Return the loss and gradients of the untrained weights on the batch of `step`."""
    trainer.sum_gradients(trainer.build_batches(step))
    sums = trainer.ops.to_host(trainer.accumulator.total.flat)
    gradients = trainer.layout.unflatten(sums / sums[-1])
    return {"loss": sums[-2] / sums[-1], "gradients": gradients, "precision": trainer.ops.precision}


def make_whole_batch(trainer: Trainer, step: int) -> Any:
    examples = trainer.get_example_indices(step)
    return trainer.objective.collate(
        examples, fold_in(fold_in(trainer.settings.seed, step), examples)
    )


def contest(network: Network, scratch: Path, rounds: int = 7, **more: Any) -> Row:
    course = network.course(scratch, **more)
    precision = course.model.settings.training.precision
    ops = get_backend("numba", precision)
    with create_thread_pool(THREADS) as run, peer_process() as peer:
        trainer = make_trainer(ops, course, THREADS, run)
        ours = compute_first_step(trainer)

        def time_ours(steps: int) -> float:
            return seconds_per_step(trainer.step, steps)

        time_ours(3)  # compiles the kernels
        steps = min(math.ceil(ROUND_SECONDS / time_ours(2)), MOST_STEPS)
        batches = [make_whole_batch(trainer, step) for step in range(steps)]
        fixed = {name: ops.to_host(array) for name, array in trainer.buffers.items()}
        finalists = peer(choose_peers, course.model, fixed, batches, ours)
        time_ours(steps)
        times = [
            [time_ours(steps), *(peer(time_peer, name) for name, _ in finalists)]
            for _ in range(rounds)
        ]
        own, *others = np.median(times, axis=0).tolist()
        limit = operations(trainer, batches) / peak_rate(ops, run)
    ranked = sorted(zip(others, finalists, strict=True))
    seconds, (name, _) = ranked[0]
    plain = next(seconds for seconds, (_, convolved) in ranked if not convolved)
    return Row(
        network.title,
        own,
        f"PyTorch: {name}",
        seconds,
        limit,
        network.target,
        linear_peer_value=plain,
    )


def rows(scratch: Path, names: Any = NETWORKS) -> Iterator[Row]:
    able = get_backend("numba").precisions
    for network in map(NETWORKS.get, names):
        if network.options.get("precision", "float32") in able:
            yield contest(network, scratch)


@click.command(help=__doc__)
@click.argument("names", metavar="[NETWORK]...", nargs=-1, type=click.Choice([*NETWORKS]))
@click.option(
    "--precision", type=click.Choice(["float32", "bfloat16"]), help="Overrides NETWORK's."
)
@click.option("--batch-size", type=click.IntRange(1), help="Likewise.")
@click.option("--rounds", default=7)
def main(names: tuple[str, ...], rounds: int, **options: Any) -> None:
    more = {name: value for name, value in options.items() if value}
    with scratch_folder() as scratch:
        for name in names or NETWORKS:
            click.echo(contest(NETWORKS[name], scratch, rounds, **more))


if __name__ == "__main__":
    main()
