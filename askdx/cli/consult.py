"""`askdx consult`."""

from pathlib import Path

import click

from askdx.cli.common import Command, model_argument


@click.command(cls=Command)
@model_argument
def consult(folder: Path) -> None:
    """Describe a complaint, answer questions, and watch the diseases re-rank.

    Reply with yes, no, unsure, undo, quit, or more in your own words. Input may be piped, a reply
    to a line. Nothing is stored.
    """
    from askdx.cli.terminal import Dialogue
    from askdx.tasks.consultation.model import Consultant
    from askdx.tasks.loading import load_as

    Dialogue(load_as(folder, Consultant, "consult")).run()
