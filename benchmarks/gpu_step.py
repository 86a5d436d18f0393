"""Training steps on a GPU beside PyTorch's best: python -m benchmarks.gpu_step [NETWORK]...

askdx runs its steps as `train.py` does, building new batches on the host. PyTorch replays its whole
step as one CUDA graph, on one batch of median size that is already on the device.
"""

import math
import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from itertools import count, product
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np

from askdx.engine.backends.cuda import CudaBackend
from askdx.engine.backends.cuda.fused import FusedCudaBackend
from askdx.engine.threads import count_available_cores
from askdx.runner.train import make_trainer
from benchmarks.networks import GPU_NETWORKS
from benchmarks.step import AGREEMENT, compute_first_step, create_checked_peer, make_whole_batch
from benchmarks.workload import scratch_folder, seconds_per_step

HEADER = (
    "| Network | Precision | Fused | Unfused | PyTorch | Speed-up | PyTorch's variant |\n"
    + "|---" * 7
    + "|"
)
NOT_CAPTURED = "not captured"
SAMPLE_BATCH_COUNT = 9
PROFILED_STEP_COUNT = 10

# In each network's own process: by name, a function that launches one step.
_step_functions: dict[str, Callable[[], Any]] = {}
_synchronizers: list[Callable[[], Any]] = []
_peers: list[Any] = []  # a graph holds only the addresses of their tensors


def _synchronize() -> None:
    for synchronize in _synchronizers:
        synchronize()


