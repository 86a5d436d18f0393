"""The entries of a co-occurrence base that lie behind its answer."""

from typing import Any

from rich.console import Console

from askdx.tasks.diagnosis.console import SHOWN

PHRASE_WIDTH = 80


def _short(phrase: str) -> str:
    return phrase if len(phrase) <= PHRASE_WIDTH else f"{phrase[: PHRASE_WIDTH - 3]}..."


def print_entries(console: Console, result: dict[str, Any]) -> None:
    """`console` is a plain one, on which the phrases stay text."""
    for disease, entries in list(result["entries"].items())[:SHOWN]:
        console.print(f"\n{disease}", style="bold")
        for entry in entries:
            pair = f'"{_short(entry["symptom"])}" ~ "{_short(entry["entry"])}"'
            console.print(f"  {pair} (cosine {entry['similarity']:.2f}, count {entry['count']:,})")
        if not entries:
            console.print("  No common entry near the complaint names it.")
    console.print()
