"""Evaluates a model of any task: locates the data, and calls the task's `evaluate_model`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from askdx.data.formats.headers import NO_COLUMNS, Columns, remembered
from askdx.data.splits import locate
from askdx.engine.threads import count_available_cores, create_thread_pool
from askdx.errors import InputError
from askdx.tasks.registry import TASKS

if TYPE_CHECKING:
    from askdx.tasks.base import Model


@dataclass(frozen=True)
class EvaluationRequest:
    """The data to evaluate on, and the resources to use."""

    data: str  # a result of `locate`
    encoding: str | None = None
    columns: Columns = field(default_factory=dict)
    is_training_data: bool = False  # the user named no data, so this is the model's own
    parallel_map: Callable[..., Any] = map
    process_count: int | None = None  # that may parse a large file; by default one for each core
    task_options: dict[str, Any] = field(default_factory=dict)  # `TaskSpec.evaluation_options`

    def check_not_training_data(self) -> None:
        """Raise InputError if the model was trained on `data`. For data with no test split."""
        if self.is_training_data:
            raise InputError(
                f"the model was trained on all of {self.data}, which has no test split. "
                "Name other data with --data"
            )


class Evaluation(NamedTuple):
    """The result of a task's `evaluate_model`."""

    report: dict[str, Any]  # what `askdx evaluate --json` prints
    predictions: Iterator[dict[str, Any]]  # one for each example, in the data's order
    metrics_error: str | None = None  # if the data allows predictions but no metrics, the reason


def evaluate(
    model: "Model",
    data: str | None,
    encoding: str | None = None,
    threads: int | None = None,
    columns: Columns = NO_COLUMNS,
    **task_options: Any,
) -> Evaluation:
    """Score `model` on `data`, or on its training data's test split if that is None.

    `task_options` are those that the task lists in `TaskSpec.evaluation_options`.
    """
    settings, is_training_data = model.settings, data is None
    if unsupported := task_options.keys() - set(settings.spec.evaluation_options):
        name = min(unsupported)
        if tasks := dict.fromkeys(spec.task for spec in TASKS if name in spec.evaluation_options):
            raise InputError(f"--{name} applies only to a {' or '.join(tasks)} model")
        raise InputError(f"unknown evaluation option {name!r}")
    if data is None:
        data, encoding = settings.data, encoding or settings.encoding
    columns = {**remembered(settings.columns, is_training_data), **columns}
    data = locate(data, from_a_model=is_training_data)
    with create_thread_pool(threads or count_available_cores()) as parallel_map:
        request = EvaluationRequest(
            data, encoding, columns, is_training_data, parallel_map, threads, task_options
        )
        evaluation = settings.spec.import_evaluate_module().evaluate_model(model, request)
    header = {"task": settings.task, "model": settings.model, "preset": settings.preset}
    return evaluation._replace(report=header | evaluation.report)
