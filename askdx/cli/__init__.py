"""The `askdx` command. A subcommand imports what it needs as it runs, to keep `--help` quick."""

import click

from askdx import __version__
from askdx.cli.ask import ask
from askdx.cli.consult import consult
from askdx.cli.diagnose import diagnose
from askdx.cli.evaluate import evaluate
from askdx.cli.experiment import experiment
from askdx.cli.export import export
from askdx.cli.gradcheck import gradcheck
from askdx.cli.hpo import hpo
from askdx.cli.language import sample, score
from askdx.cli.prepare import prepare
from askdx.cli.serve import serve
from askdx.cli.simulate import simulate
from askdx.cli.tag import tag
from askdx.cli.train import train


@click.group(
    commands=[
        prepare,
        hpo,
        train,
        evaluate,
        ask,
        diagnose,
        export,
        consult,
        serve,
        tag,
        score,
        sample,
        gradcheck,
        simulate,
        experiment,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="askdx")
def main() -> None:
    """Train, check and use a symptom checker whose gradients are derived by hand."""
