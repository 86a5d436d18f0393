"""The parts of a report."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from askdx.io.plots import save


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """The first columns are labels, and the rest are numbers."""
    rule = ["---"] * labels + ["--:"] * (len(headings) - labels)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [headings, rule, *rows])


def picture(figure: Figure, title: str, path: Path) -> str:
    """Saves it beside the report."""
    figure.suptitle(title)
    save(figure, path)
    return f"![{title}]({path.name})"
