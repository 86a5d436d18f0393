"""What the tasks' `report` modules share."""

from pathlib import Path

from askdx.tasks.base import Model


def format_evaluate_command(model: Model, directory: str, has_labels: bool = True) -> str:
    """Return the subcommand that evaluates `model`, with --data if it has no test split to use."""
    has_test_split = has_labels and not Path(model.settings.data).is_file()
    return f"evaluate {directory}" if has_test_split else f"evaluate {directory} --data TEST_FILE"
