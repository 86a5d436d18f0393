"""The console that results are printed on."""

from typing import Any

from rich.console import Console

SIMULATED = "The cases are simulated: this says nothing about real patients."


def plain_console(**options: Any) -> Console:
    """One on which names stay text."""
    return Console(markup=False, highlight=False, emoji=False, **options)