def _add_askdx(
    name: str, course: Any, backend: type[CudaBackend]
) -> tuple[Any, Any, dict[str, Any]]:
    """Return the trainer, a batch of median size, and the initial loss and gradients on it."""
    ops = backend(course.model.settings.training.precision)
    trainer, steps = make_trainer(ops, course, count_available_cores()), count()
    sizes = [
        trainer.objective.lengths[trainer.get_example_indices(n)] for n in range(SAMPLE_BATCH_COUNT)
    ]
    step = int(np.argsort([lengths.max() + lengths.mean() for lengths in sizes])[len(sizes) // 2])
    step *= not trainer.objective.recurrent_state_size  # only the first window has no carried state
    _step_functions[name] = lambda: trainer.step(next(steps))
    _synchronizers.append(ops.device.stream.synchronize)
    return trainer, make_whole_batch(trainer, step), compute_first_step(trainer, step)


def _add_pytorch(course: Any, trainer: Any, batch: Any, expected: dict[str, Any]) -> None:
    import torch

    from benchmarks.peers import PEERS

    precision, device = expected["precision"], "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision != "float32"
    fixed = {name: trainer.ops.to_host(array) for name, array in trainer.buffers.items()}
    for variant in PEERS[course.model.settings.task].variants("cuda", precision):
        _peers.append(
            peer := create_checked_peer(course.model, fixed, variant, device, batch, expected)
        )
        tensors, name = peer.ready(batch), f"PyTorch: {variant}"
        try:
            _step_functions[name] = (
                peer.capture_step(tensors) if peer.on_gpu else partial(peer.step, tensors)
            )
        except RuntimeError as error:
            click.echo(f"{name} cannot be captured: {error}"[:500], err=True)
            _step_functions[f"{name}, {NOT_CAPTURED}"] = partial(peer.step, tensors)
    _synchronizers.append(torch.cuda.synchronize if device == "cuda" else int)


def set_up_implementations(
    name: str, directory: Path, baselines: tuple[str, ...], options: Any
) -> None:
    course = GPU_NETWORKS[name].course(directory, **options)
    reference = _add_askdx("fused", course, FusedCudaBackend)
    if "unfused" in baselines:
        _add_askdx("unfused", course, CudaBackend)
    if "pytorch" in baselines:
        _add_pytorch(course, *reference)


def _time_steps(name: str, step_count: int) -> float:
    return seconds_per_step(lambda _: _step_functions[name](), step_count, _synchronize)


def measure_implementations(round_count: int, round_seconds: float) -> dict[str, float]:
    """Return each implementation's median seconds a step. They take turns."""
    step_counts = {}
    for name in _step_functions:
        _time_steps(name, 3)
        for _ in range(3):  # until the usual shapes' graphs are captured
            step_counts[name] = math.ceil(
                round_seconds / _time_steps(name, step_counts.get(name, 3))
            )
    rounds = [
        {name: _time_steps(name, n) for name, n in step_counts.items()} for _ in range(round_count)
    ]
    return {name: median(times[name] for times in rounds) for name in step_counts}


def profile_kernels(name: str, trace_path: Path) -> str:
    """Return each kernel's time in a step of `name`, and write a Chrome trace."""
    from torch.profiler import ProfilerActivity, profile

    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        _time_steps(name, PROFILED_STEP_COUNT)
    profiler.export_chrome_trace(str(trace_path))
    durations = defaultdict(list)
    for event in profiler.events():
        if event.device_time:
            durations[event.name].append(event.device_time / PROFILED_STEP_COUNT)
    kernels = sorted(durations.items(), key=lambda item: -sum(item[1]))
    return "\n".join(
        f"{sum(times):9.1f} us {len(times) / PROFILED_STEP_COUNT:6.1f} x {kernel[:80]}"
        for kernel, times in kernels
    )


def format_row(title: str, precision: str, seconds: dict[str, float]) -> str:
    peers = [name for name in seconds if name.startswith("PyTorch")]
    best = min(peers, key=seconds.get, default="")
    times = [
        f"{1000 * seconds[n]:.3g} ms" if n in seconds else "" for n in ("fused", "unfused", best)
    ]
    speed_up = f"{seconds[best] / seconds['fused']:.2f} ×" if best else ""
    variant = ", ".join(best.split(", ")[1:])
    if uncaptured_count := sum(NOT_CAPTURED in name for name in peers):
        variant += f" ({uncaptured_count} of {len(peers)} variants ran without a graph)"
    return f"| {' | '.join([title, precision, *times, speed_up, variant])} |"


@click.command(help=__doc__)
@click.argument("names", metavar="[NETWORK]...", nargs=-1, type=click.Choice([*GPU_NETWORKS]))
@click.option("--precision", "precisions", type=click.Choice([*AGREEMENT]), multiple=True)
@click.option(
    "--against", "baselines", type=click.Choice(["pytorch", "unfused", "none"]), multiple=True
)
@click.option("--batch-size", type=click.IntRange(1), help="Overrides NETWORK's.")
@click.option("--rounds", "round_count", default=5)
@click.option("--round-seconds", default=0.1)
@click.option(
    "--jobs", "job_count", default=1, help="Networks set up at once. One is timed at a time."
)
@click.option("--profile", "profile_directory", type=click.Path(exists=True, path_type=Path))
def main(
    names: tuple[str, ...],
    precisions: tuple[str, ...],
    baselines: tuple[str, ...],
    batch_size: int | None,
    round_count: int,
    round_seconds: float,
    job_count: int,
    profile_directory: Path | None,
) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the jobs already use the cores
    jobs, failed = [*product(names or GPU_NETWORKS, precisions or AGREEMENT)], False
    click.echo(HEADER)
    for first in range(0, len(jobs), job_count):
        with ExitStack() as stack:
            running = []
            for name, precision in jobs[first : first + job_count]:
                options = {"precision": precision} | (
                    {"batch_size": batch_size} if batch_size else {}
                )
                directory = stack.enter_context(scratch_folder())
                process = stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
                setup = process.submit(
                    set_up_implementations,
                    name,
                    directory,
                    baselines or ("pytorch", "unfused"),
                    options,
                )
                running.append((name, precision, process, setup))
            wait([setup for *_, setup in running])
            for name, precision, process, setup in running:
                try:
                    setup.result()
                    seconds = process.submit(
                        measure_implementations, round_count, round_seconds
                    ).result()
                    click.echo(format_row(GPU_NETWORKS[name].title, precision, seconds))
                    if profile_directory:
                        path = profile_directory / f"{name}-{precision}"
                        table = process.submit(profile_kernels, "fused", path.with_suffix(".json"))
                        path.with_suffix(".txt").write_text(f"{seconds}\n{table.result()}\n")
                except (Exception, SystemExit) as error:  # the other networks still get their rows
                    click.echo(f"{name} {precision}: {error!r} {error.__cause__}"[-2500:], err=True)
                    failed = True
                process.shutdown(wait=False)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
