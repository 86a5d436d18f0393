"""Prints a ranking of diseases."""

from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from askdx.tasks.diagnosis.advice import URGENT_ADVICE

SHOWN, BAR_WIDTH = 5, 24


def print_diagnoses(console: Console, result: dict[str, Any]) -> None:
    """Any advice to seek urgent care, and only then the ranking."""
    codes, names = (entry["disease"] for entry in result["diagnoses"]), result.get("names", {})
    labels = {code: f"{code} {names.get(code, '')}".strip() for code in codes}
    if result["urgent"]:
        reasons = (f"possible {labels[key]}" if key in labels else key for key in result["urgent"])
        console.print(Text(f"URGENT ({', '.join(reasons)}): {URGENT_ADVICE}", "bold red"))
    table, block = Table.grid(padding=(0, 1)), "#" if console.options.ascii_only else "█"
    for place, diagnosis in enumerate(result["diagnoses"][:SHOWN], start=1):
        p = diagnosis["probability"]
        share = "<1%" if p < 0.005 else ">99%" if p >= 0.995 else f"{p:.0%}"
        bar = Text(block * round(BAR_WIDTH * p), "cyan")
        table.add_row(f"{place:>3}.", Text(labels[diagnosis["disease"]]), f"{share:>4}", bar)
    if result["diagnoses"]:
        console.print(table)
