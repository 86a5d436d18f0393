"""A consult model's evaluation as tables."""

from typing import Any

from rich.table import Table

from askdx.io.tables import table_of
from askdx.tasks.cases.report import describe_cases
from askdx.tasks.consultation.model import Consultant
from askdx.tasks.reporting import format_evaluate_command

RIVALS = {"fair_frequency": "fair frequency", "most_asked": "the most asked"}


def contenders(scores: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A consultation's ways of choosing questions, which all share the model's diagnoses."""
    return {"this model": scores} | {RIVALS[n]: rival for n, rival in scores["baselines"].items()}


def _build_tables(report: dict[str, Any]) -> list[Table]:
    made = []
    for manner, scores in report["unrecorded"].items():
        advised = scores["stopping_when_advised"]
        rows = [
            [title, rival["turns"], rival["accuracy"], rival["symptom_recall"]]
            for title, rival in contenders(scores).items()
        ]
        rows.append(
            ["this model, until it advises stopping", advised["turns"], advised["accuracy"], None]
        )
        rows.append(["no questions", 0, scores["accuracy_by_questions"][0], None])
        title = f'What the record lacks is answered "{manner}"'
        made.append(table_of(["Questions by", "Asked", "Accuracy", "Symptom recall"], rows, title))
    return made


def render_report(report: dict[str, Any]) -> tuple[str, list[Table]]:
    """Return the heading and the tables that `askdx evaluate` prints."""
    return describe_cases(report), _build_tables(report)


def list_next_commands(model: Consultant, directory: str) -> list[str]:
    """Return the subcommands to suggest after training."""
    return [format_evaluate_command(model, directory), f"consult {directory}", f"serve {directory}"]
