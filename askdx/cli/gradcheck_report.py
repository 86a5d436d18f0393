"""Checks every layer and model on some back ends, and prints the outcome."""

from rich import box
from rich.console import Console
from rich.table import Table

from askdx.engine.backends import get_backend
from askdx.engine.gradcheck import TOLERANCE, Comparison, compare_gradients, diagnose_gradients
from askdx.engine.layer_checks import LAYER_TEST_CASES, Draw, GradientTestCase
from askdx.models.gradient_cases import MODELS


def _cell(result: Comparison) -> str:
    error = abs(result.claimed - result.measured) / max(result.largest, result.floor)
    return f"{error:.0e} " + ("[green]ok[/]" if result.passed else "[bold red]WRONG[/]")


def _every_element(problem: GradientTestCase, seed: int) -> list[Comparison]:
    """A mismatch gets a second look, which names its cause or finds that it is only a kink."""
    results = compare_gradients(*problem, seed=seed)
    if all(result.passed for result in results):
        return results
    return list(diagnose_gradients(*problem, seed=seed, every_element=True))


def check_everything(backends: list[str], seed: int) -> list[str]:
    """Returns a line for each wrong gradient."""
    table, failures = Table("Layer", "Gradient of", *backends, box=box.SIMPLE_HEAD), []
    for layer, build in (LAYER_TEST_CASES | MODELS).items():
        problems = [build(get_backend(name, "float64"), Draw(seed)) for name in backends]
        columns = [_every_element(problem, seed) for problem in problems]
        for place, row in enumerate(zip(*columns, strict=True)):
            table.add_row("" if place else layer, row[0].name, *map(_cell, row))
            failures += [
                f"{layer} on {backend}, {result}"
                for backend, result in zip(backends, row, strict=True)
                if not result.passed
            ]
    console = Console(highlight=False)
    console.print(table)
    console.print("Each figure is the worst element's error over the gradient's largest element.")
    if not failures:
        console.print(f"Every element is within a relative {TOLERANCE:g}, plus rounding.")
    return failures
