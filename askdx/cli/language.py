"""`askdx score` and `askdx sample`."""

import re
from pathlib import Path

import click

from askdx.cli.common import Command, json_line, json_option, model_argument

CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # which could steer a terminal


@click.command(cls=Command)
@model_argument
@click.argument("text")
@json_option
def score(folder: Path, text: str, as_json: bool) -> None:
    """How likely a language model finds a text."""
    from askdx.tasks.char_lm.model import LanguageModel
    from askdx.tasks.loading import load_as

    result = load_as(folder, LanguageModel, "score").score(text)
    if as_json:
        click.echo(json_line(result), nl=False)
        return
    line = "{bits_per_character:.3f} bits a character; log probability {log_probability:.2f}"
    click.echo(line.format(**result))
    if count := result["unknown_characters"]:
        click.echo(f"The model does not know {count:,} of its {result['characters']:,} characters.")


@click.command(cls=Command)
@model_argument
@click.option("--prompt", default="", help="The text to continue.")
@click.option("--length", default=300, show_default=True, help="Characters to write.")
@click.option("--temperature", default=0.8, show_default=True, help="0 takes the likeliest.")
@click.option("--seed", type=click.IntRange(0), help="Fixes the text.  [default: a new one]")
def sample(folder: Path, prompt: str, length: int, temperature: float, seed: int | None) -> None:
    """Write text with a language model."""
    from askdx.tasks.char_lm.model import LanguageModel
    from askdx.tasks.loading import load_as

    text = prompt + load_as(folder, LanguageModel, "sample").sample(
        prompt, length, temperature, seed
    )
    click.echo(CONTROLS.sub(" ", text))
