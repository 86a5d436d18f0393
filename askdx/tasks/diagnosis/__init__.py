"""The `diagnosis` task: ranks diseases from a complaint."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from askdx.tasks.diagnosis import evaluate, model, plots, report, train
    from askdx.tasks.spec import check_task_modules

    check_task_modules(model, train, evaluate, report, plots)
