"""An inquiry model's evaluation as tables."""

import shlex
from typing import Any

from rich import box
from rich.table import Table

from askdx.io.tables import number, table_of
from askdx.tasks.cases.report import describe_cases
from askdx.tasks.inquiry.metrics import MAX_K
from askdx.tasks.inquiry.model import Inquirer
from askdx.tasks.reporting import format_evaluate_command

MEASURES = {"precision": "Precision", "recall": "Recall", "ordinal_distance": "Ordinal distance"}


def contenders(report: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The model and the baselines, by their titles."""
    model = report["model"]
    title = "this model" if model == "frequency" else f"augmented {model.upper()}"
    baselines = report["baselines"]
    return {
        title: report,
        "fair frequency": baselines["fair_frequency"],
        "paper's frequency": baselines["paper_frequency"],
    }


def _measures_table(rivals: dict[str, dict[str, Any]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    table.add_column("\nk", justify="right")
    for title in MEASURES.values():
        table.add_column(f"{title}\nmodel   fair  paper", no_wrap=True)
    for k in range(MAX_K):
        cells = (
            "  ".join(f"{number(scores[measure][k]):>5}" for scores in rivals.values()) + " "
            for measure in MEASURES
        )
        table.add_row(str(k + 1), *cells)
    return table


def _build_tables(report: dict[str, Any]) -> list[Table]:
    if not report["scored"]:
        return []
    rivals = contenders(report)
    summary = table_of(
        [
            "",
            "Mean perplexity",
            f"Precision at 5 ({report['scored']:,} cases)",
            "Cases with a hit by 5",
        ],
        (
            [title, s["perplexity"], s["precision"][4], s["matched"][4]]
            for title, s in rivals.items()
        ),
    )
    return [_measures_table(rivals), summary]


def render_report(report: dict[str, Any]) -> tuple[str, list[Table]]:
    """Return the heading and the tables that `askdx evaluate` prints."""
    return describe_cases(report), _build_tables(report)


def list_next_commands(model: Inquirer, directory: str) -> list[str]:
    """Return the subcommands to suggest after training."""
    disease = shlex.quote(model.vocabulary.diseases[0])
    return [format_evaluate_command(model, directory), f"ask {directory} --disease {disease}"]
