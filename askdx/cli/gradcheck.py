"""`askdx gradcheck`."""

from pathlib import Path

import click

from askdx.cli.common import PATH, Command


@click.command(cls=Command)
@click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Whose kernels to check."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Draws the weights and inputs.")
@click.option("--errata", is_flag=True, help="Show what the papers' misprints do, instead.")
@click.option(
    "--plots",
    metavar="DIR",
    type=PATH,
    help="Also plot the error against the step size, and the gradient back through time.",
)
def gradcheck(device: str, seed: int, errata: bool, plots: Path | None) -> None:
    """Compare every hand-derived gradient with central differences, in float64."""
    backends = ["cuda"] if device == "cuda" else ["numpy", "numba"]
    if errata:
        from askdx.errata.report import show_errata

        failures = show_errata(backends[0], seed)
    else:
        from askdx.cli.gradcheck_report import check_everything

        failures = check_everything(backends, seed)
    if plots:
        from askdx.errata.plots import write_plots

        click.echo("Drew " + " and ".join(map(str, write_plots(plots, seed))), err=True)
    if failures:
        raise click.ClickException("gradients do not match:\n" + "\n".join(failures))
