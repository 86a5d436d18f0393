"""What `askdx gradcheck --errata` prints."""

from rich.console import Console
from rich.table import Table

from askdx.engine.backends import get_backend
from askdx.errata.example import random_specimen
from askdx.errata.findings import Finding, examine
from askdx.errata.printed_equations import Misprint
from askdx.errata.values import misprinted_values
from askdx.io.tables import table_of

INTRODUCTION = """\
The gradients of a small random network, in float64, three ways: with one of the
paper's misprints left in, by the layers that train, and by central differences.
A row shows a parameter's worst element. An error is the worst element's, over
the gradient's largest element: at 1, the error is as large as the gradient.
"""
FORMS = ["Printed", "Corrected", "Differences"]
ERRORS = ["Printed\nerror", "Corrected\nerror"]


def _table(misprint: Misprint, findings: list[Finding]) -> Table:
    rows = [
        [
            misprint.label,
            found.place,
            *(f"{value:.6f}" for value in (found.printed, found.corrected, found.measured)),
            f"{found.printed_error:.2g}",
            f"{found.corrected_error:.0e}",
        ]
        for found in findings
        if found.harmed
    ]
    table = table_of(["Where", "Gradient", *FORMS, *ERRORS], rows)
    for column in table.columns[2:]:
        column.justify = "right"
    table.collapse_padding, table.pad_edge, table.show_edge = True, False, False
    return table


def show_errata(backend: str, seed: int) -> list[str]:
    """Returns a line for each corrected form that is itself wrong."""
    specimen, console = random_specimen(seed), Console(highlight=False, markup=False)
    examined = examine(specimen, get_backend(backend, "float64"))
    console.print(INTRODUCTION)
    for misprint, findings in examined.items():
        console.print(f"{misprint.label}: {misprint.fault}", style="bold")
        console.print(_table(misprint, findings))
        unharmed = ", ".join(found.name for found in findings if not found.harmed)
        console.print(f"Unharmed: {unharmed or 'none'}\n")

    values = misprinted_values(specimen)
    console.print("Misprints that are not gradients", style="bold")
    rows = [[v.label, v.what, v.printed, v.corrected, float(v.expected)] for v in values]
    console.print(table_of(["Where", "Of", *FORMS[:2], "Must be"], rows))
    wrong = [found.name for found in examined[Misprint.SOFTMAX_TWICE] if not found.mended]
    wrong += [value.label for value in values if not value.mended]
    return [f"the corrected {name} on {backend}" for name in wrong]
