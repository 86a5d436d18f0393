"""The heading of an evaluation on cases."""

from typing import Any

from askdx.io.console import SIMULATED

MAX_NAMES = 5


def _format_names(names: list[str]) -> str:
    shown = [*names[:MAX_NAMES], "..."] if len(names) > MAX_NAMES else names
    return f" ({', '.join(shown)})" if names else ""


def describe_cases(report: dict[str, Any]) -> str:
    """Return the number of test cases, and how many overlap training or have unknown names."""
    lines = [f"{report['data']}: {report['cases']:,} cases"]
    if report["simulated"]:
        lines.append(SIMULATED)
    if (overlap_count := report["cases_seen_in_training"]) is not None:
        lines.append(f"Also in the training data: {overlap_count:,}")
    for title, count, names in (
        ("Of a disease never seen, counted as misses", "cases_of_unknown_diseases", "diseases"),
        ("With a symptom never seen, which is skipped", "cases_with_unknown_symptoms", "symptoms"),
    ):
        lines.append(f"{title}: {report[count]:,}{_format_names(report[f'unknown_{names}'])}")
    return "\n".join(lines)


def format_plot_title(title: str, report: dict[str, Any], case_count: int) -> str:
    """Return `title` with the number of cases, and whether they are simulated."""
    return f"{title}, {case_count:,} {'simulated cases' if report['simulated'] else 'cases'}"
