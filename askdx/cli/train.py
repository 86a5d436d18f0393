"""`askdx train`, which is also `python train.py`."""

import math
import shlex
from dataclasses import Field, fields
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import click

from askdx.cli.common import (
    PATH,
    Command,
    column_option,
    cuda_kernels_option,
    device_option,
    encoding_option,
    threads_option,
)
from askdx.log import logger, suppress_logs
from askdx.tasks.registry import TASKS, list_input_options, list_settings_groups
from askdx.tasks.settings import Settings, option_name
from askdx.tasks.spec import InputOption


def _finite(_: click.Context, __: click.Parameter, value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise click.BadParameter(f"{value} is not a finite number")
    return value


@cache
def _presets(preset: str) -> dict[str, dict[str, Any]]:
    """Return the values of all settings under `preset`, by the name of each task that has it."""
    return {
        spec.name: Settings.from_dict(
            {"task": spec.task, "model": spec.models[0], "preset": preset}
        ).to_dict()
        for spec in TASKS
        if preset in spec.presets
    }


def _defaults(setting: str) -> str:
    """Such as "default: 64, tagger 32; paper: 800, tagger 1"."""
    usual, paper = (
        {name: flat[setting] for name, flat in _presets(preset).items() if setting in flat}
        for preset in ("default", "paper")
    )

    def listed(values: dict[str, Any]) -> str:
        first = next(iter(values))
        others = [f"{name} {value}" for name, value in values.items() if value != values[first]]
        return ", ".join([str(values[first]), *others])

    text = f"default: {listed(usual)}"
    return text if paper.items() <= usual.items() else f"{text}; paper: {listed(paper)}"


def _option(setting: "Field[Any]") -> click.Option:
    name, allowed = option_name(setting.name), setting.metadata["allowed"]
    text = f"{setting.metadata['help']}  [{_defaults(setting.name)}]"
    if setting.type is bool:
        return click.Option([f"{name}/--no-{name[2:]}"], default=None, help=text)
    if "choices" in allowed:
        return click.Option([name], type=click.Choice(allowed["choices"]), help=text)
    if setting.type is str:
        return click.Option([name], help=text)
    kind = click.IntRange if setting.type is int else click.FloatRange
    return click.Option([name], type=kind(**allowed), metavar="N", callback=_finite, help=text)


def _new_folder(data: str) -> Path:
    name = Path(data.removesuffix(".gz")).stem or "run"
    folders = (Path("runs", name if n == 1 else f"{name}-{n}") for n in count(1))
    return next(folder for folder in folders if not folder.exists())


def _create_input_option(option: InputOption) -> click.Option:
    return click.Option(
        [option_name(option.name)],
        type=str if option.metavar else PATH,
        metavar=option.metavar,
        multiple=option.multiple,
        help=option.help,
    )


def _print_summary(directory: Path, history: list[dict[str, Any]]) -> None:
    """Print which epoch was saved, and the commands to run next."""
    from askdx.engine.training import SELECTION_KEY
    from askdx.io.console import SIMULATED
    from askdx.tasks.loading import load

    model, details = load(directory), ""
    if best := next((record for record in reversed(history) if record["best"]), None):
        label = model.settings.spec.selection_metric_label
        details = f" (epoch {best['epoch']}, {label} {best[SELECTION_KEY]:.4f})"
    click.echo(f"Saved the model in {directory}{details}.")
    if model.settings.simulated:
        click.echo(SIMULATED)
    report_module = model.settings.spec.import_report_module()
    click.echo("Next:")
    for command in report_module.list_next_commands(model, shlex.quote(str(directory))):
        click.echo(f"  askdx {command}")


@click.command(cls=Command)
@click.argument(
    "task", type=click.Choice([*dict.fromkeys(spec.task for spec in TASKS)]), required=False
)
@click.option(
    "--data",
    help="A file, a folder of splits, or a name: demo (the default), mz10, dxy, dxy-text, gmd, "
    "symcat, rumedtop3, prose-ru, wikipedia, rumedner, ncbi-disease, maccrobat.",
)
@click.option("--out", type=PATH, help="The model's folder.  [default: a new one under runs/]")
@click.option(
    "--model",
    type=click.Choice([*dict.fromkeys(name for spec in TASKS for name in spec.models)]),
    help="For diagnosis: cnn (the default), lm or cooccurrence. Otherwise lstm is the default.",
)
@click.option(
    "--preset", type=click.Choice(["default", "paper"]), help="The paper's recipe, or ours."
)
@click.option("--resume", is_flag=True, help="Go on exactly where the run in --out stopped.")
@click.option("--overwrite", is_flag=True, help="Replace the model in --out.")
@device_option
@cuda_kernels_option
@click.option(
    "--backend", type=click.Choice(["numba", "numpy"]), default="numba", help="The CPU's kernels."
)
@threads_option
@click.option(
    "--all-reduce",
    type=click.Choice(["mpi", "nccl"]),
    default="mpi",
    show_default=True,
    help="What sums gradients over ranks. `nccl` needs a GPU for each rank.",
)
@encoding_option
@column_option
def train(out: Path | None, **values: Any) -> None:
    """Train a model: `inquiry` (the default) picks the symptoms to ask about, `diagnosis` ranks
    diseases from a complaint's text, and `consult` does both, for a whole consultation. `lm` is a
    character language model, and `tagger` finds medical terms in text.
    """
    from rich.console import Console

    from askdx.cli.ranks import all_ranks
    from askdx.runner.train import train_model
    from askdx.tasks.training import TrainOptions

    run_options = "resume", "overwrite", "device", "backend", "threads", "all_reduce"
    how = {name: values.pop(name) for name in run_options}
    inputs = {name: values.pop(name) for name in (each.name for each in list_input_options())}
    how["inputs"] = {name: value for name, value in inputs.items() if value}
    options = {name: value for name, value in values.items() if value not in (None, {})}
    if how["resume"] and (out is None or how["overwrite"]):
        raise click.UsageError("--resume needs --out, and does not go with --overwrite")
    out = out or _new_folder(options.get("data", "demo"))
    with all_ranks() as communicator, suppress_logs(communicator.rank > 0):
        console = Console(stderr=True, highlight=False, quiet=communicator.rank > 0)
        run = TrainOptions(out, options, **how, console=console)
        try:
            progress = train_model(run, communicator)
        except KeyboardInterrupt:
            place = shlex.quote(str(out))
            logger.info(f"Stopped. To go on, repeat the command with --out {place} --resume")
            raise SystemExit(130) from None
    if communicator.rank:
        return
    _print_summary(out, progress.history)


def _list_settings() -> "list[Field[Any]]":
    """Return the fields that are options. Of two with one name, the first gives the help."""
    by_name: dict[str, Field[Any]] = {}
    for group in list_settings_groups():
        for setting in fields(group.settings_class):
            if setting.metadata:
                by_name.setdefault(setting.name, setting)
    return [*by_name.values()]


train.params += [*map(_create_input_option, list_input_options()), *map(_option, _list_settings())]
