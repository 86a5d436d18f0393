"""The user's cache directory, for compiled kernels and downloads."""

import os
from pathlib import Path


def get_cache_directory() -> Path:
    """Return $ASKDX_CACHE if it is set, else `askdx` in the XDG cache directory."""
    if override := os.environ.get("ASKDX_CACHE"):
        return Path(override)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "askdx"
