"""Accuracy and symptom recall against the number of questions, and the reliability diagram."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure

from askdx.io.plots import draw_curves
from askdx.tasks.cases.report import format_plot_title
from askdx.tasks.consultation.report import contenders
from askdx.tasks.diagnosis import plots as diagnosis_plots


def build_figures(report: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    """Yield each figure of `askdx evaluate --plots`, after its file's stem."""
    scores_by_answer, question_counts = report["unrecorded"], range(report["questions"] + 1)
    figure = Figure(figsize=(1 + 4 * len(scores_by_answer), 6.4), layout="constrained")
    grid = figure.subplots(2, len(scores_by_answer), sharex=True, sharey="row", squeeze=False)
    for column, (default_answer, scores) in zip(grid.T, scores_by_answer.items(), strict=True):
        for axes, metric in zip(column, ("accuracy", "symptom_recall"), strict=True):
            curves = {
                label: (question_counts, policy_scores[f"{metric}_by_questions"])
                for label, policy_scores in contenders(scores).items()
            }
            ylabel = metric.replace("_", " ").capitalize()
            draw_curves(axes, curves, xlabel="Questions", ylabel=ylabel)
            axes.locator_params("x", integer=True)
            axes.label_outer()
        column[0].set_title(f'Unrecorded symptoms answered "{default_answer}"', size=10)
    grid[1, 0].legend(title="Questions by")
    figure.suptitle(format_plot_title("Consultations", report, report["cases"]))
    yield "consultation", figure
    yield from diagnosis_plots.build_figures(report)
