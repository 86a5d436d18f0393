"""The reliability diagram of a diagnosis model."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure

from askdx.io.plots import create_line_figure
from askdx.tasks.cases.report import format_plot_title


def build_figures(report: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    """Yield each figure of `askdx evaluate --plots`, after its file's stem."""
    bins = report["reliability"]
    points = [each["probability"] for each in bins], [each["accuracy"] for each in bins]
    figure = create_line_figure(
        {"this model, with each bin's cases": points, "perfect calibration": ([0, 1], [0, 1])},
        format_plot_title("Reliability", report, report["cases"]),
        xlabel="Probability of the first diagnosis",
        ylabel="Share that is right",
    )
    for point, each in zip(zip(*points, strict=True), bins, strict=True):
        figure.axes[0].annotate(each["cases"], point, (-6, 7), textcoords="offset points", size=8)
    yield "reliability", figure
