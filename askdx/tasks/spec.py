"""The types of a registry entry, and the interface that a task's package implements.

This module imports no NumPy, because `askdx --help` reads the registry.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from askdx.engine.settings import ValidatedSettings
from askdx.stored_keys import KeyMap

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from rich.console import RenderableType

    from askdx.tasks.base import Model
    from askdx.tasks.evaluation import Evaluation, EvaluationRequest
    from askdx.tasks.settings import Settings
    from askdx.tasks.training import TrainingSetup, TrainOptions

ModelT = TypeVar("ModelT", bound="Model")
ModelT_co = TypeVar("ModelT_co", bound="Model", covariant=True)
ModelT_contra = TypeVar("ModelT_contra", bound="Model", contravariant=True)


class ModelModule(Protocol[ModelT_co]):
    """A task's `model.py`."""

    @property
    def MODEL_CLASS(self) -> type[ModelT_co]:
        """The class that training builds and `askdx.load` returns."""


class TrainModule(Protocol[ModelT_contra]):
    """A task's `train.py`."""

    def build_setup(
        self,
        options: "TrainOptions",
        settings: "Settings",
        resumed_model: ModelT_contra | None,
        pretrained_model: Any,
        /,
    ) -> "TrainingSetup":
        """Read the data, and return it with the initialized model.

        `resumed_model` is the checkpoint's model without its trained weights. `pretrained_model`
        is the model of --init-from, which shares a settings group with this task, or None.
        """


class EvaluateModule(Protocol[ModelT_contra]):
    """A task's `evaluate.py`."""

    def evaluate_model(self, model: ModelT_contra, request: "EvaluationRequest", /) -> "Evaluation":
        """Score `model` and the task's baselines on the data that `request` names."""


class ReportModule(Protocol[ModelT_contra]):
    """A task's `report.py`."""

    def render_report(self, report: dict[str, Any], /) -> "tuple[str, Sequence[RenderableType]]":
        """Return the heading and the tables that `askdx evaluate` prints."""

    def list_next_commands(self, model: ModelT_contra, directory: str, /) -> list[str]:
        """Return the subcommands to suggest after training. `directory` is shell-quoted."""


class PlotsModule(Protocol):
    """A task's optional `plots.py`."""

    def build_figures(self, report: dict[str, Any], /) -> "Iterator[tuple[str, Figure]]":
        """Yield each figure of `askdx evaluate --plots`, after its file's stem."""


def check_task_modules(
    model: ModelModule[ModelT],
    train: TrainModule[ModelT],
    evaluate: EvaluateModule[ModelT],
    report: ReportModule[ModelT],
    plots: PlotsModule | None = None,
) -> None:
    """Make mypy check a task's modules, which `TaskSpec` imports by name.

    A task's `__init__.py` calls this under `TYPE_CHECKING`, so it never runs.
    """


@dataclass(frozen=True)
class SettingsGroup:
    """A settings dataclass, whose fields become options of `askdx train`, and how it is stored.

    Two groups that no task uses together may have a field of the same name.
    """

    settings_class: type[ValidatedSettings]
    stored_keys: KeyMap
    weight_pattern: str | None = None  # matches the stored names of its network's weights
    # Architecture fields that --init-from inherits only from a model of the same task.
    task_specific_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class InputOption:
    """An option of `askdx train` that names a file or a model, and is not stored as a setting."""

    name: str
    help: str
    metavar: str | None = None  # if set, the value is a string and not a Path
    multiple: bool = False
    is_ignored_on_resume: bool = False  # the checkpoint already holds what it supplied
    affects_dataset_checksum: bool = False


@dataclass(frozen=True)
class TaskSpec:
    """One task package, as the runner and the command line see it.

    Several entries may have the same `task`. Then `--model` selects among them.
    """

    task: str
    models: tuple[str, ...]  # the values of --model, the default first
    package: str
    settings_groups: tuple[SettingsGroup, ...]  # besides the training settings
    presets: Mapping[str, dict[str, Any]]  # by name, the values that replace the fields' defaults
    input_options: tuple[InputOption, ...] = ()
    commands: tuple[str, ...] = ()  # the subcommands that accept its models
    label: str | None = None  # for messages, if `task` is ambiguous
    evaluation_package: str | None = None  # holds evaluate, report and plots, if not `package`
    evaluation_options: tuple[str, ...] = ()
    prediction_key: str | None = None  # the list in each line of --predictions; None if unsupported
    has_plots: bool = False
    selection_metric_label: str = "validation loss"  # names what picks the best epoch

    @property
    def name(self) -> str:
        return self.label or self.task

    def import_model_class(self) -> "type[Model]":
        """Return the task's model class. Each module is imported on first use, for a fast start."""
        module: ModelModule[Model] = import_module(f"{self.package}.model")
        return module.MODEL_CLASS

    def import_train_module(self) -> "TrainModule[Model]":
        return import_module(f"{self.package}.train")

    def import_evaluate_module(self) -> "EvaluateModule[Model]":
        return import_module(f"{self.evaluation_package or self.package}.evaluate")

    def import_report_module(self) -> "ReportModule[Model]":
        return import_module(f"{self.evaluation_package or self.package}.report")

    def import_plots_module(self) -> PlotsModule:
        return import_module(f"{self.evaluation_package or self.package}.plots")
