"""Compiles kernel text and the stand-in for cuBLAS with g++."""

import ctypes
import hashlib
import os
import re
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np

from askdx.engine.cache import get_cache_directory
from cupy import cuda
from cupy.arrays import ndarray

HERE = Path(__file__).parent
TYPES = {"float": "f4", "double": "f8", "integer": "i8", "int": "i4"}
TYPES |= {"unsigned": "u4", "unsigned short": "u2", "unsigned char": "u1"}
KERNEL = re.compile(
    r'extern "C" __global__ void (?:__launch_bounds__\(.*?\) )?'
    r'(\w+)\((.*?)\) \{(.*?)(?=extern "C"|\Z)',
    re.S,
)
# What makes a thread wait for others. A kernel with none of these runs without coroutines.
SYNCHRONIZATION = re.compile(r"block_reduce|__sync|reduce_lanes")
DEFAULT_SHARED_BYTES, MAX_SHARED_BYTES = 48 << 10, 99 << 10  # the least since sm_80
COMPILER = "g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique"


@cache
def build(source, *options, language="c++", suffix=".so"):
    digest = hashlib.sha256(repr([source, COMPILER, options]).encode()).hexdigest()[:16]
    path = get_cache_directory() / "emulator" / f"{digest}{suffix}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        command = [*COMPILER, *options, "-o", draft, "-x", language, "/dev/stdin"]
        subprocess.run(command, input=source, text=True, check=True)
        draft.replace(path)
    return str(path)


def build_kernels(source, headers):
    """The headers are precompiled, since they take longer than most kernels."""
    text = "".join((HERE / header).read_text() for header in headers)
    precompiled = build(text, "-c", language="c++-header", suffix=".h.gch")
    return build(source, "-include", precompiled.removesuffix(".gch"))


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
def _enqueue_product(stream, product, size):
    copy, run = ctypes.string_at(product, size), _cublas().run
    cuda.Stream.by_ptr[stream].enqueue(lambda: run(copy))


@cache
def _cublas():
    library = ctypes.CDLL(build((HERE / "cublas.cpp").read_text()))
    pointer = ctypes.cast(_enqueue_product, ctypes.c_void_p)
    ctypes.c_void_p.in_dll(library, "enqueue").value = pointer.value
    return library


def cublas_path():
    load_driver()
    return _cublas()._name


@ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 6)
def _get_capture_info(stream, status, identifier, graph, nodes, count):
    capture = cuda.Stream.by_ptr[stream].captured
    capture.array = (ctypes.c_void_p * len(capture.dependencies))(*capture.dependencies)
    ctypes.c_void_p.from_address(nodes).value = ctypes.addressof(capture.array)
    ctypes.c_size_t.from_address(count).value = len(capture.array)
    return 0


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p), ctypes.c_size_t)
def _set_capture_dependencies(stream, nodes, count):
    cuda.Stream.by_ptr[stream].captured.dependencies = nodes[:count]
    return 0


@cache
def load_driver():
    """Load the stand-in under the driver's soname, so that the backend's `dlopen` finds it."""
    library = ctypes.CDLL(build((HERE / "driver.cpp").read_text(), "-Wl,-soname,libcuda.so.1"))
    for name, callback in (
        ("get_info", _get_capture_info),
        ("set_nodes", _set_capture_dependencies),
    ):
        ctypes.c_void_p.in_dll(library, name).value = ctypes.cast(callback, ctypes.c_void_p).value


def _types(parameters):
    return [re.sub(r"\w+$", "", text.strip()).strip() for text in parameters.split(",") if text]


def _launcher(name, parameters, body):
    """Takes a pointer to each argument's bytes, as cuLaunchKernel does."""
    arguments = ", ".join(f"*({kind}*)a[{n}]" for n, kind in enumerate(_types(parameters)))
    synchronizes = int(bool(SYNCHRONIZATION.search(body)))
    call = f"emulator::launch(sizes, {synchronizes}, [=] {{ {name}({arguments}); }});"
    return f'extern "C" void launch_{name}(const unsigned* sizes, void** a) {{ {call} }}\n'


class RawKernel:
    """Stricter than CuPy's, which passes any argument's bytes without looking at the kernel."""

    sources = set()  # noqa: RUF012  for the test that compiles them all for a real GPU

    def __init__(self, code, name, enable_cooperative_groups=False):
        self.sources.add(code)
        self.is_cooperative = enable_cooperative_groups
        self.max_dynamic_shared_size_bytes = DEFAULT_SHARED_BYTES
        kernels = {match[1]: match.groups() for match in KERNEL.finditer(code)}
        launchers = "".join(_launcher(*kernel) for kernel in kernels.values())
        headers = ["threads.h", *["warps.h"] * ("EMULATED_INTRINSICS" in code)]
        library = ctypes.CDLL(build_kernels(code + launchers, headers))
        self.name, self.launch = name, library[f"launch_{name}"]
        typedefs = re.findall(r"typedef (\w+) (real|sparse_index);", code)
        names = TYPES | {alias: TYPES[name] for name, alias in typedefs}
        self.parameters = [
            (ndarray if "*" in kind else np.generic, names[kind.removeprefix("const ").strip("*")])
            for kind in _types(kernels[name][1])
        ]

    def __call__(self, grid, block, args, shared_mem=0):
        cuda.calls[self.name] += 1
        sizes = (*grid, 1)[:2] + tuple(block)
        assert len(sizes) == 3 and min(sizes) > 0 and sizes[1] < 2**16 and sizes[2] <= 1024, sizes
        assert shared_mem <= self.max_dynamic_shared_size_bytes <= MAX_SHARED_BYTES
        multiprocessors = cuda.runtime.getDeviceProperties(0)["multiProcessorCount"]
        assert not self.is_cooperative or sizes[0] * sizes[1] <= 2 * multiprocessors
        values = []
        for number, (value, (kind, dtype)) in enumerate(zip(args, self.parameters, strict=True)):
            assert isinstance(value, kind) and value.dtype == dtype, (self.name, number, value)
            values.append(np.uint64(value.data.ptr) if kind is ndarray else value)
        slots = ctypes.create_string_buffer(b"".join(v.tobytes().ljust(8) for v in values))
        first = ctypes.addressof(slots)
        pointers = (ctypes.c_void_p * len(values))(*range(first, first + 8 * len(values), 8))
        sizes = (ctypes.c_uint * 5)(*sizes, shared_mem, self.is_cooperative)
        work = partial(self.launch, sizes, pointers)
        work.kernel_name, work.argument_bytes = self.name, slots  # which `pointers` points into
        cuda.get_current_stream().enqueue(work)
