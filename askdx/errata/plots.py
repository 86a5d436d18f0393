"""The plots of `askdx gradcheck --plots`."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from askdx.engine.gradcheck import STEP
from askdx.errata import step_sizes, through_time
from askdx.errata.example import random_specimen
from askdx.io.plots import draw_curves, save


def _panels(title: str, panels: dict[str, dict[str, Any]], across: Any, **labels: str) -> Figure:
    figure = Figure(figsize=(8.4, 3.8), layout="constrained")
    figure.suptitle(title)
    for axes, name in zip(figure.subplots(1, len(panels), sharey=True), panels, strict=True):
        draw_curves(axes, {label: (across, up) for label, up in panels[name].items()}, **labels)
        axes.set(yscale="log", title=name)
        axes.label_outer()
    return figure


def _error_against_step(seed: int) -> Figure:
    specimen = random_specimen(seed)
    panels = {
        f"Differences in {precision}": step_sizes.errors_by_step(specimen, precision)
        for precision in ("float64", "float32")
    }
    title, steps = "The error of the LSTM's bias gradient against the step", step_sizes.STEPS
    figure = _panels(title, panels, steps, xlabel="Step, ε", ylabel="Relative error")
    for axes in figure.axes:
        axes.set(xlim=(steps[0] / 3, steps[-1] * 3), xscale="log")
    figure.axes[0].axvline(STEP, color="black", linewidth=0.6)
    figure.axes[0].text(STEP / 1.3, 1e-2, "the errata's step", ha="right")
    figure.axes[1].legend(loc="lower left")
    return figure


def _gradient_through_time(seed: int) -> Figure:
    figure = _panels(
        "The gradient's norm back through time, in untrained cells",
        through_time.shares_left(seed),
        range(through_time.STEPS + 1),
        xlabel="Steps back from the cost",
        ylabel="Norm, as a share of the last step's",
    )
    for axes in figure.axes:
        axes.legend(loc="lower left")
    return figure


FIGURES = {
    "error_against_step": _error_against_step,
    "gradient_through_time": _gradient_through_time,
}


def write_plots(folder: Path, seed: int) -> list[Path]:
    paths = [folder / f"{stem}.png" for stem in FIGURES]
    for path, draw in zip(paths, FIGURES.values(), strict=True):
        save(draw(seed), path, dpi=100)
    return paths
