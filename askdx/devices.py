"""Maps a `device` option and an amount of work to a backend, and sizes the work for it.

Work is counted in scores: one entity of one case in an inquiry evaluation, or its equivalent.
"""

from collections.abc import Callable
from typing import Any

from askdx.engine.backends import get_backend, get_backend_class, get_cuda_kernels
from askdx.engine.errors import DeviceError, NoGpuError
from askdx.engine.types import Array
from askdx.errors import InputError, quoted
from askdx.log import logger

DEVICES = "auto", "cpu", "cuda"
NUMBA_MIN_WORK = 5_000_000  # below it, NumPy is done before Numba has loaded
CUDA_MIN_WORK = 100_000_000  # below it, the CPU is done before CUDA has started
CHUNK_SCORES, MAX_CHUNK_ROWS = 3_000_000, 500  # on one CPU thread


def probe_gpu(device: str, index: int = 0) -> tuple[bool, str]:
    """Return whether there is a GPU, and a notice for the user. Only "auto" may find none."""
    try:
        name = get_backend("cuda", device_index=index).device_name
    except DeviceError as error:
        if device == "cuda":
            raise
        if isinstance(error, NoGpuError):
            return False, f"Using the CPU, because {error.summary}."
        raise DeviceError(f"{error}. To run without the GPU, use --device cpu") from error
    return True, f"Using the GPU that CuPy found: {name}."


def check_device(device: str) -> None:
    """Raise unless `device` is one of DEVICES and, if it is "cuda", the GPU works."""
    if device not in DEVICES:
        raise InputError(f"device must be one of {', '.join(DEVICES)}, got {quoted(device)}")
    if device == "cuda":
        probe_gpu(device)


def resolve_device(device: str, work: int, log_choice: bool = False) -> str:
    """Replace "auto" by "cuda" if `work` repays starting a GPU and there is one, else by "cpu"."""
    if device != "auto":
        return device
    # The kernels that decode on a GPU have not run on one, so only the option selects them.
    if work <= CUDA_MIN_WORK or get_cuda_kernels() != "fused":
        return "cpu"
    found, notice = probe_gpu(device)
    if log_choice:
        logger.info(notice)
    return "cuda" if found else "cpu"


def select_backend(device: str, work: int) -> str:
    """Return a backend's name. `device` is "cpu", or already a backend's name."""
    if device != "cpu":
        return device
    return "numba" if work > NUMBA_MIN_WORK else "numpy"


def select_map(backend: str, parallel_map: Callable[..., Any]) -> Callable[..., Any]:
    """GPU work stays on the calling thread, since CuPy's device and stream are thread-local."""
    return map if backend == "cuda" else parallel_map


def get_batch_multiplier(backend: str) -> int:
    # A model that only counts must not import Numba to learn that it is 1.
    return get_backend_class(backend).batch_multiplier if backend == "cuda" else 1


def split_into_chunks(indices: Array, scores_per_row: int, backend: str = "numpy") -> list[Array]:
    size = min(max(CHUNK_SCORES // scores_per_row, 1), MAX_CHUNK_ROWS)
    size *= get_batch_multiplier(backend)
    return [indices[first : first + size] for first in range(0, len(indices), size)]
