"""Opens the GPU, or says what is in the way and what to do about it."""

import os
import subprocess
from typing import Any, NamedTuple

import numpy as np

from askdx.engine.backends.cuda.cublas import WORKSPACE_BYTES, WORKSPACE_COUNT, Cublas
from askdx.engine.errors import DeviceError, NoGpuError

# Compute capabilities are 10 * major + minor.
CUDA_13_MIN_CAPABILITY = 75
TENSOR_CORE_CAPABILITY = 80  # the first whose tensor cores have bfloat16 and TF32
MIN_CAPABILITY_BY_PRECISION = dict.fromkeys(["bfloat16", "tf32"], TENSOR_CORE_CAPABILITY)
NO_GPU_STATUSES = "cudaErrorNoDevice", "cudaErrorStubLibrary"
NO_GPU = "no GPU was found"
NVIDIA_SMI_TIMEOUT_SECONDS = 20


def _format_capability(capability: int) -> str:
    return f"{capability // 10}.{capability % 10}"


class Device(NamedTuple):
    name: str
    cupy: Any
    stream: Any  # all work goes to it, since the default stream cannot be captured
    cublas: Cublas
    compute_capability: int  # 90 for 9.0
    copy_stream: Any  # for batches, so that their transfer overlaps earlier steps
    multiprocessor_count: int
    memory_bytes: int

    def check_precision(self, precision: str) -> None:
        required = MIN_CAPABILITY_BY_PRECISION.get(precision, 0)
        if self.compute_capability < required:
            raise DeviceError(
                f"{precision} needs compute capability {_format_capability(required)} or higher, "
                f"but {self.name} has {_format_capability(self.compute_capability)}. "
                "Use --precision float32"
            )


def _query_capability() -> int | None:
    """Return the GPUs' lowest compute capability without CuPy, or None if nvidia-smi lists none."""
    command = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        output = subprocess.check_output(
            command, stderr=subprocess.DEVNULL, text=True, timeout=NVIDIA_SMI_TIMEOUT_SECONDS
        )
        return min(round(10 * float(line)) for line in output.split())
    except (OSError, subprocess.SubprocessError, ValueError):
        return None


def _format_install_advice(capability: int | None) -> str:
    if capability is None:
        package = (
            "cupy-cuda12x, or cupy-cuda13x if nvidia-smi shows CUDA 13 and the GPU has compute "
            f"capability {_format_capability(CUDA_13_MIN_CAPABILITY)} or higher"
        )
    elif capability < CUDA_13_MIN_CAPABILITY:  # driver 580 shows CUDA 13 for these GPUs too
        package = (
            "cupy-cuda12x, since CUDA 13 cannot target compute capability "
            f"{_format_capability(capability)}"
        )
    else:
        package = "cupy-cuda12x or cupy-cuda13x, whichever CUDA version nvidia-smi shows"
    return f"pip install {package}; add [ctk] to the name if the CUDA Toolkit is not installed"


def _import_cupy() -> Any:
    try:
        import cupy
    except ImportError as error:
        capability = _query_capability()
        advice = _format_install_advice(capability)
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            # CuPy is optional, so its absence is no failure even where there is a GPU.
            message = f"CuPy is not installed: {advice}"
            raise NoGpuError(message, NO_GPU if capability is None else message) from error
        message = (
            f"CuPy does not load, and may be built for another CUDA ({error.__cause__ or error}). "
            f"Uninstall it, then {advice}"
        )
        if capability is None:
            raise NoGpuError(message, NO_GPU) from error
        raise DeviceError(message) from error
    return cupy


def _count_devices(runtime: Any) -> int:
    try:
        if not (driver := runtime.driverGetVersion() // 1000):
            advice = "Install one, or start the container with --gpus all"
            raise NoGpuError(f"there is no NVIDIA driver. {advice}", NO_GPU)
        if driver < (built_for := runtime.runtimeGetVersion() // 1000):
            raise DeviceError(
                f"CuPy is built for CUDA {built_for}, but the driver supports CUDA {driver}. "
                f"Update the driver, or uninstall CuPy and pip install cupy-cuda{driver}x"
            )
        return runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        message = f"no GPU can be used ({error}). Check nvidia-smi and CUDA_VISIBLE_DEVICES"
        if str(error).startswith(NO_GPU_STATUSES):
            raise NoGpuError(message, NO_GPU) from error
        raise DeviceError(message) from error


def _read_properties(runtime: Any, number: int) -> tuple[str, int]:
    """Return the GPU's name and compute capability, which CuPy's CUDA version must support."""
    properties = runtime.getDeviceProperties(number)
    name, capability = properties["name"].decode(), 10 * properties["major"] + properties["minor"]
    if capability < CUDA_13_MIN_CAPABILITY and runtime.runtimeGetVersion() >= 13000:
        raise DeviceError(
            f"this CuPy does not support {name}. "
            f"Uninstall it, then {_format_install_advice(capability)}"
        )
    return name, capability


def _start_device(number: int) -> Device:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        raise NoGpuError(f"CUDA_VISIBLE_DEVICES={visible!r} hides every GPU", NO_GPU)
    cupy = _import_cupy()
    number %= _count_devices(cupy.cuda.runtime)
    name, capability = _read_properties(cupy.cuda.runtime, number)
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        cupy.cuda.Device(number).use()
        stream = cupy.cuda.Stream()
        stream.__enter__()  # `use` would be undone when CuPy copies a strided array to the host
        cupy.RawKernel('extern "C" __global__ void nothing() {}', "nothing")((1,), (1,), ())
        path = load_nvidia_dynamic_lib("cublas").abs_path
        workspaces = [cupy.empty(WORKSPACE_BYTES, np.uint8) for _ in range(WORKSPACE_COUNT)]
        cublas = Cublas(path, stream.ptr, workspaces)
        copy_stream = cupy.cuda.Stream(non_blocking=True)
    except Exception as error:  # the libraries are loaded here, and each fails in its own way
        if isinstance(error, MemoryError) or "MemoryAllocation" in str(error):
            raise DeviceError(
                f"GPU {number} has no free memory. See nvidia-smi for what is using it, "
                "or choose another with CUDA_VISIBLE_DEVICES"
            ) from error
        raise DeviceError(
            f"CUDA does not start ({error}). It needs CuPy 14 or later, with NVRTC and cuBLAS "
            f"of the same CUDA version: {_format_install_advice(capability)}"
        ) from error
    properties = cupy.cuda.runtime.getDeviceProperties(number)
    sizes = properties["multiProcessorCount"], properties["totalGlobalMem"]
    return Device(name, cupy, stream, cublas, capability, copy_stream, *sizes)


_opened_device: Device | None = None


def open_device(number: int) -> Device:
    """Return this process's GPU. The first call opens GPU `number`, modulo the GPU count.

    Later calls ignore `number`, so that a model's parts use the GPU that their rank chose.
    Raises `NoGpuError` if there is none to try, and `DeviceError` if there is one and it fails.
    """
    global _opened_device
    _opened_device = _opened_device or _start_device(number)
    return _opened_device
