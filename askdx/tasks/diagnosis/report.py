"""A diagnosis model's evaluation as tables."""

from typing import Any

from rich.table import Table

from askdx.data.labels import is_labelled
from askdx.io.tables import table_of
from askdx.tasks.cases.report import describe_cases
from askdx.tasks.diagnosis.model import Diagnoser
from askdx.tasks.reporting import format_evaluate_command

TOPS = "top1", "top3", "top10"


def _confusions(report: dict[str, Any]) -> list[Table]:
    rows = [list(confusion.values()) for confusion in report["confusions"]]
    return [table_of(["Disease", "Taken for", "Cases"], rows, "Commonest confusions")] * bool(rows)


def _by_length(report: dict[str, Any]) -> list[Table]:
    rows = [
        ["{from:,} to {to:,}".format_map(part), *(part[key] for key in ("cases", *TOPS))]
        for part in report["by_length"]
    ]
    headings = ["Characters", "Cases", "Top 1", "Top 3", "Top 10"]
    return [table_of(headings, rows, "By the complaint's length")] * bool(rows)


def _build_tables(report: dict[str, Any]) -> list[Table]:
    ours = [report[key] for key in (*TOPS, "abstained", "calibration_error")]
    baseline = [report["baselines"]["most_frequent"][key] for key in TOPS]
    headings = ["", "Top 1", "Top 3", "Top 10", "Abstained", "Calibration error"]
    rows = [["this model", *ours], ["most frequent", *baseline, None, None]]
    return [table_of(headings, rows), *_by_length(report), *_confusions(report)]


def render_report(report: dict[str, Any]) -> tuple[str, list[Table]]:
    """Return the heading and the tables that `askdx evaluate` prints."""
    return describe_cases(report), _build_tables(report)


def list_next_commands(model: Diagnoser, directory: str) -> list[str]:
    """Return the subcommands to suggest after training."""
    settings = model.settings
    has_labels = is_labelled(settings.data, settings.encoding, settings.columns)
    return [format_evaluate_command(model, directory, has_labels), f"diagnose {directory} TEXT"]
