"""The disk cache of compiled kernels. A damaged or unwritable entry only costs a compilation.

Numba's own cache watches only the file that defines a function, aborts on a truncated file or a
full disk, and has an index that concurrent processes overwrite. Here each entry is one file with a
checksum, named by a hash of this whole package, the kernel, the compiler and the processor.
"""

import hashlib
import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize

from askdx.engine.cache import get_cache_directory

DIGEST_SIZE = hashlib.sha256().digest_size


def compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


@cache
def _compute_package_digest() -> str:
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return compute_digest(b"".join(path.read_bytes() for path in paths)).hex()[:16]


class KernelCache(caching.NullCache):
    """Replaces a Numba dispatcher's cache. `function` is defined at module level."""

    def __init__(self, function: Any) -> None:
        if function.__closure__:
            raise TypeError(f"{function.__qualname__} is a closure, so its name is no cache key")
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _get_entry_path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        key = repr((self._name, str(signature), codegen.magic_tuple(), versions))
        name = compute_digest(key.encode()).hex()[:32]
        return get_cache_directory() / "kernels" / _compute_package_digest() / f"{name}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            content = self._get_entry_path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:DIGEST_SIZE], content[DIGEST_SIZE:]
        if checksum != compute_digest(payload):
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        path, payload = (
            self._get_entry_path(signature, result.codegen),
            serialize.dumps(result._reduce()),
        )
        temporary_path = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            temporary_path.write_bytes(compute_digest(payload) + payload)
            os.replace(temporary_path, path)
        except OSError:  # a full disk, or a read-only home as in many containers
            with suppress(OSError):
                temporary_path.unlink()
