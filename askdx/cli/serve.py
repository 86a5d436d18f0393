"""`askdx serve`."""

from contextlib import suppress
from pathlib import Path

import click

from askdx.cli.common import Command, model_argument


@click.command(cls=Command)
@model_argument
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0: a free one."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def serve(folder: Path, port: int, host: str) -> None:
    """Hold consultations in a browser and over HTTP."""
    from askdx.tasks.consultation.model import Consultant
    from askdx.tasks.loading import load_as
    from askdx.web.app import create_app
    from askdx.web.server import listen, server_for, url_of

    server = server_for(create_app(load_as(folder, Consultant, "consult")))
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        click.echo(f"Serving on {url_of(listener)} (Ctrl-C stops it)")
        server.run([listener])
