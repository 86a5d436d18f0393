"""`askdx diagnose`."""

from pathlib import Path

import click

from askdx.cli.common import Command, json_line, json_option, model_argument


@click.command(cls=Command)
@model_argument
@click.argument("text")
@json_option
def diagnose(folder: Path, text: str, as_json: bool) -> None:
    """Rank diseases from a complaint in the patient's own words."""
    from askdx.tasks.diagnosis.model import Diagnoser
    from askdx.tasks.loading import load_as

    model = load_as(folder, Diagnoser, "diagnose")
    result = model.diagnose(text)
    if as_json:
        click.echo(json_line({"id": None, **result}), nl=False)
        return
    from askdx.io.console import plain_console
    from askdx.tasks.cooccurrence.console import print_entries
    from askdx.tasks.diagnosis.console import print_diagnoses

    console = plain_console()
    print_diagnoses(console, result)
    if result.get("entries"):
        print_entries(console, result)
    if not result["diagnoses"]:
        console.print("Nothing in the complaint was recognised, so there is no diagnosis.")
    console.print(model.notice, style="dim")
