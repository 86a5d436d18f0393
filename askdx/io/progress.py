"""Progress bars. They appear only on a terminal, and are erased when they finish."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, ProgressColumn

T = TypeVar("T")


def create_progress_bar(console: Console, *columns: str | ProgressColumn) -> Progress:
    """Return a bar to use as a context manager. Without `columns`, it has Rich's default ones."""
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def track_progress(
    items: Iterable[T], console: Console, total: int, description: str = ""
) -> Iterator[T]:
    """Yield `items`, of which there are `total`, and advance a bar for each."""
    with create_progress_bar(console) as bar:
        yield from bar.track(items, total, description=description)
