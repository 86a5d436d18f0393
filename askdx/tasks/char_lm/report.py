"""A language model's evaluation as a table."""

from typing import Any

from rich.table import Table

from askdx.io.tables import table_of
from askdx.tasks.char_lm.model import LanguageModel
from askdx.tasks.reporting import format_evaluate_command


def _build_tables(report: dict[str, Any]) -> list[Table | str]:
    rows = [["this model", report["bits_per_character"]]]
    rows += [
        [f"{name} of {scores['counted']:,} training characters", scores["bits_per_character"]]
        for name, scores in report["baselines"].items()
    ]
    note = "{characters:,} characters, of which the model does not know {unknown_characters:,}."
    note += " There is no baseline, since the training data is gone." * (not report["baselines"])
    return [table_of(["", "Bits a character"], rows), note.format(**report)]


def render_report(report: dict[str, Any]) -> tuple[str, list[Table | str]]:
    """Return the heading and the tables that `askdx evaluate` prints."""
    return report["data"], _build_tables(report)


def list_next_commands(model: LanguageModel, directory: str) -> list[str]:
    """Return the subcommands to suggest after training."""
    evaluate_command = format_evaluate_command(model, directory)
    return [evaluate_command, f"score {directory} TEXT", f"sample {directory}"]
