"""`askdx simulate`."""

from pathlib import Path

import click

from askdx.cli.common import PATH, Command, json_line
from askdx.data.names import MAX_NAMES


@click.command(cls=Command)
@click.option("--cases", type=click.IntRange(1), required=True, help="How many.")
@click.option(
    "--entities",
    type=click.IntRange(20, MAX_NAMES),
    help="Invent so many diseases and symptoms (the paper has 15277).  [default: the demo's]",
)
@click.option("--out", type=PATH, required=True, help="The JSON Lines file to write.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def simulate(cases: int, entities: int | None, out: Path, seed: int) -> None:
    """Write simulated cases."""
    from rich.console import Console

    from askdx.data.case_writer import replace_case_file
    from askdx.data.cases import simulator
    from askdx.io.progress import track_progress

    table = simulator.invented_table(entities) if entities else simulator.demo_table()
    console, records = Console(stderr=True), simulator.simulate(table, cases, seed)
    with replace_case_file(out, "simulated") as writer:
        for record in track_progress(records, console, cases):
            writer.write(json_line(record))
    click.echo(f"Wrote {cases:,} simulated cases to {out}.", err=True)
