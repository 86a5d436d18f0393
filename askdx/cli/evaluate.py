"""`askdx evaluate`, which is also `python evaluate.py`."""

from pathlib import Path
from typing import Any

import click

from askdx.cli import common
from askdx.errors import InputError
from askdx.tasks.registry import TASKS
from askdx.tasks.spec import TaskSpec


def _print_report(spec: TaskSpec, report: dict[str, Any]) -> None:
    from askdx.io.console import plain_console

    heading, tables = spec.import_report_module().render_report(report)
    console = plain_console()
    console.print(heading + "\n", soft_wrap=True)
    console.print(*tables)


def _write_plots(spec: TaskSpec, report: dict[str, Any], output_directory: Path) -> list[Path]:
    from askdx.io.plots import save

    paths = []
    for stem, figure in spec.import_plots_module().build_figures(report):
        paths.append(output_directory / f"{stem}.png")
        save(figure, paths[-1])
    return paths


@click.command(cls=common.Command)
@common.model_argument
@click.option(
    "--data", help="A file, folder or dataset.  [default: the training data's test split]"
)
@common.json_option
@click.option("--predictions", type=common.PATH, help="Write each case's prediction to this file.")
@click.option("--plots", type=common.PATH, help="Draw the plots in this folder.")
@click.option(
    "--questions", type=click.IntRange(0, 100), help="In each consultation.  [default: 10]"
)
@click.option(
    "--unrecorded",
    type=click.Choice(["unknown", "no"]),
    help="How a test patient answers what the record lacks.  [default: both, unknown first]",
)
@common.device_option
@common.cuda_kernels_option
@common.threads_option
@common.encoding_option
@common.column_option
def evaluate(
    folder: Path,
    data: str | None,
    as_json: bool,
    predictions: Path | None,
    plots: Path | None,
    device: str,
    threads: int | None,
    encoding: str | None,
    columns: dict[str, str],
    **options: Any,
) -> None:
    """Score a model on test data, beside its baselines."""
    from askdx.io.atomic import replacing, require_replaceable
    from askdx.tasks import evaluation
    from askdx.tasks.loading import load

    model = load(folder, device)
    spec = model.settings.spec
    if plots and not spec.has_plots:
        raise InputError(f"--plots does not apply to {spec.task}")
    if predictions and not spec.prediction_key:
        raise InputError(f"--predictions does not apply to {spec.task}")
    if predictions:
        keys = "|".join(each.prediction_key for each in TASKS if each.prediction_key)
        require_replaceable(predictions, rb'^{"id": .*, "(%b)": \[' % keys.encode(), "predictions")
    task_options = {name: value for name, value in options.items() if value is not None}
    result = evaluation.evaluate(model, data, encoding, threads, columns, **task_options)
    if result.metrics_error and (plots or not predictions):
        raise InputError(result.metrics_error)
    if predictions:
        with replacing(predictions) as file:
            file.writelines(map(common.json_line, result.predictions))
    if as_json:
        click.echo(common.json_line(result.report), nl=False)
    else:
        _print_report(spec, result.report)
    if plots:
        paths = _write_plots(spec, result.report, plots)
        click.echo("Drew " + " and ".join(map(str, paths)), err=True)
