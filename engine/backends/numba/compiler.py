"""Compiles kernels, from functions and from generated source."""

import sys
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numba
from numba.extending import intrinsic

from askdx.engine.backends.numba.kernel_cache import KernelCache, compute_digest

# Kernels allocate nothing, so they need no reference counts (`_nrt`).
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}

# Decorates a function that only other kernels call.
inline_function: Callable[[Any], Any] = numba.njit(
    **OPTIONS, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)


@intrinsic
def disable_inlining(_: Any) -> Any:
    """Keep the calling `inline_function` out of line, so that it can use every register."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        builder.function.attributes.discard("alwaysinline")
        builder.function.attributes.add("noinline")

    return numba.types.void(), generate


@cache
def compile_kernel(function: Any, signature: str, precision: str) -> Any:
    """Return `function` compiled for `signature` in `precision`.

    In `signature`, `real` is replaced by the storage dtype, and `bfloat16_flag` by the type of
    `use_bfloat16`.
    """
    real, bfloat16_flag = ("float32", "boolean") if precision == "bfloat16" else (precision, "none")
    signature = signature.replace("real", real).replace("bfloat16_flag", bfloat16_flag)
    kernel = numba.njit(**OPTIONS)(function)
    if not numba.config.DISABLE_JIT:
        kernel._cache = KernelCache(function)
        kernel.compile(signature)
        kernel.disable_compile()
    return kernel


def load_generated_function(source: str, name: str) -> Any:
    """Return the `kernel` that `source` defines, in a module named by a hash of that source."""
    module = ModuleType(f"{name}_{compute_digest(source.encode()).hex()[:16]}")
    sys.modules[module.__name__] = module  # Numba imports a cached kernel's module by name
    exec(compile(source, f"<{module.__name__}>", "exec"), vars(module))
    return module.kernel
