"""Chooses what a run trains on, and checks a GPU against the CPU before trusting it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from askdx.devices import probe_gpu
from askdx.engine.arithmetic import ceil_div
from askdx.engine.backends import Backend
from askdx.engine.backends.cuda import CudaBackend
from askdx.engine.backends.cuda.nccl import NcclAllReduce, get_unavailable_reason
from askdx.engine.communicator import Communicator
from askdx.engine.errors import DeviceError
from askdx.engine.parameters import FlatParameterLayout
from askdx.engine.threads import count_available_cores
from askdx.engine.trainer import Trainer
from askdx.engine.types import Array
from askdx.log import logger

WORTH_A_THREAD = 30_000_000  # cases times weights in a share
# Far above rounding, and far below what a wrong kernel gives.
AGREEMENT = {"float64": 1e-8, "float32": 1e-3, "tf32": 5e-2, "bfloat16": 5e-2}


def choose_backend(device: str, cpu_backend: str, communicator: Communicator) -> str:
    """Return the same backend name on every rank. `auto` uses the CPU only if there is no GPU."""
    if device == "cpu":
        return cpu_backend
    # If any rank lacks a GPU, all use the CPU.
    found, notice = min(communicator.all_gather(probe_gpu(device, communicator.local_rank)))
    logger.info(notice)
    return "cuda" if found else cpu_backend


@contextmanager
def select_all_reduce(
    method: str, ops: Backend, communicator: Communicator
) -> Iterator[Communicator]:
    """Yield `communicator`, with NCCL all-reduce if `method` is "nccl" and all ranks support it."""
    if method != "nccl":
        yield communicator
    elif not isinstance(ops, CudaBackend):
        logger.info("Not using NCCL, because the run is on the CPU.")
        yield communicator
    elif reason := get_unavailable_reason(ops, communicator):
        logger.info(f"Summing gradients with MPI through the host, because {reason}.")
        yield communicator
    else:
        all_reduce = NcclAllReduce(ops, communicator)
        logger.info("Summing gradients with NCCL.")
        yield communicator.with_device_all_reduce(all_reduce)
        # Not after an exception: closing would wait for ranks that only an MPI abort can end.
        all_reduce.close()


def default_threads(communicator: Communicator) -> int:
    """Divide the machine's allocated cores among its ranks, within this rank's own affinity."""
    return max(
        min(
            count_available_cores(),
            communicator.count_local_cores() // communicator.local_world_size,
        ),
        1,
    )


def shares_per_rank(
    ops: Backend, asked: int, work: int, threads: int, communicator: Communicator
) -> int:
    if ops.name == "cuda":
        return 1
    if asked:
        return ceil_div(asked, communicator.world_size)
    return min(max(work // communicator.world_size // WORTH_A_THREAD, 1), threads)


def _random_weights(layout: FlatParameterLayout) -> Array:
    """At these no gradient is zero. A wide layer's are smaller, or its recurrence would be chaotic,
    and rounding alone would make two devices disagree."""
    flat = np.random.default_rng(0).standard_normal(layout.size, np.float32)
    for array in layout.unflatten(flat).values():
        array *= max(array.shape[-1], 100) ** -0.5
    return flat


def _probe(trainer: Trainer, trial_weights: Array) -> dict[str, Array]:
    """The first batch's cost and gradients."""
    ops, weights, sums = trainer.ops, trainer.optimizer.weights, trainer.accumulator.total
    kept = weights.copy()
    weights[...] = ops.array(trial_weights)
    trainer.sum_gradients(trainer.build_batches(0))
    weights[...] = kept
    return {"the cost": ops.to_host(sums.totals)} | trainer.layout.unflatten(
        ops.to_host(sums.gradient)
    )


def require_agreement(trainer: Trainer, reference: Trainer) -> None:
    trial_weights = _random_weights(trainer.layout)
    found = _probe(trainer, trial_weights)
    with threadpool_limits(default_threads(trainer.machine.communicator), user_api="blas"):
        wanted = _probe(reference, trial_weights)
    for name, expected in wanted.items():
        error, size = np.linalg.norm(found[name] - expected), np.linalg.norm(expected)
        if not error <= AGREEMENT[trainer.ops.precision] * size:
            raise DeviceError(
                f"the GPU and the CPU disagree on {name}: by {error:.2g}, in {size:.2g}. "
                "Train with --device cpu, and report the output of `make gpu-check`"
            )
