"""Figures 3 and 4 of paper 1, for one model and its baselines."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure

from askdx.io.plots import create_line_figure
from askdx.tasks.cases.report import format_plot_title
from askdx.tasks.inquiry.metrics import MAX_K
from askdx.tasks.inquiry.report import contenders


def build_figures(report: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    """Yield each figure of `askdx evaluate --plots`, after its file's stem."""
    models, k = contenders(report).items(), range(1, MAX_K + 1)
    figure = create_line_figure(
        {label: (scores["recall"], scores["precision"]) for label, scores in models},
        format_plot_title("Precision against recall", report, report["scored"]),
        xlabel=f"Recall, from k = 1 to {MAX_K}",
        ylabel="Precision",
    )
    yield "figure3_precision_recall", figure
    figure = create_line_figure(
        {label: (k, scores["ordinal_distance"]) for label, scores in models},
        format_plot_title("Mean ordinal distance", report, report["scored"]),
        xlabel="Questions asked, k",
        ylabel="Distance (lower is better)",
    )
    yield "figure4_ordinal_distance", figure
