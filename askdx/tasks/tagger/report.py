"""A tagger's results for a person: its evaluation, and the terms of one text."""

from typing import Any

from rich.table import Table

from askdx.io.tables import table_of
from askdx.tasks.reporting import format_evaluate_command
from askdx.tasks.tagger.model import Tagger

COLUMNS = {
    "terms": "Terms",
    "found": "Found",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "overlap_f1": "Overlap",
}


def _printable(text: str) -> str:
    """Control characters would act on the terminal, so they are spelt out."""
    return "".join(c if c.isprintable() else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def _build_tables(report: dict[str, Any]) -> list[Table]:
    named = [*report["types"].items(), ("all types", report)]
    rows = [[_printable(name), *(figures[key] for key in COLUMNS)] for name, figures in named]
    table = table_of(["Type", *COLUMNS.values()], rows)
    table.columns[0].overflow = "fold"
    if unknown := report["unknown_types"]:
        table.caption = f"Not learnt, and so counted as misses: {_printable(', '.join(unknown))}"
    return [table]


def spans_table(spans: list[dict[str, Any]]) -> Table:
    rows = [[s["start"], s["end"], _printable(s["type"]), _printable(s["text"])] for s in spans]
    table = table_of(["Start", "End", "Type", "Term"], rows)
    table.columns[-1].overflow = "fold"
    return table


def render_report(report: dict[str, Any]) -> tuple[str, list[Table]]:
    """Return the heading and the tables that `askdx evaluate` prints."""
    return report["data"], _build_tables(report)


def list_next_commands(model: Tagger, directory: str) -> list[str]:
    """Return the subcommands to suggest after training."""
    return [format_evaluate_command(model, directory), f"tag {directory} TEXT"]
