"""Figures 3 and 4 for each dataset, and what more cases do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from askdx.engine.arithmetic import ceil_div
from askdx.engine.types import Array
from askdx.experiments.paper1.metrics import FAIR_FREQUENCY, PAPER_FREQUENCY, K
from askdx.experiments.paper1.run import DEFAULT, LSTM, RNN, Contest, Runs
from askdx.io.plots import draw_curves
from askdx.tasks.inquiry.metrics import MAX_K

ORDER = LSTM, RNN, PAPER_FREQUENCY, FAIR_FREQUENCY, DEFAULT


def by_seed(runs: Runs, measure: str) -> Array:
    """(seeds, k). A distance is NaN where no case has a hit."""
    return np.array([run[measure] for run in runs], float)


def _panels(
    contests: dict[str, Contest], curve: Callable[[Runs], tuple[Any, Any]], **labels: str
) -> Figure:
    rows = ceil_div(len(contests), 2)
    figure = Figure(figsize=(8, 0.8 + 2.9 * rows), layout="constrained")
    for place, (title, contest) in enumerate(contests.items(), start=1):
        axes = figure.add_subplot(rows, 2, place)
        draw_curves(axes, {name: curve(contest[name]) for name in ORDER}, title=title, **labels)
        axes.set_ylim(bottom=0)
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=5, fontsize=9)
    return figure


def precision_recall(contests: dict[str, Contest]) -> Figure:
    def curve(runs: Runs) -> tuple[Array, Array]:
        return by_seed(runs, "recall").mean(axis=0), by_seed(runs, "precision").mean(axis=0)

    return _panels(contests, curve, xlabel=f"Recall, k = 1 to {MAX_K}", ylabel="Precision")


def ordinal_distance(contests: dict[str, Contest]) -> Figure:
    def curve(runs: Runs) -> tuple[range, Array]:
        return range(1, MAX_K + 1), by_seed(runs, "ordinal_distance").mean(axis=0)

    return _panels(contests, curve, xlabel="Questions asked, k", ylabel="Distance")


def growth(contests: dict[int, Contest]) -> Figure:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    curves = {
        name: (
            [*contests],
            [by_seed(c[name], "precision")[:, K - 1].mean() for c in contests.values()],
        )
        for name in ORDER
    }
    draw_curves(
        axes := figure.subplots(), curves, xlabel="Training cases", ylabel=f"Precision at {K}"
    )
    axes.set_ylim(bottom=0)
    axes.legend()
    return figure
