"""A neural engine with hand-derived gradients, and a symptom checker built on it."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from askdx.engine.gradcheck import GradientWarning, check_gradients
    from askdx.errors import InputError
    from askdx.tasks.loading import load

__version__ = "0.1.0"
__all__ = ["GradientWarning", "InputError", "check_gradients", "load"]

# Where git made no symbolic links, `engine` and `models` are found beside this folder.
if not (Path(__file__).parent / "engine").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

_HOMES = {
    "GradientWarning": "engine.gradcheck",
    "InputError": "errors",
    "check_gradients": "engine.gradcheck",
    "load": "tasks.loading",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `askdx --help` does not wait for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'askdx' has no attribute {name!r}")
    return getattr(import_module(f"askdx.{_HOMES[name]}"), name)
