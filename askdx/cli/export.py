"""`askdx export`."""

from pathlib import Path

import click

from askdx.cli.common import PATH, Command, model_argument
from askdx.errors import InputError


@click.command(cls=Command)
@model_argument
@click.option("--out", type=PATH, required=True, help="The CSV file to write.")
def export(folder: Path, out: Path) -> None:
    """Write a co-occurrence base as a table of symptoms, diagnoses and counts."""
    from askdx.data.formats.csv_writer import csv_bytes
    from askdx.io.atomic import require_replaceable, write
    from askdx.tasks.cooccurrence.model import COLUMNS, CooccurrenceDiagnoser
    from askdx.tasks.loading import load

    header = rb"^(\xef\xbb\xbf)?%b\s*$" % ",".join(COLUMNS).encode()
    require_replaceable(out, header, "a co-occurrence table", row_mark=rb'^"|",\d+\s*$')
    if not isinstance(model := load(folder), CooccurrenceDiagnoser):
        raise InputError(f"{folder} has no table. Train one with diagnosis --model cooccurrence")
    rows = list(model.export())
    write(out, csv_bytes(COLUMNS, rows))
    click.echo(f"Wrote {len(rows):,} rows to {out}.", err=True)
    if omitted_count := len(model.table.counts) - len(rows):
        click.echo(f"Omitted {omitted_count:,} rows of rare phrases, which have no text.", err=True)
