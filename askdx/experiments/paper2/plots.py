"""How often the right diagnosis is among the first k, beside chance."""

from matplotlib.figure import Figure

from askdx.experiments.paper2.ranking import Ranks
from askdx.io.plots import draw_curves


def accuracy_by_k(panels: dict[str, dict[str, Ranks]], candidates: int) -> Figure:
    figure, tops = Figure(figsize=(9, 4.2), layout="constrained"), range(1, candidates + 1)
    grid = figure.subplots(1, len(panels), sharey=True)
    for axes, (title, methods) in zip(grid, panels.items(), strict=True):
        curves = {name: (tops, [r.hits(k).mean() for k in tops]) for name, r in methods.items()}
        draw_curves(
            axes,
            curves,
            title=title,
            xlabel="Diagnoses listed, k",
            ylabel="Share with the right one",
        )
        axes.plot([0, candidates], [0, 1], color="black", linewidth=1, label="chance")
        axes.set_ylim(0, 1.02)
        axes.legend(fontsize=8, loc="upper left")
        axes.label_outer()
    return figure
