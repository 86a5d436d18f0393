"""Every feature beside its peer and the machine's limit: python -m benchmarks [PART]...

It writes a table and a plot. A part that is not named keeps its rows from the last run.
"""

import json
from pathlib import Path

import click

from benchmarks import commands, data, queries, step
from benchmarks.rows import HEADER, Row, plot_ratios
from benchmarks.workload import ROOT, scratch_folder

# The commands come first, since a child's peak memory starts from its parent's.
PARTS = {"commands": commands, "steps": step, "queries": queries, "data": data}


@click.command(help=__doc__)
@click.argument("names", metavar="[PART]...", nargs=-1, type=click.Choice([*PARTS]))
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default=ROOT / "runs/bench"
)
def main(names: tuple[str, ...], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    text, everything = "", []
    with scratch_folder() as scratch:
        for name, part in PARTS.items():
            saved, rows = out / f"{name}.json", []
            if name in names or not names:
                for row in part.rows(scratch):
                    click.echo(row)
                    rows.append(row)
                saved.write_text(json.dumps(rows))
            elif saved.exists():
                rows = [Row(*fields) for fields in json.loads(saved.read_text())]
            text += "\n".join([f"## {name.title()}\n", HEADER, *map(str, rows), "\n"])
            everything += rows
    (out / "table.md").write_text(text, encoding="utf-8")
    plot_ratios(everything, out / "speed.png")
    click.echo(f"The table and the plot are in {out}.")


if __name__ == "__main__":
    main()
