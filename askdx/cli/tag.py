"""`askdx tag`."""

from pathlib import Path

import click

from askdx.cli.common import Command, json_line, json_option, model_argument


@click.command(cls=Command)
@model_argument
@click.argument("text")
@json_option
def tag(folder: Path, text: str, as_json: bool) -> None:
    """Find the terms in a text."""
    from askdx.tasks.loading import load_as
    from askdx.tasks.tagger.model import Tagger

    result = load_as(folder, Tagger, "tag").tag(text)
    if as_json:
        click.echo(json_line(result), nl=False)
        return
    from askdx.io.console import plain_console
    from askdx.tasks.tagger.report import spans_table

    plain_console().print(spans_table(result["spans"]) if result["spans"] else "No terms found.")
