"""Draws line plots in one style, and saves figures."""

import io
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from askdx.errors import InputError
from askdx.io.atomic import write

PNG_SOFTWARE = "askdx"
PNG_SIZE_BYTES, PNG_METADATA_BYTES = 24, 256  # the lengths of the prefixes that hold these
STYLES = (
    *(("#0072b2", "o-"), ("#d55e00", "s--"), ("#777777", "^:")),
    *(("#009e73", "D-."), ("#cc79a7", "v-")),
)


def draw_curves(axes: Axes, curves: dict[str, tuple[Any, Any]], **labels: str) -> None:
    for rank, (label, (across, up)) in enumerate(curves.items()):
        colour, style = STYLES[rank]
        axes.plot(across, up, style, color=colour, label=label, ms=3.5, zorder=9 - rank)
    axes.set(**labels)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.25)


def create_line_figure(curves: dict[str, tuple[Any, Any]], title: str, **labels: str) -> Figure:
    """Return a figure with one axes. `curves` maps a legend label to its x and y values."""
    figure = Figure(figsize=(6.4, 4.4), layout="constrained")
    draw_curves(axes := figure.subplots(), curves, **labels)
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.suptitle(title)
    return figure


def _is_own_plot(path: Path, replacement: bytes) -> bool:
    """Version 0.1.0's plots name Matplotlib as their software, so their size must match too."""
    with path.open("rb") as file:
        prefix = file.read(PNG_METADATA_BYTES)
    has_same_size = prefix.startswith(replacement[:PNG_SIZE_BYTES])
    is_legacy_plot = has_same_size and b"Software\0Matplotlib" in prefix
    return not prefix or is_legacy_plot or f"Software\0{PNG_SOFTWARE}".encode() in prefix


def save(figure: Figure, path: Path, dpi: int = 130) -> None:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, metadata={"Software": PNG_SOFTWARE})
    if path.is_file() and not _is_own_plot(path, buffer.getvalue()):
        raise InputError(f"askdx did not draw {path}. Move it, or choose another directory")
    write(path, buffer.getvalue())
