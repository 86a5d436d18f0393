"""A progress bar over the lines of the raw files."""

from collections.abc import Generator, Iterable
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress, TextColumn

from askdx.io.progress import create_progress_bar
from askdx.prepare.reader import Row

PIECE = 1 << 20


def _lines(path: Path) -> int | None:
    """None where the bytes do not tell."""
    if path.suffix.lower() in (".gz", ".xlsx") or not path.is_file():
        return None
    with path.open("rb") as file:
        pieces = iter(partial(file.read, PIECE), b"")
        return sum(piece.count(b"\n") or piece.count(b"\r") for piece in pieces) or None


def with_progress(
    batches: Iterable[list[Row]], console: Console
) -> Generator[list[Row], None, None]:
    if not console.is_terminal:
        yield from batches
        return
    columns = *Progress.get_default_columns(), TextColumn("{task.fields[rows]:,} rows")
    with create_progress_bar(console, *columns) as bar:
        file, rows, task = None, 0, None
        for batch in batches:
            if batch[0].file != file or task is None:
                if task is not None:
                    bar.remove_task(task)
                file = batch[0].file
                task = bar.add_task("Preparing", total=_lines(Path(file)), rows=rows)
            rows += len(batch)
            bar.update(task, completed=batch[-1].line, rows=rows)
            yield batch
