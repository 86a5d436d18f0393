"""What `askdx prepare` did with the rows."""

from pathlib import Path
from typing import Any

from rich.console import Console

from askdx.data.cases.reader import MAX_TEXT_LENGTH
from askdx.errors import plain


def _print_counts(console: Console, heading: str, counts: dict[str, int]) -> None:
    if counts:
        console.print(f"\n{heading}", style="bold")
        console.print(plain(", ".join(f"{name} ({count:,})" for name, count in counts.items())))


def print_account(console: Console, account: dict[str, Any]) -> None:
    """`console` is a plain one, on which the users' words stay text."""
    read, kept = account["read"], account["kept"]
    console.print(f"Read {read:,} rows: kept {kept:,}, dropped {read - kept:,}.", style="bold")
    if splits := account["splits"]:
        console.print(f"Splits: {', '.join(f'{name} {n:,}' for name, n in splits.items())}.")
    if count := account["diseases_from_answers"]:
        console.print(
            f"With no disease column, {count:,} cases took the disease that the answer names most."
        )
    if count := account["texts_cut"]:
        console.print(f"The text of {count:,} cases was cut to {MAX_TEXT_LENGTH:,} characters.")
    for dropped in account["dropped"]:
        console.print(f"\nDropped {dropped['rows']:,}: {dropped['reason']}", style="bold")
        for example in dropped["examples"]:
            place = f"{Path(example['file']).name}, line {example['line']}"
            console.print(plain(f"  {place}: {example['text']}"), soft_wrap=True)
    for kind in "diseases", "symptoms":
        heading = f"The commonest of {account[f'different_{kind}']:,} {kind}, in cases"
        _print_counts(console, heading, account[kind])
    lacking = account["lacking"]
    sample = f"in {lacking['texts']:,} patients' texts"
    heading = "Frequent phrases that the dictionary lacks"
    _print_counts(console, f"{heading}, about the body, {sample}", lacking["bodily"])
    _print_counts(console, f"{heading}, about anything else, {sample}", lacking["others"])
