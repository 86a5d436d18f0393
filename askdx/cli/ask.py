"""`askdx ask`."""

from pathlib import Path

import click

from askdx.cli.common import Command, json_line, json_option, model_argument


@click.command(cls=Command)
@model_argument
@click.option("--disease", required=True, help="The hypothesis.")
@click.option("--symptom", multiple=True, help="A symptom that the patient has. Repeatable.")
@click.option("--absent", multiple=True, help="A symptom that the patient denies. Repeatable.")
@click.option("--top", type=click.IntRange(1), default=10, show_default=True, help="How many.")
@json_option
def ask(
    folder: Path,
    disease: str,
    symptom: tuple[str, ...],
    absent: tuple[str, ...],
    top: int,
    as_json: bool,
) -> None:
    """List the symptoms to ask a patient about, best first."""
    from askdx.tasks.inquiry.model import Inquirer
    from askdx.tasks.loading import load_as

    model = load_as(folder, Inquirer, "ask")
    questions, simulated = model.ask(disease, symptom, absent, top), model.settings.simulated
    if as_json:
        click.echo(
            json_line({"id": None, "questions": questions, "simulated": simulated}), nl=False
        )
        return
    for place, name in enumerate(questions, start=1):
        click.echo(f"{place:>2}. {name}")
    if not questions:
        click.echo("Nothing is left to ask.", err=True)
    origin = " The model was trained on simulated cases." if simulated else ""
    click.echo(f"Research software, not medical advice.{origin}", err=True)
