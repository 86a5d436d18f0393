"""`askdx experiment`."""

import time
from pathlib import Path

import click

from askdx.cli.common import PATH, Command, device_option, threads_option
from askdx.log import suppress_logs


@click.command(cls=Command)
@click.argument("paper", type=click.Choice(["paper1", "paper2"]))
@click.option("--out", type=PATH, required=True, help="A new folder, or one to go on in.")
@click.option("--quick", is_flag=True, help="Only try it out: in seconds, on simulated data.")
@device_option
@threads_option
def experiment(paper: str, out: Path, quick: bool, device: str, threads: int | None) -> None:
    """Rerun a paper's experiments, and write their tables and plots.

    `paper1` is the augmented LSTM, and `paper2` diagnosis by a language model. Each takes under
    half an hour of one core. If it is stopped, the same command goes on from there.
    """
    from askdx.experiments.directory import Lab
    from askdx.experiments.runner import REPORT, run_experiment
    from askdx.io.console import plain_console

    console = plain_console(stderr=True, soft_wrap=True)
    try:
        with suppress_logs():  # one line for each model, and not each run's messages
            report = run_experiment(paper, Lab(out, device, threads, console), quick)
    except KeyboardInterrupt:
        console.print("Stopped. To go on, repeat the command.")
        raise SystemExit(130) from None
    click.echo(report)
    console.print(f"Wrote {out / REPORT} and its plots, in {time.process_time():.0f} s of CPU.")
